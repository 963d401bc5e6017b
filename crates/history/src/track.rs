//! What past balances and statements ask of the place where rows are kept.

use std::ops::ControlFlow;

use ethnum::I256;
use model::Amount;

use crate::error::Result;
use crate::scope::Scope;
use crate::totals::Figures;
use crate::walk::{BATCH_ROWS, Walk};
use crate::{Entry, History, Order, Period, Source};

/// The rows that make up one balance: those of one account, asset and source that stand at the
/// query's sequence, without freezes and releases.
pub trait Track {
    fn label(&self) -> Label<'_>;

    /// The sum of the period's amounts, in minor units.
    fn net(&self, period: Period) -> Result<I256>;

    /// The first of the period's rows, in `order`, that supplies a balance.
    fn first_supplied(&self, period: Period, order: Order) -> Result<Option<Supplied>>;

    /// Visits the period's entries, oldest first, without holding them all.
    fn visit(&self, period: Period, visit: &mut dyn FnMut(&Entry) -> Result<()>) -> Result<()>;
}

#[derive(Clone, Copy, Debug)]
pub struct Label<'a> {
    pub account: &'a str,
    pub asset: &'a str,
    pub scale: u8,
    pub source: Source,
}

/// A row that supplies a balance.
#[derive(Clone, Copy, Debug)]
pub struct Supplied {
    /// The balance just after the row.
    pub balance: Amount,
    pub amount: Amount,
    /// The sum of the rows that the search passed on its way.
    pub passed: I256,
}

pub(crate) struct StoredTrack<'a> {
    source: Source,
    scope: Scope<'a>,
}

impl History {
    /// Those that have any rows: by account, then asset, and imported rows first.
    pub(crate) fn tracks(&self) -> Result<Vec<StoredTrack<'_>>> {
        let mut tracks = Vec::new();
        for book in &self.books {
            for source in [Source::Imported, Source::Ledger] {
                let scope = Scope::balance(&self.view, book, source);
                if Figures::of(scope)?.count > 0 {
                    tracks.push(StoredTrack { source, scope });
                }
            }
        }
        Ok(tracks)
    }
}

impl Track for StoredTrack<'_> {
    fn label(&self) -> Label<'_> {
        let (names, source) = (&self.scope.books[0].names, self.source);
        Label { account: &names.account, asset: &names.asset, scale: names.scale, source }
    }

    fn net(&self, period: Period) -> Result<I256> {
        Ok(Figures::of(self.scope.during(period))?.net)
    }

    fn first_supplied(&self, period: Period, order: Order) -> Result<Option<Supplied>> {
        if !self.scope.books[0].names.supplies_balances {
            return Ok(None);
        }
        let (mut passed, mut found) = (I256::ZERO, None);
        Walk::new(self.scope.during(period), order, None).read(
            1,
            |row, facts| Some(facts.balance(row.book.names.scale)),
            |row, balance| {
                let amount = row.posting.amount;
                found = balance.map(|balance| Supplied { balance, amount, passed });
                passed += amount.0;
                Ok(if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            },
        )?;
        Ok(found)
    }

    fn visit(&self, period: Period, visit: &mut dyn FnMut(&Entry) -> Result<()>) -> Result<()> {
        Walk::new(self.scope.during(period), Order::OldestFirst, None).read(
            BATCH_ROWS,
            |row, facts| Some(Entry::new(row, facts)),
            |_, entry| visit(&entry).map(ControlFlow::Continue),
        )
    }
}
