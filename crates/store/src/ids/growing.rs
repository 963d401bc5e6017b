//! The newest ids, in memory. Each flush saves those that it adds, unsorted, for recovery.

use model::Sequence;
use slots::Slots;

use super::TAG_BITS;
use crate::Shelf;
use crate::error::Result;

const OFFSET_BITS: u32 = u64::BITS - TAG_BITS;

/// A key's tag, above its event's distance from the start of the generation.
#[derive(Clone, Copy)]
pub(crate) struct Entry(u64);

impl Entry {
    #[inline]
    fn tag(self) -> u64 {
        self.0 >> OFFSET_BITS
    }

    fn sequence(self, after: Sequence) -> Sequence {
        Sequence(after.0 + (self.0 & ((1 << OFFSET_BITS) - 1)))
    }

    fn pack(entries: &[Self]) -> impl Iterator<Item = u8> {
        entries.iter().flat_map(|entry| entry.0.to_le_bytes())
    }

    fn unpack(bytes: &[u8]) -> impl Iterator<Item = Self> {
        bytes.as_chunks().0.iter().map(|bytes| Self(u64::from_le_bytes(*bytes)))
    }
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
        let offset = sequence.0 - self.after.0;
        assert!(
            offset < 1 << OFFSET_BITS,
            "a generation is sealed long before its offsets run out"
        );
        let entry = Entry(tag << OFFSET_BITS | offset);
        self.table.insert(entry.0);
        entry
    }

    #[inline]
    pub fn touch(&self, tag: u64) -> u64 {
        self.table.touch(tag)
    }

    #[inline]
    pub fn find(&self, tag: u64, found: &mut Vec<Sequence>) {
        self.table.find(tag, |entry| {
            found.push(Entry(entry).sequence(self.after));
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
        let value: Vec<u8> = last.0.to_le_bytes().into_iter().chain(Entry::pack(entries)).collect();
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
            Entry::unpack(entries).for_each(|entry| generation.table.insert(entry.0));
            reached = to;
        }
        Ok(generation)
    }

    /// Each tag with its event, in order.
    pub fn sorted(&self) -> impl Iterator<Item = (u64, Sequence)> {
        self.table.sorted().map(Entry).map(|entry| (entry.tag(), entry.sequence(self.after)))
    }
}
