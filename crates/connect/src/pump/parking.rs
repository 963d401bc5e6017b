//! The parked operations in memory, and which accounts they hold up.

use std::collections::BTreeMap;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use model::Sequence;

use crate::Stuck;
use crate::bookmark::{Parked, Stage};

#[derive(Default)]
pub(crate) struct Parking {
    entries: BTreeMap<Sequence, Entry>,
    skipped: BTreeMap<Sequence, Parked>,
    /// How many entries each account has.
    held_up: HashMap<CompactString, usize>,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub parked: Parked,
    /// Without channels: nearly every payment has one, so it would hold up everybody.
    pub accounts: Vec<CompactString>,
}

impl Parking {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn get(&self, sequence: Sequence) -> Option<&Parked> {
        self.entry(sequence).map(|entry| &entry.parked).or(self.skipped.get(&sequence))
    }

    pub fn entry(&self, sequence: Sequence) -> Option<&Entry> {
        self.entries.get(&sequence)
    }

    pub fn in_stage(&self, stage: Stage) -> impl Iterator<Item = &Parked> {
        self.entries.values().map(|entry| &entry.parked).filter(move |it| it.stage == stage)
    }

    pub fn stuck(&self) -> Vec<Stuck> {
        let manual = self.entries.values().filter(|entry| entry.parked.stage == Stage::Manual);
        let stuck = |Entry { parked, accounts }| {
            let Parked { sequence, id, op, tries, error, .. } = parked;
            let accounts = accounts.into_iter().map(Into::into).collect();
            Stuck { sequence, id, op, tries, error: error.unwrap_or_default(), accounts }
        };
        manual.cloned().map(stuck).collect()
    }

    pub fn holds_up(&self, account: &str) -> bool {
        self.held_up.contains_key(account)
    }

    pub fn put(&mut self, entry: Entry) {
        let sequence = entry.parked.sequence;
        self.remove(sequence);
        if entry.parked.stage == Stage::Skipped {
            self.skipped.insert(sequence, entry.parked);
            return;
        }
        for account in &entry.accounts {
            *self.held_up.entry(account.clone()).or_default() += 1;
        }
        self.entries.insert(sequence, entry);
    }

    pub fn remove(&mut self, sequence: Sequence) {
        for account in self.entries.remove(&sequence).into_iter().flat_map(|entry| entry.accounts) {
            let count = self.held_up.get_mut(&account).expect("every entry's account is counted");
            *count -= 1;
            if *count == 0 {
                self.held_up.remove(&account);
            }
        }
    }

    /// The waiting operations that are behind nothing but each other, in order.
    pub fn free(&self, limit: usize) -> Vec<Sequence> {
        let mut held_up = HashSet::default();
        let free = self.entries.values().filter(|Entry { parked, accounts }| {
            let free = parked.stage == Stage::Waiting
                && !accounts.iter().any(|account| held_up.contains(account));
            if !free {
                held_up.extend(accounts);
            }
            free
        });
        free.map(|entry| entry.parked.sequence).take(limit).collect()
    }
}
