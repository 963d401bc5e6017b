//! A generation of ids on a shelf of its own, which never changes.
//!
//! ```text
//! bucket   entry...          in order; a tag's top bits choose the bucket
//! entry    tag (46 bits)   sequence (42 bits)          big-endian
//! filter   in parts, after the buckets
//! ```

use std::sync::Arc;

use model::Sequence;

use super::TAG_BITS;
use super::filter::Filter;
use crate::error::Result;
use crate::mark::Label;
use crate::merge::{GiveUp, Index};
use crate::{Bytes, Shelf, Shelves};

pub(crate) const ENTRY_BYTES: usize = 11;
const SEQUENCE_BITS: u32 = 8 * ENTRY_BYTES as u32 - TAG_BITS;
/// A bucket is then about one block of the shelf.
const BUCKET_ENTRIES: u64 = 400;
const FILTER_PART_BYTES: usize = 256 << 10;
const BUCKETS: u8 = 0;
const FILTER: u8 = 1;

/// A tag above its event's sequence.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry(u128);

impl Entry {
    fn new((tag, sequence): (u64, Sequence)) -> Self {
        assert!(sequence.0 < 1 << SEQUENCE_BITS, "a ledger has fewer than 2^42 events");
        Self(u128::from(tag) << SEQUENCE_BITS | u128::from(sequence.0))
    }

    fn read(bytes: &[u8; ENTRY_BYTES]) -> Self {
        let mut whole = [0; 16];
        whole[16 - ENTRY_BYTES..].copy_from_slice(bytes);
        Self(u128::from_be_bytes(whole))
    }

    fn write(self, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(&self.0.to_be_bytes()[16 - ENTRY_BYTES..]);
    }

    fn tag(self) -> u64 {
        (self.0 >> SEQUENCE_BITS) as u64
    }

    fn sequence(self) -> Sequence {
        Sequence(self.0 as u64 & ((1 << SEQUENCE_BITS) - 1))
    }
}

fn key(part: u8, number: u32) -> [u8; 5] {
    let [a, b, c, d] = number.to_be_bytes();
    [part, a, b, c, d]
}

pub(crate) struct Sealed {
    pub label: Label,
    shelf: Arc<dyn Shelf>,
}

/// A sealed generation, with all that memory holds of it.
pub(crate) struct Generation {
    pub sealed: Arc<Sealed>,
    pub filter: Filter,
}

impl Sealed {
    fn open(shelves: &dyn Shelves, label: Label) -> Result<Self> {
        Ok(Self { label, shelf: shelves.open(&Index::Ids.shelf_name(label), false)? })
    }

    fn buckets(&self) -> u32 {
        (self.label.rows / BUCKET_ENTRIES + 1) as u32
    }

    fn bucket_of(&self, tag: u64) -> u32 {
        ((u128::from(tag) * u128::from(self.buckets())) >> TAG_BITS) as u32
    }

    fn bucket(&self, number: u32) -> Result<Bytes> {
        self.shelf.expect(&key(BUCKETS, number))
    }

    pub fn find(&self, tag: u64, found: &mut Vec<Sequence>) -> Result<()> {
        let bucket = self.bucket(self.bucket_of(tag))?;
        let (entries, _) = bucket.as_chunks();
        let from = entries.partition_point(|entry| Entry::read(entry).tag() < tag);
        let matching = entries[from..].iter().map(Entry::read).take_while(|it| it.tag() == tag);
        found.extend(matching.map(Entry::sequence));
        Ok(())
    }
}

impl Generation {
    pub fn open(shelves: &dyn Shelves, label: Label) -> Result<Self> {
        let sealed = Arc::new(Sealed::open(shelves, label)?);
        let parts = (0..).map(|number| sealed.shelf.expect(&key(FILTER, number)));
        // An empty part ends the filter.
        let parts = parts.take_while(|part| !matches!(part, Ok(part) if part.is_empty()));
        let filter = Filter::from_parts(parts)?;
        let filter = filter.ok_or_else(|| sealed.shelf.damaged("its filter is not whole"))?;
        Ok(Self { sealed, filter })
    }

    /// Makes a generation of `label.rows` tags, which come in order, each with its event.
    pub fn seal(
        shelves: &dyn Shelves,
        label: Label,
        filter_bytes_max: usize,
        sorted: impl Iterator<Item = (u64, Sequence)>,
    ) -> Result<Self> {
        let mut entries = sorted.map(Entry::new);
        Self::create(shelves, label, filter_bytes_max, || Ok(entries.next()))
    }

    /// Makes one generation of several.
    pub fn merge(
        shelves: &dyn Shelves,
        label: Label,
        filter_bytes_max: usize,
        inputs: &[Arc<Sealed>],
        give_up: GiveUp<'_>,
    ) -> Result<Self> {
        let readers = inputs.iter().map(|input| Reader::new(input, give_up));
        let mut readers = readers.collect::<Result<Vec<_>>>()?;
        Self::create(shelves, label, filter_bytes_max, || {
            let lowest = readers.iter_mut().min_by_key(|reader| reader.next);
            lowest.expect("a merge has inputs").take()
        })
    }

    fn create(
        shelves: &dyn Shelves,
        label: Label,
        filter_bytes_max: usize,
        mut next: impl FnMut() -> Result<Option<Entry>>,
    ) -> Result<Self> {
        let sealed = Arc::new(Sealed::open(shelves, label)?);
        let mut filter = Filter::with_room(label.rows as usize, filter_bytes_max);
        sealed.shelf.load(&mut |fill| {
            let (mut entry, mut bucket) = (next()?, Vec::new());
            // Empty buckets are written too, so that a missing one is known to be damage.
            for number in 0..sealed.buckets() {
                bucket.clear();
                while let Some(inside) = entry.filter(|it| sealed.bucket_of(it.tag()) == number) {
                    inside.write(&mut bucket);
                    filter.insert(inside.tag());
                    entry = next()?;
                }
                fill(&key(BUCKETS, number), Some(bucket[..].into()))?;
            }
            // Going on would forget the ids that are left, and book them again.
            if entry.is_some() {
                return Err(sealed.shelf.damaged("the ids that it is made of are out of order"));
            }
            let mut parts = (0..).zip(filter.parts(FILTER_PART_BYTES).chain([Vec::new()]));
            parts.try_for_each(|(number, part)| fill(&key(FILTER, number), Some(part.into())))
        })?;
        Ok(Self { sealed, filter })
    }
}

/// Steps through a generation's entries.
struct Reader<'a> {
    sealed: &'a Sealed,
    give_up: GiveUp<'a>,
    /// The buckets that have not been read.
    buckets: std::ops::Range<u32>,
    /// What follows `next` in its bucket, last first.
    rest: Vec<Entry>,
    next: Entry,
}

impl<'a> Reader<'a> {
    /// It sorts after every entry.
    const END: Entry = Entry(u128::MAX);

    fn new(sealed: &'a Sealed, give_up: GiveUp<'a>) -> Result<Self> {
        let buckets = 0..sealed.buckets();
        let mut reader = Self { sealed, give_up, buckets, rest: Vec::new(), next: Self::END };
        reader.take()?;
        Ok(reader)
    }

    #[inline]
    fn take(&mut self) -> Result<Option<Entry>> {
        while self.rest.is_empty()
            && let Some(number) = self.buckets.next()
        {
            self.give_up.check()?;
            self.rest
                .extend(self.sealed.bucket(number)?.as_chunks().0.iter().rev().map(Entry::read));
        }
        let taken = std::mem::replace(&mut self.next, self.rest.pop().unwrap_or(Self::END));
        Ok((taken != Self::END).then_some(taken))
    }
}
