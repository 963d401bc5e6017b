//! The ledger at one moment, as far as one query needs it.

use engine::ledger::Books;
use engine::{Engine, Machine, View};
use model::{Lane, NameNumber, Sequence, Stream};
use store::{Span, Summary};

use crate::error::{Result, check_account_count};
use crate::scope::Scope;
use crate::sieve::Sieve;
use crate::{Filter, HistoryError, Query, Report, Source, Subject};

/// The most accounts that one customer's history merges. The writer has to look each one up.
pub const ACCOUNTS_MAX: usize = 10_000;

/// About how many rows of a run can be scanned in the time that it takes to read one event.
const EVENT_COST_ROWS: u64 = 100;
/// A query that may scan more rows than this takes long enough to be in a write's way.
const LIGHT_ROWS_MAX: u64 = 100_000;

/// What the writer gives for a query. Taking it reads no disk and no rows.
pub struct Snapshot {
    query: Query,
    view: View,
    books: Vec<Books>,
    /// The numbers of the filter's kind and counterparty, if it has them and so does the ledger.
    kind: Option<NameNumber>,
    counterparty: Option<NameNumber>,
}

/// A query with the runs that may answer it. Its calls block, and may read the disk.
pub struct History {
    pub(crate) query: Query,
    pub(crate) view: View,
    pub(crate) as_of: Sequence,
    /// By account, then asset.
    pub(crate) books: Vec<Book>,
}

/// The rows of one account in one asset.
pub(crate) struct Book {
    pub names: Books,
    pub sieve: Sieve,
    spans: [Vec<Span>; Lane::ALL.len()],
}

impl Book {
    pub fn spans(&self, lane: Lane) -> &[Span] {
        &self.spans[lane as usize]
    }
}

impl Snapshot {
    /// To be called through [`Engine::inspect`].
    pub fn take(machine: &Machine, query: Query) -> Result<Self> {
        let (ledger, filter) = (machine.ledger(), &query.filter);
        let mut books = match &query.subject {
            Subject::Account(name) => {
                ledger.books(name).ok_or_else(|| HistoryError::UnknownAccount(name.clone()))?
            }
            Subject::Customer(name) => {
                let unknown = || HistoryError::UnknownCustomer(name.clone());
                let accounts = ledger.customer(name).ok_or_else(unknown)?.accounts;
                check_account_count(name, accounts.len())?;
                accounts.iter().filter_map(|account| ledger.books(account)).flatten().collect()
            }
        };
        books.retain(|book| filter.asset.as_ref().is_none_or(|asset| book.asset == asset));
        let number = |name: &Option<String>| ledger.name_number(name.as_ref()?);
        let (kind, counterparty) = (number(&filter.kind), number(&filter.counterparty));
        let view = machine.store().view(books.iter().map(|book| book.number));
        Ok(Self { query, view, books, kind, counterparty })
    }

    /// Reads the summaries of the runs, which may need the disk.
    pub fn open(self) -> Result<History> {
        let Self { query, view, mut books, kind, counterparty } = self;
        let (filter, as_of) = (&query.filter, query.as_of(view.sequence())?);
        if (filter.kind.is_some() && kind.is_none())
            || (filter.counterparty.is_some() && counterparty.is_none())
        {
            books.clear();
        }
        books.sort_unstable_by(|a, b| (&a.account, &a.asset).cmp(&(&b.account, &b.asset)));
        let open = |names: Books| {
            let mut spans: [Vec<Span>; _] = Default::default();
            let [first, .., last] = Lane::ALL.map(|lane| Stream::new(names.number, lane));
            view.spans(first..=last, |stream, span| {
                if is_wanted(filter, stream.lane()) {
                    spans[stream.lane() as usize].push(span);
                }
            })?;
            let sieve = Sieve::new(filter, as_of, kind, counterparty, names.scale);
            Ok(Book { names, sieve, spans })
        };
        let books = books.into_iter().map(open).collect::<Result<_>>()?;
        Ok(History { query, view, as_of, books })
    }
}

fn is_wanted(filter: &Filter, lane: Lane) -> bool {
    filter.source.is_none_or(|source| source == Source::of(lane))
        && (filter.holds || lane != Lane::Held)
}

impl History {
    /// Takes a snapshot and opens it. It shows every operation that has been acknowledged.
    pub fn of(engine: &Engine, query: Query) -> Result<Self> {
        engine.inspect(|machine| Snapshot::take(machine, query)).wait()??.open()
    }

    pub fn query(&self) -> &Query {
        &self.query
    }

    /// The last event that counts.
    pub fn as_of(&self) -> Sequence {
        self.as_of
    }

    /// Whether the answer may take more than a millisecond or so. A server runs such queries apart.
    pub fn is_heavy(&self) -> bool {
        let Query { report, filter, by, .. } = &self.query;
        // The search for a supplied balance may have to go on past the period.
        let scope = if *report == Report::Balance { Scope::whole(self) } else { self.scope() };
        let mut cost = 0;
        scope.spans().any(|(book, lane, span)| {
            let reads_events = !filter.text.is_empty()
                || matches!(report, Report::Statement | Report::Export)
                || (*report == Report::Balance && lane == Lane::Recorded);
            let cost_of = |summary: &Summary| {
                let rows = u64::from(summary.count);
                if reads_events {
                    rows * EVENT_COST_ROWS
                } else if by.is_none() && book.sieve.passes_all(summary, filter.period) {
                    1
                } else {
                    rows
                }
            };
            // A span that cannot be read fails the query itself, wherever that runs.
            let of_runs = || scope.runs_of(book, span).into_iter().flatten();
            cost += match cost_of(&span.summary) {
                1 => 1,
                _ => of_runs().map(|run| cost_of(&run.summary)).sum(),
            };
            cost > LIGHT_ROWS_MAX
        })
    }

    pub(crate) fn scope(&self) -> Scope<'_> {
        Scope { period: self.query.filter.period, ..Scope::whole(self) }
    }
}
