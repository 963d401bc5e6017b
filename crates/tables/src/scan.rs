//! Tells a table's rows from the totals, comments and damaged lines among and below them.
//!
//! The danger is a damaged row that passes for a note, so a line is a note only on evidence: a
//! total's label, a comment mark, a repeated title, or prose with no row after it.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::format::{Format, Records};
use crate::layout::{Layout, may_be_split};
use crate::limits::TRAILER_LINES_MAX;
use crate::record::Record;
use crate::value::time::DateFormat;
use crate::value::{amount, is_placeholder};
use crate::{Kind, TableError};

const TOTALS: &[&str] = &[
    "total",
    "totals",
    "subtotal",
    "sub-total",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "totale",
    "totaal",
    "opening balance",
    "closing balance",
    "end of statement",
    "end of report",
];
const TOTALS_IN_CHINESE: &[&str] = &[
    "合计",
    "总计",
    "小计",
    "合計",
    "總計",
    "总笔数",
    "总交易单数",
    "总金额",
    "期初余额",
    "期末余额",
];

const END_MARKS: &[&str] = &["t", "end", "eof", "trailer"];

pub(crate) enum Verdict {
    Row,
    Note,
    Bad(String),
}

pub(crate) struct Scan {
    records: Box<dyn Records>,
    pub layout: Arc<Layout>,
    pub dates: DateFormat,
    pub record: Record,
    time_column: Option<usize>,
    ahead: VecDeque<Record>,
    /// What waits in `ahead` is the rest of the file, and none of it is a row.
    in_trailer: bool,
}

impl Scan {
    pub fn new(records: Box<dyn Records>, layout: Arc<Layout>, dates: DateFormat) -> Self {
        let time_column = layout.columns_of(Kind::Time).next();
        let (record, ahead) = Default::default();
        Self { records, layout, dates, record, time_column, ahead, in_trailer: false }
    }

    pub fn restart(&self) -> Self {
        Self::new(self.records.restart(), self.layout.clone(), self.dates.clone())
    }

    pub fn position(&self) -> (u64, u64) {
        self.records.position()
    }

    /// Moves `record` on to the next line that says anything.
    #[inline]
    pub fn advance(&mut self) -> Result<Option<Verdict>, TableError> {
        loop {
            if let Some(record) = self.ahead.pop_front() {
                self.record = record;
            } else if !self.records.read_filled(&mut self.record)? {
                return Ok(None);
            }
            if self.record.line < self.layout.first_line {
                continue;
            }
            if let Some(fault) = self.record.fault.take() {
                return Ok(Some(Verdict::Bad(fault)));
            }
            // Most rows are known at a glance, by something like a date in its place.
            let like_a_date = |column| {
                matches!(self.record.cell(column).as_bytes(), [b'0'..=b'9', _, _, _, _, ..])
            };
            let ordinary = !self.in_trailer
                && self.time_column.is_some_and(like_a_date)
                && self.fits(&self.record);
            if !ordinary && self.layout.format != Format::JsonLines {
                if self.repeats_header() {
                    continue;
                }
                if self.in_trailer || self.is_note()? {
                    return Ok(Some(Verdict::Note));
                }
            }
            return Ok(Some(self.shifted().map_or(Verdict::Row, Verdict::Bad)));
        }
    }

    #[inline]
    fn fits(&self, record: &Record) -> bool {
        (self.layout.widths.0..=self.layout.widths.1).contains(&record.len())
    }

    /// Why the cells may not be under their headers.
    #[inline]
    fn shifted(&self) -> Option<String> {
        let (record, (fewest, most)) = (&self.record, self.layout.widths);
        if record.len() == fewest {
            return None;
        }
        let (count, header, format) = (record.len(), &self.layout.header, self.layout.format);
        match format {
            Format::JsonLines => return None,
            Format::FixedWidth => {
                return Some(
                    "is too short for the --column ranges, or one cuts a character".into(),
                );
            }
            Format::Delimited { .. } if count < fewest => {
                return Some(format!("has {count} of the table's {fewest} cells; is it cut off?"));
            }
            Format::Delimited { separator }
                if count > most || record.filled_width() > header.len() =>
            {
                return Some(format!(
                    "has {count} cells where the table has {fewest}; put quotes around a cell \
                     that holds {separator:?}"
                ));
            }
            _ => {}
        }
        // A spreadsheet that opens and saves a shifted row widens the whole table to suit it.
        let spills = header.len() > 0 && record.filled_width() > header.filled_width();
        let split = || self.layout.columns_of(Kind::Amount).any(|at| may_be_split(record, at));
        (spills && split()).then(|| {
            "has a cell past the last header, and an amount that may have been cut at its comma; \
             mend the amount, or give that column a header"
                .into()
        })
    }

    fn repeats_header(&self) -> bool {
        let (header, record) = (&self.layout.header, &self.record);
        let alike = |(a, b): (&str, &str)| a.eq_ignore_ascii_case(b);
        header.filled_width() == record.filled_width()
            && header.len() > 0
            && header.cells().zip(record.cells()).all(alike)
    }

    fn has_time(&self, record: &Record) -> bool {
        self.layout.columns_of(Kind::Time).any(|column| {
            let (text, origin) = record.get(column);
            self.dates.read(text, origin).conventions() != 0
        })
    }

    fn has_amount(&self, record: &Record) -> bool {
        self.layout.columns_of(Kind::Amount).any(|column| {
            let (text, origin) = record.get(column);
            amount::read(text, origin).conventions() != 0
        })
    }

    fn is_note(&mut self) -> Result<bool, TableError> {
        let (record, layout) = (&self.record, &self.layout);
        if self.has_time(record) {
            return Ok(false);
        }
        let (opening, dated) = (record.opening(), self.time_column.is_some());
        let (fits, has_amount) = (self.fits(record), self.has_amount(record));
        let is_filled = |&column: &usize| !is_placeholder(record.cell(column));
        let has_texts = fits && layout.columns_of(Kind::Text).filter(is_filled).count() > 1;
        // A customer may be called Total; a total has an amount, or little else.
        if is_total(opening, dated) && (has_amount || !has_texts || dated) {
            self.in_trailer = dated && self.no_row_follows()?;
            return Ok(true);
        }
        let fixed = layout.format == Format::FixedWidth;
        let first_word = if fixed { opening.split(' ').next().unwrap_or(opening) } else { opening };
        let end_mark = END_MARKS.iter().any(|mark| first_word.eq_ignore_ascii_case(mark));
        let shifted = record.len() > layout.widths.1;
        if !end_mark && (shifted || (fits && has_amount)) {
            return Ok(false);
        }
        let lone = record.filled().nth(1).is_none();
        if (is_comment(opening) && (lone || !fits || fixed)) || self.repeats_title() {
            return Ok(true);
        }
        // Where every cell is text, a name alone is a row.
        let typed = dated || layout.columns_of(Kind::Amount).next().is_some();
        let wordy = !opening.is_ascii() || !opening.contains(char::is_numeric);
        let prose = lone && !fixed && (opening.contains(' ') || (wordy && !record.unterminated));
        let labelled = opening.contains(": ") || opening.contains('：') || opening.ends_with(':');
        let plausible = !has_amount
            && !opening.starts_with(|first: char| first.is_ascii_digit())
            && (labelled || (prose && typed));
        let ends = end_mark && (dated || !fits);
        self.in_trailer = (ends || (plausible && !has_texts)) && self.no_row_follows()?;
        Ok(self.in_trailer)
    }

    fn repeats_title(&self) -> bool {
        let cells = || self.record.cells().take(self.record.filled_width());
        self.layout.preamble.iter().any(|line| line.cells.iter().eq(cells()))
    }

    /// Reads ahead to see whether the rest of the file is a trailer.
    fn no_row_follows(&mut self) -> Result<bool, TableError> {
        for index in 0..TRAILER_LINES_MAX {
            if index == self.ahead.len() {
                let mut record = Record::default();
                if !self.records.read_filled(&mut record)? {
                    return Ok(true);
                }
                self.ahead.push_back(record);
            }
            let record = &self.ahead[index];
            let is_row = match self.time_column {
                Some(column) => {
                    // A row whose date cannot be read must still be reported as a row.
                    let date = record.cell(column);
                    let misdated = date.contains(char::is_numeric) && !is_total(date, true);
                    self.has_time(record)
                        || (misdated && self.fits(record) && self.has_amount(record))
                }
                None => self.has_amount(record) || record.filled().nth(1).is_some(),
            };
            if is_row || record.fault.is_some() {
                break;
            }
        }
        Ok(false)
    }
}

/// With `loosely`, "Total fees" counts too, which only a missing date can tell from a name.
fn is_total(cell: &str, loosely: bool) -> bool {
    let cell = cell.trim_start_matches('#');
    let label = cell.split([':', '：', '(', '（']).next().unwrap_or(cell).trim();
    let first_word = label.split(' ').next().filter(|_| loosely).unwrap_or(label);
    let is =
        |total: &&str| label.eq_ignore_ascii_case(total) || first_word.eq_ignore_ascii_case(total);
    let in_chinese = |total: &&str| label.ends_with(total) || (loosely && label.starts_with(total));
    TOTALS.iter().any(is) || (!label.is_ascii() && TOTALS_IN_CHINESE.iter().any(in_chinese))
}

/// `#1001` is an order's number.
fn is_comment(cell: &str) -> bool {
    let mut rests = ["#", "//", "---", "===", "***"].iter().filter_map(|m| cell.strip_prefix(m));
    rests.any(|rest| !rest.starts_with(|first: char| first.is_ascii_digit()))
}
