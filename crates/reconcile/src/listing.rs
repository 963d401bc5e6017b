//! A statement as `tallyhold statement` prints it.

use std::collections::BTreeMap;
use std::io::Write;

use iso_currency::Currency;
use jiff::civil::Date;
use model::{Decimal, Money};
use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};
use tables::Source;

use crate::Profile;
use crate::read::{Entry, ReadError, Summary, read};
use crate::sum::{Flow, shown};

/// A file that has been read once without error. Serialising or printing it reads it again, so
/// that no output precedes an error and no entry is held in memory.
#[derive(Serialize)]
pub struct Listing<'a> {
    entries: Entries<'a>,
    #[serde(flatten)]
    pub summary: Summary,
    totals: BTreeMap<String, Totals>,
}

struct Entries<'a> {
    source: &'a Source,
    profile: &'a Profile,
}

#[derive(Serialize)]
struct Totals {
    count: u64,
    #[serde(rename = "in")]
    money_in: Money,
    #[serde(rename = "out")]
    money_out: Money,
}

#[derive(Serialize)]
pub(crate) struct Printed<'a> {
    reference: Option<&'a str>,
    date: Date,
    amount: Money,
    asset: Option<&'a str>,
    account: Option<&'a str>,
    text: &'a str,
    line: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<jiff::Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fee: Option<Money>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_references: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bank_account: Option<&'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    metadata: BTreeMap<&'a str, &'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<Printed<'a>>,
}

/// With the currency's usual decimals, or two for another asset, and more where it has more.
fn usual(amount: Decimal, asset: &str) -> Money {
    let decimals = Currency::from_code(asset).and_then(|currency| currency.exponent());
    shown(amount, decimals.unwrap_or(2) as u8)
}

impl<'a> From<&'a Entry> for Printed<'a> {
    fn from(entry: &'a Entry) -> Self {
        let filled = |text: &'a String| Some(text.as_str()).filter(|text| !text.is_empty());
        Self {
            reference: filled(&entry.reference),
            date: entry.when.date,
            amount: usual(entry.amount, &entry.asset),
            asset: filled(&entry.asset),
            account: filled(&entry.account),
            text: &entry.text,
            line: entry.line,
            at: entry.when.time.map(|time| time.to_timestamp()),
            fee: (!entry.fee.is_zero()).then(|| usual(entry.fee, &entry.asset)),
            other_references: entry.aliases.lines().collect(),
            bank_account: filled(&entry.bank_account),
            metadata: entry
                .metadata
                .iter()
                .map(|(key, value)| (key.as_str(), value.as_str()))
                .collect(),
            parts: entry.parts.iter().map(Self::from).collect(),
        }
    }
}

impl Serialize for Entries<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let (mut list, mut failure) = (out.serialize_seq(None)?, None);
        let result = read(self.source, self.profile, |entry| {
            failure = list.serialize_element(&Printed::from(entry)).err();
            failure
                .as_ref()
                .map_or(Ok(()), |error| Err(ReadError::Stopped(error.to_string().into())))
        });
        match result {
            Ok(_) => list.end(),
            Err(error) => Err(failure.unwrap_or_else(|| S::Error::custom(error))),
        }
    }
}

/// A bank's text on one line, with nothing that a terminal would obey.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

impl<'a> Listing<'a> {
    pub fn new(source: &'a Source, profile: &'a Profile) -> Result<Self, ReadError> {
        let mut flows: BTreeMap<String, Flow> = BTreeMap::new();
        let summary = read(source, profile, |entry| {
            flows.entry(entry.asset.clone()).or_default().add(entry.amount);
            Ok(())
        })?;
        let mut totals = BTreeMap::new();
        for (asset, flow) in flows {
            let (money_in, money_out) =
                (usual(flow.credits.value()?, &asset), usual(flow.debits.value()?, &asset));
            totals.insert(asset, Totals { count: flow.count(), money_in, money_out });
        }
        Ok(Self { entries: Entries { source, profile }, summary, totals })
    }

    /// One line for each entry and part, then the totals and checks.
    pub fn write_text(&self, mut out: impl Write) -> Result<(), ReadError> {
        read(self.entries.source, self.entries.profile, |whole| {
            for (place, entry) in [whole].into_iter().chain(&whole.parts).enumerate() {
                let Entry { reference, asset, account, text, .. } = entry;
                let lead = if place == 0 { entry.when.date.to_string() } else { "  part".into() };
                let amount = usual(entry.amount, asset).to_string();
                let line =
                    format!("{lead:10} {amount:>15} {asset:3}  {reference:20}  {account}  {text}");
                writeln!(out, "{}", printable(&line).trim_end())
                    .map_err(|error| ReadError::Stopped(error.into()))?;
            }
            Ok(())
        })?;
        let totals = self.totals.iter().map(|(asset, totals)| {
            format!(
                "{} entries: {} in, {} out {asset}",
                totals.count, totals.money_in, totals.money_out
            )
        });
        let verdict = match self.summary.balanced {
            Some(true) => "The entries agree with the file's own totals.",
            Some(false) => "The entries do not agree with the file's own totals:",
            None => "The file has no totals to check.",
        };
        let mut lines = totals
            .chain([verdict.to_owned()])
            .chain(self.summary.problems.iter().map(|problem| format!("  {problem}")));
        lines
            .try_for_each(|line| writeln!(out, "{}", printable(&line).trim_end()))
            .map_err(|error| ReadError::Stopped(error.into()))
    }
}
