//! A row as callers see it: its posting, and what its event adds.

use std::borrow::Cow;

use jiff::Timestamp;
use model::{Action, Amount, Decimal, Details, Event, Lane, Money, Sequence, Time};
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
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub op: Cow<'static, str>,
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

/// What a posting says of its row.
struct Posted<'a> {
    account: &'a str,
    asset: &'a str,
    lane: Lane,
    sequence: Sequence,
    at: Time,
    amount: Money,
}

impl Entry {
    pub(crate) fn new(Row { book, lane, posting }: &Row<'_>, facts: &Facts<'_>) -> Self {
        let (account, asset) = (book.names.account.as_str(), book.names.asset.as_str());
        let (sequence, at) = (posting.sequence, posting.at);
        let amount = posting.amount.at_scale(book.names.scale);
        Self::joining(Posted { account, asset, lane: *lane, sequence, at, amount }, facts)
    }

    /// The rows that an event adds, each with its [leg](crate::Position::leg).
    pub fn all_of(event: &Event<'_>) -> Vec<(u64, Self)> {
        let (sequence, mut entries) = (event.sequence, Vec::new());
        let mut add = |leg, step, lane, account: &str, asset: &str, amount| {
            let posted = Posted { account, asset, lane, sequence, at: event.at(step), amount };
            entries.push((leg, Self::joining(posted, &Facts::of(event, leg))));
        };
        for (index, movement) in (0..).zip(&event.movements) {
            let mut post = |leg, lane, account, amount: Amount| {
                let amount = amount.at_scale(movement.scale);
                add(leg, movement.step, lane, account, movement.asset, amount);
            };
            let (payer, (total, frozen)) = (movement.from.account, movement.change_of_from());
            if let Some(payee) = movement.to {
                post(2 * index, Lane::Booked, payer, total);
                post(2 * index + 1, Lane::Booked, payee.account, movement.amount);
            } else if !frozen.is_zero() {
                post(2 * index, Lane::Held, payer, -frozen);
            }
        }
        if let Some(operation) = event.operation().filter(|_| event.refusal.is_none())
            && let Action::Record { account, row: Some(row), .. } = operation.action
        {
            let scale = event.scale(0).expect("a record's event notes its scale");
            let amount = row.amount.to_amount(scale).expect("the ledger checked it against that");
            add(0, 0, Lane::Recorded, account, row.asset, amount.at_scale(scale));
        }
        entries
    }

    fn joining(posted: Posted<'_>, facts: &Facts<'_>) -> Self {
        let (scale, details) = (posted.amount.scale, facts.details);
        let json =
            |text: &str| RawValue::from_string(text.into()).expect("stored metadata is JSON");
        Self {
            id: facts.id.into(),
            op: facts.op.into(),
            sequence: posted.sequence,
            at: posted.at.to_timestamp(),
            account: posted.account.into(),
            asset: posted.asset.into(),
            amount: posted.amount,
            balance: facts.balance(scale).map(|balance| balance.at_scale(scale)),
            counterparty: facts.counterparty.map(Into::into),
            kind: details.kind.map(Into::into),
            memo: details.memo.map(Into::into),
            metadata: details.metadata.map(json),
            source: Source::of(posted.lane),
            hold: facts.hold.map(Into::into),
            held: posted.lane == Lane::Held,
        }
    }
}
