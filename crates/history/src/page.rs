//! One page of entries, with the totals of the whole query.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use model::Sequence;
use serde::Serialize;

use crate::entry::Facts;
use crate::error::Result;
use crate::scope::Row;
use crate::walk::Walk;
use crate::{Cursor, Entry, History, Position, Query, Totals};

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
        let (found, totals) = match query.with_totals {
            true if !query.filter.text.is_empty() => self.search()?,
            true => (self.walk()?, Some(self.totals()?)),
            false => (self.walk()?, None),
        };
        Ok(Page::of(query, self.as_of, found, totals))
    }

    fn walk(&self) -> Result<Found> {
        let (query, mut found) = (&self.query, Vec::new());
        Walk::new(self.scope(), query.order, query.cursor.map(|cursor| cursor.after)).read(
            query.limit + 1,
            |row, facts| query.filter.text.accepts(&facts.details).then(|| Entry::new(row, facts)),
            |row, entry| {
                found.push((row.posting.into(), entry));
                let is_full = found.len() > query.limit;
                Ok(if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            },
        )?;
        Ok(found)
    }

    /// Totals under a text filter read every event, so the same pass finds the page's rows.
    fn search(&self) -> Result<(Found, Option<Totals>)> {
        let query = &self.query;
        let after = query.cursor.map(|cursor| query.order.rank(cursor.after));
        let mut first = BTreeMap::new();
        let tally = self.tally(None, |row| {
            let rank = query.order.rank(row.posting.into());
            if Some(rank) > after {
                first.insert(rank, row);
                if first.len() > query.limit + 1 {
                    first.pop_last();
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
        Ok((found.into_values().collect(), Some(tally.totals())))
    }
}
