//! Ledgers that share out the accounts between them, with no distributed transaction.
//!
//! ```text
//!  east                                            west
//!  edge ─► ada pays the channel ledger:west
//!            feed ─► courier ─── delivery ───►  ledger:east pays bo, and the cursor moves
//!  ledger:west pays ada  ◄── delivery ── courier ◄─ feed, if that was refused
//! ```
//!
//! The [`Map`] says who has an account, and [`route`] applies it to every operation. The rest is
//! ordinary operations and one document for each other ledger. A payment is booked by its receiver
//! under an id that follows from its own, so the ledger's memory of ids decides once and for all
//! whether it has arrived or been refused, however often it is delivered. A refusal is an event like
//! any other, and goes back the way that a payment comes.

mod audit;
mod calls;
mod cases;
mod config;
mod courier;
mod cursor;
mod edge;
mod enrol;
mod map;
mod parcels;
mod receive;
mod trace;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

pub use audit::{Audit, Pair, Underway};
pub use calls::{CALLS_PATH, Wire};
pub use config::{ConfigError, LedgerConfig, Partitions, SplitConfig};
use connect::{Phase, Status};
pub use edge::route;
use engine::{Engine, QueryError, Unavailable};
pub use enrol::EnrolError;
pub use map::{CLEARING, Map, Member, partition_of};
use model::{Problem, Sequence};
use tokio::sync::watch;
use tokio::task::JoinSet;
pub use trace::{Payment, PaymentState};

use crate::cases::{CaseError, Cases};
use crate::{Grant, Role};

#[derive(Clone)]
pub struct SplitSettings {
    pub map: Arc<Map>,
    pub wire: Arc<dyn Wire>,
}

#[derive(Debug, thiserror::Error)]
pub enum SplitError {
    /// Another ledger cannot be reached, or is not ready.
    #[error("{0}")]
    Down(String),
    /// Two ledgers do not fit together, until a person has mended that.
    #[error("{0}")]
    Unfit(String),
    #[error("{0:?} is not one of the other ledgers")]
    UnknownLedger(String),
    #[error("the document {0} is not a cursor")]
    Damaged(String),
    #[error(transparent)]
    Invalid(#[from] Problem),
    #[error(transparent)]
    Query(#[from] QueryError),
    #[error(transparent)]
    Case(#[from] CaseError),
}

impl From<Unavailable> for SplitError {
    fn from(cause: Unavailable) -> Self {
        Self::Query(cause.into())
    }
}

/// This ledger's part in a split. Clones share everything.
#[derive(Clone)]
pub struct Split(Arc<Shared>);

struct Shared {
    map: Arc<Map>,
    wire: Arc<dyn Wire>,
    engine: Engine,
    cases: Cases,
    is_paused: watch::Receiver<bool>,
    /// By the other ledger's name.
    links: BTreeMap<String, Link>,
}

struct Link {
    /// Held from reading the cursor until it has been moved.
    receiving: Mutex<()>,
    progress: Mutex<Progress>,
}

struct Progress {
    status: Status,
    /// Everything that was booked before this has been delivered.
    level_at: Instant,
    /// The ledger's last event at some moment, to which `level_at` moves once that is delivered.
    mark: (Sequence, Instant),
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics while it holds a link")
}

impl Link {
    fn new(sequence: Sequence) -> Self {
        let status = Status {
            phase: Phase::Off,
            sequence: None,
            since_caught_up: Duration::ZERO,
            parked: 0,
            manual: 0,
            error: None,
            written: 0,
            outages: 0,
        };
        let now = Instant::now();
        let progress = Mutex::new(Progress { status, level_at: now, mark: (sequence, now) });
        Self { receiving: Mutex::default(), progress }
    }
}

impl Split {
    /// Checks the settings, or that there are none, against the ledger. It blocks.
    pub(crate) fn start(
        settings: Option<SplitSettings>,
        engine: &Engine,
        cases: &Cases,
        is_paused: watch::Receiver<bool>,
    ) -> Result<Option<Self>, EnrolError> {
        enrol::enrol(engine, settings.as_ref().map(|it| &it.map), *is_paused.borrow())?;
        Ok(settings.map(|SplitSettings { map, wire }| {
            cases::register(map.clone(), engine.clone(), cases);
            let link = |other: &Member| (other.name.clone(), Link::new(engine.stats().sequence));
            let (links, engine, cases) =
                (map.others().map(link).collect(), engine.clone(), cases.clone());
            Self(Arc::new(Shared { map, wire, engine, cases, is_paused, links }))
        }))
    }

    pub fn map(&self) -> &Arc<Map> {
        &self.0.map
    }

    /// How delivery to another ledger is going, in the terms of a sink. Nothing is ever parked.
    pub fn status(&self, other: &str) -> Option<Status> {
        let progress = lock(&self.0.links.get(other)?.progress);
        Some(Status { since_caught_up: progress.level_at.elapsed(), ..progress.status.clone() })
    }

    /// The grant of the other ledgers, if `token` is theirs.
    pub(crate) fn authenticate(&self, token: &str) -> Option<Grant> {
        let is_theirs = blake3::hash(token.as_bytes()) == self.map().token;
        is_theirs.then(|| Grant::new("split:ledgers", Role::Ledger))
    }

    /// Each courier runs until `jobs` is dropped.
    pub(crate) fn start_couriers(&self, jobs: &mut JoinSet<()>) {
        for other in self.0.links.keys() {
            jobs.spawn(courier::run(self.clone(), other.clone()));
        }
    }

    fn link(&self, other: &str) -> Result<(&Member, &Link), SplitError> {
        let member = self.map().members().iter().find(|member| member.name == other);
        member.zip(self.0.links.get(other)).ok_or_else(|| SplitError::UnknownLedger(other.into()))
    }
}
