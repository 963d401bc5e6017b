//! A period's statement: for each balance, how it opened, every row in date order, how it closed.

use std::io::Write;

use ethnum::I256;
use model::Time;
use tables::{Cell, TableWriter};

use crate::balance::{from_supplied, imported_before, sum_before};
use crate::error::Result;
use crate::{Entry, History, ImportedBasis, Label, Order, Period, Query, Source, Sum, Track};

const HEADERS: [&str; 13] = [
    "line",
    "account",
    "asset",
    "source",
    "at",
    "amount",
    "balance",
    "memo",
    "counterparty",
    "kind",
    "id",
    "op",
    "sequence",
];

const FROM_ZERO: &str = "No imported row supplies a balance, so this one is counted from zero";
const GAP: &str = "The next row supplies a balance that the rows before it do not add up to";

impl History {
    /// Writes the statement in the query's format as the rows are read, and gives `out` back.
    pub fn statement<W: Write>(&self, out: W) -> Result<W> {
        write_statement(&self.query, &self.tracks()?, out)
    }
}

/// Writes a section for each of `tracks`, as its rows are read, and gives `out` back.
pub fn write_statement<W: Write>(query: &Query, tracks: &[impl Track], out: W) -> Result<W> {
    let mut table = TableWriter::new(out, query.format, &HEADERS, query.zone.clone())?;
    let period = query.filter.period;
    for track in tracks {
        let (balance, basis) = opening(track, period)?;
        Section { table: &mut table, label: track.label(), balance }.write(track, period, basis)?;
    }
    Ok(table.finish()?)
}

fn opening(track: &impl Track, period: Period) -> Result<(I256, Option<ImportedBasis>)> {
    if track.label().source == Source::Ledger {
        return Ok((sum_before(track, period.from)?, None));
    }
    let (balance, basis) = match from_supplied(track, period, Order::OldestFirst)? {
        Some(balance) => (balance, ImportedBasis::Supplied),
        None => imported_before(track, period.from)?,
    };
    Ok((balance, Some(basis)))
}

/// The lines of one account, asset and source.
struct Section<'a, W: Write> {
    table: &'a mut TableWriter<W>,
    label: Label<'a>,
    balance: I256,
}

impl<W: Write> Section<'_, W> {
    fn write(
        mut self,
        track: &impl Track,
        period: Period,
        basis: Option<ImportedBasis>,
    ) -> Result<()> {
        let edge = |time: Time| (Time::MIN..=Time::MAX).contains(&time).then_some(time);
        let note = if basis == Some(ImportedBasis::Sum) { FROM_ZERO } else { "" };
        self.line("opening", edge(period.from), None, &[Cell::Text(note)])?;
        track.visit(period, &mut |entry| self.entry(entry.at.into(), entry))?;
        self.line("closing", edge(period.to), None, &[])
    }

    fn entry(&mut self, at: Time, entry: &Entry) -> Result<()> {
        let amount = I256::new(entry.amount.amount.0);
        // The other system's figure stands, and a line for the difference keeps the column adding up.
        if let Some(supplied) = entry.balance.filter(|_| entry.source == Source::Imported) {
            let gap = supplied.amount.0 - amount - self.balance;
            if gap != 0 {
                self.line("gap", Some(at), Some(gap), &[Cell::Text(GAP)])?;
            }
        }
        self.line("entry", Some(at), Some(amount), &entry.cells())
    }

    /// Adds `amount` to the running balance and writes a line, which ends with `rest`.
    fn line(
        &mut self,
        name: &str,
        at: Option<Time>,
        amount: Option<I256>,
        rest: &[Cell<'_>],
    ) -> Result<()> {
        let label = self.label;
        self.balance += amount.unwrap_or_default();
        let (mut long_amount, mut long_balance) = Default::default();
        let sum = |minor_units| Sum { minor_units, scale: label.scale };
        let start = [
            Cell::Text(name),
            Cell::Text(label.account),
            Cell::Text(label.asset),
            Cell::Text(label.source.name()),
            at.map_or(Cell::Empty, Cell::Time),
            amount.map_or(Cell::Empty, |amount| cell(sum(amount), &mut long_amount)),
            cell(sum(self.balance), &mut long_balance),
        ];
        Ok(self.table.write_row(&[&start, rest].concat())?)
    }
}

fn cell(sum: Sum, buffer: &mut String) -> Cell<'_> {
    sum.to_money().map(Cell::Money).unwrap_or_else(|| {
        *buffer = sum.to_string();
        Cell::Text(buffer)
    })
}
