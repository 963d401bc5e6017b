//! One page of entries, with the totals of the whole query.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use model::Sequence;
use serde::Serialize;

use crate::entry::Facts;
use crate::error::Result;
use crate::scope::Row;
use crate::walk::Walk;
use crate::{Cursor, Entry, History, Order, Position, Query, Totals};

/// At worst, a walk takes about this many times as long over a row as a search does: it reads whole
/// events, and in the order of their times.
const WALK_COST: u64 = 32;

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = HistoryPage))]
pub struct Page {
    pub entries: Vec<Entry>,
    /// By asset. Left out if the query said `totals=false`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<BTreeMap<String, crate::Total>>))]
    pub totals: Option<Totals>,
    /// The cursor of the next page, if there is a row for it.
    pub next: Option<String>,
    /// The last event that counts. As `as_of`, it gives this answer again.
    #[cfg_attr(feature = "openapi", schema(value_type = u64))]
    pub as_of: Sequence,
}

/// A page's entries, and one more if there is one.
pub type Found = Vec<(Position, Entry)>;

impl Page {
    /// `found` is in the query's order, from just after its cursor.
    pub fn of(query: &Query, as_of: Sequence, mut found: Found, totals: Option<Totals>) -> Self {
        let has_more = found.len() > query.limit;
        found.truncate(query.limit);
        let last = found.last().filter(|_| has_more);
        let next = last.map(|&(after, _)| Cursor { as_of, after }.encode(query));
        let entries = found.into_iter().map(|(_, entry)| entry).collect();
        Self { entries, totals, next, as_of }
    }
}

impl History {
    pub fn page(&self) -> Result<Page> {
        let query = &self.query;
        let (found, totals) = if query.filter.text.is_empty() {
            let totals = query.with_totals.then(|| self.totals()).transpose()?;
            (self.walk(u64::MAX)?.expect("it may read every row"), totals)
        } else if !query.with_totals
            && let Some(found) = self.walk(self.rows_worth_walking())?
        {
            (found, None)
        } else {
            let (found, totals) = self.search()?;
            (found, query.with_totals.then_some(totals))
        };
        Ok(Page::of(query, self.as_of, found, totals))
    }

    /// Common text fills a page from the first rows. Rare text is found sooner by a search of all.
    fn rows_worth_walking(&self) -> u64 {
        let spans = self.scope().spans();
        spans.map(|(_, _, span)| u64::from(span.summary.count)).sum::<u64>() / WALK_COST
    }

    /// `None` once more than `misses_max` rows have failed the filter on text.
    fn walk(&self, misses_max: u64) -> Result<Option<Found>> {
        let (query, mut found, mut misses) = (&self.query, Vec::new(), 0);
        let text = &query.filter.text;
        Walk::new(self.scope(), query.order, query.cursor.map(|cursor| cursor.after)).read(
            query.limit + 1,
            |row, facts| Some(text.accepts(&facts.details).then(|| Entry::new(row, facts))),
            |row, entry| {
                match entry {
                    Some(entry) => found.push((row.posting.into(), entry)),
                    None => misses += 1,
                }
                let is_over = found.len() > query.limit || misses > misses_max;
                Ok(if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            },
        )?;
        Ok((misses <= misses_max).then_some(found))
    }

    /// Totals under a text filter read every row's text, so the same pass finds the page's rows.
    fn search(&self) -> Result<(Found, Totals)> {
        let query = &self.query;
        let after = query.cursor.map(|cursor| query.order.rank(cursor.after));
        let mut first = BTreeMap::new();
        let tally = self.tally(None, |opened| {
            let ranked = |row: Row<'_>| query.order.rank(row.posting.into());
            let mut rows = opened.rows();
            let in_order = std::iter::from_fn(|| match query.order {
                Order::OldestFirst => rows.next(),
                Order::NewestFirst => rows.next_back(),
            });
            for row in in_order.filter(|&row| Some(ranked(row)) > after) {
                first.insert(ranked(row), row);
                // If the page has no room for this row, it has none for the rest of its run.
                if first.len() > query.limit + 1
                    && first.pop_last().is_some_and(|(last, _)| last == ranked(row))
                {
                    break;
                }
            }
        })?;
        let rows: Vec<Row<'_>> = first.into_values().collect();
        let mut found = BTreeMap::new();
        self.scope().read_events(rows.iter().map(Row::described_by), |index, event| {
            let row = &rows[index];
            let entry = Entry::new(row, &Facts::of(event, row.posting.leg));
            found.insert(index, (row.posting.into(), entry));
        })?;
        Ok((found.into_values().collect(), tally.totals()))
    }
}
