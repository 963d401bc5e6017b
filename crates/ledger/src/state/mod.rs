//! What the ledger holds in memory. Nothing here decides anything; the rules do.

mod accounts;
mod holds;
mod named;
mod paged;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(crate) use accounts::{Accounts, AssetNumber, Figures, Profile};
pub(crate) use holds::{Hold, HoldFigures, HoldSlot, Holds};
use model::{NameNumber, Sequence, Status, WORLD};
pub(crate) use named::Named;
pub(crate) use paged::Paged;
use serde::{Deserialize, Serialize};

use crate::rules::Scratch;

/// Accounts, balances, open holds and documents as of one sequence.
pub struct Ledger {
    pub(crate) sequence: Sequence,
    /// Each asset's scale.
    pub(crate) assets: Named<u8>,
    pub(crate) accounts: Accounts,
    pub(crate) customers: Named<Customer>,
    pub(crate) holds: Holds,
    pub(crate) documents: BTreeMap<Box<str>, Document>,
    pub(crate) documents_changed: BTreeSet<Box<str>>,
    pub(crate) scratch: Scratch,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Customer {
    pub metadata: Option<Box<str>>,
    #[serde(skip)]
    pub accounts: BTreeSet<NameNumber>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    /// The sequence that last wrote it.
    pub version: u64,
    pub body: Arc<str>,
}

impl Ledger {
    /// A ledger that has only the channel `world`.
    pub fn new() -> Self {
        let mut ledger = Self::empty();
        assert_eq!(ledger.accounts.intern(""), NameNumber::NONE);
        let world = ledger.accounts.intern(WORLD);
        let world = ledger.accounts.get_mut(world);
        (world.status, world.channel) = (Some(Status::Open), true);
        ledger
    }

    pub(crate) fn empty() -> Self {
        Self {
            sequence: Sequence(0),
            assets: Named::default(),
            accounts: Accounts::default(),
            customers: Named::default(),
            holds: Holds::default(),
            documents: BTreeMap::new(),
            documents_changed: BTreeSet::new(),
            scratch: Scratch::default(),
        }
    }

    #[inline]
    pub(crate) fn scale(&self, asset: AssetNumber) -> u8 {
        *self.assets.get(asset.0)
    }
}

impl Default for Ledger {
    fn default() -> Self {
        Self::new()
    }
}
