//! Delimited text, quoted as in RFC 4180, with padding allowed around the quotes.
//!
//! The `csv` crate never refuses its input: after a stray quote it takes the rows that follow for
//! part of one cell. Here that costs one row, with an error, and no payment goes missing.

use super::Records;
use super::lines::{Extent, Lines, Text};
use crate::TableError;
use crate::limits::{COLUMNS_MAX, LINE_BYTES_MAX, ROW_LINES_MAX};
use crate::record::Record;

const STRAY_QUOTE: &str = "has a quote (\") that does not close at the end of its cell; double \
    the quotes inside a quoted cell";

pub(crate) struct Delimited {
    lines: Lines,
    separator: u8,
    unquoted: String,
}

enum Split {
    Done,
    /// The text ends inside quotes.
    Open,
    /// Text follows a closing quote.
    Stray,
}

impl Delimited {
    pub fn new(text: &Text, separator: u8) -> Self {
        Self { lines: text.lines(), separator, unquoted: String::new() }
    }

    /// Reads a row whose first line ends inside quotes. None if the quotes never close properly.
    fn read_joined(
        &mut self,
        mut seen: Extent,
        record: &mut Record,
    ) -> Result<Option<Extent>, TableError> {
        let (number, mut checked) = (self.lines.number(), 0);
        while let Some(joined) = self.lines.look(seen)? {
            seen = joined.extent(seen);
            if seen.lines > ROW_LINES_MAX || joined.text.len() > LINE_BYTES_MAX {
                break;
            }
            if joined.text[checked..].contains('"') {
                record.reset(number, joined.text);
                match split_quoted(joined.text, self.separator, record, &mut self.unquoted) {
                    Split::Done => return Ok(Some(seen)),
                    Split::Stray => break,
                    Split::Open => {}
                }
            }
            checked = joined.text.len();
        }
        Ok(None)
    }
}

impl Records for Delimited {
    fn read(&mut self, record: &mut Record) -> Result<bool, TableError> {
        let number = self.lines.number();
        let Some(line) = self.lines.look(Extent::default())? else { return Ok(false) };
        let mut extent = line.extent(Extent::default());
        record.reset(number, line.text);
        record.unterminated = !line.terminated;
        if !split_plain(line.text, self.separator, record) {
            record.clear_cells();
            let closed = match split_quoted(line.text, self.separator, record, &mut self.unquoted) {
                Split::Done => Some(extent),
                Split::Open => self.read_joined(extent, record)?,
                Split::Stray => None,
            };
            match closed {
                Some(closed) => extent = closed,
                None => {
                    record.reset(number, "");
                    record.push_typed(
                        self.lines.look(Extent::default())?.map_or("", |line| line.text),
                    );
                    record.fault = Some(STRAY_QUOTE.into());
                }
            }
        }
        if record.len() > COLUMNS_MAX {
            *record = Record::default();
            record.line = number;
            record.fault = Some(format!("has more than {COLUMNS_MAX} columns"));
        }
        if let Some(fault) = self.lines.advance(extent) {
            record.fault = Some(fault);
        }
        Ok(true)
    }

    fn restart(&self) -> Box<dyn Records> {
        Box::new(Self::new(&self.lines.text, self.separator))
    }

    fn position(&self) -> (u64, u64) {
        self.lines.position()
    }
}

/// Gives up at the first quote. Cells are too short for a call to `memchr` each, so it looks at
/// eight bytes at a time.
#[inline]
fn split_plain(text: &str, separator: u8, record: &mut Record) -> bool {
    const LOW: u64 = u64::from_ne_bytes([0x7f; 8]);
    // The top bit of each byte of `word` that equals `byte`.
    let equal = |word: u64, byte: u8| {
        let other = word ^ u64::from_ne_bytes([byte; 8]);
        !((other & LOW).wrapping_add(LOW) | other | LOW)
    };
    let (words, rest) = text.as_bytes().as_chunks();
    // The padding is no ASCII character, so no separator.
    let last = rest.iter().rev().fold(u64::MAX, |word, &byte| word << 8 | u64::from(byte));
    let mut start = 0;
    for (index, word) in
        words.iter().map(|word| u64::from_le_bytes(*word)).chain([last]).enumerate()
    {
        if equal(word, b'"') != 0 {
            return false;
        }
        let mut separators = equal(word, separator);
        while separators != 0 {
            let end = index * 8 + separators.trailing_zeros() as usize / 8;
            record.push_span(start, end);
            (start, separators) = (end + 1, separators & (separators - 1));
        }
    }
    record.push_span(start, text.len());
    true
}

fn split_quoted(text: &str, separator: u8, record: &mut Record, unquoted: &mut String) -> Split {
    let bytes = text.as_bytes();
    let find = |byte, from: usize| memchr::memchr(byte, &bytes[from..]).map(|at| from + at);
    let past_padding = |from: usize| {
        let is_padding = |&&byte: &&u8| byte != separator && matches!(byte, b' ' | b'\t');
        from + bytes[from..].iter().take_while(is_padding).count()
    };
    let mut start = 0;
    while start <= bytes.len() {
        let first = past_padding(start);
        if bytes.get(first) != Some(&b'"') {
            let end = find(separator, start).unwrap_or(bytes.len());
            record.push_span(start, end);
            start = end + 1;
            continue;
        }
        unquoted.clear();
        let mut from = first + 1;
        let close = loop {
            let Some(quote) = find(b'"', from) else { return Split::Open };
            if bytes.get(quote + 1) != Some(&b'"') {
                break quote;
            }
            unquoted.push_str(&text[from..=quote]);
            from = quote + 2;
        };
        let end = past_padding(close + 1);
        if bytes.get(end).is_some_and(|&byte| byte != separator) {
            return Split::Stray;
        }
        if unquoted.is_empty() {
            record.push_span(from, close);
        } else {
            unquoted.push_str(&text[from..close]);
            record.push_typed(unquoted);
        }
        start = end + 1;
    }
    Split::Done
}
