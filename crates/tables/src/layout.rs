//! Where the table starts and how wide it is, judged from the first records.

use std::cmp::Reverse;

use crate::format::lines::UNDECODABLE;
use crate::format::{Format, Records};
use crate::guard::is_digits;
use crate::header::Wanted;
use crate::limits::HEAD_LINES_MAX;
use crate::record::Record;
use crate::{Kind, Line, RowError, TableError};

pub(crate) struct Layout {
    pub format: Format,
    pub preamble: Vec<Line>,
    /// Empty if the file has none.
    pub header: Record,
    /// The first line that can be a row.
    pub first_line: u64,
    /// Each target's column.
    pub columns: Vec<Option<usize>>,
    pub kinds: Vec<Kind>,
    /// The fewest and most cells of a row, where a row of another width has been shifted.
    pub widths: (usize, usize),
}

/// The first records of a file, and the best guess at its header.
pub(crate) struct Head {
    skipped: Vec<Line>,
    records: Vec<Record>,
    header: Option<usize>,
    /// Higher is better: whether every column is there, how many are named, how regular rows are.
    pub score: (bool, usize, usize),
}

impl Head {
    pub fn read(from: &dyn Records, wanted: &Wanted, skip_lines: u64) -> Result<Self, TableError> {
        let (mut pass, mut record) = (from.restart(), Record::default());
        let (mut skipped, mut records) = (Vec::new(), Vec::new());
        while records.len() < HEAD_LINES_MAX && pass.read_filled(&mut record)? {
            if record.line <= skip_lines {
                skipped.push(record.to_line());
            } else {
                records.push(record.clone());
            }
        }
        let scored = records.iter().enumerate().map(|(index, record)| {
            let found = wanted.match_header(record);
            (found.complete, found.named, Reverse(index))
        });
        let (complete, named, Reverse(index)) = scored.max().unwrap_or_default();
        let width = commonest(records.iter().map(Record::len).filter(|&width| width > 1));
        let regular = records.iter().filter(|record| Some(record.len()) == width).count();
        let score = (complete, named, regular * width.unwrap_or(0).min(4));
        Ok(Self { skipped, records, header: (named > 0).then_some(index), score })
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn layout(self, format: Format, wanted: &Wanted) -> Result<Layout, TableError> {
        if self.is_empty() {
            return Err(TableError::Columns("the file is empty".into()));
        }
        let kinds: Vec<Kind> = wanted.0.iter().map(|target| target.kind).collect();
        let headless = wanted.by_position().and_then(|columns| {
            let (above, width) = self.without_header(format, &columns, &kinds);
            // A row that says "credit" is no header, though it names a role.
            let untyped = columns.iter().zip(&kinds).all(|(c, &k)| c.is_none() || k == Kind::Text);
            let on_top = self.header.is_some_and(|index| index < above.max(untyped.into()));
            let headed = self.score.0 && on_top && format != Format::FixedWidth;
            (!headed).then(|| (above, Record::default(), columns, (width, width)))
        });
        let (above, header, columns, widths) = match headless {
            Some(headless) => headless,
            None => {
                let widest = || {
                    let filled = |index: usize| self.records[index].filled().count();
                    (0..self.records.len()).min_by_key(|&index| Reverse(filled(index)))
                };
                let above = self.header.or_else(widest).unwrap_or(0);
                let header = self.records[above].clone();
                if let Some(fault) = &header.fault {
                    return Err(RowError::new(header.line, fault).into());
                }
                let columns = wanted.columns(&header)?;
                let amounts: Vec<usize> = of_kind(&columns, &kinds, Kind::Amount).collect();
                let width = row_width(&header, &self.records[above + 1..], &amounts);
                let widths = (header.filled_width(), width);
                (above, header, columns, widths)
            }
        };
        let mut preamble = self.skipped;
        for record in &self.records[..above] {
            // A title may hold any quotes, but bytes that are not text put the encoding in doubt.
            if let Some(fault) = &record.fault
                && record.cells().any(|cell| cell.contains(UNDECODABLE))
            {
                return Err(RowError::new(record.line, fault).into());
            }
            preamble.push(record.to_line());
        }
        let first_line = header.line.max(preamble.last().map_or(0, |line| line.number)) + 1;
        // A sheet's cells cannot shift, and it stores none after the last that is filled.
        let sheet = matches!(format, Format::Xlsx | Format::Xls);
        let widths = if sheet { (0, usize::MAX) } else { widths };
        Ok(Layout { format, preamble, header, first_line, columns, kinds, widths })
    }

    /// How many records lie above the rows of a table that has no header, and the rows' width.
    fn without_header(
        &self,
        format: Format,
        columns: &[Option<usize>],
        kinds: &[Kind],
    ) -> (usize, usize) {
        let needed = columns.iter().flatten().max().map_or(0, |last| last + 1);
        let widths = self.records.iter().map(Record::len).filter(|&width| width >= needed);
        let width = commonest(widths).unwrap_or(needed);
        let narrowest = if matches!(format, Format::Xlsx | Format::Xls) { 0 } else { width };
        let typed: Vec<usize> = (columns.iter().zip(kinds))
            .filter_map(|(column, &kind)| column.filter(|_| kind != Kind::Text))
            .collect();
        let is_row = |record: &Record| {
            let has_digit = |&column: &usize| record.cell(column).contains(char::is_numeric);
            // A short line that has every amount and date is a damaged row, not a title.
            let whole = !typed.is_empty() && typed.iter().all(has_digit) && record.len() >= needed;
            let wide =
                record.len() >= narrowest && (typed.is_empty() || typed.iter().any(has_digit));
            record.fault.is_some() || whole || wide
        };
        // With no row at all, the lines are reported one by one instead of passing for titles.
        let lone_title = usize::from(self.records.len() == 1);
        (self.records.iter().position(is_row).unwrap_or(lone_title), width)
    }
}

/// The width that most rows have. Some programs end each row with a separator, but not the header.
fn row_width(header: &Record, rows: &[Record], amounts: &[usize]) -> usize {
    let plausible = |row: &&Record| {
        let split = row.len() > header.len() && amounts.iter().any(|&at| may_be_split(row, at));
        row.len() >= header.filled_width() && row.filled_width() <= header.len() && !split
    };
    let widths = || rows.iter().filter(plausible).map(Record::len);
    let most =
        |width: &usize| widths().filter(|other| other == width).count() * 2 > widths().count();
    commonest(widths()).filter(most).unwrap_or(header.len())
}

/// On a tie, the smallest: the wider row is the one with a stray separator.
fn commonest(widths: impl Iterator<Item = usize>) -> Option<usize> {
    let mut widths: Vec<usize> = widths.collect();
    widths.sort_unstable();
    widths.chunk_by(|a, b| a == b).min_by_key(|run| Reverse(run.len())).map(|run| run[0])
}

/// Whether this cell and the next could be `1,234.50` or `12,50`, cut at a comma that had no quotes.
pub(crate) fn may_be_split(record: &Record, column: usize) -> bool {
    let (whole, next) = (record.cell(column), record.cell(column + 1));
    let digits = next.split('.').next().unwrap_or(next);
    whole.ends_with(|last: char| last.is_ascii_digit()) && is_digits(digits) && digits.len() <= 3
}

fn of_kind(columns: &[Option<usize>], kinds: &[Kind], kind: Kind) -> impl Iterator<Item = usize> {
    columns.iter().zip(kinds).filter_map(move |(column, &other)| column.filter(|_| other == kind))
}

impl Layout {
    pub fn columns_of(&self, kind: Kind) -> impl Iterator<Item = usize> {
        of_kind(&self.columns, &self.kinds, kind)
    }
}
