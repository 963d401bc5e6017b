//! Postings that have not been flushed, in the order in which they came.
//!
//! Each points back to the one before it in its stream, so a reader finds an account's rows without
//! a scan, and the writer never sorts.

use std::sync::Arc;

use model::{Posting, Stream};

use super::{Rows, Run, Segment};
use crate::error::Result;
use crate::mark::Label;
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

    #[inline]
    pub fn latest(&self, stream: Stream) -> u32 {
        self.latest.get(stream.0 as usize).copied().unwrap_or(0)
    }

    /// What a reader needs to find the postings of `streams`, which are sorted.
    pub fn view(&self, streams: &[Stream]) -> Option<RecentView> {
        let latest: Vec<u32> = streams.iter().map(|&stream| self.latest(stream)).collect();
        latest
            .iter()
            .any(|&position| position > 0)
            .then(|| RecentView { links: self.links.clone(), latest })
    }

    pub fn write(&self, shelves: &dyn Shelves, label: Label, options: &Options) -> Result<Segment> {
        let full = self.links.full.iter().map(|(_, chunk)| &chunk[..]);
        let chunks: Vec<&[Link]> = full.chain([&self.links.open[..]]).collect();
        let links = chunks.iter().copied().flatten();
        let mut order = Vec::with_capacity(self.len() as usize);
        order.extend(links.zip(0..).map(|(link, index)| (link.stream, index)));
        let order = sorted_by_stream(order, self.latest.len());
        let posting = |&(_, index): &(Stream, u32)| {
            chunks[index as usize / CHUNK_ROWS][index as usize % CHUNK_ROWS].posting
        };
        Segment::create(shelves, label, options, |writer| {
            let (mut rest, mut rows) = (&order[..], Vec::new());
            // Many streams are gathered at once, so that the cache misses of short ones overlap.
            while let Some(&(last, _)) = rest.get(CHUNK_ROWS).or(rest.last()) {
                let some;
                (some, rest) =
                    rest.split_at(rest.iter().take_while(|entry| entry.0 <= last).count());
                rows.clear();
                rows.extend(some.iter().map(posting));
                let mut rows = &mut rows[..];
                for stream in some.chunk_by(|one, other| one.0 == other.0) {
                    writer.add(
                        stream[0].0,
                        rows.split_off_mut(..stream.len()).expect("each has a row"),
                    )?;
                }
            }
            Ok(())
        })
    }
}

/// A stable radix sort. Every stream is below `stream_count`.
fn sorted_by_stream(mut entries: Vec<(Stream, u32)>, stream_count: usize) -> Vec<(Stream, u32)> {
    const DIGIT_BITS: usize = 11;
    let mut sorted = entries.clone();
    for shift in (0..=stream_count.max(1).ilog2()).step_by(DIGIT_BITS) {
        let digit = |entry: &(Stream, u32)| (entry.0.0 >> shift) as usize % (1 << DIGIT_BITS);
        let mut starts = [0_u32; 1 << DIGIT_BITS];
        entries.iter().for_each(|entry| starts[digit(entry)] += 1);
        starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for entry in &entries {
            let place = &mut starts[digit(entry)];
            sorted[*place as usize] = *entry;
            *place += 1;
        }
        std::mem::swap(&mut entries, &mut sorted);
    }
    entries
}

pub(crate) struct RecentView {
    links: Links,
    latest: Vec<u32>,
}

impl RecentView {
    /// Visits the runs of the view's stream at `index`.
    pub fn runs(&self, index: usize, run_rows: usize, mut visit: impl FnMut(Run)) {
        let (mut position, mut rows) = (self.latest[index], Vec::new());
        while let Some(index) = position.checked_sub(1) {
            let link = self.links.get(index);
            rows.push(link.posting);
            position = link.before;
            if position == 0 || rows.len() == run_rows {
                rows.sort_unstable();
                visit(Run::in_memory(Rows::of(&rows)));
                rows.clear();
            }
        }
    }
}
