//! Postings by account.
//!
//! They gather in [`Recent`]. Each flush sorts them into a [`Segment`], and a merge later joins
//! small segments into large ones. A reader sees a stream as [`Run`]s from all of these, which
//! come in [`Span`]s.

mod audit;
mod merge;
mod recent;
mod rows;
mod run;
mod segment;
mod span;

pub(crate) use recent::{RECENT_POSTING_BYTES, Recent, RecentView};
pub use rows::Rows;
pub use run::{Run, Summary};
pub(crate) use segment::Segment;
pub use span::Span;
