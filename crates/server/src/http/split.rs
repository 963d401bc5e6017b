//! Ledgers split by account: the map, deliveries, the audit, and the ledgers' calls to each other.

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use service::split::{Payment, Split, SplitError};
use service::{Grant, Service};
use utoipa::ToSchema;

use super::body::{self, Received};
use super::error::Error;
use super::extract::Name;
use crate::Context;

#[derive(Serialize, ToSchema)]
struct SplitStatus<'a> {
    /// This ledger's name.
    ledger: &'a str,
    /// An account's partition is Kafka's murmur2 of its name, made positive, modulo this.
    partitions: u32,
    /// The accounts of which every ledger has its own.
    local: Vec<&'a str>,
    ledgers: Vec<SplitLedger<'a>>,
}

#[derive(Serialize, ToSchema)]
struct SplitLedger<'a> {
    name: &'a str,
    partitions: &'a [u32],
    urls: &'a [String],
    #[schema(required)]
    resp: Option<&'a str>,
    /// How payments from this ledger to that one are going. Null for this ledger itself.
    #[schema(required, inline)]
    delivery: Option<Delivery>,
}

#[derive(Serialize, ToSchema)]
struct Delivery {
    /// `off`, `connecting`, `running`, `down` or `stopped`.
    state: &'static str,
    /// Everything up to here has been delivered. Null until that ledger has been reached.
    #[schema(required)]
    sequence: Option<u64>,
    /// How many events it is behind, whether or not they are payments.
    lag: u64,
    lag_seconds: f64,
    /// Payments and returns, since the server started.
    delivered: u64,
    #[schema(required)]
    error: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct SplitPayments {
    /// Each is `{state, from, to, ledger, asset, amount, reason}`. A `state` is `on_its_way`,
    /// `arrived`, `returning`, `returned`, `stranded` or `unknown`.
    #[schema(value_type = Vec<Object>)]
    payments: Vec<Payment>,
}

fn split_of(service: &Service) -> Result<&Split, Error> {
    let message = "this ledger is not split: its configuration has no [split]";
    service.split().ok_or_else(|| Error::not_found("not_split", message.into()))
}

/// Runs a job that waits for other ledgers. It must not take the turns in which their own calls to
/// this one are answered, or two ledgers could wait for each other.
async fn with_others<T: Send + 'static>(
    context: &Context,
    job: impl FnOnce(&Split) -> Result<T, SplitError> + Send + 'static,
) -> Result<T, Error> {
    let split = split_of(&context.service)?.clone();
    let done = context.scans.start(move || job(&split)).await?;
    Ok(done.await.map_err(|gone| Error::fault(&gone))??)
}

/// Read which ledger has which partitions, and how payments to each are going.
#[utoipa::path(
    get,
    path = "/v1/split",
    tag = "split",
    responses(
        (status = 200, description = "The ledgers, by name", body = SplitStatus),
        (status = 404, description = "This ledger is not split", body = Error),
    )
)]
pub(super) async fn split_status(State(context): State<Context>) -> Result<Response, Error> {
    let (split, last) = (split_of(&context.service)?, context.service.engine().stats().sequence);
    let delivery = |status: connect::Status| {
        let (lag, lag_time) = status.lag(last);
        Delivery {
            state: status.phase.name(),
            sequence: status.sequence.map(|sequence| sequence.0),
            lag,
            lag_seconds: lag_time.as_secs_f64(),
            delivered: status.written,
            error: status.error,
        }
    };
    let map = split.map();
    let ledgers = map.members().iter().map(|member| SplitLedger {
        name: &member.name,
        partitions: &member.partitions,
        urls: &member.urls,
        resp: member.resp.as_deref(),
        delivery: split.status(&member.name).map(delivery),
    });
    let (ledger, partitions, local) = (&map.own().name, map.partitions(), map.local());
    Ok(body::json(&SplitStatus { ledger, partitions, local, ledgers: ledgers.collect() }))
}

/// Add up the clearing channels of all the ledgers, and list what is on its way.
#[utoipa::path(
    get,
    path = "/v1/split/audit",
    tag = "split",
    responses(
        (status = 200, body = Object,
         description = "`{balanced, settled, sequences, channels, trades, count, payments}`"),
        (status = 404, description = "This ledger is not split", body = Error),
        (status = 409, description = "Two ledgers do not fit together", body = Error),
        (status = 502, description = "A ledger does not answer", body = Error),
    )
)]
pub(super) async fn audit_split(State(context): State<Context>) -> Result<Response, Error> {
    Ok(body::json(&with_others(&context, Split::audit).await?))
}

/// Find where an operation's payments to other ledgers have got to.
#[utoipa::path(
    get,
    path = "/v1/split/payments/{id}",
    tag = "split",
    params(("id" = String, Path, description = "The operation's id on this ledger")),
    responses((status = 200, description = "One for each such step", body = SplitPayments))
)]
pub(super) async fn trace_payment(
    State(context): State<Context>,
    Name(id): Name,
) -> Result<Response, Error> {
    let payments = with_others(&context, move |split| split.trace(&id)).await?;
    Ok(body::json(&SplitPayments { payments }))
}

/// Accept that another ledger has been restored, and have it deliver its payments again.
#[utoipa::path(
    post,
    path = "/v1/split/ledgers/{name}/rewind",
    tag = "split",
    params(("name" = String, Path, description = "The ledger that was restored")),
    responses((status = 204, description = "Its cursor is at the start"))
)]
pub(super) async fn rewind_ledger(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Name(name): Name,
    _body: Received,
) -> Result<Response, Error> {
    let split = split_of(&context.service)?.clone();
    context.blocking(move |_| split.rewind(grant.name(), &name)).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// For the ledgers of a split to call each other. Its form may change with any release.
#[utoipa::path(
    post,
    path = "/v1/split/calls",
    tag = "split",
    request_body = Object,
    responses(
        (status = 200, description = "The answer", body = Object),
        (status = 409, description = "The two ledgers do not fit together", body = Error),
    )
)]
pub(super) async fn answer_ledger(
    State(context): State<Context>,
    body: Received,
) -> Result<Response, Error> {
    let split = split_of(&context.service)?.clone();
    Ok(body::json_bytes(context.blocking(move |_| split.answer(body.bytes())).await?))
}

impl From<SplitError> for Error {
    fn from(error: SplitError) -> Self {
        let (status, code) = match error {
            SplitError::Down(_) => (StatusCode::BAD_GATEWAY, "ledger_down"),
            SplitError::Unfit(_) => (StatusCode::CONFLICT, "ledgers_disagree"),
            SplitError::UnknownLedger(_) => (StatusCode::NOT_FOUND, "unknown_ledger"),
            SplitError::Damaged(_) => return Self::fault(&error),
            SplitError::Invalid(problem) => return problem.into(),
            SplitError::Query(error) => return error.into(),
            SplitError::Case(error) => return error.into(),
        };
        Self::new(status, code, error.to_string())
    }
}
