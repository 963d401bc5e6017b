//! Where the next page starts.
//!
//! A cursor holds the first page's sequence, so later writes cannot shift the rows, and the place
//! of the last row given, which no other row shares. A checksum over these and the query catches
//! one that was cut short or sent with other filters. It is no secret and grants nothing.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use model::{Posting, Problem, Sequence, Time};
use serde::{Deserialize, Serialize};

use super::Query;
use crate::error::invalid;

/// A row's place in history, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub at: Time,
    pub sequence: Sequence,
    /// Tells apart the rows of one event.
    pub leg: u64,
}

impl From<Posting> for Position {
    fn from(Posting { at, sequence, leg, .. }: Posting) -> Self {
        Self { at, sequence, leg }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub as_of: Sequence,
    pub after: Position,
}

impl Cursor {
    /// The text to give out as `next`.
    pub fn encode(self, query: &Query) -> String {
        let mut bytes = Vec::new();
        model::encode(&(self, self.checksum(query)), &mut bytes);
        URL_SAFE_NO_PAD.encode(bytes)
    }

    pub(super) fn decode(text: &str, query: &Query) -> Result<Self, Problem> {
        let bytes = URL_SAFE_NO_PAD.decode(text).unwrap_or_default();
        match postcard::take_from_bytes::<(Self, [u8; 8])>(&bytes) {
            Ok(((cursor, checksum), [])) if checksum == cursor.checksum(query) => Ok(cursor),
            Ok((_, [])) => Err(invalid(
                "cursor belongs to another query: send it with the same account, filters and order",
            )),
            _ => Err(invalid("cursor is not the `next` of an earlier page")),
        }
    }

    fn checksum(self, query: &Query) -> [u8; 8] {
        let mut bytes = Vec::new();
        model::encode(&(self, &query.subject, &query.filter, query.order), &mut bytes);
        *blake3::hash(&bytes).as_bytes().first_chunk().expect("a hash has 32 bytes")
    }
}
