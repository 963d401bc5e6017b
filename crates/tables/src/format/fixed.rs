//! Fixed-width text, cut at the ranges that the user gives.

use encoding_rs::Encoding;

use super::Records;
use super::lines::{Extent, Lines, Text};
use crate::record::Record;
use crate::{Kind, TableError};

/// Where a cell lies in its line, counted from 0, with `end` left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Range {
    start: usize,
    end: usize,
    /// Counted in bytes of the file's encoding, not in characters.
    in_bytes: bool,
}

impl Range {
    /// Reads `10-21` or `bytes:10-21`, counted from 1 with both ends included.
    pub fn parse(text: &str) -> Option<Self> {
        let bytes = text.strip_prefix("bytes:");
        let (first, last) = bytes.unwrap_or(text).split_once('-')?;
        let (start, end) = (first.parse::<usize>().ok()?.checked_sub(1)?, last.parse().ok()?);
        (start < end).then_some(Self { start, end, in_bytes: bytes.is_some() })
    }
}

pub(crate) struct Fixed {
    lines: Lines,
    ranges: Vec<(Range, Kind)>,
}

impl Fixed {
    pub fn new(text: &Text, ranges: Vec<(Range, Kind)>) -> Self {
        Self { lines: text.lines(), ranges }
    }
}

impl Records for Fixed {
    fn read(&mut self, record: &mut Record) -> Result<bool, TableError> {
        let number = self.lines.number();
        // The first look may be what settles the encoding.
        self.lines.look(Extent::default())?;
        let encoding = self.lines.text.encoding();
        let Some(line) = self.lines.look(Extent::default())? else { return Ok(false) };
        record.reset(number, line.text);
        record.whole_bytes = Some(line.text.len());
        record.unterminated = !line.terminated;
        let ascii = line.text.is_ascii();
        for &(range, kind) in &self.ranges {
            let locate = |position: usize| match ascii {
                true => Some((position.min(line.text.len()), position <= line.text.len())),
                false => locate(line.text, position, range.in_bytes.then_some(encoding)),
            };
            // A record with too few cells is refused, unless it is a title or a trailer.
            let (Some((start, _)), Some((end, whole))) = (locate(range.start), locate(range.end))
            else {
                break;
            };
            // Editors trim the spaces after a cell, but a number padded on the left fills its range.
            let cell = &line.text[start..end];
            let padded = cell.starts_with(' ') || cell.starts_with("00");
            if kind == Kind::Amount && !whole && (padded || cell.is_empty() || !line.terminated) {
                break;
            }
            record.push_span(start, end);
        }
        let extent = line.extent(Extent::default());
        record.fault = self.lines.advance(extent);
        Ok(true)
    }

    fn restart(&self) -> Box<dyn Records> {
        Box::new(Self::new(&self.lines.text, self.ranges.clone()))
    }

    fn position(&self) -> (u64, u64) {
        self.lines.position()
    }
}

/// The offset in `line` of a position, and whether the line is that long. None inside a character.
fn locate(
    line: &str,
    position: usize,
    bytes_of: Option<&'static Encoding>,
) -> Option<(usize, bool)> {
    let mut encoder = bytes_of.map(Encoding::new_encoder);
    let mut passed = 0;
    for (offset, character) in line.char_indices() {
        if passed >= position {
            return (passed == position).then_some((offset, true));
        }
        passed += match &mut encoder {
            Some(encoder) if !character.is_ascii() => {
                let text = &line[offset..offset + character.len_utf8()];
                encoder.encode_from_utf8_without_replacement(text, &mut [0; 16], false).2
            }
            _ => 1,
        };
    }
    (passed <= position).then_some((line.len(), passed == position))
}
