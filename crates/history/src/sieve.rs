//! The filters that a run's columns settle.

use model::{Amount, Decimal, NameNumber, Sequence, Time};
use store::{Rows, Summary};

use crate::{Direction, Filter, Period};

/// A filter in the terms of one book: numbers for names, and minor units for amounts.
pub(crate) struct Sieve {
    pub as_of: Sequence,
    kind: Option<NameNumber>,
    counterparty: Option<NameNumber>,
    amounts: Option<Amounts>,
}

/// Bounds, both included, on an amount's size and on its sign.
#[derive(Clone, Copy)]
struct Amounts {
    min: u128,
    max: u128,
    may_be_positive: bool,
    may_be_negative: bool,
}

impl Sieve {
    pub fn new(
        filter: &Filter,
        as_of: Sequence,
        kind: Option<NameNumber>,
        counterparty: Option<NameNumber>,
        scale: u8,
    ) -> Self {
        let Filter { min, max, direction, .. } = *filter;
        let amounts = (min.is_some() || max.is_some() || direction.is_some()).then(|| Amounts {
            // A row of zero has no direction.
            min: min
                .map_or(0, |min| in_minor_units(min, scale, u128::div_ceil))
                .max(direction.is_some().into()),
            max: max.map_or(u128::MAX, |max| in_minor_units(max, scale, u128::div_euclid)),
            may_be_positive: direction != Some(Direction::Out),
            may_be_negative: direction != Some(Direction::In),
        });
        Self { as_of, kind, counterparty, amounts }
    }

    /// Whether the summary alone shows that every row of its run passes.
    pub fn passes_all(&self, summary: &Summary, period: Period) -> bool {
        self.kind.is_none()
            && self.counterparty.is_none()
            && self.amounts.is_none()
            && summary.sequence_max <= self.as_of
            && period.contains(summary.first_at)
            && period.contains(summary.last_at)
    }

    /// Makes `picks` the indexes, rising, of the rows that pass. It reads one column at a time.
    pub fn pick(&self, summary: &Summary, rows: &Rows, period: Period, picks: &mut Vec<u32>) {
        picks.clear();
        picks.extend(first_from(rows, period.from)..first_from(rows, period.to));
        if let Some(counterparty) = self.counterparty {
            keep(picks, |index| rows.counterparty(index) == counterparty);
        }
        if let Some(kind) = self.kind {
            keep(picks, |index| rows.kind(index) == kind);
        }
        if summary.sequence_max > self.as_of {
            keep(picks, |index| rows.sequence(index) <= self.as_of);
        }
        if let Some(amounts) = self.amounts {
            keep(picks, |index| amounts.contains(rows.amount(index)));
        }
    }
}

impl Amounts {
    #[inline]
    fn contains(self, Amount(amount): Amount) -> bool {
        let size = amount.unsigned_abs();
        let sign_fits = if amount < 0 { self.may_be_negative } else { self.may_be_positive };
        (self.min <= size) & (size <= self.max) & sign_fits
    }
}

/// A bound may be finer than the asset, since one query covers assets of every scale.
fn in_minor_units(size: Decimal, scale: u8, divide: fn(u128, u128) -> u128) -> u128 {
    let finest = scale.max(size.scale());
    let Ok(Amount(units)) = size.to_amount(finest) else { return u128::MAX };
    divide(units.unsigned_abs(), 10u128.pow((finest - scale).into()))
}

/// The index of the first row at or after `time`.
fn first_from(rows: &Rows, time: Time) -> u32 {
    let (mut low, mut high) = (0, rows.len());
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if rows.at(middle) < time { (middle + 1, high) } else { (low, middle) };
    }
    low as u32
}

/// Like `retain`, but with no branch on the outcome, which the processor could not predict.
#[inline]
fn keep(picks: &mut Vec<u32>, passes: impl Fn(usize) -> bool) {
    let (slots, mut kept) = (picks.as_mut_slice(), 0);
    for slot in 0..slots.len() {
        let index = slots[slot];
        slots[kept] = index;
        kept += usize::from(passes(index as usize));
    }
    picks.truncate(kept);
}
