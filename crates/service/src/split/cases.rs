//! Money between ledgers that only a person can place.

use std::sync::Arc;

use engine::Engine;
use model::{Code, Commands, LEDGER_PREFIX, Problem};
use serde::Deserialize;
use serde_json::json;

use super::parcels::{Parcel, Stranded};
use super::{Map, Member, Split, SplitError};
use crate::cases::{ACKNOWLEDGE, Case, Cases, Filter, Outcome, Step, Unfinished};

const STRANDED: &str = "clearing";
const CONFLICT: &str = "clearing_conflict";
const PAY_TO: &str = "pay_to";

pub(super) fn open_stranded(split: &Split, stranded: &Stranded) -> Result<(), SplitError> {
    let Stranded { ledger, error, payment, .. } = stranded;
    let Parcel { key, from, to, asset, amount, .. } = payment;
    let summary = format!(
        "{amount} {asset} from {to} to {from} was refused by the ledger {ledger}, and cannot be \
         given back: {error}"
    );
    let case = Case::new(STRANDED, &[ledger, key], &summary, stranded)
        .accounts([from, to])
        .offer("retry", "Give it back to the payer, whose account is open again")
        .offer(PAY_TO, "Pay it to another account of this ledger. Input: {\"account\": NAME}");
    split.0.cases.open(&format!("{LEDGER_PREFIX}{ledger}"), case)?;
    Ok(())
}

/// Any other refusal is an event, and goes back by itself. This one comes of a restored sender that
/// was given an old id for a new payment.
pub(super) fn open_if_conflict(
    split: &Split,
    sender: &Member,
    parcel: &Parcel,
    problem: &Problem,
) -> Result<(), SplitError> {
    if problem.code != Code::IdConflict {
        return Ok(());
    }
    let (Parcel { key, from, to, asset, amount, .. }, ledger) = (parcel, &sender.name);
    let summary = format!(
        "{amount} {asset} from {from} on the ledger {ledger} to {to} was neither booked nor sent \
         back: {problem}"
    );
    // A `Value` cannot hold all metadata, and a case's readers would choke on it too.
    let payment = Parcel { metadata: None, ..parcel.clone() };
    let detail = json!({"ledger": ledger, "error": problem.message, "payment": payment});
    let case = Case::new(CONFLICT, &[ledger, key], &summary, &detail)
        .accounts([from, to])
        .offer(ACKNOWLEDGE, "The accounts have been put right by other operations");
    split.0.cases.open(&sender.channel, case)?;
    Ok(())
}

/// Every return that has ever had a case.
pub(super) fn all_stranded(cases: &Cases) -> Result<Vec<Stranded>, SplitError> {
    let (mut all, filter) = (Vec::new(), Filter { kind: Some(STRANDED), state: None });
    cases.for_each(filter, |case| case.detail().map(|stranded| all.push(stranded)))?;
    Ok(all)
}

pub(super) fn register(map: Arc<Map>, engine: Engine, cases: &Cases) {
    cases.register(STRANDED, move |case: &Case, step: &Step| place(&map, &engine, case, step));
}

/// Both actions run under the return's own id, so whichever comes first is the only one that pays.
fn place(map: &Map, engine: &Engine, case: &Case, step: &Step) -> Result<Outcome, Unfinished> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Input {
        account: String,
    }
    let Stranded { ledger, mut payment, .. } = case.detail()?;
    let Some(sender) = map.others().find(|other| other.name == ledger) else {
        return Ok(Outcome::failed(format!("the ledger {ledger} is no longer configured")));
    };
    if step.action == PAY_TO {
        match serde_json::from_str(step.input.as_ref().map_or("{}", |it| it.get())) {
            Ok(Input { account }) if !account.starts_with(LEDGER_PREFIX) => payment.to = account,
            _ => return Ok(Outcome::failed("give the input {\"account\": NAME}")),
        }
    }
    let mut commands = Commands::new();
    let pushed = map.check_own(&payment.to);
    let outcome =
        match pushed.and_then(|()| payment.book(sender, &mut commands, Commands::push_retry)) {
            Ok(()) => engine.submit(&step.by.as_str().into(), commands)?.receipts.remove(0).outcome,
            Err(problem) => Err(problem),
        };
    Ok(match outcome {
        Ok(_) => Outcome::resolved(format!("paid to {}", payment.to)),
        Err(problem) => Outcome::failed(problem.message),
    })
}
