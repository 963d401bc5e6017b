//! Rows in the order of their references' hashes.
//!
//! Sorting both sides and walking them together reads memory in order. Probing a hash table with
//! shuffled lines misses the cache several times for each. Equal hashes prove nothing: callers
//! compare the text.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;

use super::store::ROWS_MAX;

const ROW_BITS: u64 = ROWS_MAX as u64;

/// In place of a row's number.
pub(super) const NONE: u32 = u32::MAX;

pub(super) struct Index {
    hasher: RandomState,
    /// A hash above a row's number.
    keys: Vec<u64>,
}

fn hash_of(key: u64) -> u64 {
    key & !ROW_BITS
}

fn row_of(key: u64) -> u32 {
    (key & ROW_BITS) as u32
}

impl Index {
    /// Rows without a reference are left out.
    pub fn new<'a>(hasher: &RandomState, rows: u32, reference: impl Fn(u32) -> &'a str) -> Self {
        let mut keys = Vec::with_capacity(rows as usize);
        let named = (0..rows).map(|row| (row, reference(row))).filter(|(_, text)| !text.is_empty());
        keys.extend(named.map(|(row, text)| hash_of(hasher.hash_one(text)) | u64::from(row)));
        keys.sort_unstable();
        Self { hasher: hasher.clone(), keys }
    }

    pub fn candidates(&self, reference: &str) -> impl Iterator<Item = u32> {
        let hash = hash_of(self.hasher.hash_one(reference));
        let from = &self.keys[self.keys.partition_point(|key| *key < hash)..];
        from.iter().take_while(move |key| hash_of(**key) == hash).map(|key| row_of(*key))
    }

    /// For each of these `rows`, the row of `other` with its hash, where each side has just one.
    /// Also the rows here that share their hash.
    pub fn pair(&self, rows: u32, other: &Self) -> (Vec<u32>, Vec<u32>) {
        let (mut partners, mut crowded) = (vec![NONE; rows as usize], Vec::new());
        let mut others = &other.keys[..];
        for group in self.keys.chunk_by(|left, right| hash_of(*left) == hash_of(*right)) {
            let &[key] = group else {
                crowded.extend(group.iter().map(|key| row_of(*key)));
                continue;
            };
            others = &others[others.iter().take_while(|other| **other < hash_of(key)).count()..];
            let is_equal = |place| {
                others.get(place).is_some_and(|other: &u64| hash_of(*other) == hash_of(key))
            };
            if is_equal(0) && !is_equal(1) {
                partners[row_of(key) as usize] = row_of(others[0]);
            }
        }
        (partners, crowded)
    }
}
