//! The entries of a generation in memory: one array, probed linearly.
//!
//! An entry's place follows from its tag alone, so one read ahead of time brings into the cache all
//! that both a search and the insertion after it will touch. A general hash table keeps its values
//! apart from what a search reads, and each insertion then stalls the writer on a miss.

use super::{Entry, TAG_BITS};

const SLOTS_MIN: usize = 16;

pub(super) struct Table {
    /// Zero is an empty slot; an entry's offset is never zero.
    slots: Vec<u64>,
    len: usize,
    /// The size to grow toward, so that the last growth does not overshoot it.
    usual_slots: usize,
}

fn slots_for(entries: usize) -> usize {
    (entries + entries * 5 / 8).max(SLOTS_MIN)
}

impl Table {
    /// A table with room for `capacity` entries, which expects to reach about `usual`.
    pub fn new(capacity: usize, usual: usize) -> Self {
        Self { slots: vec![0; slots_for(capacity)], len: 0, usual_slots: slots_for(usual) }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    fn home(&self, tag: u64) -> usize {
        ((u128::from(tag) * self.slots.len() as u128) >> TAG_BITS) as usize
    }

    /// Reads where a search for `tag` starts and, as a rule, ends.
    #[inline]
    pub fn touch(&self, tag: u64) -> u64 {
        let home = self.home(tag);
        self.slots[home] ^ self.slots.get(home + 3).unwrap_or(&0)
    }

    /// Visits the entries that have `tag`, and returns the empty slot that ends the search.
    #[inline]
    pub fn probe(&self, tag: u64, mut visit: impl FnMut(Entry)) -> usize {
        let mut index = self.home(tag);
        while self.slots[index] != 0 {
            let entry = Entry(self.slots[index]);
            if entry.tag() == tag {
                visit(entry);
            }
            index = if index + 1 == self.slots.len() { 0 } else { index + 1 };
        }
        index
    }

    #[inline]
    pub fn insert(&mut self, entry: Entry) {
        if 4 * self.len >= 3 * self.slots.len() {
            self.grow();
        }
        let empty = self.probe(entry.tag(), |_| {});
        self.slots[empty] = entry.0;
        self.len += 1;
    }

    #[cold]
    fn grow(&mut self) {
        let (size, usual) = (self.slots.len(), self.usual_slots);
        let size = if size >= usual {
            2 * size
        } else if 6 * size >= usual {
            usual
        } else {
            3 * size
        };
        let grown = Self { slots: vec![0; size], len: 0, usual_slots: usual };
        std::mem::replace(self, grown).entries().for_each(|entry| self.insert(entry));
    }

    /// Nearly in the order of their tags.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.slots.iter().filter(|&&slot| slot != 0).map(|&slot| Entry(slot))
    }
}
