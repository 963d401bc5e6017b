//! Questions about what is current. Each answer is a copy, to be used off the writer's thread.

use std::ops::Bound;

use compact_str::CompactString;
use model::{
    Amount, BalanceNumber, HoldRecord, HoldState, Money, NameNumber, Problem, Sequence, Status,
    Time,
};

use crate::state::{AssetNumber, Figures, Hold};
use crate::{Document, Ledger};

/// The most slots that one page of a listing looks at, so that no read holds up the writer.
const SCAN_MAX: u32 = 1 << 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AccountView {
    pub status: Status,
    pub channel: bool,
    pub open_on_deposit: bool,
    pub customers: Vec<CompactString>,
    /// The text of a JSON object.
    pub metadata: Option<Box<str>>,
    /// In the order of the assets' names.
    pub balances: Vec<BalanceView>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BalanceView {
    pub account: CompactString,
    pub asset: CompactString,
    pub total: Money,
    pub available: Money,
    pub frozen: Money,
    pub overdraft: Money,
    pub version: u64,
    /// The last event that changed the amounts.
    pub changed_by: Sequence,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CustomerView {
    pub metadata: Option<Box<str>>,
    /// In the order of their names.
    pub accounts: Vec<CompactString>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HoldView {
    pub id: CompactString,
    pub account: CompactString,
    pub asset: CompactString,
    pub amount: Money,
    pub remaining: Money,
    pub settled: Money,
    pub released: Money,
    pub state: HoldState,
    pub expires_at: Option<Time>,
}

impl HoldView {
    pub fn new(hold: &HoldRecord<'_>, account: &str, asset: &str, scale: u8) -> Self {
        Self {
            id: hold.id.into(),
            account: account.into(),
            asset: asset.into(),
            amount: hold.amount.at_scale(scale),
            remaining: hold.remaining().at_scale(scale),
            settled: hold.settled.at_scale(scale),
            released: hold.released.at_scale(scale),
            state: hold.state,
            expires_at: hold.expires_at,
        }
    }
}

/// Some open holds. A page may be short, or empty, and still have a `next`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HoldsPage {
    pub holds: Vec<HoldView>,
    pub next: Option<u64>,
}

/// Where the history of one account in one asset is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Books {
    pub number: BalanceNumber,
    pub account: CompactString,
    pub asset: CompactString,
    pub scale: u8,
    /// If not, no imported row of the account has a `balance`.
    pub supplies_balances: bool,
}

/// What [`Ledger::names`] looks through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listed {
    Accounts,
    Channels,
    Customers,
}

impl Ledger {
    /// The last event's sequence, or 0.
    pub fn sequence(&self) -> Sequence {
        self.sequence
    }

    pub fn open_hold_count(&self) -> usize {
        self.holds.len()
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.holds.next_due().map(|(deadline, _)| deadline)
    }

    /// Every asset with its scale, in the order in which they were defined.
    pub fn assets(&self) -> impl Iterator<Item = (&str, u8)> {
        (0..self.assets.entries.len())
            .map(|asset| (self.assets.name(asset), *self.assets.get(asset)))
    }

    pub fn is_channel(&self, name: &str) -> bool {
        self.accounts.find(name).is_some_and(|number| self.accounts.get(number).channel)
    }

    /// `None` unless the account has been opened.
    pub fn status(&self, account: &str) -> Option<Status> {
        self.accounts.get(self.accounts.find(account)?).status
    }

    pub fn account(&self, name: &str) -> Option<AccountView> {
        let number = self.accounts.find(name)?;
        let account = self.accounts.get(number);
        let profile = account.profile.as_deref();
        let customers = profile.iter().flat_map(|profile| &profile.customers);
        let balances = self.accounts.balances_of(number).filter_map(|number| self.used(number));
        let mut balances: Vec<_> = balances.collect();
        balances.sort_unstable_by(|one, other| one.asset.cmp(&other.asset));
        Some(AccountView {
            status: account.status?,
            channel: account.channel,
            open_on_deposit: account.open_on_deposit,
            customers: customers.map(|&customer| self.customers.name(customer).into()).collect(),
            metadata: profile.and_then(|profile| profile.metadata.clone()),
            balances,
        })
    }

    /// Some accounts that are opened or have records, from `start` on, and where to go on from.
    pub fn account_names(&self, start: u32) -> (Vec<&str>, Option<u32>) {
        let accounts = &self.accounts;
        let name = |number| {
            let number = NameNumber(number);
            let is_account =
                accounts.get(number).status.is_some() || accounts.first_balance(number).is_some();
            is_account.then(|| accounts.name(number))
        };
        scan(start, accounts.names.entries.len(), usize::MAX, name)
    }

    /// One balance, which is zero if the account has never had the asset.
    pub fn balance(&self, account: &str, asset: &str) -> Result<BalanceView, Problem> {
        let (account, asset) = (self.known_account(account)?, self.known_asset(asset)?);
        let used = self.accounts.find_balance(account, asset).and_then(|number| self.used(number));
        Ok(used.unwrap_or_else(|| self.view(account, asset, Figures::default(), Amount::ZERO)))
    }

    /// Up to `limit` balances numbered from `start` on, and the number to go on from.
    pub fn balances(
        &self,
        start: BalanceNumber,
        limit: usize,
    ) -> (Vec<(BalanceNumber, BalanceView)>, Option<BalanceNumber>) {
        let used = |number| Some((BalanceNumber(number), self.used(BalanceNumber(number))?));
        let (page, next) = scan(start.0, self.accounts.balances.len(), limit, used);
        (page, next.map(BalanceNumber))
    }

    fn used(&self, number: BalanceNumber) -> Option<BalanceView> {
        let balance = self.accounts.balance(number);
        (balance.figures.version > 0 || !balance.overdraft.is_zero())
            .then(|| self.view(balance.account, balance.asset, balance.figures, balance.overdraft))
    }

    fn view(
        &self,
        account: NameNumber,
        asset: AssetNumber,
        figures: Figures,
        overdraft: Amount,
    ) -> BalanceView {
        let scale = self.scale(asset);
        BalanceView {
            account: self.accounts.name(account).into(),
            asset: self.assets.name(asset.0).into(),
            total: figures.total.at_scale(scale),
            available: figures.available().at_scale(scale),
            frozen: figures.frozen.at_scale(scale),
            overdraft: overdraft.at_scale(scale),
            version: figures.version,
            changed_by: figures.changed_by,
        }
    }

    /// Up to `limit` of the names that `wanted` accepts, and the number to go on from. `start` is 0
    /// or that number. An account counts if it is open or has imported rows.
    pub fn names(
        &self,
        of: Listed,
        start: u32,
        limit: usize,
        wanted: impl Fn(&str) -> bool,
    ) -> (Vec<CompactString>, Option<u32>) {
        let name = |number| {
            let account = NameNumber(number);
            let is_listed = match of {
                Listed::Customers => return Some(self.customers.name(number)),
                Listed::Channels => self.accounts.get(account).channel,
                Listed::Accounts => {
                    self.accounts.get(account).status.is_some()
                        || self.accounts.first_balance(account).is_some()
                }
            };
            is_listed.then(|| self.accounts.name(account))
        };
        let end = match of {
            Listed::Customers => self.customers.entries.len(),
            Listed::Accounts | Listed::Channels => self.accounts.names.entries.len(),
        };
        scan(start, end, limit, |number| name(number).filter(|it| wanted(it)).map(Into::into))
    }

    pub fn customer(&self, name: &str) -> Option<CustomerView> {
        let customer = self.customers.get(self.customers.find(name)?);
        let names = customer.accounts.iter().map(|&account| self.accounts.name(account).into());
        let mut accounts: Vec<CompactString> = names.collect();
        accounts.sort_unstable();
        Some(CustomerView { metadata: customer.metadata.clone(), accounts })
    }

    pub fn open_hold(&self, id: &str) -> Option<HoldView> {
        Some(self.hold_view(self.holds.get(self.holds.find(id)?)))
    }

    fn hold_view(&self, hold: &Hold) -> HoldView {
        let asset = self.accounts.balance(hold.balance).asset;
        let (account, name) = (self.accounts.name(hold.account), self.assets.name(asset.0));
        HoldView::new(&hold.figures.record(&hold.id), account, name, self.scale(asset))
    }

    /// Open holds that were made before `before`: one account's, oldest first, or everyone's, in no
    /// order. `start` is 0 or the last page's `next`.
    pub fn open_holds(
        &self,
        account: Option<&str>,
        before: Option<Time>,
        start: u64,
        limit: usize,
    ) -> Result<HoldsPage, Problem> {
        let old_enough = |hold: &&Hold| before.is_none_or(|before| hold.opened_at < before);
        let Some(account) = account else {
            let view = |slot| self.holds.slots.get(slot).as_ref().filter(old_enough);
            let start = u32::try_from(start).unwrap_or(u32::MAX);
            let (holds, next) = scan(start, self.holds.slots.len(), limit, view);
            let holds = holds.into_iter().map(|hold| self.hold_view(hold)).collect();
            return Ok(HoldsPage { holds, next: next.map(u64::from) });
        };
        let mut rest =
            self.holds.of_account(self.known_account(account)?, start).take_while(old_enough);
        let holds = rest.by_ref().take(limit).map(|hold| self.hold_view(hold)).collect();
        Ok(HoldsPage { holds, next: rest.next().map(|hold| hold.order) })
    }

    /// Where an account's history is kept, opened or not. `None` if it has neither been opened nor
    /// had a row recorded.
    pub fn books(&self, account: &str) -> Option<Vec<Books>> {
        let name = self.accounts.find(account)?;
        let books = self.accounts.balances_of(name).map(|number| {
            let asset = self.accounts.balance(number).asset;
            let (account, scale) = (account.into(), self.scale(asset));
            let supplies_balances = self.accounts.get(name).supplies_balances;
            Books {
                number,
                account,
                asset: self.assets.name(asset.0).into(),
                scale,
                supplies_balances,
            }
        });
        let books: Vec<_> = books.collect();
        (self.accounts.get(name).status.is_some() || !books.is_empty()).then_some(books)
    }

    /// The number that postings use for an account, counterparty or kind, if any has.
    pub fn name_number(&self, name: &str) -> Option<NameNumber> {
        self.accounts.find(name)
    }

    pub fn name(&self, number: NameNumber) -> &str {
        self.accounts.name(number)
    }

    pub fn document(&self, key: &str) -> Option<&Document> {
        self.documents.get(key)
    }

    /// The documents whose keys begin with `prefix` and sort after `after`, in that order.
    pub fn documents<'a>(
        &'a self,
        prefix: &'a str,
        after: &str,
    ) -> impl Iterator<Item = (&'a str, &'a Document)> + use<'a> {
        let start = if after < prefix { Bound::Included(prefix) } else { Bound::Excluded(after) };
        let rest = self.documents.range::<str, _>((start, Bound::Unbounded));
        rest.map(|(key, document)| (&**key, document))
            .take_while(move |(key, _)| key.starts_with(prefix))
    }
}

/// What `pick` finds among the numbers from `start` to `end`, and the number to go on from.
fn scan<T>(
    start: u32,
    end: u32,
    limit: usize,
    pick: impl Fn(u32) -> Option<T>,
) -> (Vec<T>, Option<u32>) {
    let mut numbers = start..end.min(start.saturating_add(SCAN_MAX));
    let found = numbers.by_ref().filter_map(pick).take(limit).collect();
    (found, (numbers.start < end).then_some(numbers.start))
}
