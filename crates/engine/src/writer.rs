//! The one thread that changes the ledger.
//!
//! A batch is whatever arrived while the last one was being written, so there is no timer to tune:
//! a lone caller waits for one sync, and a crowd shares one.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use journal::JournalError;
use model::Sequence;
use tokio::sync::watch;

use crate::clock::SystemClock;
use crate::engine::Gauges;
use crate::folder::Folder;
use crate::lending::Lendable;
use crate::logger::{Logged, Logger};
use crate::queue::{Request, Round};
use crate::upkeep::Upkeep;
use crate::{Committer, EngineError, Options};

/// With this much still to apply, it pays to have the next batch logged meanwhile.
const OVERLAP_BYTES: usize = 4 << 10;

pub(crate) struct Writer {
    queue: Receiver<Request>,
    /// Requests that have left the queue and are not being logged yet.
    next: Round,
    closing: bool,
    machine: Lendable,
    logger: Logger,
    upkeep: Upkeep,
    clock: SystemClock,
    /// The last write to the log found no room.
    log_is_full: bool,
    gauges: Arc<Gauges>,
    published: watch::Sender<Sequence>,
    /// Last, so that the folder stays locked until everything in it is closed.
    folder: Folder,
}

impl Writer {
    pub fn new(
        queue: Receiver<Request>,
        Committer { machine, journal }: Committer,
        folder: Folder,
        clock: SystemClock,
        options: Options,
        gauges: Arc<Gauges>,
        published: watch::Sender<Sequence>,
    ) -> Self {
        Self {
            queue,
            next: Round::default(),
            closing: false,
            clock,
            machine: Lendable::new(machine),
            logger: Logger::new(journal),
            upkeep: Upkeep::new(options, gauges.clone()),
            log_is_full: false,
            gauges,
            published,
            folder,
        }
    }

    pub fn run(mut self) -> Result<(), EngineError> {
        self.serve().inspect_err(|error| tracing::error!(%error, "the ledger has stopped"))?;
        self.upkeep.finish(&mut self.machine, &mut *self.logger.journal())?;
        // Without room there was no last checkpoint, and the log is still needed.
        if !self.upkeep.lacks_room() {
            self.logger.journal().shrink(self.machine.applied().index)?;
        }
        Ok(())
    }

    fn serve(&mut self) -> Result<(), EngineError> {
        loop {
            let ahead = self.logger.finish();
            self.upkeep.run(&mut self.machine, &mut *self.logger.journal(), &self.folder)?;
            self.publish();
            let logged = match ahead {
                None if self.closing && self.next.is_empty() => return Ok(()),
                None => self.log_next(),
                ahead => ahead,
            };
            if let Some(logged) = logged {
                self.apply(logged)?;
                self.publish();
            }
        }
    }

    /// Waits for requests, and logs them if anything needs logging.
    fn log_next(&mut self) -> Option<Logged> {
        if !self.closing {
            let patience = if self.next.is_empty() { self.patience() } else { Duration::ZERO };
            let gather = || self.next.gather(&self.queue, patience);
            self.closing = self.machine.lend(&self.gauges.idle_machine, gather).is_break();
        }
        let (mut round, time) = (std::mem::take(&mut self.next), self.clock.now());
        // A read must not show a hold that is past its deadline, so then it waits for the batch.
        let has_due = self.machine.has_due(time);
        if !has_due {
            round.first_reads.drain(..).for_each(|read| read(&self.machine));
        }
        // A batch with no writes releases those holds, or finds out whether a full log has room.
        if round.writes.is_empty() && !has_due && !self.log_is_full {
            None
        } else if self.upkeep.lacks_room() {
            Some(Logged { round, time, index: Err(JournalError::Full) })
        } else {
            Some(self.logger.log(round, time))
        }
    }

    fn apply(&mut self, Logged { round, time, index }: Logged) -> Result<(), EngineError> {
        self.log_is_full = matches!(index, Err(JournalError::Full));
        if !self.log_is_full {
            self.machine.begin(index?, &round.batch(time))?;
            self.gauges.batches.fetch_add(1, Relaxed);
        }
        round.first_reads.into_iter().for_each(|read| read(&self.machine));
        let mut bytes_left = round.bytes;
        // Each caller is answered at once, so that its next request is on its way meanwhile.
        for (write, reads) in round.writes {
            if self.log_is_full {
                write.turn_away();
            } else {
                if bytes_left >= OVERLAP_BYTES {
                    self.log_ahead();
                }
                bytes_left -= write.commands.as_bytes().len();
                write.apply_to(&mut self.machine)?;
            }
            reads.into_iter().for_each(|read| read(&self.machine));
        }
        Ok(())
    }

    fn log_ahead(&mut self) {
        if self.logger.is_busy() || self.closing || self.upkeep.lacks_room() {
            return;
        }
        self.closing = self.next.gather(&self.queue, Duration::ZERO).is_break();
        if !self.next.writes.is_empty() {
            let time = self.clock.now();
            self.logger.start(std::mem::take(&mut self.next), time);
        }
    }

    fn publish(&self) {
        let ledger = self.machine.ledger();
        self.gauges.note(ledger, self.log_is_full || self.upkeep.lacks_room());
        let now = ledger.sequence();
        if *self.published.borrow() != now {
            self.published.send_replace(now);
        }
    }

    /// How long to wait for a request.
    fn patience(&mut self) -> Duration {
        let can_tick = !self.gauges.disk_full.load(Relaxed);
        self.clock.patience(self.machine.ledger().next_deadline().filter(|_| can_tick))
    }
}
