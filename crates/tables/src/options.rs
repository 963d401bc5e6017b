//! What the user says about a file, on the command line or in a saved profile.

use encoding_rs::Encoding;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::TableError;
use crate::error::quoted;

// Not a doc comment, which clap would show as the description of every command that uses this.
#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TableOptions {
    /// Which column holds a role, or meta.KEY: a header, a column number from 1, or for fixed
    /// width a range of characters (10-21) or bytes (bytes:10-21)
    #[arg(long = "column", value_name = "ROLE=HEADER")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,

    /// How dates are written: dmy, mdy, ymd, unix, unix-ms, or a pattern such as "%d.%m.%Y %H:%M"
    #[arg(long, value_name = "FORMAT")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date_format: Option<String>,

    /// The time zone of times that carry no offset, such as Asia/Shanghai or +08:00
    #[arg(long, value_name = "ZONE")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timezone: Option<String>,

    /// The text encoding, such as utf-8, gbk or windows-1252 [default: detected]
    #[arg(long, value_name = "NAME")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,

    /// The character between cells, or "tab" [default: detected]
    #[arg(long, value_name = "CHARACTER")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub separator: Option<String>,

    /// The decimal mark of amounts [default: detected]
    #[arg(long, value_name = "MARK")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal: Option<DecimalMark>,

    /// Amounts are whole minor units with this many implied decimals: 2 for cents or fen
    #[arg(long, value_name = "DECIMALS")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minor_units: Option<u8>,

    /// The sheet of a workbook, by name or number from 1 [default: the one with the columns]
    #[arg(long, value_name = "SHEET")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,

    /// Lines at the top that are not part of the table [default: detected]
    #[arg(long, value_name = "COUNT")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip_lines: Option<u16>,
}

/// The mark between an amount's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DecimalMark {
    #[value(alias = ".")]
    #[serde(alias = ".")]
    Point,
    #[value(alias = ",")]
    #[serde(alias = ",")]
    Comma,
}

impl TableOptions {
    /// These options, with `profile` supplying whatever they leave out, role by role.
    pub fn or(mut self, profile: Self) -> Self {
        let role = |column: &str| column.split('=').next().map(|role| role.trim().to_owned());
        let given: Vec<_> = self.columns.iter().map(|column| role(column)).collect();
        self.columns.extend(profile.columns.into_iter().filter(|c| !given.contains(&role(c))));
        Self {
            columns: self.columns,
            date_format: self.date_format.or(profile.date_format),
            timezone: self.timezone.or(profile.timezone),
            encoding: self.encoding.or(profile.encoding),
            separator: self.separator.or(profile.separator),
            decimal: self.decimal.or(profile.decimal),
            minor_units: self.minor_units.or(profile.minor_units),
            sheet: self.sheet.or(profile.sheet),
            skip_lines: self.skip_lines.or(profile.skip_lines),
        }
    }

    /// The zone of `--timezone`, or UTC.
    pub fn zone(&self) -> Result<TimeZone, TableError> {
        let Some(name) = &self.timezone else { return Ok(TimeZone::UTC) };
        jiff::fmt::temporal::DateTimeParser::new()
            .parse_time_zone(name)
            .map_err(|error| TableError::option("--timezone", error))
    }

    pub(crate) fn text_encoding(&self) -> Result<Option<&'static Encoding>, TableError> {
        let Some(label) = &self.encoding else { return Ok(None) };
        let unknown = || format!("{} is not an encoding; try utf-8, gbk or cp1252", quoted(label));
        Encoding::for_label_no_replacement(label.as_bytes())
            .map(Some)
            .ok_or_else(|| TableError::option("--encoding", unknown()))
    }

    pub(crate) fn separator_byte(&self) -> Result<Option<u8>, TableError> {
        match self.separator.as_deref().map(str::as_bytes) {
            None => Ok(None),
            Some(b"tab" | b"\\t") => Ok(Some(b'\t')),
            Some(&[byte]) if !b"\"\r\n".contains(&byte) => Ok(Some(byte)),
            Some(_) => Err(TableError::option("--separator", "give one ASCII character, or tab")),
        }
    }
}
