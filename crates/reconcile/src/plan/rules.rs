//! A channel's rules for matching, and its calendar.

use std::ops::Range;

use jiff::civil::{self, Date};
use jiff::tz::TimeZone;
use model::Time;
use serde::{Deserialize, Serialize};

use super::PlanError;
use crate::Profile;
use crate::read::When;

const REVERSE_PERCENT_MAX: u8 = 10;
const REVERSE_COUNT_FREE: u64 = 10;

/// With fewer postings than this, a statement that has none of them is still plausible.
const BUSY_DAY_POSTINGS: u64 = 3;
/// A file that lacks half a day is taken for cut off, once that half is so many postings.
const HALF_DAY_POSTINGS: u64 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Weekday {
    Mon = 1,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

// Not a doc comment, which clap would show as the description of a command.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    /// When the bank's day ends; before noon, on the next date [default: 00:00]
    #[arg(long, value_name = "HH:MM")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cutoff: Option<civil::Time>,
    /// Weekdays without a statement; the next statement covers them
    #[arg(long, value_name = "DAYS", value_delimiter = ',')]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub closed_on: Vec<Weekday>,
    /// The channel's account at the bank; entries of other accounts are left out
    #[arg(long, value_name = "NUMBER")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bank_account: Option<String>,
    /// The ledger account that pays the bank's fees
    #[arg(long, value_name = "ACCOUNT")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fee_account: Option<String>,
    /// Take a notification or a bill of payments only for the whole day's statement
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub whole_day: bool,
    /// Stop for approval when the bank lacks more than this share of a day [default: 10]
    #[arg(long, value_name = "PERCENT")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverse_percent_max: Option<u8>,
    /// So many missing postings are plausible whatever their share [default: 10]
    #[arg(long, value_name = "COUNT")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverse_count_free: Option<u64>,
}

impl Rules {
    /// The days that the statement of `day` covers: it, and the closed days just before it.
    pub fn days_ending(&self, day: Date) -> Days {
        let is_closed = |date: &Date| self.is_closed(*date);
        let earlier = std::iter::successors(day.yesterday().ok(), |date| date.yesterday().ok());
        Days { first: earlier.take(6).take_while(is_closed).last().unwrap_or(day), last: day }
    }

    pub fn is_closed(&self, day: Date) -> bool {
        self.closed_on.iter().any(|closed| *closed as i8 == day.weekday().to_monday_one_offset())
    }

    /// These rules, with `saved` supplying whatever they leave out.
    pub(crate) fn or(self, saved: Self) -> Self {
        Self {
            cutoff: self.cutoff.or(saved.cutoff),
            closed_on: if self.closed_on.is_empty() { saved.closed_on } else { self.closed_on },
            bank_account: self.bank_account.or(saved.bank_account),
            fee_account: self.fee_account.or(saved.fee_account),
            whole_day: self.whole_day || saved.whole_day,
            reverse_percent_max: self.reverse_percent_max.or(saved.reverse_percent_max),
            reverse_count_free: self.reverse_count_free.or(saved.reverse_count_free),
        }
    }

    pub(super) fn is_implausible(&self, missing: u64, postings: u64) -> bool {
        let percent = u64::from(self.reverse_percent_max.unwrap_or(REVERSE_PERCENT_MAX));
        let is_many = missing > self.reverse_count_free.unwrap_or(REVERSE_COUNT_FREE)
            || (missing == postings && postings >= BUSY_DAY_POSTINGS)
            || (self.reverse_count_free.is_none()
                && missing * 2 >= postings
                && missing >= HALF_DAY_POSTINGS);
        is_many && missing * 100 > postings * percent
    }
}

/// The business days that one statement covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Days {
    pub first: Date,
    pub last: Date,
}

impl Days {
    pub fn contains(self, day: Date) -> bool {
        (self.first..=self.last).contains(&day)
    }

    pub fn iter(self) -> impl Iterator<Item = Date> {
        self.first.series(jiff::Span::new().days(1)).take_while(move |day| *day <= self.last)
    }

    pub(super) fn widened(self, days: i32) -> Self {
        let span = jiff::Span::new().days(days);
        Self { first: self.first.saturating_sub(span), last: self.last.saturating_add(span) }
    }
}

impl std::fmt::Display for Days {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.first == self.last {
            self.last.fmt(out)
        } else {
            write!(out, "{} to {}", self.first, self.last)
        }
    }
}

/// Where a bank's business days begin and end.
#[derive(Clone, Debug)]
pub struct Calendar {
    pub zone: TimeZone,
    cutoff: civil::Time,
}

impl Calendar {
    pub fn of(profile: &Profile) -> Result<Self, PlanError> {
        Ok(Self {
            zone: profile.table.zone()?,
            cutoff: profile.rules.cutoff.unwrap_or(civil::Time::MIN),
        })
    }

    fn starts_the_evening_before(&self) -> bool {
        self.cutoff.hour() >= 12
    }

    fn start(&self, day: Date) -> Result<Time, jiff::Error> {
        let date = if self.starts_the_evening_before() { day.yesterday()? } else { day };
        Ok(self.zone.to_timestamp(date.to_datetime(self.cutoff))?.into())
    }

    pub fn span(&self, days: Days) -> Result<Range<Time>, PlanError> {
        Ok(self.start(days.first)?..self.start(days.last.tomorrow()?)?)
    }

    pub fn day_of(&self, at: Time) -> Date {
        let local = self.zone.to_datetime(at.to_timestamp());
        let shift =
            i32::from(self.starts_the_evening_before()) - i32::from(local.time() < self.cutoff);
        local.date().saturating_add(jiff::Span::new().days(shift))
    }

    /// A bare date stands for its first moment that lies in the business day of that name.
    pub fn time_of(&self, when: When) -> Time {
        let first = if self.starts_the_evening_before() { civil::Time::MIN } else { self.cutoff };
        let start =
            || self.zone.to_timestamp(when.date.to_datetime(first)).map_or(Time::MAX, Time::from);
        when.time.unwrap_or_else(start).clamp(Time::MIN, Time::MAX)
    }
}
