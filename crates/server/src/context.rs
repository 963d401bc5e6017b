//! What every connection shares.

use std::ops::Deref;
use std::sync::Arc;

use service::Service;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::background::Background;
use crate::budget::Budget;
use crate::{Limits, Metrics};

/// How many queries may read the disk, and build their replies, at one time.
const BLOCKING_JOBS_MAX: usize = 16;
/// How many exports may be under way. Each holds a copy of the ledger's state.
const EXPORTS_MAX: usize = 2;

/// A cheap handle on [`Shared`].
#[derive(Clone)]
pub struct Context(Arc<Shared>);

pub struct Shared {
    pub service: Service,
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
        let buffered = Budget::new(limits.buffered_bytes);
        let backlog = Budget::new(limits.backlog_bytes);
        Self(Arc::new(Shared {
            metrics: Metrics::new(service.clone(), buffered.clone(), backlog.clone()),
            service,
            shutdown: CancellationToken::new(),
            buffered,
            backlog,
            exports: Arc::new(Semaphore::new(EXPORTS_MAX)),
            scans: Background::default(),
            downloads: Background::default(),
            blocking_jobs: Arc::new(Semaphore::new(BLOCKING_JOBS_MAX)),
            limits,
        }))
    }

    /// Runs `job`, which may block, off the threads that serve connections.
    pub async fn blocking<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Service) -> T + Send + 'static,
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

impl Deref for Context {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}
