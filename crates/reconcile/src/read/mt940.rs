//! SWIFT MT940.
//!
//! A statement is a run of tagged fields: `:25:` the account, `:60F:` the opening balance, a
//! `:61:` and perhaps an `:86:` for each entry, and `:62F:` the closing balance. A long statement
//! is split into pages that close with `:62M:` and open with `:60M:`. Whatever stands outside the
//! fields, such as a SWIFT envelope or a bank's header lines, is passed over.

use std::io::BufRead;

use jiff::civil::Date;
use model::Decimal;

use super::entry::set;
use super::lines::{check_field, for_each_line, month_and_day, short_date};
use super::{Entry, Format, Output, ReadError};
use crate::sum::Sum;

#[derive(Clone, Copy, PartialEq)]
enum Tag {
    Start,
    Account,
    Opening { continued: bool },
    Entry,
    Details,
    Closing { continued: bool },
    Other,
}

/// Only known tags count: wrapped text can begin with a colon and two digits, as in a time of day.
fn tagged(line: &str) -> Option<(Tag, &str)> {
    let (name, value) = line.trim_ascii_start().strip_prefix(':')?.split_once(':')?;
    let tag = match name {
        "61" => Tag::Entry,
        "86" | "NS" => Tag::Details,
        "20" => Tag::Start,
        "25" | "25P" => Tag::Account,
        "60" | "60F" | "60M" => Tag::Opening { continued: name == "60M" },
        "62" | "62F" | "62M" => Tag::Closing { continued: name == "62M" },
        "21" | "28" | "28C" | "64" | "65" | "13D" | "34F" | "90C" | "90D" => Tag::Other,
        _ => return None,
    };
    Some((tag, value))
}

pub(super) fn recognises(head: &str) -> bool {
    let mut tags = head.split(['\n', '\r']).filter_map(tagged).map(|(tag, _)| tag);
    tags.any(|tag| matches!(tag, Tag::Account | Tag::Opening { .. }))
}

pub(super) fn read(text: impl BufRead, out: &mut Output) -> Result<(), ReadError> {
    out.summary.format = Format::Mt940;
    let mut reader = Reader {
        out,
        entry: Entry::default(),
        pending: false,
        balance: None,
        carried: None,
        begun: false,
    };
    let (mut tag, mut first_line, mut value) = (Tag::Other, 0, String::new());
    for_each_line(text, |number, line| {
        let ends_message = line.trim_ascii() == "-" || line.starts_with("-}");
        match tagged(line).or(ends_message.then_some((Tag::Other, ""))) {
            Some((next, rest)) => {
                reader.field(tag, first_line, &value)?;
                (tag, first_line) = (next, number);
                set(&mut value, rest);
            }
            None if matches!(tag, Tag::Entry | Tag::Details) && !line.is_empty() => {
                value.push('\n');
                value.push_str(line);
            }
            None => {}
        }
        check_field(&value)
    })?;
    reader.field(tag, first_line, &value)?;
    reader.flush()?;
    if reader.begun || reader.carried.is_some() {
        reader.out.summary.fail("the file ends before its closing balance (:62F:)".into());
    }
    Ok(())
}

struct Reader<'a, 'b> {
    out: &'a mut Output<'b>,
    entry: Entry,
    /// Whether `entry` still waits for its `:86:`.
    pending: bool,
    /// The opening balance plus the entries so far.
    balance: Option<Sum>,
    /// The balance that the next page must open with.
    carried: Option<Decimal>,
    /// Whether a statement has begun and not closed.
    begun: bool,
}

impl Reader<'_, '_> {
    fn field(&mut self, tag: Tag, line: u64, value: &str) -> Result<(), ReadError> {
        if tag != Tag::Details {
            self.flush()?;
        }
        let malformed = |what| ReadError::at(line, format_args!("{value:?} is not {what}"));
        let read_balance =
            || balance(value.trim()).ok_or_else(|| malformed("a balance such as C260131EUR100,00"));
        let summary = &mut self.out.summary;
        match tag {
            Tag::Start => self.begun = true,
            Tag::Account => {
                self.begun = true;
                set(&mut self.entry.bank_account, value.trim());
                summary.is_about(value.trim());
            }
            Tag::Opening { continued } => {
                let (_, currency, amount) = read_balance()?;
                let carried = self.carried.take();
                if self.balance.is_some() {
                    summary
                        .fail(format!("line {line}: the statement before has no closing balance"));
                } else if carried.map_or(continued, |carried| carried != amount) {
                    summary.fail(format!(
                        "line {line}: a page is missing before this opening balance"
                    ));
                }
                set(&mut self.entry.asset, currency);
                self.balance.insert(Sum::default()).add(amount);
                self.begun = true;
            }
            Tag::Entry => {
                self.entry.begin(line);
                statement_line(value, &mut self.entry, self.out.profile.customer_reference)
                    .ok_or_else(|| {
                        malformed("an entry such as 2601310131C12,50NTRFREF//BANKREF")
                    })?;
                self.pending = true;
                match &mut self.balance {
                    Some(balance) => balance.add(self.entry.amount),
                    None => summary
                        .fail(format!("line {line}: an entry has no opening balance before it")),
                }
            }
            Tag::Details if self.pending => details(value, &mut self.entry),
            Tag::Closing { continued } => {
                let (date, currency, amount) = read_balance()?;
                let what = format_args!("line {line}: the closing balance");
                match self.balance.take() {
                    Some(_) if !currency.is_empty() && currency != self.entry.asset => {
                        summary.fail(format!(
                            "{what} is in {currency}, the opening one in {}",
                            self.entry.asset
                        ));
                    }
                    Some(balance) => summary.check(what, amount, balance.value()?),
                    None => summary.fail(format!("{what} has no opening balance before it")),
                }
                summary.covers(date);
                (self.carried, self.begun) = (continued.then_some(amount), false);
            }
            Tag::Details | Tag::Other => {}
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), ReadError> {
        if std::mem::take(&mut self.pending) {
            self.out.emit(&mut self.entry)?;
        }
        Ok(())
    }
}

/// Takes a leading amount, whose comma may end it or be left out.
fn take_amount(text: &str) -> Option<(Decimal, &str)> {
    let length = text.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b',' | b'.')).count();
    let (written, rest) = text.split_at(length);
    let mut buffer = [0; 40];
    let plain = buffer.get_mut(..length + 1)?;
    plain[0] = b'0';
    for (to, from) in plain[1..].iter_mut().zip(written.bytes()) {
        *to = if from == b',' { b'.' } else { from };
    }
    let plain = str::from_utf8(plain).ok().filter(|_| length > 0)?;
    Some((plain.strip_suffix('.').unwrap_or(plain).parse().ok()?, rest))
}

fn balance(text: &str) -> Option<(Date, &str, Decimal)> {
    let (date, rest) = (short_date(text.get(1..7)?)?, &text[7..]);
    let (currency, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_uppercase).count());
    match (&text[..1], take_amount(rest)?) {
        ("C", (amount, "")) => Some((date, currency, amount)),
        ("D", (amount, "")) => Some((date, currency, -amount)),
        _ => None,
    }
}

fn statement_line(field: &str, entry: &mut Entry, customer_first: bool) -> Option<()> {
    let (line, supplement) = field.split_once('\n').unwrap_or((field, ""));
    let (value_date, mut rest) = line.split_at_checked(6)?;
    let mut date = short_date(value_date)?;
    if rest.starts_with(|first: char| first.is_ascii_digit()) {
        // The booking date has no year: it is the one that puts it nearest to the value date.
        let (booked, after) = rest.split_at_checked(4)?;
        let months_later = month_and_day(date.year(), booked)?.month() - date.month();
        (date, rest) = (month_and_day(date.year() - i16::from(months_later / 7), booked)?, after);
    }
    // RC takes a credit back, and RD a debit. A letter after the mark is the currency's third.
    let marks = [("C", false), ("D", true), ("RC", true), ("RD", false)];
    let rest = rest.trim_ascii_start();
    let (rest, is_out) =
        marks.iter().find_map(|(mark, out)| Some((rest.strip_prefix(mark)?, *out)))?;
    let (amount, rest) =
        take_amount(rest.strip_prefix(|c: char| c.is_ascii_uppercase()).unwrap_or(rest))?;
    if !rest.starts_with(|first: char| first.is_ascii_uppercase()) {
        return None;
    }
    let (kind, references) = rest.split_at_checked(4).unwrap_or((rest, ""));
    let (customer, bank) = references.split_once("//").unwrap_or((references, ""));
    for reference in if customer_first { [customer, bank] } else { [bank, customer] } {
        entry.add_reference(reference);
    }
    entry.when = date.into();
    entry.amount = if is_out { -amount } else { amount };
    entry.is_charge = matches!(kind, "NCHG" | "FCHG" | "NCOM" | "FCOM");
    entry.add_text(supplement);
    Some(())
}

/// German and Dutch banks write a three-digit code, then subfields marked `?20` or `>20`, and
/// wrap lines anywhere, even inside a mark. Each subfield becomes a line of the text.
fn details(value: &str, entry: &mut Entry) {
    let [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', mark @ (b'?' | b'>'), ..] = *value.as_bytes()
    else {
        return value.lines().for_each(|line| entry.add_text(line));
    };
    for subfield in value[4..].replace('\n', "").split(char::from(mark)) {
        let numbered = matches!(subfield.as_bytes(), [b'0'..=b'9', b'0'..=b'9', ..]);
        entry.add_text(if numbered { &subfield[2..] } else { subfield });
    }
}
