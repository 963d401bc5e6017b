//! What every connection shares.

use std::ops::Deref;
use std::sync::Arc;

use cluster::Node;
use jiff::tz::TimeZone;
use service::blobs::Blobs;
use service::sources::Sources;
use service::{Grant, Service};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::background::Background;
use crate::budget::Budget;
use crate::{Limits, Metrics};

/// How many queries may read the disk, and build their replies, at one time.
const BLOCKING_JOBS_MAX: usize = 16;
/// How many exports may be under way. Each holds a copy of the ledger's state.
const EXPORTS_MAX: usize = 2;

/// What a server answers from: a ledger, or only a history.
pub trait Backend: Clone + Send + Sync + 'static {
    /// What the holder of `token` may do; `None` if it is unknown or revoked.
    fn authenticate(&self, token: &str) -> Option<Grant>;

    /// Where a bare date begins and ends, unless a query says otherwise.
    fn timezone(&self) -> &TimeZone;

    /// Where a file is written as it arrives.
    fn blobs(&self) -> &Blobs;

    fn sources(&self) -> &Sources;

    /// Its name among the ledgers of a split, if it is one of them.
    fn ledger_name(&self) -> Option<&str> {
        None
    }
}

impl Backend for Service {
    fn authenticate(&self, token: &str) -> Option<Grant> {
        self.authenticate(token)
    }

    fn timezone(&self) -> &TimeZone {
        self.timezone()
    }

    fn blobs(&self) -> &Blobs {
        self.blobs()
    }

    fn sources(&self) -> &Sources {
        self.sources()
    }

    fn ledger_name(&self) -> Option<&str> {
        self.split().map(|split| &*split.map().own().name)
    }
}

/// A cheap handle on [`Shared`].
#[derive(Clone)]
pub struct Context<B = Service>(Arc<Shared<B>>);

pub struct Shared<B> {
    pub service: B,
    /// In a cluster, the node that leads it.
    pub(crate) node: Option<Node>,
    pub(crate) commons: Arc<Commons>,
}

/// What connections share whatever the back end.
pub struct Commons {
    pub limits: Limits,
    pub metrics: Metrics,
    /// Cancelled when the server begins to stop. A connection then answers what it has begun, and
    /// closes. One that polls it often should use a `child_token`, which has a lock of its own.
    pub shutdown: CancellationToken,
    pub(crate) buffered: Arc<Budget>,
    pub(crate) backlog: Arc<Budget>,
    pub(crate) exports: Arc<Semaphore>,
    pub(crate) scans: Background,
    /// Apart from `scans`, since a download lasts as long as its client likes.
    pub(crate) downloads: Background,
    blocking_jobs: Arc<Semaphore>,
}

impl Context {
    pub fn new(service: Service, limits: Limits) -> Self {
        Self::of_ledger(service, Arc::new(Commons::new(limits)), None)
    }

    pub(crate) fn of_ledger(service: Service, commons: Arc<Commons>, node: Option<Node>) -> Self {
        commons.metrics.watch_ledger(&service, commons.buffered.clone(), commons.backlog.clone());
        Self(Arc::new(Shared { service, node, commons }))
    }
}

impl Commons {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            metrics: Metrics::new(),
            shutdown: CancellationToken::new(),
            buffered: Budget::new(limits.buffered_bytes),
            backlog: Budget::new(limits.backlog_bytes),
            exports: Arc::new(Semaphore::new(EXPORTS_MAX)),
            scans: Background::default(),
            downloads: Background::default(),
            blocking_jobs: Arc::new(Semaphore::new(BLOCKING_JOBS_MAX)),
            limits,
        }
    }
}

impl<B: Backend> Context<B> {
    #[cfg(feature = "mongodb")]
    pub(crate) fn of(service: B, commons: Commons) -> Self {
        Self(Arc::new(Shared { service, node: None, commons: Arc::new(commons) }))
    }

    /// Runs `job`, which may block, off the threads that serve connections.
    pub async fn blocking<T: Send + 'static>(
        &self,
        job: impl FnOnce(&B) -> T + Send + 'static,
    ) -> T {
        let turn = self.blocking_jobs.clone().acquire_owned().await;
        let service = self.service.clone();
        let job = tokio::task::spawn_blocking(move || {
            // The turn lasts as long as the job, even if the client has gone.
            let _turn = turn;
            job(&service)
        });
        match job.await.map_err(tokio::task::JoinError::try_into_panic) {
            Ok(done) => done,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and is about to drop this task too.
            Err(Err(_)) => std::future::pending().await,
        }
    }
}

impl<B> Deref for Context<B> {
    type Target = Shared<B>;

    fn deref(&self) -> &Shared<B> {
        &self.0
    }
}

impl<B> Deref for Shared<B> {
    type Target = Commons;

    fn deref(&self) -> &Commons {
        &self.commons
    }
}
