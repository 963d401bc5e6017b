//! A hash table of 64-bit entries: one array, probed linearly.
//!
//! An entry's place follows from its tag alone, so one read ahead of time brings into the cache all
//! that both a search and the insertion after it will touch. A general hash table keeps its values
//! apart from what a search reads, and each insertion then stalls the writer on a miss. Entries lie
//! nearly in the order of their tags, so growing is one pass through memory.

const SLOTS_MIN: usize = 16;

/// Entries whose top `TAG_BITS` are a hash. Several may have the same tag; none may be zero.
pub struct Slots<const TAG_BITS: u32> {
    slots: Vec<u64>,
    len: usize,
    /// A size to stop at while growing, so that the last growth does not overshoot it.
    usual_slots: usize,
}

fn slots_for(entries: usize) -> usize {
    (entries + entries / 2).max(SLOTS_MIN)
}

impl<const TAG_BITS: u32> Default for Slots<TAG_BITS> {
    fn default() -> Self {
        Self::new(0, 0)
    }
}

impl<const TAG_BITS: u32> Slots<TAG_BITS> {
    /// A table with room for `capacity` entries, which expects to reach about `usual`.
    pub fn new(capacity: usize, usual: usize) -> Self {
        Self { slots: vec![0; slots_for(capacity)], len: 0, usual_slots: slots_for(usual) }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    fn tag(entry: u64) -> u64 {
        entry >> (u64::BITS - TAG_BITS)
    }

    #[inline]
    fn home(&self, tag: u64) -> usize {
        ((u128::from(tag) * self.slots.len() as u128) >> TAG_BITS) as usize
    }

    #[inline]
    fn after(&self, index: usize) -> usize {
        if index + 1 == self.slots.len() { 0 } else { index + 1 }
    }

    /// Reads where a search for `tag` starts and, as a rule, ends. The result means nothing.
    #[inline]
    pub fn touch(&self, tag: u64) -> u64 {
        let home = self.home(tag);
        self.slots[home] ^ self.slots.get(home + 3).unwrap_or(&0)
    }

    /// The index of the first entry that has `tag` and is `wanted`, or of the empty slot after them.
    #[inline]
    fn probe(&self, tag: u64, mut wanted: impl FnMut(u64) -> bool) -> usize {
        let mut index = self.home(tag);
        loop {
            let entry = self.slots[index];
            if entry == 0 || (Self::tag(entry) == tag && wanted(entry)) {
                return index;
            }
            index = self.after(index);
        }
    }

    /// Offers `wanted` each entry that has `tag`, until it takes one.
    #[inline]
    pub fn find(&self, tag: u64, wanted: impl FnMut(u64) -> bool) -> Option<u64> {
        Some(self.slots[self.probe(tag, wanted)]).filter(|&entry| entry != 0)
    }

    #[inline]
    pub fn insert(&mut self, entry: u64) {
        assert_ne!(entry, 0, "zero marks an empty slot");
        if 4 * self.len >= 3 * self.slots.len() {
            self.grow();
        }
        let empty = self.probe(Self::tag(entry), |_| false);
        self.slots[empty] = entry;
        self.len += 1;
    }

    /// Removes an entry, which must be there.
    pub fn remove(&mut self, entry: u64) {
        let mut gap = self.probe(Self::tag(entry), |other| other == entry);
        assert_eq!(self.slots[gap], entry, "what is removed was inserted");
        // A search stops at a gap, so later entries whose searches pass this one move into it.
        let (size, mut index) = (self.slots.len(), self.after(gap));
        let distance =
            |from: usize, to: usize| if from <= to { to - from } else { to + size - from };
        while self.slots[index] != 0 {
            if distance(self.home(Self::tag(self.slots[index])), index) >= distance(gap, index) {
                self.slots[gap] = self.slots[index];
                gap = index;
            }
            index = self.after(index);
        }
        self.slots[gap] = 0;
        self.len -= 1;
    }

    #[cold]
    fn grow(&mut self) {
        let (size, usual_slots) = (self.slots.len(), self.usual_slots);
        let size = if (size + 1..=4 * size).contains(&usual_slots) {
            usual_slots.max(size + size / 4)
        } else {
            2 * size
        };
        let grown = Self { slots: vec![0; size], len: 0, usual_slots };
        std::mem::replace(self, grown).entries().for_each(|entry| self.insert(entry));
    }

    pub fn entries(&self) -> impl Iterator<Item = u64> {
        self.slots.iter().copied().filter(|&entry| entry != 0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::Slots;

    /// With few tags, every search crosses other entries, and many wrap around the end.
    #[test]
    fn holds_what_a_set_holds() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut slots, mut set) = (Slots::<5>::new(0, random.usize(..200)), BTreeSet::new());
            for _ in 0..1000 {
                let tag = random.u64(..32);
                let entry = tag << 59 | random.u64(1..=seed % 8 + 1);
                assert_eq!(slots.find(tag, |other| other == entry), set.get(&entry).copied());
                if set.insert(entry) {
                    slots.insert(entry);
                } else {
                    set.remove(&entry);
                    slots.remove(entry);
                }
            }
            assert_eq!((slots.len(), slots.entries().collect()), (set.len(), set), "seed {seed}");
        }
    }
}
