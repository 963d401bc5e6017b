//! Assets, accounts and customers, as events change them.
//!
//! Each follows from the events alone, and not from the ledger as it is now, so an account's owners
//! are those of the same moment as its rows.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use model::{Action, Event, Key, Note, Operation, Status};
use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, doc};
use serde::{Deserialize, Serialize};

use crate::ArchiveError;
use crate::directory::{Account, Overdraft};
use crate::error::Result;
use crate::layout::{ACCOUNTS, ASSETS, CUSTOMERS, IDS};
use crate::session::{Session, encode, replacement};

/// The latest event under a key that sets something up.
#[derive(Serialize, Deserialize)]
pub struct Remembered {
    #[serde(rename = "_id")]
    pub key: String,
    pub sequence: i64,
    /// In its stored form.
    pub event: Binary,
}

/// No name has a control character, so no two keys share a text.
pub fn key_text(key: Key<'_>) -> String {
    match key {
        Key::Id(id) => format!("id/{id}"),
        Key::Account(account) => format!("account/{account}"),
        Key::Asset(asset) => format!("asset/{asset}"),
        Key::Record { account, id } => format!("record/{account}\n{id}"),
    }
}

pub fn sets_up(operation: &Operation<'_>) -> bool {
    !operation.action.moves_money() && !matches!(operation.action, Action::Record { .. })
}

type IsNew = bool;

pub struct Profiles {
    pub assets: BTreeMap<String, u8>,
    /// Those that the batch names.
    pub accounts: HashMap<String, Account>,
    /// Those under the batch's keys.
    pub remembered: HashMap<String, Remembered>,
    new_assets: Vec<String>,
    changed_accounts: HashSet<String>,
    /// With their new details, if these were given.
    customers: BTreeMap<String, Option<Option<String>>>,
    /// Only a refusal that is retried, or a ledger, writes under a key a second time.
    written_keys: HashMap<String, IsNew>,
}

impl Profiles {
    pub fn read(session: &Session, operations: &[&Operation<'_>], opened: &[&str]) -> Result<Self> {
        let named = operations.iter().filter_map(|operation| match operation.action {
            Action::OpenAccount { account, .. }
            | Action::UpdateAccount { account, .. }
            | Action::SetOverdraft { account, .. }
            | Action::Record { account, .. } => Some(account),
            _ => None,
        });
        let names: HashSet<&str> = named.chain(opened.iter().copied()).collect();
        let keys = operations
            .iter()
            .filter(|operation| sets_up(operation))
            .flat_map(|operation| operation.keys());
        let keys: Vec<String> = keys.map(key_text).collect();
        let remembered = match keys.is_empty() {
            true => Vec::<Remembered>::new(),
            false => session.find(IDS, doc! { "_id": { "$in": keys } })?,
        };
        let accounts = session.accounts(&Vec::from_iter(names))?;
        Ok(Self {
            assets: session.assets()?,
            accounts: accounts.into_iter().map(|it| (it.name.clone(), it)).collect(),
            remembered: remembered.into_iter().map(|it| (it.key.clone(), it)).collect(),
            new_assets: Vec::new(),
            changed_accounts: HashSet::default(),
            customers: BTreeMap::new(),
            written_keys: HashMap::default(),
        })
    }

    pub fn add(&mut self, event: &Event<'_>) -> Result<()> {
        for note in &event.notes {
            if let Note::Opened(name) = note {
                self.edit(name).open();
            }
        }
        let Some(operation) = event.operation() else { return Ok(()) };
        if sets_up(operation) {
            self.remember(event, operation);
        }
        let metadata = operation.details.metadata;
        match operation.action {
            _ if event.refusal.is_some() => {}
            Action::DefineAsset { asset, scale } => self.define(asset, scale)?,
            Action::OpenAccount { account: name, ref customers, channel, open_on_deposit } => {
                let account = self.edit(name);
                account.open();
                (account.channel, account.open_on_deposit) = (channel, open_on_deposit);
                self.describe(name, Some(&customers[..]).filter(|it| !it.is_empty()), metadata);
            }
            Action::UpdateAccount { account: name, status, ref customers } => {
                let account = self.edit(name);
                account.status = status.or(account.status).or(Some(Status::Open));
                self.describe(name, customers.as_deref(), metadata);
            }
            Action::UpdateCustomer { customer } => {
                self.customers.insert(customer.into(), Some(metadata.map(Into::into)));
            }
            Action::SetOverdraft { account, asset, limit } => {
                let overdrafts = &mut self.edit(account).overdrafts;
                overdrafts.retain(|overdraft| overdraft.asset != asset);
                let limit = (!limit.is_zero()).then(|| crate::row::decimal(limit));
                overdrafts.extend(limit.map(|limit| Overdraft { asset: asset.into(), limit }));
            }
            Action::Record { account, row: Some(_), .. }
                if !self.accounts.contains_key(account) =>
            {
                self.edit(account);
            }
            _ => {}
        }
        Ok(())
    }

    fn remember(&mut self, event: &Event<'_>, operation: &Operation<'_>) {
        for key in operation.keys().map(key_text) {
            let mut bytes = Vec::new();
            model::encode(event, &mut bytes);
            let (sequence, event) =
                (event.sequence.0.cast_signed(), Binary { subtype: BinarySubtype::Generic, bytes });
            let former = self
                .remembered
                .insert(key.clone(), Remembered { key: key.clone(), sequence, event });
            self.written_keys.entry(key).or_insert(former.is_none());
        }
    }

    fn define(&mut self, asset: &str, scale: u8) -> Result<()> {
        match self.assets.insert(asset.into(), scale) {
            None => self.new_assets.push(asset.into()),
            Some(first) if first == scale => {}
            Some(first) => {
                return Err(ArchiveError::Unfit(format!(
                    "the ledger has {asset} at scale {scale}, and the history has it at {first}, so \
                     their amounts cannot be added; give the sink another database, or history = false"
                )));
            }
        }
        Ok(())
    }

    fn edit(&mut self, name: &str) -> &mut Account {
        self.changed_accounts.insert(name.into());
        self.accounts.entry(name.into()).or_insert_with(|| Account::new(name))
    }

    /// Replaces what is given and keeps the rest.
    fn describe(&mut self, name: &str, customers: Option<&[&str]>, metadata: Option<&str>) {
        for customer in customers.into_iter().flatten() {
            self.customers.entry((*customer).into()).or_default();
        }
        let account = self.edit(name);
        account.metadata = metadata.map(Into::into).or(account.metadata.take());
        if let Some(customers) = customers {
            let mut seen = HashSet::default();
            account.customers =
                customers.iter().filter(|it| seen.insert(**it)).map(|it| (*it).into()).collect();
        }
    }

    pub fn write(self, session: &Session) -> Result<()> {
        let asset = |name: &String| doc! { "_id": name, "scale": i32::from(self.assets[name]) };
        session.insert(ASSETS, self.new_assets.iter().map(asset))?;
        let (new, old): (Vec<_>, Vec<_>) =
            self.written_keys.iter().partition(|(_, is_new)| **is_new);
        session.insert(IDS, new.into_iter().map(|(key, _)| encode(&self.remembered[key])))?;
        session
            .update(IDS, old.into_iter().map(|(key, _)| replacement(key, &self.remembered[key])))?;
        let account = |name: &String| replacement(name, &self.accounts[name]);
        session.update(ACCOUNTS, self.changed_accounts.iter().map(account))?;
        let customers = self.customers.into_iter().map(|(name, details)| {
            let verb = if details.is_some() { "$set" } else { "$setOnInsert" };
            doc! { "q": { "_id": name }, "u": { verb: { "metadata": details.flatten() } }, "upsert": true }
        });
        session.update(CUSTOMERS, customers).map(drop)
    }
}
