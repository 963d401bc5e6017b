//! Running the configured sinks, and joining them to the queue of cases.

mod audits;
mod files;
mod stuck;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

pub use audits::{AuditError, AuditRun};
use connect::Sink;
use tokio::task::JoinSet;

use crate::Service;
use crate::cases::Cases;

/// The sinks, by name. Clones share everything.
#[derive(Clone, Debug)]
pub struct Sinks(Arc<BTreeMap<String, Entry>>);

#[derive(Debug)]
struct Entry {
    sink: Sink,
    last_audit: Mutex<Option<AuditRun>>,
}

impl Sinks {
    pub(crate) fn new(sinks: Vec<Sink>, cases: &Cases) -> Self {
        let entry = |sink: Sink| (sink.name().into(), Entry { sink, last_audit: Mutex::default() });
        let sinks = Self(Arc::new(sinks.into_iter().map(entry).collect()));
        stuck::register(sinks.clone(), cases);
        sinks
    }

    pub fn iter(&self) -> impl Iterator<Item = &Sink> {
        self.0.values().map(|entry| &entry.sink)
    }

    pub fn get(&self, name: &str) -> Option<&Sink> {
        self.0.get(name).map(|entry| &entry.sink)
    }
}

impl Service {
    /// Runs every sink, source and courier, once the service is not paused, until the future is dropped.
    pub async fn run_sinks(&self) -> Infallible {
        self.resumed().await;
        let (mut running, mut jobs) = (Vec::new(), JoinSet::new());
        for sink in self.sinks().iter() {
            sink.copy_files(files::attachments(self.blobs().clone()));
            running.push(sink.start(self.engine()));
            jobs.spawn(stuck::keep_cases(self.clone(), sink.clone()));
            if let Some(time) = sink.config().audit.daily {
                jobs.spawn(audits::daily(self.clone(), sink.clone(), time));
            }
        }
        self.split().inspect(|split| split.start_couriers(&mut jobs));
        let _sources = self.start_sources();
        std::future::pending().await
    }
}

/// The sender of a sink's own documents.
fn sender(sink: &Sink) -> String {
    format!("sink:{}", sink.name())
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}
