//! Holds.

use model::{Amount, Code, Deadline, Decimal, Effect, HoldRecord, HoldState, Time};

use super::{Decided, Draft, Hold, Name, fits, require};

impl Hold {
    pub fn remaining(&self) -> i128 {
        self.record.amount.0 - self.record.settled.0 - self.record.released.0
    }

    fn is_overdue(&self, now: Time) -> bool {
        self.record.expires_at.is_some_and(|deadline| deadline <= now)
    }
}

impl Draft<'_> {
    pub(super) fn freeze(
        &mut self,
        id: Name,
        account: Name,
        asset: Name,
        amount: i128,
        deadline: Option<Deadline>,
    ) -> Decided {
        let (none, state) = (Amount(0), HoldState::Open);
        let record =
            HoldRecord { id, amount: none, settled: none, released: none, expires_at: None, state };
        let hold = Hold { account, asset, record };
        self.state.holds.push(hold);
        self.grow(Effect::Freeze, hold, amount, deadline)
    }

    pub(super) fn extend(
        &mut self,
        id: Name,
        amount: Decimal,
        deadline: Option<Deadline>,
    ) -> Decided {
        if amount.is_zero() && deadline.is_none() {
            return Ok(());
        }
        let hold = self.live_hold(id)?;
        let amount = self.state.minor_units(amount, hold.asset)?;
        if amount > 0 {
            self.check_spending(hold.account, hold.asset, amount, None)?;
        }
        self.grow(Effect::Extend, hold, amount, deadline)
    }

    fn grow(
        &mut self,
        effect: Effect,
        mut hold: Hold,
        amount: i128,
        deadline: Option<Deadline>,
    ) -> Decided {
        hold.record.amount.0 += amount;
        hold.record.expires_at = match deadline {
            Some(Deadline::At(time)) => Some(time),
            Some(Deadline::AfterSeconds(seconds)) => {
                Some(Time(self.now.0 + seconds as i64 * 1_000_000))
            }
            None => hold.record.expires_at,
        };
        require(fits(hold.record.amount.0), Code::Overflow)?;
        let from = self.add(hold.account, hold.asset, -amount, amount)?;
        let record = self.keep(hold);
        self.note(effect, hold.asset, amount, from, None, Some(record));
        // Releases the hold if its deadline is already past, and otherwise nothing.
        self.release(record.id, 0);
        Ok(())
    }

    pub(super) fn settle(&mut self, id: Name, to: Name, amount: Decimal, payment: bool) -> Decided {
        let (mut hold, amount) = self.part_of(id, amount)?;
        if payment { self.state.check_channel(to) } else { self.state.check_reachable(to) }?;
        hold.record.settled.0 += amount;
        let from = self.add(hold.account, hold.asset, 0, -amount)?;
        let to = self.add(to, hold.asset, amount, 0)?;
        let record = self.keep(hold);
        self.note(Effect::Settle, hold.asset, amount, from, Some(to), Some(record));
        Ok(())
    }

    pub(super) fn unfreeze(&mut self, id: Name, amount: Decimal) -> Decided {
        let (_, amount) = self.part_of(id, amount)?;
        self.release(id, amount);
        Ok(())
    }

    pub(super) fn cancel(&mut self, id: Name, spent: Option<Decimal>) -> Decided {
        match self.state.hold(id).copied() {
            None => {
                self.state.cancelled_unseen.insert(id);
                self.hold_unknown = true;
            }
            Some(hold) if hold.record.state == HoldState::Open => {
                let spent = self.state.minor_units(spent.unwrap_or_default(), hold.asset)?;
                self.release(id, hold.record.amount.0 - hold.record.released.0 - spent);
            }
            Some(_) => {}
        }
        Ok(())
    }

    /// Gives back up to `amount`, or everything once the deadline has come.
    pub(super) fn release(&mut self, id: Name, amount: i128) {
        let mut hold = *self.state.hold(id).unwrap();
        let amount =
            if hold.is_overdue(self.now) { hold.remaining() } else { amount.min(hold.remaining()) };
        if amount > 0 {
            hold.record.released.0 += amount;
            let from = self.add(hold.account, hold.asset, amount, -amount).unwrap();
            let record = self.keep(hold);
            self.note(Effect::Release, hold.asset, amount, from, None, Some(record));
        }
    }

    fn keep(&mut self, mut hold: Hold) -> HoldRecord<'static> {
        if hold.remaining() == 0 {
            hold.record.state =
                if hold.is_overdue(self.now) { HoldState::Expired } else { HoldState::Closed };
        }
        *self.state.holds.iter_mut().find(|kept| kept.record.id == hold.record.id).unwrap() = hold;
        hold.record
    }

    fn live_hold(&self, id: Name) -> Decided<Hold> {
        match self.state.hold(id) {
            None if self.state.cancelled_unseen.contains(id) => Err(Code::HoldClosed),
            None => Err(Code::UnknownHold),
            Some(hold) if hold.record.state == HoldState::Closed => Err(Code::HoldClosed),
            Some(hold) if hold.is_overdue(self.now) => Err(Code::HoldExpired),
            Some(hold) => Ok(*hold),
        }
    }

    fn part_of(&self, id: Name, amount: Decimal) -> Decided<(Hold, i128)> {
        let hold = self.live_hold(id)?;
        let amount = self.state.minor_units(amount, hold.asset)?;
        require(amount <= hold.remaining(), Code::ExceedsHold)?;
        Ok((hold, amount))
    }
}
