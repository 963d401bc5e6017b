//! What Tallyhold builds on its engine, whichever port or job asks for it.
//!
//! A [`Service`] is the engine together with who may use it. A caller shows a token and gets a
//! [`Grant`], which decides what it may send and what it may be shown.

pub mod cases;
pub mod documents;
mod grant;
mod secret;

use std::path::PathBuf;
use std::sync::Arc;

pub use grant::{Grant, Need, Role};
use jiff::tz::TimeZone;
pub use secret::{ADMIN_TOKEN_FILE, AdminTokenError, read_admin_token};

/// Not `Debug`, so that the token cannot reach a log.
#[derive(Clone)]
pub struct Settings {
    /// Without one, it is read from [`ADMIN_TOKEN_FILE`], which is made on the first start.
    pub admin_token: Option<String>,
    /// Where a bare date begins and ends, unless a query says otherwise.
    pub timezone: TimeZone,
    pub data_dir: PathBuf,
}

impl Settings {
    pub fn new(data_dir: impl Into<PathBuf>) -> Self {
        Self { admin_token: None, timezone: TimeZone::UTC, data_dir: data_dir.into() }
    }
}

/// Who may use the ledger. Clones share everything.
#[derive(Clone)]
pub struct Service(Arc<(blake3::Hash, Grant, TimeZone)>);

impl Service {
    pub fn start(settings: Settings) -> Result<Self, AdminTokenError> {
        let token = secret::admin_token(settings.admin_token, &settings.data_dir)?;
        let admin = Grant::new("admin", Role::Admin);
        Ok(Self(Arc::new((blake3::hash(token.as_bytes()), admin, settings.timezone))))
    }

    pub fn timezone(&self) -> &TimeZone {
        &self.0.2
    }

    /// What the holder of `token` may do; `None` if it is unknown or revoked.
    pub fn authenticate(&self, token: &str) -> Option<Grant> {
        (blake3::hash(token.as_bytes()) == self.0.0).then(|| self.0.1.clone())
    }
}
