//! The last thing that a flush writes: the list of everything that counts.

use std::collections::BTreeSet;
use std::fmt;

use model::{Sequence, Time};
use serde::{Deserialize, Serialize};

use crate::events::Events;
use crate::{Bytes, ChainHash, Index, Shelf, StoreError};

pub(crate) const STATE: &str = "state";
pub(crate) const EVENTS: &str = "events";
const RECENT_IDS_PREFIX: &str = "recent-ids-";

/// It sorts after every key of the ledger's state, on whose shelf it is kept.
pub(crate) const MARK_KEY: &[u8] = b"\xffmark";

pub(crate) fn recent_ids_name(after: Sequence) -> String {
    format!("{RECENT_IDS_PREFIX}{after}")
}

/// Tells one ledger, with its copies, from every other. It prints as 32 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LedgerId(pub [u8; 16]);

impl fmt::Display for LedgerId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:032x}", u128::from_be_bytes(self.0))
    }
}

/// Random bytes that a ledger is given when it is made.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Identity {
    pub ledger: LedgerId,
    /// The key under which ids are hashed.
    pub secret: [u8; 16],
}

/// How far the log had been applied when a flush began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The last batch.
    pub index: u64,
    /// That batch's time.
    pub time: Time,
}

/// How the mark lists a part of an [`Index`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Label {
    pub number: u64,
    /// How many ids or postings it has.
    pub rows: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub identity: Identity,
    /// The hash chain depends on where blocks end, so a ledger keeps the size that it began with.
    pub block_bytes: usize,
    pub checkpoint: Checkpoint,
    pub sequence: Sequence,
    pub open_block: Vec<u8>,
    pub generations: Vec<Label>,
    /// Where the generation of ids that is still growing starts.
    pub growing_after: Sequence,
    pub segments: Vec<Label>,
}

impl Mark {
    pub fn first(identity: Identity, block_bytes: usize) -> Self {
        Self {
            identity,
            block_bytes,
            checkpoint: Checkpoint::default(),
            sequence: Sequence(0),
            open_block: Events::first_block(ChainHash::of(&identity.ledger.0)),
            generations: Vec::new(),
            growing_after: Sequence(0),
            segments: Vec::new(),
        }
    }

    pub fn read(state: &dyn Shelf) -> Result<Option<Self>, StoreError> {
        let parse = |bytes: Bytes| postcard::from_bytes(&bytes);
        let mark = state.get(MARK_KEY)?.map(parse).transpose();
        mark.map_err(|_| state.damaged("its mark cannot be read"))
    }

    /// The shelves that hold something that counts, besides the state's.
    pub fn shelves(&self) -> impl Iterator<Item = String> {
        let events = (self.sequence.0 > 0).then(|| EVENTS.into());
        let recent_ids = self.growing_after < self.sequence;
        let recent_ids = recent_ids.then(|| recent_ids_name(self.growing_after));
        let ids = self.generations.iter().map(|&label| Index::Ids.shelf_name(label));
        let postings = self.segments.iter().map(|&label| Index::Postings.shelf_name(label));
        events.into_iter().chain(recent_ids).chain(ids).chain(postings)
    }

    /// Those of `names` that are shelves which come and go, and for which this mark has no use.
    pub fn disowned<'a>(&self, names: &'a [String]) -> impl Iterator<Item = &'a String> {
        let needed: BTreeSet<_> =
            self.shelves().chain([recent_ids_name(self.growing_after)]).collect();
        let prefixes = Index::ALL.map(Index::shelf_prefix).into_iter().chain([RECENT_IDS_PREFIX]);
        names.iter().filter(move |name| {
            prefixes.clone().any(|prefix| name.starts_with(prefix)) && !needed.contains(*name)
        })
    }

    /// A number that no part of an index has.
    pub fn next_number(&self) -> u64 {
        self.generations.iter().chain(&self.segments).map(|it| it.number + 1).max().unwrap_or(0)
    }
}
