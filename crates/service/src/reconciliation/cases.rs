//! The cases that runs open, and withdraw again when a later run no longer finds their cause.

use std::collections::HashSet;

use jiff::civil::Date;
use model::Commands;
use reconcile::plan::{self, Cause, Days, Plan, Report, Stop};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::channel::Channel;
use super::{Reconciler, Result, SENDER};
use crate::cases::{ACKNOWLEDGE, Case, CaseId, Filter};

/// A line or a posting that could not be settled.
pub(super) const DIFFERENCE: &str = "reconcile";
/// A whole statement that was stopped, could not be read or has not come.
pub(super) const STATEMENT: &str = "statement";

const OPENED_AT_ONCE: usize = 500;
const TEXT_BYTES_MAX: usize = 2048;

/// The detail of a [`DIFFERENCE`].
#[derive(Serialize, Deserialize)]
pub(super) struct Difference {
    pub channel: String,
    pub days: Days,
    /// The run that first found it.
    pub run: u64,
    #[serde(flatten)]
    pub found: plan::Case,
}

impl Difference {
    /// The posting that a reversal would undo.
    pub fn reversible(&self) -> Option<&plan::Booked> {
        let is_ours_in_doubt = self.found.theirs.is_none() || self.found.cause == Cause::Differs;
        self.found.ours.first().filter(|it| is_ours_in_doubt && !it.reversed && !it.loaded)
    }

    /// `turn` counts the earlier cases of this cause that were withdrawn.
    fn to_case(&self, turn: u32) -> Case {
        let plan::Case { key, cause, message, theirs, ours, book_as } = &self.found;
        let line = theirs
            .iter()
            .map(|it| format!("bank: {} {} {} {}", it.reference, it.amount, it.asset, it.account));
        let posting = ours
            .iter()
            .take(1)
            .map(|it| format!("ledger: {} {} {} {}", it.id, it.amount, it.asset, it.account));
        let sides: Vec<_> =
            line.chain(posting).map(|side| side.replace("  ", " ").trim_end().to_owned()).collect();
        let summary = format!("{}, {}: {message} ({})", self.channel, self.days, sides.join("; "));
        let accounts = theirs.iter().map(|it| &it.account).chain(ours.iter().map(|it| &it.account));
        let mut case =
            Case::new(DIFFERENCE, &[&self.channel, key, &turn.to_string()], &summary, self)
                .accounts(accounts.filter(|account| !account.is_empty()));
        let can_reverse = self.reversible().is_some();
        if *cause == Cause::Differs && can_reverse && book_as.is_some() {
            case = case.offer("book", "Reverse the posting and book the bank's line in its place. Input: {\"account\": NAME}, if not the line's.");
        } else if *cause != Cause::Differs && book_as.is_some() {
            case = case.offer("book", "Book the bank's line as a further payment. Input: {\"account\": NAME}, if not the line's.");
        }
        if theirs.is_some() {
            case = case.offer("match", "Take the line for what the ledger has already booked. Input: {\"ids\": [ID]}, unless the case shows one posting.");
        }
        if can_reverse {
            case =
                case.offer("reverse", "Reverse the posting's whole operation, and book nothing.");
        }
        case.offer("dismiss", "Leave the ledger as it is, in later runs too.")
    }
}

impl Reconciler {
    /// Opens the plan's cases, and withdraws those that it shows to have gone. Acting on one of
    /// those could pay twice: a corrected file may have had its line backfilled.
    pub(super) fn update_cases(&self, channel: &mut Channel, run: u64, plan: &Plan) -> Result<()> {
        let (days, mut found) = (plan.days(), HashSet::new());
        let open = self.open_differences(&channel.name)?;
        let known: HashSet<_> = open.iter().map(|(_, it)| it.found.key.as_str()).collect();
        let mut new = plan
            .cases()
            .filter(|case| found.insert(case.key.clone()) && !known.contains(&*case.key));
        loop {
            let difference = |mut found: plan::Case| {
                if let Some(line) = &mut found.theirs {
                    line.text.truncate(line.text.floor_char_boundary(TEXT_BYTES_MAX));
                }
                Difference { channel: channel.name.clone(), days, run, found }
            };
            let some: Vec<_> = new.by_ref().take(OPENED_AT_ONCE).map(difference).collect();
            if some.is_empty() {
                break;
            }
            self.open_differences_anew(some)?;
        }
        // Every whole run looks at all carried postings, but only at the lines of its own days.
        let is_covered = |it: &Difference| it.found.theirs.is_none() || days.contains(it.days.last);
        let before = std::mem::take(&mut channel.state.overtaken);
        for (id, difference) in open.iter().filter(|(_, it)| !found.contains(&it.found.key)) {
            let has_gone = before.contains(id) || (!plan.is_partial() && is_covered(difference));
            if has_gone
                && !self.0.cases.withdraw(SENDER, *id, &format!("run {run} no longer finds it"))?
            {
                channel.state.overtaken.insert(*id);
            }
        }
        Ok(())
    }

    /// A case is never reopened, so a cause that returns after it was withdrawn gets another.
    fn open_differences_anew(&self, mut differences: Vec<Difference>) -> Result<()> {
        for turn in 0.. {
            let cases: Vec<_> = differences.iter().map(|it| it.to_case(turn)).collect();
            let ids: Vec<_> = cases.iter().map(|case| case.id).collect();
            let opened = self.0.cases.open_with(SENDER, Commands::new(), cases)?;
            for ((difference, id), is_new) in
                std::mem::take(&mut differences).into_iter().zip(ids).zip(opened.new)
            {
                if !is_new
                    && self.0.cases.get(id)?.history.last().is_some_and(|step| step.by == SENDER)
                {
                    differences.push(difference);
                }
            }
            if differences.is_empty() {
                break;
            }
        }
        Ok(())
    }

    fn open_differences(&self, channel: &str) -> Result<Vec<(CaseId, Difference)>> {
        self.open_differences_if(channel, |_| true)
    }

    pub(super) fn open_differences_if(
        &self,
        channel: &str,
        is_wanted: impl Fn(&Case) -> bool,
    ) -> Result<Vec<(CaseId, Difference)>> {
        let mut open = Vec::new();
        self.0.cases.for_each(Filter { kind: Some(DIFFERENCE), ..Filter::OPEN }, |case| {
            let difference: Difference = case.detail()?;
            if difference.channel == channel && is_wanted(case) {
                open.push((case.id, difference));
            }
            Ok(())
        })?;
        Ok(open)
    }

    /// `replaced` is an earlier stopped run of the same day.
    pub(super) fn open_stopped(
        &self,
        run: u64,
        report: &Report,
        replaced: Option<u64>,
    ) -> Result<()> {
        let Report { channel, days, stops, .. } = report;
        let reasons: Vec<_> = stops.iter().map(Stop::to_string).collect();
        let summary = format!("{channel}, {days}: run {run} was stopped: {}", reasons.join("; "));
        let detail = json!({"cause": "stopped", "channel": channel, "days": days, "run": run, "stops": stops});
        let mut case = Case::new(STATEMENT, &["stopped", &run.to_string()], &summary, &detail);
        if stops.iter().all(Stop::can_be_approved) {
            case = case.offer("approve", "The file is right: apply it.");
        }
        self.0.cases.open(SENDER, case.offer(ACKNOWLEDGE, "Leave the file unapplied."))?;
        replaced.map_or(Ok(()), |other| self.withdraw_stopped(other, run))
    }

    fn withdraw_stopped(&self, stopped: u64, run: u64) -> Result<()> {
        let id = CaseId::of(STATEMENT, &["stopped", &stopped.to_string()]);
        let why = if stopped == run {
            "it was approved".into()
        } else {
            format!("run {run} has taken its place")
        };
        Ok(self.0.cases.withdraw(SENDER, id, &why).map(drop)?)
    }

    /// Withdraws what was waiting for a whole statement of `days`, which `run` has applied.
    pub(super) fn withdraw_awaited(
        &self,
        channel: &mut Channel,
        run: u64,
        days: Days,
    ) -> Result<()> {
        for (_, stopped) in channel.state.stopped.extract_if(days.first..=days.last, |_, _| true) {
            self.withdraw_stopped(stopped, run)?;
        }
        let Some(due_through) = channel.state.due_through else { return Ok(()) };
        for day in days.iter().take_while(|day| *day <= due_through) {
            let id = CaseId::of(STATEMENT, &["missing", &channel.name, &day.to_string()]);
            self.0.cases.withdraw(SENDER, id, &format!("it came, and is run {run}"))?;
        }
        Ok(())
    }

    pub(super) fn open_missing(&self, channel: &str, day: Date) -> Result<()> {
        let summary = format!("{channel}: the statement of {day} has not come");
        let detail = json!({"cause": "missing", "channel": channel, "day": day});
        let case = Case::new(STATEMENT, &["missing", channel, &day.to_string()], &summary, &detail);
        let case = case.offer(ACKNOWLEDGE, "The bank will send none for this day.");
        Ok(self.0.cases.open(SENDER, case).map(drop)?)
    }

    /// `version` tells this file from others of its name.
    pub(super) fn open_unreadable(
        &self,
        channel: &str,
        file: &str,
        version: &str,
        error: &dyn std::fmt::Display,
    ) -> Result<()> {
        let summary = format!("{channel}: {file} cannot be run: {error}");
        let detail = json!({"cause": "unreadable", "channel": channel, "file_name": file});
        let case = Case::new(STATEMENT, &["unreadable", channel, file, version], &summary, &detail);
        let case =
            case.offer(ACKNOWLEDGE, "The file has been replaced, run by hand, or is not needed.");
        Ok(self.0.cases.open(SENDER, case).map(drop)?)
    }
}
