//! The one thread that changes the ledger.
//!
//! A batch is whatever arrived while the last one was being written, so there is no timer to tune:
//! a lone caller waits for one sync, and a crowd shares one.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use journal::JournalError;
use model::{Sequence, Time};
use tokio::sync::watch;

use crate::engine::Gauges;
use crate::folder::Folder;
use crate::queue::{Read, Request, Write};
use crate::upkeep::Upkeep;
use crate::{Answer, Batch, Clock, Committer, EngineError, Options, Unavailable, clock};

/// A batch takes no further submission once it holds this much.
const BATCH_BYTES: usize = 2 << 20;
const BATCH_REQUESTS: usize = 4096;
/// How often an idle writer looks at its upkeep.
const IDLE_WAKE: Duration = Duration::from_millis(50);
const CLOCK_GAP_WORTH_A_WARNING: Duration = Duration::from_secs(60);

pub(crate) struct Writer {
    committer: Committer,
    upkeep: Upkeep,
    clock: Clock,
    clock_is_off: bool,
    /// The last write to the log found no room.
    log_is_full: bool,
    gauges: Arc<Gauges>,
    published: watch::Sender<Sequence>,
    /// Last, so that the folder stays locked until everything in it is closed.
    folder: Folder,
}

/// The requests of one batch.
#[derive(Default)]
struct Round {
    /// Reads that came before any write.
    first_reads: Vec<Read>,
    /// Each write, with the reads that came after it.
    writes: Vec<(Write, Vec<Read>)>,
    closing: bool,
}

impl Writer {
    pub fn new(
        committer: Committer,
        folder: Folder,
        options: Options,
        gauges: Arc<Gauges>,
        published: watch::Sender<Sequence>,
    ) -> Self {
        let (wall, uptime) = clock::system();
        let clock = Clock::new(committer.machine.applied().time, wall, uptime);
        let upkeep = Upkeep::new(options, gauges.clone());
        Self {
            committer,
            upkeep,
            clock,
            clock_is_off: false,
            log_is_full: false,
            gauges,
            published,
            folder,
        }
    }

    pub fn run(mut self, queue: Receiver<Request>) -> Result<(), EngineError> {
        let result = self.serve(&queue);
        drop(queue);
        if let Err(error) = &result {
            tracing::error!(%error, "the ledger has stopped");
        }
        result.and_then(|()| self.upkeep.finish(&mut self.committer))
    }

    fn serve(&mut self, queue: &Receiver<Request>) -> Result<(), EngineError> {
        loop {
            self.publish();
            let round = Round::gather(queue, self.patience());
            let closing = round.closing;
            self.commit(round)?;
            if closing {
                return Ok(());
            }
            self.upkeep.run(&mut self.committer, &self.folder)?;
        }
    }

    fn publish(&self) {
        let ledger = self.committer.machine.ledger();
        self.gauges.open_holds.store(ledger.open_hold_count() as u64, Relaxed);
        let is_full = self.log_is_full || self.upkeep.lacks_room();
        if self.gauges.disk_full.swap(is_full, Relaxed) != is_full {
            match is_full {
                true => tracing::error!("the disk is full: writes are refused until there is room"),
                false => tracing::info!("the disk has room again"),
            }
        }
        let now = ledger.sequence();
        self.published.send_if_modified(|sequence| std::mem::replace(sequence, now) != now);
    }

    fn now(&mut self) -> Time {
        let (wall, uptime) = clock::system();
        let now = self.clock.read(wall, uptime);
        let is_off = Duration::from_micros(now.0.abs_diff(wall.0)) > CLOCK_GAP_WORTH_A_WARNING;
        if is_off && !self.clock_is_off {
            tracing::warn!(system = %wall, booking = %now, "the system clock has jumped; booking time does not follow it");
        }
        self.clock_is_off = is_off;
        now
    }

    /// How long to wait for a request.
    fn patience(&mut self) -> Duration {
        let can_tick = !self.gauges.disk_full.load(Relaxed);
        match self.committer.machine.ledger().next_deadline().filter(|_| can_tick) {
            Some(deadline) => {
                Duration::from_micros((deadline.0 - self.now().0).max(0) as u64).min(IDLE_WAKE)
            }
            None => IDLE_WAKE,
        }
    }

    fn commit(&mut self, round: Round) -> Result<(), EngineError> {
        let now = self.now();
        // A read must not show a hold that is past its deadline, so it waits for the tick. A tick
        // also finds out whether a full log has room again.
        if self.committer.machine.has_due(now) || (self.log_is_full && round.writes.is_empty()) {
            self.begin(&Batch::new(now, Vec::new()))?;
        }
        round.first_reads.into_iter().for_each(|read| read(&self.committer.machine));
        if round.writes.is_empty() {
            return Ok(());
        }

        let parts = round.writes.iter().map(|(write, _)| write.part());
        let is_logged = self.begin(&Batch::new(now, parts.collect()))?;
        // Each caller is answered at once, so that its next request is on its way meanwhile.
        for (write, reads) in round.writes {
            let answer = if is_logged {
                let receipts = self.committer.machine.apply_part(write.part())?;
                Ok(Answer { commands: write.commands, receipts })
            } else {
                Err(Unavailable::DiskFull)
            };
            drop(write.reply.send(answer));
            reads.into_iter().for_each(|read| read(&self.committer.machine));
        }
        Ok(())
    }

    /// Makes the batch durable and starts to apply it. False if the disk is full.
    fn begin(&mut self, batch: &Batch<'_>) -> Result<bool, EngineError> {
        if self.upkeep.lacks_room() {
            return Ok(false);
        }
        let index = self.committer.log(batch);
        self.log_is_full = matches!(index, Err(JournalError::Full));
        if !self.log_is_full {
            self.committer.machine.begin(index?, batch)?;
            self.gauges.batches.fetch_add(1, Relaxed);
        }
        Ok(!self.log_is_full)
    }
}

impl Round {
    fn gather(queue: &Receiver<Request>, patience: Duration) -> Self {
        let mut round = Self::default();
        let first = match queue.recv_timeout(patience) {
            Ok(request) => request,
            Err(RecvTimeoutError::Timeout) => return round,
            Err(RecvTimeoutError::Disconnected) => Request::Close,
        };
        let mut bytes = 0;
        for request in [first].into_iter().chain(queue.try_iter()).take(BATCH_REQUESTS) {
            match request {
                Request::Write(write) => {
                    bytes += write.commands.as_bytes().len();
                    round.writes.push((write, Vec::new()));
                }
                Request::Read(read) => match round.writes.last_mut() {
                    Some((_, reads)) => reads.push(read),
                    None => round.first_reads.push(read),
                },
                Request::Close => round.closing = true,
            }
            if round.closing || bytes >= BATCH_BYTES {
                break;
            }
        }
        round
    }
}
