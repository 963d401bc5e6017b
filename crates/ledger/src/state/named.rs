//! Finding a numbered thing by its name.

use std::hash::BuildHasher;

use compact_str::CompactString;
use slots::Slots;

use super::Paged;
use crate::warm::{Numbers, advance};

/// From names to numbers, for a list that holds the names itself.
#[derive(Default)]
pub(crate) struct Index {
    /// From a name's hash to its number plus one.
    table: Slots<32>,
    hasher: foldhash::quality::RandomState,
}

#[inline]
fn number_in(value: u64) -> u32 {
    value as u32 - 1
}

impl Index {
    #[inline]
    pub fn hash(&self, name: &str) -> u32 {
        self.hasher.hash_one(name) as u32
    }

    /// Replaces each hash by the number of some name that has it, and drops those that none has.
    #[inline]
    pub fn guess(&self, hashes: &mut Numbers) {
        std::hint::black_box(
            hashes.iter().fold(0, |sum, &hash| sum ^ self.table.touch(hash.into())),
        );
        advance(hashes, |hash| self.table.find(hash.into(), |_| true).map(number_in));
    }

    /// Makes room in an index that is still empty.
    pub fn reserve(&mut self, names: u32) {
        assert!(self.table.is_empty());
        self.table = Slots::new(names as usize, 0);
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    #[inline]
    pub fn find<'a>(&self, name: &str, name_of: impl Fn(u32) -> &'a str) -> Option<u32> {
        self.table
            .find(self.hash(name).into(), |value| name_of(number_in(value)) == name)
            .map(number_in)
    }

    #[inline]
    pub fn insert(&mut self, name: &str, number: u32) {
        self.table.insert(self.hash(name).into(), (number + 1).into());
    }

    pub fn remove(&mut self, name: &str, number: u32) {
        self.table.remove(self.hash(name).into(), (number + 1).into());
    }
}

/// Values numbered in the order in which their names were first met. None is ever removed.
pub(crate) struct Named<T> {
    pub entries: Paged<(CompactString, T)>,
    index: Index,
}

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self { entries: Paged::default(), index: Index::default() }
    }
}

impl<T> Named<T> {
    pub fn index(&self) -> &Index {
        &self.index
    }

    #[inline]
    pub fn find(&self, name: &str) -> Option<u32> {
        self.index.find(name, |number| self.name(number))
    }

    pub fn intern(&mut self, name: &str) -> u32
    where
        T: Default,
    {
        self.find(name).unwrap_or_else(|| {
            let number = self.entries.push((name.into(), T::default()));
            self.index.insert(name, number);
            number
        })
    }

    #[inline]
    pub fn name(&self, number: u32) -> &str {
        &self.entries.get(number).0
    }

    #[inline]
    pub fn get(&self, number: u32) -> &T {
        &self.entries.get(number).1
    }

    pub fn get_mut(&mut self, number: u32) -> &mut T {
        &mut self.entries.get_mut(number).1
    }

    /// Indexes entries that were loaded from a checkpoint.
    pub fn reindex(&mut self) {
        self.index.reserve(self.entries.len());
        for number in 0..self.entries.len() {
            self.index.insert(&self.entries.get(number).0, number);
        }
    }
}
