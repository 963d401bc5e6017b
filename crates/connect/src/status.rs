//! How a sink is doing, as the API shows it.

use std::time::Duration;

use model::Sequence;

use crate::bookmark::{Parked, Stage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Keeps tables of its own.
    Mirror,
    /// Runs the user's statements.
    Rules,
    /// Publishes messages.
    Stream,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Not started on this server.
    Off,
    Connecting,
    Running,
    /// The database cannot be reached, or cannot write.
    Down,
    /// Too many operations are parked.
    Paused,
    /// The database or the rules are unfit. The sink keeps looking whether that has been mended.
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub phase: Phase,
    /// Every event up to here is written or parked. `None` until the database has been reached.
    pub sequence: Option<Sequence>,
    pub since_caught_up: Duration,
    /// Operations that wait, are being tried again, or need a person.
    pub parked: usize,
    pub manual: usize,
    /// The latest outage, refusal or rejection.
    pub error: Option<String>,
    /// Operations written and outages met, since the process started.
    pub written: u64,
    pub outages: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncState {
    Pending,
    Syncing,
    Synced,
    Manual,
}

/// Where one operation stands with one sink.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OperationState {
    pub state: SyncState,
    /// How often the database has rejected it, while it is parked.
    pub tries: u32,
    pub error: Option<String>,
    /// A person chose not to write it. Its state stays manual.
    pub skipped: bool,
}

/// An operation that needs a person.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stuck {
    pub sequence: Sequence,
    pub id: Option<String>,
    pub op: String,
    pub tries: u32,
    pub error: String,
    /// The accounts that it holds up.
    pub accounts: Vec<String>,
}

impl Status {
    /// How many events the sink is behind a ledger at `last`, and for how long it has been behind.
    pub fn lag(&self, last: Sequence) -> (u64, Duration) {
        let events = last.0.saturating_sub(self.sequence.unwrap_or_default().0);
        (events, if events == 0 { Duration::ZERO } else { self.since_caught_up })
    }
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mirror => "mirror",
            Self::Rules => "rules",
            Self::Stream => "stream",
        }
    }
}

impl Phase {
    pub const ALL: [Self; 6] =
        [Self::Off, Self::Connecting, Self::Running, Self::Down, Self::Paused, Self::Stopped];

    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Connecting => "connecting",
            Self::Running => "running",
            Self::Down => "down",
            Self::Paused => "paused",
            Self::Stopped => "stopped",
        }
    }
}

impl SyncState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Syncing => "syncing",
            Self::Synced => "synced",
            Self::Manual => "manual",
        }
    }
}

impl From<&Parked> for OperationState {
    fn from(parked: &Parked) -> Self {
        let state = match parked.stage {
            Stage::Waiting => SyncState::Pending,
            Stage::Retrying => SyncState::Syncing,
            Stage::Manual | Stage::Skipped => SyncState::Manual,
        };
        let waits = || "it waits behind an earlier operation on the same account".into();
        let error = Some(parked.error.clone().unwrap_or_else(waits));
        Self { state, tries: parked.tries, error, skipped: parked.stage == Stage::Skipped }
    }
}
