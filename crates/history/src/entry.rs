//! A row as callers see it: its posting, and what its event adds.

use jiff::Timestamp;
use model::{Action, Amount, Decimal, Details, Event, Lane, Money, Sequence};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::Source;
use crate::scope::Row;

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = HistoryEntry))]
pub struct Entry {
    /// The operation's id; for an expiry, the hold's.
    pub id: String,
    /// The operation's `op`, or `expire`.
    pub op: &'static str,
    #[cfg_attr(feature = "openapi", schema(value_type = u64))]
    pub sequence: Sequence,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub at: Timestamp,
    pub account: String,
    pub asset: String,
    /// What it added to `total`; for a freeze or a release, to `available`.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub amount: Money,
    /// The `total` that booking it left, or the balance that an imported row supplied.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub balance: Option<Money>,
    pub counterparty: Option<String>,
    pub kind: Option<String>,
    pub memo: Option<String>,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub metadata: Option<Box<RawValue>>,
    pub source: Source,
    /// The account's own hold that the row froze, released or settled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<String>,
    /// It is a freeze or a release, and left `total` as it was.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub held: bool,
}

/// What an event says of one of its rows.
pub(crate) struct Facts<'a> {
    pub id: &'a str,
    pub op: &'static str,
    pub details: Details<'a>,
    pub counterparty: Option<&'a str>,
    hold: Option<&'a str>,
    balance: Balance,
}

#[derive(Clone, Copy)]
enum Balance {
    Booked(Amount),
    Supplied(Option<Decimal>),
}

impl<'a> Facts<'a> {
    pub fn of(event: &Event<'a>, leg: u64) -> Self {
        let operation = event.operation();
        let op = operation.map_or("expire", |operation| operation.action.name());
        if let Some(operation) = operation
            && let Action::Record { row: Some(row), .. } = operation.action
        {
            let (id, details, balance) =
                (operation.id, operation.details, Balance::Supplied(row.balance));
            return Self { id, op, details, counterparty: row.counterparty, hold: None, balance };
        }
        let movement = &event.movements[(leg / 2) as usize];
        let hold = movement.hold.map(|hold| hold.id);
        let (own, other, own_hold) = match movement.to {
            Some(payee) if leg % 2 == 1 => (payee, Some(movement.from), None),
            payee => (movement.from, payee, hold),
        };
        Self {
            id: operation.map(|operation| operation.id).or(hold).unwrap_or_default(),
            op,
            details: operation
                .map(|operation| operation.step_details(movement.step))
                .unwrap_or_default(),
            counterparty: other.map(|other| other.account),
            hold: own_hold,
            balance: Balance::Booked(own.total),
        }
    }

    pub fn balance(&self, scale: u8) -> Option<Amount> {
        match self.balance {
            Balance::Booked(total) => Some(total),
            Balance::Supplied(balance) => {
                Some(balance?.to_amount(scale).expect("the ledger checked it against the scale"))
            }
        }
    }
}

impl Entry {
    pub(crate) fn new(row: &Row<'_>, facts: &Facts<'_>) -> Self {
        let (names, details) = (&row.book.names, facts.details);
        let json =
            |text: &str| RawValue::from_string(text.into()).expect("stored metadata is JSON");
        Self {
            id: facts.id.into(),
            op: facts.op,
            sequence: row.posting.sequence,
            at: row.posting.at.to_timestamp(),
            account: names.account.as_str().into(),
            asset: names.asset.as_str().into(),
            amount: row.posting.amount.at_scale(names.scale),
            balance: facts.balance(names.scale).map(|balance| balance.at_scale(names.scale)),
            counterparty: facts.counterparty.map(Into::into),
            kind: details.kind.map(Into::into),
            memo: details.memo.map(Into::into),
            metadata: details.metadata.map(json),
            source: Source::of(row.lane),
            hold: facts.hold.map(Into::into),
            held: row.lane == Lane::Held,
        }
    }
}
