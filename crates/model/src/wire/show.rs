//! From an operation back to its fields.

use serde::ser::{Error, Serialize, SerializeMap, Serializer};
use serde_json::value::RawValue;

use super::Field as F;
use crate::{Action, Deadline, Decimal, Event, Operation, Release, Time};

/// The value of one field of an operation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Text(&'a str),
    Decimal(Decimal),
    Count(u64),
    /// Flags are only shown when set.
    True,
    Time(Time),
    Names(&'a [&'a str]),
    Json(&'a str),
    Steps(&'a [Operation<'a>]),
}

/// Visits each field that the operation has, always in the same order.
pub fn visit_fields<'a>(operation: &'a Operation<'a>, mut visit: impl FnMut(F, Value<'a>)) {
    let mut show = |fields: &[(F, Option<Value<'a>>)]| {
        for (field, value) in fields {
            if let Some(value) = value {
                visit(*field, *value);
            }
        }
    };
    let text = |text| Some(Value::Text(text));
    let decimal = |decimal| Some(Value::Decimal(decimal));
    let flag = |set: bool| set.then_some(Value::True);
    let version = |version: Option<u64>| (F::IfVersion, version.map(Value::Count));
    let until = |deadline| match deadline {
        Some(Deadline::At(time)) => (F::ExpiresAt, Some(Value::Time(time))),
        Some(Deadline::AfterSeconds(seconds)) => (F::TtlSeconds, Some(Value::Count(seconds))),
        None => (F::ExpiresAt, None),
    };
    let money = |field, account, asset, amount| {
        [(field, text(account)), (F::Asset, text(asset)), (F::Amount, decimal(amount))]
    };

    let Operation { id, action, details } = operation;
    show(&[
        (F::Op, text(action.name())),
        (F::Id, text(id).filter(|_| !id.is_empty())),
        (F::Reference, operation.payment().and_then(|(_, reference)| text(reference))),
    ]);
    match *action {
        Action::DefineAsset { asset, scale } => {
            show(&[(F::Asset, text(asset)), (F::Scale, Some(Value::Count(scale.into())))]);
        }
        Action::OpenAccount { account, ref customers, channel, open_on_deposit } => show(&[
            (F::Account, text(account)),
            (F::Customer, (!customers.is_empty()).then_some(Value::Names(customers))),
            (F::Channel, flag(channel)),
            (F::OpenOnDeposit, flag(open_on_deposit)),
        ]),
        Action::UpdateAccount { account, status, ref customers } => show(&[
            (F::Account, text(account)),
            (F::Status, status.and_then(|status| text(status.name()))),
            (F::Customer, customers.as_deref().map(Value::Names)),
        ]),
        Action::UpdateCustomer { customer } => show(&[(F::Customer, text(customer))]),
        Action::SetOverdraft { account, asset, limit } => {
            show(&[
                (F::Account, text(account)),
                (F::Asset, text(asset)),
                (F::Limit, decimal(limit)),
            ]);
        }
        Action::Deposit { account, asset, amount, channel } => {
            show(&money(F::Account, account, asset, amount));
            show(&[(F::Channel, channel.and_then(text))]);
        }
        Action::Withdraw { account, asset, amount, channel, if_version } => {
            show(&money(F::Account, account, asset, amount));
            show(&[(F::Channel, channel.and_then(text)), version(if_version)]);
        }
        Action::Transfer { from, to, asset, amount, if_version } => {
            show(&[(F::From, text(from))]);
            show(&money(F::To, to, asset, amount));
            show(&[version(if_version)]);
        }
        Action::Freeze { account, asset, amount, deadline, if_version } => {
            show(&money(F::Account, account, asset, amount));
            show(&[until(deadline), version(if_version)]);
        }
        Action::Extend { hold, amount, deadline } => {
            show(&[(F::Hold, text(hold)), (F::Amount, amount.and_then(decimal)), until(deadline)]);
        }
        Action::Settle { hold, to, amount, last, spent, payment: _ } => show(&[
            (F::Hold, text(hold)),
            (F::To, text(to)),
            (F::Amount, decimal(amount)),
            (F::Final, flag(last)),
            (F::Spent, spent.and_then(decimal)),
        ]),
        Action::Unfreeze { hold, release } => show(&[
            (F::Hold, text(hold)),
            match release {
                Release::All => (F::Amount, None),
                Release::Amount(amount) => (F::Amount, decimal(amount)),
                Release::AboveSpent(spent) => (F::Spent, decimal(spent)),
            },
        ]),
        Action::Atomic { ref steps } => show(&[(F::Steps, Some(Value::Steps(steps)))]),
        Action::Reverse { of } => show(&[(F::Of, text(of))]),
        Action::Record { account, revision, row } => show(&[
            (F::Account, text(account)),
            (F::Revision, Some(Value::Count(revision))),
            (F::Deleted, flag(row.is_none())),
            (F::Asset, row.and_then(|row| text(row.asset))),
            (F::Amount, row.and_then(|row| decimal(row.amount))),
            (F::Counterparty, row.and_then(|row| text(row.counterparty?))),
            (F::Balance, row.and_then(|row| decimal(row.balance?))),
        ]),
    }
    show(&[
        (F::At, details.at.map(Value::Time)),
        (F::Kind, details.kind.and_then(text)),
        (F::Memo, details.memo.and_then(text)),
        (F::Metadata, details.metadata.map(Value::Json)),
    ]);
}

/// Serialises as the JSON object that would send the operation again.
#[derive(Clone, Copy)]
pub struct OperationJson<'a> {
    operation: &'a Operation<'a>,
    event: Option<&'a dyn Scales>,
    step: u16,
}

/// Hides the lifetime of an [`Event`], which cannot be shortened to that of a borrow of it.
trait Scales: Sync {
    fn scale(&self, step: u16) -> Option<u8>;
}

impl Scales for Event<'_> {
    fn scale(&self, step: u16) -> Option<u8> {
        Event::scale(self, step)
    }
}

impl<'a> OperationJson<'a> {
    pub fn new(operation: &'a Operation<'a>) -> Self {
        Self { operation, event: None, step: 0 }
    }

    /// An event's operation, with its amounts at their assets' scales.
    pub fn of(event: &'a Event<'_>) -> Option<Self> {
        Some(Self { operation: event.operation()?, event: Some(event), step: 0 })
    }

    fn entry<M: SerializeMap>(
        &self,
        map: &mut M,
        name: &str,
        value: Value<'a>,
    ) -> Result<(), M::Error> {
        match value {
            Value::Text(text) | Value::Names(&[text]) => map.serialize_entry(name, text),
            Value::Names(names) => map.serialize_entry(name, names),
            Value::Count(count) => map.serialize_entry(name, &count),
            Value::True => map.serialize_entry(name, &true),
            Value::Time(time) => map.serialize_entry(name, &time.to_timestamp()),
            Value::Decimal(decimal) => {
                let scale = self.event.and_then(|event| event.scale(self.step));
                match scale.and_then(|scale| Some(decimal.to_amount(scale).ok()?.at_scale(scale))) {
                    Some(money) => map.serialize_entry(name, &money),
                    None => map.serialize_entry(name, &format_args!("{decimal}")),
                }
            }
            Value::Json(json) => {
                let raw: &RawValue = serde_json::from_str(json).map_err(M::Error::custom)?;
                map.serialize_entry(name, raw)
            }
            Value::Steps(steps) => {
                let json = |(step, operation)| Self { operation, event: self.event, step };
                map.serialize_entry(name, &(0..).zip(steps).map(json).collect::<Vec<_>>())
            }
        }
    }
}

impl Serialize for OperationJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        let mut written = Ok(());
        visit_fields(self.operation, |field, value| {
            if written.is_ok() {
                written = self.entry(&mut map, field.name(), value);
            }
        });
        written.and_then(|()| map.end())
    }
}
