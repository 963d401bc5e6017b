//! Tells a table's rows from the totals, comments and damaged lines among and below them.
//!
//! The danger is a damaged row that passes for a note, so a line is a note only on evidence: a
//! total's label, a comment mark, a repeated title, or prose with no row after it.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::format::{Format, Records};
use crate::guard::is_digits;
use crate::header::key;
use crate::layout::Layout;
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
            let starts_with_digit = |column| {
                self.record.cell(column).as_bytes().first().is_some_and(u8::is_ascii_digit)
            };
            let ordinary = !self.in_trailer
                && self.time_column.is_some_and(starts_with_digit)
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
        let count = record.len();
        let Format::Delimited { separator } = self.layout.format else {
            let reason = "is too short for the --column ranges, or one of them cuts a character";
            return (count < fewest).then(|| reason.into());
        };
        if count < fewest {
            return Some(format!("has {count} of the table's {fewest} cells; is it cut off?"));
        }
        // Where rows end in a separator, the count cannot show that 1,234.50 fell into two cells.
        let split_amount = |column: usize| {
            let (next, whole) =
                (record.cell(column + 1), record.cell(column).trim_start_matches('-'));
            let digits = next.split('.').next().unwrap_or(next);
            is_digits(whole) && is_digits(digits) && matches!(digits.len(), 2 | 3)
        };
        let header_width = self.layout.header.len();
        let spills = count > header_width
            && (record.filled_width() > header_width
                || (separator == ',' && self.layout.columns_of(Kind::Amount).any(split_amount)));
        (count > most || spills).then(|| {
            format!(
                "has {count} cells where the table has {fewest}; put quotes around a cell that \
                 holds {separator:?}"
            )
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
        let record = &self.record;
        let opening = record.opening();
        if self.has_time(record) {
            return Ok(false);
        }
        let has_amount = self.has_amount(record);
        let is_filled = |&column: &usize| !is_placeholder(record.cell(column));
        let texts = self.layout.columns_of(Kind::Text).filter(is_filled).count();
        let like_a_row = self.fits(record) && texts > 1;
        // A customer may be called Total; a total has an amount, or little else.
        if is_total(opening) && (has_amount || !like_a_row || self.time_column.is_some()) {
            self.in_trailer = self.time_column.is_some() && self.no_row_follows()?;
            return Ok(true);
        }
        let untyped = self.layout.kinds.iter().zip(&self.layout.columns);
        let untyped = untyped.into_iter().all(|(&kind, c)| kind == Kind::Text || c.is_none());
        let lone = record.filled().nth(1).is_none();
        if self.fits(record) && (has_amount || (untyped && (!lone || self.layout.widths.0 == 1))) {
            return Ok(false);
        }
        let marked = ["#", "//", "---", "===", "***"].iter().any(|mark| opening.starts_with(mark));
        if marked && !has_amount && (lone || !self.fits(record)) || self.repeats_title() {
            return Ok(true);
        }
        let prose = opening.contains([':', '：']) || (opening.contains(' ') && lone);
        let label = !opening.contains(char::is_numeric) && !record.unterminated && !has_amount;
        let end_mark = ["t", "end", "eof", "trailer"].contains(&key(opening).as_str());
        let plausible = end_mark || (prose && !has_amount) || (label && lone && !untyped);
        self.in_trailer = plausible && !like_a_row && self.no_row_follows()?;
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
                Some(_) => self.has_time(record),
                None => self.has_amount(record) || record.filled().nth(1).is_some(),
            };
            if is_row || record.fault.is_some() {
                break;
            }
        }
        Ok(false)
    }
}

fn is_total(cell: &str) -> bool {
    let label = cell.trim_start_matches('#').split([':', '：', '(', '（']).next().unwrap_or(cell);
    let label = label.trim();
    TOTALS.iter().any(|total| label.eq_ignore_ascii_case(total))
        || (!label.is_ascii() && TOTALS_IN_CHINESE.iter().any(|total| label.ends_with(total)))
}
