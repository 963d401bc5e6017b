//! Why a question about history got no answer.

use engine::{StoreError, Unavailable};
use model::{Code, Problem};
use tables::WriteError;

use crate::{ACCOUNTS_MAX, GROUPS_MAX};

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
    /// A database that keeps the history gave no answer, or one that makes no sense.
    #[error(transparent)]
    Database(Box<dyn std::error::Error + Send + Sync>),
}

pub(crate) type Result<T, E = HistoryError> = std::result::Result<T, E>;

pub(crate) fn invalid(message: impl Into<String>) -> Problem {
    Problem::new(Code::InvalidField, message)
}

/// Refuses to merge more than [`ACCOUNTS_MAX`] accounts.
pub fn check_account_count(customer: &str, count: usize) -> Result<(), Problem> {
    if count <= ACCOUNTS_MAX {
        return Ok(());
    }
    let message =
        format!("customer {customer} has more than {ACCOUNTS_MAX} accounts; ask for each account");
    Err(Problem::new(Code::TooLarge, message))
}

/// Refuses an answer of more than [`GROUPS_MAX`] groups.
pub fn check_group_count(count: usize) -> Result<(), Problem> {
    if count <= GROUPS_MAX {
        return Ok(());
    }
    let message =
        format!("there are more than {GROUPS_MAX} groups; narrow the query with from and to");
    Err(Problem::new(Code::TooLarge, message))
}
