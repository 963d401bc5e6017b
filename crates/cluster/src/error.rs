//! What can go wrong.

use std::io;
use std::path::{Path, PathBuf};

use engine::{BackupError, EngineError, Unavailable};
use journal::JournalError;

use crate::NodeId;

/// Why a node could not start, or had to stop.
#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    #[error(
        "{} is missing or damaged, so this node has forgotten what it promised the others; start \
         it on an empty folder under a new number, and run `tallyhold cluster replace`",
        .0.display()
    )]
    Forgotten(PathBuf),
    #[error("this data folder belongs to node {held}, but the configuration says node = {given}")]
    OtherNode { held: NodeId, given: NodeId },
    #[error(
        "this ledger is a restored copy; start it alone and run `tallyhold resume` before it \
         founds a cluster"
    )]
    Paused,
    #[error(
        "this folder has a ledger of its own, and node {0} has another; only one node may bring a \
         ledger to a cluster, so start the others on empty folders"
    )]
    TwoLedgers(NodeId),
    #[error("{} does not belong to a node of a cluster", .0.display())]
    NotANode(PathBuf),
    #[error("cannot listen for other nodes on {address}; set `listen` under [cluster]")]
    Listen { address: String, source: io::Error },
    #[error("Raft has stopped: {0}")]
    Raft(String),
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Replica(#[from] BackupError),
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error(transparent)]
    Blobs(#[from] blobs::BlobError),
    #[error(transparent)]
    AdminToken(#[from] service::AdminTokenError),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> ClusterError {
    move |source| ClusterError::Io { path: path.into(), source }
}

/// Why the members or the leader were not changed.
#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    /// Nothing was done.
    #[error("{0}")]
    Refused(String),
    #[error("the cluster has no node {0}")]
    Unknown(NodeId),
    #[error("{0}; outcome unknown, look at the cluster's state")]
    Unfinished(String),
}
