//! What the writer does between batches: checkpoints, merges, sealing the log and watching the disk.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use journal::{Journal, JournalError};
use store::{Flush, Flushed, Index, Merged, Shelf, StoreError};

use crate::engine::Gauges;
use crate::folder::Folder;
use crate::{EngineError, Machine, Options};

/// After this long without a write, the log is sealed.
const SEAL_AFTER: Duration = Duration::from_millis(200);
/// After this long without a write, a checkpoint is taken early, as queries and recovery gain by it.
const REST_AFTER: Duration = Duration::from_secs(1);
/// How often the disk's free space is read, and work that found it full is tried again.
const DISK_CHECK_EVERY: Duration = Duration::from_millis(250);

/// A checkpoint rewrites every page of the state that has changed, which among millions of accounts
/// is all of them. So it then waits for this many times their size in events, up to a limit.
const EVENTS_PER_STATE_BYTE: usize = 4;
const CHECKPOINT_GROWTH_MAX: usize = 4;

const FLUSH_NICENESS: i32 = 5;
/// Only queries gain by a merge of postings, so it takes the time that is left over.
const POSTINGS_NICENESS: i32 = 19;

/// The log that checkpoints shorten: the folder's own, or a cluster's.
pub(crate) trait Log {
    /// The index of the last record that `machine` has applied.
    fn applied(&self, machine: &Machine) -> u64;
    /// About how much recovery would have to read.
    fn retained_bytes(&self) -> u64;
    fn seal(&mut self) -> Result<(), JournalError>;
    /// A checkpoint has everything up to `through`.
    fn release(&mut self, through: u64) -> Result<(), JournalError>;
}

impl Log for Journal {
    fn applied(&self, machine: &Machine) -> u64 {
        machine.applied().index
    }

    fn retained_bytes(&self) -> u64 {
        Journal::retained_bytes(self)
    }

    fn seal(&mut self) -> Result<(), JournalError> {
        Journal::seal(self)
    }

    fn release(&mut self, through: u64) -> Result<(), JournalError> {
        Journal::release(self, through)
    }
}

/// The flush is handed back only if it failed.
type FlushResult = Result<Flushed, Box<(Flush, StoreError)>>;

type MergeResult = Result<Option<Merged>, StoreError>;

enum Flushing {
    No,
    Running(JoinHandle<FlushResult>),
    /// It found the disk full.
    Waiting(Box<Flush>),
}

pub(crate) struct Upkeep {
    options: Options,
    gauges: Arc<Gauges>,
    flushing: Flushing,
    /// The latest attempt at a flush found the disk full.
    flush_lacked_room: bool,
    /// At most one for each index.
    merging: Vec<(Index, JoinHandle<MergeResult>)>,
    give_up_merge: Arc<AtomicBool>,
    /// The last of the threads that delete what was merged. Each waits for the one before.
    deleting: Option<JoinHandle<()>>,
    /// While these are set, the threads rest between steps. The second is that of flushes.
    has_callers: Arc<AtomicBool>,
    flush_has_time: Arc<AtomicBool>,
    /// The last batch in the last flush that was started.
    flushed_index: Option<u64>,
    /// How much gathers before the next flush.
    checkpoint_bytes: usize,
    last_write: (u64, Instant),
    disk_checked: Option<Instant>,
    free_bytes: u64,
}

impl Upkeep {
    pub fn new(options: Options, gauges: Arc<Gauges>) -> Self {
        Self {
            options,
            gauges,
            flushing: Flushing::No,
            flush_lacked_room: false,
            merging: Vec::new(),
            give_up_merge: Arc::default(),
            deleting: None,
            has_callers: Arc::default(),
            flush_has_time: Arc::default(),
            flushed_index: None,
            checkpoint_bytes: options.checkpoint_bytes,
            last_write: (0, Instant::now()),
            disk_checked: None,
            free_bytes: u64::MAX,
        }
    }

    /// Whether writes must be refused.
    pub fn lacks_room(&self) -> bool {
        self.flush_lacked_room || self.free_bytes < self.options.disk_reserve_bytes
    }

    /// Whether a checkpoint that was begun still waits for room.
    pub fn is_behind(&self) -> bool {
        self.flush_lacked_room
    }

    pub fn run(
        &mut self,
        machine: &mut Machine,
        log: &mut impl Log,
        folder: &Folder,
    ) -> Result<(), EngineError> {
        let (now, index) = (Instant::now(), log.applied(machine));
        if self.last_write.0 != index {
            self.last_write = (index, now);
        }
        let idle = now - self.last_write.1;
        if idle >= SEAL_AFTER {
            log.seal()?;
        }

        // A flush takes its time while there are callers, until the next is nearly due. If it falls
        // further behind, the writer waits for it, so that memory stays bounded.
        let unflushed = machine.store().unflushed_bytes();
        self.set_pace(idle < SEAL_AFTER, unflushed >= self.checkpoint_bytes / 4 * 3);
        let must_wait = unflushed >= 2 * self.checkpoint_bytes;
        if matches!(&self.flushing, Flushing::Running(thread) if must_wait || thread.is_finished())
        {
            self.await_flush(machine, log)?;
        }
        self.await_merges(machine, JoinHandle::is_finished)?;

        if self.disk_checked.is_none_or(|checked| now - checked >= DISK_CHECK_EVERY) {
            self.disk_checked = Some(now);
            self.free_bytes = folder.free_bytes().unwrap_or(u64::MAX);
            self.retry_flush();
            Index::ALL.into_iter().for_each(|index| self.start_merge(machine, index));
        }
        if matches!(self.flushing, Flushing::No) && self.flush_is_due(machine, log, idle) {
            self.start_flush(machine, log);
        }
        Ok(())
    }

    fn set_pace(&self, has_callers: bool, next_flush_is_near: bool) {
        self.has_callers.store(has_callers, Relaxed);
        self.flush_has_time.store(has_callers && !next_flush_is_near, Relaxed);
    }

    fn flush_is_due(&self, machine: &Machine, log: &impl Log, idle: Duration) -> bool {
        let (store, size) = (machine.store(), self.checkpoint_bytes);
        // Small batches and duplicates fill the log far faster than they fill memory.
        let log_max = 2 * size as u64 + 2 * self.options.journal.segment_bytes;
        let has_news = self.flushed_index != Some(log.applied(machine));
        store.unflushed_bytes() >= size
            || (has_news && log.retained_bytes() >= log_max)
            || (idle >= REST_AFTER && (store.unflushed_bytes() >= size / 64 || store.has_retired()))
    }

    fn start_flush(&mut self, machine: &mut Machine, log: &impl Log) {
        self.flushed_index = Some(log.applied(machine));
        let (flush, least) = (machine.start_flush(), self.options.checkpoint_bytes);
        self.checkpoint_bytes = (EVENTS_PER_STATE_BYTE * flush.state_bytes())
            .clamp(least, least.saturating_mul(CHECKPOINT_GROWTH_MAX));
        self.spawn_flush(flush);
    }

    fn spawn_flush(&mut self, flush: Flush) {
        let run = move || flush.run().map_err(|error| Box::new((flush, error)));
        self.flushing =
            Flushing::Running(spawn("flush", FLUSH_NICENESS, &self.flush_has_time, run));
    }

    fn retry_flush(&mut self) {
        match std::mem::replace(&mut self.flushing, Flushing::No) {
            // Each attempt that fails leaves a file behind until the next start, so wait for room.
            Flushing::Waiting(flush) if self.free_bytes >= self.options.disk_reserve_bytes => {
                self.spawn_flush(*flush)
            }
            other => self.flushing = other,
        }
    }

    fn await_flush(
        &mut self,
        machine: &mut Machine,
        log: &mut impl Log,
    ) -> Result<(), EngineError> {
        match std::mem::replace(&mut self.flushing, Flushing::No) {
            Flushing::Running(thread) => match join(thread).map_err(|failure| *failure) {
                Ok(mut flushed) => {
                    self.delete(std::mem::take(&mut flushed.removed));
                    self.flush_lacked_room = false;
                    self.gauges.checkpoints.fetch_add(1, Relaxed);
                    machine.store_mut().finish_flush(flushed);
                    log.release(self.flushed_index.expect("a flush was started"))?;
                }
                Err((flush, StoreError::Full)) => {
                    self.flush_lacked_room = true;
                    self.flushing = Flushing::Waiting(Box::new(flush));
                }
                Err((_, error)) => return Err(error.into()),
            },
            other => self.flushing = other,
        }
        Ok(())
    }

    fn delete(&mut self, removed: Vec<Arc<dyn Shelf>>) {
        if !removed.is_empty() {
            let earlier = self.deleting.take();
            let delete = move || {
                earlier.into_iter().for_each(join);
                drop(removed);
            };
            self.deleting = Some(spawn("delete", FLUSH_NICENESS, &self.has_callers, delete));
        }
    }

    fn start_merge(&mut self, machine: &mut Machine, index: Index) {
        if self.merging.iter().all(|(other, _)| *other != index)
            && let Some(merge) = machine.store_mut().start_merge(index)
            && self.free_bytes >= self.options.disk_reserve_bytes + merge.room_bytes()
        {
            let niceness = if index == Index::Ids { FLUSH_NICENESS } else { POSTINGS_NICENESS };
            let give_up = self.give_up_merge.clone();
            let thread = spawn("merge", niceness, &self.has_callers, move || merge.run(&give_up));
            self.merging.push((index, thread));
        }
    }

    fn await_merges(
        &mut self,
        machine: &mut Machine,
        which: impl Fn(&JoinHandle<MergeResult>) -> bool,
    ) -> Result<(), EngineError> {
        for (_, thread) in self.merging.extract_if(.., |(_, thread)| which(thread)) {
            match join(thread) {
                Ok(Some(merged)) => machine.store_mut().finish_merge(merged),
                Ok(None) | Err(StoreError::Full) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Seals the log and takes a last checkpoint, so that the next start has nothing to replay. On
    /// a full disk there is no checkpoint, and the log keeps what it would have held.
    pub fn finish(&mut self, machine: &mut Machine, log: &mut impl Log) -> Result<(), EngineError> {
        log.seal()?;
        self.set_pace(false, false);
        self.give_up_merge.store(true, Relaxed);
        self.await_merges(machine, |_| true)?;
        self.give_up_merge.store(false, Relaxed);
        self.await_flush(machine, log)?;
        self.deleting.take().into_iter().for_each(join);
        // That flush may have found the disk full, and there may be room by now.
        self.free_bytes = u64::MAX;
        self.retry_flush();
        self.await_flush(machine, log)?;
        if matches!(self.flushing, Flushing::No) {
            self.start_flush(machine, log);
        }
        self.await_flush(machine, log)?;
        // A snapshot that is installed next may use their names again.
        self.deleting.take().into_iter().for_each(join);
        Ok(())
    }
}

impl Drop for Upkeep {
    /// No thread may still be writing to the folder once it is unlocked.
    fn drop(&mut self) {
        self.set_pace(false, false);
        self.give_up_merge.store(true, Relaxed);
        drop(self.deleting.take().map(JoinHandle::join));
        self.merging.drain(..).for_each(|(_, thread)| drop(thread.join()));
        if let Flushing::Running(thread) = std::mem::replace(&mut self.flushing, Flushing::No) {
            drop(thread.join());
        }
    }
}

fn spawn<T: Send + 'static>(
    name: &str,
    niceness: i32,
    is_gentle: &Arc<AtomicBool>,
    work: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    let is_gentle = is_gentle.clone();
    let work = move || {
        store::be_gentle_while(is_gentle);
        // Callers wait for the writer and not for this. On Linux a priority belongs to one thread.
        if cfg!(target_os = "linux") {
            let _ = rustix::process::nice(niceness);
        }
        work()
    };
    std::thread::Builder::new()
        .name(name.into())
        .spawn(work)
        .expect("the system can start a thread")
}

fn join<T>(thread: JoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
