//! Paying, and undoing payments.

use model::{
    Action, Amount, BalanceNumber, Code, Decimal, Effect, LEDGER_PREFIX, Movement, NameNumber,
    Operation, Problem, Release, Status, WORLD,
};

use super::{Stop, Transaction};
use crate::state::AssetNumber;
use crate::{Book, Past};

impl<B: Book> Transaction<'_, B> {
    pub(super) fn atomic(
        &mut self,
        id: &str,
        steps: &[Operation<'_>],
    ) -> Result<(), Stop<B::Error>> {
        for (index, step) in (0..).zip(steps) {
            self.step = index;
            let claimed = match step.action {
                Action::Freeze { amount, .. } if !amount.is_zero() => {
                    self.claim_for_step(step.id, id)
                }
                _ => Ok(()),
            };
            claimed.and_then(|()| self.step(step)).map_err(|stop| match stop {
                Stop::Refused(problem) => problem.in_step(index.into()).into(),
                fault => fault,
            })?;
        }
        self.scale = None;
        Ok(())
    }

    /// Runs one money operation. Only a step of an atomic can have the amount zero, and is skipped.
    #[inline]
    pub(super) fn step(&mut self, operation: &Operation<'_>) -> Result<(), Stop<B::Error>> {
        match operation.action {
            Action::Deposit { amount, .. }
            | Action::Withdraw { amount, .. }
            | Action::Transfer { amount, .. }
            | Action::Freeze { amount, .. }
            | Action::Unfreeze { release: Release::Amount(amount), .. }
                if amount.is_zero() => {}
            Action::Transfer { from, to, asset, amount, if_version } => {
                let (asset, amount) = self.sum(asset, amount)?;
                let (from, to) = (self.ledger.live_account(from)?, self.ledger.live_account(to)?);
                self.pay(from, to, asset, amount, if_version)?;
            }
            Action::Deposit { account, asset, amount, channel } => {
                let (asset, amount) = self.sum(asset, amount)?;
                let channel = self.ledger.live_channel(channel.unwrap_or(WORLD))?;
                let account = self.payee_of_deposit(account, channel)?;
                self.pay(channel, account, asset, amount, None)?;
            }
            Action::Withdraw { account, asset, amount, channel, if_version } => {
                let (asset, amount) = self.sum(asset, amount)?;
                let account = self.ledger.live_account(account)?;
                let channel = self.ledger.live_channel(channel.unwrap_or(WORLD))?;
                self.pay(account, channel, asset, amount, if_version)?;
            }
            Action::Freeze { account, asset, amount, deadline, if_version } => {
                let (asset, amount) = self.sum(asset, amount)?;
                let account = self.ledger.live_account(account)?;
                self.freeze(operation.id, account, asset, amount, deadline, if_version)?;
            }
            Action::Extend { hold, amount, deadline } => {
                self.extend(hold, amount.unwrap_or(Decimal::ZERO), deadline)?;
            }
            Action::Settle { hold, to, amount, payment, last, spent } => {
                if !amount.is_zero() {
                    self.settle(hold, to, amount, payment)?;
                }
                // A last fill still ends its order when its last step, a fee, comes to nothing.
                if last || spent.is_some() {
                    self.cancel(hold, spent)?;
                }
            }
            Action::Unfreeze { hold, release } => match release {
                Release::All => self.cancel(hold, None)?,
                Release::AboveSpent(spent) => self.cancel(hold, Some(spent))?,
                Release::Amount(amount) => self.unfreeze(hold, amount)?,
            },
            _ => unreachable!("{} is not a step", operation.action.name()),
        }
        Ok(())
    }

    /// The asset, and the amount in its minor units.
    #[inline]
    fn sum(&mut self, asset: &str, amount: Decimal) -> Result<(AssetNumber, Amount), Problem> {
        let asset = self.ledger.known_asset(asset)?;
        Ok((asset, self.minor_units("amount", amount, asset)?))
    }

    #[inline]
    pub(super) fn minor_units(
        &mut self,
        field: &str,
        value: Decimal,
        asset: AssetNumber,
    ) -> Result<Amount, Problem> {
        self.scale = Some(self.ledger.scale(asset));
        self.ledger.minor_units(field, value, asset)
    }

    fn payee_of_deposit(&mut self, name: &str, channel: NameNumber) -> Result<NameNumber, Problem> {
        let accounts = &mut self.ledger.accounts;
        if accounts.get(channel).open_on_deposit && accounts.find_opened(name).is_none() {
            let account = accounts.intern(name);
            accounts.get_mut(account).status = Some(Status::Open);
            self.opened.push(account);
        }
        self.ledger.live_account(name)
    }

    #[inline]
    fn pay(
        &mut self,
        from: NameNumber,
        to: NameNumber,
        asset: AssetNumber,
        amount: Amount,
        if_version: Option<u64>,
    ) -> Result<(), Problem> {
        let from = self.ledger.accounts.intern_balance(from, asset);
        self.check_may_spend(from, amount, if_version)?;
        let to = self.ledger.accounts.intern_balance(to, asset);
        self.shift(Effect::Pay, amount, from, Some(to), None)
    }

    /// Checks that `amount` may leave `available`, whether it is paid or frozen.
    #[inline]
    pub(super) fn check_may_spend(
        &self,
        number: BalanceNumber,
        amount: Amount,
        if_version: Option<u64>,
    ) -> Result<(), Problem> {
        let balance = self.ledger.accounts.balance(number);
        let blocked = self.ledger.accounts.get(balance.account).status == Some(Status::Blocked);
        if blocked && amount > self.just_credited(number) {
            let message = format!("account {} is blocked", self.ledger.owner_name(number));
            return Err(Problem::new(Code::AccountBlocked, message));
        }
        let version = balance.figures.version;
        if let Some(expected) = if_version.filter(|&expected| expected != version) {
            let (account, asset) =
                (self.ledger.owner_name(number), self.ledger.describe(amount, number).1);
            let message = format!("{account}'s {asset} is at version {version}, not {expected}");
            return Err(Problem::new(Code::VersionMismatch, message));
        }
        self.check_funds(number, amount)
    }

    #[inline]
    fn check_funds(&self, number: BalanceNumber, amount: Amount) -> Result<(), Problem> {
        let balance = self.ledger.accounts.balance(number);
        let covered = amount <= balance.figures.available() + balance.overdraft;
        if covered || self.ledger.accounts.get(balance.account).channel {
            return Ok(());
        }
        Err(self.ledger.insufficient_funds(number, amount))
    }

    /// What earlier steps have paid into a balance, less what they have spent from it.
    fn just_credited(&self, balance: BalanceNumber) -> Amount {
        let mut credited = Amount::ZERO;
        for shift in &self.ledger.scratch.shifts {
            if shift.to.is_some_and(|(to, _)| to == balance) {
                credited += shift.amount;
            }
            let spends = matches!(shift.effect, Effect::Pay | Effect::Freeze | Effect::Extend);
            if spends && shift.from.0 == balance {
                credited -= shift.amount;
            }
        }
        credited
    }

    pub(super) fn reverse(&mut self, of: &str) -> Result<(), Stop<B::Error>> {
        let past = Past::recall(self.book, of).map_err(Stop::Fault)?;
        let refuse = |code, message: String| Err(Problem::new(code, message).into());
        let Some(event) = past.owner() else {
            return refuse(Code::UnknownOperation, format!("there is no operation {of}"));
        };
        let action = &event.operation().expect("an id's owner is an operation").action;
        if event.refusal.is_some() {
            return refuse(
                Code::NotReversible,
                format!("{of} was refused, so there is nothing to undo"),
            );
        }
        if !matches!(
            action,
            Action::Deposit { .. }
                | Action::Withdraw { .. }
                | Action::Transfer { .. }
                | Action::Settle { .. }
                | Action::Atomic { .. }
        ) {
            return refuse(
                Code::NotReversible,
                format!("{of} cannot be reversed: its op is {}", action.name()),
            );
        }
        if let Some(reversal) = past.receipt(&event).reversed_by {
            return refuse(Code::AlreadyReversed, format!("{of} was reversed by {reversal}"));
        }
        // The other ledger would keep its half, and the money would be in two places.
        let mut sides = event.movements.iter().flat_map(|it| [Some(it.from), it.to]).flatten();
        if sides
            .any(|it| it.account.starts_with(LEDGER_PREFIX) && self.ledger.is_channel(it.account))
        {
            let message = format!("{of} passed between ledgers; send a transfer the other way");
            return refuse(Code::NotReversible, message);
        }
        for movement in event.movements.iter().rev() {
            self.step = movement.step;
            self.undo(movement)?;
        }
        Ok(())
    }

    fn undo(&mut self, movement: &Movement<'_>) -> Result<(), Problem> {
        match (movement.effect, movement.to, movement.hold) {
            (_, Some(payee), _) => {
                let asset = self.ledger.known_asset(movement.asset)?;
                let from = self.ledger.live_account(payee.account)?;
                let to = self.ledger.live_account(movement.from.account)?;
                let from = self.ledger.accounts.intern_balance(from, asset);
                let to = self.ledger.accounts.intern_balance(to, asset);
                self.check_funds(from, movement.amount)?;
                self.shift(Effect::Pay, movement.amount, from, Some(to), None)?;
            }
            (Effect::Freeze, _, Some(hold)) => self.release_up_to(hold.id, None),
            (Effect::Extend, _, Some(hold)) => self.release_up_to(hold.id, Some(movement.amount)),
            _ => {}
        }
        Ok(())
    }
}
