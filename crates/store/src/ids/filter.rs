//! A split-block Bloom filter over tags.
//!
//! Every new id is checked against every generation's filter. All of a tag's bits lie in one cache
//! line and the check has no branch, so the misses of several filters overlap.

use super::TAG_BITS;

type Block = [u32; 8];

const BLOCK_BYTES: usize = size_of::<Block>();
const TAGS_PER_BLOCK_MAX: usize = 16;

pub(crate) struct Filter {
    /// A power of two of them, chosen by a tag's top bits.
    blocks: Vec<Block>,
}

#[inline]
pub(super) fn pattern(tag: u64) -> Block {
    let mixed = (tag ^ tag >> 19).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    std::array::from_fn(|word| 1 << (mixed >> (24 + 5 * word) & 31))
}

impl Filter {
    pub fn of(tags: impl ExactSizeIterator<Item = u64>) -> Self {
        let count = tags.len().div_ceil(TAGS_PER_BLOCK_MAX).next_power_of_two();
        let mut filter = Self { blocks: vec![Block::default(); count] };
        for tag in tags {
            let (index, pattern) = (filter.index(tag), pattern(tag));
            filter.blocks[index] = union(&filter.blocks[index], &pattern);
        }
        filter
    }

    #[inline]
    fn index(&self, tag: u64) -> usize {
        ((tag * self.blocks.len() as u64) >> TAG_BITS) as usize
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
        let (pairs, _) = self.blocks.as_chunks::<2>();
        if pairs.is_empty() {
            return false;
        }
        self.blocks = pairs.iter().map(|[even, odd]| union(even, odd)).collect();
        true
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.blocks.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (blocks, rest) = bytes.as_chunks::<BLOCK_BYTES>();
        let block = |bytes: &[u8; BLOCK_BYTES]| {
            std::array::from_fn(|word| u32::from_le_bytes(bytes.as_chunks().0[word]))
        };
        (rest.is_empty() && blocks.len().is_power_of_two())
            .then(|| Self { blocks: blocks.iter().map(block).collect() })
    }
}

fn union(one: &Block, other: &Block) -> Block {
    std::array::from_fn(|word| one[word] | other[word])
}
