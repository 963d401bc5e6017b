//! Freezing, and what becomes of frozen money.

use std::time::Duration;

use model::{Amount, Code, Deadline, Decimal, Effect, HoldState, NameNumber, Problem, Time};

use super::refusals::hold_not_open;
use super::{OPEN_HOLDS_MAX, Stop, Transaction};
use crate::state::{AssetNumber, HoldFigures, HoldSlot};
use crate::{Book, Past};

impl<B: Book> Transaction<'_, B> {
    pub(super) fn freeze(
        &mut self,
        id: &str,
        account: NameNumber,
        asset: AssetNumber,
        amount: Amount,
        deadline: Option<Deadline>,
        if_version: Option<u64>,
    ) -> Result<(), Problem> {
        if self.cancelled_early {
            let message = format!("hold {id} was cancelled before this freeze arrived");
            return Err(Problem::new(Code::HoldClosed, message));
        }
        let balance = self.ledger.accounts.intern_balance(account, asset);
        self.check_may_spend(balance, amount, if_version)?;
        if self.ledger.holds.len() >= OPEN_HOLDS_MAX {
            let message = format!("{OPEN_HOLDS_MAX} holds are open, which is the limit");
            return Err(Problem::new(Code::TooManyHolds, message));
        }
        let slot = self.open_hold(id, balance);
        self.fill(Effect::Freeze, slot, amount, deadline)
    }

    pub(super) fn extend(
        &mut self,
        id: &str,
        amount: Decimal,
        deadline: Option<Deadline>,
    ) -> Result<(), Stop<B::Error>> {
        if amount.is_zero() && deadline.is_none() {
            return Ok(());
        }
        let slot = self.usable_hold(id)?;
        let amount = self.in_asset_of(slot, "amount", amount)?;
        if !amount.is_zero() {
            self.check_may_spend(self.ledger.holds.get(slot).balance, amount, None)?;
        }
        Ok(self.fill(Effect::Extend, slot, amount, deadline)?)
    }

    #[inline]
    fn fill(
        &mut self,
        effect: Effect,
        slot: HoldSlot,
        amount: Amount,
        deadline: Option<Deadline>,
    ) -> Result<(), Problem> {
        let hold = self.ledger.holds.get(slot);
        let deadline = match deadline {
            Some(Deadline::At(time)) => time.clamp(Time::MIN, Time::MAX),
            Some(Deadline::AfterSeconds(seconds)) => self.now.after(Duration::from_secs(seconds)),
            None => hold.figures.deadline,
        };
        let figures =
            HoldFigures { amount: hold.figures.amount + amount, deadline, ..hold.figures };
        self.shift(effect, amount, hold.balance, None, Some((slot, figures)))?;
        if deadline <= self.now {
            self.release_rest(slot);
        }
        Ok(())
    }

    pub(super) fn settle(
        &mut self,
        id: &str,
        to: &str,
        amount: Decimal,
        payment: bool,
    ) -> Result<(), Stop<B::Error>> {
        let slot = self.usable_hold(id)?;
        let amount = self.part_of(slot, amount)?;
        let to = if payment { self.ledger.live_channel(to) } else { self.ledger.live_account(to) }?;
        let hold = self.ledger.holds.get(slot);
        let (from, mut figures) = (hold.balance, hold.figures);
        let to = self.ledger.accounts.intern_balance(to, self.ledger.accounts.balance(from).asset);
        figures.settled += amount;
        if figures.remaining().is_zero() {
            figures.state = HoldState::Closed;
        }
        Ok(self.shift(Effect::Settle, amount, from, Some(to), Some((slot, figures)))?)
    }

    pub(super) fn unfreeze(&mut self, id: &str, amount: Decimal) -> Result<(), Stop<B::Error>> {
        let slot = self.usable_hold(id)?;
        let amount = self.part_of(slot, amount)?;
        self.release(slot, amount);
        Ok(())
    }

    /// Ends an order, keeping back only what its fills have yet to take of `spent`.
    pub(super) fn cancel(
        &mut self,
        id: &str,
        spent: Option<Decimal>,
    ) -> Result<(), Stop<B::Error>> {
        let Some(slot) = self.ledger.holds.find(id) else {
            let past = Past::recall(self.book, id).map_err(Stop::Fault)?;
            if past.is_cancelled() {
                self.hold_still_unknown = true;
            } else if past.hold().is_none() {
                self.unknown_holds.push(id.into());
            }
            return Ok(());
        };
        let figures = self.ledger.holds.get(slot).figures;
        // An earlier step has ended it, and a cancel of an ended hold succeeds whatever its `spent`.
        if figures.state != HoldState::Open {
            return Ok(());
        }
        let spent = self.in_asset_of(slot, "spent", spent.unwrap_or(Decimal::ZERO))?;
        let on_its_way = (spent - figures.settled).max(Amount::ZERO);
        self.release(slot, figures.remaining() - on_its_way);
        Ok(())
    }

    /// Gives back `amount` or what is left, whichever is less, if the hold is still open.
    pub(super) fn release_up_to(&mut self, id: &str, amount: Option<Amount>) {
        if let Some(slot) = self.ledger.holds.find(id) {
            let remaining = self.ledger.holds.get(slot).figures.remaining();
            self.release(slot, amount.map_or(remaining, |amount| amount.min(remaining)));
        }
    }

    pub(super) fn release_rest(&mut self, slot: HoldSlot) {
        self.release(slot, self.ledger.holds.get(slot).figures.remaining());
    }

    /// Gives back `amount`, if it is above zero. A hold past its deadline gives back all it has.
    fn release(&mut self, slot: HoldSlot, amount: Amount) {
        let hold = self.ledger.holds.get(slot);
        let mut figures = hold.figures;
        let overdue = figures.deadline <= self.now;
        let amount = if overdue { figures.remaining() } else { amount };
        if amount <= Amount::ZERO {
            return;
        }
        figures.released += amount;
        if figures.remaining().is_zero() {
            figures.state = if overdue { HoldState::Expired } else { HoldState::Closed };
        }
        // `available` only moves toward `total`, and both fit.
        self.shift(Effect::Release, amount, hold.balance, None, Some((slot, figures)))
            .expect("a release cannot overflow");
    }

    /// A hold that is open and within its deadline, whether or not the sweep has reached it.
    #[inline]
    fn usable_hold(&mut self, id: &str) -> Result<HoldSlot, Stop<B::Error>> {
        let Some(slot) = self.ledger.holds.find(id) else {
            let past = Past::recall(self.book, id).map_err(Stop::Fault)?;
            let cancelled = past.is_cancelled() || self.unknown_holds.iter().any(|hold| hold == id);
            let state = past.hold().map(|(_, hold)| hold.state);
            return Err(hold_not_open(id, state.or(cancelled.then_some(HoldState::Closed))).into());
        };
        let figures = &self.ledger.holds.get(slot).figures;
        if figures.state == HoldState::Open && figures.deadline > self.now {
            return Ok(slot);
        }
        Err(hold_not_open(id, Some(figures.state)).into())
    }

    #[inline]
    fn in_asset_of(
        &mut self,
        slot: HoldSlot,
        field: &str,
        value: Decimal,
    ) -> Result<Amount, Problem> {
        let asset = self.ledger.accounts.balance(self.ledger.holds.get(slot).balance).asset;
        self.minor_units(field, value, asset)
    }

    /// `amount` in minor units, if the hold has that much left.
    #[inline]
    fn part_of(&mut self, slot: HoldSlot, amount: Decimal) -> Result<Amount, Problem> {
        let amount = self.in_asset_of(slot, "amount", amount)?;
        let hold = self.ledger.holds.get(slot);
        if amount <= hold.figures.remaining() {
            return Ok(amount);
        }
        let (remaining, asset) = self.ledger.describe(hold.figures.remaining(), hold.balance);
        let needed = self.ledger.describe(amount, hold.balance).0;
        let message = format!("hold {} has {remaining} {asset} left, {needed} needed", hold.id);
        Err(Problem::new(Code::ExceedsHold, message))
    }
}
