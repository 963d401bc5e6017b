//! A part of a query's rows, and the reading of their events.

use engine::View;
use model::{Event, Lane, Posting, Sequence};
use store::{Run, Span, Summary};

use crate::error::Result;
use crate::snapshot::Book;
use crate::{History, Period, Source};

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

    fn may_have_rows(self, book: &Book, summary: &Summary) -> bool {
        self.period.from <= summary.last_at
            && summary.first_at < self.period.to
            && summary.sequence_min <= book.sieve.as_of
    }

    /// The spans that reach into the period.
    pub fn spans(self) -> impl Iterator<Item = (&'a Book, Lane, &'a Span)> {
        let streams = self
            .books
            .iter()
            .flat_map(move |book| self.lanes.iter().map(move |&lane| (book, lane)));
        streams
            .flat_map(|(book, lane)| book.spans(lane).iter().map(move |span| (book, lane, span)))
            .filter(move |(book, _, span)| self.may_have_rows(book, &span.summary))
    }

    /// Those of a span's runs that reach into the period. This may read the disk.
    pub fn runs_of(self, book: &'a Book, span: &'a Span) -> Result<impl Iterator<Item = &'a Run>> {
        Ok(span.runs()?.iter().filter(move |run| self.may_have_rows(book, &run.summary)))
    }

    /// Visits the event of each of `sequences`, with that one's index, in the order of the store.
    pub fn read_events(
        self,
        sequences: impl Iterator<Item = Sequence>,
        mut visit: impl FnMut(usize, &Event<'_>),
    ) -> Result<()> {
        let mut wanted: Vec<(Sequence, usize)> = sequences.zip(0..).collect();
        wanted.sort_unstable();
        let mut rest = &wanted[..];
        let Some(&(first, _)) = rest.first() else { return Ok(()) };
        self.view.visit_chosen_events(first, |event| {
            take_wanted(&mut rest, event.sequence, |index| visit(index, event))
        })?;
        assert!(rest.is_empty(), "a view has the event of each of its postings");
        Ok(())
    }
}

/// Visits and takes off what the front of `rest` wants of the event `reached`, and gives the next
/// event that is wanted.
#[inline]
pub(crate) fn take_wanted<T: Copy>(
    rest: &mut &[(Sequence, T)],
    reached: Sequence,
    mut visit: impl FnMut(T),
) -> Option<Sequence> {
    while let [(sequence, wanted), later @ ..] = *rest
        && *sequence == reached
    {
        visit(*wanted);
        *rest = later;
    }
    Some(rest.first()?.0)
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
