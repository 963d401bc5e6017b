//! What Tallyhold builds on its engine, whichever port or job asks for it.
//!
//! A [`Service`] is the engine together with who may use it. A caller shows a token and gets a
//! [`Grant`], which decides what it may send and what it may be shown.

pub mod attachments;
pub mod cases;
pub mod documents;
mod grant;
mod pause;
pub mod reconciliation;
pub mod search;
mod secret;
pub mod sinks;
pub mod sources;
pub mod split;
mod tokens;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use attachments::Attachments;
pub use blobs;
use blobs::{BlobError, Blobs};
use cases::{CaseError, Cases};
use engine::Engine;
pub use grant::{Grant, Need, Role};
use jiff::tz::TimeZone;
pub use pause::PauseError;
use reconciliation::{ChannelSettings, Reconciler};
pub use secret::{ADMIN_TOKEN_FILE, AdminToken, AdminTokenError, read_admin_token};
pub use tokens::{Keyring, TOKENS_MAX, Token, TokenError, Tokens};

/// Not `Debug`, so that the token cannot reach a log.
#[derive(Clone)]
pub struct Settings {
    /// Without one, it is read from [`ADMIN_TOKEN_FILE`], which is made on the first start.
    pub admin_token: Option<String>,
    /// Where a bare date begins and ends, unless a query says otherwise.
    pub timezone: TimeZone,
    pub data_dir: PathBuf,
    /// Without them, those in `data_dir` are opened.
    pub blobs: Option<Blobs>,
    pub channels: BTreeMap<String, ChannelSettings>,
    /// They write nothing until [`Service::run_sinks`].
    pub sinks: Vec<connect::Sink>,
    /// They read nothing until [`Service::run_sinks`].
    pub sources: Vec<kafka::Source>,
    /// With them, this ledger has only some of the accounts.
    pub split: Option<split::SplitSettings>,
}

impl Settings {
    pub fn new(data_dir: impl Into<PathBuf>) -> Self {
        Self {
            admin_token: None,
            timezone: TimeZone::UTC,
            data_dir: data_dir.into(),
            blobs: None,
            channels: BTreeMap::new(),
            sinks: Vec::new(),
            sources: Vec::new(),
            split: None,
        }
    }

    pub fn admin_token(&self) -> AdminToken {
        AdminToken { given: self.admin_token.clone(), data_dir: self.data_dir.clone() }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    AdminToken(#[from] AdminTokenError),
    #[error(transparent)]
    Tokens(#[from] TokenError),
    #[error(transparent)]
    Pause(#[from] PauseError),
    #[error(transparent)]
    Cases(#[from] CaseError),
    #[error(transparent)]
    Blobs(#[from] BlobError),
    #[error(transparent)]
    Split(#[from] split::EnrolError),
}

/// A running ledger and its tokens. Clones share everything.
#[derive(Clone)]
pub struct Service(Arc<Shared>);

struct Shared {
    engine: Engine,
    tokens: Tokens,
    pause: pause::Pause,
    cases: Cases,
    blobs: Blobs,
    reconciler: Reconciler,
    sinks: sinks::Sinks,
    sources: sources::Sources,
    split: Option<split::Split>,
    timezone: TimeZone,
}

impl Service {
    /// Loads the tokens from the ledger. It blocks, so call it outside the async runtime.
    pub fn start(engine: Engine, settings: Settings) -> Result<Self, StartError> {
        let admin_token = settings.admin_token().get()?;
        let tokens = Tokens::load(engine.clone(), &admin_token)?;
        let pause = pause::Pause::read(&settings.data_dir)?;
        let cases = Cases::load(engine.clone())?;
        let split = split::Split::start(settings.split, &engine, &cases, pause.watch())?;
        let map = split.as_ref().map(|split| split.map().clone());
        let sinks = sinks::Sinks::new(settings.sinks, &cases);
        let open_blobs = || Blobs::open(&settings.data_dir, blobs::RESERVE_BYTES);
        let blobs = settings.blobs.map_or_else(open_blobs, Ok)?;
        let sources = sources::Sources::new(settings.sources, &engine, &cases, &blobs, map.clone());
        let reconciler =
            Reconciler::new(&engine, &cases, &blobs, &settings.timezone, settings.channels, map);
        let service = Self(Arc::new(Shared {
            engine,
            tokens,
            pause,
            cases,
            blobs,
            reconciler,
            sinks,
            sources,
            split,
            timezone: settings.timezone,
        }));
        let shared = Arc::downgrade(&service.0);
        service
            .reconciler()
            .watch(move || shared.upgrade().is_some_and(|it| !Self(it).is_paused()));
        Ok(service)
    }

    pub fn engine(&self) -> &Engine {
        &self.0.engine
    }

    pub fn tokens(&self) -> &Tokens {
        &self.0.tokens
    }

    pub fn cases(&self) -> &Cases {
        &self.0.cases
    }

    pub fn sinks(&self) -> &sinks::Sinks {
        &self.0.sinks
    }

    pub fn sources(&self) -> &sources::Sources {
        &self.0.sources
    }

    pub fn split(&self) -> Option<&split::Split> {
        self.0.split.as_ref()
    }

    pub fn blobs(&self) -> &Blobs {
        &self.0.blobs
    }

    pub fn reconciler(&self) -> &Reconciler {
        &self.0.reconciler
    }

    pub fn attachments(&self) -> Attachments<'_> {
        Attachments(&self.0.engine)
    }

    pub fn timezone(&self) -> &TimeZone {
        &self.0.timezone
    }

    /// What the holder of `token` may do; `None` if it is unknown or revoked.
    pub fn authenticate(&self, token: &str) -> Option<Grant> {
        let grant = self.0.tokens.authenticate(token);
        let Some(split) = self.split() else { return grant };
        grant.map(|grant| grant.within(split.map())).or_else(|| split.authenticate(token))
    }
}
