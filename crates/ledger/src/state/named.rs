//! Finding a numbered thing by its name.

use std::hash::BuildHasher;

use compact_str::CompactString;
use hashbrown::HashTable;

use super::Paged;

/// From names to numbers, for a list that holds the names itself.
#[derive(Default)]
pub(crate) struct Index {
    /// The hash is kept beside the number, so that growing need not visit every name.
    table: HashTable<(u32, u32)>,
    hasher: foldhash::fast::RandomState,
}

#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32)
}

impl Index {
    #[inline]
    pub fn hash(&self, name: &str) -> u32 {
        self.hasher.hash_one(name.as_bytes()) as u32
    }

    /// The number of some name that has this hash.
    #[inline]
    pub fn guess(&self, hash: u32) -> Option<u32> {
        self.table.find(spread(hash), |entry| entry.0 == hash).map(|entry| entry.1)
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    #[inline]
    pub fn find<'a>(&self, name: &str, name_of: impl Fn(u32) -> &'a str) -> Option<u32> {
        let hash = self.hash(name);
        let matches = |&(other, number): &(u32, u32)| other == hash && name_of(number) == name;
        self.table.find(spread(hash), matches).map(|&(_, number)| number)
    }

    #[inline]
    pub fn insert(&mut self, name: &str, number: u32) {
        let hash = self.hash(name);
        self.table.insert_unique(spread(hash), (hash, number), |&(hash, _)| spread(hash));
    }

    pub fn remove(&mut self, name: &str, number: u32) {
        let hash = self.hash(name);
        let entry = self.table.find_entry(spread(hash), |&entry| entry == (hash, number));
        entry.expect("what is removed was inserted").remove();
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
        for number in 0..self.entries.len() {
            self.index.insert(&self.entries.get(number).0, number);
        }
    }
}
