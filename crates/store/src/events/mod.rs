//! Events by sequence.
//!
//! Full blocks go on a shelf under their last sequence. The block being filled is saved with the
//! mark. Replay makes the very same blocks again, so any that lie past the mark do no harm.

mod audit;
mod block;

use std::ops::ControlFlow;
use std::sync::Arc;

use block::Block;
pub use block::ChainHash;
use model::{Event, Sequence};

use crate::error::Result;
use crate::{Bytes, Shelf, StoreError};

/// Full blocks that are not on the shelf yet, each with its last sequence.
#[derive(Default)]
pub(crate) struct Unflushed(boxcar::Vec<(Sequence, Bytes)>);

impl Unflushed {
    pub fn write_to(&self, shelf: &dyn Shelf) -> Result<()> {
        shelf.load(&mut |fill| {
            let mut blocks = self.0.iter();
            blocks
                .try_for_each(|(_, (last, bytes))| fill(&last.0.to_be_bytes(), Some(bytes.clone())))
        })
    }

    /// The blocks from the one that holds `sequence` on.
    fn from(&self, sequence: Sequence) -> impl Iterator<Item = &Bytes> {
        let (mut low, mut high) = (0, self.0.count());
        while low < high {
            let middle = low.midpoint(high);
            if self.0.get(middle).is_some_and(|(last, _)| *last < sequence) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        (low..).map_while(|index| Some(&self.0.get(index)?.1))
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

    /// Visits the stored form of each event from `start` on, with its block up to its end.
    fn walk(
        &self,
        start: Sequence,
        mut visit: impl FnMut(Sequence, &[u8], &[u8]) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let (mut next, mut done) = (start, start > self.last);
        // Returns whether the walk is over.
        let mut walk_block = |next: &mut Sequence, bytes: &[u8]| {
            let block = Block::parse(bytes).filter(|block| block.first <= *next);
            let block = block.ok_or_else(|| self.missing(*next))?;
            for (sequence, event, through) in block.events().skip((next.0 - block.first.0) as usize)
            {
                *next = sequence.next();
                if visit(sequence, event, through)?.is_break() || sequence == self.last {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        if !done && next < self.shelved_before {
            self.shelf.scan(&start.0.to_be_bytes(), &mut |_, bytes| {
                done = walk_block(&mut next, &bytes)?;
                let stop = done || next >= self.shelved_before;
                Ok(if stop { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })?;
        }
        for unflushed in self.flushing.iter().chain([&self.unflushed]) {
            let mut blocks = (!done).then(|| unflushed.from(next)).into_iter().flatten();
            while !done && let Some(bytes) = blocks.next() {
                done = walk_block(&mut next, bytes)?;
            }
        }
        if done || walk_block(&mut next, &self.open)? { Ok(()) } else { Err(self.missing(next)) }
    }

    pub fn visit(
        &self,
        start: Sequence,
        mut visit: impl FnMut(&Event<'_>) -> ControlFlow<()>,
    ) -> Result<()> {
        self.walk(start, |sequence, bytes, _| {
            Ok(visit(&Event::decode(sequence, bytes).map_err(|_| self.missing(sequence))?))
        })
    }

    pub fn visit_stored(
        &self,
        start: Sequence,
        mut visit: impl FnMut(Sequence, &[u8]) -> ControlFlow<()>,
    ) -> Result<()> {
        self.walk(start, |sequence, bytes, _| Ok(visit(sequence, bytes)))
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
        self.walk(sequence.max(Sequence(1)), |_, _, through| {
            hash = match sequence {
                Sequence(0) => Block::parse(through).map(|block| block.before),
                _ => Some(ChainHash::of(through)),
            };
            Ok(ControlFlow::Break(()))
        })?;
        Ok(hash)
    }
}
