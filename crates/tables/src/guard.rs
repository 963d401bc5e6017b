//! The marks that keep a spreadsheet from turning text into a number or a formula.
//!
//! Both directions live here, because the reader must undo exactly what the writer does.

use std::borrow::Cow;

/// A cell without its padding and its guard.
pub(crate) enum Bare<'a> {
    /// A part of the cell that had no guard.
    Plain(&'a str),
    Guarded(Cow<'a, str>),
}

/// Whether [`strip`] certainly leaves the cell as it is.
#[inline]
pub(crate) fn is_plain(cell: &[u8]) -> bool {
    match (cell.first(), cell.last()) {
        (Some(first), Some(last)) => {
            first.is_ascii_graphic()
                && last.is_ascii_graphic()
                && !matches!(first, b'`' | b'\'' | b'=')
        }
        _ => true,
    }
}

pub(crate) fn trim(cell: &str) -> &str {
    // A byte-order mark turns up in the middle of files that were joined together.
    cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{feff}' | '\u{200b}'))
}

pub(crate) fn strip(cell: &str) -> Bare<'_> {
    let cell = trim(cell);
    if let Some(rest) = cell.strip_prefix('`') {
        return Bare::Guarded(trim(rest).into());
    }
    if let Some(inner) = cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')) {
        if !inner.contains('"') {
            return Bare::Guarded(inner.into());
        }
        if inner.split("\"\"").all(|part| !part.contains('"')) {
            return Bare::Guarded(inner.replace("\"\"", "\"").into());
        }
    }
    match cell.strip_prefix('\'') {
        Some(rest) if starts_formula(rest) || is_digits(rest) => Bare::Guarded(rest.into()),
        _ => Bare::Plain(cell),
    }
}

pub(crate) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn starts_formula(text: &str) -> bool {
    text.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

/// A formula whose value is this text and nothing else.
pub(crate) fn literal(text: &str) -> String {
    format!("=\"{}\"", text.replace('"', "\"\""))
}

/// Text for a cell that has a type, guarded only if [`strip`] would change it.
pub(crate) fn for_sheet(text: &str) -> Cow<'_, str> {
    match strip(text) {
        Bare::Plain(bare) if bare.len() == text.len() => text.into(),
        _ => literal(text).into(),
    }
}

/// Text for a CSV cell, whose type a spreadsheet guesses.
pub(crate) fn for_csv(text: &str) -> Cow<'_, str> {
    // Spreadsheets drop leading zeros, show twelve digits or more with an exponent, and take
    // 1E5 for a number and 1-2 for a date.
    let survives = is_digits(text) && text.len() < 12 && !text.starts_with('0');
    let numeric = text.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        && text.bytes().all(|byte| byte.is_ascii_digit() || b".,eE+-/:".contains(&byte));
    if starts_formula(text) && trim(text).len() == text.len() {
        format!("'{text}").into()
    } else if numeric && !survives {
        literal(text).into()
    } else {
        for_sheet(text)
    }
}
