//! History in MongoDB, for more rows than a ledger's disk holds.
//!
//! ```text
//! a ledger's sink ─► events ─┐                ┌─► rows ───┐
//!                            ├─► one batch ───┤           ├─► Reader ─► the answers of `history`
//! records ─► ledger's rules ─┘  (transaction) └─► months ─┘
//! ```
//!
//! An [`Archive`] is one database. Every write is a transaction that begins by taking the *head*
//! document, so writers take turns, and each event gets the next *tick*: the archive's own
//! sequence. Rows, their monthly roll-ups and a sink's place in the ledger commit together.
//! After any doubt, a writer reads that place again, or sends the same operations again.
//!
//! A row is never removed. One that is replaced gets the tick at which it stopped standing, so
//! ignoring what came after some tick gives that moment's answer again. In an archive that only a
//! sink writes, ticks are the ledger's sequences.
//!
//! Queries are parsed, and answers assembled, by the `history` crate. A [`Reader`] only finds rows
//! and adds them up. Every call blocks.

mod archive;
mod attachments;
mod cases;
mod directory;
mod error;
mod layout;
mod month;
mod read;
mod row;
mod search;
mod session;
mod sources;
mod tokens;
mod write;

pub use archive::Archive;
pub use attachments::Content;
pub use error::ArchiveError;
pub use read::Reader;
pub use sources::Reading;
pub use tokens::Tokens;
pub use write::{check_operation, keep_history};
