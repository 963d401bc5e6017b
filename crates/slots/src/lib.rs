//! A hash table from tags to small values, 64 bits to an entry, for the writer's thread.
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

/// A tag is a hash of `TAG_BITS`, and may have several values. A value is above zero, and has at
/// most [`Slots::VALUE_BITS`].
pub struct Slots<const TAG_BITS: u32> {
    shards: Box<[Shard<TAG_BITS>]>,
    len: usize,
}

/// How many of a tag's top bits choose its shard.
#[inline]
const fn shard_bits(tag_bits: u32) -> u32 {
    if tag_bits >= 32 { 8 } else { 1 }
}

impl<const TAG_BITS: u32> Default for Slots<TAG_BITS> {
    fn default() -> Self {
        Self::new(0, 0)
    }
}

impl<const TAG_BITS: u32> Slots<TAG_BITS> {
    /// An entry leaves out the bits of its tag that chose its shard.
    const KEPT_BITS: u32 = TAG_BITS - shard_bits(TAG_BITS);
    pub const VALUE_BITS: u32 = u64::BITS - Self::KEPT_BITS;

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

    /// The tag's shard, and the part of it that an entry keeps.
    #[inline]
    fn split(tag: u64) -> (usize, u64) {
        ((tag >> Self::KEPT_BITS) as usize, tag & ((1 << Self::KEPT_BITS) - 1))
    }

    #[inline]
    fn value_of(entry: u64) -> u64 {
        entry & ((1 << Self::VALUE_BITS) - 1)
    }

    /// Reads where a search for `tag` starts and, as a rule, ends. The result means nothing.
    #[inline]
    pub fn touch(&self, tag: u64) -> u64 {
        let (shard, kept) = Self::split(tag);
        self.shards[shard].touch(kept)
    }

    /// Offers `wanted` each value of `tag`, until it takes one.
    #[inline]
    pub fn find(&self, tag: u64, mut wanted: impl FnMut(u64) -> bool) -> Option<u64> {
        let (shard, kept) = Self::split(tag);
        self.shards[shard].find(kept, |entry| wanted(Self::value_of(entry))).map(Self::value_of)
    }

    #[inline]
    pub fn insert(&mut self, tag: u64, value: u64) {
        assert!((1..1 << Self::VALUE_BITS).contains(&value), "{value} does not fit a slot");
        let (shard, kept) = Self::split(tag);
        self.shards[shard].insert(kept << Self::VALUE_BITS | value);
        self.len += 1;
    }

    /// Removes a value, which must be there.
    pub fn remove(&mut self, tag: u64, value: u64) {
        let (shard, kept) = Self::split(tag);
        self.shards[shard].remove(kept << Self::VALUE_BITS | value);
        self.len -= 1;
    }

    /// Each tag and value, in rising order.
    pub fn sorted(&self) -> impl Iterator<Item = (u64, u64)> {
        (0..).zip(&self.shards).flat_map(|(number, shard): (u64, _)| {
            let mut entries = Vec::from_iter(shard.entries());
            entries.sort_unstable();
            entries.into_iter().map(move |entry| {
                (number << Self::KEPT_BITS | entry >> Self::VALUE_BITS, Self::value_of(entry))
            })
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
                let (tag, value) = (random.u64(..32), random.u64(1..=seed % 8 + 1));
                let found = slots.find(tag, |other| other == value);
                assert_eq!(found, set.contains(&(tag, value)).then_some(value));
                if set.insert((tag, value)) {
                    slots.insert(tag, value);
                } else {
                    set.remove(&(tag, value));
                    slots.remove(tag, value);
                }
            }
            assert!(slots.len() == set.len() && slots.sorted().eq(set), "seed {seed}");
        }
    }
}
