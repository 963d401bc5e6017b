//! What stands between every sender of operations and a split ledger.
//!
//! The rules know no map, so it is applied here, before the log, and a refusal uses up no id.
//!
//! A `transfer` or `settle` to another ledger's account is rewritten as an atomic. Each such step,
//! a *leg*, pays the owner's channel instead. For each leg a *label* is added at the end: the step
//! as it was sent, with the amount zero. The ledger skips a label but stores and compares it, so the
//! event says whom the money is for, and the same id with another payee is a conflict.

use model::{
    Action, Code, Decimal, Details, LEDGER_PREFIX, Operation, Problem, STEPS_MAX, metadata,
};
use serde_json::value::to_raw_value;

use super::Map;

/// The key in a leg's metadata that shows its payee in the payer's history.
const PAYEE: &str = "clearing_to";
/// Each leg gets a copy of the atomic's metadata, which must not multiply its size without bound.
const COPIED_BYTES_MAX: usize = 1 << 20;

/// Gives `take` the operation as the ledger is to see it. Without a map that is as it was sent.
#[inline]
pub fn route(
    map: Option<&Map>,
    operation: &Operation<'_>,
    mut take: impl FnMut(&Operation<'_>) -> Result<(), Problem>,
) -> Result<(), Problem> {
    match map {
        Some(map) if map.count_legs(operation) != Ok(0) => map.rewrite(operation, &mut take),
        _ => take(operation),
    }
}

/// Whom a step pays, unless that must be a channel.
fn payee<'a>(step: &Operation<'a>) -> Option<&'a str> {
    match step.action {
        Action::Transfer { to, .. } | Action::Settle { to, payment: false, .. } => Some(to),
        _ => None,
    }
}

/// Each leg of an operation that [`route`] wrote, as its step and its true payee.
pub(super) fn legs<'a>(operation: &Operation<'a>) -> Vec<(u16, &'a str)> {
    let steps = operation.steps();
    let is_leg = |(_, step): &(u16, &Operation<'_>)| {
        payee(step).is_some_and(|it| it.starts_with(LEDGER_PREFIX))
    };
    let legs: Vec<_> = (0..).zip(steps).filter(is_leg).collect();
    let labels = steps[steps.len() - legs.len()..].iter().filter_map(payee);
    legs.into_iter().map(|(index, _)| index).zip(labels).collect()
}

/// Valid metadata with one more entry. The others stay as they were written.
pub(super) fn with_entry(json: Option<&str>, key: &str, value: &str) -> String {
    let [name, value] = [key, value].map(|it| to_raw_value(it).expect("a string is JSON"));
    let mut entries = json.map(metadata::entries).unwrap_or_default();
    entries.retain(|(other, _)| metadata::text(other) != key);
    entries.push((&name, &value));
    let entries: Vec<_> = entries.iter().map(|(key, value)| format!("{key}:{value}")).collect();
    format!("{{{}}}", entries.join(","))
}

fn check_not_reserved(code: Code, field: &str, name: &str) -> Result<(), Problem> {
    if !name.starts_with(LEDGER_PREFIX) {
        return Ok(());
    }
    let rule = "is kept for the server's own payments between ledgers";
    Err(Problem::new(code, format!("{field} {name:?} begins with {LEDGER_PREFIX:?}, which {rule}")))
}

impl Map {
    /// Checks that the operation belongs here.
    fn count_legs(&self, operation: &Operation<'_>) -> Result<usize, Problem> {
        let Action::Atomic { steps } = &operation.action else {
            self.check_step(operation)?;
            return Ok(self.channel_for(operation).iter().count());
        };
        check_not_reserved(Code::ReservedId, "id", operation.id)?;
        for (index, step) in steps.iter().enumerate() {
            self.check_step(step).map_err(|problem| problem.in_step(index))?;
        }
        Ok(steps.iter().filter_map(|step| self.channel_for(step)).count())
    }

    fn check_step(&self, step: &Operation<'_>) -> Result<(), Problem> {
        if !matches!(step.action, Action::Record { .. }) {
            check_not_reserved(Code::ReservedId, "id", step.id)?;
        }
        if let Action::Transfer { to, .. } | Action::Settle { to, .. } = step.action {
            check_not_reserved(Code::InvalidField, "to", to)?;
        }
        let account = match step.action {
            Action::OpenAccount { account, channel: true, .. } if !self.is_local(account) => {
                let rule = "every ledger has its own, so list it in `local` under [split]";
                let message = format!("account {account} is a channel: {rule}");
                return Err(Problem::new(Code::InvalidField, message));
            }
            Action::OpenAccount { account, .. }
            | Action::UpdateAccount { account, .. }
            | Action::SetOverdraft { account, .. }
            | Action::Deposit { account, .. }
            | Action::Withdraw { account, .. }
            | Action::Freeze { account, .. }
            | Action::Record { account, .. }
            | Action::Transfer { from: account, .. } => account,
            // These name no payer, or name it by an id that only its own ledger has.
            Action::DefineAsset { .. }
            | Action::UpdateCustomer { .. }
            | Action::Extend { .. }
            | Action::Settle { .. }
            | Action::Unfreeze { .. }
            | Action::Reverse { .. }
            | Action::Atomic { .. } => return Ok(()),
        };
        check_not_reserved(Code::InvalidField, "account", account)?;
        self.check_own(account)
    }

    /// The channel that a step must pay in place of its payee, if it is a leg.
    fn channel_for(&self, step: &Operation<'_>) -> Option<&str> {
        match step.action {
            Action::Transfer { amount, .. } | Action::Settle { amount, .. }
                if !amount.is_zero() =>
            {
                Some(&self.elsewhere(payee(step)?)?.channel)
            }
            _ => None,
        }
    }

    fn rewrite(
        &self,
        operation: &Operation<'_>,
        take: &mut dyn FnMut(&Operation<'_>) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        // First, so that a mistake is told in the terms of what was sent.
        operation.check()?;
        let (sent, legs) = (operation.steps(), self.count_legs(operation)?);
        if sent.len() + legs > STEPS_MAX {
            let rule = "and one that pays another ledger's account counts twice";
            let message = format!("an atomic has at most {STEPS_MAX} steps, {rule}");
            return Err(Problem::new(Code::InvalidField, message));
        }
        let (mut routes, mut copied_bytes) = (Vec::with_capacity(legs), 0);
        for (index, step) in (0..).zip(sent) {
            let Some((channel, to)) = self.channel_for(step).zip(payee(step)) else { continue };
            let metadata = with_entry(operation.step_details(index).metadata, PAYEE, to);
            copied_bytes += metadata.len();
            if copied_bytes > COPIED_BYTES_MAX {
                let what = "the metadata of the steps that pay other ledgers' accounts";
                let message = format!("{what} takes over {COPIED_BYTES_MAX} bytes together");
                return Err(Problem::new(Code::TooLarge, message));
            }
            routes.push((usize::from(index), channel, metadata));
        }
        let mut steps: Vec<Operation<'_>> = match &operation.action {
            Action::Atomic { steps } => steps.clone(),
            only => vec![Operation::new("", only.clone())],
        };
        for (index, channel, metadata) in &routes {
            let leg = &mut steps[*index];
            let label = label(&leg.action);
            if let Action::Transfer { to, .. } | Action::Settle { to, .. } = &mut leg.action {
                *to = channel;
            }
            leg.details = Details { metadata: Some(metadata), ..leg.details };
            steps.push(Operation::new("", label));
        }
        let action = Action::Atomic { steps };
        take(&Operation { id: operation.id, action, details: operation.details })
    }
}

fn label<'a>(leg: &Action<'a>) -> Action<'a> {
    let amount = Decimal::ZERO;
    match *leg {
        Action::Transfer { from, to, asset, .. } => {
            Action::Transfer { from, to, asset, amount, if_version: None }
        }
        Action::Settle { hold, to, .. } => {
            Action::Settle { hold, to, amount, payment: false, last: false, spent: None }
        }
        _ => unreachable!("{} has no payee", leg.name()),
    }
}
