//! Assets, accounts, customers and overdrafts. Each checks everything before it changes anything.

use model::{Action, Code, NameNumber, Operation, Problem, Status, WORLD};

use super::Transaction;
use crate::state::Profile;
use crate::{Book, Ledger};

impl<B: Book> Transaction<'_, B> {
    pub(super) fn set_up(&mut self, operation: &Operation<'_>) -> Result<(), Problem> {
        let (ledger, metadata) = (&mut *self.ledger, operation.details.metadata);
        match operation.action {
            Action::DefineAsset { asset, scale } => {
                let asset = ledger.assets.intern(asset);
                *ledger.assets.get_mut(asset) = scale;
            }
            Action::OpenAccount { account: name, ref customers, channel, open_on_deposit } => {
                // A deposit may have opened it already. It then gets its details now.
                if name == WORLD || (channel && ledger.status(name).is_some()) {
                    let message = format!("account {name} is already open");
                    return Err(Problem::new(Code::IdConflict, message));
                }
                let number = ledger.accounts.intern(name);
                let account = ledger.accounts.get_mut(number);
                account.status.get_or_insert(Status::Open);
                (account.channel, account.open_on_deposit) = (channel, open_on_deposit);
                let customers = Some(&customers[..]).filter(|customers| !customers.is_empty());
                ledger.set_profile(number, customers, metadata);
            }
            Action::UpdateAccount { account: name, status, ref customers } => {
                let account = ledger.known_account(name)?;
                if status == Some(Status::Closed) {
                    ledger.check_empty(account)?;
                }
                if status.is_some() {
                    ledger.accounts.get_mut(account).status = status;
                }
                ledger.set_profile(account, customers.as_deref(), metadata);
            }
            Action::UpdateCustomer { customer } => {
                let customer = ledger.customers.intern(customer);
                ledger.customers.get_mut(customer).metadata = metadata.map(Into::into);
            }
            Action::SetOverdraft { account, asset, limit } => {
                let (asset, account) = (ledger.known_asset(asset)?, ledger.live_account(account)?);
                let limit = self.minor_units("limit", limit, asset)?;
                let balance = self.ledger.accounts.intern_balance(account, asset);
                self.ledger.accounts.balance_mut(balance).overdraft = limit;
            }
            _ => unreachable!("{} does not set anything up", operation.action.name()),
        }
        Ok(())
    }
}

impl Ledger {
    fn check_empty(&self, account: NameNumber) -> Result<(), Problem> {
        self.accounts.balances_of(account).try_for_each(|number| {
            let figures = self.accounts.balance(number).figures;
            if figures.total.is_zero() && figures.frozen.is_zero() {
                return Ok(());
            }
            let (name, (total, asset)) =
                (self.accounts.name(account), self.describe(figures.total, number));
            let frozen = self.describe(figures.frozen, number).0;
            let message = format!("account {name} still has {total} {asset}, with {frozen} frozen");
            Err(Problem::new(Code::AccountNotEmpty, message))
        })
    }

    /// Replaces what is given and keeps the rest.
    fn set_profile(
        &mut self,
        account: NameNumber,
        customers: Option<&[&str]>,
        metadata: Option<&str>,
    ) {
        if customers.is_none() && metadata.is_none() {
            return;
        }
        let profile: &mut Profile = self.accounts.get_mut(account).profile.get_or_insert_default();
        if let Some(metadata) = metadata {
            profile.metadata = Some(metadata.into());
        }
        let Some(customers) = customers else { return };
        for former in profile.customers.drain(..) {
            self.customers.entries.get_derived(former).1.accounts.remove(&account);
        }
        for name in customers {
            let customer = self.customers.intern(name);
            if self.customers.entries.get_derived(customer).1.accounts.insert(account) {
                profile.customers.push(customer);
            }
        }
    }
}
