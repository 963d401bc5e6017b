//! The postings of one flush, or of several merged, on a shelf of their own.
//!
//! A segment is a list of numbered values, of four sorts:
//!
//! ```text
//! run        packed rows
//! bundle     list of (summary, number of a run)
//! page       entry...       for streams in rising order, until it is full
//! entry      stream   length   list of (summary, number of a bundle)
//!            list of (summary, number of a run)   packed rows, if few
//! directory  list of (last stream of a page, its number)            under the last number
//! ```
//!
//! So quiet accounts share a value, and a busy account's totals come from a few summaries.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use model::{Posting, Stream};

use super::rows::pack;
use super::run::Place;
use super::{Rows, Run, Span, Summary};
use crate::error::Result;
use crate::mark::Label;
use crate::{Bytes, Fill, Index, Options, Shelf, Shelves, StoreError};

const DIRECTORY: u32 = u32::MAX;
/// So few runs are quicker to list than to fetch from a bundle.
const LOOSE_RUNS_MAX: usize = 3;

/// Runs or bundles, each with the number of its value.
pub(super) type Listed = Vec<(Summary, u32)>;

pub(crate) struct Segment {
    pub label: Label,
    pub(super) shelf: Arc<dyn Shelf>,
    directory: Vec<(Stream, u32)>,
}

/// What a segment has of one stream.
pub(super) struct Entry {
    pub bundles: Listed,
    /// Those that are in no bundle.
    pub runs: Listed,
    pub few: Option<Rows>,
}

impl Segment {
    pub fn open(shelves: &dyn Shelves, label: Label) -> Result<Self> {
        let shelf = shelves.open(&Index::Postings.shelf_name(label), false)?;
        let directory = postcard::from_bytes(&shelf.expect(&DIRECTORY.to_be_bytes())?);
        let directory = directory.map_err(|_| shelf.damaged("its directory cannot be read"))?;
        Ok(Self { label, shelf, directory })
    }

    /// Makes a segment of what `write` adds.
    pub(super) fn create(
        shelves: &dyn Shelves,
        label: Label,
        options: &Options,
        mut write: impl FnMut(&mut SegmentWriter<'_, '_>) -> Result<()>,
    ) -> Result<Self> {
        let shelf = shelves.open(&Index::Postings.shelf_name(label), false)?;
        let mut directory = Vec::new();
        shelf.load(&mut |fill| {
            let (page, entry, runs) = Default::default();
            let mut writer = SegmentWriter {
                fill,
                options,
                values: 0,
                page,
                entry,
                runs,
                last: Stream(0),
                directory: Vec::new(),
            };
            write(&mut writer)?;
            writer.end_page()?;
            directory = writer.directory;
            let mut bytes = Vec::new();
            model::encode(&directory, &mut bytes);
            fill(&DIRECTORY.to_be_bytes(), Some(bytes.into()))
        })?;
        Ok(Self { label, shelf, directory })
    }

    pub(super) fn value(&self, number: u32) -> Result<Bytes> {
        self.shelf.expect(&number.to_be_bytes())
    }

    fn unreadable(&self, number: u32) -> StoreError {
        self.shelf.damaged(format!("its value {number} cannot be read"))
    }

    pub(super) fn rows(&self, number: u32) -> Result<Rows> {
        let bytes = self.value(number)?;
        let all = 0..bytes.len();
        Rows::parse(bytes, all).ok_or_else(|| self.unreadable(number))
    }

    pub(super) fn bundle(&self, number: u32) -> Result<Listed> {
        postcard::from_bytes(&self.value(number)?).map_err(|_| self.unreadable(number))
    }

    /// All the entry's runs, in bundles or not.
    pub(super) fn runs_of(&self, entry: &Entry) -> Result<Listed> {
        let mut runs = entry.runs.clone();
        for &(_, number) in &entry.bundles {
            runs.extend(self.bundle(number)?);
        }
        Ok(runs)
    }

    /// The position in the directory of the page that would hold the stream.
    pub(super) fn page_of(&self, stream: Stream) -> usize {
        self.directory.partition_point(|&(last, _)| last < stream)
    }

    /// Visits the spans of these streams.
    pub fn spans(
        self: &Arc<Self>,
        streams: RangeInclusive<Stream>,
        mut visit: impl FnMut(Stream, Span),
    ) -> Result<()> {
        let mut reader = SegmentReader::at_page(self, self.page_of(*streams.start()))?;
        while let Some(stream) = reader.stream().filter(|stream| stream <= streams.end()) {
            if stream >= *streams.start() {
                let Entry { bundles, runs, few } = reader.entry()?;
                for (summary, value) in bundles {
                    visit(stream, Span::bundle(summary, self.clone(), value));
                }
                let stored =
                    |(summary, value)| Run { summary, place: Place::Stored(self.clone(), value) };
                let runs = runs.into_iter().map(stored).chain(few.map(Run::in_memory));
                runs.for_each(|run| visit(stream, run.into()));
            }
            if stream == *streams.end() {
                break;
            }
            reader.advance()?;
        }
        Ok(())
    }
}

/// Steps through a segment's streams.
pub(super) struct SegmentReader<'a> {
    pub segment: &'a Segment,
    /// A position in the directory.
    pub page_index: usize,
    page: Bytes,
    current: Option<(Stream, Range<usize>)>,
}

impl<'a> SegmentReader<'a> {
    pub fn at_page(segment: &'a Segment, page_index: usize) -> Result<Self> {
        let mut reader = Self { segment, page_index, page: Bytes::empty(), current: None };
        if let Some(&(_, number)) = segment.directory.get(page_index) {
            reader.page = segment.value(number)?;
            reader.read_at(0)?;
        }
        Ok(reader)
    }

    pub fn stream(&self) -> Option<Stream> {
        self.current.as_ref().map(|(stream, _)| *stream)
    }

    fn unreadable(&self) -> StoreError {
        self.segment.unreadable(self.segment.directory[self.page_index].1)
    }

    #[inline]
    fn read_at(&mut self, offset: usize) -> Result<()> {
        match postcard::take_from_bytes::<(Stream, &[u8])>(&self.page[offset..]) {
            Ok(((stream, entry), rest)) => {
                let end = self.page.len() - rest.len();
                self.current = Some((stream, end - entry.len()..end));
                Ok(())
            }
            Err(_) => Err(self.unreadable()),
        }
    }

    pub fn advance(&mut self) -> Result<()> {
        match self.current.take() {
            Some((_, range)) if range.end < self.page.len() => self.read_at(range.end),
            _ => Self::at_page(self.segment, self.page_index + 1).map(|next| *self = next),
        }
    }

    pub fn entry(&self) -> Result<Entry> {
        let (_, range) = self.current.clone().expect("the reader stands on a stream");
        let end = range.end;
        let ((bundles, runs), few) =
            postcard::take_from_bytes(&self.page[range]).map_err(|_| self.unreadable())?;
        let parse = || {
            Rows::parse(self.page.clone(), end - few.len()..end).ok_or_else(|| self.unreadable())
        };
        Ok(Entry { bundles, runs, few: (!few.is_empty()).then(parse).transpose()? })
    }
}

pub(super) struct SegmentWriter<'a, 'f> {
    fill: &'a mut Fill<'f>,
    options: &'a Options,
    values: u32,
    page: Vec<u8>,
    entry: Vec<u8>,
    /// The runs written so far for the stream being added.
    runs: Listed,
    last: Stream,
    directory: Vec<(Stream, u32)>,
}

impl SegmentWriter<'_, '_> {
    fn put(&mut self, value: Bytes) -> Result<u32> {
        (self.fill)(&self.values.to_be_bytes(), Some(value))?;
        self.values += 1;
        Ok(self.values - 1)
    }

    /// Gives the next stream to be added a run that is already packed.
    pub fn add_packed(&mut self, summary: Summary, packed: Bytes) -> Result<()> {
        let value = self.put(packed)?;
        self.runs.push((summary, value));
        Ok(())
    }

    /// Adds a stream, which must come after all those before, with `rows` in any order.
    pub fn add(&mut self, stream: Stream, rows: &mut [Posting]) -> Result<()> {
        rows.sort_unstable_by_key(|row| (row.at, row.sequence, row.leg));
        let is_few = rows.len() <= self.options.run_rows / 16;
        if !is_few {
            // Runs of even length are all at least half full, so merges need not open them again.
            for run in rows.chunks(rows.len().div_ceil(rows.len().div_ceil(self.options.run_rows)))
            {
                self.entry.clear();
                pack(run, &mut self.entry);
                self.add_packed(Summary::of(run.iter().copied()), self.entry[..].into())?;
            }
        }
        let bundles =
            if self.runs.len() > LOOSE_RUNS_MAX { self.bundle_runs()? } else { Vec::new() };
        self.entry.clear();
        model::encode(&(bundles, &self.runs), &mut self.entry);
        self.runs.clear();
        if is_few && !rows.is_empty() {
            pack(rows, &mut self.entry);
        }
        model::encode(&(stream, self.entry.len()), &mut self.page);
        self.page.extend_from_slice(&self.entry);
        self.last = stream;
        if self.page.len() >= self.options.block_bytes / 2 { self.end_page() } else { Ok(()) }
    }

    /// Moves the runs of the stream being added into bundles, of neighbours in time.
    fn bundle_runs(&mut self) -> Result<Listed> {
        let (mut runs, mut bundles) = (std::mem::take(&mut self.runs), Vec::new());
        runs.sort_by_key(|(summary, _)| summary.first_at);
        let (mut rest, runs_max) = (&runs[..], (self.options.run_rows / 32).max(LOOSE_RUNS_MAX));
        while let [(first, _), others @ ..] = rest {
            let (mut whole, mut count) = (*first, 1);
            while count < runs_max
                && let Some(joined) = others.get(count - 1).and_then(|(it, _)| whole.join(*it))
            {
                (whole, count) = (joined, count + 1);
            }
            self.entry.clear();
            model::encode(&rest[..count], &mut self.entry);
            bundles.push((whole, self.put(self.entry[..].into())?));
            rest = &rest[count..];
        }
        Ok(bundles)
    }

    fn end_page(&mut self) -> Result<()> {
        if !self.page.is_empty() {
            let number = self.put(self.page[..].into())?;
            self.directory.push((self.last, number));
            self.page.clear();
        }
        Ok(())
    }
}
