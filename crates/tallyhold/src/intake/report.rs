//! What came of a file's rows.

use std::fmt::{Display, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use tables::{Item, Row, RowError, Table};

use super::Outcome;
use crate::output::{Output, printable};

/// More notes than this are counted and not shown.
const NOTES_MAX: usize = 200;

/// Something about one line of a file.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Remark {
    /// Left out for the file that the command was given first.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    line: u64,
    text: String,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub new: u64,
    /// What the ledger had already.
    pub unchanged: u64,
    pub attachments: u64,
    bad: Vec<Remark>,
    /// Lines that are not rows: titles, totals and comments.
    notes: Vec<Remark>,
    notes_left_out: u64,
    /// Why the work was not finished.
    stopped: Option<String>,
    #[serde(skip)]
    bad_max: Option<usize>,
}

impl Report {
    /// One that stops the work once more than `bad_max` rows are bad.
    pub fn with_limit(bad_max: usize) -> Self {
        Self { bad_max: Some(bad_max), ..Self::default() }
    }

    /// Lists a bad row. An error means that the work should stop.
    pub fn reject(&mut self, file: Option<&Path>, line: u64, reason: impl Display) -> Result<()> {
        self.bad.push(Remark::new(file, line, reason));
        if let Some(limit) = self.bad_max {
            ensure!(
                self.bad.len() <= limit,
                "over {limit} rows are bad; mend them, or raise --max-bad"
            );
        }
        Ok(())
    }

    /// Like [`Report::reject`], but stops at a value that could be read in two ways.
    pub fn reject_row(&mut self, file: Option<&Path>, error: RowError) -> Result<()> {
        if error.ambiguous {
            bail!("{}", Remark::new(file, error.line, error.reason));
        }
        self.reject(file, error.line, error.reason)
    }

    pub fn note(&mut self, file: Option<&Path>, line: &tables::Line) {
        if self.notes.len() == NOTES_MAX {
            self.notes_left_out += 1;
            return;
        }
        let cells: Vec<_> =
            line.cells.iter().map(|cell| &**cell).filter(|it| !it.is_empty()).collect();
        self.notes.push(Remark::new(file, line.number, cells.join(" | ")));
    }

    /// Counts the outcome of the row at `line`, and returns whether the ledger now has that row.
    #[inline]
    pub fn count(&mut self, line: u64, outcome: Outcome) -> Result<bool> {
        match outcome {
            Outcome::New => self.new += 1,
            Outcome::Before => self.unchanged += 1,
            Outcome::Refused { code, message } => {
                return self.reject(None, line, format_args!("{message} ({code})")).map(|()| false);
            }
        }
        Ok(true)
    }

    /// Hands each row of `table` to `take`, lists the other lines, and returns how many were bad.
    /// What looks like a total is bad if it fills the column for `row_role`, as rows do.
    pub fn read(
        &mut self,
        file: Option<&Path>,
        table: &mut Table,
        row_role: Option<usize>,
        mut take: impl FnMut(&Row<'_>) -> Result<(), RowError>,
    ) -> Result<usize> {
        let bad_before = self.bad.len();
        let column = row_role.and_then(|role| table.column_of(role));
        let may_be_row = |line: &tables::Line| {
            column.and_then(|column| line.cells.get(column)).is_some_and(|cell| !cell.is_empty())
                && line.cells.iter().filter(|cell| !cell.is_empty()).count() > 2
        };
        table.preamble().iter().for_each(|line| self.note(file, line));
        while let Some(item) = table.next_item()? {
            match item {
                Item::Row(row) => take(&row).or_else(|error| self.reject_row(file, error))?,
                Item::Bad(error) => self.reject_row(file, error)?,
                Item::Note(line) if may_be_row(&line) => {
                    let reason = "could be a total or an account; remove the line, or if it is an \
                                  account, make another column the first";
                    self.reject(file, line.number, reason)?;
                }
                Item::Note(line) => self.note(file, &line),
            }
        }
        Ok(self.bad.len() - bad_before)
    }

    /// Prints the report. `ending` is whether the work was finished, and `things` is what was counted.
    pub fn finish(mut self, ending: Result<()>, things: &str, output: Output) -> Result<ExitCode> {
        self.bad.sort();
        self.stopped = ending.as_ref().err().map(|error| format!("{error:#}"));
        output.print(&self, || self.text(things))?;
        if let Some(why) = &self.stopped {
            bail!("{}. Running it again is safe: nothing is added twice", printable(why));
        }
        Ok(if self.bad.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn text(&self, things: &str) -> String {
        let notes = self.notes.iter().map(|note| format!("not a row: {note}\n"));
        let more = (self.notes_left_out > 0).then(|| format!("and {} more\n", self.notes_left_out));
        let bad = self.bad.iter().map(|bad| format!("bad: {bad}\n"));
        let mut text: String = notes.chain(more).chain(bad).collect();
        let Self { new, unchanged, attachments, bad, .. } = self;
        text += &format!("{things}: {new} new, {unchanged} there before; bad lines: {}", bad.len());
        if *attachments > 0 {
            write!(text, "; files attached: {attachments}").expect("a string can always grow");
        }
        text
    }
}

impl Remark {
    fn new(file: Option<&Path>, line: u64, text: impl Display) -> Self {
        Self { file: file.map(|file| file.display().to_string()), line, text: text.to_string() }
    }
}

impl Display for Remark {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(file) = &self.file {
            write!(out, "{}, ", printable(file))?;
        }
        write!(out, "line {}: {}", self.line, printable(&self.text))
    }
}
