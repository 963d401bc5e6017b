//! The rows that stand, in order: a merge of runs that opens each only when its turn may have come.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::ControlFlow;

use foldhash::{HashMap, HashSet};
use model::{BalanceNumber, Lane, Sequence, Time};
use store::{Rows, Run, Span, Summary};

use crate::entry::Facts;
use crate::error::Result;
use crate::scope::{Row, Scope};
use crate::snapshot::Book;
use crate::{Order, Position};

/// How many rows' events are read together, in the order of the store.
pub(crate) const BATCH_ROWS: usize = 1024;

impl Order {
    /// A key that rises in this order.
    pub(crate) fn rank(self, position: Position) -> Position {
        let Position { at, sequence, leg } = position;
        match self {
            Self::OldestFirst => position,
            Self::NewestFirst => {
                Position { at: Time(!at.0), sequence: Sequence(!sequence.0), leg: !leg }
            }
        }
    }

    /// Ranks that none of the summary's rows lies before, and none after.
    fn bounds(self, summary: &Summary) -> (Position, Position) {
        let oldest = Position { at: summary.first_at, sequence: summary.sequence_min, leg: 0 };
        let newest =
            Position { at: summary.last_at, sequence: summary.sequence_max, leg: u64::MAX };
        let (one, other) = (self.rank(oldest), self.rank(newest));
        (one.min(other), one.max(other))
    }
}

/// Opens runs, and leaves out the rows that have been replaced or deleted.
pub(crate) struct Opener<'a> {
    scope: Scope<'a>,
    unread: HashMap<BalanceNumber, Vec<&'a Span>>,
    retracted: HashSet<Sequence>,
}

/// The rows of one run that pass and still stand.
pub(crate) struct Opened<'a> {
    pub book: &'a Book,
    pub lane: Lane,
    pub rows: Rows,
    pub picks: Vec<u32>,
}

impl<'a> Opener<'a> {
    /// Also gives the spans that are worth opening.
    pub fn new(scope: Scope<'a>) -> (Self, Vec<(&'a Book, Lane, &'a Span)>) {
        let (mut unread, mut spans) = (HashMap::<_, Vec<_>>::default(), Vec::new());
        for (book, lane, span) in scope.spans() {
            match lane {
                Lane::Retracted => unread.entry(book.names.number).or_default().push(span),
                _ => spans.push((book, lane, span)),
            }
        }
        (Self { scope, unread, retracted: HashSet::default() }, spans)
    }

    pub fn open(&mut self, book: &'a Book, lane: Lane, run: &Run) -> Result<Opened<'a>> {
        let (rows, mut picks, period) = (run.open()?, Vec::new(), self.scope.period);
        book.sieve.pick(&run.summary, &rows, period, &mut picks);
        if lane == Lane::Recorded
            && let Some(unread) = self.unread.get_mut(&book.names.number)
        {
            // A retraction has the time of its row, and passes the same sieve.
            let overlaps = |other: &mut &Span| {
                other.summary.first_at <= run.summary.last_at
                    && run.summary.first_at <= other.summary.last_at
            };
            let mut passing = Vec::new();
            for span in unread.extract_if(.., overlaps) {
                for run in self.scope.runs_of(book, span)? {
                    let rows = run.open()?;
                    book.sieve.pick(&run.summary, &rows, period, &mut passing);
                    let replaced = |&index: &u32| Sequence(rows.get(index as usize).leg);
                    self.retracted.extend(passing.iter().map(replaced));
                }
            }
            picks.retain(|&index| !self.retracted.contains(&rows.sequence(index as usize)));
        }
        Ok(Opened { book, lane, rows, picks })
    }
}

impl<'a> Opened<'a> {
    pub fn row(&self, index: u32) -> Row<'a> {
        Row { book: self.book, lane: self.lane, posting: self.rows.get(index as usize) }
    }

    pub fn rows(&self) -> impl DoubleEndedIterator<Item = Row<'a>> {
        self.picks.iter().map(|&index| self.row(index))
    }
}

pub(crate) struct Walk<'a> {
    scope: Scope<'a>,
    order: Order,
    /// The rank of the last row that an earlier page gave.
    after: Option<Position>,
    opener: Opener<'a>,
    /// Each is taken while it has its turn, and for good once it is used up.
    sources: Vec<Option<Source<'a>>>,
    /// Each source's index, under the rank of its next row or, unopened, the least that this can be.
    queue: BinaryHeap<Reverse<(Position, usize)>>,
}

/// Rows that wait for their turn.
enum Source<'a> {
    Span(&'a Book, Lane, &'a Span),
    Run(&'a Book, Lane, &'a Run),
    /// Its next row is its last pick.
    Opened(Box<Opened<'a>>),
}

impl<'a> Walk<'a> {
    pub fn new(scope: Scope<'a>, order: Order, after: Option<Position>) -> Self {
        let after = after.map(|position| order.rank(position));
        let (opener, spans) = Opener::new(scope);
        let (sources, queue) = Default::default();
        let mut walk = Self { scope, order, after, opener, sources, queue };
        for (book, lane, span) in spans {
            walk.add(&span.summary, Source::Span(book, lane, span));
        }
        walk
    }

    fn add(&mut self, summary: &Summary, source: Source<'a>) {
        let (first, last) = self.order.bounds(summary);
        if Some(last) > self.after {
            self.queue.push(Reverse((first, self.sources.len())));
            self.sources.push(Some(source));
        }
    }

    fn next(&mut self) -> Result<Option<Row<'a>>> {
        while let Some(Reverse((_, index))) = self.queue.pop() {
            let (opened, row) = match self.sources[index].take().expect("it is queued once") {
                Source::Span(book, lane, span) => {
                    for run in self.scope.runs_of(book, span)? {
                        self.add(&run.summary, Source::Run(book, lane, run));
                    }
                    continue;
                }
                Source::Run(book, lane, run) => (self.open(book, lane, run)?, None),
                Source::Opened(mut opened) => {
                    let row = opened.picks.pop().map(|pick| opened.row(pick));
                    (opened, row)
                }
            };
            if let Some(&pick) = opened.picks.last() {
                self.queue.push(Reverse((self.order.rank(opened.row(pick).posting.into()), index)));
                self.sources[index] = Some(Source::Opened(opened));
            }
            if row.is_some() {
                return Ok(row);
            }
        }
        Ok(None)
    }

    fn open(&mut self, book: &'a Book, lane: Lane, run: &Run) -> Result<Box<Opened<'a>>> {
        let mut opened = self.opener.open(book, lane, run)?;
        if self.order == Order::OldestFirst {
            opened.picks.reverse();
        }
        let is_new =
            |&pick: &u32| Some(self.order.rank(opened.row(pick).posting.into())) > self.after;
        opened.picks.truncate(opened.picks.partition_point(is_new));
        Ok(Box::new(opened))
    }

    /// Gives `visit`, in order, each row of which `read` makes something, until it breaks.
    /// `expected` is how many rows that is likely to take.
    pub fn read<T>(
        mut self,
        expected: usize,
        read: impl Fn(&Row<'a>, &Facts<'_>) -> Option<T>,
        mut visit: impl FnMut(Row<'a>, T) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let (mut batch, mut size) = (Vec::new(), expected);
        loop {
            while batch.len() < size
                && let Some(row) = self.next()?
            {
                batch.push(row);
            }
            let is_last = batch.len() < size;
            let mut made: Vec<Option<T>> = batch.iter().map(|_| None).collect();
            self.scope.read_events(batch.iter().map(Row::described_by), |index, event| {
                made[index] = read(&batch[index], &Facts::of(event, batch[index].posting.leg));
            })?;
            for (row, made) in batch.drain(..).zip(made) {
                if let Some(made) = made
                    && visit(row, made)?.is_break()
                {
                    return Ok(());
                }
            }
            if is_last {
                return Ok(());
            }
            size = (2 * size).min(BATCH_ROWS);
        }
    }
}
