//! How far a ledger has booked another's events. As with a sink, it is kept at the target and moves
//! in one write with what it covers, so a sender in any doubt need only read it again.

use engine::{Head, QueryError, View};
use ledger::Ledger;
use model::{Commands, Put, Sequence};
use serde::{Deserialize, Serialize};

use super::SplitError;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Cursor {
    /// Everything up to here has been booked.
    pub reach: Head,
    /// The last event that had a parcel. A sender that is restored to after it has lost nothing
    /// that matters here.
    pub last: Head,
}

/// A ledger's document about one other.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Inbox {
    /// `None` until the other ledger has made itself known.
    pub cursor: Option<Cursor>,
    /// This ledger's sequence when the cursor was last put back.
    pub rewound_at: Sequence,
}

fn key(other: &str) -> String {
    format!("split/from/{other}")
}

impl Inbox {
    pub fn read(ledger: &Ledger, other: &str) -> Result<Self, SplitError> {
        let Some(document) = ledger.document(&key(other)) else { return Ok(Self::default()) };
        serde_json::from_str(&document.body).map_err(|_| SplitError::Damaged(key(other)))
    }

    pub fn write(&self, other: &str, commands: &mut Commands) {
        let body = serde_json::to_string(self).expect("a cursor encodes");
        let put = Put { key: &key(other), if_version: None, body: Some(&body) };
        commands.push_put(put).expect("a cursor is small");
    }
}

/// The head at one of the view's sequences.
pub(super) fn head_at(view: &View, sequence: Sequence) -> Result<Head, SplitError> {
    let hash = view.chain(sequence).map_err(QueryError::from)?;
    Ok(Head { sequence, hash: hash.expect("the sequence is the view's own") })
}

impl Cursor {
    /// The event of the ledger `own` after which to go on. It is an error if `other`, who keeps
    /// this cursor, has booked something that is not in that ledger's history.
    pub fn place_in(&self, view: &View, own: &str, other: &str) -> Result<Sequence, SplitError> {
        for head in [self.reach, self.last] {
            if view.chain(head.sequence).map_err(QueryError::from)? == Some(head.hash) {
                return Ok(head.sequence);
            }
        }
        Err(SplitError::Unfit(format!(
            "{other} knows a history of {own}, up to sequence {}, that {own} does not have: {own} \
             was restored from an older backup, or runs on other data. If that is meant, run \
             `tallyhold split rewind {own}` on {other}",
            self.last.sequence
        )))
    }
}
