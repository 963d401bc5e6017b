//! Running bank statements, and reading the runs that are kept.

use std::fs::File;
use std::io::{BufWriter, Seek};

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use jiff::civil::Date;
use reconcile::OutputFormat;
use reconcile::plan::PlanError;
use serde::Deserialize;
use service::Grant;
use service::blobs::BlobWriter;
use service::reconciliation::{Brief, FILE_BYTES_MAX, Intent, ReconcileError, Reported, Request};
use tokio::sync::OwnedSemaphorePermit;
use utoipa::{IntoParams, ToSchema};

use super::error::Error;
use super::extract::{Name, Parameters, page_size};
use super::schema::{Run, Runs};
use super::{blobs, body};
use crate::Context;

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    #[default]
    Json,
    Text,
    Csv,
    Xlsx,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct RunQuery {
    channel: String,
    /// The statement's business day, if not the one that the file shows.
    #[param(value_type = Option<String>, format = Date)]
    date: Option<Date>,
    /// The first day of a statement that covers several.
    #[param(value_type = Option<String>, format = Date)]
    from: Option<Date>,
    /// Book the plan and keep the run. Otherwise nothing is written.
    apply: Option<bool>,
    /// In place of `apply`: keep the run if it stops, and otherwise only plan. It never books.
    keep: Option<bool>,
    /// Lift every stop that can be approved.
    approve: Option<bool>,
    /// A saved profile.
    profile: Option<String>,
    /// A profile as JSON. It comes before any that is saved.
    options: Option<String>,
    /// Kept with the run.
    file_name: Option<String>,
    /// The report, or a table of every line and posting.
    #[param(inline)]
    format: Option<Format>,
}

/// Compare a bank statement with a channel's postings.
///
/// Sending a file again books nothing twice. Look at `state`: a run that is `stopped` has booked
/// nothing, and `stops` says why.
#[utoipa::path(
    post,
    path = "/v1/reconciliations",
    tag = "reconciliation",
    params(RunQuery),
    request_body(content = String, content_type = "application/octet-stream", description = "The file"),
    responses(
        (status = 200, description = "The run, with its report", body = Run),
        (status = 404, description = "No such channel or profile", body = Error),
        (status = 422, description = "The file cannot be read, or cannot be run for that day", body = Error),
    )
)]
pub(super) async fn run_statement(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Parameters(query): Parameters<RunQuery>,
    body: Body,
) -> Result<Response, Error> {
    let intent = match (query.apply.unwrap_or(false), query.keep.unwrap_or(false)) {
        (false, false) => Intent::Plan,
        (false, true) => Intent::KeepIfStopped,
        (true, false) => Intent::Apply,
        (true, true) => {
            return Err(Error::parameter("give apply or keep: keep never books").closing());
        }
    };
    let request = Request {
        options: options(query.options.as_deref())?,
        channel: query.channel,
        file_name: query.file_name.unwrap_or_else(|| "statement".into()),
        date: query.date,
        from: query.from,
        otherwise: None,
        profile: query.profile,
        intent,
        approve: query.approve.unwrap_or(false),
    };
    let (room, file) = receive(&context, &grant, body).await?;
    let format = query.format.unwrap_or_default();
    let run = context.blocking(move |service| {
        let _room = room;
        let planned = service.reconciler().run(grant.name(), request, file)?;
        Reply::new(&planned.reported, format, |out, format| {
            Ok(planned.plan.write_table(out, format)?)
        })
    });
    Ok(run.await?.into_response(&context))
}

/// Waits for room, which the caller keeps while it works on the file, and then takes the file.
pub(super) async fn receive(
    context: &Context,
    grant: &Grant,
    body: Body,
) -> Result<(OwnedSemaphorePermit, BlobWriter), Error> {
    let room = context.service.reconciler().room().await;
    let file = blobs::receive(context, body, FILE_BYTES_MAX).await.map_err(Error::closing)?;
    if grant.is_revoked() { Err(Error::bad_token()) } else { Ok((room, file)) }
}

/// The parameter `options` of a call whose body has not been read yet.
pub(super) fn options(json: Option<&str>) -> Result<reconcile::Profile, Error> {
    let options = serde_json::from_str(json.unwrap_or("{}"));
    options.map_err(|error| Error::parameter(format!("options: {error}")).closing())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct RunsQuery {
    channel: Option<String>,
    /// Only those that cover this day or a later one.
    #[param(value_type = Option<String>, format = Date)]
    from: Option<Date>,
    /// Only those that cover this day or an earlier one.
    #[param(value_type = Option<String>, format = Date)]
    to: Option<Date>,
    /// The last page's `next`.
    cursor: Option<u64>,
    #[param(minimum = 1, maximum = 10000, default = 1000)]
    limit: Option<usize>,
}

/// List the runs that are kept, newest first.
#[utoipa::path(
    get,
    path = "/v1/reconciliations",
    tag = "reconciliation",
    params(RunsQuery),
    responses((status = 200, description = "One page", body = Runs))
)]
pub(super) async fn list_runs(
    State(context): State<Context>,
    Parameters(RunsQuery { channel, from, to, cursor, limit }): Parameters<RunsQuery>,
) -> Result<Response, Error> {
    let limit = page_size(limit)?;
    let wanted = move |run: &Brief| {
        channel.as_ref().is_none_or(|channel| *channel == run.channel)
            && from.is_none_or(|from| from <= run.days.last)
            && to.is_none_or(|to| run.days.first <= to)
    };
    let page = context.blocking(move |it| it.reconciler().runs_where(cursor, limit, wanted));
    Ok(body::json(&page.await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ReportQuery {
    /// The report, or a table of every line and posting.
    #[param(inline)]
    format: Option<Format>,
}

/// Read a run's report.
#[utoipa::path(
    get,
    path = "/v1/reconciliations/{run}",
    tag = "reconciliation",
    params(("run" = u64, Path), ReportQuery),
    responses(
        (status = 200, description = "The run, with its report", body = Run),
        (status = 409, description = "It has not finished", body = Error),
    )
)]
pub(super) async fn read_run(
    State(context): State<Context>,
    name: Name,
    Parameters(query): Parameters<ReportQuery>,
) -> Result<Response, Error> {
    let (run, format) = (number(name)?, query.format.unwrap_or_default());
    let room = match format {
        Format::Csv | Format::Xlsx => Some(context.service.reconciler().room().await),
        Format::Json | Format::Text => None,
    };
    let reply = context.blocking(move |service| {
        let (_room, reconciler) = (room, service.reconciler());
        Reply::new(&reconciler.report(run)?, format, |out, format| {
            reconciler.write_table(run, out, format)
        })
    });
    Ok(reply.await?.into_response(&context))
}

/// Download a run's statement, as it came.
#[utoipa::path(
    get,
    path = "/v1/reconciliations/{run}/file",
    tag = "reconciliation",
    params(("run" = u64, Path)),
    responses((status = 200, description = "The file", content_type = "application/octet-stream"))
)]
pub(super) async fn read_run_file(
    State(context): State<Context>,
    name: Name,
) -> Result<Response, Error> {
    let run = number(name)?;
    let file = context.blocking(move |service| service.reconciler().file(run)).await?;
    blobs::send(&context, file.blob, &file.name).await
}

/// Apply a run that stopped for approval.
///
/// It is planned afresh, and stops again if it finds a reason that its report did not have.
#[utoipa::path(
    post,
    path = "/v1/reconciliations/{run}/approve",
    tag = "reconciliation",
    params(("run" = u64, Path)),
    responses(
        (status = 200, description = "The run, with its new report", body = Run),
        (status = 409, description = "It cannot be approved", body = Error),
    )
)]
pub(super) async fn approve_run(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    name: Name,
) -> Result<Response, Error> {
    let (run, room) = (number(name)?, context.service.reconciler().room().await);
    let approved = context.blocking(move |service| {
        let _room = room;
        service.reconciler().approve(grant.name(), run)
    });
    Ok(body::json(&approved.await?))
}

fn number(Name(name): Name) -> Result<u64, Error> {
    name.parse().map_err(|_| Error::not_found("unknown_run", format!("there is no run {name:?}")))
}

enum Reply {
    Whole(Response),
    /// A table is written out in full first, so that a fault cannot pass for a shorter table.
    Table {
        file: File,
        bytes: u64,
        name: String,
    },
}

impl Reply {
    fn new(
        reported: &Reported,
        format: Format,
        write_table: impl FnOnce(
            BufWriter<File>,
            OutputFormat,
        ) -> Result<BufWriter<File>, ReconcileError>,
    ) -> Result<Self, ReconcileError> {
        let (format, extension) = match format {
            Format::Json => return Ok(Self::Whole(body::json(reported))),
            Format::Text => return Ok(Self::Whole(format!("{reported}\n").into_response())),
            Format::Csv => (OutputFormat::Csv, "csv"),
            Format::Xlsx => (OutputFormat::Xlsx, "xlsx"),
        };
        let out = write_table(BufWriter::new(tempfile::tempfile()?), format)?;
        let mut file = out.into_inner().map_err(|error| error.into_error())?;
        let bytes = file.stream_position()?;
        file.rewind()?;
        let name = format!("{}-{}.{extension}", reported.report.channel, reported.report.days.last);
        Ok(Self::Table { file, bytes, name })
    }

    fn into_response(self, context: &Context) -> Response {
        match self {
            Self::Whole(response) => response,
            Self::Table { file, bytes, name } => blobs::send_file(context, file, bytes, &name),
        }
    }
}

impl From<ReconcileError> for Error {
    fn from(error: ReconcileError) -> Self {
        let (status, code) = match error {
            ReconcileError::Invalid(problem) => return problem.into(),
            ReconcileError::Unavailable(cause) => return cause.into(),
            ReconcileError::Blob(error) => return error.into(),
            ReconcileError::Case(error) => return error.into(),
            ReconcileError::UnknownChannel(_) => (StatusCode::NOT_FOUND, "not_a_channel"),
            ReconcileError::UnknownProfile(_) => (StatusCode::NOT_FOUND, "unknown_profile"),
            ReconcileError::UnknownRun(_) => (StatusCode::NOT_FOUND, "unknown_run"),
            ReconcileError::Unfinished(_) => (StatusCode::CONFLICT, "run_unfinished"),
            ReconcileError::NotApprovable { .. } => (StatusCode::CONFLICT, "not_approvable"),
            ReconcileError::Busy(_) => (StatusCode::SERVICE_UNAVAILABLE, "busy"),
            ReconcileError::Plan(PlanError::Profile(_)) => {
                (StatusCode::BAD_REQUEST, "invalid_field")
            }
            _ if error.is_the_files() => (StatusCode::UNPROCESSABLE_ENTITY, "invalid_statement"),
            _ => return Self::fault(&error),
        };
        Self::new(status, code, error.to_string())
    }
}
