//! The reader's side of the store.

use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;

use model::{Event, EventBytes, Key, Sequence, Stream};

use crate::error::Result;
use crate::events::Events;
use crate::postings::{RecentView, Segment};
use crate::{ChainHash, Lookup, Run, Span, Texts};

/// The store as of one sequence. Its calls may read the disk. It keeps unflushed events in memory
/// and merged segments on disk for as long as it lives, so take a new one for each piece of work.
pub struct View {
    pub(crate) events: Events,
    pub(crate) segments: Arc<[Arc<Segment>]>,
    pub(crate) recent: Vec<RecentView>,
    /// The streams that it was made for, sorted.
    pub(crate) streams: Vec<Stream>,
    pub(crate) run_rows: usize,
}

impl View {
    /// The last event's sequence, or 0.
    pub fn sequence(&self) -> Sequence {
        self.events.last
    }

    /// Visits the events after `after`, in order, until `visit` breaks or they end.
    pub fn visit_events(
        &self,
        after: Sequence,
        visit: impl FnMut(&Event<'_>) -> ControlFlow<()>,
    ) -> Result<()> {
        self.events.visit(Sequence(after.0.saturating_add(1)), visit)
    }

    /// Like [`View::visit_events`], but leaves the decoding of each event to `visit`.
    pub fn visit_stored_events(
        &self,
        after: Sequence,
        visit: impl FnMut(Sequence, &[u8]) -> ControlFlow<()>,
    ) -> Result<()> {
        self.events.visit_stored(Sequence(after.0.saturating_add(1)), visit)
    }

    /// Visits the event `first`, and then each later one that `visit` asks for. Those between are
    /// not decoded, and those far between are not read.
    pub fn visit_chosen_events(
        &self,
        first: Sequence,
        visit: impl FnMut(&Event<'_>) -> Option<Sequence>,
    ) -> Result<()> {
        self.events.visit_wanted(first, visit)
    }

    /// Like [`View::visit_chosen_events`], for a caller that wants only memos and metadata.
    pub fn visit_chosen_texts(
        &self,
        first: Sequence,
        visit: impl FnMut(Sequence, &Texts<'_, '_>) -> Option<Sequence>,
    ) -> Result<()> {
        self.events.visit_wanted_texts(first, visit)
    }

    /// What `read` makes of one event, which must exist.
    pub fn read_event<T>(
        &self,
        sequence: Sequence,
        read: impl FnOnce(&Event<'_>) -> T,
    ) -> Result<T> {
        self.events.read(sequence, read)
    }

    /// The hash that stands for every event up to `sequence`, or `None` if that is still to come.
    pub fn chain(&self, sequence: Sequence) -> Result<Option<ChainHash>> {
        if sequence > self.sequence() { Ok(None) } else { self.events.chain(sequence) }
    }

    /// Every event that has `key`, newest first. `lookup` was made for it together with this view.
    pub fn recall(&self, lookup: Lookup, key: Key<'_>) -> Result<Vec<EventBytes>> {
        lookup.finish(&self.events, key, usize::MAX)
    }

    /// All the postings of a stream, as runs in no order. The view must be for its balance.
    pub fn runs(&self, stream: Stream) -> Result<Vec<Run>> {
        let (mut spans, mut runs) = (Vec::new(), Vec::new());
        self.spans(stream..=stream, |_, span| spans.push(span))?;
        for span in spans {
            runs.extend_from_slice(span.runs()?);
        }
        Ok(runs)
    }

    /// Like [`View::runs`], for neighbouring streams at once and with their runs left in spans.
    pub fn spans(
        &self,
        streams: RangeInclusive<Stream>,
        mut visit: impl FnMut(Stream, Span),
    ) -> Result<()> {
        for segment in self.segments.iter() {
            segment.spans(streams.clone(), &mut visit)?;
        }
        for stream in (streams.start().0..=streams.end().0).map(Stream) {
            let index =
                self.streams.binary_search(&stream).expect("the view was made for this balance");
            for recent in &self.recent {
                recent.runs(index, self.run_rows, |run| visit(stream, run.into()));
            }
        }
        Ok(())
    }
}
