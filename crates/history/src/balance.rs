//! The balance at a past time, by when things happened rather than when they were booked.
//!
//! The ledger's is the sum of its rows. Imported rows are seldom an account's whole life, so theirs
//! is counted from the nearest row that supplies a balance. The two are never added together.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use ethnum::I256;
use model::{Sequence, Time};
use serde::Serialize;

use crate::error::Result;
use crate::scope::Scope;
use crate::totals::Figures;
use crate::walk::Walk;
use crate::{History, Order, Period, Source, Sum};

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
        let (mut balances, end) = (BTreeMap::<_, PastBalance>::new(), self.query.filter.period.to);
        for (source, scope) in self.balance_scopes()? {
            let names = &scope.books[0].names;
            let balance = balances.entry(names.asset.to_string()).or_default();
            let (sum, amount) = match source {
                Source::Ledger => (&mut balance.total, sum_before(scope, end)?),
                Source::Imported => {
                    let (amount, basis) = imported_before(scope, end)?;
                    balance.imported_basis = balance.imported_basis.max(Some(basis));
                    (&mut balance.imported, amount)
                }
            };
            sum.get_or_insert(Sum { minor_units: I256::ZERO, scale: names.scale }).minor_units +=
                amount;
        }
        Ok(Balances { balances, as_of: self.as_of })
    }

    /// The rows of each account, asset and source that has any.
    pub(crate) fn balance_scopes(&self) -> Result<Vec<(Source, Scope<'_>)>> {
        let mut scopes = Vec::new();
        for book in &self.books {
            for source in [Source::Imported, Source::Ledger] {
                let scope = Scope::balance(&self.view, book, source);
                if Figures::of(scope)?.count > 0 {
                    scopes.push((source, scope));
                }
            }
        }
        Ok(scopes)
    }
}

pub(crate) fn sum_before(scope: Scope<'_>, time: Time) -> Result<I256> {
    Ok(Figures::of(scope.during(Period { to: time, ..Period::ALL }))?.net)
}

pub(crate) fn imported_before(scope: Scope<'_>, time: Time) -> Result<(I256, ImportedBasis)> {
    let earlier = scope.during(Period { to: time, ..Period::ALL });
    let later = scope.during(Period { from: time, ..Period::ALL });
    for (rows, order) in [(earlier, Order::NewestFirst), (later, Order::OldestFirst)] {
        if let Some(balance) = from_supplied(rows, order)? {
            return Ok((balance, ImportedBasis::Supplied));
        }
    }
    Ok((sum_before(scope, time)?, ImportedBasis::Sum))
}

/// The balance at the edge of the scope where `order` starts, if any row in it supplies one.
pub(crate) fn from_supplied(scope: Scope<'_>, order: Order) -> Result<Option<I256>> {
    let (mut passed, mut found) = (I256::ZERO, None);
    Walk::new(scope, order, None).read(
        1,
        |row, facts| Some(facts.balance(row.book.names.scale)),
        |row, supplied| {
            // A supplied balance is the one after its row.
            found = supplied.map(|supplied| match order {
                Order::NewestFirst => supplied.0 + passed,
                Order::OldestFirst => supplied.0 - passed - row.posting.amount.0,
            });
            passed += row.posting.amount.0;
            Ok(if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        },
    )?;
    Ok(found)
}
