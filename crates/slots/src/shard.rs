//! One array of entries, probed linearly.
//!
//! Entries lie nearly in the order of their tags, so growing is one pass through memory. Here a tag
//! is the part that an entry keeps, in its top bits. Zero marks an empty slot.

use crate::Slots;

pub(crate) struct Shard<const TAG_BITS: u32> {
    slots: Box<[u64]>,
    len: u32,
    /// A size to stop at while growing, so that the last growth does not overshoot it.
    usual_slots: u32,
}

impl<const TAG_BITS: u32> Shard<TAG_BITS> {
    pub fn new(slots: usize, usual_slots: usize) -> Self {
        Self { slots: vec![0; slots].into(), len: 0, usual_slots: usual_slots as u32 }
    }

    #[inline]
    fn tag_of(entry: u64) -> u64 {
        entry >> Slots::<TAG_BITS>::VALUE_BITS
    }

    #[inline]
    fn home(&self, tag: u64) -> usize {
        ((tag * self.slots.len() as u64) >> Slots::<TAG_BITS>::KEPT_BITS) as usize
    }

    #[inline]
    fn after(&self, index: usize) -> usize {
        if index + 1 == self.slots.len() { 0 } else { index + 1 }
    }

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
            if entry == 0 || (Self::tag_of(entry) == tag && wanted(entry)) {
                return index;
            }
            index = self.after(index);
        }
    }

    #[inline]
    pub fn find(&self, tag: u64, wanted: impl FnMut(u64) -> bool) -> Option<u64> {
        Some(self.slots[self.probe(tag, wanted)]).filter(|&entry| entry != 0)
    }

    #[inline]
    pub fn insert(&mut self, entry: u64) {
        if 4 * self.len as usize >= 3 * self.slots.len() {
            self.grow();
        }
        let empty = self.probe(Self::tag_of(entry), |_| false);
        self.slots[empty] = entry;
        self.len += 1;
    }

    pub fn remove(&mut self, entry: u64) {
        let mut gap = self.probe(Self::tag_of(entry), |other| other == entry);
        assert_eq!(self.slots[gap], entry, "what is removed was inserted");
        // A search stops at a gap, so later entries whose searches pass this one move into it.
        let (size, mut index) = (self.slots.len(), self.after(gap));
        let distance =
            |from: usize, to: usize| if from <= to { to - from } else { to + size - from };
        while self.slots[index] != 0 {
            if distance(self.home(Self::tag_of(self.slots[index])), index) >= distance(gap, index) {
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
        let (size, usual_slots) = (self.slots.len(), self.usual_slots as usize);
        let size = if (size + 1..=4 * size).contains(&usual_slots) {
            usual_slots.max(size + size / 4)
        } else {
            2 * size
        };
        let grown = Self::new(size, usual_slots);
        std::mem::replace(self, grown).entries().for_each(|entry| self.insert(entry));
    }

    pub fn entries(&self) -> impl Iterator<Item = u64> {
        self.slots.iter().copied().filter(|&entry| entry != 0)
    }
}
