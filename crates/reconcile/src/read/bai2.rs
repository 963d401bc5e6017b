//! BAI2, the cash management format of North American banks.
//!
//! Records nest: a file (`01` to `99`) holds groups (`02` to `98`), which hold accounts (`03` to
//! `49`), which hold entries (`16`). An `88` continues the record before it at any field. Each
//! trailer states the sum of the amounts and the number of records within it.

use std::io::BufRead;

use iso_currency::Currency;
use model::{Decimal, DecimalError};

use super::entry::set;
use super::lines::{check_field, for_each_line, short_date};
use super::{Entry, Format, Output, ReadError};
use crate::sum::Sum;

const CODES: [&str; 8] = ["01", "02", "03", "16", "49", "88", "98", "99"];
const LEVELS: [&str; 3] = ["file", "group", "account"];

pub(super) fn recognises(head: &str) -> bool {
    let mut fields = head.trim_start().split([',', '/', '\n', '\r']);
    fields.next() == Some("01")
        && fields.nth(2).and_then(short_date).is_some()
        && fields.take(16).any(|field| matches!(field.trim(), "02" | "99"))
}

fn code_of(text: &str) -> Option<&'static str> {
    let (code, rest) = text.split_at_checked(2)?;
    let is_record = rest.starts_with(',') || (code == "88" && rest.starts_with(':'));
    CODES.into_iter().find(|known| is_record && *known == code)
}

/// Splits the first record off a line. Text may hold slashes, so a slash ends a record only
/// before a space and a record code, or, in a file that is all one line, before a code alone.
fn first_record(line: &str, packed: bool) -> (&str, &str) {
    for (slash, _) in line.match_indices('/') {
        let after = &line[slash + 1..];
        let next = after.trim_ascii_start();
        if next.is_empty() || (code_of(next).is_some() && (packed || next.len() < after.len())) {
            return (&line[..slash], next);
        }
    }
    (line, "")
}

pub(super) fn read(text: impl BufRead, out: &mut Output) -> Result<(), ReadError> {
    out.summary.format = Format::Bai2;
    let mut reader = Reader {
        out,
        entry: Entry::default(),
        open: Vec::new(),
        group_currency: String::new(),
        scale: 2,
    };
    let mut record = Record::default();
    for_each_line(text, |number, line| {
        let mut rest = line.trim_matches(|c: char| c == ' ' || c.is_control());
        let packed = rest.starts_with("01,");
        while !rest.is_empty() {
            let piece;
            (piece, rest) = first_record(rest, packed);
            match code_of(piece) {
                Some("88") => {
                    record.fields.push('\n');
                    record.fields.push_str(&piece[3..]);
                    record.physical += 1;
                }
                Some(code) => {
                    reader.record(&record)?;
                    (record.code, record.line, record.physical) = (code, number, 1);
                    set(&mut record.fields, &piece[3..]);
                }
                // A record that was wrapped at a fixed width.
                None => record.fields.push_str(piece),
            }
            check_field(&record.fields)?;
        }
        Ok(())
    })?;
    reader.record(&record)?;
    if !reader.open.is_empty() {
        reader.out.summary.fail("the file ends before its trailer (record 99)".into());
    }
    Ok(())
}

/// A record with its continuations, each of which begins a new line of `fields`.
#[derive(Default)]
struct Record {
    code: &'static str,
    line: u64,
    physical: i64,
    fields: String,
}

struct Fields<'a> {
    rest: &'a str,
    line: u64,
}

impl<'a> Fields<'a> {
    /// A record may stop early; the fields that it leaves out are empty.
    fn take(&mut self) -> &'a str {
        let (field, rest) = self.rest.split_once([',', '\n']).unwrap_or((self.rest, ""));
        self.rest = rest;
        field.trim()
    }

    fn pass(&mut self, count: i128) {
        for _ in 0..count.min(self.rest.len() as i128) {
            self.take();
        }
    }

    fn number(&mut self) -> Result<i128, ReadError> {
        match self.take() {
            "" => Ok(0),
            field => field
                .parse()
                .map_err(|_| self.error(format_args!("{field:?} is not a whole number"))),
        }
    }

    /// Passes the funds type and the fields that it brings with it.
    fn pass_availability(&mut self) -> Result<(), ReadError> {
        let count = match self.take() {
            "" | "Z" | "0" | "1" | "2" => 0,
            "V" => 2,
            "S" => 3,
            "D" => self.number()?.saturating_mul(2),
            other => return Err(self.error(format_args!("{other:?} is not a funds type"))),
        };
        self.pass(count);
        Ok(())
    }

    fn error(&self, message: impl std::fmt::Display) -> ReadError {
        ReadError::at(self.line, message)
    }
}

/// What an open file, group or account has held so far.
#[derive(Default)]
struct Level {
    total: Sum,
    records: i64,
    children: i64,
}

struct Reader<'a, 'b> {
    out: &'a mut Output<'b>,
    entry: Entry,
    open: Vec<Level>,
    group_currency: String,
    scale: u8,
}

impl Reader<'_, '_> {
    fn record(&mut self, record: &Record) -> Result<(), ReadError> {
        let mut fields = Fields { rest: &record.fields, line: record.line };
        let (depth, opens) = match record.code {
            "01" => (0, true),
            "02" => (1, true),
            "03" => (2, true),
            "16" | "49" => (3, false),
            "98" => (2, false),
            "99" => (1, false),
            _ => return Ok(()),
        };
        if self.open.len() != depth {
            let code = record.code;
            return Err(fields.error(format_args!(
                "record {code} is out of place: a header or trailer is missing"
            )));
        }
        if opens {
            if let Some(parent) = self.open.last_mut() {
                parent.children += 1;
            }
            self.open.push(Level::default());
        }
        for level in &mut self.open {
            level.records += record.physical;
        }
        match record.code {
            "01" => Ok(()),
            "02" => self.group(&mut fields),
            "03" => self.account(&mut fields),
            "16" => self.detail(&mut fields),
            _ => self.trailer(&mut fields),
        }
    }

    fn count(&mut self, amount: i128) -> Result<(), DecimalError> {
        let amount = Decimal::new(amount, 0)?;
        self.open.iter_mut().for_each(|level| level.total.add(amount));
        Ok(())
    }

    fn group(&mut self, fields: &mut Fields) -> Result<(), ReadError> {
        fields.pass(2);
        if matches!(fields.take(), "2" | "4") {
            return Err(fields
                .error("the group is marked as a deletion or a test, so it is not a statement"));
        }
        let date = fields.take();
        let date = short_date(date)
            .ok_or_else(|| fields.error(format_args!("{date:?} is not a date as YYMMDD")))?;
        self.entry.when = date.into();
        self.out.summary.covers(date);
        fields.pass(1);
        set(&mut self.group_currency, fields.take());
        self.out.summary.partial |= matches!(fields.take(), "1" | "3");
        Ok(())
    }

    fn account(&mut self, fields: &mut Fields) -> Result<(), ReadError> {
        set(&mut self.entry.bank_account, fields.take());
        self.out.summary.is_about(&self.entry.bank_account);
        let code = [fields.take(), &self.group_currency]
            .into_iter()
            .find(|code| !code.is_empty())
            .unwrap_or("USD");
        // CNH, the yuan traded offshore, is in common use but not in ISO 4217.
        let currency = Currency::from_code(if code == "CNH" { "CNY" } else { code });
        let exponent = currency.and_then(|currency| currency.exponent());
        self.scale = exponent.ok_or_else(|| {
            fields.error(format_args!("{code:?} is not a currency with known decimals"))
        })? as u8;
        set(&mut self.entry.asset, code);
        while !fields.rest.is_empty() {
            fields.pass(1);
            self.count(fields.number()?)?;
            fields.pass(1);
            fields.pass_availability()?;
        }
        Ok(())
    }

    fn detail(&mut self, fields: &mut Fields) -> Result<(), ReadError> {
        let (kind, amount) = (fields.number()?, fields.number()?);
        self.count(amount)?;
        let signed = match kind {
            890 => return Ok(()), // A message, with no money.
            _ if amount < 0 => {
                return Err(fields
                    .error("an entry's amount has a sign, but its type code gives the direction"));
            }
            100..=399 | 720..=728 | 920..=959 => amount,
            400..=699 | 960..=999 => -amount,
            _ => {
                return Err(
                    fields.error(format_args!("type code {kind} is neither a credit nor a debit"))
                );
            }
        };
        fields.pass_availability()?;
        let entry = &mut self.entry;
        entry.begin(fields.line);
        entry.amount = Decimal::new(signed, self.scale)?;
        entry.is_charge = matches!(kind, 661 | 698);
        let (bank, customer) = (fields.take(), fields.take());
        for reference in
            if self.out.profile.customer_reference { [customer, bank] } else { [bank, customer] }
        {
            entry.add_reference(reference);
        }
        fields.rest.lines().for_each(|line| entry.add_text(line));
        self.out.emit(entry)
    }

    fn trailer(&mut self, fields: &mut Fields) -> Result<(), ReadError> {
        let level = self.open.pop().expect("the depth was checked");
        let (line, name) = (fields.line, LEVELS[self.open.len()]);
        let summary = &mut self.out.summary;
        let total = Decimal::new(fields.number()?, 0)?;
        summary.check(
            format_args!("line {line}: the {name}'s control total"),
            total,
            level.total.value()?,
        );
        if let Some(child) = LEVELS.get(self.open.len() + 1) {
            summary.check(
                format_args!("line {line}: the number of {child}s"),
                fields.number()?,
                level.children.into(),
            );
        }
        summary.check(
            format_args!("line {line}: the {name}'s number of records"),
            fields.number()?,
            level.records.into(),
        );
        Ok(())
    }
}
