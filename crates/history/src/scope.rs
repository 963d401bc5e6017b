//! A part of a query's rows, and the reading of their events.

use std::ops::ControlFlow;

use engine::View;
use model::{Event, Lane, Posting, Sequence};
use store::Run;

use crate::error::Result;
use crate::snapshot::Book;
use crate::{History, Period, Source};

/// Reading on past this many unwanted events costs about as much as seeking afresh.
const SKIP_EVENTS_MAX: u64 = 48;

/// The rows of some books, in some period, that pass each book's sieve.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub view: &'a View,
    pub books: &'a [Book],
    pub lanes: &'static [Lane],
    pub period: Period,
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub book: &'a Book,
    pub lane: Lane,
    pub posting: Posting,
}

impl Source {
    pub(crate) fn of(lane: Lane) -> Self {
        match lane {
            Lane::Booked | Lane::Held => Self::Ledger,
            Lane::Recorded | Lane::Retracted => Self::Imported,
        }
    }
}

impl<'a> Scope<'a> {
    pub fn whole(history: &'a History) -> Self {
        Self { view: &history.view, books: &history.books, lanes: &Lane::ALL, period: Period::ALL }
    }

    /// The rows that make up one balance, at all times.
    pub fn balance(view: &'a View, book: &'a Book, source: Source) -> Self {
        let lanes: &[Lane] = match source {
            Source::Ledger => &[Lane::Booked],
            Source::Imported => &[Lane::Recorded, Lane::Retracted],
        };
        Self { view, books: std::slice::from_ref(book), lanes, period: Period::ALL }
    }

    pub fn during(self, period: Period) -> Self {
        Self { period, ..self }
    }

    /// The runs that reach into the period.
    pub fn runs(self) -> impl Iterator<Item = (&'a Book, Lane, &'a Run)> {
        let Period { from, to } = self.period;
        let streams = self
            .books
            .iter()
            .flat_map(move |book| self.lanes.iter().map(move |&lane| (book, lane)));
        streams
            .flat_map(|(book, lane)| book.runs(lane).iter().map(move |run| (book, lane, run)))
            .filter(move |(_, _, run)| from <= run.summary.last_at && run.summary.first_at < to)
    }

    /// Visits the event of each of `sequences`, with that one's index, in the order of the store.
    pub fn read_events(
        self,
        sequences: impl Iterator<Item = Sequence>,
        mut visit: impl FnMut(usize, &Event<'_>),
    ) -> Result<()> {
        let mut wanted: Vec<(Sequence, usize)> = sequences.zip(0..).collect();
        wanted.sort_unstable();
        for mut near in wanted.chunk_by(|one, next| next.0.0 - one.0.0 <= SKIP_EVENTS_MAX) {
            self.view.visit_events(Sequence(near[0].0.0 - 1), |event| {
                while let [(sequence, index), rest @ ..] = near
                    && *sequence == event.sequence
                {
                    visit(*index, event);
                    near = rest;
                }
                if near.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
            assert!(near.is_empty(), "a view has the event of each of its postings");
        }
        Ok(())
    }
}

impl Row<'_> {
    /// The event that tells the rest of the row. For a retraction, that of the row taken off.
    pub fn described_by(&self) -> Sequence {
        if self.lane == Lane::Retracted {
            Sequence(self.posting.leg)
        } else {
            self.posting.sequence
        }
    }
}
