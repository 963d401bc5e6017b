//! The bytes of headers and frames, as the crate's front page lays them out.

use twox_hash::XxHash3_64;

use crate::blocks::{BLOCK, BLOCK_BYTES};

/// The largest record. Recovery holds one segment in memory, and a record never spans two.
pub const RECORD_BYTES_MAX: usize = 256 << 20;

const MAGIC: u64 = u64::from_le_bytes(*b"TALLYLOG");
const VERSION: u64 = 1;
const WORD_BYTES: usize = 8;
const MARK_BYTES: usize = 6 * WORD_BYTES;

pub(crate) fn checksum(bytes: &[u8]) -> u64 {
    XxHash3_64::oneshot(bytes)
}

fn put_words(bytes: &mut [u8], words: &[u64]) {
    for (slot, word) in bytes.as_chunks_mut().0.iter_mut().zip(words) {
        *slot = word.to_le_bytes();
    }
}

fn words<const N: usize>(bytes: &[u8]) -> [u64; N] {
    std::array::from_fn(|at| u64::from_le_bytes(bytes.as_chunks().0[at]))
}

/// Sets the last word to the checksum of the rest.
fn put_checksum(bytes: &mut [u8]) {
    let (covered, last) = bytes.split_at_mut(bytes.len() - WORD_BYTES);
    put_words(last, &[checksum(covered)]);
}

fn checksum_holds(bytes: &[u8]) -> bool {
    let (covered, last) = bytes.split_at(bytes.len() - WORD_BYTES);
    words(last) == [checksum(covered)]
}

/// The first block of a segment.
#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub salt: u64,
    /// The index of the first record.
    pub first: u64,
    /// The `first` of the segment before this one, or 0.
    pub previous: u64,
}

pub(crate) enum BadHeader {
    Damaged,
    Version(u64),
}

impl Header {
    pub fn encode(self, block: &mut [u8]) {
        block.fill(0);
        put_words(block, &[MAGIC, VERSION, self.salt, self.first, self.previous]);
        put_checksum(block);
    }

    pub fn decode(segment: &[u8]) -> Result<Self, BadHeader> {
        let block = segment.get(..BLOCK_BYTES).filter(|block| checksum_holds(block));
        match words(block.ok_or(BadHeader::Damaged)?) {
            [MAGIC, VERSION, salt, first, previous] => Ok(Self { salt, first, previous }),
            [MAGIC, version, ..] => Err(BadHeader::Version(version)),
            _ => Err(BadHeader::Damaged),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Record = 1,
    Seal = 2,
    Link = 3,
}

impl Kind {
    /// The room that the file must have after such a frame, for the seal and link that may follow.
    pub fn room_after_bytes(self) -> u64 {
        match self {
            Self::Record => 2 * BLOCK,
            Self::Seal => BLOCK,
            Self::Link => 0,
        }
    }
}

/// The size of the frame around a payload.
pub(crate) fn frame_bytes(payload_bytes: usize) -> u64 {
    (payload_bytes + 2 * MARK_BYTES + WORD_BYTES).next_multiple_of(BLOCK_BYTES) as u64
}

/// What stands at both ends of a frame.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub salt: u64,
    /// Where the frame starts.
    pub offset: u64,
    /// The record's index; in a seal or a link, that of the next record.
    pub index: u64,
    pub payload_bytes: usize,
    pub kind: Kind,
}

impl Mark {
    /// Where the frame ends.
    pub fn end(self) -> u64 {
        self.offset + frame_bytes(self.payload_bytes)
    }

    /// Fills `frame`, which is [`frame_bytes`] long.
    pub fn encode_frame(self, parts: &[&[u8]], frame: &mut [u8]) {
        let (front, back) = frame.split_at_mut(frame.len() - MARK_BYTES);
        let length = self.payload_bytes as u64;
        put_words(back, &[self.salt, self.offset, self.index, length, self.kind as u64]);
        put_checksum(back);
        let mut at = 0;
        for part in [&*back].iter().chain(parts) {
            front[at..at + part.len()].copy_from_slice(part);
            at += part.len();
        }
        front[at..].fill(0);
        put_checksum(front);
    }

    fn decode(bytes: &[u8], salt: u64) -> Option<Self> {
        if words(bytes) != [salt] || !checksum_holds(bytes) {
            return None;
        }
        let [_, offset, index, length, kind] = words(bytes);
        let kind =
            [Kind::Record, Kind::Seal, Kind::Link].into_iter().find(|k| *k as u64 == kind)?;
        let payload_bytes = usize::try_from(length).ok().filter(|n| *n <= RECORD_BYTES_MAX)?;
        Some(Self { salt, offset, index, payload_bytes, kind })
    }

    /// The mark and payload of the frame at `offset`, if every byte of it is as written.
    pub fn decode_frame(segment: &[u8], offset: u64, salt: u64) -> Option<(Self, &[u8])> {
        let rest = segment.get(offset as usize..)?;
        let mark = Self::decode(rest.get(..MARK_BYTES)?, salt)?;
        let frame = rest.get(..frame_bytes(mark.payload_bytes) as usize)?;
        let (front, back) = frame.split_at(frame.len() - MARK_BYTES);
        let whole = mark.offset == offset && front.starts_with(back) && checksum_holds(front);
        whole.then(|| (mark, &front[MARK_BYTES..][..mark.payload_bytes]))
    }

    /// Every surviving mark from the block at `offset` on.
    pub fn search(segment: &[u8], offset: u64, salt: u64) -> impl Iterator<Item = Self> {
        segment[offset as usize..]
            .chunks_exact(BLOCK_BYTES)
            .flat_map(|block| [&block[..MARK_BYTES], &block[BLOCK_BYTES - MARK_BYTES..]])
            .filter_map(move |bytes| Self::decode(bytes, salt))
    }
}
