//! What becomes of a line that nothing matches: a backfill, a fee or a case.

use foldhash::HashMap;
use model::Decimal;

use super::keys::rebooking;
use super::matcher::{Finding, Found, Matcher};
use super::memory::mark;
use super::theirs::Line;
use super::{Cause, Outcome, PlanError};

/// Postings by account, asset and amount.
pub(super) type Dropped = HashMap<(String, String, Decimal), u32>;

impl Matcher<'_> {
    /// Without `book_as`, the line is to be booked under its key.
    pub fn open_case(
        &mut self,
        index: u32,
        line: &Line,
        cause: Cause,
        message: String,
        postings: Vec<u32>,
        book_as: Option<String>,
    ) {
        let book_as = book_as.unwrap_or_else(|| self.sides.keys.of(index, line));
        self.awaited.push(mark(&book_as));
        self.record(
            index,
            line,
            Finding { cause, message, line: Some(index), postings, book_as: Some(book_as) },
        );
    }

    fn is_dismissed(&self, index: u32, line: &Line) -> bool {
        let dismissed = &self.memory.dismissed;
        !dismissed.is_empty() && dismissed.contains(&self.sides.keys.of(index, line))
    }

    pub fn record(&mut self, index: u32, line: &Line, finding: Finding) {
        let is_dismissed = self.is_dismissed(index, line);
        self.verdicts.lines[index as usize] =
            Some(if is_dismissed { Outcome::Dismissed } else { Outcome::Manual });
        self.verdicts.findings.extend((!is_dismissed).then_some(finding));
    }

    /// Makes a posting part of a line's case, so that it is neither carried nor reversed.
    pub fn involve(&mut self, posting: u32) {
        if self.is_free(posting) {
            self.verdicts.postings[posting as usize] = Some(Outcome::Manual);
        }
    }

    fn why_not(&self, line: &Line, posting: u32) -> (Cause, String) {
        if self.ours.reversed[posting as usize] {
            (Cause::Reversed, "the bank has a payment that we reversed".into())
        } else if let Some(day) = self.had_elsewhere(posting) {
            (Cause::Repeated, format!("the statement of {day} has it too"))
        } else if let Some(what) = self.difference(line, posting).filter(|_| self.is_free(posting))
        {
            (Cause::Differs, format!("the {what} differs"))
        } else {
            (Cause::Repeated, "another line has already matched its posting".into())
        }
    }

    /// The line leads to a posting, by `name`, but they cannot be matched.
    pub fn conflict(
        &mut self,
        index: u32,
        line: &Line,
        posting: u32,
        name: Option<&str>,
    ) -> Result<(), PlanError> {
        let (cause, message) = self.why_not(line, posting);
        let again = name.filter(|_| cause != Cause::Repeated).map(rebooking);
        if !self.was_booked_again(index, line, again.as_deref())? {
            self.involve(posting);
            self.open_case(index, line, cause, message, vec![posting], again);
        }
        Ok(())
    }

    pub fn refused(
        &mut self,
        index: u32,
        line: &Line,
        name: &str,
        refusal: &str,
    ) -> Result<(), PlanError> {
        let again = rebooking(name);
        if !self.was_booked_again(index, line, Some(&again))? {
            self.open_case(
                index,
                line,
                Cause::Refused,
                refusal_message(refusal),
                Vec::new(),
                Some(again),
            );
        }
        Ok(())
    }

    fn was_booked_again(
        &mut self,
        index: u32,
        line: &Line,
        again: Option<&str>,
    ) -> Result<bool, PlanError> {
        let Some(again) = again else { return Ok(false) };
        let Found::Posting(posting) = self.find(again, line)? else { return Ok(false) };
        self.booked_for(index, line, posting)?;
        Ok(true)
    }

    /// The posting was booked for this very line, perhaps to an account of a person's choosing.
    pub fn booked_for(&mut self, index: u32, line: &Line, posting: u32) -> Result<(), PlanError> {
        if self.is_free(posting) && matches!(self.difference(line, posting), None | Some("account"))
        {
            self.pair(
                index,
                posting,
                if line.is_fee { Outcome::ByReference } else { Outcome::ByPerson },
            );
        } else {
            let (cause, message) = self.why_not(line, posting);
            self.involve(posting);
            self.record(
                index,
                line,
                Finding {
                    cause,
                    message,
                    line: Some(index),
                    postings: vec![posting],
                    book_as: None,
                },
            );
        }
        Ok(())
    }

    /// Postings that an earlier file of these days had and this one lacks.
    pub fn dropped_postings(&self) -> Dropped {
        let days = self.run.days;
        let hints: Vec<_> =
            self.memory.hints.range(days.first..=days.last).map(|(_, hints)| hints).collect();
        let is_first_file =
            hints.is_empty() && self.memory.seen.range(days.first..=days.last).next().is_none();
        if self.sides.is_partial || is_first_file {
            return Dropped::default();
        }
        let was_had = |posting: &u32| {
            let (row, name) = (&self.ours.rows[*posting as usize], self.ours.name(*posting));
            self.former.had(row, name).is_some()
                || hints.iter().any(|hints| hints.name(row.sequence, name))
        };
        let dropped = (0..self.ours.len()).filter(|posting| self.is_free(*posting)).filter(was_had);
        let keyed = |number| {
            let posting = self.ours.get(number);
            ((posting.account.to_owned(), posting.asset.to_owned(), posting.amount), number)
        };
        dropped.map(keyed).collect()
    }

    pub fn bank_only(
        &mut self,
        index: u32,
        line: &Line,
        dropped: &Dropped,
    ) -> Result<(), PlanError> {
        if line.amount.is_zero() || self.is_dismissed(index, line) {
            self.verdicts.lines[index as usize] =
                Some(if line.amount.is_zero() { Outcome::Zero } else { Outcome::Dismissed });
            return Ok(());
        }
        let is_named = super::is_bookable(line.reference);
        let renamed = if dropped.is_empty() {
            None
        } else {
            dropped.get(&(line.account.into(), line.asset.into(), line.amount))
        };
        let unbookable = match self.sides.scale(line.asset) {
            None => Some(format!("the asset {:?} is not defined", line.asset)),
            Some(scale) => line
                .amount
                .to_amount(scale)
                .err()
                .map(|error| format!("the amount {} {error}", line.amount)),
        };
        // No notification will ever come for a fee, so its key is as good as a reference.
        let (cause, message) = if !is_named && !line.is_fee {
            (
                Cause::NoReference,
                "no posting fits it, and it has no usable reference to book it under".into(),
            )
        } else if let Some(message) = unbookable {
            (Cause::Unbookable, message)
        } else if line.account.is_empty() {
            (Cause::UnknownAccount, "no posting fits it, and it names no account".into())
        } else if !self.ledger.accepts(line.account, !line.amount.is_negative())? {
            (Cause::UnknownAccount, format!("there is no account {:?}", line.account))
        } else if renamed.is_some() {
            (
                Cause::Renamed,
                "an earlier file had this amount for this account under another reference".into(),
            )
        } else {
            self.awaited.push(mark(&self.sides.booking_reference(index, line)));
            self.verdicts.lines[index as usize] =
                Some(if line.is_fee { Outcome::Fee } else { Outcome::Backfill });
            return Ok(());
        };
        let own = is_named.then(|| line.reference.to_owned());
        self.open_case(index, line, cause, message, Vec::from_iter(renamed.copied()), own);
        Ok(())
    }
}

pub(super) fn refusal_message(refusal: &str) -> String {
    format!("the bank has a payment that we refused: {refusal}")
}
