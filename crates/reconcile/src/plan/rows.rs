//! The table of a run: every line and posting with its outcome.
//!
//! A run that is kept saves its rows once, packed, and each download turns them into CSV or xlsx.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use jiff::tz::TimeZone;
use model::{Amount, Money, Time};
use serde::{Deserialize, Serialize};
use tables::{Cell, OutputFormat, TableWriter, WriteError};

use super::index::NONE;
use super::{Outcome, Plan, Side};

const HEADERS: [&str; 11] = [
    "side",
    "outcome",
    "reference",
    "account",
    "asset",
    "amount",
    "at",
    "line",
    "sequence",
    "case",
    "text",
];

/// Its serde form is the saved one, so its fields keep their order.
#[derive(Serialize, Deserialize)]
struct Row<'a> {
    side: &'a str,
    outcome: &'a str,
    reference: &'a str,
    account: &'a str,
    asset: &'a str,
    amount: (Amount, u8),
    at: Time,
    line: Option<u64>,
    sequence: Option<u64>,
    case: &'a str,
    text: &'a str,
}

impl Row<'_> {
    fn write_to<W: Write>(&self, table: &mut TableWriter<W>) -> Result<(), WriteError> {
        table.write_row(&[
            Cell::Text(self.side),
            Cell::Text(self.outcome),
            Cell::Text(self.reference),
            Cell::Text(self.account),
            Cell::Text(self.asset),
            Cell::Money(self.amount.0.at_scale(self.amount.1)),
            Cell::Time(self.at),
            self.line.map_or(Cell::Empty, Cell::Count),
            self.sequence.map_or(Cell::Empty, Cell::Count),
            Cell::Text(self.case),
            Cell::Text(self.text),
        ])
    }
}

impl Plan {
    /// Writes every line and posting with its outcome. The amounts of each side add up to its
    /// total, and a matched line names its posting.
    pub fn write_table<W: Write>(&self, out: W, format: OutputFormat) -> Result<W, WriteError> {
        let mut table = TableWriter::new(out, format, &HEADERS, self.sides.calendar.zone.clone())?;
        self.try_each_row(|row| row.write_to(&mut table))?;
        table.finish()
    }

    /// Saves what [`write_saved_table`] needs to write the same table later.
    pub fn save_rows(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(1 << 16, GzEncoder::new(out, Compression::fast()));
        let mut bytes = Vec::new();
        self.try_each_row(|row| {
            bytes.clear();
            model::encode(row, &mut bytes);
            out.write_all(&(bytes.len() as u32).to_le_bytes())?;
            out.write_all(&bytes)
        })?;
        out.into_inner()?.finish()?.flush()
    }

    fn try_each_row<E>(&self, mut each: impl FnMut(&Row) -> Result<(), E>) -> Result<(), E> {
        let (mut of_lines, mut of_postings) = (BTreeMap::new(), BTreeMap::new());
        for finding in &self.verdicts.findings {
            let message = finding.message.as_str();
            of_lines.extend(finding.line.map(|line| (line, message)));
            of_postings.extend(finding.postings.iter().map(|posting| (*posting, message)));
        }
        let parts = |Money { amount, scale }| (amount, scale);
        for (index, outcome) in (0..).zip(&self.verdicts.lines) {
            let (line, partner) =
                (self.sides.theirs.get(index), self.verdicts.partners[index as usize]);
            each(&Row {
                side: Side::Bank.label(),
                outcome: outcome.map_or("", Outcome::label),
                reference: line.reference,
                account: line.account,
                asset: line.asset,
                amount: parts(self.shown(line.amount, line.asset)),
                at: self.sides.calendar.time_of(line.when),
                line: Some(line.number.into()),
                sequence: (partner != NONE).then(|| self.ours.rows[partner as usize].sequence),
                case: of_lines.get(&index).unwrap_or(&""),
                text: line.text(),
            })?;
        }
        for (number, outcome) in (0..).zip(&self.verdicts.postings) {
            let Some(outcome) = outcome else { continue };
            let posting = self.ours.get(number);
            each(&Row {
                side: self.side_of(posting.at).label(),
                outcome: outcome.label(),
                reference: posting.name.text(),
                account: posting.account,
                asset: posting.asset,
                amount: parts(self.shown(posting.amount, posting.asset)),
                at: posting.at,
                line: None,
                sequence: Some(posting.sequence),
                case: of_postings.get(&number).unwrap_or(&""),
                text: "",
            })?;
        }
        Ok(())
    }
}

/// The table of what [`Plan::save_rows`] wrote, with its times in `zone`.
pub fn write_saved_table<W: Write>(
    saved: impl Read,
    out: W,
    format: OutputFormat,
    zone: TimeZone,
) -> Result<W, WriteError> {
    let mut table = TableWriter::new(out, format, &HEADERS, zone)?;
    let (mut saved, mut bytes) = (BufReader::new(GzDecoder::new(saved)), Vec::new());
    while !saved.fill_buf()?.is_empty() {
        let mut length = [0; 4];
        saved.read_exact(&mut length)?;
        bytes.clear();
        saved.by_ref().take(u32::from_le_bytes(length).into()).read_to_end(&mut bytes)?;
        postcard::from_bytes::<Row>(&bytes).map_err(io::Error::other)?.write_to(&mut table)?;
    }
    table.finish()
}
