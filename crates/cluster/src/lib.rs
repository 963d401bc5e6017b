//! Tallyhold's engine on several machines, driven by Raft.
//!
//! A [`Node`] keeps a replica of the ledger and says where calls should go: its [`Route`]. While it
//! leads, the route is an ordinary [`Engine`](engine::Engine), whose replies mean that a majority
//! has the batch on disk. One batch is one entry of Raft's log.
//!
//! Three choices keep the rest small:
//!
//! - **A snapshot is the live ledger.** None is ever stored. A node that needs one is sent an export
//!   of the events that it lacks, and the log is trimmed behind the ledger's own checkpoints.
//! - **A cluster begins as a snapshot.** Its founder marks its ledger, empty or not, as entry 0. So
//!   forming a cluster, growing a single node and adding a node are all the same transfer.
//! - **A member is a data folder, not a number.** Each folder draws a random *incarnation*, which
//!   the membership records and every call names. A wiped node has another, so nobody asks its vote.

mod clocks;
mod config;
mod dial;
mod error;
mod files;
mod forming;
mod housekeeping;
mod leading;
mod link;
mod log;
mod machine;
mod members;
mod network;
mod node;
mod port;
mod recover;
mod snapshot;
mod status;
#[cfg(test)]
mod storage_tests;
mod tls;
mod types;
mod upgrade;

pub use config::Config;
pub use error::{ChangeError, ClusterError};
pub use leading::Route;
pub use link::{Peer, Purpose, Stream};
pub use node::{Node, Running};
pub use recover::{check_log, recover};
pub use status::{Follower, NodeStatus, Role, Status};
pub use types::NodeId;
