//! The rows of one balance, for past balances and statements.

use std::ops::ControlFlow;

use ethnum::I256;
use history::{Entry, Filter, Label, Order, Period, Source, Supplied, Track};
use model::Time;
use mongodb::bson::{Document, doc};

use super::scope::{BATCH_ROWS, Scope, Span};
use super::{Reader, Result};
use crate::row::Row;

pub(super) struct ArchivedTrack<'a> {
    scope: Scope<'a>,
    scale: u8,
    source: Source,
    has_balance: bool,
}

impl Reader {
    /// Those that have any rows: by account, then asset, and imported rows first.
    pub(super) fn tracks(&self) -> Result<Vec<ArchivedTrack<'_>>> {
        let mut whole = self.scope();
        whole.filter.period = Period::ALL;
        let mut roll_ups = whole.roll_ups("account")?;
        roll_ups
            .sort_by_cached_key(|it| (it.key.account.clone(), it.key.asset.clone(), it.key.lane));
        let mut tracks = Vec::new();
        for roll_up in roll_ups {
            let found = self.accounts.binary_search(&roll_up.key.account.unwrap_or_default());
            let Ok(account) = found else { continue };
            let source = roll_up.key.lane.source();
            let filter = Filter {
                asset: Some(roll_up.key.asset),
                source: Some(source),
                ..Filter::default()
            };
            let scope = Scope { reader: self, accounts: &self.accounts[account..=account], filter };
            let track = ArchivedTrack {
                scope,
                scale: roll_up.key.scale,
                source,
                has_balance: roll_up.has_balance,
            };
            let has_rows = match roll_up.last_tick <= whole.as_of() {
                true => roll_up.rows > 0,
                false => track.first(Period::ALL, Order::OldestFirst, &doc! {})?.is_some(),
            };
            tracks.extend(has_rows.then_some(track));
        }
        Ok(tracks)
    }
}

impl ArchivedTrack<'_> {
    fn first(&self, period: Period, order: Order, more: &Document) -> Result<Option<Row>> {
        Ok(self.scope.first(Span::of(period), order, 1, more)?.pop())
    }
}

impl Track for ArchivedTrack<'_> {
    fn label(&self) -> Label<'_> {
        let asset = self.scope.filter.asset.as_deref().expect("a track has one asset");
        Label { account: &self.scope.accounts[0], asset, scale: self.scale, source: self.source }
    }

    fn net(&self, period: Period) -> Result<I256> {
        let mut scope = self.scope.clone();
        scope.filter.period = period;
        Ok(scope.tally(None)?.by_asset().values().map(|it| it.money_in - it.money_out).sum())
    }

    fn first_supplied(&self, period: Period, order: Order) -> Result<Option<Supplied>> {
        if !self.has_balance {
            return Ok(None);
        }
        let supplies = doc! { "balance": { "$exists": true } };
        let Some(row) = self.first(period, order, &supplies)? else { return Ok(None) };
        // What was passed lies at other times, or at the row's own time and on one side of it.
        let own = Period { from: row.time(), to: Time(row.time().0 + 1) };
        let (others, beside) = match order {
            Order::OldestFirst => {
                (Period { to: own.from, ..period }, Span { before: row.place, ..Span::of(own) })
            }
            Order::NewestFirst => {
                (Period { from: own.to, ..period }, Span { after: row.place, ..Span::of(own) })
            }
        };
        let mut passed = self.net(others)?;
        self.scope.walk(beside, order, BATCH_ROWS, |row| {
            passed += row.amount()?.amount.0;
            Result::Ok(ControlFlow::Continue(()))
        })?;
        let amount = row.amount()?.amount;
        Ok(row.balance()?.map(|balance| Supplied { balance: balance.amount, amount, passed }))
    }

    fn visit(&self, period: Period, visit: &mut dyn FnMut(&Entry) -> Result<()>) -> Result<()> {
        self.scope.walk(Span::of(period), Order::OldestFirst, BATCH_ROWS, |row| {
            visit(&row.into_entry()?).map(ControlFlow::Continue)
        })
    }
}
