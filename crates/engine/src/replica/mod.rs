//! A ledger that follows a log which somebody else keeps and replicates.
//!
//! ```text
//! Engine ─ queue ─► Proposer ─► the cluster's log ─► Replica::apply ─► applier thread ─► Machine
//!                       └────────── rounds that wait for their batch ────────┘
//! ```
//!
//! Every node has a [`Replica`]. The leader also has a *reign*: an ordinary [`Engine`] whose batches
//! go through the cluster's log. When the node stops leading, that engine stops for good, so nothing
//! that was started under one leadership can book anything under the next.

mod applier;
mod reign;

use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;

use applier::{Applier, Job};
use model::Time;
pub use reign::{Proposal, Proposer, Reign, Ticket};
use store::{LedgerId, View};
use tokio::sync::watch;

use crate::clock::Witness;
use crate::engine::Gauges;
use crate::folder::{Folder, io_error};
use crate::{BackupError, Engine, EngineError, Export, Machine, Options, Pending};

/// A point in the cluster's log.
#[derive(Clone, Debug, Default)]
pub struct Place {
    pub index: u64,
    /// Whatever the cluster must know to go on from here. Each checkpoint keeps the latest.
    pub note: Vec<u8>,
}

/// An entry of the cluster's log that a majority has on disk.
pub struct Committed {
    pub place: Place,
    /// From a [`Proposal::Batch`]; `None` for an entry of the cluster's own.
    pub record: Option<Arc<Vec<u8>>>,
    /// Given on the node that proposed it.
    pub ticket: Option<Ticket>,
}

/// What a replica tells of itself between entries.
#[derive(Clone, Debug)]
pub struct Standing {
    pub ledger_id: LedgerId,
    pub sequence: model::Sequence,
    /// The index up to which a restart does not need the log. It is unknown until a checkpoint.
    pub durable: Option<u64>,
    pub lacks_room: bool,
    /// The version in force, as far as this copy has come.
    pub version: u16,
    next_deadline: Option<Time>,
    witness: Witness,
}

impl Standing {
    /// What this node takes the time to be now.
    pub fn time(&self) -> Time {
        self.witness.opinion()
    }
}

/// Clones share the ledger.
#[derive(Clone)]
pub struct Replica(Arc<Shared>);

struct Shared {
    jobs: mpsc::Sender<Job>,
    standing: watch::Receiver<Standing>,
    gauges: Arc<Gauges>,
    queue_bytes: u32,
    is_paused: bool,
    thread: Mutex<Option<JoinHandle<Result<(), BackupError>>>>,
}

impl Replica {
    /// Opens the ledger in `path` as of its last checkpoint, with the note of that place. A ledger
    /// that has never been in a cluster has all that it acknowledged, and an empty note.
    pub fn open(path: &Path, options: Options) -> Result<(Self, Vec<u8>), EngineError> {
        let (folder, shelves, mut committer) = Folder::open_ledger(path, &options)?;
        committer.journal.seal()?;
        // An export that was being installed may have left some.
        if !committer.machine.place.is_empty() {
            committer.machine.store().discard_drafts()?;
        }
        let (machine, gauges) = (committer.machine, Arc::<Gauges>::default());
        let (note, is_paused) = (machine.place.clone(), folder.is_paused());
        let (applier, standing) = Applier::new(machine, shelves, folder, options, gauges.clone());
        let (jobs, inbox) = mpsc::channel();
        let thread = std::thread::Builder::new().name("applier".into());
        let thread = thread.spawn(move || applier.run(&inbox)).map_err(io_error(path))?;
        let (queue_bytes, thread) = (options.queue_bytes, Mutex::new(Some(thread)));
        Ok((
            Self(Arc::new(Shared { jobs, standing, gauges, queue_bytes, is_paused, thread })),
            note,
        ))
    }

    /// If the applier has gone the job is dropped, and whoever waits for it hears `Stopped`.
    fn send(&self, job: Job) {
        drop(self.0.jobs.send(job));
    }

    fn ask<T>(&self, job: impl FnOnce(crate::queue::Reply<T>) -> Job) -> Pending<T> {
        let (reply, pending) = Pending::new();
        self.send(job(reply));
        pending
    }

    /// Applies entries, which follow the last ones without a gap.
    pub fn apply(&self, entries: Vec<Committed>) -> Pending<()> {
        self.ask(|done| Job::Apply(entries, done))
    }

    /// Takes a checkpoint at `place`. With an empty note, the ledger leaves its cluster as a paused copy.
    pub fn checkpoint(&self, place: Place) -> Pending<()> {
        self.ask(|done| Job::Checkpoint(place, done))
    }

    /// Durably becomes the ledger of an [`Export`] that was made at `place`.
    pub fn install(&self, place: Place, export: impl Read + Send + 'static) -> Pending<()> {
        self.ask(|done| Job::Install(place, Box::new(export), done))
    }

    fn inspect<T: Send + 'static>(
        &self,
        inspect: impl FnOnce(&Machine) -> T + Send + 'static,
    ) -> Pending<T> {
        self.ask(|reply| Job::Read(Box::new(|machine| drop(reply.send(Ok(inspect(machine)))))))
    }

    /// The ledger as it stands, with the note of that place.
    pub fn export(&self) -> Pending<(Export, Vec<u8>)> {
        self.inspect(|machine| (Export::of(machine), machine.place.clone()))
    }

    /// This copy's events, which may be behind the cluster's.
    pub fn view(&self) -> Pending<View> {
        self.inspect(|machine| machine.store().view([]))
    }

    /// Begins a reign, which ends any before it. The caller leads, and has applied every entry that
    /// was ever proposed before. Booking goes on from `time`, which the voters have agreed on; there
    /// is none if this node is the only one.
    pub fn lead(&self, time: Option<Time>) -> Pending<(Engine, Proposer)> {
        let replica = self.clone();
        self.ask(|reply| Job::Lead(replica, time, reply))
    }

    pub fn standing(&self) -> Standing {
        self.0.standing.borrow().clone()
    }

    /// Whether the folder is a restored copy that has not been resumed.
    pub fn is_paused(&self) -> bool {
        self.0.is_paused
    }

    /// Waits until the applier has ended. If a fault ended it, [`Replica::close`] returns the cause.
    pub async fn stopped(&self) {
        let _ = self.0.standing.clone().wait_for(|_| false).await;
    }

    /// Takes a checkpoint and gives up the folder.
    pub fn close(&self) -> Result<(), BackupError> {
        let mut thread = self.0.thread.lock().expect("closing does not panic");
        self.send(Job::Close);
        let joined = thread.take().map_or(Ok(Ok(())), JoinHandle::join);
        joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        drop(self.jobs.send(Job::Close));
    }
}
