//! Text and values that lie outside a table's rows, read as those inside are.

use std::io::{self, BufRead, Read};

use jiff::civil::Date;
use jiff::tz::TimeZone;
use model::Decimal;

use crate::format::lines::{Lines, Text, UNDECODABLE};
use crate::record::Origin;
use crate::value::time::DateFormat;
use crate::value::{Reading, amount};
use crate::{Source, TableError, TableOptions};

/// A file that is no table, as UTF-8. Its encoding is found as a table's is, and bytes that are
/// not text in it give an error.
pub struct TextReader {
    lines: Lines,
    chunk: String,
    passed_bytes: usize,
    is_damaged: bool,
}

impl TextReader {
    pub fn new(source: &Source, options: &TableOptions) -> Result<Self, TableError> {
        let lines = Text::new(source, options.text_encoding()?)?.lines();
        Ok(Self { lines, chunk: String::new(), passed_bytes: 0, is_damaged: false })
    }
}

impl BufRead for TextReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.passed_bytes == self.chunk.len() {
            if self.is_damaged {
                let name = self.lines.text.encoding().name();
                let reason = format!("it is not {name} text; name the encoding with --encoding");
                return Err(io::Error::new(io::ErrorKind::InvalidData, reason));
            }
            let Some(chunk) = self.lines.next_chunk().map_err(io::Error::other)? else { break };
            (self.chunk, self.passed_bytes) = (chunk, 0);
            if let Some(damage) = self.chunk.find(UNDECODABLE) {
                self.chunk.truncate(damage);
                self.is_damaged = true;
            }
        }
        Ok(&self.chunk.as_bytes()[self.passed_bytes..])
    }

    fn consume(&mut self, bytes: usize) {
        self.passed_bytes += bytes;
    }
}

impl Read for TextReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.fill_buf()?.read(buffer)?;
        self.consume(bytes);
        Ok(bytes)
    }
}

/// The values under the conventions that `allowed` has a bit for.
fn values<T: Copy>(reading: Reading<T>, allowed: u8) -> Vec<T> {
    match reading {
        Reading::One(fits, value) if fits & allowed != 0 => vec![value],
        Reading::Several(values) => {
            let numbered = values.into_iter().enumerate();
            numbered.filter_map(|(bit, value)| value.filter(|_| allowed >> bit & 1 == 1)).collect()
        }
        _ => Vec::new(),
    }
}

/// Every amount that a cell of a [`Line`](crate::Line) may mean: two for `1,234`.
pub fn amounts_in(cell: &str) -> impl Iterator<Item = Decimal> + use<> {
    values(amount::read(cell, Origin::Typed), u8::MAX).into_iter()
}

/// The day in a cell of a [`Line`](crate::Line), if it can mean only one.
pub fn date_in(cell: &str, options: &TableOptions) -> Option<Date> {
    let given = DateFormat::parse(options.date_format.as_deref()).ok()?;
    // A title need not write its date as the rows do.
    [given, DateFormat::Detect].iter().find_map(|format| {
        match values(format.read(cell, Origin::Typed), format.given().unwrap_or(u8::MAX))[..] {
            [only] => Some(only.in_zone(&TimeZone::UTC)?.date),
            _ => None,
        }
    })
}
