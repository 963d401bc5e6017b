//! One open case for each operation that a sink has given up on.
//!
//! The database's parked list is the truth, and the cases follow it. So a server that dies between
//! parking an operation and opening its case opens it after the restart.

use std::collections::BTreeMap;
use std::time::Duration;

use connect::{Decision, Phase, Sink, SinkError, Stuck, SyncState};
use model::Sequence;
use serde::{Deserialize, Serialize};

use super::{Sinks, blocking, sender};
use crate::Service;
use crate::cases::{Case, CaseError, CaseId, Cases, Filter, Outcome, State, Step};

const KIND: &str = "sink";
const SKIP: &str = "skip";
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
struct Detail {
    sink: String,
    sequence: Sequence,
    /// The operation's id.
    id: Option<String>,
    op: String,
    tries: u32,
    error: String,
}

/// A sink's open cases, by the sequences of their operations.
type Open = BTreeMap<Sequence, CaseId>;

pub(super) fn register(sinks: Sinks, cases: &Cases) {
    cases.register(KIND, move |case: &Case, step: &Step| {
        let (Detail { sink: name, sequence, .. }, skip) = (case.detail()?, step.action == SKIP);
        let Some(sink) = sinks.get(&name) else {
            let gone = format!("the sink {name} is no longer configured");
            return Ok(if skip { Outcome::resolved(gone) } else { Outcome::failed(gone) });
        };
        let note = step.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
        let (decision, result) = match skip {
            true => (Decision::Skip(format!("skipped by {}{note}", step.by)), "skipped"),
            false => (Decision::Retry, "written"),
        };
        match pollster::block_on(sink.decide(sequence, decision)) {
            Ok(()) => Ok(Outcome::resolved(result)),
            Err(
                error @ (SinkError::StillFails { .. }
                | SinkError::NotManual(_)
                | SinkError::Unfit(_)),
            ) => Ok(Outcome::failed(error.to_string())),
            // It is carried through when the database is back.
            Err(outage) => Err(outage.into()),
        }
    });
}

pub(super) async fn keep_cases(service: Service, sink: Sink) {
    let (mut changes, mut open) = (sink.watch_stuck(), None);
    loop {
        changes.mark_unchanged();
        let (service, own) = (service.clone(), sink.clone());
        match blocking(move || follow(&service, &own, open)).await {
            Ok(now_open) => {
                open = Some(now_open);
                changes.changed().await.expect("the sink holds the sender");
            }
            Err(error) => {
                tracing::warn!(sink = sink.name(), %error, "cases could not be opened");
                open = None;
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }
}

fn needs_a_person(sink: &Sink, sequence: Sequence) -> bool {
    let state = sink.state_of(sequence);
    state.state == SyncState::Manual && !state.skipped
}

/// Opens and withdraws cases until they agree with the sink.
fn follow(service: &Service, sink: &Sink, open: Option<Open>) -> Result<Open, CaseError> {
    let cases = service.cases();
    let mut open = open.map_or_else(|| list(cases, sink), Ok)?;
    let status = sink.status();
    // Until it has read the database, the sink does not know what is parked.
    if status.sequence.is_none() || status.phase == Phase::Stopped {
        return Ok(open);
    }
    let settled = open.extract_if(.., |sequence, _| !needs_a_person(sink, *sequence));
    for (_, id) in settled.collect::<Vec<_>>() {
        cases.withdraw(&sender(sink), id, "the database no longer lists it as needing a person")?;
    }
    for stuck in sink.stuck() {
        if !open.contains_key(&stuck.sequence) {
            open.extend(open_case(service, sink, &stuck)?.map(|id| (stuck.sequence, id)));
        }
    }
    Ok(open)
}

fn list(cases: &Cases, sink: &Sink) -> Result<Open, CaseError> {
    let mut open = Open::new();
    cases.for_each(Filter { kind: Some(KIND), ..Filter::OPEN }, |case| {
        let detail: Detail = case.detail()?;
        open.extend((detail.sink == sink.name()).then_some((detail.sequence, case.id)));
        Ok(())
    })?;
    Ok(open)
}

/// A database that is restored from a backup can reject an operation whose case was resolved. That
/// is new trouble, so the cause counts the rounds.
fn open_case(service: &Service, sink: &Sink, stuck: &Stuck) -> Result<Option<CaseId>, CaseError> {
    let Stuck { sequence, id, op, tries, error, accounts } = stuck.clone();
    let what = id.as_ref().map_or(format!("at sequence {sequence}"), Clone::clone);
    let summary = format!("The sink {} cannot write {op} {what}: {error}", sink.name());
    let detail = Detail { sink: sink.name().into(), sequence, id, op, tries, error };
    let mut round = 0_u64;
    // A person may have dealt with it since the list was made.
    while needs_a_person(sink, sequence) {
        let cause = [sink.name(), &sequence.to_string(), &round.to_string()];
        let case = Case::new(KIND, &cause, &summary, &detail)
            .accounts(accounts.iter().map(String::as_str))
            .offer("retry", "Try to write it again, now")
            .offer(SKIP, "Never write it, and let those that wait behind it go on");
        let (cases, id) = (service.cases(), case.id);
        if cases.open(&sender(sink), case)? || cases.get(id)?.state == State::Open {
            return Ok(Some(id));
        }
        round += 1;
    }
    Ok(None)
}
