//! One row, whose cells are read when they are asked for.

use model::{Decimal, Time};

use crate::error::quoted;
use crate::guard::is_digits;
use crate::record::Origin;
use crate::value::time::ORDERS;
use crate::value::{ANY, Conventions, Reading, amount};
use crate::{DecimalMark, Kind, RowError, Stamp, Table};

/// A row of a [`Table`]. A `role` is a position in the list that opened it. A value is None where
/// the cell is empty or the table has no such column.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub(crate) table: &'a Table,
}

impl<'a> Row<'a> {
    /// Where the row starts, as an editor or a spreadsheet shows it.
    #[inline]
    pub fn line(&self) -> u64 {
        self.table.scan.record.line
    }

    /// Any column's text, without padding and guards, and unchecked.
    #[inline]
    pub fn cell(&self, column: usize) -> &'a str {
        self.table.scan.record.cell(column)
    }

    /// A role's text, unchecked: right for a memo, where `1.23E+17` does no harm.
    #[inline]
    pub fn raw(&self, role: usize) -> &'a str {
        self.get(role).0
    }

    /// The key and text of each `--column meta.KEY=HEADER` that is filled.
    #[inline]
    pub fn meta(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let row = *self;
        let targets = self.table.wanted.0.iter().enumerate().skip(self.table.role_count);
        targets
            .map(move |(index, target)| (&target.name["meta.".len()..], row.raw(index)))
            .filter(|(_, text)| !text.is_empty())
    }

    /// An id or other text. It is an error if a spreadsheet has rounded it.
    #[inline(always)]
    pub fn text(&self, role: usize) -> Result<Option<&'a str>, RowError> {
        match self.get(role) {
            ("", _) => Ok(None),
            (_, Origin::Rounded) => Err(self.error(role, amount::ROUNDED)),
            (text, Origin::Typed) if has_exponent(text) => Err(self.error(role, amount::ROUNDED)),
            (_, Origin::Failed) => Err(self.error(role, "is a formula that failed")),
            (text, _) => Ok(Some(text)),
        }
    }

    /// An amount in major units, whether or not the file has minor ones.
    #[inline]
    pub fn amount(&self, role: usize) -> Result<Option<Decimal>, RowError> {
        let (text, origin) = self.get(role);
        if text.is_empty() {
            return Ok(None);
        }
        let given = self.table.decimal.map(|mark| match mark {
            DecimalMark::Point => amount::POINT,
            DecimalMark::Comma => amount::COMMA,
        });
        let value = self.settle(role, Kind::Amount, amount::read(text, origin), given)?;
        let (Some(minor), Some(decimals)) = (value, self.table.minor_units) else {
            return Ok(value);
        };
        let major = minor.to_amount(0).and_then(|minor| Decimal::new(minor.0, decimals));
        major.map(Some).map_err(|_| self.error(role, "is not whole, as --minor-units says it is"))
    }

    #[inline]
    pub fn time(&self, role: usize) -> Result<Option<Time>, RowError> {
        Ok(self.stamp(role)?.map(|stamp| stamp.time))
    }

    /// A time, with its day as written and whether it had a time of day.
    #[inline]
    pub fn stamp(&self, role: usize) -> Result<Option<Stamp>, RowError> {
        let ((text, origin), dates) = (self.get(role), &self.table.scan.dates);
        if text.is_empty() {
            return Ok(None);
        }
        let written = self.settle(role, Kind::Time, dates.read(text, origin), dates.given())?;
        let Some(written) = written else { return Ok(None) };
        written
            .in_zone(&self.table.zone)
            .map(Some)
            .ok_or_else(|| self.error(role, "is out of range"))
    }

    #[inline]
    pub fn required_text(&self, role: usize) -> Result<&'a str, RowError> {
        self.text(role)?.ok_or_else(|| self.missing(role))
    }

    #[inline]
    pub fn required_amount(&self, role: usize) -> Result<Decimal, RowError> {
        self.amount(role)?.ok_or_else(|| self.missing(role))
    }

    #[inline]
    pub fn required_time(&self, role: usize) -> Result<Time, RowError> {
        self.time(role)?.ok_or_else(|| self.missing(role))
    }

    /// An error that names the line, the role and its text, followed by `reason`.
    #[cold]
    pub fn error(&self, role: usize, reason: impl std::fmt::Display) -> RowError {
        let name = &self.table.wanted.0[role].name;
        RowError::new(self.line(), format!("{name} {} {reason}", quoted(self.raw(role))))
    }

    /// The error for a role that this row needs and lacks.
    #[cold]
    pub fn missing(&self, role: usize) -> RowError {
        RowError::new(self.line(), format!("{} is empty", self.table.wanted.0[role].name))
    }

    #[inline]
    fn get(&self, role: usize) -> (&'a str, Origin) {
        self.table.scan.record.get(self.table.column_of(role).unwrap_or(usize::MAX))
    }

    /// Picks the reading that the user, or else the column, calls for.
    #[inline]
    fn settle<T: Copy + PartialEq>(
        &self,
        role: usize,
        kind: Kind,
        reading: Reading<T>,
        given: Option<Conventions>,
    ) -> Result<Option<T>, RowError> {
        match reading {
            Reading::One(fits, value)
                if fits & given.unwrap_or(self.table.sampled[role].best) != 0 =>
            {
                Ok(Some(value))
            }
            Reading::Empty => Ok(None),
            Reading::Invalid(reason) => Err(self.error(role, reason)),
            _ => self.settle_by_file(role, kind, &reading, given).map(Some),
        }
    }

    fn settle_by_file<T: Copy + PartialEq>(
        &self,
        role: usize,
        kind: Kind,
        reading: &Reading<T>,
        given: Option<Conventions>,
    ) -> Result<T, RowError> {
        let (option, names): (_, &[&str]) = match kind {
            Kind::Time => ("--date-format", &ORDERS),
            _ => ("--decimal", &["point", "comma"]),
        };
        let allowed = match given {
            Some(given) => given,
            None => {
                let finding = self.table.surveyed(role).map_err(|error| {
                    self.error(role, format_args!("needs the rest of the file, but {error}"))
                })?;
                let in_doubt = !finding.unanimous && matches!(reading, Reading::Several(_));
                if in_doubt { ANY } else { finding.best }
            }
        };
        let possible = reading.conventions() & allowed;
        let value = |bit: usize| match reading {
            Reading::One(_, value) => Some(*value),
            Reading::Several(values) => values[bit],
            _ => None,
        };
        let bits = (0..names.len()).filter(|bit| possible >> bit & 1 == 1);
        let mut values = bits.clone().filter_map(value);
        match values.next() {
            Some(first) if values.all(|other| other == first) => Ok(first),
            Some(_) => {
                let choices: Vec<_> = bits.map(|bit| format!("{option} {}", names[bit])).collect();
                let reason =
                    format!("can be read in more than one way; give {}", choices.join(" or "));
                Err(RowError { ambiguous: true, ..self.error(role, reason) })
            }
            None if given.is_some() => Err(self.error(role, format_args!("does not fit {option}"))),
            None => Err(self.error(
                role,
                format_args!(
                    "is not written as the rest of its column is; mend it, or give {option}"
                ),
            )),
        }
    }
}

/// Whether the text is like `1.23E+17`, which is how a spreadsheet saves a long id.
#[inline]
fn has_exponent(text: &str) -> bool {
    matches!(text.as_bytes(), [b'1'..=b'9', b'.' | b',' | b'E', ..]) && ends_in_exponent(text)
}

#[cold]
fn ends_in_exponent(text: &str) -> bool {
    text.split_once("E+").is_some_and(|(mantissa, exponent)| {
        is_digits(exponent) && mantissa.get(2..).is_none_or(is_digits)
    })
}
