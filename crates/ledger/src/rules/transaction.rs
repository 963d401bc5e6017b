//! Changes that become one event, or are undone together.
//!
//! Every change of a balance goes through [`Transaction::shift`], which takes an amount from one
//! place and puts the same amount in another. That is what keeps each asset's sum at zero.

use model::{
    Amount, Applied, BalanceNumber, Command, Effect, Event, EventBytes, HoldState, Lane, Movement,
    NameNumber, Note, Position, Posting, Problem, Refusal, Sequence, Stream, Time,
};

use crate::state::{Figures, Hold, HoldFigures, HoldSlot};
use crate::{Book, Ledger};

/// Why a transaction ended early.
pub(super) enum Stop<E> {
    Refused(Problem),
    Fault(E),
}

impl<E> From<Problem> for Stop<E> {
    fn from(problem: Problem) -> Self {
        Self::Refused(problem)
    }
}

/// Lists that every transaction uses and leaves empty, kept to save allocating them.
#[derive(Default)]
pub(crate) struct Scratch {
    pub(super) shifts: Vec<Shift>,
    undo: Vec<Undo>,
    pub(super) postings: Vec<(Stream, Posting)>,
}

/// A [`Movement`], with numbers in place of names.
pub(super) struct Shift {
    step: u16,
    pub effect: Effect,
    pub amount: Amount,
    pub from: (BalanceNumber, Figures),
    pub to: Option<(BalanceNumber, Figures)>,
    hold: Option<(HoldSlot, HoldFigures)>,
}

enum Undo {
    Balance(BalanceNumber, Figures),
    Hold(HoldSlot, HoldFigures),
    NewHold(HoldSlot),
}

pub(super) struct Transaction<'t, B> {
    pub ledger: &'t mut Ledger,
    pub book: &'t mut B,
    pub now: Time,
    /// The sequence that the event will have.
    pub sequence: Sequence,
    pub step: u16,
    /// The hold about to be made was cancelled before.
    pub cancelled_early: bool,
    pub unknown_holds: Vec<String>,
    pub hold_still_unknown: bool,
    /// Accounts that a deposit has opened.
    pub opened: Vec<NameNumber>,
    /// The event of the `record` row that this one replaces.
    pub replaced: Option<EventBytes>,
    /// The scale of the asset that the operation names.
    pub scale: Option<u8>,
}

impl<'t, B: Book> Transaction<'t, B> {
    #[inline]
    pub fn new(ledger: &'t mut Ledger, book: &'t mut B, now: Time) -> Self {
        Self {
            sequence: ledger.sequence.next(),
            ledger,
            book,
            now,
            step: 0,
            cancelled_early: false,
            unknown_holds: Vec::new(),
            hold_still_unknown: false,
            opened: Vec::new(),
            replaced: None,
            scale: None,
        }
    }

    /// Makes a hold with nothing in it yet.
    pub fn open_hold(&mut self, id: &str, balance: BalanceNumber) -> HoldSlot {
        let slot = self.ledger.holds.insert(Hold {
            id: id.into(),
            account: self.ledger.accounts.balance(balance).account,
            balance,
            opened_at: self.now,
            order: self.sequence.0 << 10 | u64::from(self.step),
            figures: HoldFigures::EMPTY,
        });
        self.ledger.scratch.undo.push(Undo::NewHold(slot));
        slot
    }

    /// Moves `amount`, and leaves the hold, if there is one, with the figures given.
    #[inline(always)]
    pub fn shift(
        &mut self,
        effect: Effect,
        amount: Amount,
        from: BalanceNumber,
        to: Option<BalanceNumber>,
        hold: Option<(HoldSlot, HoldFigures)>,
    ) -> Result<(), Problem> {
        let (total, frozen) = effect.change_of_from(amount);
        assert_eq!(total, if to.is_some() { -amount } else { Amount::ZERO }, "a movement balances");
        let from = (from, self.change(from, total, frozen)?);
        let to = match to {
            Some(to) => Some((to, self.change(to, amount, Amount::ZERO)?)),
            None => None,
        };
        let ledger = &mut *self.ledger;
        if let Some((slot, figures)) = hold {
            assert!(figures.remaining() >= Amount::ZERO, "no hold gives more than it has");
            if !figures.amount.fits() {
                return Err(ledger.overflow(from.0));
            }
            ledger.scratch.undo.push(Undo::Hold(slot, ledger.holds.get(slot).figures));
            ledger.holds.set(slot, figures);
        }
        ledger.scratch.shifts.push(Shift { step: self.step, effect, amount, from, to, hold });
        Ok(())
    }

    #[inline(always)]
    fn change(
        &mut self,
        number: BalanceNumber,
        total: Amount,
        frozen: Amount,
    ) -> Result<Figures, Problem> {
        let figures = &mut self.ledger.accounts.balance_mut(number).figures;
        if total.is_zero() && frozen.is_zero() {
            return Ok(*figures);
        }
        self.ledger.scratch.undo.push(Undo::Balance(number, *figures));
        figures.total += total;
        figures.frozen += frozen;
        figures.version += u64::from(figures.changed_by != self.sequence);
        figures.changed_by = self.sequence;
        if figures.total.fits() && figures.frozen.fits() && figures.available().fits() {
            Ok(*figures)
        } else {
            Err(self.ledger.overflow(number))
        }
    }

    /// Undoes everything. With a command, the refusal is kept as an event.
    pub fn refuse(self, sender: &str, command: Option<&Command<'_>>, problem: &Problem) {
        let ledger = self.ledger;
        while let Some(undo) = ledger.scratch.undo.pop() {
            match undo {
                Undo::Balance(number, figures) => {
                    ledger.accounts.balance_mut(number).figures = figures
                }
                Undo::Hold(slot, figures) => ledger.holds.set(slot, figures),
                Undo::NewHold(slot) => ledger.holds.remove(slot),
            }
        }
        for account in self.opened {
            ledger.accounts.get_mut(account).status = None;
        }
        ledger.scratch.shifts.clear();
        ledger.scratch.postings.clear();
        let Some(command) = command else { return };
        let is_single = command.operation().is_some_and(|operation| operation.action.is_step());
        let event = Event {
            sequence: self.sequence,
            booked_at: self.now,
            sender,
            command: Some(command),
            refusal: Some(Refusal { code: problem.code, message: &problem.message }),
            movements: Default::default(),
            notes: self.scale.filter(|_| is_single).map(Note::Scale).into_iter().collect(),
        };
        self.book.append(&event, &[]);
        ledger.sequence = self.sequence;
    }

    #[inline(always)]
    pub fn commit(mut self, sender: &str, command: Option<&Command<'_>>) -> Applied {
        self.post(command);
        self.append_event(sender, command);
        let ledger = self.ledger;
        for shift in &ledger.scratch.shifts {
            if let Some((slot, figures)) = &shift.hold
                && figures.state != HoldState::Open
            {
                ledger.holds.remove(*slot);
            }
        }
        ledger.scratch.shifts.clear();
        ledger.scratch.undo.clear();
        ledger.scratch.postings.clear();
        ledger.sequence = self.sequence;
        let hold_unknown = self.hold_still_unknown || !self.unknown_holds.is_empty();
        Applied { sequence: self.sequence, hold_unknown }
    }

    #[inline(always)]
    fn append_event(&mut self, sender: &str, command: Option<&Command<'_>>) {
        let ledger = &*self.ledger;
        let mut event = Event {
            sequence: self.sequence,
            booked_at: self.now,
            sender,
            command,
            refusal: None,
            movements: Default::default(),
            notes: Vec::new(),
        };
        for shift in &ledger.scratch.shifts {
            event.movements.push(ledger.movement(shift));
        }
        for hold in &self.unknown_holds {
            event.notes.push(Note::HoldUnknown(hold));
        }
        if self.hold_still_unknown {
            event.notes.push(Note::HoldStillUnknown);
        }
        for &account in &self.opened {
            event.notes.push(Note::Opened(ledger.accounts.name(account)));
        }
        if let Some(scale) = self.scale.filter(|_| event.movements.is_empty()) {
            event.notes.push(Note::Scale(scale));
        }
        if let Some(replaced) = &self.replaced {
            event.notes.push(Note::Replaces(replaced.sequence()));
        }
        self.book.append(&event, &ledger.scratch.postings);
    }

    /// Makes the history rows of every shift.
    #[inline]
    fn post(&mut self, command: Option<&Command<'_>>) {
        let Ledger { accounts, scratch, .. } = &mut *self.ledger;
        let operation = command.and_then(Command::operation);
        for (index, shift) in (0..).zip(&scratch.shifts) {
            let details =
                operation.map(|operation| operation.step_details(shift.step)).unwrap_or_default();
            let (at, kind) =
                (details.at.unwrap_or(self.now), accounts.intern_optional(details.kind));
            let mut post = |balance, lane, leg, counterparty, amount| {
                let posting =
                    Posting { at, sequence: self.sequence, leg, kind, counterparty, amount };
                scratch.postings.push((Stream::new(balance, lane), posting));
            };
            let (from, (total, frozen)) = (shift.from.0, shift.effect.change_of_from(shift.amount));
            if let Some((to, _)) = shift.to {
                let (payer, payee) = (accounts.balance(from).account, accounts.balance(to).account);
                post(from, Lane::Booked, 2 * index, payee, total);
                post(to, Lane::Booked, 2 * index + 1, payer, shift.amount);
            } else if !frozen.is_zero() {
                post(from, Lane::Held, 2 * index, NameNumber::NONE, -frozen);
            }
        }
    }
}

impl Ledger {
    #[inline(always)]
    fn movement(&self, shift: &Shift) -> Movement<'_> {
        let position = |&(balance, Figures { total, frozen, version, .. }): &_| Position {
            account: self.owner_name(balance),
            total,
            frozen,
            version,
        };
        let asset = self.accounts.balance(shift.from.0).asset;
        Movement {
            step: shift.step,
            effect: shift.effect,
            asset: self.assets.name(asset.0),
            scale: self.scale(asset),
            amount: shift.amount,
            from: position(&shift.from),
            to: shift.to.as_ref().map(position),
            hold: shift
                .hold
                .as_ref()
                .map(|(slot, figures)| figures.record(&self.holds.get(*slot).id)),
        }
    }
}
