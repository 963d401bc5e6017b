//! A split-block Bloom filter over tags.
//!
//! Every new id is checked against every generation's filter. All of a tag's bits lie in one cache
//! line and the check has no branch, so the misses of several filters overlap.

use super::TAG_BITS;
use crate::Bytes;
use crate::error::Result;

type Block = [u32; 8];

const BLOCK_BYTES: usize = size_of::<Block>();
/// At 28 bits a tag, one new id in 15,000 costs a read that finds nothing.
const TAGS_PER_BLOCK: usize = 9;

pub(crate) struct Filter {
    /// Chosen by a tag's top bits.
    blocks: Vec<Block>,
}

#[inline]
pub(super) fn pattern(tag: u64) -> Block {
    let mixed = (tag ^ tag >> 19).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    std::array::from_fn(|word| 1 << (mixed >> (24 + 5 * word) & 31))
}

impl Filter {
    /// An empty filter for this many tags.
    pub fn with_room(tags: usize, bytes_max: usize) -> Self {
        let count = tags.div_ceil(TAGS_PER_BLOCK).min(bytes_max / BLOCK_BYTES).max(1);
        // A round number can be halved again and again.
        let count = count.next_multiple_of(1 << count.ilog2().saturating_sub(5));
        Self { blocks: vec![Block::default(); count] }
    }

    #[inline]
    pub fn insert(&mut self, tag: u64) {
        let index = self.index(tag);
        self.blocks[index] = union(&self.blocks[index], &pattern(tag));
    }

    #[inline]
    fn index(&self, tag: u64) -> usize {
        ((u128::from(tag) * self.blocks.len() as u128) >> TAG_BITS) as usize
    }

    #[inline]
    pub(super) fn may_contain(&self, tag: u64, pattern: &Block) -> bool {
        let block = &self.blocks[self.index(tag)];
        block.iter().zip(pattern).fold(0, |absent, (word, bit)| absent | bit & !word) == 0
    }

    #[inline]
    pub(super) fn first_word(&self, tag: u64) -> u32 {
        self.blocks[self.index(tag)][0]
    }

    pub fn size_bytes(&self) -> usize {
        self.blocks.len() * BLOCK_BYTES
    }

    /// Halves the memory, at the price of more reads that find nothing. False if it cannot shrink.
    pub fn fold(&mut self) -> bool {
        let (pairs, []) = self.blocks.as_chunks::<2>() else { return false };
        self.blocks = pairs.iter().map(|[even, odd]| union(even, odd)).collect();
        true
    }

    pub fn parts(&self, part_bytes: usize) -> impl Iterator<Item = Vec<u8>> {
        let bytes = |part: &[Block]| {
            part.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect()
        };
        self.blocks.chunks(part_bytes / BLOCK_BYTES).map(bytes)
    }

    /// `None` if they are not those of a whole filter.
    pub fn from_parts(parts: impl Iterator<Item = Result<Bytes>>) -> Result<Option<Self>> {
        let (mut blocks, mut is_whole) = (Vec::new(), true);
        let block = |bytes: &[u8; BLOCK_BYTES]| {
            std::array::from_fn(|word| u32::from_le_bytes(bytes.as_chunks().0[word]))
        };
        for part in parts {
            let part = part?;
            let (whole, rest) = part.as_chunks();
            blocks.extend(whole.iter().map(block));
            is_whole &= rest.is_empty();
        }
        Ok((is_whole && !blocks.is_empty()).then_some(Self { blocks }))
    }
}

fn union(one: &Block, other: &Block) -> Block {
    std::array::from_fn(|word| one[word] | other[word])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_every_tag_and_few_others() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut tags = std::iter::repeat_with(|| rng.u64(..1 << TAG_BITS));
        let kept = Vec::from_iter(tags.by_ref().take(10_000));
        let mut filter = Filter::with_room(kept.len(), usize::MAX);
        kept.iter().for_each(|&tag| filter.insert(tag));
        let passes = |filter: &Filter, tag| filter.may_contain(tag, &pattern(tag));
        assert!(tags.take(200_000).filter(|&tag| passes(&filter, tag)).count() < 25);
        let mut folds = 0;
        while filter.fold() {
            assert!(kept.iter().all(|&tag| passes(&filter, tag)));
            folds += 1;
        }
        assert!(folds >= 5);
    }
}
