//! What earlier runs of a channel leave for later ones.
//!
//! A day of five million matches is remembered by its exceptions: a statement had every posting of
//! its days up to some sequence, but for those listed as lacked.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use jiff::civil::Date;
use model::{Decimal, Time};
use serde::{Deserialize, Serialize};

use super::ours::PostingRow;
use super::{Days, Posting};

/// A stable hash of a reference. Two that collide can cause a case or spare a posting, but can
/// never move money.
pub(super) fn mark(reference: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(reference.as_bytes())
}

/// One channel's state between runs. Start from the default and store it as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Memory {
    /// By last day. No two overlap.
    pub(super) seen: BTreeMap<Date, Seen>,
    /// By the last day of the run that left them.
    pub(super) hints: BTreeMap<Date, Hints>,
    /// Postings that no statement has had, until the ledger shows them reversed.
    pub(super) carried: Vec<Posting>,
    pub(super) matches: BTreeMap<String, Vec<u64>>,
    pub(super) dismissed: BTreeSet<String>,
    pub(super) kept: BTreeSet<u64>,
    /// The bank account of the statements so far.
    pub(super) bank_account: Option<String>,
    pub(super) forgotten_before: Option<Date>,
}

/// The latest whole statement of some days.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Seen {
    pub days: Days,
    /// As it was then, so that a new time zone or cut-off cannot change what the statement had.
    pub span: Range<Time>,
    /// Postings with a higher sequence were booked after the run.
    pub through: u64,
    pub postings: u64,
    pub lacked: BTreeSet<u64>,
    /// Postings of other days that it had.
    pub outside: BTreeSet<u64>,
    /// Marks of the references under which its lines were still to be booked.
    pub awaited: BTreeSet<u64>,
}

/// Signs that the bank may have a posting, which turn its reversal into a case. They come from
/// partial files, from statements since corrected, and from lines that nothing matched.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Hints {
    pub sequences: BTreeSet<u64>,
    pub marks: BTreeSet<u64>,
    pub open_lines: BTreeSet<OpenLine>,
}

impl Hints {
    pub fn name(&self, sequence: u64, name: &str) -> bool {
        self.sequences.contains(&sequence)
            || (!self.marks.is_empty() && self.marks.contains(&mark(name)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct OpenLine {
    pub asset: String,
    #[serde(with = "crate::sum::as_text")]
    pub amount: Decimal,
    /// Empty if the line names none.
    pub account: String,
}

/// What a channel's statements have made of one posting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// A statement has a line under its reference, or one that was matched with it.
    OnStatement,
    MatchedByPerson,
    /// No statement has it, and a person wants it to stand.
    Dismissed,
    /// Its day's statement lacks it, and the next may have it.
    Carried,
    /// The statements that could have it do not.
    Lacked,
    /// No run has looked at it yet.
    Awaited,
    /// Its day is older than the statements that are remembered.
    Forgotten,
}

impl Memory {
    /// With the last day of the statement that had the posting, or else of the one that covers it.
    pub fn standing(&self, posting: &Posting<&str>) -> (Standing, Option<Date>) {
        let Posting { sequence, at, name, .. } = *posting;
        let statements = Witnesses::new(self.seen.values());
        let (had, covering) =
            (statements.had_posting(sequence, at, name.text()), statements.covering(at));
        let is_too_old = self.forgotten_before.is_some()
            && statements.by_time.first().is_some_and(|first| at < first.span.start);
        let is_carried = self.carried.iter().any(|it| it.sequence == sequence);
        let standing = match covering {
            _ if self.line_matched_to(sequence).is_some() => Standing::MatchedByPerson,
            _ if had.is_some() => Standing::OnStatement,
            _ if self.kept.contains(&sequence) => Standing::Dismissed,
            Some(seen) if is_carried && !posting.reversed && !self.is_surrounded(seen.days) => {
                Standing::Carried
            }
            Some(seen) if is_carried || sequence <= seen.through => Standing::Lacked,
            None if is_too_old => Standing::Forgotten,
            _ => Standing::Awaited,
        };
        (standing, had.or(covering.map(|seen| seen.days.last)))
    }

    /// Records that a person matched the line with this key to the postings of these sequences.
    pub fn match_line(&mut self, line_key: &str, sequences: Vec<u64>) {
        self.matches.insert(line_key.to_owned(), sequences);
    }

    /// Records that a person wants nothing booked for a line.
    pub fn dismiss_line(&mut self, line_key: &str) {
        self.dismissed.insert(line_key.to_owned());
    }

    /// Records that a person wants a posting to stand although no statement has it.
    pub fn keep_posting(&mut self, sequence: u64) {
        self.kept.insert(sequence);
    }

    /// Whether a person has chosen to leave the posting of this sequence as it is.
    pub fn is_kept(&self, sequence: u64) -> bool {
        self.kept.contains(&sequence)
    }

    /// The key of the line that a person matched to the posting of this sequence.
    pub fn line_matched_to(&self, sequence: u64) -> Option<&str> {
        let mut matches = self.matches.iter();
        matches.find(|(_, sequences)| sequences.contains(&sequence)).map(|(key, _)| key.as_str())
    }

    pub fn has_seen(&self, day: Date) -> bool {
        self.seen.range(day..).next().is_some_and(|(_, seen)| seen.days.contains(day))
    }

    pub fn carried(&self) -> &[Posting] {
        &self.carried
    }

    /// Keeps the latest so many statements, and all that is carried. Earlier days can then no
    /// longer be run.
    pub fn keep_latest(&mut self, statements: usize) {
        let oldest = self.seen.values().nth_back(statements.saturating_sub(1));
        let Some(day) = oldest.filter(|_| self.seen.len() > statements).map(|seen| seen.days.first)
        else {
            return;
        };
        self.seen = self.seen.split_off(&day);
        self.hints = self.hints.split_off(&day);
        self.forgotten_before = self.forgotten_before.max(Some(day));
    }

    /// Whether every statement that could have a posting of `days` has been seen: the next one
    /// and, unless `days` are the first of all, the one before.
    pub(super) fn is_surrounded(&self, days: Days) -> bool {
        let around = days.widened(1);
        let is_first =
            self.forgotten_before.is_none() && self.seen.range(..days.first).next().is_none();
        self.has_seen(around.last) && (is_first || self.has_seen(around.first))
    }

    pub(super) fn matched_by_people(&self) -> HashSet<u64> {
        self.matches.values().flatten().copied().collect()
    }
}

/// Some statements, indexed to say which of them had a posting.
pub(super) struct Witnesses<'a> {
    by_time: Vec<&'a Seen>,
    outside: HashMap<u64, Date>,
    awaited: HashMap<u64, Date>,
}

impl<'a> Witnesses<'a> {
    pub fn new(statements: impl Iterator<Item = &'a Seen>) -> Self {
        let by_time: Vec<_> = statements.collect();
        let index = |set: fn(&Seen) -> &BTreeSet<u64>| {
            by_time
                .iter()
                .flat_map(|seen| set(seen).iter().map(|key| (*key, seen.days.last)))
                .collect()
        };
        Self { outside: index(|seen| &seen.outside), awaited: index(|seen| &seen.awaited), by_time }
    }

    pub fn covering(&self, at: Time) -> Option<&'a Seen> {
        let later = self.by_time.partition_point(|seen| seen.span.end <= at);
        self.by_time.get(later).copied().filter(|seen| seen.span.contains(&at))
    }

    /// The day of a statement that had the posting.
    #[inline]
    pub fn had(&self, row: &PostingRow, name: &str) -> Option<Date> {
        self.had_posting(row.sequence, row.at, name)
    }

    #[inline]
    fn had_posting(&self, sequence: u64, at: Time, name: &str) -> Option<Date> {
        if self.by_time.is_empty() {
            return None;
        }
        let own = self
            .covering(at)
            .filter(|seen| sequence <= seen.through && !seen.lacked.contains(&sequence));
        own.map(|seen| seen.days.last)
            .or_else(|| self.outside.get(&sequence).copied())
            .or_else(|| self.awaits(name))
    }

    /// The day of a statement with a line that is to be booked under `reference`.
    pub fn awaits(&self, reference: &str) -> Option<Date> {
        if self.awaited.is_empty() { None } else { self.awaited.get(&mark(reference)).copied() }
    }
}
