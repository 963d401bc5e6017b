//! What surrounds a run: the channels, a file's preview, and what became of one payment.

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use jiff::civil::Date;
use reconcile::plan::Standing;
use serde::{Deserialize, Serialize};
use service::reconciliation::{Brief, Reconciled};
use service::{Grant, Service};
use utoipa::{IntoParams, ToSchema};

use super::error::Error;
use super::extract::{Name, Parameters};
use super::search::CaseBrief;
use super::{body, operations, reconciliations, schema};
use crate::Context;

#[derive(Serialize, ToSchema)]
struct Channels {
    #[schema(inline)]
    channels: Vec<Channel>,
}

#[derive(Serialize, ToSchema)]
struct Channel {
    channel: String,
    #[schema(required, value_type = Option<schema::RunBrief>)]
    last_run: Option<Brief>,
}

/// List the channels, each with its latest run.
#[utoipa::path(
    get,
    path = "/v1/channels",
    tag = "reconciliation",
    responses((status = 200, description = "Every channel, by name", body = Channels))
)]
pub(super) async fn list_channels(State(context): State<Context>) -> Result<Response, Error> {
    let latest = context.blocking(|service| service.reconciler().latest_runs()).await?;
    let channels = latest.into_iter().map(|(channel, last_run)| Channel { channel, last_run });
    Ok(body::json(&Channels { channels: channels.collect() }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct PreviewQuery {
    channel: String,
    /// A saved profile.
    profile: Option<String>,
    /// A profile as JSON. It comes before any that is saved.
    options: Option<String>,
}

/// Read the top of a statement as a run would, to see which options it needs.
///
/// Nothing is kept. A file that cannot be read is a 200 too, with a `problem`.
#[utoipa::path(
    post,
    path = "/v1/previews",
    tag = "reconciliation",
    params(PreviewQuery),
    request_body(content = String, content_type = "application/octet-stream", description = "The file"),
    responses(
        (status = 200, description = "Its first cells and entries", body = schema::Preview),
        (status = 404, description = "No such channel or profile", body = Error),
    )
)]
pub(super) async fn preview(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Parameters(PreviewQuery { channel, profile, options }): Parameters<PreviewQuery>,
    body: Body,
) -> Result<Response, Error> {
    let options = reconciliations::options(options.as_deref())?;
    let (room, file) = reconciliations::receive(&context, &grant, body).await?;
    let preview = context.blocking(move |service| {
        let _room = room;
        service.reconciler().preview(&channel, profile.as_deref(), options, &file)
    });
    Ok(body::json(&preview.await?))
}

#[derive(Serialize, ToSchema)]
struct Reconciliation {
    /// One for each channel that it moved money through.
    #[schema(inline)]
    channels: Vec<ChannelStanding>,
    /// The open cases that name it.
    cases: Vec<CaseBrief>,
}

#[derive(Serialize, ToSchema)]
struct ChannelStanding {
    channel: String,
    /// `on_statement`, `matched_by_person`, `awaited`, `carried`, `lacked`, `dismissed` or
    /// `forgotten`.
    #[schema(value_type = String)]
    state: Standing,
    /// The day of the statement that has it, or else of the one that should.
    #[schema(required, value_type = Option<String>, format = Date)]
    day: Option<Date>,
    /// The latest run that applied that statement.
    #[schema(required)]
    run: Option<u64>,
}

/// Read what the banks' statements have made of an operation.
#[utoipa::path(
    get,
    path = "/v1/operations/{id}/reconciliation",
    tag = "reconciliation",
    params(("id" = String, Path, description = "For a payment, `channel:reference`")),
    responses((status = 200, description = "Where it stands", body = Reconciliation))
)]
pub(super) async fn reconciled(
    State(context): State<Context>,
    Name(id): Name,
) -> Result<Response, Error> {
    let look_up = move |service: &Service| {
        let found = operations::find(service, &id)?;
        let is_reversed = found.receipt.reversed_by.is_some();
        let channels = service.reconciler().reconciled(&found.event.event(), is_reversed)?;
        let standing = |Reconciled { channel, standing, day, run }| ChannelStanding {
            channel,
            state: standing,
            day,
            run,
        };
        Ok(body::json(&Reconciliation {
            channels: channels.into_iter().map(standing).collect(),
            cases: CaseBrief::all(service.open_cases_with("id", &id)?.0),
        }))
    };
    context.blocking(look_up).await
}
