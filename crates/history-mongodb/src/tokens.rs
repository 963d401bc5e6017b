//! The tokens that a history server knows.
//!
//! They are the ledger's, which its sink copies, and those made at any history server. As in the
//! ledger, only hashes are stored. Each server holds them in memory and asks the head whether they
//! have changed, so checking one costs MongoDB nothing and a revocation ends open downloads too.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use mongodb::bson::doc;
use serde::{Deserialize, Serialize};
use service::{Grant, Keyring, Role, Token, TokenError};

use crate::Archive;
use crate::error::{Result, damaged};
use crate::layout::{Head, TOKENS};
use crate::session::{Session, replacement};
use crate::write::PATIENCE;

/// How many are read at a time.
const PAGE_TOKENS: usize = 10_000;

#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(rename = "_id")]
    name: String,
    /// The JSON of a [`Token`], as a ledger keeps it.
    body: String,
    tick: i64,
}

impl Stored {
    fn token(&self) -> Result<Token> {
        serde_json::from_str(&self.body).map_err(|error| damaged(TOKENS, error))
    }
}

impl Session {
    /// A ledger's token takes the place of one that was made here under the same name.
    pub fn put_token(&self, head: &mut Head, token: &Token, tick: i64) -> Result<()> {
        let body = serde_json::to_string(token).expect("a token always encodes");
        head.tokens_tick = tick;
        self.update(
            TOKENS,
            [replacement(&token.name, &Stored { name: token.name.clone(), body, tick })],
        )
        .map(drop)
    }

    fn token(&self, name: &str) -> Result<Option<Token>> {
        self.find_one::<Stored>(TOKENS, doc! { "_id": name })?
            .map(|stored| stored.token())
            .transpose()
    }
}

pub struct Tokens {
    archive: Archive,
    keyring: Keyring,
    copy: Mutex<Copy>,
    /// When the last refresh that succeeded began.
    checked_at: Mutex<Instant>,
}

/// How much of the collection is on the keyring.
#[derive(Default)]
struct Copy {
    birth: i64,
    tick: i64,
    in_force: HashMap<String, Token>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Tokens {
    pub fn load(archive: &Archive, keyring: Keyring) -> Result<Self> {
        let (archive, checked_at) = (archive.clone(), Instant::now().into());
        let tokens = Self { archive, keyring, copy: Mutex::default(), checked_at };
        tokens.refresh().map(|()| tokens)
    }

    /// It does not block. See [`Self::age`] for how far to trust it.
    pub fn authenticate(&self, secret: &str) -> Option<Grant> {
        self.keyring.authenticate(secret)
    }

    /// A token that was made or revoked within this long may not be known yet.
    pub fn age(&self) -> Duration {
        lock(&self.checked_at).elapsed()
    }

    /// Takes in every change that was made before this call.
    pub fn refresh(&self) -> Result<()> {
        let began = Instant::now();
        let (mut copy, session) = (lock(&self.copy), self.archive.session()?);
        let head = session.head()?;
        // The history has been made afresh, or restored.
        if head.birth != copy.birth || head.tokens_tick < copy.tick {
            copy.in_force.values().for_each(|token| self.keyring.withdraw(token));
            *copy = Copy { birth: head.birth, ..Copy::default() };
        }
        while copy.tick < head.tokens_tick {
            let later = doc! { "tick": { "$gt": copy.tick, "$lte": head.tokens_tick } };
            let page: Vec<Stored> = session.find_first(TOKENS, later, "tick", PAGE_TOKENS)?;
            for stored in &page {
                let token = stored.token()?;
                if let Some(former) = copy.in_force.remove(&stored.name) {
                    self.keyring.withdraw(&former);
                }
                if token.revoked_at.is_none() {
                    self.keyring.admit(&token);
                    copy.in_force.insert(stored.name.clone(), token);
                }
            }
            copy.tick = page.last().map_or(head.tokens_tick, |last| last.tick);
        }
        let mut checked_at = lock(&self.checked_at);
        *checked_at = began.max(*checked_at);
        Ok(())
    }

    /// Up to `limit` tokens, revoked ones too, whose names sort after `after`.
    pub fn list(&self, after: &str, limit: usize) -> Result<Vec<Token>> {
        let later = doc! { "_id": { "$gt": after } };
        let page: Vec<Stored> = self.archive.session()?.find_first(TOKENS, later, "_id", limit)?;
        page.iter().map(Stored::token).collect()
    }

    /// Makes a token that every history server knows, and no ledger. It comes with its secret.
    pub fn create(&self, by: &Grant, name: &str, role: Role) -> Result<(Token, String)> {
        let (token, secret) = self.keyring.make(by, name, role)?;
        self.archive.transact(PATIENCE, |session, head| match session.token(name)? {
            // The reply to an earlier try was lost.
            Some(found) if found == token => Ok(()),
            Some(_) => Err(TokenError::NameTaken(name.into()).into()),
            None => put_next(session, head, &token),
        })?;
        tracing::info!(token = name, role = token.role.name(), by = &**by.name(), "token made");
        self.refresh().map(|()| (token, secret))
    }

    /// Ends a token at every history server. A ledger's own token stays in force at that ledger.
    pub fn revoke(&self, by: &Grant, name: &str) -> Result<Token> {
        Keyring::check_revocable(name)?;
        let token = self.archive.transact(PATIENCE, |session, head| {
            let mut token = session.token(name)?.ok_or_else(|| TokenError::Unknown(name.into()))?;
            if token.revoked_at.is_none() {
                token.revoked_at = Some(service::documents::now());
                put_next(session, head, &token)?;
            }
            Ok(token)
        })?;
        tracing::info!(token = name, by = &**by.name(), "token revoked");
        self.refresh().map(|()| token)
    }
}

fn put_next(session: &Session, head: &mut Head, token: &Token) -> Result<()> {
    head.tick += 1;
    let tick = head.tick;
    session.put_token(head, token, tick)
}
