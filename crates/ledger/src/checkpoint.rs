//! The ledger's memory as keys and values, so that a restart need not replay every event.
//!
//! A key is one byte that names a table, then a page number or a document's key.

use model::{NameNumber, Sequence};

use crate::{Document, Ledger};

const ASSETS: u8 = b'a';
const BALANCES: u8 = b'b';
const CUSTOMERS: u8 = b'c';
const DOCUMENTS: u8 = b'd';
const HOLDS: u8 = b'h';
const NAMES: u8 = b'n';

/// A key with its new value, or `None` to remove it.
pub type Change = (Vec<u8>, Option<Vec<u8>>);

impl Ledger {
    /// What has changed since the last call, in the order of the keys.
    pub fn take_changes(&mut self) -> Vec<Change> {
        fn pages(table: u8, changes: &mut Vec<Change>) -> impl FnMut(u32, Vec<u8>) {
            move |number, bytes| changes.push((page_key(table, number), Some(bytes)))
        }
        let mut changes = Vec::new();
        self.assets.entries.save(pages(ASSETS, &mut changes));
        self.accounts.balances.save(pages(BALANCES, &mut changes));
        self.customers.entries.save(pages(CUSTOMERS, &mut changes));
        for key in std::mem::take(&mut self.documents_changed) {
            changes.push((document_key(&key), self.documents.get(&key).map(document_value)));
        }
        self.holds.slots.save(pages(HOLDS, &mut changes));
        self.accounts.names.entries.save(pages(NAMES, &mut changes));
        changes
    }

    /// Every key with its value, in order, whether it has changed or not.
    pub fn whole_state(&self) -> Vec<(Vec<u8>, Vec<u8>)> {
        let keyed = |table| move |(number, bytes)| (page_key(table, number), bytes);
        let documents = self.documents.iter();
        (self.assets.entries.all_pages().map(keyed(ASSETS)))
            .chain(self.accounts.balances.all_pages().map(keyed(BALANCES)))
            .chain(self.customers.entries.all_pages().map(keyed(CUSTOMERS)))
            .chain(documents.map(|(key, document)| (document_key(key), document_value(document))))
            .chain(self.holds.slots.all_pages().map(keyed(HOLDS)))
            .chain(self.accounts.names.entries.all_pages().map(keyed(NAMES)))
            .collect()
    }
}

fn page_key(table: u8, number: u32) -> Vec<u8> {
    [&[table][..], &number.to_be_bytes()].concat()
}

fn document_key(key: &str) -> Vec<u8> {
    [&[DOCUMENTS], key.as_bytes()].concat()
}

fn document_value(document: &Document) -> Vec<u8> {
    let mut bytes = Vec::new();
    model::encode(&(document.version, &*document.body), &mut bytes);
    bytes
}

/// Builds a ledger from the keys and values that [`Ledger::take_changes`] has left.
pub struct Restore(Ledger);

impl Default for Restore {
    fn default() -> Self {
        Self(Ledger::empty())
    }
}

impl Restore {
    /// Takes the next entry in the order of the keys. `None` if it is not one that a ledger wrote.
    pub fn load(&mut self, key: &[u8], value: &[u8]) -> Option<()> {
        let ledger = &mut self.0;
        let (&table, rest) = key.split_first()?;
        if table == DOCUMENTS {
            let (version, body): (u64, &str) = postcard::from_bytes(value).ok()?;
            let key = str::from_utf8(rest).ok()?;
            ledger.documents.insert(key.into(), Document { version, body: body.into() });
            return Some(());
        }
        let page = u32::from_be_bytes(rest.try_into().ok()?);
        match table {
            ASSETS => ledger.assets.entries.load(page, value),
            BALANCES => ledger.accounts.balances.load(page, value),
            CUSTOMERS => ledger.customers.entries.load(page, value),
            HOLDS => ledger.holds.slots.load(page, value),
            NAMES => ledger.accounts.names.entries.load(page, value),
            _ => None,
        }
    }

    /// The ledger as of `sequence`, which is when the last changes were taken.
    pub fn finish(self, sequence: Sequence) -> Ledger {
        let mut ledger = self.0;
        if ledger.accounts.names.entries.len() == 0 {
            assert_eq!(sequence, Sequence(0), "a checkpoint holds at least the channel `world`");
            return Ledger::new();
        }
        ledger.sequence = sequence;
        ledger.assets.reindex();
        ledger.accounts.reindex();
        ledger.customers.reindex();
        ledger.holds.reindex();
        for account in (0..ledger.accounts.names.entries.len()).map(NameNumber) {
            let profile = ledger.accounts.get(account).profile.as_deref();
            for &customer in profile.map_or(&[][..], |profile| &profile.customers) {
                ledger.customers.entries.get_derived(customer).1.accounts.insert(account);
            }
        }
        ledger
    }
}
