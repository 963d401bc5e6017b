//! The operations that move no money.

use model::{Action, Code, Operation, Status, WORLD};

use super::{Account, Decided, Draft, Name, State, require};

impl Draft<'_> {
    pub(super) fn run(&mut self, operation: &Operation<'static>) -> Decided {
        let (state, metadata) = (&mut self.state, operation.details.metadata);
        match operation.action {
            Action::DefineAsset { asset, scale } => _ = state.scales.insert(asset, scale),
            Action::OpenAccount { account, ref customers, channel, open_on_deposit } => {
                let becomes_a_channel = channel && state.accounts.contains_key(account);
                require(account != WORLD && !becomes_a_channel, Code::IdConflict)?;
                let account = state.accounts.entry(account).or_insert(Account::new(channel));
                account.open_on_deposit = open_on_deposit;
                account.describe(Some(customers).filter(|list| !list.is_empty()), metadata);
            }
            Action::UpdateAccount { account: name, status, ref customers } => {
                let account = state.accounts.get_mut(name).ok_or(Code::UnknownAccount)?;
                let mut own = state.balances.iter().filter(|((owner, _), _)| *owner == name);
                let empty = own.all(|(_, balance)| balance.available == 0 && balance.frozen == 0);
                require(empty || status != Some(Status::Closed), Code::AccountNotEmpty)?;
                account.status = status.unwrap_or(account.status);
                account.describe(customers.as_ref(), metadata);
            }
            Action::UpdateCustomer { customer } => {
                state.customers.insert(customer, metadata.unwrap());
            }
            Action::SetOverdraft { account, asset, limit } => {
                require(state.scales.contains_key(asset), Code::UnknownAsset)?;
                state.check_reachable(account)?;
                let limit = state.minor_units(limit, asset)?;
                state.balances.entry((account, asset)).or_default().overdraft = limit;
            }
            Action::Record { row, .. } => {
                if let Some(row) = row {
                    state.minor_units(row.amount, row.asset)?;
                    state.minor_units(row.balance.unwrap_or_default(), row.asset)?;
                }
            }
            Action::Atomic { ref steps } => self.atomic(operation.id, steps)?,
            Action::Reverse { of } => self.reverse(of)?,
            _ => self.money(operation)?,
        }
        Ok(())
    }
}

impl Account {
    fn describe(&mut self, customers: Option<&Vec<Name>>, metadata: Option<Name>) {
        if let Some(customers) = customers {
            self.customers = customers.iter().copied().collect();
        }
        self.metadata = metadata.or(self.metadata);
    }
}

impl State {
    pub(super) fn check_reachable(&self, account: Name) -> Decided {
        let account = self.accounts.get(account).ok_or(Code::UnknownAccount)?;
        require(account.status != Status::Closed, Code::AccountClosed)
    }

    pub(super) fn check_channel(&self, channel: Name) -> Decided {
        self.check_reachable(channel)?;
        require(self.accounts[channel].channel, Code::NotAChannel)
    }
}
