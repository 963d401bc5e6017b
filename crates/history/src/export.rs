//! Every entry of a query as a table. Unlike a statement, it takes any filter and adds up nothing.

use std::io::Write;
use std::ops::ControlFlow;

use serde_json::value::RawValue;
use tables::{Cell, TableWriter};

use crate::error::Result;
use crate::walk::Walk;
use crate::{Entry, History, LIMIT_MAX, Query};

const HEADERS: [&str; 15] = [
    "at",
    "account",
    "asset",
    "amount",
    "balance",
    "memo",
    "counterparty",
    "kind",
    "id",
    "op",
    "sequence",
    "source",
    "hold",
    "held",
    "metadata",
];

/// An export that is being written.
pub struct Export<W: Write>(TableWriter<W>);

impl<W: Write> Export<W> {
    pub fn new(query: &Query, out: W) -> Result<Self> {
        Ok(Self(TableWriter::new(out, query.format, &HEADERS, query.zone.clone())?))
    }

    pub fn push(&mut self, entry: &Entry) -> Result<ControlFlow<()>> {
        let [memo, counterparty, kind, id, op, sequence] = entry.cells();
        self.0.write_row(&[
            Cell::Time(entry.at.into()),
            Cell::Text(&entry.account),
            Cell::Text(&entry.asset),
            Cell::Money(entry.amount),
            entry.balance.map_or(Cell::Empty, Cell::Money),
            memo,
            counterparty,
            kind,
            id,
            op,
            sequence,
            Cell::Text(entry.source.name()),
            text(entry.hold.as_deref()),
            text(entry.held.then_some("true")),
            text(entry.metadata.as_deref().map(RawValue::get)),
        ])?;
        Ok(ControlFlow::Continue(()))
    }

    pub fn finish(self) -> Result<W> {
        Ok(self.0.finish()?)
    }
}

impl Entry {
    /// The columns from `memo` to `sequence`, which a statement has too.
    pub(crate) fn cells(&self) -> [Cell<'_>; 6] {
        [
            text(self.memo.as_deref()),
            text(self.counterparty.as_deref()),
            text(self.kind.as_deref()),
            Cell::Text(&self.id),
            Cell::Text(&self.op),
            Cell::Count(self.sequence.0),
        ]
    }
}

fn text(text: Option<&str>) -> Cell<'_> {
    text.map_or(Cell::Empty, Cell::Text)
}

impl History {
    /// Writes the entries in the query's order and format as they are read, and gives `out` back.
    pub fn export<W: Write>(&self, out: W) -> Result<W> {
        let (query, mut export) = (&self.query, Export::new(&self.query, out)?);
        Walk::new(self.scope(), query.order, None).read(
            LIMIT_MAX,
            |row, facts| query.filter.text.accepts(&facts.details).then(|| Entry::new(row, facts)),
            |_, entry| export.push(&entry),
        )?;
        export.finish()
    }
}
