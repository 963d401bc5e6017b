//! How the sinks are doing, and their audits.

use std::collections::BTreeMap;

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use connect::{OperationState, Report};
use jiff::Timestamp;
use jiff::civil::Date;
use model::Sequence;
use serde::{Deserialize, Serialize};
use service::sinks::{AuditError, AuditRun};
use service::{Grant, Service};
use utoipa::ToSchema;

use super::body::{self, Received};
use super::error::Error;
use super::extract::Name;
use crate::Context;

/// Where an operation stands with one sink.
#[derive(Serialize, ToSchema)]
pub(super) struct SyncState {
    /// `pending`, `syncing`, `synced` or `manual`.
    state: &'static str,
    /// How often the database has rejected it, while it is parked.
    tries: u32,
    #[schema(required)]
    error: Option<String>,
    /// Present if a person chose not to write it.
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<bool>,
}

pub(super) fn sync_states(service: &Service, sequence: Sequence) -> BTreeMap<&str, SyncState> {
    let states = service.sinks().iter().map(|sink| {
        let OperationState { state, tries, error, skipped } = sink.state_of(sequence);
        (
            sink.name(),
            SyncState { state: state.name(), tries, error, skipped: skipped.then_some(true) },
        )
    });
    states.collect()
}

#[derive(Serialize, ToSchema)]
struct Sinks<'a> {
    sinks: Vec<Sink<'a>>,
}

#[derive(Serialize, ToSchema)]
struct Sink<'a> {
    name: &'a str,
    /// Such as `PostgreSQL`.
    database: &'static str,
    /// `mirror`, `rules` or `stream`.
    mode: &'static str,
    /// `off`, `connecting`, `running`, `down`, `paused` or `stopped`.
    state: &'static str,
    /// Everything up to here is written or parked. Null until the database has been reached.
    #[schema(required)]
    sequence: Option<u64>,
    /// How many events it is behind.
    lag: u64,
    /// How long it has been behind.
    lag_seconds: f64,
    /// Operations that wait behind another, are being tried again, or need a person.
    parked: usize,
    /// Those of them that need a person.
    manual: usize,
    #[schema(required)]
    error: Option<String>,
}

/// List the sinks, with the state, lag and last error of each.
#[utoipa::path(
    get,
    path = "/v1/sinks",
    tag = "sinks",
    responses((status = 200, description = "Every sink, by name", body = Sinks))
)]
pub(super) async fn list_sinks(State(context): State<Context>) -> Response {
    let last = context.service.engine().stats().sequence;
    let sinks = context.service.sinks().iter().map(|sink| {
        let status = sink.status();
        let (lag, lag_time) = status.lag(last);
        Sink {
            name: sink.name(),
            database: sink.product(),
            mode: sink.mode().name(),
            state: status.phase.name(),
            sequence: status.sequence.map(|sequence| sequence.0),
            lag,
            lag_seconds: lag_time.as_secs_f64(),
            parked: status.parked,
            manual: status.manual,
            error: status.error,
        }
    });
    body::json(&Sinks { sinks: sinks.collect() })
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct NewAudit {
    /// Mend a mirror's tables.
    repair: bool,
    /// Whose payments to compare, for a sink with such a query. Yesterday by default.
    #[schema(value_type = Option<String>, format = Date)]
    date: Option<Date>,
}

#[derive(Serialize, ToSchema)]
struct Audit {
    /// `running`, `done` or `failed`.
    state: &'static str,
    #[schema(value_type = String, format = DateTime)]
    started_at: Timestamp,
    by: String,
    #[schema(value_type = String, format = Date)]
    date: Date,
    repair: bool,
    /// Once done: `{sequence, rows, parked, different, repaired, differences}`.
    #[schema(required, value_type = Option<Object>)]
    report: Option<Report>,
    #[schema(required)]
    error: Option<String>,
}

fn latest(service: &Service, name: &str) -> Result<Response, Error> {
    let never =
        || Error::not_found("no_audit", format!("{name} has not been audited since the start"));
    let AuditRun { started_at, by, day, repair, outcome } =
        service.last_audit(name)?.ok_or_else(never)?;
    let (state, report, error) = match outcome {
        None => ("running", None, None),
        Some(Ok(report)) => ("done", Some(report), None),
        Some(Err(error)) => ("failed", None, Some(error)),
    };
    Ok(body::json(&Audit { state, started_at, by, date: day, repair, report, error }))
}

/// Start comparing a sink's database with the ledger.
#[utoipa::path(
    post,
    path = "/v1/sinks/{name}/audit",
    tag = "sinks",
    params(("name" = String, Path)),
    request_body = NewAudit,
    responses(
        (status = 202, description = "It has begun", body = Audit),
        (status = 409, description = "One is under way, or this is a paused copy", body = Error),
    )
)]
pub(super) async fn start_audit(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Name(name): Name,
    body: Received,
) -> Result<Response, Error> {
    let new: NewAudit = if body.bytes().is_empty() { NewAudit::default() } else { body.json()? };
    context.service.start_audit(grant.name(), &name, new.date, new.repair)?;
    Ok((StatusCode::ACCEPTED, latest(&context.service, &name)?).into_response())
}

/// Read a sink's latest audit.
#[utoipa::path(
    get,
    path = "/v1/sinks/{name}/audit",
    tag = "sinks",
    params(("name" = String, Path)),
    responses((status = 200, description = "The audit, finished or not", body = Audit))
)]
pub(super) async fn last_audit(
    State(context): State<Context>,
    Name(name): Name,
) -> Result<Response, Error> {
    latest(&context.service, &name)
}

impl From<AuditError> for Error {
    fn from(error: AuditError) -> Self {
        let (status, code) = match error {
            AuditError::Unknown(_) => (StatusCode::NOT_FOUND, "unknown_sink"),
            AuditError::UnderWay(_) => (StatusCode::CONFLICT, "audit_under_way"),
            AuditError::Paused => (StatusCode::CONFLICT, "paused"),
        };
        Self::new(status, code, error.to_string())
    }
}
