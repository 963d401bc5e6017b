//! The handle that callers share.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;

use ledger::Ledger;
use model::{Commands, Sequence};
use store::LedgerId;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use crate::clock::SystemClock;
use crate::folder::{Folder, io_error};
use crate::lending::Counter;
use crate::queue::{Request, Write};
use crate::writer::Writer;
use crate::{Answer, EngineError, Machine, Options, Pending, Series, Unavailable};

/// What a submission takes of the queue besides its commands, so that empty ones are bounded too.
const SUBMISSION_OVERHEAD_BYTES: usize = 256;

/// A running ledger. Clones share it, and it closes when the last is dropped.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    requests: mpsc::Sender<Request>,
    room: Arc<Semaphore>,
    queue_bytes: u32,
    ledger_id: LedgerId,
    sequence: watch::Receiver<Sequence>,
    alive: watch::Receiver<()>,
    gauges: Arc<Gauges>,
    writer: Mutex<Option<JoinHandle<Result<(), EngineError>>>>,
}

/// What the writer tells the handle.
#[derive(Default)]
pub(crate) struct Gauges {
    pub batches: AtomicU64,
    pub checkpoints: AtomicU64,
    pub open_holds: AtomicU64,
    pub disk_full: AtomicBool,
    pub idle_machine: Counter,
}

impl Gauges {
    pub fn note(&self, ledger: &Ledger, is_full: bool) {
        self.open_holds.store(ledger.open_hold_count() as u64, Ordering::Relaxed);
        if self.disk_full.swap(is_full, Ordering::Relaxed) != is_full {
            match is_full {
                true => tracing::error!("the disk is full: writes are refused until there is room"),
                false => tracing::info!("the disk has room again"),
            }
        }
    }
}

/// An [`Engine`] has stopped once this is dropped.
pub(crate) struct Pulse {
    pub published: watch::Sender<Sequence>,
    pub living: watch::Sender<()>,
}

/// Figures for monitoring. The counts start from zero when the engine opens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stats {
    pub sequence: Sequence,
    /// Writes to the log.
    pub batches: u64,
    pub checkpoints: u64,
    pub open_holds: u64,
    /// Commands that wait for the writer, and how many bytes of them may.
    pub queued_bytes: u64,
    pub queue_bytes: u64,
}

impl Engine {
    /// The most that one submission may hold.
    pub const SUBMISSION_BYTES_MAX: usize = 128 << 20;

    /// Opens the ledger in `path`, or starts one there. Everything that was ever acknowledged is
    /// back in place when this returns.
    pub fn open(path: &Path, options: Options) -> Result<Self, EngineError> {
        let (folder, _, committer) = Folder::open_ledger(path, &options)?;
        folder.check_stands_alone(&committer.machine)?;
        let (machine, gauges) = (&committer.machine, Arc::<Gauges>::default());
        let mut clock = SystemClock::start(&folder, machine.applied().time, options.trust_clock);
        clock.confirm(machine)?;
        let (ledger_id, sequence) = (machine.store().ledger_id(), machine.ledger().sequence());
        let (engine, queue, Pulse { published, living }) =
            Self::new(ledger_id, sequence, options.queue_bytes, gauges.clone());
        let writer = Writer::new(queue, committer, folder, clock, options, gauges, published);
        let thread = std::thread::Builder::new().name("writer".into()).spawn(move || {
            let _living = living;
            writer.run()
        });
        *engine.0.writer.lock().expect("nobody else has it") =
            Some(thread.map_err(io_error(path))?);
        Ok(engine)
    }

    /// A handle, with the ends that whoever serves it holds.
    pub(crate) fn new(
        ledger_id: LedgerId,
        sequence: Sequence,
        queue_bytes: u32,
        gauges: Arc<Gauges>,
    ) -> (Self, mpsc::Receiver<Request>, Pulse) {
        let (published, sequence) = watch::channel(sequence);
        let (living, alive) = watch::channel(());
        let (requests, queue) = mpsc::channel();
        let (room, writer) = (Arc::new(Semaphore::new(queue_bytes as usize)), Mutex::default());
        let shared =
            Shared { requests, room, queue_bytes, ledger_id, sequence, alive, gauges, writer };
        (Self(Arc::new(shared)), queue, Pulse { published, living })
    }

    pub fn ledger_id(&self) -> LedgerId {
        self.0.ledger_id
    }

    /// Books commands, blocking until they are on disk. `sender` is kept in their events.
    pub fn submit(&self, sender: &Arc<str>, commands: Commands) -> Result<Answer, Unavailable> {
        pollster::block_on(self.enqueue(sender, commands)).wait()
    }

    /// Waits for room in the queue. When it returns, the commands have their place in the order.
    ///
    /// # Panics
    /// If the commands take more than [`Engine::SUBMISSION_BYTES_MAX`].
    pub async fn enqueue(&self, sender: &Arc<str>, commands: Commands) -> Pending<Answer> {
        self.enqueue_in(None, sender, commands).await
    }

    /// Like [`Engine::enqueue`], for a caller that sends more before it has the answers so far.
    pub async fn enqueue_in(
        &self,
        series: Option<&Series>,
        sender: &Arc<str>,
        commands: Commands,
    ) -> Pending<Answer> {
        match self.0.room.clone().acquire_many_owned(self.weight(&commands)).await {
            Ok(room) => self.send(series.cloned(), sender, commands, room),
            Err(_) => Pending::failed(Unavailable::Stopped),
        }
    }

    fn weight(&self, commands: &Commands) -> u32 {
        let bytes = commands.as_bytes().len();
        assert!(bytes <= Self::SUBMISSION_BYTES_MAX, "a submission of {bytes} bytes must be split");
        ((bytes + SUBMISSION_OVERHEAD_BYTES) as u32).min(self.0.queue_bytes)
    }

    fn send(
        &self,
        series: Option<Series>,
        sender: &Arc<str>,
        commands: Commands,
        room: OwnedSemaphorePermit,
    ) -> Pending<Answer> {
        let (reply, pending) = Pending::new();
        // If the writer has gone, the reply is dropped, which reads as `Stopped`.
        drop(self.0.requests.send(Request::Write(Write {
            sender: sender.clone(),
            commands,
            series,
            reply,
            _room: room,
        })));
        pending
    }

    /// Runs `read` after everything that was queued before it. Writes wait for it, so keep it short.
    pub fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Ledger) -> T + Send + 'static,
    ) -> Pending<T> {
        self.inspect(|machine| read(machine.ledger()))
    }

    /// Like [`Engine::read`], with the store too, to take a [`View`](crate::View) of the same moment.
    pub fn inspect<T: Send + 'static>(
        &self,
        inspect: impl FnOnce(&Machine) -> T + Send + 'static,
    ) -> Pending<T> {
        let (reply, pending) = Pending::new();
        let read = move |machine: &Machine| drop(reply.send(Ok(inspect(machine))));
        drop(self.0.requests.send(Request::Read(Box::new(read))));
        pending
    }

    /// Like [`Engine::inspect`], but at once and on this thread if the writer is idle. It sees all
    /// that has been acknowledged, but need not wait for what has only been queued.
    pub async fn glance<T: Send + 'static>(
        &self,
        inspect: impl FnOnce(&Machine) -> T + Send + 'static,
    ) -> Result<T, Unavailable> {
        match self.0.gauges.idle_machine.read(inspect) {
            Ok(seen) => Ok(seen),
            Err(inspect) => self.inspect(inspect).await,
        }
    }

    /// The last event's sequence, as it changes.
    pub fn subscribe(&self) -> watch::Receiver<Sequence> {
        self.0.sequence.clone()
    }

    /// Whether a write would be taken now.
    pub fn health(&self) -> Result<(), Unavailable> {
        if self.0.sequence.has_changed().is_err() {
            Err(Unavailable::Stopped)
        } else if self.0.gauges.disk_full.load(Ordering::Relaxed) {
            Err(Unavailable::DiskFull)
        } else {
            Ok(())
        }
    }

    pub fn stats(&self) -> Stats {
        let (gauges, queue_bytes) = (&self.0.gauges, u64::from(self.0.queue_bytes));
        Stats {
            sequence: *self.0.sequence.borrow(),
            batches: gauges.batches.load(Ordering::Relaxed),
            checkpoints: gauges.checkpoints.load(Ordering::Relaxed),
            open_holds: gauges.open_holds.load(Ordering::Relaxed),
            queued_bytes: queue_bytes - self.0.room.available_permits() as u64,
            queue_bytes,
        }
    }

    /// Waits until the writer has ended. If a fault ended it, [`Engine::close`] returns the cause.
    pub async fn stopped(&self) {
        // Nothing is ever sent: the writer only drops its end.
        let _ = self.0.alive.clone().changed().await;
    }

    /// Answers what is queued, takes a checkpoint and gives up the folder.
    pub fn close(&self) -> Result<(), EngineError> {
        self.0.close()
    }
}

impl Shared {
    fn close(&self) -> Result<(), EngineError> {
        let mut writer = self.writer.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        drop(self.requests.send(Request::Close));
        match writer.take().map(JoinHandle::join) {
            Some(Ok(result)) => result,
            Some(Err(panic)) if !std::thread::panicking() => std::panic::resume_unwind(panic),
            _ => Ok(()),
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            tracing::error!(%error, "the ledger did not close cleanly");
        }
    }
}
