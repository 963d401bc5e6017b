//! A ledger as one stream of bytes, for backups and for any other copy.
//!
//! ```text
//! export   data format (u32)   frame of the header   check   state   check   events   check
//! check    the BLAKE3 hash of everything since the last check
//! state    a frame for each key and its value, then an empty frame
//! events   a frame for each, from the one after the receiver's last to the head
//! frame    length (u32)   bytes
//! ```
//!
//! It holds no index and none of the sender's files. The receiver makes ids and postings from the
//! events, so it does not matter how the sender happened to flush and merge, and each event is
//! sent only once. The state is sent whole, because making it again would take the rules of every
//! past release. Numbers are little-endian.

use std::io::{self, Read, Write};
use std::ops::ControlFlow;

use model::Sequence;
use serde::{Deserialize, Serialize};
use store::{ChainHash, Checkpoint, Origin, StoreError, View};

use crate::version::export_format;
use crate::{BackupError, Engine, Head, Machine, QueryError, Versions};

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    pub origin: Origin,
    /// The receiver's last event.
    pub after: Sequence,
    /// The sender's hash there, unless it has not come so far.
    pub hash_after: Option<ChainHash>,
    pub head: Head,
    pub applied: Checkpoint,
    pub version: u16,
}

/// What a release must know to go on from an export, told before any of it is sent.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ExportKind {
    format: u32,
    version: u16,
}

impl ExportKind {
    /// Whether this release can.
    pub fn check(self) -> Result<(), BackupError> {
        check_format(self.format)?;
        Versions::own().check(self.version).map_err(|other| BackupError::Engine(other.into()))
    }
}

pub(crate) fn check_format(sent: u32) -> Result<(), BackupError> {
    let own = export_format();
    if sent == own { Ok(()) } else { Err(BackupError::OtherFormat { sent, own }) }
}

/// A ledger as of one moment. It holds a copy of the state in memory.
pub struct Export {
    origin: Origin,
    applied: Checkpoint,
    version: u16,
    state: Vec<(Vec<u8>, Vec<u8>)>,
    view: View,
}

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the export could not be sent: {0}")]
    Send(#[from] io::Error),
}

impl Engine {
    /// Everything acknowledged so far. Writes wait while the state is copied in memory.
    pub fn export(&self) -> Result<Export, QueryError> {
        Ok(self.inspect(Export::of).wait()?)
    }
}

impl Export {
    pub fn of(machine: &Machine) -> Self {
        let (store, state) = (machine.store(), machine.ledger().whole_state());
        let (applied, version) = (machine.applied(), machine.version());
        Self { origin: store.origin(), applied, version, state, view: store.view([]) }
    }

    pub fn kind(&self) -> ExportKind {
        ExportKind { format: export_format(), version: self.version }
    }

    /// Writes what a copy needs whose last event is `after`. It does its own buffering.
    pub fn write(self, after: Sequence, out: impl Write) -> Result<(), ExportError> {
        let Self { origin, applied, version, state, view } = self;
        let (hash_after, head) = (view.chain(after)?, Head::of(&view)?);
        let mut out = FrameWriter { out, hasher: blake3::Hasher::new(), bytes: Vec::new() };
        out.bytes.extend(export_format().to_le_bytes());
        out.frame(&Header { origin, after, hash_after, head, applied, version })?;
        out.check()?;
        for (key, value) in state {
            out.frame(&(Raw(&key), Raw(&value)))?;
        }
        out.frame(&()).and_then(|()| out.check())?;
        let mut sent = Ok(());
        view.visit_events(after, |event| {
            sent = out.frame(event);
            if sent.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        Ok(sent.and_then(|()| out.check())?)
    }
}

/// Bytes that are copied in one piece, where serde would take a list of numbers one by one.
struct Raw<'a>(&'a [u8]);

impl Serialize for Raw<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

const PIECE_BYTES: usize = 64 << 10;

struct FrameWriter<W> {
    out: W,
    hasher: blake3::Hasher,
    bytes: Vec<u8>,
}

impl<W: Write> FrameWriter<W> {
    fn frame(&mut self, value: &impl Serialize) -> io::Result<()> {
        let start = self.bytes.len() + 4;
        self.bytes.resize(start, 0);
        model::encode(value, &mut self.bytes);
        let length = u32::try_from(self.bytes.len() - start).map_err(io::Error::other)?;
        self.bytes[start - 4..start].copy_from_slice(&length.to_le_bytes());
        if self.bytes.len() >= PIECE_BYTES {
            self.hasher.update(&self.bytes);
            self.out.write_all(&self.bytes)?;
            self.bytes.clear();
        }
        Ok(())
    }

    fn check(&mut self) -> io::Result<()> {
        let hash = self.hasher.update(&self.bytes).finalize();
        self.bytes.extend(hash.as_bytes());
        self.hasher.reset();
        self.out.write_all(&std::mem::take(&mut self.bytes)).and_then(|()| self.out.flush())
    }
}

pub(crate) struct FrameReader<R> {
    input: io::BufReader<R>,
    hasher: blake3::Hasher,
    /// What has been read and not yet hashed. Long pieces hash several times faster.
    bytes: Vec<u8>,
}

impl<R: Read> FrameReader<R> {
    pub fn new(input: R) -> Self {
        let input = io::BufReader::with_capacity(PIECE_BYTES, input);
        Self { input, hasher: blake3::Hasher::new(), bytes: Vec::new() }
    }

    pub fn number(&mut self) -> io::Result<u32> {
        let mut bytes = [0; 4];
        self.input.read_exact(&mut bytes)?;
        self.bytes.extend(bytes);
        Ok(u32::from_le_bytes(bytes))
    }

    pub fn frame(&mut self) -> io::Result<&[u8]> {
        if self.bytes.len() >= PIECE_BYTES {
            self.hasher.update(&self.bytes);
            self.bytes.clear();
        }
        let (length, start) = (self.number()?, self.bytes.len());
        // Memory is taken as the bytes come, so a wrong length cannot claim gigabytes.
        let read = self.input.by_ref().take(length.into()).read_to_end(&mut self.bytes)?;
        if read < length as usize {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(&self.bytes[start..])
    }

    /// Reads a check: whether what came before it arrived as it was sent.
    pub fn is_whole(&mut self) -> io::Result<bool> {
        let mut expected = [0; 32];
        self.input.read_exact(&mut expected)?;
        let found = self.hasher.update(&std::mem::take(&mut self.bytes)).finalize();
        self.hasher.reset();
        Ok(found == expected)
    }
}
