//! An [`Engine`](crate::Engine) for as long as this node leads.
//!
//! Requests are gathered into rounds as on a single node, and each round waits its turn under a
//! ticket. One with writes is answered when its batch has been committed. That also shows that the
//! node still led after the round's reads arrived, so they are linearizable. A round of reads alone
//! waits for a majority to confirm the leadership, or for any later batch.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::Replica;
use super::applier::Job;
use crate::clock::SystemClock;
use crate::engine::Pulse;
use crate::queue::{Request, Round};
use crate::{Batch, Engine, Machine};

/// Enough to keep the log, the network and the applier busy. Further requests share the next round.
const ROUNDS_WAITING_MAX: usize = 3;
const UNPOISONED: &str = "nothing panics while it holds the rounds";

/// Rises with each round in this process, across reigns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

/// What the cluster is to do next. If it cannot, it must end the reign and ask for no more.
pub enum Proposal {
    /// Append this to the log, behind every earlier one.
    Batch(Ticket, Vec<u8>),
    /// Have a majority confirm the leadership, then call [`Reign::confirm`].
    Confirmation(Ticket),
}

/// Clones share one reign.
#[derive(Clone)]
pub struct Reign(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    has_room: Condvar,
    jobs: std::sync::mpsc::Sender<Job>,
}

struct State {
    /// `None` once the reign has ended.
    pulse: Option<Pulse>,
    waiting: VecDeque<Waiting>,
    confirmed: Ticket,
    /// What the next batch is stamped with.
    version: u16,
}

struct Waiting {
    ticket: Ticket,
    round: Round,
    is_batch: bool,
    since: Instant,
}

impl Reign {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().expect(UNPOISONED)
    }

    /// Stops the engine. Whoever still waits is told that the outcome is unknown.
    pub fn end(&self) {
        let mut state = self.state();
        let dropped = (state.pulse.take(), std::mem::take(&mut state.waiting));
        drop(state);
        self.0.has_room.notify_all();
        drop(dropped);
    }

    /// How long the oldest round has waited, if one does.
    pub fn longest_wait(&self) -> Option<Duration> {
        self.state().waiting.front().map(|oldest| oldest.since.elapsed())
    }

    /// Puts `version` in force with the next batch. Every member must speak it.
    pub fn raise_version(&self, version: u16) {
        let mut state = self.state();
        state.version = state.version.max(version);
    }

    pub fn confirm(&self, ticket: Ticket) {
        let mut state = self.state();
        state.confirmed = state.confirmed.max(ticket);
        drop(self.0.jobs.send(Job::Confirmed));
    }

    fn pop_if(&self, is_due: impl FnOnce(&Waiting, Ticket) -> bool) -> Option<Round> {
        let mut state = self.state();
        let confirmed = state.confirmed;
        let oldest = state.waiting.pop_front_if(|oldest| is_due(oldest, confirmed))?;
        self.0.has_room.notify_one();
        Some(oldest.round)
    }

    fn answer_reads(&self, machine: &Machine, is_due: impl Fn(Ticket, Ticket) -> bool) {
        let is_due = |it: &Waiting, confirmed| !it.is_batch && is_due(it.ticket, confirmed);
        while let Some(round) = self.pop_if(is_due) {
            round.first_reads.into_iter().for_each(|read| read(machine));
        }
    }

    /// The round of a batch that is about to be applied, once the reads before it are answered.
    pub(super) fn take_round(&self, committed: Ticket, machine: &Machine) -> Option<Round> {
        self.answer_reads(machine, |ticket, _| ticket < committed);
        self.pop_if(|oldest, _| oldest.ticket == committed)
    }

    /// Answers the reads that are confirmed, and tells subscribers of new events.
    pub(super) fn publish(&self, machine: &Machine) {
        self.answer_reads(machine, |ticket, confirmed| ticket <= confirmed);
        if let Some(Pulse { published, .. }) = &self.state().pulse {
            let now = machine.ledger().sequence();
            published.send_if_modified(|last| std::mem::replace(last, now) != now);
        }
    }
}

/// Turns a reign's requests into proposals. It blocks, so give it a thread. It ends with the reign,
/// or after the last request if the engine is closed.
pub struct Proposer {
    queue: Receiver<Request>,
    closing: bool,
    clock: SystemClock,
    /// That of the last batch.
    version: u16,
    reign: Reign,
    replica: Replica,
}

impl Proposer {
    pub(super) fn new(replica: Replica, machine: &Machine, clock: SystemClock) -> (Engine, Self) {
        let (ledger_id, sequence) = (machine.store().ledger_id(), machine.ledger().sequence());
        let (engine, queue, pulse) =
            Engine::new(ledger_id, sequence, replica.0.queue_bytes, replica.0.gauges.clone());
        let (waiting, version) = (VecDeque::new(), machine.version());
        let state = State { pulse: Some(pulse), waiting, confirmed: Ticket(0), version };
        let (state, jobs) = (Mutex::new(state), replica.0.jobs.clone());
        let reign = Reign(Arc::new(Shared { state, has_room: Condvar::new(), jobs }));
        (engine, Self { queue, closing: false, clock, version, reign, replica })
    }

    pub fn reign(&self) -> Reign {
        self.reign.clone()
    }

    /// Waits until a round may begin, and says whether others are waiting.
    fn await_room(&self) -> Option<bool> {
        let is_full = |state: &mut State| state.waiting.len() >= ROUNDS_WAITING_MAX;
        let state = self.reign.0.has_room.wait_while(self.reign.state(), is_full);
        let state = state.expect(UNPOISONED);
        state.pulse.is_some().then(|| !state.waiting.is_empty())
    }
}

impl Iterator for Proposer {
    type Item = Proposal;

    fn next(&mut self) -> Option<Proposal> {
        static LAST_TICKET: AtomicU64 = AtomicU64::new(0);
        while !self.closing {
            let is_busy = self.await_room()?;
            let deadline = |replica: &Replica| {
                let standing = replica.standing();
                standing.next_deadline.filter(|_| !standing.lacks_room)
            };
            // A batch on its way may release the holds that are due, so look again soon.
            let least = Duration::from_millis(is_busy.into());
            let patience = self.clock.patience(deadline(&self.replica)).max(least);
            let mut round = Round::default();
            self.closing = round.gather(&self.queue, patience).is_break();
            let lacks_room = self.replica.standing().lacks_room;
            if lacks_room {
                for (write, reads) in std::mem::take(&mut round.writes) {
                    write.turn_away();
                    round.first_reads.extend(reads);
                }
            }
            // A read must not show a hold that is past its deadline, so then it waits for a batch.
            let time = self.clock.now();
            let has_due = deadline(&self.replica).is_some_and(|deadline| deadline <= time);
            let version = self.reign.state().version;
            let needs_tick = has_due || (version > self.version && !lacks_room);
            if round.is_empty() && (is_busy || !needs_tick) {
                continue;
            }
            let ticket = Ticket(LAST_TICKET.fetch_add(1, Relaxed) + 1);
            let is_batch = needs_tick || !round.writes.is_empty();
            let proposal = match is_batch {
                true => {
                    self.version = version;
                    Proposal::Batch(ticket, Batch { version, ..round.batch(time) }.encode())
                }
                false => Proposal::Confirmation(ticket),
            };
            let mut state = self.reign.state();
            state.pulse.as_ref()?;
            state.waiting.push_back(Waiting { ticket, round, is_batch, since: Instant::now() });
            return Some(proposal);
        }
        None
    }
}
