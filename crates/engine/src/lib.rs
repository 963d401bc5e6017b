//! Tallyhold as a library: a durable ledger in a folder. `examples/embedded.rs` shows its use.
//!
//! ```text
//! Engine ─ queue ─► writer thread ─► Committer ─► journal, then Machine ─► ledger and store
//!                        └─ flush and merge threads
//! ```
//!
//! [`Engine`] is the handle that callers share. One thread, the writer, takes whatever is waiting
//! as a batch, makes it durable and only then applies it, so nobody sees what a crash could undo.
//! All of that is in [`Committer`] and [`Machine`], which have no threads and no clock, so that a
//! simulator can drive them as the writer does. In a cluster a [`replica`] takes the writer's place.

mod backup;
mod batch;
mod clock;
mod committer;
mod engine;
mod error;
mod export;
mod folder;
mod head;
mod import;
mod lending;
mod logger;
mod machine;
mod options;
mod postings;
mod queries;
mod queue;
pub mod replica;
mod upkeep;
mod verify;
mod version;
mod writer;

pub use backup::{Backup, BackupError, Received};
pub use batch::{Batch, Part};
pub use clock::{CLOCK_GAP_MAX, Clock};
pub use committer::Committer;
pub use engine::{Engine, Stats};
pub use error::{EngineError, QueryError, Unavailable};
pub use export::{Export, ExportError, ExportKind};
pub use folder::{FORMAT_VERSION, PAUSED_FILE};
pub use head::{BadHead, Head};
pub use machine::Machine;
pub use options::Options;
pub use queries::{BalancesCursor, BalancesPage, Found};
pub use queue::{Answer, Pending, Series};
pub use store::{ChainHash, LedgerId, StoreError, View};
pub use verify::{Verified, VerifyError, verify, verify_with};
pub use version::{OtherVersion, Versions};
pub use {ledger, model};
