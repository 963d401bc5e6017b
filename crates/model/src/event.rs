//! The permanent record: one event for everything that the ledger decided.
//!
//! An event names accounts and assets in full and carries the balances that it left, so it can be
//! read alone, and every index can be made again from the events.

use std::borrow::Borrow;
use std::fmt;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Action, Amount, Applied, Code, Command, Operation, Problem, Time};

/// An event's place in the ledger, from 1. Remembered refusals and documents take a place too.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Sequence(pub u64);

impl Sequence {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl fmt::Display for Sequence {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// An event as the rules make it. It borrows its command, which is too large to move about.
pub type NewEvent<'a> = Event<'a, &'a Command<'a>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event<'a, C = Command<'a>> {
    /// Not stored: it follows from the event's position.
    #[serde(skip)]
    pub sequence: Sequence,
    pub booked_at: Time,
    /// The name of the token or job that sent the command.
    pub sender: &'a str,
    /// `None` when a hold reached its deadline.
    pub command: Option<C>,
    #[serde(borrow)]
    pub refusal: Option<Refusal<'a>>,
    #[serde(borrow)]
    pub movements: SmallVec<[Movement<'a>; 1]>,
    #[serde(borrow)]
    pub notes: Vec<Note<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal<'a> {
    pub code: Code,
    pub message: &'a str,
}

/// One amount that was paid, frozen or released.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Movement<'a> {
    /// Which of [`Operation::steps`] caused it. In a reversal, the step being undone.
    pub step: u16,
    pub effect: Effect,
    pub asset: &'a str,
    pub scale: u8,
    /// Above zero, but for a [`Effect::Extend`] that only moves a deadline.
    pub amount: Amount,
    /// The payer, or the owner of the hold.
    #[serde(borrow)]
    pub from: Position<'a>,
    /// The payee, for [`Effect::Pay`] and [`Effect::Settle`].
    #[serde(borrow)]
    pub to: Option<Position<'a>>,
    /// The hold as this left it, for all but [`Effect::Pay`].
    #[serde(borrow)]
    pub hold: Option<HoldRecord<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    /// From the payer's `available` to the payee's.
    Pay,
    /// From `available` into a new hold.
    Freeze,
    /// From `available` into an open hold.
    Extend,
    /// From a hold to the payee's `available`.
    Settle,
    /// From a hold back to `available`.
    Release,
}

/// A balance as a movement left it. The payer's is taken before the payee is credited.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Position<'a> {
    pub account: &'a str,
    pub total: Amount,
    pub frozen: Amount,
    /// How many operations have changed this balance.
    pub version: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HoldRecord<'a> {
    pub id: &'a str,
    /// All that was ever frozen under it.
    pub amount: Amount,
    pub settled: Amount,
    pub released: Amount,
    pub expires_at: Option<Time>,
    pub state: HoldState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HoldState {
    Open,
    Closed,
    Expired,
}

/// What an event decided besides its movements.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Note<'a> {
    /// This hold was cancelled before it was frozen.
    HoldUnknown(&'a str),
    /// A deposit opened this account.
    Opened(&'a str),
    /// The scale of the operation's asset, where no movement gives it.
    Scale(u8),
    /// The `record` row of that event no longer stands.
    Replaces(Sequence),
    /// An earlier event has [`Note::HoldUnknown`] for the hold that this one cancels. The hold's id
    /// does not lead here, or each further cancel would have to read all those before it.
    HoldStillUnknown,
}

/// What a past event can be found by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key<'a> {
    /// An operation's or a hold's id. It leads to the events that made, refused, cancelled, closed
    /// or reversed it.
    Id(&'a str),
    Record {
        account: &'a str,
        id: &'a str,
    },
    Account(&'a str),
    Asset(&'a str),
}

impl<'a> Operation<'a> {
    /// The keys under which this operation is a duplicate when it comes again.
    #[inline]
    pub fn keys(&self) -> impl Iterator<Item = Key<'a>> + use<'a> {
        let id = (!self.id.is_empty()).then_some(Key::Id(self.id));
        let keys = match self.action {
            Action::DefineAsset { asset, .. } => [id, Some(Key::Asset(asset))],
            Action::OpenAccount { account, .. } => [id, Some(Key::Account(account))],
            Action::Record { account, .. } => [Some(Key::Record { account, id: self.id }), None],
            _ => [id, None],
        };
        keys.into_iter().flatten()
    }
}

impl<'a, C: Borrow<Command<'a>>> Event<'a, C> {
    #[inline]
    pub fn operation(&self) -> Option<&Operation<'a>> {
        self.command.as_ref()?.borrow().operation()
    }

    /// The result that the sender was given.
    pub fn outcome(&self) -> Result<Applied, Problem> {
        if let Some(Refusal { code, message }) = self.refusal {
            return Err(Problem::new(code, message));
        }
        let is_unknown = |note: &_| matches!(note, Note::HoldUnknown(_) | Note::HoldStillUnknown);
        let hold_unknown = self.notes.iter().any(is_unknown);
        Ok(Applied { sequence: self.sequence, hold_unknown })
    }

    /// The id of the operation that this one undid.
    #[inline]
    pub fn reverses(&self) -> Option<&'a str> {
        match self.operation()?.action {
            Action::Reverse { of } if self.refusal.is_none() => Some(of),
            _ => None,
        }
    }

    /// The scale of the asset that a step moved or named, if the ledger got as far as knowing it.
    pub fn scale(&self, step: u16) -> Option<u8> {
        let moved = self.movements.iter().find(|movement| movement.step == step);
        moved.map(|movement| movement.scale).or_else(|| {
            self.notes.iter().find_map(|note| match note {
                Note::Scale(scale) => Some(*scale),
                _ => None,
            })
        })
    }

    /// When a step happened: its `at`, or else when it was booked.
    pub fn at(&self, step: u16) -> Time {
        let at = self.operation().and_then(|operation| operation.step_details(step).at);
        at.unwrap_or(self.booked_at)
    }

    /// Visits the keys that must lead to this event. One may come twice.
    #[inline]
    pub fn visit_keys(&self, mut visit: impl FnMut(Key<'a>)) {
        let mut own_id = "";
        if let Some(operation) = self.operation() {
            own_id = operation.id;
            operation.keys().for_each(&mut visit);
        }
        if let Some(of) = self.reverses() {
            visit(Key::Id(of));
        }
        for movement in &self.movements {
            if let Some(hold) = &movement.hold
                && (movement.effect == Effect::Freeze || hold.state != HoldState::Open)
                && hold.id != own_id
            {
                visit(Key::Id(hold.id));
            }
        }
        for note in &self.notes {
            if let Note::HoldUnknown(id) = note {
                visit(Key::Id(id));
            }
        }
    }
}

/// An event in its stored form, which owns its bytes and is known to decode.
#[derive(Clone, Debug)]
pub struct EventBytes {
    sequence: Sequence,
    bytes: Box<[u8]>,
}

impl EventBytes {
    pub fn of(event: &Event<'_>) -> Self {
        Self::encode(event)
    }

    pub fn of_new(event: &NewEvent<'_>) -> Self {
        Self::encode(event)
    }

    fn encode(event: &Event<'_, impl Serialize>) -> Self {
        let mut bytes = Vec::with_capacity(256);
        crate::encode(event, &mut bytes);
        Self { sequence: event.sequence, bytes: bytes.into() }
    }

    pub fn sequence(&self) -> Sequence {
        self.sequence
    }

    pub fn event(&self) -> Event<'_> {
        Event::decode(self.sequence, &self.bytes).expect("an encoded event decodes")
    }
}

impl<'a> Event<'a> {
    pub fn decode(sequence: Sequence, bytes: &'a [u8]) -> postcard::Result<Self> {
        let mut event: Self = postcard::from_bytes(bytes)?;
        event.sequence = sequence;
        Ok(event)
    }
}

impl Movement<'_> {
    /// What it added to the total and to the frozen part of the balance `from`.
    #[inline]
    pub fn change_of_from(&self) -> (Amount, Amount) {
        self.effect.change_of_from(self.amount)
    }
}

impl Effect {
    /// What moving `amount` adds to the total and to the frozen part of the balance it comes from.
    #[inline]
    pub fn change_of_from(self, amount: Amount) -> (Amount, Amount) {
        match self {
            Self::Pay => (-amount, Amount::ZERO),
            Self::Freeze | Self::Extend => (Amount::ZERO, amount),
            Self::Settle => (-amount, -amount),
            Self::Release => (Amount::ZERO, -amount),
        }
    }
}

impl Position<'_> {
    pub fn available(&self) -> Amount {
        self.total - self.frozen
    }
}

impl HoldRecord<'_> {
    pub fn remaining(&self) -> Amount {
        self.amount - self.settled - self.released
    }
}

impl HoldState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Closed => "closed",
            Self::Expired => "expired",
        }
    }
}
