//! Turns a statement file into entries, and checks them against the file's own totals.
//!
//! [`read`] unpacks archives, recognises the format from the content and calls back with each
//! booked entry. What cannot be read is an error. What can be read but does not add up is read,
//! and reported in the [`Summary`].

mod alipay;
mod archive;
mod bai2;
mod camt;
mod columns;
mod control;
mod entry;
mod lines;
mod mt940;
mod summary;
mod table;
mod wechat;
mod xml;

use std::fmt::Display;
use std::io::{self, Read};

use jiff::tz::TimeZone;
use model::DecimalError;
use tables::{Role, RowError, Source, Table, TableError, TableOptions, TextReader};

use crate::Profile;
pub(crate) use archive::for_each_file;
pub use entry::{Entry, When};
pub use summary::{Format, Summary};
pub(crate) use table::ROLES;

/// The bounds past which a file is refused. Those of tables are in [`tables::limits`].
pub mod limits {
    pub use super::archive::{ARCHIVE_DEPTH_MAX, INFLATED_BYTES_MAX, INFLATION_MAX, MEMBERS_MAX};
    pub use super::camt::PARTS_MAX;
    pub use super::lines::{FIELD_BYTES_MAX, LINE_BYTES_MAX};
    pub use super::xml::XML_DEPTH_MAX;
}

/// A format shows itself within so much text.
const HEAD_BYTES: u64 = 16 << 10;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot read the file: {0}")]
    Io(#[from] io::Error),
    #[error("the file is not a statement: {0}")]
    Unrecognised(String),
    #[error("line {line}: {cause}")]
    Line { line: u64, cause: String },
    #[error("the XML is damaged near byte {offset}: {cause}")]
    Xml { offset: u64, cause: String },
    #[error("{0}")]
    Camt(String),
    #[error(transparent)]
    Table(#[from] TableError),
    #[error("the archive cannot be unpacked: {0}")]
    Archive(String),
    #[error("{name}: {cause}")]
    Member { name: String, cause: Box<ReadError> },
    #[error("the file is past the limit of {max} {what}")]
    Limit { what: &'static str, max: u64 },
    #[error("an amount or a total {0}")]
    Amount(#[from] DecimalError),
    /// The callback's own error.
    #[error("{0}")]
    Stopped(Box<dyn std::error::Error + Send + Sync>),
}

impl ReadError {
    fn at(line: u64, cause: impl Display) -> Self {
        let mut cause = cause.to_string();
        // A cause quotes its field, which may be long.
        if cause.len() > 400 {
            cause.replace_range(
                cause.floor_char_boundary(200)..cause.floor_char_boundary(cause.len() - 150),
                "...",
            );
        }
        Self::Line { line, cause }
    }

    fn limit(what: &'static str, max: usize) -> Self {
        Self::Limit { what, max: max as u64 }
    }
}

impl From<RowError> for ReadError {
    fn from(error: RowError) -> Self {
        Self::Line { line: error.line, cause: error.reason }
    }
}

/// Where every format's reader delivers.
struct Output<'a> {
    profile: &'a Profile,
    zone: TimeZone,
    summary: Summary,
    /// Zero once every page of a paged message has come.
    pages_missing: i64,
    each: &'a mut dyn FnMut(&Entry) -> Result<(), ReadError>,
}

impl Output<'_> {
    fn emit(&mut self, entry: &mut Entry) -> Result<(), ReadError> {
        self.complete(entry);
        entry.parts.iter_mut().for_each(|part| self.complete(part));
        (self.each)(entry)
    }

    fn complete(&self, entry: &mut Entry) {
        if let Some(asset) = self.profile.asset.as_ref().filter(|_| entry.asset.is_empty()) {
            entry.asset.clone_from(asset);
        }
        if let Some(marker) =
            self.profile.account_after.as_deref().filter(|_| entry.account.is_empty())
        {
            entry.account.push_str(word_after(&entry.text, marker));
        }
    }
}

/// Nothing if the marker stands before different words, since either might be meant.
fn word_after<'a>(text: &'a str, marker: &str) -> &'a str {
    let mut words = text.split(marker).skip(1).map(|after| {
        let word =
            after.trim_start().split(|c: char| !c.is_alphanumeric() && !"-_.@".contains(c)).next();
        word.unwrap_or("").trim_end_matches('.')
    });
    words.next().filter(|first| words.all(|other| other == *first)).unwrap_or("")
}

/// Calls `each` with every booked entry of a file, in the file's order.
///
/// The totals are known only at the end, so act on no entry before this has returned.
pub fn read(
    source: &Source,
    profile: &Profile,
    mut each: impl FnMut(&Entry) -> Result<(), ReadError>,
) -> Result<Summary, ReadError> {
    let mut out = Output {
        profile,
        zone: profile.table.zone()?,
        summary: Summary::default(),
        pages_missing: 0,
        each: &mut each,
    };
    let mut format = None;
    for_each_file(source, &mut |file| {
        read_file(file, &mut out)?;
        if format.replace(out.summary.format).is_some_and(|earlier| earlier != out.summary.format) {
            return Err(ReadError::Archive(
                "it mixes formats, which may hold the same entries twice".into(),
            ));
        }
        Ok(())
    })?;
    if format.is_none() {
        return Err(ReadError::Unrecognised("the archive holds no file to read".into()));
    }
    out.summary.partial |= out.pages_missing != 0;
    Ok(out.summary)
}

fn read_file(source: &Source, out: &mut Output) -> Result<(), ReadError> {
    let options = &out.profile.table;
    let text = || TextReader::new(source, options);
    match Reader::of(source, options)? {
        Reader::Camt => camt::read(text()?, out),
        Reader::Bai2 => bai2::read(text()?, out),
        Reader::Mt940 => mt940::read(text()?, out),
        Reader::Wechat => wechat::read(source, out),
        Reader::AlipayAccount => alipay::read_account(source, out),
        Reader::AlipayTrades => alipay::read_trades(source, out),
        Reader::Table => table::read(source, out),
    }
}

/// The reader that a file's content asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reader {
    Camt,
    Bai2,
    Mt940,
    Wechat,
    AlipayAccount,
    AlipayTrades,
    Table,
}

impl Reader {
    pub(crate) fn of(source: &Source, options: &TableOptions) -> Result<Self, ReadError> {
        let mut head = Vec::new();
        // A workbook is not text. Whatever else fails here fails again later, with its line.
        _ = TextReader::new(source, options)?.take(HEAD_BYTES).read_to_end(&mut head);
        let head = String::from_utf8_lossy(&head);
        if head.trim_start().starts_with('<') && !head.to_ascii_lowercase().contains("<table") {
            return Ok(Self::Camt);
        } else if bai2::recognises(&head) {
            return Ok(Self::Bai2);
        } else if mt940::recognises(&head) {
            return Ok(Self::Mt940);
        }
        const SIGNS: [Role; 5] = [
            Role::text("微信订单号", &[]),
            Role::text("交易状态", &[]),
            Role::text("支付宝交易号", &[]),
            Role::text("业务类型", &[]),
            Role::text("账务流水号", &[]),
        ];
        let probe =
            Table::open(source, &SIGNS, &TableOptions { columns: Vec::new(), ..options.clone() });
        Ok(match [0, 1, 2, 3, 4].map(|sign| probe.as_ref().is_ok_and(|table| table.has(sign))) {
            [true, true, ..] => Self::Wechat,
            [_, _, _, _, true] => Self::AlipayAccount,
            [_, _, true, true, _] => Self::AlipayTrades,
            _ => Self::Table,
        })
    }
}
