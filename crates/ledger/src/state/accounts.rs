//! Accounts and their balances.
//!
//! Kinds and the counterparties of imported rows are numbered in the same table, as accounts that
//! were never opened.

use foldhash::HashMap;
use model::{Amount, BalanceNumber, NameNumber, Sequence, Status};
use serde::{Deserialize, Serialize};

use super::{Named, Paged};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct AssetNumber(pub u32);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Account {
    /// `None` until it is opened.
    pub status: Option<Status>,
    pub channel: bool,
    pub open_on_deposit: bool,
    /// Whether any of its imported rows has ever had a `balance`. If not, none is searched for.
    pub supplies_balances: bool,
    pub profile: Option<Box<Profile>>,
    /// Most accounts have one asset, and finding it here saves a cache miss.
    #[serde(skip)]
    first_balance: Option<(AssetNumber, BalanceNumber)>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Profile {
    /// Numbers in the table of customers.
    pub customers: Vec<u32>,
    pub metadata: Option<Box<str>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Balance {
    pub figures: Figures,
    pub overdraft: Amount,
    pub account: NameNumber,
    pub asset: AssetNumber,
    /// The same account's next balance.
    #[serde(skip)]
    next: Option<BalanceNumber>,
}

/// The part of a balance that money operations change.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Figures {
    pub total: Amount,
    pub frozen: Amount,
    pub version: u64,
    pub changed_by: Sequence,
}

impl Figures {
    #[inline]
    pub fn available(&self) -> Amount {
        self.total - self.frozen
    }
}

#[derive(Default)]
pub(crate) struct Accounts {
    pub names: Named<Account>,
    pub balances: Paged<Balance>,
    further_balances: HashMap<(NameNumber, AssetNumber), BalanceNumber>,
}

impl Accounts {
    #[inline]
    pub fn find(&self, name: &str) -> Option<NameNumber> {
        self.names.find(name).map(NameNumber)
    }

    #[inline]
    pub fn find_opened(&self, name: &str) -> Option<NameNumber> {
        self.find(name).filter(|&number| self.get(number).status.is_some())
    }

    pub fn intern(&mut self, name: &str) -> NameNumber {
        NameNumber(self.names.intern(name))
    }

    #[inline]
    pub fn intern_optional(&mut self, name: Option<&str>) -> NameNumber {
        name.map_or(NameNumber::NONE, |name| self.intern(name))
    }

    #[inline]
    pub fn name(&self, number: NameNumber) -> &str {
        self.names.name(number.0)
    }

    #[inline]
    pub fn get(&self, number: NameNumber) -> &Account {
        self.names.get(number.0)
    }

    pub fn get_mut(&mut self, number: NameNumber) -> &mut Account {
        self.names.get_mut(number.0)
    }

    #[inline]
    pub fn balance(&self, number: BalanceNumber) -> &Balance {
        self.balances.get(number.0)
    }

    #[inline]
    pub fn balance_mut(&mut self, number: BalanceNumber) -> &mut Balance {
        self.balances.get_mut(number.0)
    }

    #[inline]
    pub fn find_balance(&self, account: NameNumber, asset: AssetNumber) -> Option<BalanceNumber> {
        match self.get(account).first_balance? {
            (first, number) if first == asset => Some(number),
            _ => self.further_balances.get(&(account, asset)).copied(),
        }
    }

    /// The balance's number, made if need be. Readers do not see it until something changes it.
    #[inline]
    pub fn intern_balance(&mut self, account: NameNumber, asset: AssetNumber) -> BalanceNumber {
        self.find_balance(account, asset).unwrap_or_else(|| {
            let (figures, overdraft) = Default::default();
            let balance = Balance { figures, overdraft, account, asset, next: None };
            let number = BalanceNumber(self.balances.push(balance));
            self.link(number);
            number
        })
    }

    pub fn balances_of(&self, account: NameNumber) -> impl Iterator<Item = BalanceNumber> {
        std::iter::successors(self.first_balance(account), |&number| self.balance(number).next)
    }

    #[inline]
    pub fn first_balance(&self, account: NameNumber) -> Option<BalanceNumber> {
        self.get(account).first_balance.map(|(_, number)| number)
    }

    fn link(&mut self, number: BalanceNumber) {
        let Balance { account, asset, .. } = *self.balance(number);
        let first = &mut self.names.entries.get_derived(account.0).1.first_balance;
        let (_, first) = *first.get_or_insert((asset, number));
        if first != number {
            self.balances.get_derived(number.0).next =
                self.balances.get_derived(first.0).next.replace(number);
            self.further_balances.insert((account, asset), number);
        }
    }

    /// Indexes what was loaded from a checkpoint.
    pub fn reindex(&mut self) {
        self.names.reindex();
        (0..self.balances.len()).for_each(|number| self.link(BalanceNumber(number)));
    }
}
