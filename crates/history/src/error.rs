//! Why a question about history got no answer.

use engine::{StoreError, Unavailable};
use model::{Code, Problem};
use tables::WriteError;

#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    /// The query itself is at fault.
    #[error(transparent)]
    Invalid(#[from] Problem),
    #[error("there is no account {0}, and no row was recorded for one")]
    UnknownAccount(String),
    #[error("there is no customer {0}")]
    UnknownCustomer(String),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Write(#[from] WriteError),
}

pub(crate) type Result<T, E = HistoryError> = std::result::Result<T, E>;

pub(crate) fn invalid(message: impl Into<String>) -> Problem {
    Problem::new(Code::InvalidField, message)
}
