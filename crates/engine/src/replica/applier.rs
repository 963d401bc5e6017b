//! The one thread that changes a replica's ledger.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError};

use journal::{BLOCK_BYTES, JournalError};
use model::Time;
use store::{DiskShelves, Store, StoreError};
use tokio::sync::watch;

use super::{Committed, Place, Proposer, Reign, Replica, Standing};
use crate::clock::{IDLE_WAKE, SystemClock};
use crate::engine::Gauges;
use crate::folder::Folder;
use crate::import::Import;
use crate::machine::PLACE_KEY;
use crate::queue::{self, Reply};
use crate::upkeep::{Log, Upkeep};
use crate::{BackupError, Batch, Engine, EngineError, Machine, Options};

pub(super) enum Job {
    Apply(Vec<Committed>, Reply<()>),
    Checkpoint(Place, Reply<()>),
    Install(Place, Box<dyn Read + Send>, Reply<()>),
    Read(queue::Read),
    Lead(Replica, Option<Time>, Reply<(Engine, Proposer)>),
    /// Some of the reign's reads may now be answered.
    Confirmed,
    Close,
}

/// How far the machine has come in the cluster's log.
#[derive(Default)]
struct Progress {
    applied: Option<u64>,
    durable: Option<u64>,
    bytes_since_checkpoint: u64,
}

impl Log for Progress {
    fn applied(&self, _: &Machine) -> u64 {
        self.applied.unwrap_or(0)
    }

    fn retained_bytes(&self) -> u64 {
        self.bytes_since_checkpoint
    }

    fn seal(&mut self) -> Result<(), JournalError> {
        Ok(())
    }

    fn release(&mut self, through: u64) -> Result<(), JournalError> {
        (self.durable, self.bytes_since_checkpoint) = (self.applied.map(|_| through), 0);
        Ok(())
    }
}

pub(super) struct Applier {
    reign: Option<Reign>,
    upkeep: Upkeep,
    machine: Machine,
    shelves: Arc<DiskShelves>,
    progress: Progress,
    /// It runs while others lead. One made at the election would follow a jump of the system's.
    clock: SystemClock,
    options: Options,
    gauges: Arc<Gauges>,
    /// After the files, so that it stays locked until everything in it is closed.
    folder: Folder,
    standing: watch::Sender<Standing>,
}

fn standing(
    machine: &Machine,
    clock: &SystemClock,
    durable: Option<u64>,
    lacks_room: bool,
) -> Standing {
    Standing {
        ledger_id: machine.store().ledger_id(),
        sequence: machine.ledger().sequence(),
        durable,
        lacks_room,
        version: machine.version(),
        next_deadline: machine.ledger().next_deadline(),
        witness: clock.witness(),
    }
}

impl Applier {
    pub fn new(
        machine: Machine,
        shelves: Arc<DiskShelves>,
        folder: Folder,
        options: Options,
        gauges: Arc<Gauges>,
    ) -> (Self, watch::Receiver<Standing>) {
        let clock = SystemClock::start(&folder, machine.applied().time, options.trust_clock);
        let (standing, watched) = watch::channel(standing(&machine, &clock, None, false));
        let (upkeep, progress) = (Upkeep::new(options, gauges.clone()), Progress::default());
        (
            Self {
                reign: None,
                upkeep,
                machine,
                shelves,
                progress,
                clock,
                options,
                gauges,
                folder,
                standing,
            },
            watched,
        )
    }

    pub fn run(self, jobs: &Receiver<Job>) -> Result<(), BackupError> {
        self.serve(jobs).inspect_err(|error| tracing::error!(%error, "the ledger has stopped"))
    }

    fn serve(mut self, jobs: &Receiver<Job>) -> Result<(), BackupError> {
        loop {
            match jobs.recv_timeout(IDLE_WAKE) {
                Ok(Job::Apply(entries, done)) => {
                    for entry in entries {
                        self.apply(entry)?;
                        self.look_after()?;
                    }
                    let _ = done.send(Ok(()));
                    continue;
                }
                Ok(Job::Checkpoint(place, done)) => {
                    if place.note.is_empty() {
                        self.folder.pause()?;
                    }
                    self.move_to(place);
                    self.checkpoint()?;
                    let _ = done.send(Ok(()));
                }
                Ok(Job::Install(place, export, done)) => {
                    self = self.install(place, export)?;
                    self.look_after()?;
                    let _ = done.send(Ok(()));
                }
                Ok(Job::Read(read)) => read(&self.machine),
                Ok(Job::Lead(replica, time, reply)) => {
                    match time {
                        Some(time) => self.clock.set(time),
                        None => self.clock.confirm(&self.machine)?,
                    }
                    self.clock.catch_up(self.machine.applied().time);
                    let (engine, proposer) =
                        Proposer::new(replica, &self.machine, self.clock.fork());
                    self.reign.replace(proposer.reign()).inspect(Reign::end);
                    drop(reply.send(Ok((engine, proposer))));
                }
                Ok(Job::Confirmed) | Err(RecvTimeoutError::Timeout) => {}
                Ok(Job::Close) | Err(RecvTimeoutError::Disconnected) => {
                    return Ok(self.upkeep.finish(&mut self.machine, &mut self.progress)?);
                }
            }
            self.look_after()?;
        }
    }

    fn move_to(&mut self, place: Place) {
        (self.progress.applied, self.machine.place) = (Some(place.index), place.note);
    }

    fn apply(&mut self, Committed { place, record, ticket }: Committed) -> Result<(), EngineError> {
        let (machine, index) = (&mut self.machine, place.index);
        if let Some(record) = record {
            let batch = Batch::decode(&record).ok_or(EngineError::BadBatch { index })?;
            let own = self.reign.as_ref().zip(ticket);
            let round = own.and_then(|(reign, ticket)| reign.take_round(ticket, machine));
            machine.begin_replicated(&batch)?;
            match round {
                Some(round) => {
                    round.first_reads.into_iter().for_each(|read| read(machine));
                    for (write, reads) in round.writes {
                        write.apply_to(machine)?;
                        reads.into_iter().for_each(|read| read(machine));
                    }
                }
                None => batch.parts.iter().try_for_each(|&it| machine.apply_part(it).map(drop))?,
            }
            self.gauges.batches.fetch_add(1, Relaxed);
            self.progress.bytes_since_checkpoint += record.len().max(BLOCK_BYTES) as u64;
        }
        self.move_to(place);
        Ok(())
    }

    fn look_after(&mut self) -> Result<(), EngineError> {
        // Often, since it may drift by a share of the time since it was last read.
        self.clock.catch_up(self.machine.applied().time);
        let lacks_room = self.upkeep.lacks_room();
        self.gauges.note(self.machine.ledger(), lacks_room);
        // Nobody waits for a change, so nobody is woken.
        self.standing.send_if_modified(|published| {
            *published = standing(&self.machine, &self.clock, self.progress.durable, lacks_room);
            false
        });
        if let Some(reign) = &self.reign {
            reign.publish(&self.machine);
        }
        self.upkeep.run(&mut self.machine, &mut self.progress, &self.folder)
    }

    /// Returns once everything applied is in the store, with no flush or merge under way.
    fn checkpoint(&mut self) -> Result<(), EngineError> {
        self.upkeep.finish(&mut self.machine, &mut self.progress)?;
        if self.upkeep.is_behind() { Err(StoreError::Full.into()) } else { Ok(()) }
    }

    fn install(mut self, place: Place, export: impl Read) -> Result<Self, BackupError> {
        self.checkpoint()?;
        let import = Import::open(export)?;
        let (origin, options) = (import.header.origin, self.options);
        let open = |shelves: &Arc<DiskShelves>| {
            Machine::open(shelves.clone(), options.store, origin.identity)
        };
        // The empty ledger that a new node made for itself gives way to the cluster's.
        if self.machine.place.is_empty() && self.machine.ledger().sequence().0 == 0 {
            self.machine.store().discard_drafts()?;
            drop(self.machine);
            Store::adopt_origin(&*self.shelves, origin)?;
            self.machine = open(&self.shelves)?;
        }
        let store = self.machine.store_mut();
        import.check_continues(store, self.folder.path())?;
        let mut drafted = import.draft(store, &*self.shelves, options.checkpoint_bytes)?;
        drafted.state.push((PLACE_KEY.into(), place.note));
        drafted.commit(self.machine)?;
        self.machine = open(&self.shelves)?;
        let index = Some(place.index);
        self.progress = Progress { applied: index, durable: index, bytes_since_checkpoint: 0 };
        Ok(self)
    }
}
