//! Reading a log back, and telling a torn tail from damage.

use std::ops::Range;
use std::path::PathBuf;

use crate::blocks::{BLOCK, Blocks};
use crate::folder::{Listing, segment_name};
use crate::format::{BadHeader, Header, Kind, Mark, checksum};
use crate::segment::{Extent, Segment};
use crate::{Disk, DiskFile, JournalError};

/// What reading a log found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recovery {
    /// There was no log.
    pub fresh: bool,
    /// The index of the last record; in a fresh log, the `after` that was asked for.
    pub last_index: u64,
    /// The write that a crash cut short, if any of it was found.
    pub torn_tail: Option<TornTail>,
}

/// An incomplete last frame. It is not part of the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TornTail {
    /// The segment.
    pub file: PathBuf,
    /// Where the frame starts.
    pub offset: u64,
    /// The copy that [`Journal::open`](crate::Journal::open) kept. [`inspect`] makes none.
    pub set_aside: Option<PathBuf>,
}

/// Reads and checks the log as [`Journal::open`](crate::Journal::open) does, changing nothing.
pub fn inspect<E: From<JournalError>>(
    disk: &dyn Disk,
    after: u64,
    visit: impl FnMut(u64, &[u8]) -> Result<(), E>,
) -> Result<Recovery, E> {
    let listing = Listing::read(disk).map_err(JournalError::Io)?;
    Ok(Reader { disk, after, sync: false }.read(&listing, visit)?.0)
}

/// The segment in which the log ends.
pub(crate) struct Tail {
    pub segment: Segment,
    /// No record is the last frame.
    pub sealed: bool,
    pub torn: Option<Range<u64>>,
    /// An empty later segment, which a crash left before the link to it was written.
    pub abandoned: Option<u64>,
}

pub(crate) struct Reader<'a> {
    pub disk: &'a dyn Disk,
    pub after: u64,
    /// Whether to sync each file first, so that nothing is replayed that a power cut could undo.
    pub sync: bool,
}

/// A whole segment, in memory.
struct Loaded<'a> {
    file: Box<dyn DiskFile>,
    header: Header,
    bytes: &'a [u8],
}

impl Reader<'_> {
    /// Visits the records above `after`. There is a tail unless the log is fresh.
    pub fn read<E: From<JournalError>>(
        &self,
        listing: &Listing,
        mut visit: impl FnMut(u64, &[u8]) -> Result<(), E>,
    ) -> Result<(Recovery, Option<Tail>), E> {
        if listing.segments.is_empty() && listing.spares.is_empty() {
            return Ok((Recovery { fresh: true, last_index: self.after, torn_tail: None }, None));
        }
        let buffer = &mut Blocks::default();
        let (mut segments, empty_newest) = self.select(&listing.segments, buffer)?;
        let mut next = segments[0];
        loop {
            let Some(later) = segments.strip_prefix(&[next]) else {
                return Err(self.gap(next).into());
            };
            let loaded = self.load(next, buffer)?;
            let (end, last) = self.frames(&loaded, &mut next, &mut visit)?;
            if last == Kind::Link {
                segments = later;
                continue;
            }

            let first = loaded.header.first;
            let abandoned = match *later {
                [] => None,
                [only] if only == next && empty_newest => Some(only),
                _ => return Err(self.damaged(first, end).into()),
            };
            let torn = self.torn_frame(&loaded, end)?;
            if next <= self.after {
                return Err(self.gap(next).into());
            }
            let file = self.disk.path(&segment_name(first));
            let torn_tail =
                torn.is_some().then_some(TornTail { file, offset: end, set_aside: None });
            let extent =
                Extent { first, size_bytes: loaded.bytes.len() as u64, written_bytes: end };
            let segment = Segment { file: loaded.file, extent, salt: loaded.header.salt, end };
            let tail = Tail { segment, sealed: last == Kind::Seal, torn, abandoned };
            return Ok((Recovery { fresh: false, last_index: next - 1, torn_tail }, Some(tail)));
        }
    }

    /// The segments to read, and whether the newest is empty. Earlier ones are left unread: a power
    /// cut may have undone their release after their files were put to new use.
    fn select<'s>(
        &self,
        segments: &'s [u64],
        buffer: &mut Blocks,
    ) -> Result<(&'s [u64], bool), JournalError> {
        let wanted = self.after + 1;
        let start = segments.iter().rposition(|first| *first <= wanted);
        let mut start = start.ok_or_else(|| self.gap(wanted))?;
        let [.., previous, newest] = *segments else { return Ok((segments, false)) };
        let Loaded { header, bytes, .. } = self.load(newest, buffer)?;
        let empty = Mark::search(bytes, BLOCK, header.salt).next().is_none();
        if empty && header.previous == previous {
            // Only the segment before can say whether this one ever became part of the log.
            start = start.min(segments.len() - 2);
        }
        Ok((&segments[start..], empty))
    }

    fn load<'b>(&self, first: u64, buffer: &'b mut Blocks) -> Result<Loaded<'b>, JournalError> {
        let name = segment_name(first);
        let file = self.disk.open(&name)?;
        if self.sync {
            file.sync()?;
        }
        let bytes = buffer.lend(file.size_bytes()? / BLOCK * BLOCK);
        file.read_at(0, bytes)?;
        match Header::decode(bytes) {
            Ok(header) if header.first == first => Ok(Loaded { file, header, bytes }),
            Err(BadHeader::Version(version)) => {
                Err(JournalError::UnknownFormat { file: self.disk.path(&name), version })
            }
            _ => Err(self.damaged(first, 0)),
        }
    }

    /// Walks the valid frames, counting records in `next`. Returns where they end, and the last kind.
    fn frames<E: From<JournalError>>(
        &self,
        Loaded { header, bytes, .. }: &Loaded,
        next: &mut u64,
        visit: &mut impl FnMut(u64, &[u8]) -> Result<(), E>,
    ) -> Result<(u64, Kind), E> {
        // The header is as good as a seal: it leaves no record in doubt.
        let (mut end, mut last) = (BLOCK, Kind::Seal);
        loop {
            if end + last.room_after_bytes() > bytes.len() as u64 {
                return Err(self.damaged(header.first, end).into());
            }
            let frame = Mark::decode_frame(bytes, end, header.salt).filter(|_| last != Kind::Link);
            let Some((mark, payload)) = frame else { return Ok((end, last)) };
            if mark.index != *next {
                return Err(self.damaged(header.first, end).into());
            }
            if mark.kind == Kind::Record {
                if mark.index > self.after {
                    visit(mark.index, payload)?;
                }
                *next += 1;
            }
            (end, last) = (mark.end(), mark.kind);
        }
    }

    /// The place of the torn frame at `end`, if there are signs of one and of nothing after it.
    fn torn_frame(&self, loaded: &Loaded, end: u64) -> Result<Option<Range<u64>>, JournalError> {
        let mut torn_end = None;
        for mark in Mark::search(loaded.bytes, end, loaded.header.salt) {
            let cut_short =
                || mark.end() + mark.kind.room_after_bytes() > loaded.bytes.len() as u64;
            if mark.offset != end || cut_short() {
                return Err(self.damaged(loaded.header.first, end));
            }
            torn_end = torn_end.max(Some(mark.end()));
        }
        Ok(torn_end.map(|torn_end| end..torn_end))
    }

    fn damaged(&self, first: u64, offset: u64) -> JournalError {
        JournalError::Damaged { file: self.disk.path(&segment_name(first)), offset }
    }

    fn gap(&self, missing: u64) -> JournalError {
        JournalError::Gap { folder: self.disk.path(""), missing }
    }
}

/// Copies a torn frame to a file of its own, then erases it. Left in place, its marks would stand
/// among those of the frames that are written next.
pub(crate) fn set_aside(
    disk: &dyn Disk,
    segment: &Segment,
    torn: Range<u64>,
) -> Result<PathBuf, JournalError> {
    let mut buffer = Blocks::default();
    let bytes = buffer.lend(torn.end - torn.start);
    segment.file.read_at(torn.start, bytes)?;
    // With the hash in the name, a second tear at this offset does not replace the first one's copy.
    let source = segment_name(segment.extent.first);
    let name = format!("{source}.{}.{:016x}.torn", torn.start, checksum(bytes));
    let copy = disk.create(&name).map_err(JournalError::claiming_space)?;
    copy.reserve(torn.end - torn.start).map_err(JournalError::claiming_space)?;
    copy.write_at(0, bytes)?;
    copy.sync()?;
    disk.sync()?;

    bytes.fill(0);
    segment.file.write_at(torn.start, bytes)?;
    segment.file.sync()?;
    Ok(disk.path(&name))
}
