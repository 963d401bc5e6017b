//! What a caller may ask, checked, and with no word of how it is answered.

mod cursor;
mod moment;
mod parse;
mod text;

pub use cursor::{Cursor, Position};
use jiff::tz::TimeZone;
use model::{Decimal, Problem, Sequence, Time};
pub use moment::{Moment, parse_zone};
use serde::Serialize;
use tables::OutputFormat;
pub use text::{TextFilter, lower_case};

use crate::error::invalid;

/// How many entries a page has unless `limit` says otherwise.
pub const LIMIT_DEFAULT: usize = 100;
pub const LIMIT_MAX: usize = 1000;
/// The most `meta.KEY` filters in one query.
pub const META_FILTERS_MAX: usize = 32;

/// Whose history it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub enum Subject {
    Account(String),
    /// All the accounts that the customer has now.
    Customer(String),
}

/// The sorts of answer. Each takes its own parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    Entries,
    Totals,
    Balance,
    Statement,
    /// All the entries, as a file.
    Export,
}

/// Made by [`Query::parse`].
#[derive(Clone, Debug)]
pub struct Query {
    pub report: Report,
    pub subject: Subject,
    pub filter: Filter,
    /// Where days begin, and how a statement shows times.
    pub zone: TimeZone,
    pub order: Order,
    pub limit: usize,
    pub cursor: Option<Cursor>,
    /// Whether a page comes with the totals of the whole query.
    pub with_totals: bool,
    pub by: Option<GroupBy>,
    pub format: OutputFormat,
}

/// Which rows count. A row must pass every part.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Filter {
    pub asset: Option<String>,
    pub period: Period,
    /// Bounds on the size of the amount, both included.
    pub min: Option<Decimal>,
    pub max: Option<Decimal>,
    pub direction: Option<Direction>,
    pub kind: Option<String>,
    pub counterparty: Option<String>,
    pub text: TextFilter,
    pub source: Option<Source>,
    /// Whether freezes and releases are rows too.
    pub holds: bool,
    pub as_of: Option<Sequence>,
}

/// The times from `from` up to, but without, `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Period {
    pub from: Time,
    pub to: Time,
}

impl Period {
    pub const ALL: Self = Self { from: Time(i64::MIN), to: Time(i64::MAX) };

    #[inline]
    pub fn contains(self, time: Time) -> bool {
        self.from <= time && time < self.to
    }
}

impl Default for Period {
    fn default() -> Self {
        Self::ALL
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Direction {
    In,
    Out,
}

/// Where a row comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = HistorySource))]
pub enum Source {
    /// This ledger moved the money.
    Ledger,
    /// A `record` of another system's row.
    Imported,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ledger => "ledger",
            Self::Imported => "imported",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Order {
    NewestFirst,
    OldestFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupBy {
    Day,
    Month,
    Kind,
    Counterparty,
}

impl Query {
    /// The last event that counts, if the query or its cursor fixes one.
    pub fn pinned(&self) -> Option<Sequence> {
        self.cursor.map(|cursor| cursor.as_of).or(self.filter.as_of)
    }

    /// The last event that counts, in a history that ends at `last`.
    pub fn as_of(&self, last: Sequence) -> Result<Sequence, Problem> {
        let as_of = self.pinned().unwrap_or(last);
        // Its answer would change as the ledger grew, which is what a pinned sequence rules out.
        if as_of > last {
            let name = if self.cursor.is_some() { "the cursor's sequence" } else { "as_of" };
            return Err(invalid(format!("{name} {as_of} is past the last sequence, {last}")));
        }
        Ok(as_of)
    }
}
