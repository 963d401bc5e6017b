//! Numbered lines of bounded length, and the date form that MT940 and BAI2 share.

use std::io::BufRead;

use jiff::civil::Date;

use super::ReadError;

/// Some banks send a whole BAI2 file as one line.
pub const LINE_BYTES_MAX: usize = 64 << 20;

/// The most that one field, record or XML element may hold.
pub const FIELD_BYTES_MAX: usize = 1 << 20;

/// Calls `each` with every line of UTF-8 `text` and its number, whichever way lines end.
pub(super) fn for_each_line(
    mut text: impl BufRead,
    mut each: impl FnMut(u64, &str) -> Result<(), ReadError>,
) -> Result<(), ReadError> {
    let mut line = Vec::new();
    let (mut number, mut after_return) = (1, false);
    loop {
        let buffer = text.fill_buf()?;
        if buffer.is_empty() {
            return each(number, &String::from_utf8_lossy(&line));
        }
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', buffer) {
            if !(after_return && end == start && line.is_empty() && buffer[end] == b'\n') {
                line.extend_from_slice(&buffer[start..end]);
                let whole = str::from_utf8(&line).map_err(|error| ReadError::at(number, error))?;
                each(number, whole)?;
                line.clear();
                number += 1;
            }
            (start, after_return) = (end + 1, buffer[end] == b'\r');
        }
        line.extend_from_slice(&buffer[start..]);
        if line.len() > LINE_BYTES_MAX {
            return Err(ReadError::limit("bytes in one line", LINE_BYTES_MAX));
        }
        let length = buffer.len();
        text.consume(length);
    }
}

pub(super) fn check_field(field: &str) -> Result<(), ReadError> {
    if field.len() > FIELD_BYTES_MAX {
        return Err(ReadError::limit("bytes in one field", FIELD_BYTES_MAX));
    }
    Ok(())
}

/// `MMDD` in `year`. Banks that count 30 days to every month write 30 February for its last day.
pub(super) fn month_and_day(year: i16, text: &str) -> Option<Date> {
    let (month, day) = (two_digits(text.get(..2)?)?, two_digits(text.get(2..)?)?);
    let first = Date::new(year, month, 1).ok()?;
    let day = if month == 2 && day <= 30 { day.min(first.days_in_month()) } else { day };
    Date::new(year, month, day).ok()
}

/// `YYMMDD`, from 1980 to 2079.
pub(super) fn short_date(text: &str) -> Option<Date> {
    let year = i16::from(two_digits(text.get(..2)?)?);
    month_and_day(year + if year < 80 { 2000 } else { 1900 }, text.get(2..)?)
}

fn two_digits(text: &str) -> Option<i8> {
    match *text.as_bytes() {
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9'] => Some(((tens - b'0') * 10 + ones - b'0') as i8),
        _ => None,
    }
}
