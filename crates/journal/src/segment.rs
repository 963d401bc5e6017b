//! The segment that is being written.
//!
//! A sync is quickest when the write before it covered blocks that had been written already, since
//! the file system then has no records of its own to commit. Recycled files are like that from the
//! start. In a new file, a small append that reaches unwritten space takes a run of zeros along, so
//! that the next ones find it written. Large appends gain too little to be worth writing twice.

use std::hash::{BuildHasher, RandomState};
use std::io;

use crate::blocks::{BLOCK, Blocks};
use crate::format::{Header, Kind, Mark, frame_bytes};
use crate::{DiskFile, JournalError};

/// Frames up to this size count as small.
const SMALL_FRAME_BYTES: u64 = 32 << 10;
/// The longest run of zeros, and so the longest delay, that one append takes on.
const FILL_BYTES_MAX: u64 = 128 << 10;
/// A file starts at this size and doubles, so that a little log stays little.
pub(crate) const FIRST_SIZE_BYTES: u64 = 256 << 10;

/// What is known of a segment's or a spare's file without opening it.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// The number in the file's name.
    pub first: u64,
    /// The length, all of it reserved.
    pub size_bytes: u64,
    /// Every block below this has been written at some time.
    pub written_bytes: u64,
}

/// Memory and history that outlast a segment.
#[derive(Default)]
pub(crate) struct Scratch {
    pub buffer: Blocks,
    /// The small frames since the last large one. Zeros are written in proportion, so that few are
    /// wasted where small and large appends alternate.
    small_run_bytes: u64,
}

pub(crate) struct Segment {
    pub file: Box<dyn DiskFile>,
    pub extent: Extent,
    pub salt: u64,
    /// Where the next frame goes.
    pub end: u64,
}

impl Segment {
    /// Makes `file` an empty segment, durably, whatever it held.
    pub fn format(file: Box<dyn DiskFile>, extent: Extent, previous: u64) -> io::Result<Self> {
        // The standard library keys this hash from the system's randomness, so no user can guess it.
        let salt = RandomState::new().hash_one(extent.first);
        let header = Header { salt, first: extent.first, previous };
        let mut buffer = Blocks::default();
        let block = buffer.lend(BLOCK);
        header.encode(block);
        file.write_at(0, block)?;
        file.sync()?;
        Ok(Self { file, extent, salt, end: BLOCK })
    }

    /// Writes a frame into reserved space and syncs it.
    pub fn write(
        &mut self,
        kind: Kind,
        index: u64,
        parts: &[&[u8]],
        scratch: &mut Scratch,
    ) -> io::Result<()> {
        let payload_bytes = parts.iter().map(|part| part.len()).sum();
        let mark = Mark { salt: self.salt, offset: self.end, index, payload_bytes, kind };
        let Extent { size_bytes, written_bytes, .. } = self.extent;
        assert!(mark.end() + kind.room_after_bytes() <= size_bytes, "no room was reserved");

        let frame_bytes = frame_bytes(payload_bytes);
        let small = frame_bytes <= SMALL_FRAME_BYTES;
        scratch.small_run_bytes = if small { scratch.small_run_bytes + frame_bytes } else { 0 };
        let fill_bytes = if kind == Kind::Record && mark.end() > written_bytes {
            (4 * scratch.small_run_bytes).min(FILL_BYTES_MAX).min(size_bytes - mark.end())
        } else {
            0
        };

        let bytes = scratch.buffer.lend(frame_bytes + fill_bytes);
        let (frame, fill) = bytes.split_at_mut(frame_bytes as usize);
        mark.encode_frame(parts, frame);
        fill.fill(0);
        self.file.write_at(self.end, bytes)?;
        self.file.sync()?;
        self.end = mark.end();
        self.extent.written_bytes = written_bytes.max(self.end + fill_bytes);
        Ok(())
    }
}

impl Extent {
    /// Reserves at least `needed_bytes` of `file`, and if there is room more, up to `usual_bytes`.
    /// The caller syncs the new length.
    pub fn grow(
        &mut self,
        file: &dyn DiskFile,
        needed_bytes: u64,
        usual_bytes: u64,
    ) -> Result<(), JournalError> {
        let reserve =
            |bytes| file.reserve(bytes).map(|()| bytes).map_err(JournalError::claiming_space);
        let ample_bytes = (2 * needed_bytes).max(FIRST_SIZE_BYTES).min(usual_bytes) / BLOCK * BLOCK;
        let reserved_bytes = match reserve(ample_bytes.max(needed_bytes)) {
            Err(JournalError::Full) => reserve(needed_bytes),
            result => result,
        }?;
        self.size_bytes = self.size_bytes.max(reserved_bytes);
        Ok(())
    }
}
