//! A finished plan, which builds its operations and cases only when they are asked for.

use std::ops::Range;

use model::{Decimal, MEMO_BYTES_MAX, Money, Time};

use super::keys::rebooking;
use super::matcher::{Finding, Verdicts};
use super::postings::spent_message;
use super::unmatched::refusal_message;
use super::{
    Action, BankLine, Booked, Booking, Case, Cause, Change, Counts, Days, Memory, Name, Ours,
    Outcome, Sides, Stop, Subject, reversal_id,
};
use crate::sum::shown;

#[derive(Debug)]
pub struct Plan {
    pub(super) channel: String,
    pub(super) days: Days,
    pub(super) span: Range<Time>,
    pub(super) ours: Ours,
    pub(super) sides: Sides,
    pub(super) verdicts: Verdicts,
    pub(super) stops: Vec<Stop>,
    pub(super) memory: Memory,
}

/// A plan that nothing stops.
#[derive(Clone, Copy, Debug)]
pub struct Work<'a>(&'a Plan);

impl<'a> Work<'a> {
    /// To be stored before any action is submitted.
    pub fn memory(self) -> &'a Memory {
        &self.0.memory
    }

    /// All money in comes before any money out, which it may have to cover.
    pub fn actions(self) -> impl Iterator<Item = Action<'a>> {
        let plan = self.0;
        let in_order = move |money_in| {
            let lines = with_outcome(&plan.verdicts.lines, &[Outcome::Backfill, Outcome::Fee]);
            let lines = lines
                .filter(move |line| plan.sides.theirs.get(*line).amount.is_negative() != money_in);
            let postings = with_outcome(&plan.verdicts.postings, &[Outcome::Reverse]);
            let postings = postings
                .filter(move |posting| plan.ours.get(*posting).amount.is_negative() == money_in);
            lines
                .map(|line| plan.booking(line))
                .chain(postings.map(|posting| plan.reversal(posting)))
        };
        in_order(true).chain(in_order(false))
    }
}

fn with_outcome(
    outcomes: &[Option<Outcome>],
    wanted: &'static [Outcome],
) -> impl Iterator<Item = u32> {
    let is_wanted = |outcome: Outcome| wanted.contains(&outcome);
    (0..)
        .zip(outcomes)
        .filter(move |(_, outcome)| outcome.is_some_and(is_wanted))
        .map(|(row, _)| row)
}

impl Plan {
    pub fn work(&self) -> Result<Work<'_>, &[Stop]> {
        if self.stops.is_empty() { Ok(Work(self)) } else { Err(&self.stops) }
    }

    pub fn stops(&self) -> &[Stop] {
        &self.stops
    }

    /// Lifts the stops that a person has seen, of those that [can be](Stop::can_be_approved).
    pub fn approve(&mut self, seen: &[Stop]) {
        self.stops.retain(|stop| !seen.iter().any(|seen| seen.covers(stop)));
    }

    /// Everything that needs a person, including what earlier runs found and is still so.
    pub fn cases(&self) -> impl ExactSizeIterator<Item = Case> {
        self.verdicts.findings.iter().map(|finding| self.case(finding))
    }

    /// Turns an action that the ledger refused with `message` into a case, in the report too.
    pub fn refused(&mut self, Subject { is_line, row }: Subject, message: &str) {
        let finding = if is_line {
            self.verdicts.lines[row as usize] = Some(Outcome::Manual);
            let line = self.sides.theirs.get(row);
            let reference = self.sides.booking_reference(row, &line);
            // A refused deposit does not use up its id.
            let book_as = if line.amount.is_negative() { rebooking(&reference) } else { reference };
            let (cause, message) = (Cause::Refused, refusal_message(message));
            Finding { cause, message, line: Some(row), postings: vec![], book_as: Some(book_as) }
        } else {
            self.verdicts.postings[row as usize] = Some(Outcome::Manual);
            let (cause, message) = (Cause::Spent, spent_message(message));
            Finding { cause, message, line: None, postings: vec![row], book_as: None }
        };
        self.verdicts.findings.push(finding);
    }

    pub fn days(&self) -> Days {
        self.days
    }

    /// Whether the file stands for only a part of its days.
    pub fn is_partial(&self) -> bool {
        self.sides.is_partial
    }

    pub(super) fn shown(&self, amount: Decimal, asset: &str) -> Money {
        shown(amount, self.sides.scale(asset).unwrap_or(0))
    }

    /// Up to `limit` of each outcome. `counts` spares the search for more than there are.
    pub(super) fn changes(&self, counts: &Counts, limit: usize) -> Vec<Change> {
        let first = |outcomes, wanted: &'static [Outcome], count: u64| {
            let rows = with_outcome(outcomes, wanted).take(limit.min(count as usize));
            rows.map(|row| (wanted[0], row))
        };
        let Verdicts { lines, postings, .. } = &self.verdicts;
        let of_line = |(outcome, index)| {
            let line = self.sides.theirs.get(index);
            Change {
                outcome,
                id: Name::Reference(self.sides.booking_reference(index, &line)).id(&self.channel),
                account: line.account.into(),
                asset: line.asset.into(),
                amount: self.shown(line.amount, line.asset),
                at: self.sides.calendar.time_of(line.when).to_timestamp(),
            }
        };
        let of_posting = |(outcome, number)| {
            let Booked { id, account, asset, amount, at, .. } = self.booked(number);
            Change { outcome, id, account, asset, amount, at }
        };
        let booked = first(lines, &[Outcome::Backfill], counts.backfilled).chain(first(
            lines,
            &[Outcome::Fee],
            counts.fees,
        ));
        let lacked = first(postings, &[Outcome::Reverse], counts.reversed).chain(first(
            postings,
            &[Outcome::Carried],
            counts.carried,
        ));
        booked.map(of_line).chain(lacked.map(of_posting)).collect()
    }

    fn booking(&self, index: u32) -> Action<'_> {
        let line = self.sides.theirs.get(index);
        let memo = line.text().split(char::is_control).next().unwrap_or("");
        let booking = Booking {
            channel: &self.channel,
            reference: self.sides.booking_reference(index, &line),
            account: line.account,
            asset: line.asset,
            amount: self.shown(line.amount.abs(), line.asset),
            at: self.sides.calendar.time_of(line.when),
            kind: if line.is_fee { "fee" } else { "backfill" },
            memo: &memo[..memo.floor_char_boundary(MEMO_BYTES_MAX)],
            metadata: line.metadata(),
            line: index,
        };
        if line.amount.is_negative() { Action::Withdraw(booking) } else { Action::Deposit(booking) }
    }

    fn reversal(&self, number: u32) -> Action<'_> {
        let posting = self.ours.get(number);
        let (id, of) = (reversal_id(posting.sequence), posting.name.id(&self.channel));
        Action::Reverse { id, of, kind: "reconcile", posting: number }
    }

    fn booked(&self, number: u32) -> Booked {
        let posting = self.ours.get(number);
        Booked {
            id: posting.name.id(&self.channel),
            sequence: posting.sequence,
            account: posting.account.into(),
            asset: posting.asset.into(),
            amount: self.shown(posting.amount, posting.asset),
            at: posting.at.to_timestamp(),
            reversed: posting.reversed,
            loaded: posting.loaded,
        }
    }

    fn case(&self, finding: &Finding) -> Case {
        let theirs = finding.line.map(|index| {
            let line = self.sides.theirs.get(index);
            BankLine {
                key: self.sides.keys.of(index, &line),
                line: line.number,
                reference: line.reference.into(),
                account: line.account.into(),
                asset: line.asset.into(),
                amount: self.shown(line.amount, line.asset),
                at: self.sides.calendar.time_of(line.when).to_timestamp(),
                text: line.text().into(),
            }
        });
        let ours: Vec<_> = finding.postings.iter().map(|posting| self.booked(*posting)).collect();
        let subject = theirs
            .as_ref()
            .map_or_else(|| format!("posting-{}", ours[0].sequence), |line| line.key.clone());
        let Finding { cause, message, book_as, .. } = finding;
        let name = serde_json::to_value(cause).expect("a cause is plain text");
        let key = format!("{}-{subject}", name.as_str().unwrap_or_default());
        Case {
            key,
            cause: *cause,
            message: message.clone(),
            theirs,
            ours,
            book_as: book_as.clone(),
        }
    }
}
