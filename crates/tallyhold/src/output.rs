//! What commands print: JSON for programs, or text that is safe to show on a terminal.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `value` as one line of JSON, or else what `text` makes.
    pub fn print<T: Display>(
        self,
        value: &(impl Serialize + ?Sized),
        text: impl FnOnce() -> T,
    ) -> io::Result<()> {
        let text = if self.json { serde_json::to_string(value)? } else { text().to_string() };
        writeln!(io::stdout(), "{text}")
    }
}

/// A user's text with its control characters escaped, so that it cannot steer a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let escape =
        |c: char| if c.is_control() { c.escape_default().collect() } else { c.to_string() };
    text.chars().map(escape).collect::<String>().into()
}

/// A text field of a reply, for people: empty if it is null, and a time only to the second.
pub fn cell(reply: &serde_json::Value, field: &str) -> String {
    let text = reply[field].as_str().unwrap_or_default();
    match text.parse::<jiff::Timestamp>() {
        Ok(time) if field == "at" || field.ends_with("_at") => format!("{time:.0}"),
        _ => text.into(),
    }
}

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

/// Lays out rows under their headings, in columns.
pub fn table<const N: usize>(
    columns: [(&str, Align); N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| printable(&cell).into_owned()));
    let rows: Vec<_> = [columns.map(|(name, _)| name.to_owned())].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells: [String; N] = std::array::from_fn(|column| {
            let (cell, padding) = (&row[column], " ".repeat(widths[column] - row[column].width()));
            match columns[column].1 {
                Align::Left => format!("{cell}{padding}"),
                Align::Right => format!("{padding}{cell}"),
            }
        });
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_with_wide_characters_and_escapes_are_shown() {
        let rows = [["人民币", "1.00"], ["\x1b[2J", "-20.00"]].map(|row| row.map(String::from));
        let text = table([("asset", Align::Left), ("total", Align::Right)], rows);
        assert_eq!(text, "asset       total\n人民币       1.00\n\\u{1b}[2J  -20.00");
    }
}
