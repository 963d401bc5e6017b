//! One row of history as a document.

use connect::dialect::mongodb::exact_decimal;
use history::{Entry, Position, Source, lower_case};
use model::{Money, Sequence, Time};
use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, Bson, DateTime, Decimal128};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::error::{Result, damaged};
use crate::layout::ROWS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Lane {
    Recorded,
    Booked,
    /// Freezes and releases.
    Held,
    /// No row, but what is left of a deleted record, so that no older revision can come back.
    Deleted,
}

impl From<Lane> for Bson {
    fn from(lane: Lane) -> Self {
        mongodb::bson::serialize_to_bson(&lane).expect("a lane is its name")
    }
}

impl Lane {
    pub fn source(self) -> Source {
        match self {
            Self::Booked | Self::Held => Source::Ledger,
            Self::Recorded | Self::Deleted => Source::Imported,
        }
    }
}

/// A [`Position`] whose `sequence` is a tick, as bytes that MongoDB sorts in the same order. With
/// one field for all three parts, a period and what follows a cursor are both one range of an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "Binary", try_from = "Binary")]
pub struct Place(pub Position);

const SIGN: u64 = 1 << 63;

impl Place {
    /// Before every row of that time, since no tick is zero.
    pub fn before(at: Time) -> Self {
        Self(Position { at, sequence: Sequence(0), leg: 0 })
    }
}

impl From<Place> for Binary {
    fn from(Place(Position { at, sequence, leg }): Place) -> Self {
        let parts = [at.0.cast_unsigned() ^ SIGN, sequence.0, leg].map(u64::to_be_bytes);
        Self { subtype: BinarySubtype::Generic, bytes: parts.concat() }
    }
}

impl From<Place> for Bson {
    fn from(place: Place) -> Self {
        Self::Binary(place.into())
    }
}

impl TryFrom<Binary> for Place {
    type Error = &'static str;

    fn try_from(binary: Binary) -> Result<Self, Self::Error> {
        let (&[at, tick, leg], []) = binary.bytes.as_chunks() else {
            return Err("an _id has 24 bytes");
        };
        let [at, tick, leg] = [at, tick, leg].map(u64::from_be_bytes);
        Ok(Self(Position { at: Time((at ^ SIGN).cast_signed()), sequence: Sequence(tick), leg }))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    #[serde(rename = "_id")]
    pub place: Place,
    pub account: String,
    /// For the shard key and for people. `place` has the microseconds.
    pub at: DateTime,
    pub lane: Lane,
    pub tick: i64,
    /// The tick that replaced or deleted it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<i64>,
    /// A [`record_key`] while the row stands, or an [`operation_key`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<i64>,
    pub id: String,
    pub op: String,
    /// The ledger's, for a row that came through it. Otherwise the tick.
    pub sequence: i64,
    /// A record's. It uses all 64 bits, so the highest are stored as negative numbers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<i64>,
    pub asset: String,
    pub scale: u8,
    pub amount: Decimal128,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub balance: Option<Decimal128>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counterparty: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memo: Option<String>,
    /// The memo as it is searched, if that differs. MongoDB's own lower case knows only ASCII.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folded: Option<String>,
    /// JSON text, so that no key of a user's is ever a field's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<String>,
}

/// Two records may share one, so whoever finds a row by it compares the names.
pub fn record_key(account: &str, id: &str) -> i64 {
    // No name has a control character.
    let hash = blake3::Hasher::new()
        .update(account.as_bytes())
        .update(b"\0")
        .update(id.as_bytes())
        .finalize();
    i64::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
}

pub fn operation_key(id: &str) -> i64 {
    record_key("", id)
}

pub fn date(time: Time) -> DateTime {
    DateTime::from_millis(time.0.div_euclid(1_000))
}

/// For an amount, or a part of a sum. Either has at most 34 digits.
pub fn decimal(number: impl ToString) -> Decimal128 {
    number.to_string().parse().expect("34 digits fit")
}

/// `None` if it has more digits than an amount of this scale can.
pub fn money(stored: Decimal128, scale: u8) -> Option<Money> {
    Some(exact_decimal(stored)?.to_amount(scale).ok()?.at_scale(scale))
}

impl Row {
    pub fn new(entry: Entry, tick: i64, leg: u64) -> Self {
        let (lane, key) = match entry.source {
            Source::Imported => (Lane::Recorded, record_key(&entry.account, &entry.id)),
            Source::Ledger if entry.held => (Lane::Held, operation_key(&entry.id)),
            Source::Ledger => (Lane::Booked, operation_key(&entry.id)),
        };
        let at = Time::from(entry.at);
        let folded = entry.memo.as_deref().map(lower_case);
        Self {
            place: Place(Position { at, sequence: Sequence(tick.cast_unsigned()), leg }),
            account: entry.account,
            at: date(at),
            lane,
            tick,
            until: None,
            key: Some(key),
            id: entry.id,
            op: entry.op.into_owned(),
            sequence: entry.sequence.0.cast_signed(),
            revision: None,
            asset: entry.asset,
            scale: entry.amount.scale,
            amount: decimal(entry.amount),
            balance: entry.balance.map(decimal),
            counterparty: entry.counterparty,
            kind: entry.kind,
            folded: folded.filter(|folded| Some(folded) != entry.memo.as_ref()),
            memo: entry.memo,
            metadata: entry.metadata.map(|json| json.get().into()),
            hold: entry.hold,
        }
    }

    /// What stands for a record that was deleted at `at`.
    pub fn deleted(account: &str, id: &str, at: Time, sequence: Sequence, tick: i64) -> Self {
        let entry = Entry {
            id: id.into(),
            op: "record".into(),
            sequence,
            at: at.to_timestamp(),
            account: account.into(),
            asset: String::new(),
            amount: model::Amount::ZERO.at_scale(0),
            balance: None,
            counterparty: None,
            kind: None,
            memo: None,
            metadata: None,
            source: Source::Imported,
            hold: None,
            held: false,
        };
        Self { lane: Lane::Deleted, ..Self::new(entry, tick, 0) }
    }

    pub fn time(&self) -> Time {
        self.place.0.at
    }

    pub fn revision(&self) -> u64 {
        self.revision.unwrap_or(0).cast_unsigned()
    }

    pub fn amount(&self) -> Result<Money> {
        self.money(self.amount)
    }

    pub fn balance(&self) -> Result<Option<Money>> {
        self.balance.map(|balance| self.money(balance)).transpose()
    }

    fn money(&self, stored: Decimal128) -> Result<Money> {
        let unfit = || damaged(ROWS, format!("{stored} in the row {:?} is no amount", self.id));
        money(stored, self.scale).ok_or_else(unfit)
    }

    pub fn into_entry(self) -> Result<Entry> {
        let (at, amount, balance) = (self.time().to_timestamp(), self.amount()?, self.balance()?);
        let metadata = self.metadata.map(RawValue::from_string).transpose();
        Ok(Entry {
            id: self.id,
            op: self.op.into(),
            sequence: Sequence(self.sequence.cast_unsigned()),
            at,
            account: self.account,
            asset: self.asset,
            amount,
            balance,
            counterparty: self.counterparty,
            kind: self.kind,
            memo: self.memo,
            metadata: metadata.map_err(|error| damaged(ROWS, error))?,
            source: self.lane.source(),
            hold: self.hold,
            held: self.lane == Lane::Held,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_of_places_sort_as_places_do_and_come_back() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut place = || {
            let at = Time(random.i64(..) >> random.u32(..64));
            Place(Position { at, sequence: Sequence(random.u64(..300)), leg: random.u64(..300) })
        };
        for _ in 0..5_000 {
            let (one, other) = (place(), place());
            assert_eq!(Binary::from(one).bytes.cmp(&Binary::from(other).bytes), one.cmp(&other));
            assert_eq!(Place::try_from(Binary::from(one)), Ok(one));
        }
    }
}
