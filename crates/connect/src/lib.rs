//! Keeps other databases in step with the ledger, exactly once.
//!
//! ```text
//! feed ─► mirror rows, or the calls of rules ─► pump ─► Target (one dialect for each database)
//! ```
//!
//! A [`Sink`] follows the ledger's events on a thread of its own, so the write path never waits for
//! it. All that it must remember is kept *in the target*: a cursor, and the list of operations that
//! it has parked. Both change in the same transaction as the rows, and the cursor moves by
//! compare-and-set. So after any doubt (a crash, a lost reply, a second server) the sink need only
//! read the cursor again and go on from there.
//!
//! To add a database, implement [`Target`] and list it in `dialect`. A stream of messages has no
//! transactions, and implements [`Outlet`] instead.

mod address;
mod audit;
mod bookmark;
mod companion;
mod config;
pub mod dialect;
mod error;
mod feed;
mod files;
pub mod mirror;
mod outlet;
mod properties;
mod pump;
mod rules;
mod sink;
mod status;
mod table;
mod target;

pub use address::Address;
pub use audit::{Audit, DIFFERENCES_MAX, Difference, Report};
pub use bookmark::{CURSOR, PARKED};
pub use companion::{Companion, Follower};
pub use config::{AuditConfig, ConfigError, RuleConfig, SinkConfig, one_or_many};
pub use error::{Fault, SinkError};
pub use feed::is_applied;
pub use files::{Content, File, Files};
pub use outlet::{Messages, Outlet, Published, Stream};
pub use properties::Properties;
pub use rules::{Call, Quoting, Statement};
pub use sink::{Decision, Running, Sink};
pub use status::{Mode, OperationState, Phase, Status, Stuck, SyncState};
pub use table::{Column, Kind, Row, Table, Value};
pub use target::{Connector, Target};
