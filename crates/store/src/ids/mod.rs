//! From a key to the events that have it, for ever, in bounded memory.
//!
//! A key is reduced to a *tag*: 46 bits of a hash under the ledger's secret, so that callers cannot
//! choose ids that collide. The newest few million tags form a generation in memory. A full
//! generation is *sealed*: sorted and written out, with only its filter left in memory, so a new id
//! almost never costs a read. Each filter costs every new id a cache miss, so sealed generations of
//! like size are merged, and their number grows with the logarithm of the ledger's size. Every match
//! is confirmed against the event itself.

mod filter;
mod growing;
mod sealed;

use std::hint::black_box;
use std::sync::Arc;

pub(crate) use growing::{Entry, Growing};
use model::{Event, EventBytes, Key, Sequence};
pub(crate) use sealed::{ENTRY_BYTES, Generation, Sealed};
use twox_hash::XxHash3_64;
use twox_hash::xxhash3_64::DEFAULT_SECRET_LENGTH;

use crate::error::Result;
use crate::events::Events;
use crate::mark::Label;

/// Each chance match costs the writer a read of the disk. Among a billion ids, one in 70,000 has one.
const TAG_BITS: u32 = 46;

pub(crate) struct Ids {
    secret: [u8; DEFAULT_SECRET_LENGTH],
    pub growing: Growing,
    /// What has been added to `growing` since the last flush began.
    unflushed: Vec<Entry>,
    sealing: Option<Arc<Growing>>,
    generations: Vec<Generation>,
    filter_bytes_max: usize,
}

/// What a flush has to write of the ids.
pub(crate) enum IdsFlush {
    /// New entries of the generation that starts after this sequence.
    Recent(Sequence, Vec<Entry>),
    Seal(Arc<Growing>),
}

/// The part of a search for a key that memory can answer. A [`View`](crate::View) finishes it.
pub struct Lookup {
    tag: u64,
    candidates: Vec<Sequence>,
    generations: Vec<Arc<Sealed>>,
}

impl Ids {
    pub fn new(secret: &[u8; 16], growing: Growing, filter_bytes_max: usize) -> Self {
        // XXH3 under a mere seed has collisions that hold for every seed; under a whole secret it has not.
        let mut stretched = [0; DEFAULT_SECRET_LENGTH];
        blake3::Hasher::new().update(secret).finalize_xof().fill(&mut stretched);
        Self {
            secret: stretched,
            growing,
            unflushed: Vec::new(),
            sealing: None,
            generations: Vec::new(),
            filter_bytes_max,
        }
    }

    #[inline]
    fn tag(&self, key: Key<'_>) -> u64 {
        let hash_of = |text: &str| {
            XxHash3_64::oneshot_with_secret(&self.secret, text.as_bytes())
                .expect("the secret is long enough")
        };
        // The rotations keep the sorts of key apart.
        let hash = match key {
            Key::Id(id) => hash_of(id),
            Key::Record { account, id } => hash_of(account).rotate_left(17) ^ hash_of(id),
            Key::Account(account) => hash_of(account).rotate_left(5),
            Key::Asset(asset) => hash_of(asset).rotate_left(11),
        };
        hash >> (u64::BITS - TAG_BITS)
    }

    #[inline]
    pub fn insert(&mut self, key: Key<'_>, sequence: Sequence) {
        let entry = self.growing.insert(self.tag(key), sequence);
        self.unflushed.push(entry);
    }

    /// Reads the memory that a look-up of each key will read, so that the cache misses overlap.
    pub fn warm<'a>(&self, keys: impl Iterator<Item = Key<'a>>) {
        let mut tags = [0; 64];
        let count = tags.iter_mut().zip(keys).map(|(tag, key)| *tag = self.tag(key)).count();
        let tags = &tags[..count];
        for table in [&self.growing].into_iter().chain(self.sealing.as_deref()) {
            black_box(tags.iter().fold(0, |sum, &tag| sum ^ table.touch(tag)));
        }
        for Generation { filter, .. } in &self.generations {
            black_box(tags.iter().fold(0, |sum, &tag| sum ^ filter.first_word(tag)));
        }
    }

    #[inline]
    pub fn lookup(&self, key: Key<'_>) -> Lookup {
        let tag = self.tag(key);
        let mut lookup = Lookup { tag, candidates: Vec::new(), generations: Vec::new() };
        let pattern = filter::pattern(tag);
        for Generation { sealed, filter } in &self.generations {
            if filter.may_contain(tag, &pattern) {
                lookup.generations.push(sealed.clone());
            }
        }
        self.growing.find(tag, &mut lookup.candidates);
        if let Some(sealing) = &self.sealing {
            sealing.find(tag, &mut lookup.candidates);
        }
        lookup
    }

    /// `last` is the last event so far. The generation is sealed if it has reached `generation_size`.
    pub fn start_flush(&mut self, last: Sequence, generation_size: usize) -> IdsFlush {
        let capacity = self.unflushed.len();
        let entries = std::mem::replace(&mut self.unflushed, Vec::with_capacity(capacity));
        let size = self.growing.len().max((last.0 - self.growing.after.0) as usize);
        if size < generation_size {
            return IdsFlush::Recent(self.growing.after, entries);
        }
        let full =
            Arc::new(std::mem::replace(&mut self.growing, Growing::new(last, 0, generation_size)));
        self.sealing = Some(full.clone());
        IdsFlush::Seal(full)
    }

    pub fn finish_flush(&mut self, sealed: Option<Generation>) {
        self.sealing = None;
        sealed.into_iter().for_each(|generation| self.add(generation, &[]));
    }

    pub fn sealed(&self) -> impl Iterator<Item = &Arc<Sealed>> {
        self.generations.iter().map(|generation| &generation.sealed)
    }

    /// Adds a generation, in place of any that it was merged from.
    pub fn add(&mut self, generation: Generation, inputs: &[Label]) {
        self.generations.retain(|other| !inputs.contains(&other.sealed.label));
        self.generations.push(generation);
        let mut filters = Vec::from_iter(self.generations.iter_mut().map(|it| &mut it.filter));
        while filters.iter().map(|it| it.size_bytes()).sum::<usize>() > self.filter_bytes_max {
            let largest = filters.iter_mut().rev().max_by_key(|filter| filter.size_bytes());
            if !largest.is_some_and(|filter| filter.fold()) {
                break;
            }
        }
    }
}

impl Lookup {
    /// Whether it is already certain that no event has the key.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.candidates.is_empty() && self.generations.is_empty()
    }

    /// The events that may have the key, oldest first.
    pub(crate) fn candidates(mut self) -> Result<Vec<Sequence>> {
        for generation in &self.generations {
            generation.find(self.tag, &mut self.candidates)?;
        }
        self.candidates.sort_unstable();
        self.candidates.dedup();
        Ok(self.candidates)
    }

    /// The latest `limit` events that have `key`, newest first.
    pub(crate) fn finish(
        self,
        events: &Events,
        key: Key<'_>,
        limit: usize,
    ) -> Result<Vec<EventBytes>> {
        let confirm = |event: &Event<'_>| {
            let mut has_key = false;
            event.visit_keys(|other| has_key |= other == key);
            has_key.then(|| EventBytes::of(event))
        };
        let newest_first = self.candidates()?.into_iter().rev();
        newest_first
            .filter_map(|sequence| events.read(sequence, confirm).transpose())
            .take(limit)
            .collect()
    }
}
