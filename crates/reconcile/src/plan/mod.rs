//! Compares a statement with a channel's postings and says what to do. It changes nothing.
//!
//! # One run
//!
//! 1. Read the file with [`Theirs::read`], and choose the days: [`Theirs::day`], [`Rules::days_ending`].
//! 2. From one view of the ledger, fill [`Ours`] with the channel's postings in [`Run::scope`].
//! 3. Call [`plan`] with the channel's stored [`Memory`]. Show or keep [`Plan::report`].
//! 4. To apply, take [`Plan::work`], which a [`Stop`] withholds until [`Plan::approve`] lifts it.
//!    **Store [`Work::memory`] first**,
//!    then submit [`Work::actions`], tell [`Plan::refused`] of those that the ledger refused, and
//!    open [`Plan::cases`].
//!
//! Run one plan of a channel at a time. After a crash, run the file again: every action has an id
//! that derives from its cause, and so has every case. The memory goes first because it is what
//! keeps the next day's run from reversing a backfill.
//!
//! # A person's decisions
//!
//! | to | do |
//! |---|---|
//! | book a line | deposit or withdraw under the reference [`Case::book_as`]; if the account is not the line's, then `match_line` too |
//! | match a line | [`Memory::match_line`] |
//! | reverse a posting | `reverse` under [`reversal_id`], as a retry, since it may be refused already |
//! | dismiss | [`Memory::dismiss_line`], or [`Memory::keep_posting`] for a case without a line |

mod guards;
mod index;
mod keys;
mod lines;
mod matcher;
mod memory;
mod ours;
mod outcome;
mod postings;
mod report;
mod result;
mod rows;
mod rules;
mod store;
mod theirs;
mod unmatched;

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::civil::Date;
use model::Time;

use crate::Profile;
use keys::Keys;
use matcher::{Matcher, Verdicts};
use memory::Witnesses;
pub use memory::{Memory, Standing};
pub use ours::{Ledger, LedgerError, Name, Ours, Past, Posting, Questions, Reversal};
pub use outcome::{Action, BankLine, Booked, Booking, Case, Cause, Outcome, Stop, Subject};
pub use report::{Change, Counts, Figure, Report, Side, Total};
pub use result::{Plan, Work};
pub use rows::write_saved_table;
pub use rules::{Calendar, Days, Rules, Weekday};
pub use store::ROWS_MAX;
use theirs::Line;
pub use theirs::Theirs;

/// No person can work through so many, and every case stays in the server's memory.
const CASES_MAX: u64 = 100_000;

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("one side of a run holds at most {0}")]
    TooLarge(&'static str),
    #[error("the file names no asset, and the channel has not moved exactly one; give --asset")]
    NoAsset,
    #[error("the days {0} are the wrong way round")]
    Backwards(Days),
    #[error("a statement for {seen} has been run, and {days} covers only a part of it")]
    Overlap { days: Days, seen: Days },
    #[error("days before {kept_from} are closed, and cannot be run again")]
    Forgotten { kept_from: Date },
    #[error(transparent)]
    Profile(#[from] tables::TableError),
    #[error("the day cannot be used: {0}")]
    Calendar(#[from] jiff::Error),
    #[error("a total {0}")]
    Total(#[from] model::DecimalError),
    #[error("the ledger could not be read: {0}")]
    Ledger(#[from] LedgerError),
}

/// Which statement is being run.
#[derive(Clone, Copy, Debug)]
pub struct Run<'a> {
    pub channel: &'a str,
    pub days: Days,
    pub profile: &'a Profile,
}

impl Run<'_> {
    pub fn scope(&self, memory: &Memory) -> Result<Scope, PlanError> {
        let window = Calendar::of(self.profile)?.span(self.days.widened(1))?;
        let (first, last) = (memory.seen.values().next(), memory.seen.values().next_back());
        let seen = first.zip(last).map(|(first, last)| first.span.start..last.span.end);
        let through = memory.seen.values().map(|seen| seen.through).max().unwrap_or(0);
        Ok(Scope { window, seen: seen.unwrap_or_default(), through })
    }
}

/// The postings that belong in [`Ours`]: those of the run's days and a day either side, and those
/// booked since the last run but dated on a day already run, which no statement would else check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope {
    window: Range<Time>,
    seen: Range<Time>,
    through: u64,
}

impl Scope {
    #[inline]
    pub fn contains(&self, at: Time, sequence: u64) -> bool {
        self.window.contains(&at) || (sequence > self.through && self.seen.contains(&at))
    }

    /// Whether it may contain a posting between these times, with a sequence up to `sequence_max`.
    pub fn touches(&self, first_at: Time, last_at: Time, sequence_max: u64) -> bool {
        let meets = |span: &Range<Time>| first_at < span.end && span.start <= last_at;
        meets(&self.window) || (sequence_max > self.through && meets(&self.seen))
    }
}

/// The id under which a run reverses the operation at `sequence`.
pub fn reversal_id(sequence: u64) -> String {
    format!("reconcile-reverse-{sequence}")
}

/// What stays fixed while a run is planned.
#[derive(Debug)]
struct Sides {
    theirs: Theirs,
    keys: Keys,
    calendar: Calendar,
    scales: BTreeMap<String, u8>,
    is_partial: bool,
}

impl Sides {
    fn scale(&self, asset: &str) -> Option<u8> {
        self.scales.get(asset).copied()
    }

    fn booking_reference(&self, index: u32, line: &Line) -> String {
        if is_bookable(line.reference) {
            line.reference.to_owned()
        } else {
            self.keys.of(index, line)
        }
    }
}

/// Whether the ledger takes this as a reference.
fn is_bookable(reference: &str) -> bool {
    !reference.is_empty() && model::check_name("reference", reference).is_ok()
}

/// Plans one run. The result depends on the arguments alone.
pub fn plan(
    mut ours: Ours,
    mut theirs: Theirs,
    memory: &Memory,
    ledger: &dyn Ledger,
    run: &Run,
) -> Result<Plan, PlanError> {
    let is_partial = theirs.summary.partial && !run.profile.rules.whole_day;
    guards::check_days(run, memory, is_partial)?;
    let calendar = Calendar::of(run.profile)?;
    let span = calendar.span(run.days)?;
    if let Some(unnamed) = theirs.store.assets.iter_mut().find(|asset| asset.is_empty()) {
        *unnamed = ledger.only_asset()?.ok_or(PlanError::NoAsset)?;
    }
    let through = ours.rows.iter().map(|row| row.sequence).max().unwrap_or(0);
    matcher::add_carried(&mut ours, run, memory, ledger)?;
    let mut scales = BTreeMap::new();
    for asset in theirs.store.assets.iter().chain(&ours.store.assets) {
        scales.extend(ledger.scale(asset)?.map(|scale| (asset.clone(), scale)));
    }

    let (partners, repeated) = matcher::join(&mut ours, &mut theirs);
    let unnamed = (0..theirs.len()).filter(|line| theirs.lacks_reference(*line));
    let mut alike: Vec<_> = unnamed.chain(repeated.iter().copied()).collect();
    alike.sort_unstable();
    let keys = Keys::new(run.channel, &theirs, alike.into_iter());
    let (lines, postings) = (vec![None; theirs.rows.len()], vec![None; ours.rows.len()]);
    let sides = Sides { theirs, keys, calendar, scales, is_partial };
    let is_former =
        |seen: &&memory::Seen| seen.days.first <= run.days.last && run.days.first <= seen.days.last;
    let mut matcher = Matcher {
        run,
        sides: &sides,
        ours,
        memory,
        ledger,
        span: span.clone(),
        others: Witnesses::new(memory.seen.values().filter(|seen| !is_former(seen))),
        former: Witnesses::new(memory.seen.values().filter(is_former)),
        matched_by_people: memory.matched_by_people(),
        verdicts: Verdicts { lines, partners, postings, findings: Vec::new() },
        fetched: Default::default(),
        repeated,
        awaited: Vec::new(),
    };
    matcher.match_whole_batches()?;
    matcher.match_plain_pairs()?;
    matcher.match_the_rest()?;

    let mut next = matcher.remember(through);
    let mut stops = guards::check_file(run, &sides.theirs, &mut next)?;
    stops.extend(matcher.settle_postings(&mut next)?);
    if let cases @ CASES_MAX.. = matcher.verdicts.findings.len() as u64 {
        stops.push(Stop::TooManyCases { cases });
    }
    let Matcher { ours, verdicts, .. } = matcher;
    Ok(Plan {
        channel: run.channel.to_owned(),
        days: run.days,
        span,
        ours,
        sides,
        verdicts,
        stops,
        memory: next,
    })
}
