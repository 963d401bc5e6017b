//! The writer's side of the store.

mod audit;
mod copy;
mod merging;

use std::borrow::Borrow;
use std::ops::ControlFlow;
use std::sync::Arc;

pub use copy::Origin;
use model::{BalanceNumber, Command, Event, EventBytes, Key, Lane, Posting, Sequence, Stream};
use serde::Serialize;

use crate::error::Result;
use crate::events::Events;
use crate::flush::write_state;
use crate::ids::{Generation, Growing, Ids, IdsFlush};
use crate::mark::{EVENTS, MARK_KEY, Mark, STATE, recent_ids_name};
use crate::postings::{RECENT_POSTING_BYTES, Recent, Segment};
use crate::{Change, Checkpoint, Flush, Flushed, Identity, LedgerId, Lookup, Shelf, Shelves, View};

/// Sizes. Tests make them tiny, so that a few operations reach every path.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Where a block of events ends. A ledger keeps the value that it was made with.
    pub block_bytes: usize,
    /// How many ids are kept in memory before they are sealed.
    pub generation_ids: usize,
    /// The memory for the filters of sealed ids. Past it, more new ids cost a read.
    pub filter_bytes_max: usize,
    /// The most postings in a run. At most 16,384, so that its sums fit.
    pub run_rows: usize,
    /// How many sealed generations of like size are merged into one. At least 2.
    pub merge_generations: usize,
    /// Likewise for segments of postings.
    pub merge_segments: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            block_bytes: 8 << 10,
            generation_ids: 6_500_000,
            filter_bytes_max: 2 << 30,
            run_rows: 2048,
            merge_generations: 4,
            merge_segments: 8,
        }
    }
}

pub struct Store {
    shelves: Arc<dyn Shelves>,
    options: Options,
    identity: Identity,
    state: Arc<dyn Shelf>,
    events: Events,
    ids: Ids,
    recent: Recent,
    flushing: Option<Arc<Recent>>,
    segments: Arc<[Arc<Segment>]>,
    /// For the next part of an index.
    next_number: u64,
    /// Shelves to remove once a mark without them is on disk.
    retired: Vec<String>,
    /// The sequence at which the last flush began.
    flushed: Sequence,
    unflushed_bytes: usize,
    scratch: Vec<u8>,
}

impl Store {
    /// Opens the store as of its mark, or starts an empty one with `identity`. `restore` is given
    /// the ledger's state in the order of its keys, and returns `None` for what it cannot read.
    pub fn open(
        shelves: Arc<dyn Shelves>,
        mut options: Options,
        identity: Identity,
        mut restore: impl FnMut(&[u8], &[u8]) -> Option<()>,
    ) -> Result<(Self, Checkpoint)> {
        let names = shelves.names()?;
        let require = |name: String| match names.contains(&name) {
            true => Ok(()),
            false => Err(crate::shelves::missing(&shelves.path(&name))),
        };
        if !names.is_empty() {
            require(STATE.into())?;
        }
        let state = shelves.open(STATE, true)?;
        // Nothing else would show that one of its tables had been swapped for an older one.
        state.check()?;
        let mark = match Mark::read(&*state)? {
            Some(mark) => mark,
            None if names.iter().any(|name| name != STATE) => {
                return Err(state.damaged("its mark is missing"));
            }
            None => {
                let mark = Mark::first(identity, options.block_bytes);
                write_state(&*state, &[], &mark)?;
                mark
            }
        };
        mark.shelves().try_for_each(require)?;
        options.block_bytes = mark.block_bytes;
        state.scan(&[], &mut |key, value| {
            if key != MARK_KEY && restore(key, &value).is_none() {
                return Err(state.damaged(format!("the value of {key:02x?} cannot be read")));
            }
            Ok(ControlFlow::Continue(()))
        })?;

        let events =
            Events::new(shelves.open(EVENTS, true)?, mark.open_block.clone(), mark.sequence);
        let events = events.ok_or_else(|| state.damaged("its mark has no block of events"))?;
        // Just after a seal there is no such shelf, and making one would fail on a full disk.
        let growing = if mark.growing_after < mark.sequence {
            let recent_ids = shelves.open(&recent_ids_name(mark.growing_after), false)?;
            Growing::load(&*recent_ids, mark.growing_after, mark.sequence, options.generation_ids)?
        } else {
            Growing::new(mark.growing_after, 0, options.generation_ids)
        };
        let mut ids = Ids::new(&mark.identity.secret, growing, options.filter_bytes_max);
        for &label in &mark.generations {
            ids.add(Generation::open(&*shelves, label)?, &[]);
        }
        let segments =
            mark.segments.iter().map(|label| Segment::open(&*shelves, *label).map(Arc::new));
        let segments = segments.collect::<Result<_>>()?;
        mark.disowned(&names).try_for_each(|name| shelves.remove(name).map(drop))?;

        let store = Self {
            shelves,
            options,
            identity: mark.identity,
            state,
            events,
            ids,
            recent: Recent::default(),
            flushing: None,
            segments,
            next_number: mark.next_number(),
            retired: Vec::new(),
            flushed: mark.sequence,
            unflushed_bytes: 0,
            scratch: Vec::new(),
        };
        Ok((store, mark.checkpoint))
    }

    pub fn ledger_id(&self) -> LedgerId {
        self.identity.ledger
    }

    /// The last event's sequence, or 0.
    pub fn sequence(&self) -> Sequence {
        self.events.last
    }

    /// About how much memory the next flush will free.
    pub fn unflushed_bytes(&self) -> usize {
        self.unflushed_bytes
    }

    /// Whether a flush would free the disk space of what has been merged.
    pub fn has_retired(&self) -> bool {
        !self.retired.is_empty()
    }

    #[inline]
    pub fn append<'a>(
        &mut self,
        event: &Event<'a, impl Borrow<Command<'a>> + Serialize>,
        postings: &[(Stream, Posting)],
    ) {
        self.scratch.clear();
        model::encode(event, &mut self.scratch);
        self.events.append(event.sequence, &self.scratch, self.options.block_bytes);
        event.visit_keys(|key| self.ids.insert(key, event.sequence));
        for &(stream, posting) in postings {
            self.recent.push(stream, posting);
        }
        self.unflushed_bytes += self.scratch.len() + postings.len() * RECENT_POSTING_BYTES;
    }

    /// The latest `limit` events that have `key`, newest first.
    #[inline]
    pub fn recall(&self, key: Key<'_>, limit: usize) -> Result<Vec<EventBytes>> {
        let lookup = self.ids.lookup(key);
        if lookup.is_empty() {
            return Ok(Vec::new());
        }
        lookup.finish(&self.events, key, limit)
    }

    /// Brings into the processor's cache what [`Store::recall`] will need for these keys.
    pub fn warm_keys<'a>(&self, keys: impl Iterator<Item = Key<'a>>) {
        self.ids.warm(keys);
    }

    /// Likewise for a posting to this balance.
    #[inline]
    pub fn warm_balance(&self, balance: BalanceNumber) {
        std::hint::black_box(self.recent.latest(Stream::new(balance, Lane::Booked)));
    }

    /// Starts a search that [`View::recall`] finishes on another thread.
    pub fn lookup(&self, key: Key<'_>) -> Lookup {
        self.ids.lookup(key)
    }

    /// Every event so far, and the postings of `balances`.
    pub fn view(&self, balances: impl IntoIterator<Item = BalanceNumber>) -> View {
        let lanes = |balance| Lane::ALL.map(|lane| Stream::new(balance, lane));
        let mut streams: Vec<Stream> = balances.into_iter().flat_map(lanes).collect();
        streams.sort_unstable();
        let recent = self.flushing.as_deref().into_iter().chain([&self.recent]);
        View {
            events: self.events.clone(),
            segments: self.segments.clone(),
            recent: recent.filter_map(|recent| recent.view(&streams)).collect(),
            streams,
            run_rows: self.options.run_rows,
        }
    }

    /// Takes everything so far for a flush. `changes` are those of the ledger's state up to the
    /// same event. One flush runs at a time.
    pub fn start_flush(&mut self, checkpoint: Checkpoint, changes: Vec<Change>) -> Flush {
        assert!(self.flushing.is_none(), "one flush runs at a time");
        let sequence = self.sequence();
        let (blocks, open_block) = self.events.start_flush();
        let ids = self.ids.start_flush(sequence, self.options.generation_ids);
        if let IdsFlush::Seal(full) = &ids {
            self.retired.push(recent_ids_name(full.after));
        }
        let postings = self.flushing.insert(Arc::new(std::mem::take(&mut self.recent))).clone();
        self.unflushed_bytes = 0;
        Flush {
            shelves: self.shelves.clone(),
            options: self.options,
            events: (self.events.shelf.clone(), blocks),
            ids,
            postings,
            number: self.take_number(),
            state: (self.state.clone(), changes),
            after: std::mem::replace(&mut self.flushed, sequence),
            mark: Mark {
                identity: self.identity,
                block_bytes: self.options.block_bytes,
                checkpoint,
                sequence,
                open_block,
                generations: self.ids.sealed().map(|sealed| sealed.label).collect(),
                growing_after: self.ids.growing.after,
                segments: self.segments.iter().map(|segment| segment.label).collect(),
            },
            retired: std::mem::take(&mut self.retired),
            is_draft: false,
        }
    }

    pub fn finish_flush(&mut self, flushed: Flushed) {
        self.events.finish_flush();
        self.ids.finish_flush(flushed.generation);
        self.flushing = None;
        self.segments =
            self.segments.iter().cloned().chain(flushed.segment.map(Arc::new)).collect();
    }

    fn take_number(&mut self) -> u64 {
        self.next_number += 1;
        self.next_number - 1
    }
}
