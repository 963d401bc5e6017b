//! One line of any format, as clean cells in a buffer that is used again for the next.

use serde::{Deserialize, Serialize};

use crate::guard::{self, Bare};

/// A line that is not a row of the table: a title, a total or a comment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    pub number: u64,
    /// Without padding and guards. A fixed-width line is one cell, as it was written.
    pub cells: Vec<String>,
}

/// What the file says of a cell besides its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Origin {
    /// Nothing.
    Typed,
    /// It is text, and no spreadsheet has taken it for a number.
    Text,
    /// It is a number, written here with a decimal point.
    Number,
    /// It is a date, written here in ISO 8601.
    Date,
    /// It is a number with more digits than a spreadsheet keeps.
    Rounded,
    /// It is a formula's error, such as `#REF!`.
    Failed,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Span {
    start: u32,
    end: u32,
    origin: Origin,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Record {
    pub line: u64,
    /// Why the line could not be cut into cells.
    pub fault: Option<String>,
    /// The file ends in this line, with no line end, so it may have been cut off.
    pub unterminated: bool,
    /// For fixed width, the length of the whole line, with which `text` starts.
    pub whole_bytes: Option<usize>,
    text: String,
    spans: Vec<Span>,
}

impl Record {
    /// Starts again with no cells, and with `text` to take spans from.
    #[inline]
    pub fn reset(&mut self, line: u64, text: &str) {
        (self.line, self.fault, self.unterminated, self.whole_bytes) = (line, None, false, None);
        self.text.clear();
        self.text.push_str(text);
        self.spans.clear();
    }

    pub fn clear_cells(&mut self) {
        self.spans.clear();
    }

    /// Adds a cell from a part of the text, without its padding and guard.
    #[inline]
    pub fn push_span(&mut self, start: usize, end: usize) {
        if guard::is_plain(&self.text.as_bytes()[start..end]) {
            self.spans.push(Span { start: start as u32, end: end as u32, origin: Origin::Typed });
        } else {
            self.push_stripped(start, end);
        }
    }

    fn push_stripped(&mut self, start: usize, end: usize) {
        let (bare, origin) = match guard::strip(&self.text[start..end]) {
            Bare::Plain(bare) => (bare, Origin::Typed),
            Bare::Guarded(std::borrow::Cow::Borrowed(bare)) => (bare, Origin::Text),
            Bare::Guarded(std::borrow::Cow::Owned(bare)) => return self.push(&bare, Origin::Text),
        };
        let start = bare.as_ptr().addr() - self.text.as_ptr().addr();
        self.spans.push(Span { start: start as u32, end: (start + bare.len()) as u32, origin });
    }

    /// Adds a cell as a person typed it, without its padding and guard.
    pub fn push_typed(&mut self, cell: &str) {
        let start = self.text.len();
        self.text.push_str(cell);
        self.push_span(start, self.text.len());
    }

    /// Adds a cell as it is.
    pub fn push(&mut self, cell: &str, origin: Origin) {
        self.set(self.len(), cell, origin);
    }

    /// Puts a cell in a column, after empty ones if need be.
    pub fn set(&mut self, column: usize, cell: &str, origin: Origin) {
        self.pad(column + 1);
        let start = self.text.len() as u32;
        self.text.push_str(cell);
        self.spans[column] = Span { start, end: self.text.len() as u32, origin };
    }

    pub fn pad(&mut self, width: usize) {
        let empty = Span { start: 0, end: 0, origin: Origin::Typed };
        self.spans.resize(width.max(self.len()), empty);
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn size_bytes(&self) -> usize {
        self.text.len()
    }

    /// A cell past the end is empty.
    #[inline]
    pub fn get(&self, column: usize) -> (&str, Origin) {
        match self.spans.get(column) {
            Some(span) => (&self.text[span.start as usize..span.end as usize], span.origin),
            None => ("", Origin::Typed),
        }
    }

    #[inline]
    pub fn cell(&self, column: usize) -> &str {
        self.get(column).0
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|column| self.cell(column))
    }

    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells().filter(|cell| !cell.is_empty())
    }

    /// The count of cells up to the last that holds anything.
    #[inline]
    pub fn filled_width(&self) -> usize {
        self.spans.iter().rposition(|span| span.start < span.end).map_or(0, |last| last + 1)
    }

    pub fn is_blank(&self) -> bool {
        self.fault.is_none() && self.filled_width() == 0 && self.opening().is_empty()
    }

    /// The first text on the line.
    pub fn opening(&self) -> &str {
        match self.whole_bytes {
            Some(end) => self.text[..end].trim(),
            None => self.filled().next().unwrap_or(""),
        }
    }

    pub fn to_line(&self) -> Line {
        let cells = match self.whole_bytes {
            Some(end) => vec![self.text[..end].to_owned()],
            None => self.cells().take(self.filled_width()).map(str::to_owned).collect(),
        };
        Line { number: self.line, cells }
    }
}
