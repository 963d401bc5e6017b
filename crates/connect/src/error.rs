//! What can go wrong, sorted by what the sink does about it.

use engine::{QueryError, StoreError, Unavailable};
use model::Sequence;

/// Why a database did not do what it was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// It has nothing to do with the values sent: the server is away, full, read-only or
    /// deadlocked. The sink connects again for ever, and no operation uses up a try. When in doubt,
    /// and whenever the outcome of a commit is unknown, a fault is this one.
    #[error("{0}")]
    Outage(String),
    /// The database answered that it will not take this statement with these values.
    #[error("{0}")]
    Rejected(String),
}

impl Fault {
    /// An outage, described by `error` and all its causes.
    pub fn outage(error: &dyn std::error::Error) -> Self {
        let causes = std::iter::successors(Some(error), |error| error.source());
        Self::Outage(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }

    /// The same fault, saying where it happened.
    pub fn within(self, place: &str) -> Self {
        match self {
            Self::Outage(message) => Self::Outage(format!("{place}: {message}")),
            Self::Rejected(message) => Self::Rejected(format!("{place}: {message}")),
        }
    }

    /// For a step in which no operation can be to blame.
    pub fn into_outage(self) -> Self {
        let (Self::Outage(message) | Self::Rejected(message)) = self;
        Self::Outage(message)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SinkError {
    #[error(transparent)]
    Database(#[from] Fault),
    /// A person must change the database or the configuration.
    #[error("{0}")]
    Unfit(String),
    #[error("the cursor was moved by another server, or the database was restored")]
    CursorMoved,
    #[error(transparent)]
    Ledger(#[from] QueryError),
    #[error("the sink is not running on this server")]
    NotRunning,
    #[error("operation {sequence} still fails: {error}")]
    StillFails { sequence: Sequence, error: String },
    #[error("operation {0} is not waiting for a person")]
    NotManual(Sequence),
}

impl From<StoreError> for SinkError {
    fn from(error: StoreError) -> Self {
        Self::Ledger(error.into())
    }
}

impl From<Unavailable> for SinkError {
    fn from(error: Unavailable) -> Self {
        Self::Ledger(error.into())
    }
}

pub(crate) type Result<T, E = SinkError> = std::result::Result<T, E>;
