//! The ids of one stretch of events: in memory while it grows, then on a shelf for good.

use std::ops::ControlFlow;

use model::Sequence;
use serde::{Deserialize, Serialize};
use slots::Slots;

use super::TAG_BITS;
use super::filter::Filter;
use crate::error::Result;
use crate::{Bytes, Shelf};

const OFFSET_BITS: u32 = u64::BITS - TAG_BITS;
/// A bucket is then about one block of the shelf.
const BUCKET_ENTRIES: usize = 512;
const FILTER_PART_BYTES: usize = 1 << 20;
const BUCKETS: u8 = 0;
const FILTER: u8 = 1;

/// A key's tag, above its event's distance from the start of the generation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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

    /// Writes the generation in sorted buckets, with its filter.
    pub fn seal(&self, shelf: &dyn Shelf) -> Result<(Sealed, Filter)> {
        let mut entries = Vec::with_capacity(self.len());
        entries.extend(self.table.entries().map(Entry));
        entries.sort_unstable();
        let filter = Filter::of(entries.iter().map(|entry| entry.tag()));
        let sealed =
            Sealed { after: self.after, buckets: (entries.len() / BUCKET_ENTRIES + 1) as u32 };
        shelf.load(&mut |fill| {
            let mut rest = &entries[..];
            // Empty buckets are written too, so that a missing one is known to be damage.
            for number in 0..sealed.buckets {
                let bucket;
                (bucket, rest) = rest
                    .split_at(rest.partition_point(|entry| sealed.bucket(entry.tag()) == number));
                fill(
                    &sealed.key(BUCKETS, number),
                    Some(Entry::pack(bucket).collect::<Vec<u8>>().into()),
                )?;
            }
            let bytes = filter.to_bytes();
            // The empty part ends the filter, whatever an attempt before a crash left after it.
            let mut parts = (0..).zip(bytes.chunks(FILTER_PART_BYTES).chain([&[][..]]));
            parts
                .try_for_each(|(number, part)| fill(&sealed.key(FILTER, number), Some(part.into())))
        })?;
        Ok((sealed, filter))
    }
}

/// A generation on the shelf.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Sealed {
    after: Sequence,
    buckets: u32,
}

impl Sealed {
    fn bucket(&self, tag: u64) -> u32 {
        ((tag * u64::from(self.buckets)) >> TAG_BITS) as u32
    }

    fn key(&self, part: u8, number: u32) -> Vec<u8> {
        [&self.after.0.to_be_bytes()[..], &[part], &number.to_be_bytes()].concat()
    }

    pub fn find(&self, shelf: &dyn Shelf, tag: u64, found: &mut Vec<Sequence>) -> Result<()> {
        let bucket = shelf.expect(&self.key(BUCKETS, self.bucket(tag)))?;
        let matching = Entry::unpack(&bucket).filter(|entry| entry.tag() == tag);
        found.extend(matching.map(|entry| entry.sequence(self.after)));
        Ok(())
    }

    pub fn load_filter(&self, shelf: &dyn Shelf) -> Result<Filter> {
        let (mut bytes, mut number, mut whole) = (Vec::new(), 0, false);
        shelf.scan(&self.key(FILTER, 0), &mut |key, part: Bytes| {
            let expected = key == self.key(FILTER, number);
            whole = expected && part.is_empty();
            number += 1;
            bytes.extend_from_slice(&part);
            Ok(if expected && !whole { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        let filter = Filter::from_bytes(&bytes).filter(|_| whole);
        filter.ok_or_else(|| {
            shelf.damaged(format!("the filter of the ids after event {} is not whole", self.after))
        })
    }
}
