//! Rows in the order of their references' hashes.
//!
//! Sorting both sides and walking them together reads memory in order. Probing a hash table with
//! shuffled lines misses the cache several times for each. Rows go into buckets as they are read,
//! so that each sort fits the cache. Equal hashes prove nothing: callers compare the text.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::quality::RandomState;

use super::store::ROWS_MAX;

const ROW_BITS: u64 = ROWS_MAX as u64;
const BUCKET_BITS: u32 = 8;
/// Rows go into their buckets this many at a time, so that the cache misses overlap.
const WAITING_MAX: usize = 1024;

/// In place of a row's number.
pub(super) const NONE: u32 = u32::MAX;

/// Both sides must hash alike, and no file may be able to choose references that collide.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

#[derive(Debug)]
pub(super) struct Index {
    buckets: Vec<Bucket>,
    /// Keys that are not yet in their buckets.
    waiting: Vec<(usize, u64)>,
}

#[derive(Clone, Debug, Default)]
struct Bucket {
    /// A hash above a row's number.
    keys: Vec<u64>,
    /// How many of them are in order. Only those are found.
    sorted: usize,
}

fn hash_of(key: u64) -> u64 {
    key & !ROW_BITS
}

fn row_of(key: u64) -> u32 {
    (key & ROW_BITS) as u32
}

/// The bucket and the hash of a reference.
#[inline]
fn place(reference: &str) -> (usize, u64) {
    let hash = HASHER.hash_one(reference);
    (hash as usize % (1 << BUCKET_BITS), hash_of(hash))
}

impl Default for Index {
    fn default() -> Self {
        Self { buckets: vec![Bucket::default(); 1 << BUCKET_BITS], waiting: Vec::new() }
    }
}

impl Index {
    /// Sets room aside for so many rows, and for the luck of the draw.
    pub fn reserve(&mut self, rows: usize) {
        let each = rows >> BUCKET_BITS;
        self.buckets.iter_mut().for_each(|bucket| bucket.keys.reserve(each + each / 16));
    }

    /// A row without a reference is left out.
    #[inline]
    pub fn push(&mut self, reference: &str, row: usize) {
        if !reference.is_empty() {
            let (bucket, hash) = place(reference);
            self.waiting.push((bucket, hash | row as u64));
            if self.waiting.len() == WAITING_MAX {
                self.distribute();
            }
        }
    }

    fn distribute(&mut self) {
        self.waiting.drain(..).for_each(|(bucket, key)| self.buckets[bucket].keys.push(key));
    }

    /// Takes in the rows that have been pushed since it was last called.
    pub fn sort(&mut self) {
        self.distribute();
        let (mut scratch, mut starts) = (Vec::new(), Vec::new());
        for bucket in self.buckets.iter_mut().filter(|bucket| bucket.sorted < bucket.keys.len()) {
            sort_hashes(&mut bucket.keys, &mut scratch, &mut starts);
            bucket.sorted = bucket.keys.len();
        }
    }

    pub fn candidates(&self, reference: &str) -> impl Iterator<Item = u32> {
        let (bucket, hash) = place(reference);
        let Bucket { keys, sorted } = &self.buckets[bucket];
        let from = &keys[keys[..*sorted].partition_point(|key| *key < hash)..*sorted];
        from.iter().take_while(move |key| hash_of(**key) == hash).map(|key| row_of(*key))
    }

    /// For each of these `rows`, the row of `other` with its hash, where each side has just one.
    /// Also the rows here that share their hash. Both must have been sorted.
    pub fn pair(&self, rows: u32, other: &Self) -> (Vec<u32>, Vec<u32>) {
        let (mut partners, mut crowded) = (vec![NONE; rows as usize], Vec::new());
        for (bucket, other) in self.buckets.iter().zip(&other.buckets) {
            let mut others = &other.keys[..];
            for group in bucket.keys.chunk_by(|left, right| hash_of(*left) == hash_of(*right)) {
                let &[key] = group else {
                    crowded.extend(group.iter().map(|key| row_of(*key)));
                    continue;
                };
                let hash = hash_of(key);
                others = &others[others.iter().take_while(|other| **other < hash).count()..];
                if let [first, rest @ ..] = others
                    && hash_of(*first) == hash
                    && rest.first().is_none_or(|second| hash_of(*second) != hash)
                {
                    partners[row_of(key) as usize] = row_of(*first);
                    others = rest;
                }
            }
        }
        (partners, crowded)
    }
}

/// Hashes are spread evenly, so two counting passes over their top bits all but sort them.
fn sort_hashes(keys: &mut [u64], scratch: &mut Vec<u64>, starts: &mut Vec<u32>) {
    const DIGIT_BITS: u32 = 11;
    if keys.len() < 1 << DIGIT_BITS {
        return keys.sort_unstable();
    }
    let mut pass = |from: &[u64], to: &mut [u64], shift: u32| {
        let digit = |key: u64| (key >> shift) as usize % (1 << DIGIT_BITS);
        starts.clear();
        starts.resize(1 << DIGIT_BITS, 0);
        from.iter().for_each(|key| starts[digit(*key)] += 1);
        starts.iter_mut().fold(0, |sum, start| sum + std::mem::replace(start, sum));
        for &key in from {
            to[starts[digit(key)] as usize] = key;
            starts[digit(key)] += 1;
        }
    };
    let shift = u64::BITS - 2 * DIGIT_BITS;
    scratch.resize(keys.len(), 0);
    pass(keys, scratch, shift);
    pass(scratch, keys, shift + DIGIT_BITS);
    let ties = keys.chunk_by_mut(|left, right| left >> shift == right >> shift);
    ties.filter(|tie| tie.len() > 1).for_each(<[u64]>::sort_unstable);
}

#[cfg(test)]
mod tests {
    #[test]
    fn hashes_come_out_sorted_however_many_are_equal() {
        let mut random = fastrand::Rng::with_seed(1);
        for mask in [u64::MAX, 0xf000_0000_0000_00ff, 0xff] {
            let mut keys: Vec<_> = (0..5_000).map(|_| random.u64(..) & mask).collect();
            let mut expected = keys.clone();
            expected.sort_unstable();
            super::sort_hashes(&mut keys, &mut Vec::new(), &mut Vec::new());
            assert_eq!(keys, expected);
        }
    }
}
