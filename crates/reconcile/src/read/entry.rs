//! One booked entry, the same for every format.

use jiff::civil::Date;
use model::{Decimal, Time};

/// What banks write where they have no reference.
const PLACEHOLDERS: [&str; 8] =
    ["NONREF", "NOREF", "NOTPROVIDED", "NOT PROVIDED", "N/A", "NULL", "-", "--"];

/// When the bank booked an entry, as exactly as the file says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct When {
    /// As written.
    pub date: Date,
    /// If a time of day is written.
    pub time: Option<Time>,
}

impl From<Date> for When {
    fn from(date: Date) -> Self {
        Self { date, time: None }
    }
}

/// A booked entry. Text that the file does not give is empty.
///
/// Readers fill one value again and again, so a file of any length needs few allocations.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    /// The line or row of the file; in camt, the entry's number.
    pub line: u64,
    pub reference: String,
    /// The entry's other references, one a line.
    pub aliases: String,
    pub when: When,
    /// Above zero for money in.
    pub amount: Decimal,
    /// What the provider charged on top of `amount`; below zero when a fee is given back.
    pub fee: Decimal,
    /// Whether the whole entry is a bank charge.
    pub is_charge: bool,
    pub asset: String,
    /// The ledger account that the money is for.
    pub account: String,
    /// The account at the bank that the statement is about.
    pub bank_account: String,
    pub text: String,
    pub metadata: Vec<(String, String)>,
    /// The payments of a batch. They add up to `amount`.
    pub parts: Vec<Entry>,
}

impl Entry {
    /// Empties the entry but for its asset and bank account, which hold for a whole statement.
    pub(crate) fn begin(&mut self, line: u64) {
        for text in [&mut self.reference, &mut self.aliases, &mut self.account, &mut self.text] {
            text.clear();
        }
        self.metadata.clear();
        self.parts.clear();
        (self.line, self.amount, self.fee, self.is_charge) =
            (line, Decimal::ZERO, Decimal::ZERO, false);
    }

    /// The first usable reference becomes the entry's own, and later ones its aliases.
    pub(crate) fn add_reference(&mut self, reference: &str) {
        let reference = reference.trim_ascii();
        if reference.bytes().all(|byte| byte == b'0')
            || PLACEHOLDERS.iter().any(|none| none.eq_ignore_ascii_case(reference))
        {
            return;
        }
        if self.reference.is_empty() {
            self.reference.push_str(reference);
        } else if self.reference != reference {
            push_line(&mut self.aliases, reference);
        }
    }

    pub(crate) fn add_text(&mut self, text: &str) {
        push_line(&mut self.text, text.trim());
    }
}

pub(super) fn push_line(lines: &mut String, line: &str) {
    if !lines.is_empty() && !line.is_empty() {
        lines.push('\n');
    }
    lines.push_str(line);
}

pub(super) fn set(target: &mut String, text: &str) {
    target.clear();
    target.push_str(text);
}
