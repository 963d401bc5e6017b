//! Making, revoking and recognising tokens.
//!
//! Each token is a document, `token/NAME`, so it is as durable as the money and is in every backup.
//! The document holds a hash and never the secret. A secret is 256 random bits, which no one can
//! guess from its hash however fast that is, so checking one costs a request next to nothing.
//!
//! A revoked token keeps its document. Its name is then never given out again, and so the sender
//! of an old event always means one token.

use std::collections::HashMap;
use std::sync::{Arc, RwLock, RwLockWriteGuard};

use blake3::Hash;
use engine::{Engine, Unavailable};
use jiff::Timestamp;
use ledger::Document;
use model::{Code, Commands, Problem, Put, Time, check_name};
use serde::{Deserialize, Serialize};

use crate::{AdminTokenError, Grant, Role, documents, secret};

/// The most tokens in force, all of which are kept in memory.
pub const TOKENS_MAX: usize = 1_000_000;

const PREFIX: &str = "token/";
const ADMIN: &str = "admin";
const UNPOISONED: &str = "nothing panics while it holds the tokens";

/// A token as its document has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    pub name: String,
    pub role: Role,
    pub created_at: Timestamp,
    pub created_by: String,
    pub revoked_at: Option<Timestamp>,
    hash: Hash,
}

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error(transparent)]
    Invalid(#[from] Problem),
    #[error("the name {0:?} is taken; even a revoked token keeps its name")]
    NameTaken(String),
    #[error("no token named {0:?} has been made")]
    Unknown(String),
    #[error("the admin token is not revoked but replaced: change it and restart the server")]
    BuiltIn,
    #[error("{TOKENS_MAX} tokens are in force, which is the limit; revoke some")]
    TooMany,
    #[error("the document {0} is not a token")]
    Damaged(String),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

impl Token {
    /// The token that a ledger's command writes, if it writes one.
    pub fn written_by(put: Put<'_>) -> Option<Self> {
        serde_json::from_str(put.body.filter(|_| put.key.starts_with(PREFIX))?).ok()
    }
}

/// The tokens in force, wherever they are stored. Clones share them.
#[derive(Clone)]
pub struct Keyring(Arc<RwLock<HashMap<Hash, Grant>>>);

impl Keyring {
    /// With only the admin's token, which is `TALLYHOLD_TOKEN`.
    pub fn new(admin_token: &str) -> Result<Self, AdminTokenError> {
        Ok(Self::with_admin(&secret::usable(admin_token, "TALLYHOLD_TOKEN")?))
    }

    fn with_admin(secret: &str) -> Self {
        let admin = (blake3::hash(secret.as_bytes()), Grant::new(ADMIN, Role::Admin));
        Self(Arc::new(RwLock::new(HashMap::from([admin]))))
    }

    /// Only hashes are compared, in constant time, so timing tells nothing about any secret.
    pub fn authenticate(&self, secret: &str) -> Option<Grant> {
        let hash = blake3::hash(secret.as_bytes());
        self.0.read().expect(UNPOISONED).get(&hash).cloned()
    }

    /// A new token and its secret. It is neither stored nor in force yet.
    pub fn make(&self, by: &Grant, name: &str, role: Role) -> Result<(Token, String), TokenError> {
        check_new(name, &role)?;
        if self.0.read().expect(UNPOISONED).len() > TOKENS_MAX {
            return Err(TokenError::TooMany);
        }
        let secret = secret::generate();
        let token = Token {
            name: name.into(),
            role,
            created_at: now(),
            created_by: by.name().to_string(),
            revoked_at: None,
            hash: blake3::hash(secret.as_bytes()),
        };
        Ok((token, secret))
    }

    pub fn admit(&self, token: &Token) {
        self.edit().insert(token.hash, Grant::new(&token.name, token.role.clone()));
    }

    /// Ends a token at once, on open connections too.
    pub fn withdraw(&self, token: &Token) {
        if let Some(grant) = self.edit().remove(&token.hash) {
            grant.revoke();
        }
    }

    pub fn check_revocable(name: &str) -> Result<(), TokenError> {
        if name == ADMIN { Err(TokenError::BuiltIn) } else { Ok(()) }
    }

    fn edit(&self) -> RwLockWriteGuard<'_, HashMap<Hash, Grant>> {
        self.0.write().expect(UNPOISONED)
    }
}

#[derive(Clone)]
pub struct Tokens {
    engine: Engine,
    in_force: Keyring,
}

impl Tokens {
    pub(crate) fn load(engine: Engine, admin_token: &str) -> Result<Self, TokenError> {
        let in_force = Keyring::with_admin(admin_token);
        for document in documents::scan(&engine, PREFIX) {
            let (key, document) = document?;
            let token = parse(&key, &document)?;
            if token.revoked_at.is_none() {
                in_force.admit(&token);
            }
        }
        Ok(Self { engine, in_force })
    }

    pub(crate) fn authenticate(&self, secret: &str) -> Option<Grant> {
        self.in_force.authenticate(secret)
    }

    /// Up to `limit` tokens, revoked ones too, whose names sort after `after`. It blocks.
    pub fn list(&self, after: &str, limit: usize) -> Result<Vec<Token>, TokenError> {
        let page = documents::page(&self.engine, PREFIX, &key(after), limit)?;
        page.iter().map(|(key, document)| parse(key, document)).collect()
    }

    /// Makes a token and returns it with its secret, which cannot be had again.
    pub async fn create(
        &self,
        by: &Grant,
        name: &str,
        role: Role,
    ) -> Result<(Token, String), TokenError> {
        let (token, secret) = self.in_force.make(by, name, role)?;
        // In force before it is stored, or a revocation that came in between would miss it. No one
        // has the secret until this returns.
        self.in_force.admit(&token);
        let stored = self.store(by, &token, 0).await;
        if !matches!(stored, Ok(true)) {
            self.in_force.withdraw(&token);
        }
        if !stored? {
            return Err(TokenError::NameTaken(token.name));
        }
        tracing::info!(token = name, role = token.role.name(), by = &**by.name(), "token made");
        Ok((token, secret))
    }

    /// Ends a token at once, on open connections too. Doing it again changes nothing.
    pub async fn revoke(&self, by: &Grant, name: &str) -> Result<Token, TokenError> {
        Keyring::check_revocable(name)?;
        loop {
            let key = key(name);
            let document = self.engine.read(move |ledger| ledger.document(&key).cloned()).await?;
            let document = document.ok_or_else(|| TokenError::Unknown(name.into()))?;
            let mut token = parse(&self::key(name), &document)?;
            // Memory first: a leaked token must stop working even while the disk is full.
            self.in_force.withdraw(&token);
            if token.revoked_at.is_some() {
                return Ok(token);
            }
            token.revoked_at = Some(now());
            if self.store(by, &token, document.version).await? {
                tracing::info!(token = name, by = &**by.name(), "token revoked");
                return Ok(token);
            }
        }
    }

    /// Whether the document was still at `version`, and so has been written.
    async fn store(&self, by: &Grant, token: &Token, version: u64) -> Result<bool, TokenError> {
        let body = serde_json::to_string(token).expect("a token always encodes");
        let mut commands = Commands::new();
        let key = key(&token.name);
        commands.push_put(Put { key: &key, if_version: Some(version), body: Some(&body) })?;
        let answer = self.engine.enqueue(by.name(), commands).await.await?;
        Ok(answer.receipts.iter().all(|receipt| receipt.outcome.is_ok()))
    }
}

fn check_new(name: &str, role: &Role) -> Result<(), TokenError> {
    check_name("name", name)?;
    if name == ADMIN {
        return Err(TokenError::NameTaken(name.into()));
    }
    if name.contains(':') {
        let message = "name cannot contain \":\", which marks the server's own jobs as senders";
        return Err(Problem::new(Code::InvalidField, message).into());
    }
    match role {
        Role::Deposit { channel } => Ok(check_name("channel", channel)?),
        Role::Customer { customer } => Ok(check_name("customer", customer)?),
        Role::Read | Role::Operate | Role::Cases | Role::Admin | Role::Ledger => Ok(()),
    }
}

fn key(name: &str) -> String {
    format!("{PREFIX}{name}")
}

fn now() -> Timestamp {
    Time::from(Timestamp::now()).to_timestamp()
}

fn parse(key: &str, document: &Document) -> Result<Token, TokenError> {
    serde_json::from_str(&document.body).map_err(|_| TokenError::Damaged(key.into()))
}
