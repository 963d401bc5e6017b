//! What can go wrong.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// Nothing was lost, and the same write can be tried again when there is room.
    #[error("the disk that holds the store is full")]
    Full,
    #[error("the disk that holds {} failed: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{} is damaged: {what}", path.display())]
    Damaged { path: PathBuf, what: String },
}

pub(crate) type Result<T> = std::result::Result<T, StoreError>;
