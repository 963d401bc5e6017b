//! What can go wrong. A refusal is not here: it is a result, in a [`model::Receipt`].

use std::io;
use std::path::PathBuf;

use journal::JournalError;
use model::Time;
use store::StoreError;

use crate::{OtherVersion, Versions};

/// Why the engine could not start, or had to stop.
#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error("{} is in use by another Tallyhold process", .0.display())]
    Locked(PathBuf),
    #[error("{} has a log or a store but no FORMAT file, so it is damaged or is not a Tallyhold data folder", .0.display())]
    NotALedger(PathBuf),
    #[error(
        "{} has data format {found}, and this release reads only format {}; use a newer Tallyhold",
        folder.display(), crate::FORMAT_VERSION
    )]
    NewerFormat { folder: PathBuf, found: u32 },
    #[error(
        "batch {index} of the log was answered under version {found}, and this release speaks only {}; \
         start the release that wrote it and stop it cleanly, then upgrade",
        Versions::own()
    )]
    OtherRules { index: u64, found: u16 },
    #[error(transparent)]
    OtherVersion(#[from] OtherVersion),
    #[error(
        "the system clock says {system}, but this ledger last ran at {since}, and believing the clock \
         would expire holds for good; set the clock, or if it is right, start once with --trust-clock"
    )]
    DoubtfulClock { since: Time, system: Time },
    #[error("{} holds a first backup that was never finished; run `tallyhold backup` on it again", .0.display())]
    UnfinishedBackup(PathBuf),
    #[error(
        "{} belongs to a node of a cluster; start it with its [cluster] settings, or if the cluster \
         is lost for good, run `tallyhold cluster recover` on it",
        .0.display()
    )]
    Node(PathBuf),
    #[error("there is no ledger in {}", .0.display())]
    NoLedger(PathBuf),
    #[error("batch {index} of the log cannot be read")]
    BadBatch { index: u64 },
    #[error("{} is missing, and with it part of the ledger; restore a backup", .0.display())]
    Missing(PathBuf),
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Why a call got no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    /// Nothing was done.
    #[error("the ledger is busy; nothing was booked, so try again shortly")]
    Busy,
    /// Nothing was done.
    #[error("the disk is full; nothing was booked, and writes resume when there is room")]
    DiskFull,
    #[error(
        "the ledger has stopped or changed its leader; outcome unknown, retry with the same id"
    )]
    Stopped,
}

/// Why a query got no answer.
#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The query itself is at fault.
    #[error(transparent)]
    Invalid(#[from] model::Problem),
}
