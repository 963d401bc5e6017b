//! The writer: appending, moving on to a new segment, and recycling old ones.

use std::collections::VecDeque;
use std::sync::Arc;
use std::{io, mem};

use crate::blocks::BLOCK;
use crate::error::is_full;
use crate::folder::{Listing, NEXT, segment_name, spare_name};
use crate::format::{Kind, RECORD_BYTES_MAX, frame_bytes};
use crate::recovery::{Reader, set_aside};
use crate::segment::{Extent, FIRST_SIZE_BYTES, Scratch, Segment};
use crate::{Disk, JournalError, Recovery};

/// An idle journal keeps no larger write buffer than this.
const IDLE_BUFFER_BYTES_MAX: usize = 4 << 20;

/// Sizes. They may differ from one opening of a log to the next.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The size at which a segment ends. A larger record gets a segment to itself.
    pub segment_bytes: u64,
    /// How much released space is kept for reuse.
    pub spare_bytes_max: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { segment_bytes: 16 << 20, spare_bytes_max: 128 << 20 }
    }
}

/// A log that is open for appending.
pub struct Journal {
    files: Files,
    active: Segment,
    scratch: Scratch,
    last_index: u64,
    sealed: bool,
    poisoned: bool,
}

impl Journal {
    /// Opens the log and calls `replay` for each record above `after`, in order. What is replayed is
    /// durable. In an empty folder it starts a log whose first record will be `after + 1`.
    ///
    /// Damage may come to light after some records have been replayed.
    pub fn open<E: From<JournalError>>(
        disk: Arc<dyn Disk>,
        options: Options,
        after: u64,
        replay: impl FnMut(u64, &[u8]) -> Result<(), E>,
    ) -> Result<(Self, Recovery), E> {
        let listing = disk.sync().and_then(|()| Listing::read(&*disk)).map_err(JournalError::Io)?;
        let (mut recovery, tail) =
            Reader { disk: &*disk, after, sync: true }.read(&listing, replay)?;
        let last_index = recovery.last_index;

        let mut files = Files { disk, options, closed: VecDeque::new(), spares: Vec::new() };
        let (active, sealed) = match tail {
            None => (files.start_segment(after + 1, 0, 0)?, true),
            Some(tail) => {
                files.adopt(&listing, tail.segment.extent.first, tail.abandoned)?;
                if let Some((torn, report)) = tail.torn.zip(recovery.torn_tail.as_mut()) {
                    let copy = |disk: &dyn Disk| set_aside(disk, &tail.segment, torn.clone());
                    report.set_aside = Some(files.with_room(copy)?);
                }
                (tail.segment, tail.sealed)
            }
        };
        let scratch = Scratch::default();
        Ok((Self { files, active, scratch, last_index, sealed, poisoned: false }, recovery))
    }

    /// Logs the parts, joined, as one record, and returns its index once it is durable.
    ///
    /// After [`JournalError::Full`] or [`JournalError::TooLarge`] nothing was logged and the journal
    /// is still usable. After [`JournalError::Io`] it refuses every further change.
    pub fn append(&mut self, parts: &[&[u8]]) -> Result<u64, JournalError> {
        self.guarded(|journal| {
            let bytes = parts.iter().map(|part| part.len()).sum();
            if bytes > RECORD_BYTES_MAX {
                return Err(JournalError::TooLarge { bytes });
            }
            journal.make_room(frame_bytes(bytes) + Kind::Record.room_after_bytes())?;
            journal.write(Kind::Record, parts)?;
            journal.last_index += 1;
            Ok(journal.last_index)
        })
    }

    /// Notes that the last record is whole, so that damage to it is not taken for a torn tail. Call
    /// it when idle or stopping. It costs one small write, or nothing if the log is sealed already,
    /// and works on a full disk.
    pub fn seal(&mut self) -> Result<(), JournalError> {
        self.guarded(|journal| {
            if !journal.sealed {
                journal.scratch.buffer.free_above(IDLE_BUFFER_BYTES_MAX);
                journal.write(Kind::Seal, &[])?;
            }
            Ok(())
        })
    }

    /// Gives up the records up to `through`, by whole segments and without waiting for a sync. Every
    /// later [`Journal::open`] must pass an `after` of at least `through`.
    pub fn release(&mut self, through: u64) -> Result<(), JournalError> {
        self.guarded(|journal| Ok(journal.files.release(through, journal.active.extent.first)?))
    }

    /// Like [`Journal::release`], and also gives back the room that is kept for speed: the spares,
    /// and the active segment if none of its records is needed. Call it when stopping.
    pub fn shrink(&mut self, through: u64) -> Result<(), JournalError> {
        self.guarded(|journal| {
            journal.files.remove_spares()?;
            let Extent { first, size_bytes, .. } = journal.active.extent;
            let is_large =
                size_bytes > FIRST_SIZE_BYTES.min(journal.files.options.segment_bytes / 2);
            if is_large && first <= journal.last_index && journal.last_index <= through {
                match journal.move_on(0) {
                    Ok(()) | Err(JournalError::Full) => {}
                    Err(error) => return Err(error),
                }
            }
            journal.files.release(through, journal.active.extent.first)?;
            Ok(journal.files.remove_spares()?)
        })
    }

    /// The index of the last record.
    pub fn last_index(&self) -> u64 {
        self.last_index
    }

    /// The size of the segments not yet released, which recovery may have to read. The smallest
    /// record takes a whole block, so this can far exceed the bytes appended.
    pub fn retained_bytes(&self) -> u64 {
        self.active.end + self.files.closed.iter().map(|extent| extent.size_bytes).sum::<u64>()
    }

    /// After a failure nobody knows what the disk holds, and a second sync could succeed without
    /// having written it. So the first failure is final.
    fn guarded<T>(
        &mut self,
        change: impl FnOnce(&mut Self) -> Result<T, JournalError>,
    ) -> Result<T, JournalError> {
        if self.poisoned {
            return Err(JournalError::Poisoned);
        }
        let result = change(self);
        self.poisoned = matches!(result, Err(JournalError::Io(_)));
        result
    }

    fn write(&mut self, kind: Kind, parts: &[&[u8]]) -> io::Result<()> {
        self.active.write(kind, self.last_index + 1, parts, &mut self.scratch)?;
        self.sealed = kind != Kind::Record;
        Ok(())
    }

    /// Sees to it that the active segment has `room_bytes` of reserved space left.
    fn make_room(&mut self, room_bytes: u64) -> Result<(), JournalError> {
        let Segment { file, extent, end, .. } = &mut self.active;
        let needed_bytes = *end + room_bytes;
        let segment_bytes = self.files.options.segment_bytes;
        if needed_bytes > segment_bytes && extent.first <= self.last_index {
            self.move_on(room_bytes)?;
        } else if needed_bytes > extent.size_bytes {
            self.files.with_room(|_| extent.grow(&**file, needed_bytes, segment_bytes))?;
            // The length goes first, so that no crash leaves a frame in a file too short for it.
            file.sync()?;
        }
        Ok(())
    }

    /// Ends the active segment, and starts the next with `room_bytes` reserved.
    fn move_on(&mut self, room_bytes: u64) -> Result<(), JournalError> {
        let previous = self.active.extent.first;
        let next = self.files.start_segment(self.last_index + 1, previous, room_bytes)?;
        // Only now: a link to a segment that a crash could undo would read as a lost file.
        self.write(Kind::Link, &[])?;
        self.files.closed.push_back(mem::replace(&mut self.active, next).extent);
        Ok(())
    }
}

/// Every file but the active segment.
struct Files {
    disk: Arc<dyn Disk>,
    options: Options,
    /// Finished segments, oldest first.
    closed: VecDeque<Extent>,
    spares: Vec<Extent>,
}

impl Files {
    /// Takes over the files that recovery found.
    fn adopt(
        &mut self,
        listing: &Listing,
        active: u64,
        abandoned: Option<u64>,
    ) -> Result<(), JournalError> {
        if let Some(first) = abandoned {
            self.disk.remove(&segment_name(first))?;
            self.disk.sync()?;
        }
        let measure = |first, name: String| {
            let size_bytes = self.disk.open(&name)?.size_bytes()? / BLOCK * BLOCK;
            io::Result::Ok(Extent { first, size_bytes, written_bytes: 0 })
        };
        for &first in listing.segments.iter().filter(|first| **first < active) {
            self.closed.push_back(measure(first, segment_name(first))?);
        }
        for &first in &listing.spares {
            self.spares.push(measure(first, spare_name(first))?);
        }
        Ok(())
    }

    /// Makes a durable, empty segment with `room_bytes` reserved, out of a spare if there is one.
    fn start_segment(
        &mut self,
        first: u64,
        previous: u64,
        room_bytes: u64,
    ) -> Result<Segment, JournalError> {
        let spare = self.spares.pop();
        let name = spare.map_or(NEXT.to_owned(), |spare| spare_name(spare.first));
        let mut extent = spare.unwrap_or(Extent { first, size_bytes: 0, written_bytes: 0 });
        extent.first = first;
        let needed_bytes = BLOCK + room_bytes.max(BLOCK);
        let segment_bytes = self.options.segment_bytes;
        let started = self.with_room(|disk| {
            let file = disk.create(&name).map_err(JournalError::claiming_space)?;
            extent.grow(&*file, needed_bytes, segment_bytes)?;
            let segment = Segment::format(file, extent, previous)?;
            disk.rename(&name, &segment_name(first)).map_err(JournalError::claiming_space)?;
            disk.sync()?;
            Ok(segment)
        });
        if started.is_err() {
            self.spares.extend(spare);
        }
        started
    }

    /// Runs a step that claims space, giving up spares for as long as the disk is too full for it.
    fn with_room<T>(
        &mut self,
        mut step: impl FnMut(&dyn Disk) -> Result<T, JournalError>,
    ) -> Result<T, JournalError> {
        loop {
            let result = step(&*self.disk);
            let Some(spare) = self.spares.pop_if(|_| matches!(result, Err(JournalError::Full)))
            else {
                return result;
            };
            self.disk.remove(&spare_name(spare.first))?;
            // Some file systems hand out freed space only once the removal is committed.
            self.disk.sync()?;
        }
    }

    fn remove_spares(&mut self) -> io::Result<()> {
        self.spares.drain(..).try_for_each(|spare| self.disk.remove(&spare_name(spare.first)))
    }

    fn release(&mut self, through: u64, active: u64) -> io::Result<()> {
        while let Some(&oldest) = self.closed.front() {
            let last_index = self.closed.get(1).map_or(active, |next| next.first) - 1;
            if last_index > through {
                break;
            }
            let name = segment_name(oldest.first);
            let spare_bytes: u64 = self.spares.iter().map(|spare| spare.size_bytes).sum();
            let kept = spare_bytes + oldest.size_bytes <= self.options.spare_bytes_max
                && match self.disk.rename(&name, &spare_name(oldest.first)) {
                    // Even a new name can need room, and then the space is better freed.
                    Err(error) if is_full(&error) => false,
                    result => result.map(|()| true)?,
                };
            if kept {
                self.spares.push(oldest);
            } else {
                self.disk.remove(&name)?;
            }
            self.closed.pop_front();
        }
        Ok(())
    }
}
