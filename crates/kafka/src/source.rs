//! The handle that the rest of the program holds.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use connect::{Fault, Phase};
use jiff::tz::TimeZone;
use model::{Commands, Operation, Problem};
use serde::Deserialize;

use crate::{
    Booking, ConfigError, Destination, Message, Partition, Reader, SourceConfig, Standing, client,
};

/// How many replays may wait for the loop.
const REQUESTS_MAX: usize = 16;

/// One configured source. Clones share it.
#[derive(Clone)]
pub struct Source(Arc<Shared>);

struct Shared {
    name: String,
    config: SourceConfig,
    reader: Mutex<Reader>,
    status: Mutex<Status>,
    requests: Mutex<Option<mpsc::SyncSender<Request>>>,
}

#[derive(Clone, Debug)]
pub struct Status {
    pub phase: Phase,
    /// Empty until the brokers have been reached.
    pub partitions: Vec<Progress>,
    /// When it last had nothing left to read.
    pub caught_up_at: Instant,
    pub error: Option<String>,
    /// Messages dealt with, those of them that need a person, and fresh starts after a fault, since
    /// the process started.
    pub messages: u64,
    pub troubles: u64,
    pub outages: u64,
}

#[derive(Clone, Debug)]
pub struct Progress {
    pub partition: Partition,
    /// The results of everything before this offset are known.
    pub offset: i64,
    /// The offset after the last message, as the broker last gave it.
    pub end: Option<i64>,
}

/// Which partitions to read again, and from where. The default is all, from their start.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Replay {
    pub topic: Option<String>,
    pub partition: Option<i32>,
    pub offset: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error("the source is not running on this server")]
    NotRunning,
    #[error("no such partition has been read past that offset, and a replay never skips ahead")]
    NothingToReplay,
    #[error(transparent)]
    Destination(#[from] Fault),
}

/// What came of reading the message of a case again.
pub struct Retried {
    /// What is still wrong.
    pub problems: Vec<Problem>,
    /// It is a change event, and a later change of its row stands.
    pub gave_way: bool,
}

/// A replay, and where to send how many partitions it put back.
pub(crate) type Request = (Replay, mpsc::Sender<Result<usize, ReplayError>>);

/// What the handle tells the loop.
#[cfg_attr(not(feature = "client"), expect(dead_code))]
pub(crate) struct Orders {
    pub stop: Arc<AtomicBool>,
    pub requests: mpsc::Receiver<Request>,
}

/// A source's thread. Dropping this lets it log where it stands, and waits for that.
pub struct Running {
    source: Source,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Source {
    /// Checks all that can be checked without the brokers. `zone` is the server's.
    pub fn new(name: &str, config: SourceConfig, zone: &TimeZone) -> Result<Self, ConfigError> {
        let mistake = |(key, problem): (String, String)| ConfigError {
            name: name.into(),
            key,
            problem: config.properties.scrub(&problem),
        };
        let error = |problem| mistake((String::new(), problem));
        model::check_name("its name", name).map_err(|problem| error(problem.message.into()))?;
        client::check(name, &config).map_err(error)?;
        let reader = Mutex::new(Reader::new(&config, zone).map_err(mistake)?);
        let status = Mutex::new(Status {
            phase: Phase::Off,
            partitions: Vec::new(),
            caught_up_at: Instant::now(),
            error: None,
            messages: 0,
            troubles: 0,
            outages: 0,
        });
        let (name, requests) = (name.into(), Mutex::default());
        Ok(Self(Arc::new(Shared { name, config, reader, status, requests })))
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn config(&self) -> &SourceConfig {
        &self.0.config
    }

    /// The consumer group that its offsets are committed to.
    pub fn group(&self) -> String {
        self.config().group_of(self.name())
    }

    pub fn reader(&self) -> Reader {
        lock(&self.0.reader).clone()
    }

    pub fn status(&self) -> Status {
        self.board().clone()
    }

    pub(crate) fn board(&self) -> MutexGuard<'_, Status> {
        lock(&self.0.status)
    }

    /// Reads the topics into `destination` until the result is dropped.
    pub fn start(&self, destination: Arc<dyn Destination>) -> Running {
        let (sender, requests) = mpsc::sync_channel(REQUESTS_MAX);
        *lock(&self.0.requests) = Some(sender);
        self.board().phase = Phase::Connecting;
        let (source, stop) = (self.clone(), Arc::<AtomicBool>::default());
        let orders = Orders { stop: stop.clone(), requests };
        let run = move || client::consume(&source, &*destination, orders);
        let thread = std::thread::Builder::new().name("source".into()).spawn(run);
        Running { source: self.clone(), stop, thread: Some(thread.expect("the system allows it")) }
    }

    /// Has partitions read again, and returns how many, once that is logged. It blocks.
    pub fn replay(&self, replay: Replay) -> Result<usize, ReplayError> {
        let requests = lock(&self.0.requests).clone().ok_or(ReplayError::NotRunning)?;
        let (reply, answer) = mpsc::channel();
        requests.send((replay, reply)).map_err(|_| ReplayError::NotRunning)?;
        drop(requests);
        answer.recv().map_err(|_| ReplayError::NotRunning)?
    }

    /// Reads the message of a case by today's rules, and runs its operations afresh. What was booked
    /// before is a duplicate.
    pub fn retry(
        &self,
        message: &Message<'_>,
        standing: &dyn Standing,
        push_retry: impl Fn(&Operation<'_>, &mut Commands) -> Result<(), Problem>,
        book: impl FnOnce(Commands) -> Booking,
    ) -> Result<Retried, Fault> {
        let (mut commands, mut needed) = (Commands::new(), Vec::new());
        let mut memory = crate::Memory::of(standing);
        let mut problems = self.reader().read_with(message, &mut memory, &mut |operation| {
            push_retry(operation, &mut commands)?;
            needed.push(!Reader::may_be_refused(self.config().format, operation));
            Ok(())
        });
        memory.check()?;
        let receipts = book(commands)()?.into_iter().zip(needed);
        problems.extend(receipts.filter_map(|(it, needed)| it.outcome.err().filter(|_| needed)));
        Ok(Retried { problems, gave_way: memory.gave_way })
    }
}

impl Status {
    /// How many messages are left to read, and for how long there have been some.
    pub fn lag(&self) -> (u64, Duration) {
        let messages = self.partitions.iter().filter_map(Progress::lag).sum();
        (messages, if messages == 0 { Duration::ZERO } else { self.caught_up_at.elapsed() })
    }
}

impl Progress {
    pub fn lag(&self) -> Option<u64> {
        self.end.map(|end| (end - self.offset).max(0).unsigned_abs())
    }
}

impl std::fmt::Debug for Source {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_tuple("Source").field(&self.name()).finish()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        *lock(&self.source.0.requests) = None;
        let ended = self.thread.take().map(JoinHandle::join);
        self.source.board().phase = Phase::Off;
        if let Some(Err(panic)) = ended
            && !std::thread::panicking()
        {
            std::panic::resume_unwind(panic);
        }
    }
}
