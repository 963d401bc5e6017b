//! A hash table of 64-bit entries, for the writer's thread.
//!
//! An entry's place follows from its tag alone, so one read ahead of time brings into the cache all
//! that both a search and the insertion after it will touch. A general hash table keeps its values
//! apart from what a search reads, and each insertion then stalls the writer on a miss.
//!
//! Growing millions of entries at once would stop every payment for a tenth of a second. So the
//! table is many shards of unlike sizes, which fill up, and grow, one at a time.

mod shard;

use shard::Shard;

const SLOTS_MIN: usize = 16;

/// Entries whose top `TAG_BITS` are a hash. Several may have the same tag; none may be zero.
pub struct Slots<const TAG_BITS: u32> {
    shards: Box<[Shard<TAG_BITS>]>,
    len: usize,
}

/// How many of a tag's top bits choose its shard.
#[inline]
const fn shard_bits(tag_bits: u32) -> u32 {
    if tag_bits >= 32 { 8 } else { 1 }
}

#[inline]
fn tag_of<const TAG_BITS: u32>(entry: u64) -> u64 {
    entry >> (u64::BITS - TAG_BITS)
}

impl<const TAG_BITS: u32> Default for Slots<TAG_BITS> {
    fn default() -> Self {
        Self::new(0, 0)
    }
}

impl<const TAG_BITS: u32> Slots<TAG_BITS> {
    /// A table with room for `capacity` entries, which expects to reach about `usual`.
    pub fn new(capacity: usize, usual: usize) -> Self {
        let count = 1 << shard_bits(TAG_BITS);
        let slots_for = |entries: usize| ((entries + entries / 2) / count).max(SLOTS_MIN);
        let (least, usual) = (slots_for(capacity), slots_for(usual));
        let shard = |number: usize| {
            // The sizes of a table that starts small spread over a whole doubling. One that starts
            // large cannot spare that much memory.
            let spread = least.min(SLOTS_MIN * count).max(least / 8);
            Shard::new(least + spread * number / count, usual)
        };
        Self { shards: (0..count).map(shard).collect(), len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    fn shard_of(tag: u64) -> usize {
        (tag >> (TAG_BITS - shard_bits(TAG_BITS))) as usize
    }

    /// Reads where a search for `tag` starts and, as a rule, ends. The result means nothing.
    #[inline]
    pub fn touch(&self, tag: u64) -> u64 {
        self.shards[Self::shard_of(tag)].touch(tag)
    }

    /// Offers `wanted` each entry that has `tag`, until it takes one.
    #[inline]
    pub fn find(&self, tag: u64, wanted: impl FnMut(u64) -> bool) -> Option<u64> {
        self.shards[Self::shard_of(tag)].find(tag, wanted)
    }

    #[inline]
    pub fn insert(&mut self, entry: u64) {
        assert_ne!(entry, 0, "zero marks an empty slot");
        self.shards[Self::shard_of(tag_of::<TAG_BITS>(entry))].insert(entry);
        self.len += 1;
    }

    /// Removes an entry, which must be there.
    pub fn remove(&mut self, entry: u64) {
        self.shards[Self::shard_of(tag_of::<TAG_BITS>(entry))].remove(entry);
        self.len -= 1;
    }

    /// The entries in rising order.
    pub fn sorted(&self) -> impl Iterator<Item = u64> {
        self.shards.iter().flat_map(|shard| {
            let mut entries = Vec::from_iter(shard.entries());
            entries.sort_unstable();
            entries
        })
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
            assert!(slots.len() == set.len() && slots.sorted().eq(set), "seed {seed}");
        }
    }
}
