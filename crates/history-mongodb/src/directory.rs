//! Who is who: assets, accounts and customers.

use std::collections::{BTreeMap, BTreeSet};

use connect::mirror::BALANCES;
use ledger::{AccountView, BalanceView, CustomerView};
use model::{Amount, Money, Sequence, Status, WORLD};
use mongodb::bson::{Decimal128, Document, doc};
use mongodb::options::FindOptions;
use serde::{Deserialize, Serialize};
use service::Grant;

use crate::Archive;
use crate::error::{Result, damaged};
use crate::layout::{ACCOUNTS, ASSETS, CUSTOMERS};
use crate::row::money;
use crate::session::Session;

/// An account that has been opened, or has had a row recorded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Account {
    #[serde(rename = "_id")]
    pub name: String,
    /// `None` until it is opened.
    pub status: Option<Status>,
    pub channel: bool,
    pub open_on_deposit: bool,
    pub customers: Vec<String>,
    /// JSON text.
    pub metadata: Option<String>,
    pub overdrafts: Vec<Overdraft>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overdraft {
    pub asset: String,
    pub limit: Decimal128,
}

#[derive(Deserialize)]
pub struct Customer {
    /// JSON text.
    pub metadata: Option<String>,
}

#[derive(Deserialize)]
pub struct Named {
    #[serde(rename = "_id")]
    pub name: String,
}

/// A document of the sink's mirror.
#[derive(Deserialize)]
struct MirroredBalance {
    asset: String,
    total: Decimal128,
    available: Decimal128,
    frozen: Decimal128,
    version: u64,
    sequence: u64,
}

impl Account {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            status: (name == WORLD).then_some(Status::Open),
            channel: name == WORLD,
            open_on_deposit: false,
            customers: Vec::new(),
            metadata: None,
            overdrafts: Vec::new(),
        }
    }

    pub fn open(&mut self) {
        self.status.get_or_insert(Status::Open);
    }
}

/// The condition on a text that it begins with `prefix`, as a range of an index.
pub fn beginning(prefix: &str) -> Document {
    doc! { "$gte": prefix, "$lte": format!("{prefix}{}", char::MAX) }
}

impl Session {
    pub fn assets(&self) -> Result<BTreeMap<String, u8>> {
        #[derive(Deserialize)]
        struct Asset {
            _id: String,
            scale: u8,
        }
        let assets = self.find::<Asset>(ASSETS, doc! {})?;
        Ok(assets.into_iter().map(|asset| (asset._id, asset.scale)).collect())
    }

    /// Those of `ids` that a collection has.
    pub fn ids_among(&self, collection: &'static str, ids: &[String]) -> Result<BTreeSet<String>> {
        let options = FindOptions::builder().projection(doc! { "_id": 1 }).build();
        let found = self.find_with::<Named>(collection, doc! { "_id": { "$in": ids } }, options)?;
        Ok(found.into_iter().map(|it| it.name).collect())
    }

    /// Those of `names` that exist.
    pub fn accounts(&self, names: &[&str]) -> Result<Vec<Account>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let mut found: Vec<Account> = self.find(ACCOUNTS, doc! { "_id": { "$in": names } })?;
        if names.contains(&WORLD) && !found.iter().any(|account| account.name == WORLD) {
            found.push(Account::new(WORLD));
        }
        Ok(found)
    }

    pub fn account(&self, name: &str) -> Result<Option<Account>> {
        Ok(self.accounts(&[name])?.pop())
    }

    pub fn customer(&self, name: &str) -> Result<Option<Customer>> {
        self.find_one(CUSTOMERS, doc! { "_id": name })
    }

    /// Up to `limit` of a customer's accounts, sorted.
    pub fn accounts_of(&self, customer: &str, limit: usize) -> Result<Vec<String>> {
        let limit = i64::try_from(limit).ok();
        let options = FindOptions::builder().projection(doc! { "_id": 1 }).limit(limit).build();
        let found = self.find_with::<Named>(ACCOUNTS, doc! { "customers": customer }, options)?;
        let mut names: Vec<_> = found.into_iter().map(|account| account.name).collect();
        names.sort_unstable();
        Ok(names)
    }

    /// As far as the mirror has got, which may be a little behind the history.
    fn balances(&self, account: &Account) -> Result<Vec<BalanceView>> {
        let (name, scales) = (account.name.as_str(), self.assets()?);
        let ids: Vec<_> =
            scales.keys().map(|asset| doc! { "account": name, "asset": asset }).collect();
        let mirrored: Vec<MirroredBalance> =
            self.find(BALANCES.name, doc! { "_id": { "$in": ids } })?;
        let mut balances = Vec::new();
        for (asset, scale) in scales {
            let found = mirrored.iter().find(|balance| balance.asset == asset);
            let overdraft = account.overdrafts.iter().find(|overdraft| overdraft.asset == asset);
            let figure = |stored: Option<Decimal128>| -> Result<Money> {
                let Some(stored) = stored else { return Ok(Amount::ZERO.at_scale(scale)) };
                money(stored, scale)
                    .ok_or_else(|| damaged(BALANCES.name, format!("{stored} is no amount")))
            };
            if found.is_some() || overdraft.is_some() {
                balances.push(BalanceView {
                    account: name.into(),
                    total: figure(found.map(|it| it.total))?,
                    available: figure(found.map(|it| it.available))?,
                    frozen: figure(found.map(|it| it.frozen))?,
                    overdraft: figure(overdraft.map(|it| it.limit))?,
                    version: found.map_or(0, |it| it.version),
                    changed_by: Sequence(found.map_or(0, |it| it.sequence)),
                    asset: asset.into(),
                });
            }
        }
        Ok(balances)
    }
}

impl Archive {
    /// The last tick.
    pub fn last(&self) -> Result<Sequence> {
        Ok(self.session()?.head()?.last())
    }

    /// Each asset's scale.
    pub fn assets(&self) -> Result<BTreeMap<String, u8>> {
        self.session()?.assets()
    }

    /// `None` if it has not been opened.
    pub fn account(&self, grant: &Grant, name: &str) -> Result<Option<AccountView>> {
        let session = self.session()?;
        let account = session.account(name)?;
        grant.check_owners(account.iter().flat_map(|account| &account.customers))?;
        let Some(account @ Account { status: Some(status), .. }) = account else { return Ok(None) };
        Ok(Some(AccountView {
            status,
            channel: account.channel,
            open_on_deposit: account.open_on_deposit,
            balances: session.balances(&account)?,
            customers: account.customers.into_iter().map(Into::into).collect(),
            metadata: json_text(ACCOUNTS, account.metadata)?,
        }))
    }

    pub fn customer(&self, grant: &Grant, name: &str) -> Result<Option<CustomerView>> {
        grant.check_customer(name)?;
        let session = self.session()?;
        let Some(Customer { metadata }) = session.customer(name)? else { return Ok(None) };
        let accounts = session.accounts_of(name, usize::MAX)?.into_iter().map(Into::into).collect();
        Ok(Some(CustomerView { metadata: json_text(CUSTOMERS, metadata)?, accounts }))
    }
}

/// Those who are given metadata put it in their replies as it is.
fn json_text(collection: &'static str, stored: Option<String>) -> Result<Option<Box<str>>> {
    let json = stored.map(serde_json::value::RawValue::from_string).transpose();
    Ok(json.map_err(|error| damaged(collection, error))?.map(Into::into))
}
