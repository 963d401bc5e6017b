//! A point in a ledger's history that can be noted down and checked later.

use std::fmt;
use std::str::FromStr;

use model::Sequence;
use serde::{Deserialize, Serialize};
use store::{ChainHash, StoreError, View};

use crate::{Engine, QueryError};

/// The hash stands for the ledger's id and every event up to the sequence. It is written
/// `SEQUENCE:HASH`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub sequence: Sequence,
    pub hash: ChainHash,
}

#[derive(Debug, thiserror::Error)]
#[error("a head is a sequence, a colon and 64 hexadecimal digits")]
pub struct BadHead;

impl Head {
    pub fn of(view: &View) -> Result<Self, StoreError> {
        let sequence = view.sequence();
        Ok(Self { sequence, hash: view.chain(sequence)?.expect("a view has its last event") })
    }
}

impl fmt::Display for Head {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.sequence, self.hash)
    }
}

impl FromStr for Head {
    type Err = BadHead;

    fn from_str(text: &str) -> Result<Self, BadHead> {
        let (sequence, hash) = text.trim().split_once(':').ok_or(BadHead)?;
        Ok(Self {
            sequence: Sequence(sequence.parse().map_err(|_| BadHead)?),
            hash: ChainHash(blake3::Hash::from_hex(hash).map_err(|_| BadHead)?.into()),
        })
    }
}

impl Engine {
    /// The head as of the last event.
    pub fn head(&self) -> Result<Head, QueryError> {
        Ok(Head::of(&self.view()?)?)
    }
}
