//! Sorted postings, packed column by column.
//!
//! ```text
//! rows    count (varint)   column × 7
//! ```
//!
//! A query can read one [`Column`], or one row, without unpacking the rest.

use std::ops::Range;

use model::{Amount, NameNumber, Posting, Sequence, Time};

use crate::Bytes;
use crate::column::{self, Column};

const AT: usize = 0;
const SEQUENCE: usize = 1;
const LEG: usize = 2;
const KIND: usize = 3;
const COUNTERPARTY: usize = 4;
const AMOUNT_LOW: usize = 5;
/// Zero for every amount that fits 64 bits.
const AMOUNT_HIGH: usize = 6;
const COLUMNS: usize = 7;

pub(super) fn pack(rows: &[Posting], bytes: &mut Vec<u8>) {
    model::encode(&rows.len(), bytes);
    pack_column(rows, bytes, |row| row.at.0);
    pack_column(rows, bytes, |row| row.sequence.0 as i64);
    pack_column(rows, bytes, |row| row.leg as i64);
    pack_column(rows, bytes, |row| row.kind.0.into());
    pack_column(rows, bytes, |row| row.counterparty.0.into());
    pack_column(rows, bytes, |row| row.amount.0 as i64);
    pack_column(rows, bytes, |row| ((row.amount.0 - i128::from(row.amount.0 as i64)) >> 64) as i64);
}

#[inline]
fn pack_column(rows: &[Posting], bytes: &mut Vec<u8>, value: impl Fn(&Posting) -> i64) {
    column::pack(rows.iter().map(&value), bytes);
}

/// The postings of one run, in order.
#[derive(Clone)]
pub struct Rows {
    bytes: Bytes,
    count: usize,
    columns: [Column; COLUMNS],
}

impl Rows {
    /// Reads the rows that fill `range` of `bytes`.
    pub(super) fn parse(bytes: Bytes, range: Range<usize>) -> Option<Self> {
        let end = range.end;
        let (count, mut rest): (usize, _) = postcard::take_from_bytes(bytes.get(range)?).ok()?;
        let mut columns = [Column::default(); COLUMNS];
        for column in &mut columns {
            *column = Column::parse(count, &mut rest, end)?;
        }
        (count > 0 && rest.is_empty()).then_some(Self { bytes, count, columns })
    }

    pub(super) fn of(rows: &[Posting]) -> Self {
        let mut bytes = Vec::new();
        pack(rows, &mut bytes);
        Self::parse(bytes[..].into(), 0..bytes.len()).expect("what was packed parses")
    }

    #[expect(clippy::len_without_is_empty, reason = "a run is never empty")]
    pub fn len(&self) -> usize {
        self.count
    }

    #[inline]
    fn value(&self, column: usize, index: usize) -> i64 {
        self.columns[column].get(&self.bytes, index)
    }

    #[inline]
    pub fn at(&self, index: usize) -> Time {
        Time(self.value(AT, index))
    }

    #[inline]
    pub fn sequence(&self, index: usize) -> Sequence {
        Sequence(self.value(SEQUENCE, index) as u64)
    }

    #[inline]
    pub fn kind(&self, index: usize) -> NameNumber {
        NameNumber(self.value(KIND, index) as u32)
    }

    #[inline]
    pub fn counterparty(&self, index: usize) -> NameNumber {
        NameNumber(self.value(COUNTERPARTY, index) as u32)
    }

    #[inline]
    pub fn amount(&self, index: usize) -> Amount {
        let (low, high) = (self.value(AMOUNT_LOW, index), self.value(AMOUNT_HIGH, index));
        Amount((i128::from(high) << 64).wrapping_add(low.into()))
    }

    #[inline]
    pub fn get(&self, index: usize) -> Posting {
        Posting {
            at: self.at(index),
            sequence: self.sequence(index),
            leg: self.value(LEG, index) as u64,
            kind: self.kind(index),
            counterparty: self.counterparty(index),
            amount: self.amount(index),
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Posting> + ExactSizeIterator {
        (0..self.count).map(|index| self.get(index))
    }
}
