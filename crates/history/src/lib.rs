//! Questions about an account's or a customer's past: pages, totals, balances and statements.
//!
//! ```text
//! name/value pairs ─► Query ─► Snapshot ─► History ─► page, groups, balances or statement
//!                     checked  on the      on the caller's thread, with the disk
//!                              writer
//! ```
//!
//! A [`Query`] knows nothing of the store. A [`Snapshot`] is all that the writer has to give, and
//! [`History`] does the work. [`History::of`] takes these steps for a caller that may block.
//!
//! The store keeps each balance's postings in sorted runs, which may overlap in time, and there are
//! three depths at which to read them. A run's *summary* settles totals when the whole run lies
//! inside the query, and that of a *span* does so for many runs. Its *columns* settle every filter
//! but those on text. Only the rows that are shown, or searched for text, need their *events*.
//!
//! Nothing stored ever changes: a replaced row stays, and a later retraction takes it off. So
//! ignoring what came after some sequence gives that moment's answer again, which is all that
//! `as_of` and cursors do.
//!
//! Rows may also be kept elsewhere. Such a back end only finds and adds up rows: it takes the same
//! [`Query`], hands what it found to [`Page::of`], and implements [`Track`] for [`Balances::of`] and
//! [`write_statement`].

mod balance;
mod calendar;
mod entry;
mod error;
mod export;
mod page;
mod query;
mod scope;
mod search;
mod sieve;
mod snapshot;
mod statement;
mod sum;
mod totals;
mod track;
mod walk;

pub use balance::{Balances, ImportedBasis, PastBalance};
pub use calendar::Calendar;
pub use entry::Entry;
pub use error::{HistoryError, check_account_count, check_group_count};
pub use export::Export;
pub use page::{Found, Page};
pub use query::{
    Cursor, Direction, Filter, GroupBy, LIMIT_DEFAULT, LIMIT_MAX, META_FILTERS_MAX, Moment, Order,
    Period, Position, Query, Report, Source, Subject, TextFilter, lower_case, parse_zone,
};
pub use snapshot::{ACCOUNTS_MAX, History, Snapshot};
pub use statement::write_statement;
pub use sum::Sum;
pub use tables::OutputFormat;
pub use totals::{GROUPS_MAX, Group, Groups, Total, Totals};
pub use track::{Label, Supplied, Track};
