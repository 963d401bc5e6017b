//! Postings that have not been flushed, in the order in which they came.
//!
//! Each points back to the one before it in its stream, so a reader finds an account's rows without
//! a scan, and the writer never sorts.

use std::sync::Arc;

use model::{Posting, Stream};

use super::{Rows, Run, Segment, SegmentLabel};
use crate::error::Result;
use crate::{Options, Shelves};

/// A view copies the chunk that is being filled, so it is short.
const CHUNK_ROWS: usize = 256;

#[derive(Clone, Copy)]
struct Link {
    posting: Posting,
    stream: Stream,
    /// The position, from 1, of the stream's posting before this one; or 0.
    before: u32,
}

pub(crate) const RECENT_POSTING_BYTES: usize = size_of::<Link>();

/// A clone keeps showing the postings that there were when it was made.
#[derive(Clone, Default)]
struct Links {
    full: Arc<boxcar::Vec<Vec<Link>>>,
    open: Vec<Link>,
    count: u32,
}

impl Links {
    #[inline]
    fn get(&self, index: u32) -> &Link {
        let (chunk, within) = (index as usize / CHUNK_ROWS, index as usize % CHUNK_ROWS);
        if chunk < self.count as usize / CHUNK_ROWS {
            &self.full[chunk][within]
        } else {
            &self.open[within]
        }
    }
}

#[derive(Default)]
pub(crate) struct Recent {
    links: Links,
    /// For each stream, the position of its latest posting.
    latest: Vec<u32>,
}

impl Recent {
    pub fn len(&self) -> u32 {
        self.links.count
    }

    #[inline]
    pub fn push(&mut self, stream: Stream, posting: Posting) {
        let (links, index) = (&mut self.links, stream.0 as usize);
        if index >= self.latest.len() {
            self.latest.resize(index + 1, 0);
        }
        links.count += 1;
        let before = std::mem::replace(&mut self.latest[index], links.count);
        links.open.push(Link { posting, stream, before });
        if links.open.len() == CHUNK_ROWS {
            links.full.push(std::mem::replace(&mut links.open, Vec::with_capacity(CHUNK_ROWS)));
        }
    }

    /// What a reader needs to find the postings of `streams`, which are sorted.
    pub fn view(&self, streams: &[Stream]) -> Option<RecentView> {
        let latest = |stream: &Stream| self.latest.get(stream.0 as usize).copied().unwrap_or(0);
        let latest: Vec<u32> = streams.iter().map(latest).collect();
        latest
            .iter()
            .any(|&position| position > 0)
            .then(|| RecentView { links: self.links.clone(), latest })
    }

    pub fn write(
        &self,
        shelves: &dyn Shelves,
        label: SegmentLabel,
        options: &Options,
    ) -> Result<Segment> {
        let key = |index| u64::from(self.links.get(index).stream.0) << 32 | u64::from(index);
        let mut order: Vec<u64> = (0..self.len()).map(key).collect();
        order.sort_unstable();
        Segment::create(shelves, label, options, |writer| {
            let mut rows = Vec::new();
            for keys in order.chunk_by(|one, other| one >> 32 == other >> 32) {
                rows.clear();
                rows.extend(keys.iter().map(|&key| self.links.get(key as u32).posting));
                writer.add(Stream((keys[0] >> 32) as u32), &mut rows)?;
            }
            Ok(())
        })
    }
}

pub(crate) struct RecentView {
    links: Links,
    latest: Vec<u32>,
}

impl RecentView {
    /// Adds the runs of the view's stream at `index` to `runs`.
    pub fn runs(&self, index: usize, run_rows: usize, runs: &mut Vec<Run>) {
        let (mut position, mut rows) = (self.latest[index], Vec::new());
        while let Some(index) = position.checked_sub(1) {
            let link = self.links.get(index);
            rows.push(link.posting);
            position = link.before;
            if position == 0 || rows.len() == run_rows {
                rows.sort_unstable();
                runs.push(Run::in_memory(Rows::of(&rows)));
                rows.clear();
            }
        }
    }
}
