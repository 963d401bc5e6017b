//! The newest ids, in memory. Each flush saves those that it adds, unsorted, for recovery.

use model::Sequence;
use slots::Slots;

use super::TAG_BITS;
use crate::Shelf;
use crate::error::Result;

const TAG_BYTES: usize = TAG_BITS.div_ceil(8) as usize;
const OFFSET_BYTES: usize = 4;

/// As it is saved: a key's tag, then its event's distance from the start of the generation.
pub(crate) type Entry = [u8; TAG_BYTES + OFFSET_BYTES];

#[inline]
fn pack(tag: u64, offset: u64) -> Entry {
    let bytes = (u128::from(offset) << (8 * TAG_BYTES) | u128::from(tag)).to_le_bytes();
    *bytes.first_chunk().expect("an entry is shorter")
}

fn unpack(entry: &Entry) -> (u64, u64) {
    let mut bytes = [0; 16];
    bytes[..entry.len()].copy_from_slice(entry);
    let both = u128::from_le_bytes(bytes);
    (both as u64 & ((1 << TAG_BITS) - 1), (both >> (8 * TAG_BYTES)) as u64)
}

/// A generation in memory.
pub(crate) struct Growing {
    /// The last sequence of the generation before.
    pub after: Sequence,
    table: Slots<TAG_BITS>,
}

impl Growing {
    pub fn new(after: Sequence, capacity: usize, usual: usize) -> Self {
        Self { after, table: Slots::new(capacity, usual) }
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    #[inline]
    pub fn insert(&mut self, tag: u64, sequence: Sequence) -> Entry {
        // A generation is sealed long before its offsets outgrow a slot.
        let offset = sequence.0 - self.after.0;
        self.table.insert(tag, offset);
        pack(tag, offset)
    }

    #[inline]
    pub fn touch(&self, tag: u64) -> u64 {
        self.table.touch(tag)
    }

    #[inline]
    pub fn find(&self, tag: u64, found: &mut Vec<Sequence>) {
        self.table.find(tag, |offset| {
            found.push(Sequence(self.after.0 + offset));
            false
        });
    }

    /// Saves the entries of the events after `after` and up to `last`, unsorted, for [`Self::load`].
    pub fn save(
        shelf: &dyn Shelf,
        after: Sequence,
        last: Sequence,
        entries: &[Entry],
    ) -> Result<()> {
        let value = [&last.0.to_le_bytes(), entries.as_flattened()].concat();
        shelf.load(&mut |fill| fill(&after.0.to_be_bytes(), Some(value[..].into())))
    }

    /// Reads back what was saved up to the mark at `last`.
    pub fn load(shelf: &dyn Shelf, after: Sequence, last: Sequence, usual: usize) -> Result<Self> {
        let (mut generation, mut reached) =
            (Self::new(after, (last.0 - after.0) as usize, usual), after);
        while reached < last {
            let value = shelf.expect(&reached.0.to_be_bytes())?;
            let part = value
                .split_first_chunk()
                .map(|(to, rest)| (Sequence(u64::from_le_bytes(*to)), rest));
            let part = part.filter(|(to, _)| reached < *to && *to <= last);
            let (to, entries) = part.ok_or_else(|| {
                shelf.damaged(format!("the ids after event {reached} are not whole"))
            })?;
            for (tag, offset) in entries.as_chunks().0.iter().map(unpack) {
                generation.table.insert(tag, offset);
            }
            reached = to;
        }
        Ok(generation)
    }

    /// Each tag with its event, in order.
    pub fn sorted(&self) -> impl Iterator<Item = (u64, Sequence)> {
        self.table.sorted().map(|(tag, offset)| (tag, Sequence(self.after.0 + offset)))
    }
}
