//! The balance at a past time, by when things happened rather than when they were booked.
//!
//! The ledger's is the sum of its rows. Imported rows are seldom an account's whole life, so theirs
//! is counted from the nearest row that supplies a balance. The two are never added together.

use std::collections::BTreeMap;

use ethnum::I256;
use model::{Sequence, Time};
use serde::Serialize;

use crate::error::Result;
use crate::{History, Order, Period, Query, Source, Sum, Supplied, Track};

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = PastBalances))]
pub struct Balances {
    /// By asset. For a customer, the sum over all the accounts.
    pub balances: BTreeMap<String, PastBalance>,
    #[cfg_attr(feature = "openapi", schema(value_type = u64))]
    pub as_of: Sequence,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = PastBalance))]
pub struct PastBalance {
    /// The ledger's own `total`. Null if it has never moved the asset here.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub total: Option<Sum>,
    /// The balance in the other system. Null if there are no imported rows.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub imported: Option<Sum>,
    pub imported_basis: Option<ImportedBasis>,
}

/// What an imported balance rests on, from the surest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = ImportedBasis))]
pub enum ImportedBasis {
    /// A balance that a row supplied.
    Supplied,
    /// No row supplies one, so the rows are added up from zero.
    Sum,
}

impl History {
    /// The balances at the end of the query's period.
    pub fn balances(&self) -> Result<Balances> {
        Balances::of(&self.query, self.as_of, &self.tracks()?)
    }
}

impl Balances {
    /// Those of `tracks` at the end of the query's period.
    pub fn of(query: &Query, as_of: Sequence, tracks: &[impl Track]) -> Result<Self> {
        let (mut balances, end) = (BTreeMap::<_, PastBalance>::new(), query.filter.period.to);
        for track in tracks {
            let label = track.label();
            let balance = balances.entry(label.asset.to_owned()).or_default();
            let (sum, amount) = match label.source {
                Source::Ledger => (&mut balance.total, sum_before(track, end)?),
                Source::Imported => {
                    let (amount, basis) = imported_before(track, end)?;
                    balance.imported_basis = balance.imported_basis.max(Some(basis));
                    (&mut balance.imported, amount)
                }
            };
            sum.get_or_insert(Sum { minor_units: I256::ZERO, scale: label.scale }).minor_units +=
                amount;
        }
        Ok(Self { balances, as_of })
    }
}

pub(crate) fn sum_before(track: &impl Track, time: Time) -> Result<I256> {
    track.net(Period { to: time, ..Period::ALL })
}

pub(crate) fn imported_before(track: &impl Track, time: Time) -> Result<(I256, ImportedBasis)> {
    let earlier = Period { to: time, ..Period::ALL };
    let later = Period { from: time, ..Period::ALL };
    for (period, order) in [(earlier, Order::NewestFirst), (later, Order::OldestFirst)] {
        if let Some(balance) = from_supplied(track, period, order)? {
            return Ok((balance, ImportedBasis::Supplied));
        }
    }
    Ok((sum_before(track, time)?, ImportedBasis::Sum))
}

/// The balance at the edge of the period where `order` starts, if any row in it supplies one.
pub(crate) fn from_supplied(
    track: &impl Track,
    period: Period,
    order: Order,
) -> Result<Option<I256>> {
    let at_edge = |Supplied { balance, amount, passed }| match order {
        Order::NewestFirst => balance.0 + passed,
        Order::OldestFirst => balance.0 - passed - amount.0,
    };
    Ok(track.first_supplied(period, order)?.map(at_edge))
}
