//! What one ledger's events say that it owes to another.
//!
//! Two sorts of event make a [`Parcel`]: a payment into the other ledger's channel, and the refusal
//! of a payment that came from there, which must go back. The courier and the audit both read them
//! here, so they cannot disagree about what is on its way.

use std::ops::{ControlFlow, RangeInclusive};

use engine::{Engine, View};
use jiff::Timestamp;
use model::{
    Action, Code, Command, Commands, Decimal, Details, Event, LEDGER_PREFIX, METADATA_BYTES_MAX,
    NAME_BYTES_MAX, Operation, Problem, Sequence, Time, metadata,
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::map::LEDGER_NAME_BYTES_MAX;
use super::{Member, SplitError, edge};
use crate::documents::digest;

/// The key in an arrival's metadata that names the payer, to whom a refusal sends it back.
const PAYER: &str = "clearing_from";
/// The kind of the operation that gives a payer their money back.
const RETURN_KIND: &str = "returned";
const BACK: &str = "back/";
const KEY_BYTES_MAX: usize =
    NAME_BYTES_MAX - LEDGER_PREFIX.len() - LEDGER_NAME_BYTES_MAX - "/".len() - BACK.len();

/// One amount for one account of another ledger.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Parcel {
    /// `STEP/ID` of the payment, after `back/` for its return. It does not depend on a sequence, so
    /// a payment that is sent again to a restored ledger is still the same payment.
    pub key: String,
    pub from: String,
    pub to: String,
    pub asset: String,
    pub amount: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Of a return, why the payment was refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memo: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Box<RawValue>>,
}

/// A return that this ledger has refused, because the payer has closed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Stranded {
    /// The ledger that sent it back.
    pub ledger: String,
    pub sequence: Sequence,
    pub booked_at: Timestamp,
    pub error: String,
    pub payment: Parcel,
}

pub(super) enum Found {
    Owed(Parcel),
    Stranded(Stranded),
}

impl Member {
    /// The id under which a parcel from this ledger is booked.
    pub(super) fn id_of(&self, key: &str) -> String {
        format!("{}/{key}", self.channel)
    }
}

impl Parcel {
    pub fn is_return(&self) -> bool {
        self.key.starts_with(BACK)
    }

    pub fn key_of_return(&self) -> String {
        format!("{BACK}{}", self.key)
    }

    pub fn amount(&self) -> Result<Decimal, Problem> {
        self.amount.parse().map_err(|error| Problem::of_amount("amount", &self.amount, error))
    }

    /// About what it takes as JSON.
    pub fn bytes(&self) -> usize {
        let metadata = self.metadata.as_ref().map_or(0, |it| it.get().len());
        let memo = self.memo.as_ref().map_or(0, String::len);
        100 + self.key.len() + self.from.len() + self.to.len() + memo + metadata
    }

    /// Hands `push` the operation that books it.
    ///
    /// That is a `transfer` from the sender's channel and not a `deposit`, whose refusal the ledger
    /// would forget: a payment that has been refused once must be refused for ever.
    pub fn book(
        &self,
        sender: &Member,
        commands: &mut Commands,
        push: fn(&mut Commands, &Operation<'_>) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let own = self.metadata.as_deref().map(RawValue::get);
        let mut metadata = edge::with_entry(own, PAYER, &self.from);
        if metadata.len() > METADATA_BYTES_MAX {
            metadata = edge::with_entry(None, PAYER, &self.from);
        }
        let (from, to, asset, amount) = (&*sender.channel, &*self.to, &*self.asset, self.amount()?);
        let (kind, memo) = (self.kind.as_deref(), self.memo.as_deref());
        let operation = Operation {
            id: &sender.id_of(&self.key),
            action: Action::Transfer { from, to, asset, amount, if_version: None },
            details: Details { at: self.at, kind, memo, metadata: Some(&metadata) },
        };
        push(commands, &operation)
    }
}

/// Visits what the events in `range` hold for `other`, until `visit` breaks at an event's end.
/// Returns the last event that was looked at.
///
/// `rewound_at` is when this ledger last accepted that `other` had lost some of its past. It may
/// then have forgotten refusals, so what it had sent back by then is not owed to it again.
pub(super) fn scan(
    (engine, view): (&Engine, &View),
    other: &Member,
    range: RangeInclusive<Sequence>,
    rewound_at: Sequence,
    mut visit: impl FnMut(&Event<'_>, Found) -> Result<ControlFlow<()>, SplitError>,
) -> Result<Sequence, SplitError> {
    let (mut last, mut failed) = (Sequence(range.start().0 - 1), None);
    let mut take = |event: &Event<'_>, found| match &found {
        Found::Owed(parcel) if event.sequence <= rewound_at && !parcel.is_return() => {
            let back = engine.operation(&other.id_of(&parcel.key_of_return()))?;
            let had_come_back = back.is_some_and(|back| {
                let back = back.event.event();
                back.sequence <= rewound_at || matches!(back.command, Some(Command::Retry(_)))
            });
            if had_come_back { Ok(ControlFlow::Continue(())) } else { visit(event, found) }
        }
        _ => visit(event, found),
    };
    let visited = view.visit_events(last, |event| {
        if event.sequence > *range.end() {
            return ControlFlow::Break(());
        }
        let mut flow = ControlFlow::Continue(());
        for found in read(event, other) {
            match take(event, found) {
                Ok(ControlFlow::Continue(())) => {}
                Ok(stop) => flow = stop,
                Err(error) => (failed, flow) = (Some(error), ControlFlow::Break(())),
            }
        }
        last = event.sequence;
        flow
    });
    visited.map_err(engine::QueryError::from)?;
    failed.map_or(Ok(last), Err)
}

/// What one event holds for `other`.
pub(super) fn read(event: &Event<'_>, other: &Member) -> Vec<Found> {
    match (&event.command, event.refusal) {
        (Some(command), None) => match command.operation() {
            Some(operation @ Operation { action: Action::Atomic { .. }, .. }) => {
                payments(event, operation, other)
            }
            _ => Vec::new(),
        },
        // A retry that is refused is not news: its case is open.
        (Some(Command::Operation(operation)), Some(refusal)) => {
            refused(event, operation, refusal.code, refusal.message, other).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

fn payments(event: &Event<'_>, operation: &Operation<'_>, other: &Member) -> Vec<Found> {
    let (mut legs, mut found) = (None, Vec::new());
    for paid in &event.movements {
        if paid.to.is_none_or(|to| to.account != other.channel) {
            continue;
        }
        let legs = legs.get_or_insert_with(|| edge::legs(operation));
        let Ok(leg) = legs.binary_search_by_key(&paid.step, |(step, _)| *step) else { continue };
        let mut key = format!("{}/{}", paid.step, operation.id);
        if key.len() > KEY_BYTES_MAX {
            key = format!("{}#{}", paid.step, digest(&[operation.id]));
        }
        let Details { at, kind, memo, metadata } = operation.step_details(paid.step);
        found.push(Found::Owed(Parcel {
            key,
            from: paid.from.account.into(),
            to: legs[leg].1.into(),
            asset: paid.asset.into(),
            amount: paid.amount.at_scale(paid.scale).to_string(),
            at,
            kind: kind.map(Into::into),
            memo: memo.map(Into::into),
            metadata: metadata.and_then(|json| RawValue::from_string(json.into()).ok()),
        }));
    }
    found
}

fn refused(
    event: &Event<'_>,
    operation: &Operation<'_>,
    code: Code,
    message: &str,
    other: &Member,
) -> Option<Found> {
    let key = operation.id.strip_prefix(&other.channel)?.strip_prefix('/')?.to_owned();
    let Action::Transfer { to, asset, amount, .. } = operation.action else { return None };
    let from = metadata::text(metadata::get(operation.details.metadata?, PAYER)?).into_owned();
    let at_scale = |scale| Some(amount.to_amount(scale).ok()?.at_scale(scale).to_string());
    let mut parcel = Parcel {
        key,
        from,
        to: to.into(),
        asset: asset.into(),
        amount: event.scale(0).and_then(at_scale).unwrap_or_else(|| amount.to_string()),
        at: None,
        kind: Some(RETURN_KIND.into()),
        memo: operation.details.memo.map(Into::into),
        metadata: None,
    };
    let error = format!("{}: {message}", code.name());
    if parcel.is_return() {
        let (ledger, booked_at) = (other.name.clone(), event.booked_at.to_timestamp());
        let sequence = event.sequence;
        return Some(Found::Stranded(Stranded {
            ledger,
            sequence,
            booked_at,
            error,
            payment: parcel,
        }));
    }
    std::mem::swap(&mut parcel.from, &mut parcel.to);
    Some(Found::Owed(Parcel { key: parcel.key_of_return(), memo: Some(error), ..parcel }))
}
