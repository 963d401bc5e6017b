//! A query's filters as MongoDB's, and the rows that pass them, in order.

use std::ops::ControlFlow;

use history::{Direction, Filter, Order, Period};
use model::{Decimal, Details};
use mongodb::bson::{Document, doc};
use mongodb::options::{FindOptions, Hint};

use super::Reader;
use crate::ArchiveError;
use crate::error::Result;
use crate::layout::{ROWS, by_place};
use crate::row::{Lane, Place, Row, date, decimal};

/// MongoDB merges the ordered rows of this many accounts. With more, it sorts all their rows.
pub const MERGED_ACCOUNTS_MAX: usize = 200;
pub const BATCH_ROWS: usize = 2_000;

/// The rows of some accounts that stand at the reader's tick, and pass a filter.
#[derive(Clone)]
pub struct Scope<'a> {
    pub reader: &'a Reader,
    pub accounts: &'a [String],
    pub filter: Filter,
}

/// The places between two others.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub after: Place,
    pub before: Place,
}

impl Span {
    pub fn of(period: Period) -> Self {
        Self { after: Place::before(period.from), before: Place::before(period.to) }
    }

    /// Leaves out `place`, and what comes before it in `order`.
    pub fn pass(&mut self, place: Place, order: Order) {
        match order {
            Order::OldestFirst => self.after = self.after.max(place),
            Order::NewestFirst => self.before = self.before.min(place),
        }
    }

    pub fn range(self) -> Document {
        doc! { "$gt": self.after, "$lt": self.before }
    }
}

impl Scope<'_> {
    pub fn as_of(&self) -> i64 {
        self.reader.as_of.0.cast_signed()
    }

    pub fn lanes(&self) -> Vec<Lane> {
        let is_wanted = |lane: &Lane| {
            self.filter.source.is_none_or(|source| source == lane.source())
                && (self.filter.holds || *lane != Lane::Held)
        };
        [Lane::Recorded, Lane::Booked, Lane::Held].into_iter().filter(is_wanted).collect()
    }

    /// Whether roll-ups know enough of their rows for this filter.
    pub fn has_roll_ups(&self) -> bool {
        let Filter { min, max, kind, counterparty, text, .. } = &self.filter;
        min.is_none()
            && max.is_none()
            && kind.is_none()
            && counterparty.is_none()
            && text.is_empty()
    }

    /// What the rows within `span` must meet. For metadata it only narrows the search, and
    /// [`Self::accepts`] decides.
    pub fn conditions(&self, span: Span) -> Document {
        let Filter { asset, kind, counterparty, min, max, direction, text, .. } = &self.filter;
        let mut all = doc! {
            "account": { "$in": self.accounts },
            "_id": span.range(),
            // The shard key's, which rules out the shards that have only an account's other years.
            "at": { "$gte": date(span.after.0.at), "$lte": date(span.before.0.at) },
            "lane": { "$in": self.lanes() },
            "tick": { "$lte": self.as_of() },
            "until": { "$not": { "$lte": self.as_of() } },
        };
        for (field, name) in [("asset", asset), ("kind", kind), ("counterparty", counterparty)] {
            all.extend(name.as_ref().map(|name| (field.to_owned(), name.into())));
        }
        let mut more = Vec::new();
        more.extend(direction.map(|direction| match direction {
            Direction::In => doc! { "amount": { "$gt": 0 } },
            Direction::Out => doc! { "amount": { "$lt": 0 } },
        }));
        more.extend(
            max.map(|max| doc! { "amount": { "$gte": decimal(-max), "$lte": decimal(max) } }),
        );
        more.extend(min.map(
            |min| doc! { "amount": { "$not": { "$gt": decimal(-min), "$lt": decimal(min) } } },
        ));
        let searched = doc! { "$ifNull": ["$folded", "$memo"] };
        more.extend(text.memo.as_deref().map(|text| doc! { "$expr": contains(searched, text) }));
        more.extend(text.metadata.values().map(|value| doc! { "$expr": may_have(value) }));
        if !more.is_empty() {
            all.insert("$and", more);
        }
        all
    }

    fn accepts(&self, row: &Row) -> bool {
        let (memo, metadata) = (row.memo.as_deref(), row.metadata.as_deref());
        self.filter.text.accepts(&Details { memo, metadata, ..Details::default() })
    }

    /// The first `limit` rows within `span` that meet the conditions, and `more`.
    pub fn first(
        &self,
        span: Span,
        order: Order,
        limit: usize,
        more: &Document,
    ) -> Result<Vec<Row>> {
        let sort = doc! { "_id": if order == Order::OldestFirst { 1 } else { -1 } };
        let options =
            FindOptions::builder().sort(sort).limit(limit as i64).hint(Hint::Keys(by_place()));
        let (options, mut rows) = (options.build(), Vec::<Row>::new());
        for accounts in self.accounts.chunks(MERGED_ACCOUNTS_MAX) {
            let mut conditions = Scope { accounts, ..self.clone() }.conditions(span);
            conditions.extend(more.clone());
            rows.extend(self.reader.session.find_with(ROWS, conditions, options.clone())?);
            match order {
                Order::OldestFirst => rows.sort_by_key(|row| row.place),
                Order::NewestFirst => rows.sort_by_key(|row| std::cmp::Reverse(row.place)),
            }
            rows.truncate(limit);
        }
        Ok(rows)
    }

    /// Gives `visit` each row in order, until it breaks. `expected` is how many that is likely to
    /// take. Each batch is a query of its own, so a slow visitor keeps nothing open in MongoDB.
    pub fn walk<E: From<ArchiveError>>(
        &self,
        mut span: Span,
        order: Order,
        expected: usize,
        mut visit: impl FnMut(Row) -> Result<ControlFlow<()>, E>,
    ) -> Result<(), E> {
        let mut size = expected;
        loop {
            let rows = self.first(span, order, size, &Document::new())?;
            let is_last = rows.len() < size;
            for row in rows {
                span.pass(row.place, order);
                if self.accepts(&row) && visit(row)?.is_break() {
                    return Ok(());
                }
            }
            if is_last {
                return Ok(());
            }
            size = (2 * size).min(BATCH_ROWS);
        }
    }
}

/// Outside `$literal`, text that begins with `$` would be read as a field's name.
fn contains(text: impl Into<mongodb::bson::Bson>, part: &str) -> Document {
    doc! { "$gte": [{ "$indexOfBytes": [text.into(), { "$literal": part }] }, 0] }
}

/// True of all metadata that has `value` under any key, and of little else.
fn may_have(value: &str) -> Document {
    let spelt = match value.parse::<Decimal>() {
        // However a number is written, it has the same digits between its outer zeros.
        Ok(_) => {
            let digits =
                doc! { "$replaceAll": { "input": "$metadata", "find": ".", "replacement": "" } };
            contains(digits, value.replace(['-', '.'], "").trim_matches('0'))
        }
        Err(_) => contains("$metadata", value),
    };
    // An escape can spell any text in another way.
    doc! { "$or": [spelt, contains("$metadata", "\\")] }
}
