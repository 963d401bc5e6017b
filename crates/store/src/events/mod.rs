//! Events by sequence.
//!
//! Full blocks go on a shelf under their last sequence. The block being filled is saved with the
//! mark. Replay makes the very same blocks again, so any that lie past the mark do no harm.

mod audit;
mod block;
mod records;

use std::ops::ControlFlow;
use std::sync::Arc;

use block::Block;
pub use block::ChainHash;
use model::{Event, Sequence};
use records::{Packer, Records};

use crate::error::Result;
use crate::{Bytes, Shelf, StoreError};

/// Reading on past this many unwanted events costs about as much as seeking afresh.
const SKIP_EVENTS_MAX: u64 = 64;

/// The event that a walk wants next, if any. It lies after those that it has had.
type Wanted = Option<Sequence>;

/// An event, or as much of it as a search for text needs.
pub enum Texts<'a, 'e> {
    /// Those of a `record`, where they can be had more quickly than the whole.
    OfRecord {
        memo: Option<&'a str>,
        metadata: Option<&'a str>,
    },
    Within(&'a Event<'e>),
}

/// Where an event lies in its block.
enum Place<'a> {
    Plain(&'a [u8]),
    Packed(&'a Records<'a>, usize),
}

/// Full blocks that are not on the shelf yet, each with its last sequence.
#[derive(Default)]
pub(crate) struct Unflushed(boxcar::Vec<(Sequence, Bytes)>);

impl Unflushed {
    pub fn write_to(&self, shelf: &dyn Shelf) -> Result<()> {
        shelf.load(&mut |fill| {
            let mut packer = Packer::default();
            self.0.iter().try_for_each(|(_, (last, bytes))| {
                let stored = packer.pack(bytes).map_or_else(|| bytes.clone(), Bytes::from);
                fill(&last.0.to_be_bytes(), Some(stored))
            })
        })
    }

    /// The first block that does not end before `sequence`.
    fn find(&self, sequence: Sequence) -> Option<&[u8]> {
        let (mut low, mut high) = (0, self.0.count());
        while low < high {
            let middle = low.midpoint(high);
            if self.0.get(middle).is_some_and(|(last, _)| *last < sequence) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Some(&self.0.get(low)?.1)
    }
}

/// Every event so far. A clone keeps showing those that there were when it was made.
#[derive(Clone)]
pub(crate) struct Events {
    pub shelf: Arc<dyn Shelf>,
    /// The first sequence that is not on the shelf.
    shelved_before: Sequence,
    flushing: Option<Arc<Unflushed>>,
    unflushed: Arc<Unflushed>,
    open: Vec<u8>,
    pub last: Sequence,
}

impl Events {
    /// The open block of a ledger with no events, whose chain starts from `origin`.
    pub fn first_block(origin: ChainHash) -> Vec<u8> {
        let mut bytes = Vec::new();
        block::start(&mut bytes, Sequence(1), origin);
        bytes
    }

    pub fn new(shelf: Arc<dyn Shelf>, open: Vec<u8>, last: Sequence) -> Option<Self> {
        let shelved_before = Block::parse(&open)?.first;
        Some(Self { shelf, shelved_before, flushing: None, unflushed: Arc::default(), open, last })
    }

    #[inline]
    pub fn append(&mut self, sequence: Sequence, event: &[u8], block_bytes: usize) {
        assert_eq!(sequence, self.last.next(), "sequences have no gaps");
        self.last = sequence;
        block::push(&mut self.open, event);
        if self.open.len() >= block_bytes {
            let hash = ChainHash::of(&self.open);
            self.unflushed.0.push((sequence, self.open[..].into()));
            block::start(&mut self.open, sequence.next(), hash);
        }
    }

    /// The full blocks to write, and the open one.
    pub fn start_flush(&mut self) -> (Arc<Unflushed>, Vec<u8>) {
        let blocks = std::mem::take(&mut self.unflushed);
        self.flushing = Some(blocks.clone());
        (blocks, self.open.clone())
    }

    pub fn finish_flush(&mut self) {
        let blocks = self.flushing.take().expect("a flush was started");
        if let Some(index) = blocks.0.count().checked_sub(1) {
            self.shelved_before = blocks.0[index].0.next();
        }
    }

    fn open_block(&self) -> Block<'_> {
        Block::parse(&self.open).expect("the open block has its header")
    }

    fn missing(&self, sequence: Sequence) -> StoreError {
        self.shelf.damaged(format!("event {sequence} is missing or cannot be read"))
    }

    /// Visits the block that holds `start`, and then that of each event that `visit` wants.
    fn walk_blocks(
        &self,
        start: Sequence,
        mut visit: impl FnMut(Sequence, &[u8]) -> Result<Wanted>,
    ) -> Result<()> {
        let mut wanted = Some(start);
        while let Some(sought) = wanted.filter(|&sought| sought <= self.last) {
            if sought >= self.shelved_before {
                let mut unflushed = self.flushing.iter().chain([&self.unflushed]);
                let block = unflushed.find_map(|blocks| blocks.find(sought));
                wanted = visit(sought, block.unwrap_or(&self.open))?;
            } else {
                self.shelf.scan(&sought.0.to_be_bytes(), &mut |key, block| {
                    let last = key.try_into().map_err(|_| self.missing(sought))?;
                    let last = u64::from_be_bytes(last);
                    if let Some(next) = wanted.filter(|next| next.0 <= last) {
                        wanted = visit(next, &block)?;
                    }
                    let is_near = wanted.is_some_and(|next| {
                        next < self.shelved_before && next.0.saturating_sub(last) <= SKIP_EVENTS_MAX
                    });
                    Ok(if is_near { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
                })?;
            }
            if wanted == Some(sought) {
                return Err(self.missing(sought));
            }
        }
        Ok(())
    }

    /// Visits the place of the event `start`, and then of each that `visit` wants.
    fn walk_places(
        &self,
        start: Sequence,
        mut visit: impl FnMut(Sequence, Place<'_>) -> Result<Wanted>,
    ) -> Result<()> {
        self.walk_blocks(start, |start, bytes| {
            let mut wanted = Some(start);
            // A block that the writer has filled since may go on past this clone's last event.
            let mut visit =
                |at, place: Place<'_>| Ok(visit(at, place)?.filter(|&it| it <= self.last));
            if Records::is_packed(bytes) {
                let records = Records::parse(bytes);
                let records = records.as_ref().filter(|records| records.first <= start);
                let records = records.ok_or_else(|| self.missing(start))?;
                while let Some(next) = wanted
                    && let position = next.0 - records.first.0
                    && position < records.count as u64
                {
                    wanted = visit(next, Place::Packed(records, position as usize))?;
                }
            } else {
                let mut events = self.parse_block(start, bytes)?.events();
                while let Some(next) = wanted
                    && let Some((_, event, _)) = events.find(|&(sequence, ..)| sequence == next)
                {
                    wanted = visit(next, Place::Plain(event))?;
                }
            }
            Ok(wanted)
        })
    }

    /// Visits the stored form of the event `start`, and then of each that `visit` wants.
    fn walk(
        &self,
        start: Sequence,
        mut visit: impl FnMut(Sequence, &[u8]) -> Result<Wanted>,
    ) -> Result<()> {
        let mut event = Vec::new();
        self.walk_places(start, |sequence, place| match place {
            Place::Plain(event) => visit(sequence, event),
            Place::Packed(records, position) => {
                records.event(position, &mut event).ok_or_else(|| self.missing(sequence))?;
                visit(sequence, &event)
            }
        })
    }

    /// Visits each event from `start` on, with the bytes whose hash is the chain's at that event.
    fn walk_hashed(
        &self,
        start: Sequence,
        mut visit: impl FnMut(Sequence, &[u8]) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        self.walk_blocks(start, |start, bytes| {
            let unpack = || Records::parse(bytes)?.unpack();
            let unpacked = Records::is_packed(bytes).then(unpack);
            let unpacked = unpacked.map(|it| it.ok_or_else(|| self.missing(start))).transpose()?;
            let block = self.parse_block(start, unpacked.as_deref().unwrap_or(bytes))?;
            let mut next = start;
            for (sequence, _, through) in block.events().skip((start.0 - block.first.0) as usize) {
                if visit(sequence, through)?.is_break() || sequence == self.last {
                    return Ok(None);
                }
                next = sequence.next();
            }
            Ok(Some(next))
        })
    }

    fn parse_block<'a>(&self, sought: Sequence, bytes: &'a [u8]) -> Result<Block<'a>> {
        Block::parse(bytes)
            .filter(|block| block.first <= sought)
            .ok_or_else(|| self.missing(sought))
    }

    /// Visits the event `start`, and then each that `visit` wants.
    pub fn visit_wanted(
        &self,
        start: Sequence,
        mut visit: impl FnMut(&Event<'_>) -> Wanted,
    ) -> Result<()> {
        self.walk(start, |sequence, bytes| Ok(visit(&self.decode(sequence, bytes)?)))
    }

    /// Visits the texts of the event `start`, and then of each that `visit` wants.
    pub fn visit_wanted_texts(
        &self,
        start: Sequence,
        mut visit: impl FnMut(Sequence, &Texts<'_, '_>) -> Wanted,
    ) -> Result<()> {
        let mut buffers = Default::default();
        self.walk_places(start, |sequence, place| match place {
            Place::Plain(event) => {
                Ok(visit(sequence, &Texts::Within(&self.decode(sequence, event)?)))
            }
            Place::Packed(records, position) => {
                let texts = records.texts(position, &mut buffers);
                let [memo, metadata] = texts.ok_or_else(|| self.missing(sequence))?;
                Ok(visit(sequence, &Texts::OfRecord { memo, metadata }))
            }
        })
    }

    #[inline]
    fn decode<'a>(&self, sequence: Sequence, bytes: &'a [u8]) -> Result<Event<'a>> {
        Event::decode(sequence, bytes).map_err(|_| self.missing(sequence))
    }

    pub fn visit(
        &self,
        start: Sequence,
        mut visit: impl FnMut(&Event<'_>) -> ControlFlow<()>,
    ) -> Result<()> {
        self.visit_wanted(start, |event| visit(event).is_continue().then(|| event.sequence.next()))
    }

    pub fn visit_stored(
        &self,
        start: Sequence,
        mut visit: impl FnMut(Sequence, &[u8]) -> ControlFlow<()>,
    ) -> Result<()> {
        self.walk(start, |sequence, bytes| {
            Ok(visit(sequence, bytes).is_continue().then(|| sequence.next()))
        })
    }

    /// What `read` makes of one event, which must exist.
    pub fn read<T>(&self, sequence: Sequence, read: impl FnOnce(&Event<'_>) -> T) -> Result<T> {
        let (mut read, mut result) = (Some(read), None);
        self.visit(sequence, |event| {
            result = read.take().map(|read| read(event));
            ControlFlow::Break(())
        })?;
        result.ok_or_else(|| self.missing(sequence))
    }

    /// The chain hash at `sequence`, or `None` if that is still to come.
    pub fn chain(&self, sequence: Sequence) -> Result<Option<ChainHash>> {
        let open = self.open_block();
        if sequence.next() == open.first {
            return Ok(Some(open.before));
        }
        let mut hash = None;
        self.walk_hashed(sequence.max(Sequence(1)), |_, through| {
            hash = match sequence {
                Sequence(0) => Block::parse(through).map(|block| block.before),
                _ => Some(ChainHash::of(through)),
            };
            Ok(ControlFlow::Break(()))
        })?;
        Ok(hash)
    }
}
