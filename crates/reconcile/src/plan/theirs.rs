//! The bank's side: a statement's entries as lines to match.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::civil::Date;
use model::{Decimal, Time};
use tables::Source;

use super::rules::Calendar;
use super::store::{Packed, Store};
use super::{PlanError, Rules};
use crate::Profile;
use crate::read::{Entry, ReadError, Summary, When, read};
use crate::sum::{Flow, Sum};

/// Parts a line's aliases, text and metadata in the store.
const SEPARATOR: char = '\u{1f}';
const GUESS_LINES: usize = 1_000;
const RESERVED_BYTES_MAX: u64 = 1 << 30;
const LINE_BYTES_USUAL_MIN: usize = 24;
const NO_TIME: Time = Time(i64::MIN);

#[derive(Clone, Copy, Debug)]
pub(super) struct LineRow {
    pub amount: Packed,
    date: Date,
    time: Time,
    start: u32,
    number: u32,
    pub asset: u16,
    reference_bytes: u8,
    account_bytes: u8,
}

/// An entry, a part of a batch, or an entry's fee.
#[derive(Clone, Copy, Debug)]
pub(super) struct Line<'a> {
    pub number: u32,
    pub reference: &'a str,
    pub account: &'a str,
    pub asset: &'a str,
    pub amount: Decimal,
    pub when: When,
    pub is_fee: bool,
    rest: &'a str,
}

impl<'a> Line<'a> {
    pub fn aliases(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.rest.split(SEPARATOR).next().unwrap_or("").lines()
    }

    pub fn text(&self) -> &'a str {
        self.rest.split(SEPARATOR).nth(1).unwrap_or("")
    }

    pub fn metadata(&self) -> BTreeMap<&'a str, &'a str> {
        let mut fields = self.rest.split(SEPARATOR).skip(2);
        std::iter::from_fn(|| fields.next().zip(fields.next())).collect()
    }
}

/// An entry whose parts are lines. We may have booked it whole.
#[derive(Debug)]
pub(super) struct Batch {
    pub references: Vec<String>,
    pub amount: Decimal,
    pub parts: Range<u32>,
}

/// A statement.
#[derive(Debug, Default)]
pub struct Theirs {
    pub(super) rows: Vec<LineRow>,
    pub(super) is_fee: Vec<bool>,
    pub(super) store: Store,
    pub(super) batches: Vec<Batch>,
    pub(super) summary: Summary,
    /// By asset number, summed from whole entries as they arrive, apart from all matching.
    pub(super) totals: Vec<Totals>,
    /// Entries left out because they are for another bank account.
    pub(super) passed_over: u64,
    bank_account: Option<String>,
    fee_account: Option<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Totals {
    pub entries: Flow,
    pub fees: Sum,
    pub fees_unbooked: Sum,
}

impl Theirs {
    pub fn read(source: &Source, profile: &Profile) -> Result<Self, ReadError> {
        Self::read_guessing(source, profile, |_| {})
    }

    /// Calls `guess` once with the likely day, as soon as some entries have shown it, so that our
    /// side can be read meanwhile. It is not called for a short file.
    pub fn read_guessing(
        source: &Source,
        profile: &Profile,
        guess: impl FnOnce(Date),
    ) -> Result<Self, ReadError> {
        let (mut theirs, mut guess) = (Self::new(&profile.rules), Some(guess));
        // Growing would copy the rows and need twice the memory. What stays unused costs none.
        let size_bytes = source.size_bytes().min(RESERVED_BYTES_MAX) as usize;
        theirs.rows.reserve(size_bytes / LINE_BYTES_USUAL_MIN);
        theirs.store.text.reserve(size_bytes);
        let summary = read(source, profile, |entry| {
            if theirs.rows.len() >= GUESS_LINES
                && let Some(guess) = guess.take()
                && let Ok(Some(day)) = theirs.day(profile)
            {
                guess(day);
            }
            theirs.push(entry).map_err(|error| ReadError::Stopped(error.into()))
        })?;
        theirs.finish(summary);
        Ok(theirs)
    }

    /// For entries from elsewhere: [`push`](Self::push) each, then [`finish`](Self::finish).
    pub fn new(rules: &Rules) -> Self {
        Self {
            bank_account: rules.bank_account.clone(),
            fee_account: rules.fee_account.clone(),
            ..Self::default()
        }
    }

    pub fn push(&mut self, entry: &Entry) -> Result<(), PlanError> {
        let named = self.bank_account.as_deref().filter(|_| !entry.bank_account.is_empty());
        if named.is_some_and(|named| !is_same_bank_account(named, &entry.bank_account)) {
            self.passed_over += 1;
            return Ok(());
        }
        let asset = self.store.asset_number(&entry.asset)?;
        if usize::from(asset) == self.totals.len() {
            self.totals.push(Totals::default());
        }
        let totals = &mut self.totals[usize::from(asset)];
        totals.entries.add(entry.amount);
        if !entry.fee.is_zero() {
            match self.fee_account {
                Some(_) => totals.fees.add(-entry.fee),
                None => totals.fees_unbooked.add(-entry.fee),
            }
        }
        if entry.parts.is_empty() {
            self.push_line(entry, asset)?;
        } else {
            let first = self.len();
            entry.parts.iter().try_for_each(|part| self.push_line(part, asset))?;
            let references =
                entry.reference.lines().chain(entry.aliases.lines()).map(String::from).collect();
            self.batches.push(Batch { references, amount: entry.amount, parts: first..self.len() });
        }
        if !entry.fee.is_zero() && self.fee_account.is_some() {
            // As a line with a reference of its own, a fee is booked once by the same means as a payment.
            let reference = if entry.reference.is_empty() {
                String::new()
            } else {
                format!("{}/fee", entry.reference)
            };
            let fee = Entry {
                line: entry.line,
                reference,
                when: entry.when,
                amount: -entry.fee,
                is_charge: true,
                ..Entry::default()
            };
            self.push_line(&fee, asset)?;
        }
        Ok(())
    }

    /// Adds what the reader found out about the whole file.
    pub fn finish(&mut self, summary: Summary) {
        self.summary = summary;
        self.store.index.sort();
    }

    /// The day that the file says it closes, or else the business day of most of its lines.
    pub fn day(&self, profile: &Profile) -> Result<Option<Date>, PlanError> {
        if self.summary.day.is_some() {
            return Ok(self.summary.day);
        }
        let (calendar, mut counts) = (Calendar::of(profile)?, BTreeMap::<Date, u64>::new());
        // Lines spread through a long file say as much as all of them.
        for row in self.rows.iter().step_by(self.rows.len() / (16 * GUESS_LINES) + 1) {
            let day = if row.time == NO_TIME { row.date } else { calendar.day_of(row.time) };
            *counts.entry(day).or_default() += 1;
        }
        Ok(counts.into_iter().max_by_key(|(_, count)| *count).map(|(day, _)| day))
    }

    pub(super) fn has_line_in(&self, days: super::Days) -> bool {
        self.rows.iter().any(|row| days.contains(row.date))
    }

    #[inline]
    fn push_line(&mut self, entry: &Entry, asset: u16) -> Result<(), PlanError> {
        let fee_account =
            self.fee_account.as_deref().filter(|_| entry.is_charge && entry.account.is_empty());
        // Nothing in the ledger has so long a name, so such a line goes to a person either way.
        let fitting = |text| if str::len(text) <= u8::MAX.into() { text } else { "" };
        let (reference, account) =
            (fitting(&entry.reference), fitting(fee_account.unwrap_or(&entry.account)));
        self.is_fee.push(fee_account.is_some());
        self.rows.push(LineRow {
            amount: self.store.pack(entry.amount),
            date: entry.when.date,
            time: entry.when.time.unwrap_or(NO_TIME),
            start: self.store.next_start(self.rows.len())?,
            number: u32::try_from(entry.line).unwrap_or(u32::MAX),
            asset,
            reference_bytes: reference.len() as u8,
            account_bytes: account.len() as u8,
        });
        self.store.index.push(reference, self.rows.len() - 1);
        let text = &mut self.store.text;
        text.push_str(reference);
        text.push_str(account);
        if !(entry.aliases.is_empty() && entry.text.is_empty() && entry.metadata.is_empty()) {
            let metadata = entry.metadata.iter().flat_map(|(key, value)| [key, value]);
            for field in [&entry.aliases, &entry.text].into_iter().chain(metadata) {
                text.extend(field.split(SEPARATOR));
                text.push(SEPARATOR);
            }
        }
        Ok(())
    }

    pub(super) fn len(&self) -> u32 {
        self.rows.len() as u32
    }

    #[inline]
    pub(super) fn names(&self, row: &LineRow) -> (&str, &str) {
        let (reference, rest) =
            self.store.text[row.start as usize..].split_at(row.reference_bytes.into());
        (reference, &rest[..row.account_bytes.into()])
    }

    pub(super) fn reference(&self, index: u32) -> &str {
        self.names(&self.rows[index as usize]).0
    }

    pub(super) fn lacks_reference(&self, index: u32) -> bool {
        self.rows[index as usize].reference_bytes == 0
    }

    pub(super) fn get(&self, index: u32) -> Line<'_> {
        let row = &self.rows[index as usize];
        let (reference, account) = self.names(row);
        let end = self
            .rows
            .get(index as usize + 1)
            .map_or(self.store.text.len(), |next| next.start as usize);
        Line {
            number: row.number,
            reference,
            account,
            asset: &self.store.assets[usize::from(row.asset)],
            amount: self.store.unpack(row.amount),
            when: When { date: row.date, time: Some(row.time).filter(|time| *time != NO_TIME) },
            is_fee: self.is_fee[index as usize],
            rest: &self.store.text[row.start as usize + reference.len() + account.len()..end],
        }
    }
}

/// Ignores case and spacing, and lets `stated` carry a bank code or currency beside a slash.
pub(super) fn is_same_bank_account(named: &str, stated: &str) -> bool {
    let plain =
        |text| str::chars(text).filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_uppercase());
    [stated].into_iter().chain(stated.split('/')).any(|stated| plain(stated).eq(plain(named)))
}
