//! Writes tables that a spreadsheet opens without changing a value or running a formula.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, Write};

use jiff::tz::TimeZone;
use model::{Decimal, Money, SCALE_MAX, Time};
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook, XlsxError};
use serde::{Deserialize, Serialize};

use crate::format::workbook::{FLOAT_DIGITS, SHEET_ROWS_MAX};
use crate::guard;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OutputFormat {
    Csv,
    Xlsx,
}

impl OutputFormat {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Csv => "text/csv; charset=utf-8",
            Self::Xlsx => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        }
    }
}

/// A value to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell<'a> {
    Empty,
    Text(&'a str),
    Money(Money),
    Decimal(Decimal),
    Time(Time),
    Count(u64),
}

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("cannot write the table: {0}")]
    Io(#[from] io::Error),
    #[error("cannot write the table: {0}")]
    Csv(#[from] csv::Error),
    #[error("cannot write the workbook: {0}")]
    Xlsx(#[from] XlsxError),
    #[error("a row has {cells} cells, but the table has {columns} columns")]
    TooWide { cells: usize, columns: usize },
}

/// Writes rows one at a time, in constant memory. The file is whole only after [`Self::finish`].
pub struct TableWriter<W: Write> {
    output: Output<W>,
    headers: Vec<String>,
    zone: TimeZone,
    text: String,
}

enum Output<W: Write> {
    Csv(Box<csv::Writer<W>>),
    Xlsx(Box<Sheets>, W),
}

impl<W: Write> TableWriter<W> {
    /// Times are shown in `zone`.
    pub fn new(
        mut out: W,
        format: OutputFormat,
        headers: &[&str],
        zone: TimeZone,
    ) -> Result<Self, WriteError> {
        let headers: Vec<String> = headers.iter().map(|&header| header.into()).collect();
        let output = match format {
            OutputFormat::Csv => {
                // Without the mark, Excel reads the file in the system's legacy encoding.
                out.write_all("\u{feff}".as_bytes())?;
                let mut csv =
                    csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(out);
                csv.write_record(headers.iter().map(|header| guard::for_csv(header).into_owned()))?;
                Output::Csv(Box::new(csv))
            }
            OutputFormat::Xlsx => Output::Xlsx(Box::new(Sheets::new(&headers)?), out),
        };
        Ok(Self { output, headers, zone, text: String::new() })
    }

    /// A row with fewer cells than there are headers ends in empty ones.
    pub fn write_row(&mut self, cells: &[Cell<'_>]) -> Result<(), WriteError> {
        let columns = self.headers.len();
        if cells.len() > columns {
            return Err(WriteError::TooWide { cells: cells.len(), columns });
        }
        match &mut self.output {
            Output::Csv(csv) => {
                for &cell in cells.iter().chain(std::iter::repeat(&Cell::Empty)).take(columns) {
                    let text = spell(cell, &self.zone, &mut self.text);
                    csv.write_field(csv_field(cell, text).as_bytes())?;
                }
                csv.write_record(None::<&[u8]>)?;
            }
            Output::Xlsx(sheets, _) => {
                if sheets.row == SHEET_ROWS_MAX {
                    sheets.add_sheet(&self.headers)?;
                }
                for (column, &cell) in (0..).zip(cells) {
                    sheets.write(
                        column,
                        cell,
                        spell(cell, &self.zone, &mut self.text),
                        &self.zone,
                    )?;
                }
                sheets.row += 1;
            }
        }
        Ok(())
    }

    /// Completes and flushes the file. A workbook's rows wait in temporary files until now.
    pub fn finish(self) -> Result<W, WriteError> {
        match self.output {
            Output::Csv(csv) => Ok(csv.into_inner().map_err(|error| error.into_error())?),
            Output::Xlsx(mut sheets, mut out) => {
                // The library wants a writer that can be sent to a thread, which `out` need not be.
                let mut file = tempfile::tempfile()?;
                sheets.book.use_zip_large_file(sheets.count > 1).save_to_writer(&mut file)?;
                io::Seek::rewind(&mut file)?;
                io::copy(&mut file, &mut out)?;
                out.flush()?;
                Ok(out)
            }
        }
    }
}

/// A cell's exact text.
fn spell<'a>(cell: Cell<'a>, zone: &TimeZone, buffer: &'a mut String) -> &'a str {
    buffer.clear();
    let written = match cell {
        Cell::Empty => return "",
        Cell::Text(text) => return text,
        Cell::Money(money) => write!(buffer, "{money}"),
        Cell::Decimal(decimal) => write!(buffer, "{decimal}"),
        Cell::Count(count) => write!(buffer, "{count}"),
        Cell::Time(time) => {
            let instant = time.to_timestamp();
            match zone.to_offset(instant) {
                // RFC 3339 cannot show the seconds that some historical offsets have.
                offset if offset.is_zero() || offset.seconds() % 60 != 0 => {
                    write!(buffer, "{time}")
                }
                offset => write!(buffer, "{}", instant.display_with_offset(offset)),
            }
        }
    };
    written.expect("a String takes any text");
    buffer
}

/// Whether a spreadsheet keeps every digit of this number.
fn fits_a_float(number: &str) -> bool {
    let number = if number.contains('.') { number.trim_end_matches('0') } else { number };
    let significant = number.trim_start_matches(['-', '0', '.']);
    significant.bytes().filter(u8::is_ascii_digit).count() <= FLOAT_DIGITS
}

fn csv_field<'a>(cell: Cell<'_>, text: &'a str) -> Cow<'a, str> {
    use crate::record::Origin;
    use crate::value::{Reading, amount};
    match cell {
        Cell::Empty | Cell::Time(_) => text.into(),
        Cell::Text(_) => guard::for_csv(text),
        _ if !fits_a_float(text) => guard::literal(text).into(),
        // 1.234 is over a thousand in half the world; 1.2340 is not.
        _ if matches!(amount::read(text, Origin::Typed), Reading::Several(_)) => {
            format!("{text}0").into()
        }
        _ => text.into(),
    }
}

struct Sheets {
    book: Workbook,
    count: usize,
    /// The next row of the last sheet.
    row: u32,
    text: Format,
    time: Format,
    /// By the digits after the point.
    numbers: Vec<Format>,
}

impl Sheets {
    fn new(headers: &[String]) -> Result<Self, XlsxError> {
        let format = |code: &str| Format::new().set_num_format(code);
        let number = |scale| format(format!("0.{}", "0".repeat(scale)).trim_end_matches('.'));
        let mut sheets = Self {
            book: Workbook::new(),
            count: 0,
            row: 0,
            text: format("@"),
            time: format("yyyy-mm-dd hh:mm:ss"),
            numbers: (0..=usize::from(SCALE_MAX)).map(number).collect(),
        };
        sheets.add_sheet(headers)?;
        Ok(sheets)
    }

    fn add_sheet(&mut self, headers: &[String]) -> Result<(), XlsxError> {
        let sheet = self.book.add_worksheet_with_constant_memory()?;
        let bold = Format::new().set_bold();
        sheet.set_freeze_panes(1, 0)?;
        for (column, header) in (0..).zip(headers) {
            sheet.set_column_width(column, 21)?;
            sheet.write_string_with_format(0, column, header, &bold)?;
        }
        (self.count, self.row) = (self.count + 1, 1);
        Ok(())
    }

    fn write(
        &mut self,
        column: u16,
        cell: Cell<'_>,
        text: &str,
        zone: &TimeZone,
    ) -> Result<(), XlsxError> {
        let (sheet, row) = (self.book.worksheet_from_index(self.count - 1)?, self.row);
        match cell {
            _ if text.is_empty() => return Ok(()),
            Cell::Time(time) if let Some(local) = sheet_time(time, zone) => {
                sheet.write_datetime_with_format(row, column, local, &self.time)?
            }
            Cell::Money(_) | Cell::Decimal(_) | Cell::Count(_) if fits_a_float(text) => {
                let scale = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
                let number: f64 = text.parse().expect("a decimal is a float's text too");
                sheet.write_number_with_format(row, column, number, &self.numbers[scale])?
            }
            _ => sheet.write_string_with_format(row, column, guard::for_sheet(text), &self.text)?,
        };
        Ok(())
    }
}

/// The time as a date cell, if that holds all of it: such a cell has no offset and no microseconds.
fn sheet_time(time: Time, zone: &TimeZone) -> Option<ExcelDateTime> {
    let local = zone.to_datetime(time.to_timestamp());
    if time.0 % 1000 != 0
        || local.year() <= 1900
        || zone.to_ambiguous_timestamp(local).is_ambiguous()
    {
        return None;
    }
    let date = ExcelDateTime::from_ymd(local.year() as u16, local.month() as u8, local.day() as u8);
    let (hour, minute, second) = (local.hour() as u16, local.minute() as u8, local.second() as u8);
    date.ok()?.and_hms_milli(hour, minute, second, local.millisecond() as u16).ok()
}
