//! Each format's way from bytes to records.

pub(crate) mod delimited;
pub(crate) mod fixed;
pub(crate) mod json;
pub(crate) mod lines;
pub(crate) mod workbook;

use crate::TableError;
use crate::record::Record;

/// The format of a file, as recognised from its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Delimited { separator: char },
    FixedWidth,
    JsonLines,
    Xlsx,
    Xls,
}

/// A pass over a file's records.
pub(crate) trait Records: Send + Sync {
    /// Fills `record` with the next one, blank or not. False at the end.
    fn read(&mut self, record: &mut Record) -> Result<bool, TableError>;

    /// Another pass, from the start.
    fn restart(&self) -> Box<dyn Records>;

    /// The bytes passed so far, and in all.
    fn position(&self) -> (u64, u64);

    /// Like `read`, but passes over blank records.
    fn read_filled(&mut self, record: &mut Record) -> Result<bool, TableError> {
        while self.read(record)? {
            if !record.is_blank() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
