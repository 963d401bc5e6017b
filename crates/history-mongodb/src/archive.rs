//! The connection to one database.

use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use connect::Address;
use connect::dialect::mongodb::{Connection, Server};
use mongodb::Collection;
use mongodb::bson::Document;
use tokio::runtime::Runtime;
use tokio::sync::SetOnce;

use crate::ArchiveError;
use crate::error::Result;

/// How long one command may take.
pub(crate) const ANSWER_TIMEOUT: Duration = Duration::from_secs(100);

/// Drives every connection. It outlives them, so that a transaction which is dropped is aborted,
/// and does not hold the head until the server gives up on it.
static DRIVER: LazyLock<Runtime> = LazyLock::new(|| {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(1).thread_name("mongodb").enable_all().build();
    runtime.expect("the system allows another runtime")
});

/// A history in MongoDB. Clones share the connection. Every call blocks.
#[derive(Clone)]
pub struct Archive(Arc<Shared>);

struct Shared {
    connection: Connection,
    waiter: Waiter,
    /// Held for a transaction. It says when this process may next take the head.
    next_turn: Mutex<Instant>,
}

/// Waits for the driver, within a time limit and until it is told to stop.
#[derive(Clone)]
pub(crate) struct Waiter {
    address: Address,
    closed: Arc<SetOnce<()>>,
}

impl Waiter {
    pub fn new(address: &Address) -> Self {
        Self { address: address.clone(), closed: Arc::default() }
    }

    pub fn close(&self) {
        // It fails only if it was closed before.
        let _ = self.closed.set(());
    }

    fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = DRIVER.block_on(async {
            tokio::select! {
                biased;
                _ = self.closed.wait() => Err(ArchiveError::Outage("the connection is closed".into())),
                outcome = tokio::time::timeout(ANSWER_TIMEOUT, work) => outcome.unwrap_or_else(|_| {
                    Err(ArchiveError::Outage(format!("no answer in {ANSWER_TIMEOUT:?}")))
                }),
            }
        });
        // A driver's message could quote the URL.
        outcome.map_err(|error| match error {
            ArchiveError::Outage(why) => ArchiveError::Outage(self.address.scrub(&why)),
            ArchiveError::Unfit(why) => ArchiveError::Unfit(self.address.scrub(&why)),
            other => other,
        })
    }
}

impl Archive {
    /// Connects. If the database has no history yet, an empty one is made.
    pub fn open(address: &Address) -> Result<Self> {
        let archive = Self::connect(Waiter::new(address))?;
        // Only then, so that a server which only reads needs no right to write.
        if archive.session()?.find_head()?.is_none() {
            archive.lay_out()?;
            tracing::info!(
                database = archive.name(),
                "it had no history, so an empty one was made"
            );
        }
        Ok(archive)
    }

    pub(crate) fn connect(waiter: Waiter) -> Result<Self> {
        let connection = waiter.wait(async {
            let server = Server::new(&waiter.address).map_err(ArchiveError::Unfit)?;
            let connection = server.open().await?;
            connection.check_has_transactions()?;
            Ok(connection)
        })?;
        Ok(Self(Arc::new(Shared { connection, waiter, next_turn: Instant::now().into() })))
    }

    /// The database's.
    pub fn name(&self) -> &str {
        self.0.connection.database.name()
    }

    /// Ends every call that is under way, and refuses further ones.
    pub fn close(&self) {
        self.0.waiter.close();
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.waiter.closed.initialized()
    }

    pub(crate) fn connection(&self) -> &Connection {
        &self.0.connection
    }

    pub(crate) fn collection(&self, name: &str) -> Collection<Document> {
        self.0.connection.database.collection(name)
    }

    pub(crate) fn next_turn(&self) -> &Mutex<Instant> {
        &self.0.next_turn
    }

    pub(crate) fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.0.waiter.wait(work)
    }
}
