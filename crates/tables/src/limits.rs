//! The bounds past which a file is refused.

/// One line of text, or one row with the line breaks in its quoted cells.
pub const LINE_BYTES_MAX: usize = 1 << 20;
/// The line breaks inside one row's quoted cells.
pub const ROW_LINES_MAX: u64 = 1_000;
/// Columns in a table, or distinct keys in JSON Lines.
pub const COLUMNS_MAX: usize = 1_024;
/// The header must be among this many non-blank lines, after `--skip-lines`.
pub const HEAD_LINES_MAX: usize = 200;
/// Lines that can follow a table as its trailer.
pub const TRAILER_LINES_MAX: usize = 100;
/// All parts of an xlsx file, inflated; and the text of its cells.
pub const XLSX_INFLATED_BYTES_MAX: u64 = 4 << 30;
/// The parts of an xlsx file that are held in memory, which is all but the sheets.
pub const XLSX_RESIDENT_BYTES_MAX: u64 = 512 << 20;
/// An xls file, which is held in memory.
pub const XLS_BYTES_MAX: u64 = 256 << 20;
