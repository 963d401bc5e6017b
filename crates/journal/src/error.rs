//! What can go wrong.

use std::io;
use std::path::PathBuf;

/// Why the journal could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    /// Nothing was logged, and the journal can be used again when there is room.
    #[error("the disk that holds the log is full")]
    Full,
    /// Nothing was logged, and the journal can still be used.
    #[error("a log record of {bytes} bytes is above the limit of {}", crate::RECORD_BYTES_MAX)]
    TooLarge { bytes: usize },
    /// The disk failed. After an append, only opening the log again tells whether the record is in it.
    #[error("the disk that holds the log failed: {0}")]
    Io(#[from] io::Error),
    /// An earlier call ended in [`JournalError::Io`].
    #[error("the log takes no more writes after a disk failure; restart to recover it")]
    Poisoned,
    /// The header or frame that starts at `offset` is not what was written.
    #[error("{} is damaged at offset {offset}", file.display())]
    Damaged { file: PathBuf, offset: u64 },
    /// Records that should be there are not: a segment is missing, or the log is not the caller's.
    #[error("the log in {} lacks record {missing}; a file is missing or out of date", folder.display())]
    Gap { folder: PathBuf, missing: u64 },
    /// A later release wrote this segment.
    #[error("{} has log format {version}, which this release cannot read", file.display())]
    UnknownFormat { file: PathBuf, version: u64 },
}

impl JournalError {
    /// Classifies the failure of a step that only claims space, and so cannot have logged anything.
    pub(crate) fn claiming_space(error: io::Error) -> Self {
        if is_full(&error) { Self::Full } else { Self::Io(error) }
    }
}

pub(crate) fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}
