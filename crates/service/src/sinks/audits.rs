//! Audits that a person starts, and the daily one, whose differences become cases.

use std::sync::{MutexGuard, PoisonError};
use std::time::Duration;

use connect::{Audit, Difference, Report, Sink};
use jiff::civil::{Date, Time};
use jiff::{Timestamp, ToSpan};
use model::{Commands, Put};
use serde_json::json;
use tokio::task::JoinHandle;

use super::{Entry, blocking, sender};
use crate::cases::{ACKNOWLEDGE, Case, CaseError};
use crate::{Service, documents};

const KIND: &str = "audit";
/// One audit opens this many cases, and one more for all the rest.
const CASES_MAX: usize = 100;
/// How far back the payments of days on which the server was off are still audited.
const MISSED_DAYS_MAX: i32 = 31;
/// The clock is looked at this often, since it may be set while the job sleeps.
const TICK: Duration = Duration::from_secs(30);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(300);

/// A sink's latest audit since the server started.
#[derive(Clone, Debug)]
pub struct AuditRun {
    pub started_at: Timestamp,
    pub by: String,
    pub day: Date,
    pub repair: bool,
    /// `None` while it runs.
    pub outcome: Option<Result<Report, String>>,
}

#[derive(Debug, thiserror::Error)]
pub enum AuditError {
    #[error("there is no sink {0:?}")]
    Unknown(String),
    #[error("the sink {0} is already being audited")]
    UnderWay(String),
    #[error("this ledger is a restored copy, and repairs nothing until `tallyhold resume`")]
    Paused,
}

impl Entry {
    fn audit(&self) -> MutexGuard<'_, Option<AuditRun>> {
        self.last_audit.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Service {
    fn sink_entry(&self, name: &str) -> Result<&Entry, AuditError> {
        self.sinks().0.get(name).ok_or_else(|| AuditError::Unknown(name.into()))
    }

    pub fn last_audit(&self, sink: &str) -> Result<Option<AuditRun>, AuditError> {
        Ok(self.sink_entry(sink)?.audit().clone())
    }

    /// Starts an audit, which goes on whether or not the handle is kept. `day` is yesterday by
    /// default. Call it in the async runtime.
    pub fn start_audit(
        &self,
        by: &str,
        name: &str,
        day: Option<Date>,
        repair: bool,
    ) -> Result<JoinHandle<Result<Report, String>>, AuditError> {
        let entry = self.sink_entry(name)?;
        if repair && self.is_paused() {
            return Err(AuditError::Paused);
        }
        let (started_at, zone) = (Timestamp::now(), self.timezone().clone());
        let day = day.unwrap_or(zone.to_datetime(started_at).date() - 1.day());
        let mut last = entry.audit();
        if last.as_ref().is_some_and(|last| last.outcome.is_none()) {
            return Err(AuditError::UnderWay(name.into()));
        }
        let mut run = AuditRun { started_at, by: by.into(), day, repair, outcome: None };
        *last = Some(run.clone());
        let (service, sink) = (self.clone(), entry.sink.clone());
        Ok(tokio::spawn(async move {
            let outcome = sink.audit(service.engine(), Audit { repair, day, zone }).await;
            if let Ok(Report { different, repaired, .. }) = outcome {
                tracing::info!(sink = sink.name(), by = run.by, different, repaired, "audited");
            }
            let outcome = outcome.map_err(|error| error.to_string());
            run.outcome = Some(outcome.clone());
            *service.sinks().0[sink.name()].audit() = Some(run);
            outcome
        }))
    }
}

pub(super) async fn daily(service: Service, sink: Sink, time: Time) {
    let mut has_connected = sink.watch_stuck();
    while sink.status().sequence.is_none() {
        has_connected.changed().await.expect("the sink holds the sender");
    }
    loop {
        match audit_next_day(&service, &sink, time).await {
            Ok(true) => {}
            Ok(false) => tokio::time::sleep(TICK).await,
            Err(error) => {
                tracing::error!(sink = sink.name(), %error, "the daily audit failed, and will run again");
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }
}

/// Audits the first day that is due, and says whether there was one.
async fn audit_next_day(
    service: &Service,
    sink: &Sink,
    time: Time,
) -> Result<bool, Box<dyn std::error::Error + Send + Sync>> {
    let now = service.timezone().to_datetime(Timestamp::now());
    let latest = now.date() - if now.time() >= time { 1 } else { 2 }.days();
    let (engine, key) = (service.engine().clone(), format!("sink/{}/audited", sink.name()));
    let wanted = key.clone();
    let done = blocking(move || documents::get(&engine, wanted)).await?;
    let day = match done.map(|done| serde_json::from_str::<Date>(&done.body)).transpose()? {
        Some(done) if done >= latest => return Ok(false),
        // Only payments depend on the day.
        Some(done) if sink.config().audit.payments.is_some() => {
            (done + 1.day()).max(latest - MISSED_DAYS_MAX.days())
        }
        _ => latest,
    };
    let report = service.start_audit(&sender(sink), sink.name(), Some(day), false)?.await??;
    let (service, sink) = (service.clone(), sink.clone());
    blocking(move || record(&service, &sink, &key, day, &report)).await?;
    Ok(true)
}

/// Opens the cases together with the note that the day is done.
fn record(
    service: &Service,
    sink: &Sink,
    key: &str,
    day: Date,
    report: &Report,
) -> Result<(), CaseError> {
    let name = sink.name();
    let mut cases: Vec<_> =
        report.differences.iter().take(CASES_MAX).map(|it| case(name, it)).collect();
    if report.different > CASES_MAX as u64 {
        let count = report.different;
        let summary =
            format!("The sink {name} has {count} differences; `tallyhold audit` lists them");
        let detail = json!({"sink": name, "day": day, "different": count});
        cases.push(Case::new(KIND, &[name, &day.to_string()], &summary, &detail));
    }
    let cases = cases.into_iter().map(|case| case.offer(ACKNOWLEDGE, "It is understood or mended"));
    let mut commands = Commands::new();
    commands.push_put(Put { key, if_version: None, body: Some(&json!(day).to_string()) })?;
    service.cases().open_with(&sender(sink), commands, cases.collect()).map(drop)
}

/// A difference that lasts is one case, however many audits find it.
fn case(sink: &str, difference: &Difference) -> Case {
    let Difference { table, key, account, ledger, database, drift } = difference;
    let [ours, theirs] = [ledger, database].map(|side| side.as_deref().unwrap_or("nothing"));
    let sides = format!("the ledger has {ours}, and the database has {theirs}");
    let summary = format!("The sink {sink} differs in {table} at {key}: {sides}");
    let cause = [sink, table, key, drift.as_ref().unwrap_or(&sides)];
    Case::new(KIND, &cause, &summary, &json!({"sink": sink, "difference": difference}))
        .accounts(account)
}
