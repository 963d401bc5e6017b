//! Why an archive did not do what it was asked.

use connect::{Fault, SinkError};
use history::HistoryError;
use model::Problem;
use service::TokenError;
use service::attachments::AttachmentError;
use service::cases::CaseError;

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    /// It may pass. A write may or may not have been kept, and is safe to send again.
    #[error("MongoDB: {0}")]
    Outage(String),
    /// A person must change the database or the configuration.
    #[error("{0}")]
    Unfit(String),
    #[error("{collection} has a document that Tallyhold did not write: {why}")]
    Damaged { collection: &'static str, why: String },
    #[error(transparent)]
    Refused(#[from] Problem),
    #[error(transparent)]
    Token(#[from] TokenError),
    #[error(transparent)]
    Attachment(#[from] AttachmentError),
    #[error(transparent)]
    Case(#[from] CaseError),
}

pub(crate) type Result<T, E = ArchiveError> = std::result::Result<T, E>;

pub(crate) fn damaged(collection: &'static str, why: impl ToString) -> ArchiveError {
    ArchiveError::Damaged { collection, why: why.to_string() }
}

impl From<Fault> for ArchiveError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Outage(why) => Self::Outage(why),
            Fault::Rejected(why) => Self::Unfit(why),
        }
    }
}

impl From<mongodb::error::Error> for ArchiveError {
    fn from(error: mongodb::error::Error) -> Self {
        connect::dialect::mongodb::fault(error).into()
    }
}

impl From<ArchiveError> for HistoryError {
    fn from(error: ArchiveError) -> Self {
        match error {
            ArchiveError::Refused(problem) => problem.into(),
            other => Self::Database(other.into()),
        }
    }
}

/// No message is to blame, so a source tries again for ever.
impl From<ArchiveError> for Fault {
    fn from(error: ArchiveError) -> Self {
        Self::Outage(error.to_string())
    }
}

impl From<ArchiveError> for SinkError {
    fn from(error: ArchiveError) -> Self {
        match error {
            ArchiveError::Outage(why) => Fault::Outage(why).into(),
            other => Self::Unfit(other.to_string()),
        }
    }
}
