//! Paying, atomics and reversals.

use model::{
    Action, Amount, Code, Effect, HoldRecord, Movement, Operation, Position, Release, Status, WORLD,
};

use super::{Account, Decided, Draft, Name, fits, require};

impl Draft<'_> {
    pub(super) fn atomic(&mut self, id: Name, steps: &[Operation<'static>]) -> Decided {
        for step in steps {
            if matches!(step.action, Action::Freeze { amount, .. } if !amount.is_zero()) {
                let used =
                    self.before.owner(step.id).is_some() || self.state.hold(step.id).is_some();
                require(!used && step.id != id, Code::IdConflict)?;
                require(!self.state.is_reserved(step.id), Code::ReservedId)?;
            }
            self.money(step)?;
            self.step += 1;
        }
        Ok(())
    }

    pub(super) fn money(&mut self, operation: &Operation<'static>) -> Decided {
        match operation.action {
            Action::Deposit { account, asset, amount, channel } if !amount.is_zero() => {
                let (amount, channel) =
                    (self.state.minor_units(amount, asset)?, channel.unwrap_or(WORLD));
                self.state.check_channel(channel)?;
                if self.state.accounts[channel].open_on_deposit {
                    self.state.accounts.entry(account).or_insert(Account::new(false));
                }
                self.state.check_reachable(account)?;
                self.check_spending(channel, asset, amount, None)?;
                self.pay(channel, account, asset, amount)
            }
            Action::Withdraw { account, asset, amount, channel, if_version }
                if !amount.is_zero() =>
            {
                let (amount, channel) =
                    (self.state.minor_units(amount, asset)?, channel.unwrap_or(WORLD));
                self.state.check_reachable(account)?;
                self.state.check_channel(channel)?;
                self.check_spending(account, asset, amount, if_version)?;
                self.pay(account, channel, asset, amount)
            }
            Action::Transfer { from, to, asset, amount, if_version } if !amount.is_zero() => {
                let amount = self.state.minor_units(amount, asset)?;
                self.state.check_reachable(from)?;
                self.state.check_reachable(to)?;
                self.check_spending(from, asset, amount, if_version)?;
                self.pay(from, to, asset, amount)
            }
            Action::Freeze { account, asset, amount, deadline, if_version }
                if !amount.is_zero() =>
            {
                let amount = self.state.minor_units(amount, asset)?;
                self.state.check_reachable(account)?;
                require(!self.state.cancelled_unseen.contains(operation.id), Code::HoldClosed)?;
                self.check_spending(account, asset, amount, if_version)?;
                self.freeze(operation.id, account, asset, amount, deadline)
            }
            Action::Extend { hold, amount, deadline } => {
                self.extend(hold, amount.unwrap_or_default(), deadline)
            }
            Action::Settle { hold, to, amount, payment, last, spent } => {
                if !amount.is_zero() {
                    self.settle(hold, to, amount, payment)?;
                }
                if last || spent.is_some() { self.cancel(hold, spent) } else { Ok(()) }
            }
            Action::Unfreeze { hold, release } => match release {
                Release::All => self.cancel(hold, None),
                Release::AboveSpent(spent) => self.cancel(hold, Some(spent)),
                Release::Amount(amount) if amount.is_zero() => Ok(()),
                Release::Amount(amount) => self.unfreeze(hold, amount),
            },
            // A step of amount zero.
            _ => Ok(()),
        }
    }

    pub(super) fn reverse(&mut self, of: Name) -> Decided {
        let entry = self.before.owner(of).ok_or(Code::UnknownOperation)?;
        let reversible = ["deposit", "withdraw", "transfer", "settle", "atomic"];
        let op = entry.operation().unwrap().action.name();
        require(entry.outcome.is_ok() && reversible.contains(&op), Code::NotReversible)?;
        require(self.before.reversed_by(entry).is_none(), Code::AlreadyReversed)?;
        for done in entry.movements.iter().rev() {
            self.step = done.step;
            match done.effect {
                Effect::Pay | Effect::Settle => {
                    let (payee, payer) = (done.to.unwrap().account, done.from.account);
                    self.state.check_reachable(payee)?;
                    self.state.check_reachable(payer)?;
                    self.check_funds(payee, done.asset, done.amount.0)?;
                    self.pay(payee, payer, done.asset, done.amount.0)?;
                }
                Effect::Freeze => self.release(done.hold.unwrap().id, i128::MAX),
                Effect::Extend => self.release(done.hold.unwrap().id, done.amount.0),
                Effect::Release => {}
            }
        }
        Ok(())
    }

    pub(super) fn check_spending(
        &self,
        account: Name,
        asset: Name,
        amount: i128,
        if_version: Option<u64>,
    ) -> Decided {
        if self.state.accounts[account].status == Status::Blocked {
            let mut allowance = 0;
            for earlier in self.movements.iter().filter(|earlier| earlier.asset == asset) {
                if earlier.to.is_some_and(|to| to.account == account) {
                    allowance += earlier.amount.0;
                }
                let from_a_hold = matches!(earlier.effect, Effect::Settle | Effect::Release);
                if earlier.from.account == account && !from_a_hold {
                    allowance -= earlier.amount.0;
                }
            }
            require(amount <= allowance, Code::AccountBlocked)?;
        }
        let version = self.state.balance(account, asset).version;
        require(if_version.unwrap_or(version) == version, Code::VersionMismatch)?;
        self.check_funds(account, asset, amount)
    }

    fn check_funds(&self, account: Name, asset: Name, amount: i128) -> Decided {
        let balance = self.state.balance(account, asset);
        let covered = balance.available - amount >= -balance.overdraft;
        require(covered || self.state.accounts[account].channel, Code::InsufficientFunds)
    }

    fn pay(&mut self, from: Name, to: Name, asset: Name, amount: i128) -> Decided {
        let from = self.add(from, asset, -amount, 0)?;
        let to = self.add(to, asset, amount, 0)?;
        self.note(Effect::Pay, asset, amount, from, Some(to), None);
        Ok(())
    }

    pub(super) fn add(
        &mut self,
        account: Name,
        asset: Name,
        available: i128,
        frozen: i128,
    ) -> Decided<Position<'static>> {
        let balance = self.state.balances.entry((account, asset)).or_default();
        balance.available += available;
        balance.frozen += frozen;
        if (available, frozen) != (0, 0) {
            balance.version = self.before.state.balance(account, asset).version + 1;
        }
        let total = balance.available + balance.frozen;
        require([total, balance.available, balance.frozen].into_iter().all(fits), Code::Overflow)?;
        Ok(Position {
            account,
            total: Amount(total),
            frozen: Amount(balance.frozen),
            version: balance.version,
        })
    }

    pub(super) fn note(
        &mut self,
        effect: Effect,
        asset: Name,
        amount: i128,
        from: Position<'static>,
        to: Option<Position<'static>>,
        hold: Option<HoldRecord<'static>>,
    ) {
        let (step, scale, amount) = (self.step, self.state.scales[asset], Amount(amount));
        self.movements.push(Movement { step, effect, asset, scale, amount, from, to, hold });
    }
}
