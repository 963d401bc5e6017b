//! The permanent record: events, and the indexes that lead to them.
//!
//! The writer appends to a [`Store`], which keeps what is new in memory. Now and then it takes a
//! [`Flush`] and runs it on another thread. A flush writes events, ids and postings, and only then
//! the ledger's changed state together with the *mark*, which lists everything that counts. After a
//! crash, whatever lies past the mark is ignored, and the log brings it back.
//!
//! Readers take a [`View`], which never changes and never holds up the writer.
//!
//! Everything is kept in sorted key-value [`Shelves`], in values of a few kilobytes: one key for
//! each event, id or posting would cost more than all the rest of an operation.

mod column;
mod error;
mod events;
mod flush;
mod ids;
mod mark;
mod merge;
mod postings;
mod shelves;
mod store;
mod view;

pub use error::StoreError;
pub use events::{ChainHash, Texts};
pub use flush::{Change, Flush, Flushed};
pub use ids::Lookup;
pub use mark::{Checkpoint, Identity, LedgerId};
pub use merge::{Index, Merge, Merged};
pub use postings::{Rows, Run, Span, Summary};
#[cfg(feature = "sim")]
pub use shelves::sim;
pub use shelves::{Bytes, DiskShelves, Fill, Shelf, Shelves, Visit, be_gentle_while};
pub use store::{Options, Origin, Store};
pub use view::View;
