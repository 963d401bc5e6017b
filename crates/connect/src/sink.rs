//! The handle that the rest of the program holds.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::Instant;

use engine::Engine;
use model::Sequence;
use tokio::sync::{mpsc, oneshot, watch};

use crate::audit::Queries;
use crate::bookmark::Stage;
use crate::error::Result;
use crate::feed::Feed;
use crate::pump::{self, Parking};
use crate::rules::Rules;
use crate::{
    AuditConfig, Companion, ConfigError, Connector, Fault, Files, Mode, OperationState, Outlet,
    Phase, SinkConfig, SinkError, Status, Stuck, SyncState, dialect,
};

/// How many people's decisions may wait for the loop.
const REQUESTS_MAX: usize = 64;

/// One configured sink. Clones share it.
#[derive(Clone)]
pub struct Sink(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub name: String,
    pub config: SinkConfig,
    pub end: End,
    pub rules: Option<Arc<Rules>>,
    pub queries: Queries,
    files: OnceLock<Files>,
    pub companion: OnceLock<Arc<dyn Companion>>,
    /// Signalled whenever the operations that need a person may have changed.
    pub stuck_changed: watch::Sender<()>,
    board: Mutex<Board>,
}

/// What a sink writes to.
pub(crate) enum End {
    Database(Arc<dyn Connector>),
    Stream(Arc<dyn Outlet>),
}

/// What the loop tells the handle.
pub(crate) struct Board {
    pub phase: Phase,
    pub sequence: Option<Sequence>,
    /// The end of the transaction under way.
    pub writing: Sequence,
    /// When the sink last had nothing left to write.
    pub caught_up_at: Instant,
    pub parking: Parking,
    pub error: Option<String>,
    pub written: u64,
    pub outages: u64,
    requests: Option<mpsc::Sender<Request>>,
}

/// What a person does about an operation in the state `manual`.
#[derive(Clone, Debug)]
pub enum Decision {
    /// Try it once more, now.
    Retry,
    /// Never write it. The text is kept in the database.
    Skip(String),
}

pub(crate) struct Request {
    pub sequence: Sequence,
    pub decision: Decision,
    pub reply: oneshot::Sender<Result<()>>,
}

/// A sink's thread. Dropping this abandons any transaction under way and waits for the thread.
pub struct Running {
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Sink {
    /// Checks all that can be checked without the database.
    pub fn new(name: &str, config: SinkConfig) -> Result<Self, ConfigError> {
        let connector = dialect::connector(&config.url).map_err(|problem| ConfigError {
            sink: name.into(),
            key: "url".into(),
            problem: config.url.scrub(&problem),
        })?;
        Self::with_connector(name, config, connector)
    }

    /// A sink into a target that no URL names.
    pub fn with_connector(
        name: &str,
        config: SinkConfig,
        connector: Arc<dyn Connector>,
    ) -> Result<Self, ConfigError> {
        let mistake = |(key, problem)| ConfigError { sink: name.into(), key, problem };
        let error = |problem: String| mistake((String::new(), problem));
        if !config.properties.is_empty() {
            let problem = "properties are for Kafka; a database's go in its url";
            return Err(mistake(("properties".into(), problem.into())));
        }
        let (rules, queries) = if config.rules.is_empty() {
            let audit = config.audit.balances.is_some() || config.audit.payments.is_some();
            if !config.ignore.is_empty() || config.start_after > 0 || audit {
                let problem = "ignore, start_after and audit queries need rules, and it has none";
                return Err(error(problem.into()));
            }
            (None, Queries::default())
        } else {
            let no_sql = || error(format!("{} runs no SQL, so no rules", connector.product()));
            let quoting = connector.quoting().ok_or_else(no_sql)?;
            let rules = Rules::new(&config, quoting).map_err(mistake)?;
            (Some(Arc::new(rules)), Queries::new(&config.audit, quoting).map_err(mistake)?)
        };
        Self::assemble(name, config, End::Database(connector), rules, queries)
    }

    /// A sink into a stream of messages.
    pub fn with_outlet(
        name: &str,
        config: SinkConfig,
        outlet: Arc<dyn Outlet>,
    ) -> Result<Self, ConfigError> {
        let AuditConfig { daily, balances, payments } = &config.audit;
        let audit = daily.is_some() || balances.is_some() || payments.is_some();
        if audit || !config.rules.is_empty() || !config.ignore.is_empty() {
            let problem = format!("{} takes no rules, ignore or audit", outlet.product());
            return Err(ConfigError { sink: name.into(), key: String::new(), problem });
        }
        Self::assemble(name, config, End::Stream(outlet), None, Queries::default())
    }

    fn assemble(
        name: &str,
        config: SinkConfig,
        end: End,
        rules: Option<Arc<Rules>>,
        queries: Queries,
    ) -> Result<Self, ConfigError> {
        model::check_name("its name", name).map_err(|problem| ConfigError {
            sink: name.into(),
            key: String::new(),
            problem: problem.message.into(),
        })?;
        if config.history.is_some() && !config.url.scheme().eq_ignore_ascii_case("mongodb") {
            let problem = "only a MongoDB sink keeps a history".into();
            return Err(ConfigError { sink: name.into(), key: "history".into(), problem });
        }
        let board = Mutex::new(Board {
            phase: Phase::Off,
            sequence: None,
            writing: Sequence(0),
            caught_up_at: Instant::now(),
            parking: Parking::default(),
            error: None,
            written: 0,
            outages: 0,
            requests: None,
        });
        let (name, stuck_changed) = (name.into(), watch::Sender::new(()));
        Ok(Self(Arc::new(Shared {
            name,
            config,
            end,
            rules,
            queries,
            files: OnceLock::new(),
            companion: OnceLock::new(),
            stuck_changed,
            board,
        })))
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn config(&self) -> &SinkConfig {
        &self.0.config
    }

    pub fn mode(&self) -> Mode {
        self.0.mode()
    }

    /// The database's name, such as `PostgreSQL`.
    pub fn product(&self) -> &'static str {
        match &self.0.end {
            End::Database(connector) => connector.product(),
            End::Stream(outlet) => outlet.product(),
        }
    }

    /// Has attachments copied too, if the database keeps files. Call it before the first start.
    pub fn copy_files(&self, files: Files) {
        if matches!(&self.0.end, End::Database(connector) if connector.keeps_files()) {
            self.0.files.get_or_init(|| files);
        }
    }

    /// Has `companion` kept in step too. Call it before the first start.
    pub fn accompany(&self, companion: Arc<dyn Companion>) {
        self.0.companion.get_or_init(|| companion);
    }

    /// Follows the ledger until the result is dropped.
    pub fn start(&self, engine: &Engine) -> Running {
        let (stop, stopped) = oneshot::channel();
        let (requests, queue) = mpsc::channel(REQUESTS_MAX);
        let mut board = self.0.board();
        (board.phase, board.requests) = (Phase::Connecting, Some(requests));
        let (shared, feed) = (self.0.clone(), self.0.feed(engine));
        let thread = spawn(async move || {
            tokio::select! {
                () = pump::run(&shared, feed, queue) => {}
                _ = stopped => {}
            }
            let mut board = shared.board();
            (board.phase, board.requests, board.writing) = (Phase::Off, None, Sequence(0));
        });
        Running { stop: Some(stop), thread: Some(thread) }
    }

    pub fn status(&self) -> Status {
        let board = self.0.board();
        Status {
            phase: board.phase,
            sequence: board.sequence,
            since_caught_up: board.caught_up_at.elapsed(),
            parked: board.parking.len(),
            manual: board.parking.in_stage(Stage::Manual).count(),
            error: board.error.clone(),
            written: board.written,
            outages: board.outages,
        }
    }

    pub fn state_of(&self, sequence: Sequence) -> OperationState {
        let board = self.0.board();
        if let Some(parked) = board.parking.get(sequence) {
            return parked.into();
        }
        let (state, error) = match board.phase {
            _ if Some(sequence) <= board.sequence => (SyncState::Synced, None),
            _ if sequence <= board.writing => (SyncState::Syncing, None),
            Phase::Down | Phase::Paused | Phase::Stopped => {
                (SyncState::Pending, board.error.clone())
            }
            _ => (SyncState::Pending, None),
        };
        OperationState { state, tries: 0, error, skipped: false }
    }

    /// The operations that need a person, oldest first.
    pub fn stuck(&self) -> Vec<Stuck> {
        self.0.board().parking.stuck()
    }

    /// Changes whenever [`Sink::stuck`] may have.
    pub fn watch_stuck(&self) -> watch::Receiver<()> {
        self.0.stuck_changed.subscribe()
    }

    /// Carries out a decision, and returns once the database has committed it. Repeating one that
    /// was carried out succeeds and does nothing.
    pub async fn decide(&self, sequence: Sequence, decision: Decision) -> Result<()> {
        let requests = self.0.board().requests.clone().ok_or(SinkError::NotRunning)?;
        let (reply, answer) = oneshot::channel();
        let sent = requests.send(Request { sequence, decision, reply }).await;
        sent.map_err(|_| SinkError::NotRunning)?;
        answer.await.map_err(|_| SinkError::NotRunning)?
    }
}

impl Shared {
    pub fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn mode(&self) -> Mode {
        match self.end {
            End::Stream(_) => Mode::Stream,
            End::Database(_) if self.rules.is_some() => Mode::Rules,
            End::Database(_) => Mode::Mirror,
        }
    }

    pub fn feed(&self, engine: &Engine) -> Feed {
        let (rules, files) = (self.rules.clone(), self.files.get().cloned());
        let outlet = if let End::Stream(outlet) = &self.end { Some(outlet.clone()) } else { None };
        Feed { engine: engine.clone(), rules, files, outlet }
    }

    /// The error as people may see it: a driver's message could quote the URL.
    pub fn public(&self, error: &SinkError) -> SinkError {
        let message = self.config.properties.scrub(&self.config.url.scrub(&error.to_string()));
        match error {
            SinkError::Unfit(_) => SinkError::Unfit(message),
            _ => Fault::Outage(message).into(),
        }
    }
}

/// Runs `work` on a thread and a runtime of its own, where a driver that blocks harms nothing else.
pub(crate) fn spawn(work: impl AsyncFnOnce() + Send + 'static) -> JoinHandle<()> {
    let run = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.expect("the system allows another runtime").block_on(work());
    };
    std::thread::Builder::new().name("sink".into()).spawn(run).expect("the system allows a thread")
}

impl std::fmt::Debug for Sink {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_tuple("Sink").field(&self.name()).finish()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop = None;
        if let Some(Err(panic)) = self.thread.take().map(JoinHandle::join)
            && !std::thread::panicking()
        {
            std::panic::resume_unwind(panic);
        }
    }
}
