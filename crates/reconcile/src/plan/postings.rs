//! What becomes of the postings that no line matched, and what the run leaves for the next.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::matcher::{Finding, Matcher, reversal_ids};
use super::memory::{OpenLine, Seen, Witnesses, mark};
use super::{Cause, Days, Memory, Outcome, PlanError, Posting, Questions, Reversal, Stop};

/// An unmatched line this many days from a posting may still be that posting.
const LOOKALIKE_DAYS: i32 = 7;

impl Matcher<'_> {
    /// The memory with this statement in it. `through` is the last sequence that the run was given.
    pub fn remember(&self, through: u64) -> Memory {
        let (days, theirs) = (self.run.days, &self.sides.theirs);
        let mut memory = self.memory.clone();
        let mut hints = memory.hints.remove(&days.last).unwrap_or_default();
        let (lacked, outside) = (BTreeSet::new(), BTreeSet::new());
        let awaited = self.awaited.iter().copied().collect();
        let mut seen =
            Seen { days, span: self.span.clone(), through, postings: 0, lacked, outside, awaited };
        let outcomes = self.verdicts.postings.iter().zip(&self.ours.loaded);
        for (row, (outcome, is_loaded)) in self.ours.rows.iter().zip(outcomes) {
            let is_own = self.span.contains(&row.at);
            seen.postings += u64::from(is_own && !is_loaded);
            match outcome {
                Some(_) if self.sides.is_partial => _ = hints.sequences.insert(row.sequence),
                Some(_) if !is_own || row.sequence > through => {
                    _ = seen.outside.insert(row.sequence)
                }
                None if is_own && !self.sides.is_partial => {
                    seen.lacked.insert(row.sequence);
                    if self.former.had(row, self.ours.names(row).0).is_some() {
                        hints.sequences.insert(row.sequence);
                    }
                }
                _ => {}
            }
        }
        for (index, outcome) in (0..).zip(&self.verdicts.lines) {
            if matches!(outcome, Some(Outcome::Manual | Outcome::Dismissed)) {
                let line = theirs.get(index);
                hints.marks.extend(line.reference.lines().chain(line.aliases()).map(mark));
                hints.open_lines.insert(OpenLine {
                    asset: line.asset.into(),
                    amount: line.amount,
                    account: line.account.into(),
                });
            }
        }
        let unmatched = theirs.batches.iter().filter(|batch| {
            self.verdicts.lines[batch.parts.start as usize] != Some(Outcome::ByBatch)
        });
        hints
            .marks
            .extend(unmatched.flat_map(|batch| &batch.references).map(|reference| mark(reference)));
        if self.sides.is_partial {
            hints.marks.extend(seen.awaited);
        } else {
            for (_, former) in memory.seen.extract_if(days.first..=days.last, |_, _| true) {
                hints.sequences.extend(former.outside.difference(&seen.outside));
                hints.marks.extend(former.awaited.difference(&seen.awaited));
            }
            memory.seen.insert(days.last, seen);
        }
        if hints != Default::default() {
            memory.hints.insert(days.last, hints);
        }
        memory
    }

    /// Carries, reverses or hands to a person each posting that no statement has had.
    pub fn settle_postings(&mut self, memory: &mut Memory) -> Result<Vec<Stop>, PlanError> {
        let statements = Witnesses::new(memory.seen.values());
        let was_carried: BTreeSet<_> =
            memory.carried.iter().map(|posting| posting.sequence).collect();
        let mut missing = Vec::new();
        for (number, row) in (0..).zip(&self.ours.rows) {
            if self.verdicts.postings[number as usize].is_some() {
                continue;
            }
            let is_own = self.span.contains(&row.at);
            let outcome = if self.ours.reversed[number as usize] {
                Outcome::AlreadyReversed
            } else if self.had_elsewhere(number).is_some()
                || self.matched_by_people.contains(&row.sequence)
            {
                Outcome::OtherStatement
            } else if self.ours.loaded[number as usize] {
                Outcome::Loaded
            } else if memory.kept.contains(&row.sequence) {
                Outcome::Dismissed
            } else if self.sides.is_partial {
                Outcome::Awaited
            } else {
                let statement = statements.covering(row.at);
                if statement.is_some() || was_carried.contains(&row.sequence) {
                    missing.push((number, statement));
                }
                continue;
            };
            // The postings of other days are in the report only where this run touches them.
            self.verdicts.postings[number as usize] = is_own.then_some(outcome);
        }
        if self.sides.is_partial {
            return Ok(Vec::new());
        }

        let legs = self.count_postings(
            missing.iter().map(|(number, _)| self.ours.rows[*number as usize].sequence),
        );
        let (mut reversals, mut lacking) = (BTreeMap::new(), 0);
        let channel = self.run.channel;
        for (place, &(number, statement)) in missing.iter().enumerate() {
            if place % Questions::ROWS == 0 {
                let coming = missing[place..].iter().take(Questions::ROWS);
                let coming =
                    coming.filter(|(_, it)| it.is_some_and(|it| memory.is_surrounded(it.days)));
                let ids = coming.flat_map(|(it, _)| reversal_ids(&self.ours.get(*it), channel));
                self.ledger.look_ahead(Questions { ids: ids.collect(), ..Questions::default() })?;
            }
            let posting = self.ours.get(number);
            lacking += u64::from(self.span.contains(&posting.at));
            let outcome = match statement.filter(|statement| memory.is_surrounded(statement.days)) {
                None => Outcome::Carried,
                Some(statement) => {
                    match self.doubt(&posting, statement.days, memory, legs[&posting.sequence])? {
                        Some((cause, message)) => {
                            self.verdicts.findings.push(Finding {
                                cause,
                                message,
                                line: None,
                                postings: vec![number],
                                book_as: None,
                            });
                            Outcome::Manual
                        }
                        None => {
                            reversals.entry(statement.days.last).or_insert((statement, 0)).1 += 1;
                            Outcome::Reverse
                        }
                    }
                }
            };
            self.verdicts.postings[number as usize] = Some(outcome);
        }

        let (rules, days) = (&self.run.profile.rules, self.run.days);
        let postings = memory.seen[&days.last].postings;
        let mut stops =
            Vec::from_iter(rules.is_implausible(lacking, postings).then_some(Stop::LacksTooMuch {
                days,
                missing: lacking,
                postings,
            }));
        for (&Seen { days, postings, .. }, missing) in reversals.into_values() {
            stops.extend(
                rules.is_implausible(missing, postings).then_some(Stop::ReversesTooMuch {
                    days,
                    missing,
                    postings,
                }),
            );
        }
        // A posting stays carried while it is reversed, so a crash before the reversal loses nothing.
        let mut carried: Vec<_> =
            missing.iter().map(|(number, _)| self.ours.get(*number).into_owned()).collect();
        carried.sort_by_key(|posting| posting.sequence);
        memory.carried = carried;
        Ok(stops)
    }

    /// How many postings each of these operations has on the channel.
    fn count_postings(&self, sequences: impl Iterator<Item = u64>) -> HashMap<u64, u32> {
        let mut counts: HashMap<_, _> = sequences.map(|sequence| (sequence, 0)).collect();
        if !counts.is_empty() {
            for row in &self.ours.rows {
                if let Some(count) = counts.get_mut(&row.sequence) {
                    *count += 1;
                }
            }
        }
        counts
    }

    /// A reason not to reverse a posting that the statements of `days` and their neighbours lack.
    fn doubt(
        &self,
        posting: &Posting<&str>,
        days: Days,
        memory: &Memory,
        legs: u32,
    ) -> Result<Option<(Cause, String)>, PlanError> {
        let near = days.widened(LOOKALIKE_DAYS);
        let lookalikes = [posting.account, ""].map(|account| OpenLine {
            asset: posting.asset.into(),
            amount: posting.amount,
            account: account.into(),
        });
        let named = memory
            .hints
            .iter()
            .find(|(_, hints)| hints.name(posting.sequence, posting.name.text()));
        let mut nearby = memory.hints.range(near.first..=near.last);
        Ok(if let Some((day, _)) = named {
            Some((
                Cause::Dropped,
                format!("the latest statements lack it, but a file for {day} named it"),
            ))
        } else if let Some((day, _)) =
            nearby.find(|(_, hints)| lookalikes.iter().any(|line| hints.open_lines.contains(line)))
        {
            Some((
                Cause::Lookalike,
                format!("the statements lack it, but an unmatched line of {day} has its amount"),
            ))
        } else if legs > 1 {
            Some((Cause::Compound, "the statements lack it, but a reversal would undo its operation's other postings too".into()))
        } else if let [of, id] = reversal_ids(posting, self.run.channel)
            && let Reversal::Refused(refusal) = self.ledger.reversal(&of, &id)?
        {
            Some((Cause::Spent, spent_message(&refusal)))
        } else {
            None
        })
    }
}

pub(super) fn spent_message(refusal: &str) -> String {
    format!("the statements lack it, but it cannot be reversed: {refusal}")
}
