//! Sending operations, and looking one up.

use std::collections::BTreeMap;
use std::time::Instant;

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use engine::{Answer, Found};
use jiff::Timestamp;
use model::wire::{OperationJson, Shape};
use model::{Code, Commands, Problem};
use serde::Serialize;
use serde_json::value::RawValue;
use service::Grant;
use utoipa::ToSchema;

use super::body::{self, Received};
use super::error::{Error, status_of};
use super::extract::Name;
use super::movements::{FeedBalance, FeedMovement, balances_left};
use super::schema;
use super::sinks::{SyncState, sync_states};
use crate::context::Commons;
use crate::results::{self, Outline};
use crate::{Context, Protocol};

/// A larger body takes so long to parse that it would hold up the other connections of its thread.
const INLINE_BYTES_MAX: usize = 2 << 20;

/// Send one operation, or a list of them.
///
/// A list is applied in order, each operation standing or falling alone, and is answered with 200
/// and a list of results. A result is sent only once it is on disk. If no result comes, send the
/// same operation again under the same id.
#[utoipa::path(
    post,
    path = "/v1/operations",
    tag = "operations",
    request_body = schema::Operations,
    responses(
        (status = 200, description = "Applied, or the results of a list", body = schema::Results),
        (status = 400, description = "Invalid; the id is not used up", body = Error),
        (status = 409, description = "Refused", body = schema::Outcome),
    )
)]
pub(super) async fn submit(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    body: Received,
) -> Result<Response, Error> {
    // Shed before the parse. Past this point a request waits its turn, so no work is thrown away.
    let _backlog = context.backlog.claim(body.bytes().len())?;
    let read = if body.bytes().len() <= INLINE_BYTES_MAX {
        read(body, &grant)
    } else {
        let grant = grant.clone();
        context.blocking(move |_| read(body, &grant)).await
    };
    Ok(match read {
        Ok((commands, outline)) => {
            reply(&context, &grant, &outline, commit(&context, &grant, commands).await?)
        }
        Err(problem) => unreadable(&problem),
    })
}

pub(super) fn reply(
    context: &Commons,
    grant: &Grant,
    outline: &Outline,
    answer: Answer,
) -> Response {
    if !outline.invalid.is_empty() {
        context.metrics.count_invalid(Protocol::Http, outline.invalid.len());
    }
    let (status, mut reply) = (status(outline, &answer), Vec::new());
    outline.write_results(answer, grant, &mut reply);
    (status, body::json_bytes(reply)).into_response()
}

/// The reply to a body that is bad as a whole.
pub(super) fn unreadable(problem: &Problem) -> Response {
    let mut reply = Vec::new();
    results::write_invalid(&mut reply, "", problem);
    (status_of(problem.code), body::json_bytes(reply)).into_response()
}

/// Takes the body, so that its memory is free again before the wait for the disk.
fn read(body: Received, grant: &Grant) -> Result<(Commands, Outline), Problem> {
    results::read_operations(body.text()?, grant)
}

async fn commit(context: &Context, grant: &Grant, commands: Commands) -> Result<Answer, Error> {
    if commands.is_empty() {
        return Ok(Answer { commands, receipts: Vec::new() });
    }
    let began = Instant::now();
    let answer = context.service.engine().enqueue(grant.name(), commands).await.await?;
    context.metrics.count_receipts(Protocol::Http, &answer.receipts, began.elapsed());
    Ok(answer)
}

fn status(outline: &Outline, answer: &Answer) -> StatusCode {
    match (outline.shape, &outline.invalid[..], &answer.receipts[..]) {
        (Shape::One, [invalid], _) => status_of(invalid.problem.code),
        (Shape::One, _, [receipt]) if receipt.outcome.is_err() => StatusCode::CONFLICT,
        _ => StatusCode::OK,
    }
}

/// An operation and what came of it.
#[derive(Serialize, ToSchema)]
struct PastOperation<'a> {
    id: &'a str,
    #[schema(value_type = schema::Operation)]
    operation: OperationJson<'a>,
    #[schema(value_type = schema::Outcome)]
    result: &'a RawValue,
    /// The name of the token or job that sent it.
    sender: &'a str,
    #[schema(value_type = String, format = DateTime)]
    booked_at: Timestamp,
    /// What it moved. Nothing, if it was refused.
    movements: Vec<FeedMovement<'a>>,
    /// Each balance that it changed, as it left it.
    balances: Vec<FeedBalance<'a>>,
    /// How far it has got to each outside database, by the name of the sink.
    #[schema(value_type = BTreeMap<String, SyncState>)]
    sync: BTreeMap<&'a str, SyncState>,
}

/// Look up an operation that was applied, or whose refusal is remembered.
#[utoipa::path(
    get,
    path = "/v1/operations/{id}",
    tag = "operations",
    params(("id" = String, Path, description = "For a payment, `channel:reference`")),
    responses((status = 200, description = "The operation", body = PastOperation))
)]
pub(super) async fn operation(
    State(context): State<Context>,
    Name(id): Name,
) -> Result<Response, Error> {
    context.blocking(move |service| Ok(show(service, &id, find(service, &id)?))).await
}

pub(super) fn find(service: &service::Service, id: &str) -> Result<Found, Error> {
    let unknown = || Problem::new(Code::UnknownOperation, format!("there is no operation {id}"));
    Ok(service.engine().operation(id)?.ok_or_else(unknown)?)
}

fn show(service: &service::Service, id: &str, Found { event, receipt }: Found) -> Response {
    let event = event.event();
    let mut result = Vec::new();
    results::write_result(&mut result, id, &receipt);
    body::json(&PastOperation {
        id,
        operation: OperationJson::of(&event).expect("an operation's event holds it"),
        result: serde_json::from_slice(&result).expect("a result is JSON"),
        sender: event.sender,
        booked_at: event.booked_at.to_timestamp(),
        movements: event.movements.iter().map(FeedMovement::of).collect(),
        balances: balances_left(&event.movements),
        sync: sync_states(service, event.sequence),
    })
}
