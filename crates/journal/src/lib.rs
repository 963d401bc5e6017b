//! A write-ahead log: numbered records, each on disk before [`Journal::append`] returns.
//!
//! ```
//! # use std::sync::Arc;
//! # use tallyhold_journal::{Journal, JournalError, Options, OsDisk};
//! # let folder = tempfile::tempdir()?;
//! let disk = Arc::new(OsDisk::open(folder.path())?);
//! let mut replayed = Vec::new();
//! let mut replay = |index, record: &[u8]| {
//!     replayed.push((index, record.to_vec()));
//!     Ok::<_, JournalError>(())
//! };
//! let (mut journal, _) = Journal::open(disk.clone(), Options::default(), 0, &mut replay)?;
//! journal.append(&[b"pay ", b"ada"])?;
//! drop(journal);
//!
//! Journal::open(disk, Options::default(), 0, &mut replay)?;
//! assert_eq!(replayed, [(1, b"pay ada".to_vec())]);
//! # Ok::<_, Box<dyn std::error::Error>>(())
//! ```
//!
//! # The folder
//!
//! | name | holds |
//! |---|---|
//! | `N.log` | a segment, whose first record has the index N |
//! | `N.spare` | a released segment, kept because writing over old blocks is faster than filling new ones |
//! | `next.tmp` | a new file that is not yet a segment |
//! | `N.log.OFFSET.HASH.torn` | a torn tail, set aside for a person; never read again |
//!
//! # A segment
//!
//! A segment is a header block followed by frames, each a whole number of 4,096-byte blocks, so an
//! append never rewrites a sector that holds an acknowledged record. Every field is a little-endian
//! `u64`, and every checksum is XXH3-64 of all that comes before it in its header, mark or frame.
//!
//! ```text
//! header  "TALLYLOG" version salt first previous zeros... checksum
//! frame   mark payload zeros... checksum mark
//! mark    salt offset index length kind checksum
//! ```
//!
//! The salt is drawn afresh each time a file becomes a segment, and users never see it. So neither
//! what a recycled file held before nor a payload made to look like a frame can pass for one.
//!
//! A frame is a *record*; a *seal*, which shows that the record before it was written in full; or a
//! *link*, which ends the segment and shows that the next one exists. Room for a seal and a link is
//! made durable before each record is written, so a file that lacks that room has been cut short.
//!
//! # Torn or damaged
//!
//! A frame is written only once the frame before it is durable. Where the valid frames end,
//! recovery therefore searches the rest of the log for marks:
//!
//! - A mark of a later frame proves that the bad one was once whole: [`JournalError::Damaged`].
//! - A mark of the bad frame alone is a [`TornTail`]. It is copied aside, reported and erased.
//!   The mark stands at both ends, so that damage to one of them does not hide the frame.
//! - With no mark, the log simply ends there.
//!
//! Damage to a last record that was never sealed cannot be told from a torn write, and is reported
//! as one. Blocks that vanish from some frame to the very end, seal included, leave no trace.
//!
//! # What it assumes of the disk
//!
//! - What was written to a file before a successful sync survives a power cut, as do the names in
//!   a synced folder. Anything else may be lost, in part and in any order.
//! - A torn write harms nothing outside the blocks that it covers.
//! - A rename is atomic.
//! - After a failed write or sync, the file may hold either version of each sector; once it has been
//!   opened again and synced, reads show what the disk really has.
//! - Writing to reserved space needs no more room. Where that is untrue, as on copy-on-write file
//!   systems, a full disk stops the journal like any failed write, and no record is lost.
//! - One journal at a time uses the folder. The caller holds the lock.

mod blocks;
mod disk;
mod error;
mod folder;
mod format;
mod journal;
mod os;
mod recovery;
mod segment;
#[cfg(feature = "sim")]
pub mod sim;

pub use blocks::BLOCK_BYTES;
pub use disk::{Disk, DiskFile};
pub use error::JournalError;
pub use format::RECORD_BYTES_MAX;
pub use journal::{Journal, Options};
pub use os::OsDisk;
pub use recovery::{Recovery, TornTail, inspect};
