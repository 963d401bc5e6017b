//! Carrying out what a person decides about a case. Each step is safe to take twice.

use std::sync::Arc;

use model::{Action, Code, Commands, Decimal, Details, Operation, Problem, Receipt};
use reconcile::plan::{BankLine, Booked, Name, PlanError, reversal_id};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::cases::{DIFFERENCE, Difference, STATEMENT};
use super::channel::{Channel, Decided};
use super::{ReconcileError, Reconciler, Result, postings};
use crate::cases::{Case, Outcome, Step, Unfinished};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct BookInput {
    account: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct MatchInput {
    ids: Vec<String>,
}

type Handle = fn(&Reconciler, &Case, &Step) -> Result<String>;

impl Reconciler {
    pub(super) fn register_handlers(&self) {
        for (kind, handle) in
            [(DIFFERENCE, Self::settle as Handle), (STATEMENT, Self::approve_case)]
        {
            // The queue of cases is itself held by the reconciler, which must be able to end.
            let shared = Arc::downgrade(&self.0);
            self.0.cases.register(
                kind,
                move |case: &Case, step: &Step| -> Result<Outcome, Unfinished> {
                    let reconciler = Self(shared.upgrade().ok_or("the server is stopping")?);
                    match handle(&reconciler, case, step) {
                        Ok(result) => Ok(Outcome::resolved(result)),
                        Err(
                            error @ (ReconcileError::Invalid(_)
                            | ReconcileError::NotApprovable { .. }),
                        ) => Ok(Outcome::failed(error.to_string())),
                        Err(error) if error.is_the_files() => {
                            Ok(Outcome::failed(error.to_string()))
                        }
                        Err(error) => Err(error.into()),
                    }
                },
            );
        }
    }

    fn approve_case(&self, case: &Case, step: &Step) -> Result<String> {
        #[derive(Deserialize)]
        struct Stopped {
            run: u64,
        }
        let report = self.approve(&step.by, case.detail::<Stopped>()?.run)?.report;
        match report.stops.first() {
            Some(stop) => Err(invalid(format!("it stopped for a new reason: {stop}"))),
            None => Ok(report.counts.to_string()),
        }
    }

    fn settle(&self, case: &Case, step: &Step) -> Result<String> {
        let difference: Difference = case.detail()?;
        let mut desk = Desk { reconciler: self, channel: self.take(&difference.channel)?, step };
        self.resume(&mut desk.channel)?;
        if desk.channel.state.overtaken.contains(&case.id) {
            return Ok(
                "a run has meanwhile found that its cause is gone, so nothing more was done".into(),
            );
        }
        let (line, posting) = (difference.found.theirs.as_ref(), difference.reversible());
        let dismissal = line.map(|line| Decided::Dismiss { line: line.key.clone() });
        if step.action == "book" {
            self.check_lines_remain(&desk.channel, &difference)?;
        }
        match (&*step.action, line, posting, &difference.found.book_as) {
            ("book", Some(line), replaced, Some(reference)) => desk.book(line, reference, replaced),
            ("match", Some(line), ..) => desk.pair(line, &difference.found.ours),
            ("reverse", _, Some(posting), _) => {
                desk.reverse(posting)?;
                desk.channel.decide(&step.by, dismissal)?;
                Ok(format!("{} is reversed", posting.id))
            }
            ("dismiss", ..) => {
                let fitting: Vec<_> = difference.found.fitting().collect();
                let only = if let [only] = fitting[..] { Some(only) } else { None };
                let kept =
                    posting.or(only).map(|posting| Decided::Keep { sequence: posting.sequence });
                desk.channel.decide(&step.by, dismissal.into_iter().chain(kept))?;
                Ok("the ledger is left as it is".into())
            }
            (action, ..) => Err(invalid(format!("this case does not offer {action}"))),
        }
    }
}

/// One decision, with its channel in hand.
struct Desk<'a> {
    reconciler: &'a Reconciler,
    channel: Channel<'a>,
    step: &'a Step,
}

impl Desk<'_> {
    fn book(
        &mut self,
        line: &BankLine,
        reference: &str,
        replaced: Option<&Booked>,
    ) -> Result<String> {
        let named = self.input::<BookInput>()?.account;
        let stated = [&line.account].into_iter().chain(replaced.map(|posting| &posting.account));
        let account = named.iter().chain(stated).find(|account| !account.is_empty());
        let account = account
            .ok_or_else(|| invalid("the line names no account; give {\"account\": NAME}"))?;
        let (id, asset, channel) = (
            Name::Reference(reference).id(&self.channel.name),
            &*line.asset,
            Some(&*self.channel.name),
        );
        let amount =
            Decimal::new(line.amount.amount.abs().0, line.amount.scale).expect("it was a decimal");
        let is_out = line.amount.amount.0 < 0;
        let action = if is_out {
            Action::Withdraw { account, asset, amount, channel, if_version: None }
        } else {
            Action::Deposit { account, asset, amount, channel }
        };
        let details =
            Details { at: Some(line.at.into()), kind: Some("backfill"), ..Details::default() };

        // Money comes in before any goes out, which it may have to cover.
        let (before, after) = if is_out { (replaced, None) } else { (None, replaced) };
        replaced.map_or(Ok(()), |posting| self.check_unmatched(posting))?;
        before.map_or(Ok(()), |posting| self.reverse(posting))?;
        let receipt = self.submit(&Operation { id: &id, action, details })?;
        let booked = receipt.outcome.map_err(|problem| {
            half_done(before.map(|it| format!("{} is reversed", it.id)), problem.into())
        })?;
        if let Some(reversal) = receipt.reversed_by {
            return Err(invalid(format!("{id} was booked before, and reversed by {reversal}")));
        }
        let result = format!("{id} is booked to {account}");
        if !line.account.is_empty() && line.account != *account {
            let sequences = vec![booked.sequence.0];
            self.channel
                .decide(&self.step.by, [Decided::Match { line: line.key.clone(), sequences }])?;
        }
        after
            .map_or(Ok(()), |posting| self.reverse(posting))
            .map_err(|error| half_done(Some(result.clone()), error))?;
        Ok(replaced
            .map_or(result.clone(), |posting| format!("{result}, and {} is reversed", posting.id)))
    }

    fn pair(&mut self, line: &BankLine, shown: &[Booked]) -> Result<String> {
        let ids = match (self.input::<MatchInput>()?.ids, shown) {
            (ids, _) if !ids.is_empty() => ids,
            (_, [only]) => vec![only.id.clone()],
            _ => {
                return Err(invalid(
                    "name the operations that the line stands for: {\"ids\": [ID]}",
                ));
            }
        };
        let (memory, channel, mut sequences) =
            (self.channel.memory()?, &self.channel.name, Vec::new());
        for id in &ids {
            let past = self
                .reconciler
                .0
                .engine
                .past(id)
                .map_err(|error| PlanError::Ledger(error.into()))?;
            let event =
                past.owner().filter(|event| postings::of_event(event, channel).next().is_some());
            let event = event
                .ok_or_else(|| invalid(format!("{id} has moved no money through {channel}")))?;
            if past.reversal_of(&event).is_some() {
                return Err(invalid(format!("{id} is reversed; book the line to pay it again")));
            }
            if memory.line_matched_to(event.sequence.0).is_some_and(|other| other != line.key) {
                return Err(invalid(format!("{id} has been matched to another line")));
            }
            sequences.push(event.sequence.0);
        }
        self.channel
            .decide(&self.step.by, [Decided::Match { line: line.key.clone(), sequences }])?;
        Ok(format!("the line is matched to {}", ids.join(", ")))
    }

    fn reverse(&self, posting: &Booked) -> Result<()> {
        self.check_unmatched(posting)?;
        let (id, action) = (reversal_id(posting.sequence), Action::Reverse { of: &posting.id });
        let details = Details { kind: Some("reconcile"), ..Details::default() };
        match self.submit(&Operation { id: &id, action, details })?.outcome {
            Err(problem) if problem.code != Code::AlreadyReversed => Err(problem.into()),
            _ => Ok(()),
        }
    }

    fn check_unmatched(&self, posting: &Booked) -> Result<()> {
        match self.channel.memory()?.line_matched_to(posting.sequence) {
            Some(_) => Err(invalid(format!("{} has since been matched to a line", posting.id))),
            None => Ok(()),
        }
    }

    /// As a retry, so that an earlier refusal under the same id does not stand in the way.
    fn submit(&self, operation: &Operation) -> Result<Receipt> {
        let mut commands = Commands::new();
        crate::split::route(self.reconciler.0.map.as_deref(), operation, |it| {
            commands.push_retry(it)
        })?;
        Ok(self
            .reconciler
            .0
            .engine
            .submit(&self.step.by.as_str().into(), commands)?
            .receipts
            .remove(0))
    }

    fn input<T: DeserializeOwned + Default>(&self) -> Result<T> {
        let input = self.step.input.as_ref().map(|input| serde_json::from_str(input.get()));
        input
            .unwrap_or_else(|| Ok(T::default()))
            .map_err(|error| invalid(format!("input: {error}")))
    }
}

pub(super) fn invalid(message: impl Into<String>) -> ReconcileError {
    Problem::new(Code::InvalidField, message).into()
}

/// A refusal of a replacement's second step must say that the first one stands.
fn half_done(done: Option<String>, error: ReconcileError) -> ReconcileError {
    match (done, error) {
        (Some(done), ReconcileError::Invalid(problem)) => {
            invalid(format!("{done}, but the rest was refused: {problem}; book again to finish"))
        }
        (_, error) => error,
    }
}
