//! A history server: the calls that need no ledger, answered from an archive in MongoDB.
//!
//! Each route has the description, the parameters, the guard and the reply of the ledger's route of
//! the same path. Only where the answer comes from differs. Nothing is kept here but a copy of the
//! tokens, so any number of these servers can stand behind one address.

mod books;
mod cases;
mod files;
mod freshness;
mod history;
mod routes;
mod tokens;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::http::StatusCode;
use freshness::Freshness;
use history_mongodb::{Archive, ArchiveError, Tokens};
use jiff::tz::TimeZone;
use service::Grant;
use service::blobs::Blobs;
use service::sources::Sources;

use super::Api;
use super::error::Error;
use crate::background::Background;
use crate::context::Commons;
use crate::listen::Ports;
use crate::metrics::SourceMetrics;
use crate::{Backend, BindError, Listen};

type Context = crate::Context<Desk>;

/// What a history server answers from.
pub struct HistorySettings {
    pub archive: Archive,
    pub tokens: Tokens,
    /// Where a bare date begins and ends, unless a query says otherwise.
    pub timezone: TimeZone,
    /// Where a file lies between its upload and GridFS.
    pub uploads: Blobs,
    /// They are shown here, and read through [`Archive::read_sources`].
    pub sources: Sources,
}

#[derive(Clone)]
struct Desk(Arc<Shared>);

struct Shared {
    settings: HistorySettings,
    freshness: Freshness,
    /// Writes take turns in MongoDB, and must not use up the threads of reads while they wait.
    writes: Background,
}

impl std::ops::Deref for Desk {
    type Target = HistorySettings;

    fn deref(&self) -> &HistorySettings {
        &self.0.settings
    }
}

impl Backend for Desk {
    fn authenticate(&self, token: &str) -> Option<Grant> {
        self.tokens.authenticate(token)
    }

    fn timezone(&self) -> &TimeZone {
        &self.timezone
    }

    fn blobs(&self) -> &Blobs {
        &self.uploads
    }

    fn sources(&self) -> &Sources {
        &self.sources
    }
}

impl Desk {
    async fn write<T: Send + 'static, E: Into<Error> + Send + 'static>(
        &self,
        job: impl FnOnce(&Self) -> Result<T, E> + Send + 'static,
    ) -> Result<T, Error> {
        let desk = self.clone();
        let done = self.0.writes.start(move || job(&desk)).await?.await;
        done.map_err(|gone| Error::fault(&gone))?.map_err(Into::into)
    }
}

/// A bound HTTP port. Clients can connect at once, and are served from [`HistoryServer::run`] on.
pub struct HistoryServer {
    ports: Ports,
    context: Context,
}

impl HistoryServer {
    /// There is no Redis protocol here, so `listen.resp` is not used.
    pub async fn bind(settings: HistorySettings, listen: Listen) -> Result<Self, BindError> {
        let mut commons = Commons::new(listen.limits.clone());
        commons.metrics.add(SourceMetrics(settings.sources.clone()));
        let desk = Desk(Arc::new(Shared {
            settings,
            freshness: Freshness::default(),
            writes: Background::default(),
        }));
        let context = Context::of(desk, commons);
        let api = Api::of(routes::router(&context), &context);
        Ok(Self { ports: Ports::bind(api, context.commons.clone(), None, &listen)?, context })
    }

    pub fn http_address(&self) -> SocketAddr {
        self.ports.http_address()
    }

    /// Serves until `shutdown` ends, and then answers the requests that have begun.
    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        tokio::select! {
            () = self.ports.run(shutdown) => {}
            never = freshness::keep(&self.context.service) => match never {},
        }
    }
}

/// The cause may name hosts, so it is for the log alone.
fn unavailable() -> Error {
    let message = "the history's database does not answer; the server's log names the cause";
    Error::new(StatusCode::SERVICE_UNAVAILABLE, "database_unavailable", message)
}

impl From<ArchiveError> for Error {
    fn from(error: ArchiveError) -> Self {
        match error {
            ArchiveError::Outage(_) => {
                tracing::warn!(%error, "a request failed");
                unavailable()
            }
            ArchiveError::Unfit(why) => Self::new(StatusCode::CONFLICT, "database_unfit", why),
            ArchiveError::Damaged { .. } => Self::fault(&error),
            ArchiveError::Refused(problem) => problem.into(),
            ArchiveError::Token(error) => error.into(),
            ArchiveError::Attachment(error) => error.into(),
            ArchiveError::Case(error) => error.into(),
        }
    }
}
