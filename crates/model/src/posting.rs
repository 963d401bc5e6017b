//! The index entries from which history is answered.
//!
//! The ledger numbers every name and every balance as it first meets them. Postings use those
//! numbers, which makes them small and spares the store from looking names up a second time.

use serde::{Deserialize, Serialize};

use crate::{Amount, Sequence, Time};

/// The number of an account, a counterparty or a kind.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct NameNumber(pub u32);

impl NameNumber {
    /// No kind, or no counterparty.
    pub const NONE: Self = Self(0);
}

/// The number of one account's balance in one asset.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct BalanceNumber(pub u32);

/// The sorts of posting that a balance has. Each is kept apart, so a query reads only those it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lane {
    /// Changes of `total`.
    Booked,
    /// Freezes and releases, signed as they change `available`.
    Held,
    /// `record` rows.
    Recorded,
    /// Copies of the `record` rows that were replaced or deleted, to be taken off again.
    Retracted,
}

impl Lane {
    pub const ALL: [Self; 4] = [Self::Booked, Self::Held, Self::Recorded, Self::Retracted];
}

/// One lane of one balance.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Stream(pub u32);

impl Stream {
    #[inline]
    pub fn new(balance: BalanceNumber, lane: Lane) -> Self {
        Self(balance.0 * 4 + lane as u32)
    }

    pub fn lane(self) -> Lane {
        Lane::ALL[self.0 as usize % 4]
    }
}

/// One row of a stream. Rows sort by `at`, then `sequence`, then `leg`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Posting {
    pub at: Time,
    pub sequence: Sequence,
    /// Twice the index of the event's movement, plus one for the payee's side. In
    /// [`Lane::Retracted`], the sequence of the row being taken off.
    pub leg: u64,
    pub kind: NameNumber,
    pub counterparty: NameNumber,
    pub amount: Amount,
}
