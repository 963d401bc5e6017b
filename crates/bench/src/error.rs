//! Why a run failed.

use std::io;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Options(String),
    #[error("cannot connect to {address}: {cause}")]
    Connect { address: String, cause: io::Error },
    #[error("the connection to the server failed: {0}")]
    Io(#[from] io::Error),
    #[error("the server closed the connection")]
    Closed,
    #[error("the server has applied nothing for {seconds} s")]
    Stalled { seconds: u64 },
    #[error("unexpected reply: {0}")]
    Reply(String),
    #[error("an id was already used, so the server is not fresh: {0}")]
    Duplicate(String),
    #[error("{account} has the wrong total, available or frozen: {found}, expected {expected}")]
    Balance { account: String, found: String, expected: String },
}

/// The start of a reply, short enough for an error message.
pub(crate) fn excerpt(reply: &[u8]) -> String {
    String::from_utf8_lossy(&reply[..reply.len().min(300)]).trim_end().to_owned()
}
