//! A stretch of one stream, with the figures that let a query pass over it unopened.

use std::sync::Arc;

use model::{Amount, Posting, Sequence, Time};
use serde::{Deserialize, Serialize};

use super::{Rows, Segment};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub count: u32,
    pub first_at: Time,
    pub last_at: Time,
    pub sequence_min: Sequence,
    pub sequence_max: Sequence,
    /// The sum of the amounts above zero. A run is short enough for its sums to fit.
    pub money_in: Amount,
    /// The size of the sum of the amounts below zero.
    pub money_out: Amount,
}

impl Summary {
    pub(super) fn of(rows: impl Iterator<Item = Posting>) -> Self {
        let mut summary = Self {
            count: 0,
            first_at: Time(i64::MAX),
            last_at: Time(i64::MIN),
            sequence_min: Sequence(u64::MAX),
            sequence_max: Sequence(0),
            money_in: Amount::ZERO,
            money_out: Amount::ZERO,
        };
        for row in rows {
            summary.count += 1;
            summary.first_at = summary.first_at.min(row.at);
            summary.last_at = summary.last_at.max(row.at);
            summary.sequence_min = summary.sequence_min.min(row.sequence);
            summary.sequence_max = summary.sequence_max.max(row.sequence);
            summary.money_in += row.amount.max(Amount::ZERO);
            summary.money_out -= row.amount.min(Amount::ZERO);
        }
        summary
    }

    /// The summary of both, unless a sum would not fit.
    pub(super) fn join(self, other: Self) -> Option<Self> {
        Some(Self {
            count: self.count.checked_add(other.count)?,
            first_at: self.first_at.min(other.first_at),
            last_at: self.last_at.max(other.last_at),
            sequence_min: self.sequence_min.min(other.sequence_min),
            sequence_max: self.sequence_max.max(other.sequence_max),
            money_in: Amount(self.money_in.0.checked_add(other.money_in.0)?),
            money_out: Amount(self.money_out.0.checked_add(other.money_out.0)?),
        })
    }
}

/// Sorted postings of one stream. The runs of a stream may overlap in time.
#[derive(Clone)]
pub struct Run {
    pub summary: Summary,
    pub(super) place: Place,
}

#[derive(Clone)]
pub(super) enum Place {
    Memory(Box<Rows>),
    /// A value of a segment.
    Stored(Arc<Segment>, u32),
}

impl Run {
    pub(super) fn in_memory(rows: Rows) -> Self {
        Self { summary: Summary::of(rows.iter()), place: Place::Memory(Box::new(rows)) }
    }

    /// The postings themselves. This may read the disk.
    pub fn open(&self) -> Result<Rows> {
        match &self.place {
            Place::Memory(rows) => Ok((**rows).clone()),
            Place::Stored(segment, value) => segment.rows(*value),
        }
    }
}
