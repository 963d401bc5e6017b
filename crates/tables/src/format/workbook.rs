//! Sheets of xlsx and xls files.
//!
//! A sheet's XML is slow to parse and its reader borrows the workbook, so the records are copied
//! once to a temporary file, from which every pass reads.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use calamine::{Data, Reader, SheetType, SheetVisible, Xls, Xlsx};

use super::{Format, Records};
use crate::limits::{
    COLUMNS_MAX, LINE_BYTES_MAX, XLS_BYTES_MAX, XLSX_INFLATED_BYTES_MAX, XLSX_RESIDENT_BYTES_MAX,
};
use crate::record::{Origin, Record};
use crate::{Source, SourceReader, TableError};

/// The rows of a full xlsx sheet.
pub(crate) const SHEET_ROWS_MAX: u32 = 1 << 20;
/// The digits that a spreadsheet keeps of a number.
pub(crate) const FLOAT_DIGITS: usize = 15;

pub(crate) enum Workbook {
    Xlsx(Box<Xlsx<BufReader<SourceReader>>>),
    Xls(Box<Xls<BufReader<SourceReader>>>),
}

pub(crate) struct Sheet {
    pub name: String,
    pub visible: bool,
}

fn unreadable(error: impl std::fmt::Display) -> TableError {
    TableError::Format(format!("the file is not a readable xlsx or xls workbook: {error}"))
}

fn too_large(what: &str, limit_bytes: u64) -> TableError {
    TableError::Limit(format!("{what} more than {} MiB; save it as CSV", limit_bytes >> 20))
}

impl Workbook {
    /// None if the file does not start as a workbook does.
    pub fn open(source: &Source) -> Result<Option<Self>, TableError> {
        let reader = BufReader::new(source.reader());
        Ok(match &source.peek(0, 4)?[..] {
            b"PK\x03\x04" => {
                check_inflated_size(source)?;
                Some(Self::Xlsx(Box::new(Xlsx::new(reader).map_err(unreadable)?)))
            }
            b"\xd0\xcf\x11\xe0" if source.size_bytes() > XLS_BYTES_MAX => {
                return Err(too_large("the xls file has", XLS_BYTES_MAX));
            }
            b"\xd0\xcf\x11\xe0" => Some(Self::Xls(Box::new(Xls::new(reader).map_err(unreadable)?))),
            _ => None,
        })
    }

    pub fn format(&self) -> Format {
        match self {
            Self::Xlsx(_) => Format::Xlsx,
            Self::Xls(_) => Format::Xls,
        }
    }

    pub fn sheets(&self) -> Vec<Sheet> {
        let sheets = match self {
            Self::Xlsx(book) => book.sheets_metadata(),
            Self::Xls(book) => book.sheets_metadata(),
        };
        let sheets = sheets.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        sheets
            .map(|s| Sheet { name: s.name.clone(), visible: s.visible == SheetVisible::Visible })
            .collect()
    }

    /// Copies up to `records_max` records of the first sheet, going on to the next whenever one is
    /// full. Also returns how many sheets that took.
    pub fn copy(
        &mut self,
        sheets: &[&Sheet],
        records_max: usize,
    ) -> Result<(Copied, usize), TableError> {
        let mut copier = Copier {
            file: BufWriter::new(tempfile::tempfile()?),
            record: Record::default(),
            encoded: Vec::new(),
            records_left: records_max,
            written_bytes: 0,
        };
        let rows_max = if matches!(self, Self::Xlsx(_)) { SHEET_ROWS_MAX.into() } else { 1 << 16 };
        let mut used = 0;
        for sheet in sheets {
            self.copy_sheet(&sheet.name, used * rows_max, &mut copier)?;
            used += 1;
            if copier.record.line != used * rows_max {
                break;
            }
        }
        copier.flush()?;
        let file = copier.file.into_inner().map_err(io::Error::from)?;
        Ok((Copied::new(Source::file(file)?), used as usize))
    }

    fn copy_sheet(&mut self, name: &str, above: u64, to: &mut Copier) -> Result<(), TableError> {
        match self {
            Self::Xlsx(book) => {
                let mut cells = book.worksheet_cells_reader(name).map_err(unreadable)?;
                while to.records_left > 0
                    && let Some(cell) = cells.next_cell().map_err(unreadable)?
                {
                    let (row, column) = cell.get_position();
                    let value = cell.get_value().clone().into();
                    to.put(above + u64::from(row) + 1, column as usize, &value)?;
                }
            }
            Self::Xls(book) => {
                let range = book.worksheet_range(name).map_err(unreadable)?;
                let (top, left) = range.start().unwrap_or_default();
                for (row, column, value) in range.used_cells() {
                    to.put(above + u64::from(top) + row as u64 + 1, left as usize + column, value)?;
                }
            }
        }
        Ok(())
    }
}

/// Refuses by the sizes that the archive states, then checks that no part inflates past its own.
fn check_inflated_size(source: &Source) -> Result<(), TableError> {
    let mut archive = zip::ZipArchive::new(BufReader::new(source.reader())).map_err(unreadable)?;
    let (mut all, mut resident) = (0u64, 0u64);
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(unreadable)?;
        let size = part.size();
        all = all.saturating_add(size);
        if !part.name_raw().starts_with(b"xl/worksheets/") {
            resident = resident.saturating_add(size);
        }
        if all > XLSX_INFLATED_BYTES_MAX {
            return Err(too_large("the workbook inflates to", XLSX_INFLATED_BYTES_MAX));
        }
        if resident > XLSX_RESIDENT_BYTES_MAX {
            return Err(too_large("the workbook's shared text takes", XLSX_RESIDENT_BYTES_MAX));
        }
        if io::copy(&mut (&mut part).take(size + 1), &mut io::sink()).map_err(unreadable)? > size {
            return Err(unreadable("a part is larger than the archive states"));
        }
    }
    Ok(())
}

struct Copier {
    file: BufWriter<std::fs::File>,
    record: Record,
    encoded: Vec<u8>,
    records_left: usize,
    written_bytes: u64,
}

impl Copier {
    fn put(&mut self, line: u64, column: usize, value: &Data) -> Result<(), TableError> {
        if *value == Data::Empty {
            return Ok(());
        }
        if line != self.record.line {
            self.flush()?;
            self.record.reset(line, "");
        }
        let record = &mut self.record;
        if column >= COLUMNS_MAX || record.size_bytes() > LINE_BYTES_MAX {
            let reason = format!("row {line} has more than {COLUMNS_MAX} columns or 1 MiB of text");
            return Err(TableError::Limit(reason));
        }
        let (text, origin) = match value {
            Data::String(text) => match crate::guard::strip(text) {
                crate::guard::Bare::Plain(bare) => (bare.into(), Origin::Text),
                crate::guard::Bare::Guarded(bare) => (bare, Origin::Text),
            },
            Data::Int(number) => (number.to_string().into(), Origin::Number),
            Data::Float(number) => {
                let (text, origin) = float_text(*number);
                (text.into(), origin)
            }
            Data::DateTime(time) => {
                let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
                let date = format!("{year:04}-{month:02}-{day:02}");
                let clock = format!("{hour:02}:{minute:02}:{second:02}");
                let text = match (time.as_f64(), milli) {
                    (..1.0, _) => clock,
                    (serial, _) if serial.fract() == 0.0 => date,
                    (_, 0) => format!("{date} {clock}"),
                    _ => format!("{date} {clock}.{milli:03}"),
                };
                (text.into(), Origin::Date)
            }
            Data::DateTimeIso(text) => (text.into(), Origin::Date),
            Data::Error(error) => (error.to_string().into(), Origin::Failed),
            other => (other.to_string().into(), Origin::Text),
        };
        record.set(column, &text, origin);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), TableError> {
        if self.record.is_blank() || self.records_left == 0 {
            return Ok(());
        }
        self.records_left -= 1;
        // One shared string can fill every cell, so the archive's size does not bound this.
        self.written_bytes += self.record.size_bytes() as u64;
        if self.written_bytes > XLSX_INFLATED_BYTES_MAX {
            return Err(too_large("the sheet's text takes", XLSX_INFLATED_BYTES_MAX));
        }
        self.encoded.clear();
        postcard::to_io(&self.record, &mut self.encoded).map_err(io::Error::other)?;
        self.file.write_all(&(self.encoded.len() as u32).to_le_bytes())?;
        Ok(self.file.write_all(&self.encoded)?)
    }
}

/// The number that the spreadsheet shows: 0.3 for 0.30000000000000004.
fn float_text(number: f64) -> (String, Origin) {
    // Nearly every number is short enough to be shown as it is, and rounding one is slow.
    let shortest = number.to_string();
    if shortest.len() <= FLOAT_DIGITS && number.is_finite() {
        return (shortest, Origin::Number);
    }
    let shown = format!("{number:.*e}", FLOAT_DIGITS - 1).parse().unwrap_or(number);
    // From 10^12 up, the digits past the fifteenth are no longer noise: they may be cents.
    if number.abs() >= 1e15 || (number.abs() >= 1e12 && shown != number) {
        (shortest, Origin::Rounded)
    } else {
        (shown.to_string(), Origin::Number)
    }
}

/// The records of a sheet, from the temporary file.
pub(crate) struct Copied {
    source: Source,
    reader: BufReader<SourceReader>,
    encoded: Vec<u8>,
    offset: u64,
}

impl Copied {
    fn new(source: Source) -> Self {
        Self { reader: BufReader::new(source.reader()), source, encoded: Vec::new(), offset: 0 }
    }
}

impl Records for Copied {
    fn read(&mut self, record: &mut Record) -> Result<bool, TableError> {
        if self.reader.fill_buf()?.is_empty() {
            return Ok(false);
        }
        let mut length = [0; 4];
        self.reader.read_exact(&mut length)?;
        self.encoded.resize(u32::from_le_bytes(length) as usize, 0);
        self.reader.read_exact(&mut self.encoded)?;
        self.offset += (length.len() + self.encoded.len()) as u64;
        *record = postcard::from_bytes(&self.encoded).map_err(io::Error::other)?;
        Ok(true)
    }

    fn restart(&self) -> Box<dyn Records> {
        Box::new(Self::new(self.source.clone()))
    }

    fn position(&self) -> (u64, u64) {
        (self.offset, self.source.size_bytes())
    }
}
