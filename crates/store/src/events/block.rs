//! A run of consecutive events, and the hash chain through them.
//!
//! ```text
//! block   first sequence (u64, little-endian)   chain hash before it (32 bytes)   event...
//! event   length (varint)   bytes
//! ```
//!
//! The chain hash at an event is the BLAKE3 hash of its block up to the event's last byte. A block
//! ends with the event that fills it, never because of a flush, so the hashes depend on the events
//! alone. Hashing a block at a time is several times cheaper than hashing each event.

use std::fmt;

use model::Sequence;
use serde::{Deserialize, Serialize};

pub(super) const HEADER_BYTES: usize = 8 + 32;

/// Stands for every event up to some sequence. It prints as 64 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChainHash(pub [u8; 32]);

impl ChainHash {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }
}

impl fmt::Display for ChainHash {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        blake3::Hash::from(self.0).fmt(out)
    }
}

impl fmt::Debug for ChainHash {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

pub(super) fn start(bytes: &mut Vec<u8>, first: Sequence, before: ChainHash) {
    bytes.clear();
    bytes.extend(first.0.to_le_bytes());
    bytes.extend(before.0);
}

#[inline]
pub(super) fn push(bytes: &mut Vec<u8>, event: &[u8]) {
    model::encode(&event.len(), bytes);
    bytes.extend_from_slice(event);
}

#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    bytes: &'a [u8],
    pub first: Sequence,
    pub before: ChainHash,
}

impl<'a> Block<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (first, rest) = bytes.split_first_chunk()?;
        let before = ChainHash(*rest.first_chunk()?);
        Some(Self { bytes, first: Sequence(u64::from_le_bytes(*first)), before })
    }

    /// Each event's sequence and bytes, and the block up to its end.
    pub fn events(self) -> impl Iterator<Item = (Sequence, &'a [u8], &'a [u8])> {
        let mut rest = &self.bytes[HEADER_BYTES..];
        (self.first.0..).map_while(move |sequence| {
            let event;
            (event, rest) = postcard::take_from_bytes(rest).ok()?;
            Some((Sequence(sequence), event, &self.bytes[..self.bytes.len() - rest.len()]))
        })
    }
}
