//! Running bank statements against the ledger.
//!
//! The `reconcile` crate plans; this module feeds it and carries the plan out. `planning` makes a
//! plan from a file, `runs` applies and keeps it, `cases` and `decisions` are a person's part, and
//! `watch` runs the files that arrive in a folder.
//!
//! A channel does one thing at a time: a run, or a decision on one of its cases. Every call here
//! may block for long, and none of the work is done on the ledger's writer.

mod cases;
mod channel;
mod contests;
mod decisions;
mod planning;
mod postings;
mod profiles;
mod record;
mod runs;
mod standing;
mod watch;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex};

use engine::{Engine, Unavailable};
use jiff::civil;
use jiff::tz::TimeZone;
use model::{Commands, Problem, Put};
use reconcile::Profile;
use reconcile::plan::PlanError;
use reconcile::read::ReadError;
pub use record::{Brief, KeptFile, Reported, RunDetails, RunState, RunsPage};
pub use runs::{Intent, Planned, Request};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use standing::Reconciled;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::blobs::{BlobError, Blobs};
use crate::cases::{CaseError, Cases};
use crate::documents;

/// The largest statement, as it is sent.
pub const FILE_BYTES_MAX: u64 = 8 << 30;
/// A run holds both of its sides in memory, so only a few are under way at one time.
const RUNS_AT_ONCE_MAX: usize = 4;
/// The sender of what the server does by itself. No token's name has a colon.
const SENDER: &str = "job:reconcile";

/// A channel's part of the configuration.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ChannelSettings {
    /// Where the bank's files arrive.
    pub folder: Option<PathBuf>,
    /// When they are run, and due, in the bank's time zone. Without it, each is run as it comes.
    pub run_at: Option<civil::Time>,
    pub profile: Profile,
}

#[derive(Debug, thiserror::Error)]
pub enum ReconcileError {
    #[error("{0:?} is not a channel; open it with open_account and \"channel\": true")]
    UnknownChannel(String),
    #[error("there is no saved profile {0:?}")]
    UnknownProfile(String),
    #[error("there is no run {0}")]
    UnknownRun(u64),
    #[error("run {0} has no report, since it has not finished")]
    Unfinished(u64),
    #[error("run {run} cannot be approved: {why}")]
    NotApprovable { run: u64, why: &'static str },
    #[error("the channel {0} is busy with another run; try again shortly")]
    Busy(String),
    #[error("the file does not say which day it is for; give --date")]
    NoDay,
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Invalid(#[from] Problem),
    #[error("{0} cannot be read back")]
    Damaged(String),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
    #[error(transparent)]
    Blob(#[from] BlobError),
    #[error(transparent)]
    Case(#[from] CaseError),
    #[error(transparent)]
    Table(#[from] reconcile::WriteError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl ReconcileError {
    /// Whether the file or its options are at fault, so that trying again would not help.
    pub fn is_the_files(&self) -> bool {
        match self {
            Self::Plan(error) => !matches!(error, PlanError::Ledger(_)),
            other => matches!(other, Self::NoDay | Self::Read(_)),
        }
    }
}

type Result<T, E = ReconcileError> = std::result::Result<T, E>;

/// Clones share everything.
#[derive(Clone)]
pub struct Reconciler(Arc<Shared>);

struct Shared {
    engine: Engine,
    cases: Cases,
    blobs: Blobs,
    timezone: TimeZone,
    channels: BTreeMap<String, ChannelSettings>,
    map: Option<Arc<crate::split::Map>>,
    /// The channels that are in someone's hands, and the signal that one has been let go.
    held: (Mutex<HashSet<String>>, Condvar),
    /// Held from choosing a run's number until its document is written.
    numbering: Mutex<()>,
    room: Arc<Semaphore>,
}

impl Reconciler {
    /// Also takes on the actions of its cases. Nothing runs by itself before [`Self::watch`].
    pub fn new(
        engine: &Engine,
        cases: &Cases,
        blobs: &Blobs,
        timezone: &TimeZone,
        channels: BTreeMap<String, ChannelSettings>,
        map: Option<Arc<crate::split::Map>>,
    ) -> Self {
        let (engine, cases, blobs, timezone) =
            (engine.clone(), cases.clone(), blobs.clone(), timezone.clone());
        let (held, numbering) = Default::default();
        let room = Arc::new(Semaphore::new(RUNS_AT_ONCE_MAX));
        let shared =
            Shared { engine, cases, blobs, timezone, channels, map, held, numbering, room };
        let reconciler = Self(Arc::new(shared));
        reconciler.register_handlers();
        reconciler
    }

    /// Waits until there is room for one more upload, run or table. Keep it for as long as that lasts.
    pub async fn room(&self) -> OwnedSemaphorePermit {
        self.0.room.clone().acquire_owned().await.expect("the semaphore is never closed")
    }

    fn document<T: DeserializeOwned>(&self, key: String) -> Result<Option<T>> {
        let document = documents::get(&self.0.engine, key.clone())?;
        document.map(|document| decode(&key, document.body.as_bytes())).transpose()
    }

    /// Writes documents, all or none.
    fn write(&self, by: &str, documents: &[(String, Option<String>)]) -> Result<()> {
        let mut commands = Commands::new();
        for (key, body) in documents {
            commands.push_put(Put { key, if_version: None, body: body.as_deref() })?;
        }
        for receipt in self.0.engine.submit(&by.into(), commands)?.receipts {
            receipt.outcome?;
        }
        Ok(())
    }
}

fn encode(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("what a run keeps always encodes")
}

fn decode<T: DeserializeOwned>(what: &str, json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|_| ReconcileError::Damaged(what.into()))
}
