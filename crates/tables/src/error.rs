//! What stops a file, and what spoils only one row.

use std::io;

/// Why a file cannot be read, or read further.
#[derive(Debug, thiserror::Error)]
pub enum TableError {
    #[error("cannot read the file: {0}")]
    Io(#[from] io::Error),
    #[error("{option}: {reason}")]
    Option { option: &'static str, reason: String },
    /// The file is not in a format that holds a table, or is damaged.
    #[error("{0}")]
    Format(String),
    /// The file lacks the columns that the caller asked for, or has one of them twice.
    #[error("{0}")]
    Columns(String),
    /// The file is past one of the [`limits`](crate::limits).
    #[error("{0}")]
    Limit(String),
    /// For callers that stop at the first bad row.
    #[error(transparent)]
    Row(#[from] RowError),
}

impl TableError {
    pub(crate) fn option(option: &'static str, reason: impl ToString) -> Self {
        Self::Option { option, reason: reason.to_string() }
    }
}

/// Why one row cannot be read. The rows after it can.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {reason}")]
pub struct RowError {
    /// Counted from 1, as an editor or a spreadsheet shows it.
    pub line: u64,
    pub reason: String,
    /// The value can be read in two ways, and `reason` names the option that settles it. Most of
    /// the column is likely to be the same, so it is kinder to stop than to list every row.
    pub ambiguous: bool,
}

impl RowError {
    pub fn new(line: u64, reason: impl Into<String>) -> Self {
        Self { line, reason: reason.into(), ambiguous: false }
    }
}

/// A user's text for a message: quoted, escaped and cut short.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
