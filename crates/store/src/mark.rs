//! The last thing that a flush writes: the list of everything that counts.

use std::fmt;

use model::{Sequence, Time};
use serde::{Deserialize, Serialize};

use crate::events::Events;
use crate::ids::Sealed;
use crate::postings::SegmentLabel;
use crate::{Bytes, ChainHash, Shelf, StoreError};

pub(crate) const STATE: &str = "state";
pub(crate) const EVENTS: &str = "events";
pub(crate) const IDS: &str = "ids";
pub(crate) const RECENT_IDS_PREFIX: &str = "ids-after-";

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

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub identity: Identity,
    /// The hash chain depends on where blocks end, so a ledger keeps the size that it began with.
    pub block_bytes: usize,
    pub checkpoint: Checkpoint,
    pub sequence: Sequence,
    pub open_block: Vec<u8>,
    pub generations: Vec<Sealed>,
    /// Where the generation of ids that is still growing starts.
    pub growing_after: Sequence,
    pub segments: Vec<SegmentLabel>,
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
        let lasting = [EVENTS, IDS].map(String::from).into_iter().filter(|_| self.sequence.0 > 0);
        let recent_ids = self.growing_after < self.sequence;
        let recent_ids = recent_ids.then(|| recent_ids_name(self.growing_after));
        lasting.chain(recent_ids).chain(self.segments.iter().map(SegmentLabel::shelf_name))
    }

    /// Whether the shelf `name` is one that comes and goes, and this mark has no use for it.
    pub fn disowns(&self, name: &str) -> bool {
        if name.starts_with(RECENT_IDS_PREFIX) {
            return name != recent_ids_name(self.growing_after);
        }
        name.starts_with(crate::postings::SEGMENT_PREFIX)
            && self.segments.iter().all(|segment| segment.shelf_name() != name)
    }
}
