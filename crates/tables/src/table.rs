//! An open table.

use std::sync::{Arc, OnceLock};

use jiff::tz::TimeZone;
use model::SCALE_MAX;

use crate::convention::{Finding, SAMPLE_ROWS, survey};
use crate::header::{Wanted, key};
use crate::scan::{Scan, Verdict};
use crate::value::time::DateFormat;
use crate::{DecimalMark, Format, Line, Role, Row, RowError, Source, TableError, TableOptions};

/// One line below the header. Only blank lines and repeats of the header are passed over.
pub enum Item<'a> {
    Row(Row<'a>),
    /// A line that could not be cut into the table's cells.
    Bad(RowError),
    /// A total, a comment or a line of the trailer.
    Note(Line),
}

/// How far reading has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub read_bytes: u64,
    pub total_bytes: u64,
}

/// A table whose header has been found.
pub struct Table {
    pub(crate) scan: Scan,
    pub(crate) wanted: Wanted,
    pub(crate) role_count: usize,
    pub(crate) zone: TimeZone,
    pub(crate) decimal: Option<DecimalMark>,
    pub(crate) minor_units: Option<u8>,
    pub(crate) sampled: Vec<Finding>,
    surveyed: OnceLock<Result<Vec<Finding>, String>>,
    headers: Vec<String>,
    size_bytes: u64,
}

impl Table {
    /// Recognises the format and finds the columns. A file that lacks a required one gives
    /// [`TableError::Columns`], and the same source can be opened again with other roles.
    pub fn open(
        source: &Source,
        roles: &[Role],
        options: &TableOptions,
    ) -> Result<Self, TableError> {
        let wanted = Wanted::new(roles, options)?;
        let dates = DateFormat::parse(options.date_format.as_deref())?;
        let zone = options.zone()?;
        if options.minor_units.is_some_and(|decimals| decimals > SCALE_MAX) {
            let reason = format!("give the count of decimals, up to {SCALE_MAX}: 2 for cents");
            return Err(TableError::option("--minor-units", reason));
        }
        let (records, layout) = crate::open::open(source, &wanted, options)?;
        let headers = layout.header.cells().map(str::to_owned).collect();
        let scan = Scan::new(records, Arc::new(layout), dates);
        Ok(Self {
            sampled: survey(&scan, SAMPLE_ROWS)?,
            surveyed: OnceLock::new(),
            scan,
            wanted,
            role_count: roles.len(),
            zone,
            decimal: options.decimal,
            minor_units: options.minor_units,
            headers,
            size_bytes: source.size_bytes(),
        })
    }

    /// None at the end. An error here is the file's, and nothing more can be read.
    #[inline]
    pub fn next_item(&mut self) -> Result<Option<Item<'_>>, TableError> {
        Ok(self.scan.advance()?.map(|verdict| match verdict {
            Verdict::Row => Item::Row(Row { table: self }),
            Verdict::Note => Item::Note(self.scan.record.to_line()),
            Verdict::Bad(reason) => Item::Bad(RowError::new(self.scan.record.line, reason)),
        }))
    }

    /// The cells of the last item, for a caller that knows a trailer which passed for a bad row.
    pub fn last_line(&self) -> Line {
        self.scan.record.to_line()
    }

    pub fn format(&self) -> Format {
        self.scan.layout.format
    }

    /// The lines above the header, or above the first row where there is no header.
    pub fn preamble(&self) -> &[Line] {
        &self.scan.layout.preamble
    }

    /// Every column's header. Empty if the file has none.
    pub fn headers(&self) -> &[String] {
        &self.headers
    }

    /// The column that plays a role, counted from 0.
    #[inline]
    pub fn column_of(&self, role: usize) -> Option<usize> {
        self.scan.layout.columns[role]
    }

    pub fn has(&self, role: usize) -> bool {
        self.column_of(role).is_some()
    }

    /// The first column with this header, matched as aliases are. For [`Row::cell`].
    pub fn column(&self, header: &str) -> Option<usize> {
        let wanted = key(header);
        self.headers.iter().position(|header| key(header) == wanted)
    }

    /// The columns that play no role and are no metadata, with their headers.
    pub fn unmapped(&self) -> impl Iterator<Item = (usize, &str)> {
        let mapped = &self.scan.layout.columns;
        let all = self.headers.iter().map(String::as_str).enumerate();
        all.filter(|(column, header)| !header.is_empty() && !mapped.contains(&Some(*column)))
    }

    /// For a workbook, the share of the rows that has been read, applied to the file's size.
    pub fn progress(&self) -> Progress {
        let (passed, all) = self.scan.position();
        let share =
            u128::from(passed.min(all)) * u128::from(self.size_bytes) / u128::from(all.max(1));
        Progress { read_bytes: share as u64, total_bytes: self.size_bytes }
    }

    /// What the whole file says of a role's column.
    pub(crate) fn surveyed(&self, role: usize) -> Result<Finding, &str> {
        let whole = || survey(&self.scan, u64::MAX).map_err(|error| error.to_string());
        self.surveyed.get_or_init(whole).as_ref().map(|all| all[role]).map_err(String::as_str)
    }
}
