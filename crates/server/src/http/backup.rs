//! What an auditor and a backup ask, and the end of a restored copy's pause.

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use engine::{ExportError, Unavailable};
use futures_util::StreamExt;
use model::Sequence;
use serde::{Deserialize, Serialize};
use service::{Grant, Service};
use utoipa::{IntoParams, ToSchema};

use super::error::Error;
use super::extract::{Name, Parameters};
use super::pipe::Pipe;
use super::{blobs, body};
use crate::Context;

#[derive(Serialize, ToSchema)]
struct Head {
    /// The ledger's id, which its backups share.
    ledger: String,
    /// The last event.
    sequence: u64,
    /// Stands for the ledger's id and every event up to `sequence`.
    hash: String,
    /// Whether this is a restored copy that may not yet write outside itself.
    paused: bool,
}

fn head_of(service: &Service) -> Result<Response, Error> {
    let (ledger, head) = (service.engine().ledger_id().to_string(), service.engine().head()?);
    let (sequence, hash) = (head.sequence.0, head.hash.to_string());
    Ok(body::json(&Head { ledger, sequence, hash, paused: service.is_paused() }))
}

/// Read the head of the hash chain, to note it down.
#[utoipa::path(
    get,
    path = "/v1/head",
    tag = "backup",
    responses((status = 200, description = "The head", body = Head))
)]
pub(super) async fn head(State(context): State<Context>) -> Result<Response, Error> {
    context.blocking(head_of).await
}

/// Let a restored copy write outside itself, from now on.
#[utoipa::path(
    post,
    path = "/v1/resume",
    tag = "backup",
    responses((status = 200, description = "It is not paused", body = Head))
)]
pub(super) async fn resume(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
) -> Result<Response, Error> {
    let resume = move |service: &Service| {
        service.resume(grant.name()).map_err(|error| Error::fault(&error))?;
        head_of(service)
    };
    context.blocking(resume).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ExportQuery {
    /// The last event that the copy has.
    #[param(default = 0)]
    after: Option<u64>,
}

/// Read the ledger's state and events, in the form that `tallyhold backup` takes.
#[utoipa::path(
    get,
    path = "/v1/export",
    tag = "backup",
    params(ExportQuery),
    responses((status = 200, description = "The export", content_type = "application/octet-stream"))
)]
pub(super) async fn export(
    State(context): State<Context>,
    Parameters(query): Parameters<ExportQuery>,
) -> Result<Response, Error> {
    let turn = context.exports.clone().try_acquire_owned().map_err(|_| Unavailable::Busy)?;
    let take = move |service: &Service| service.engine().export().map(|export| (export, turn));
    let (export, turn) = context.blocking(take).await?;
    let (pipe, pieces) = Pipe::open(|| true);
    tokio::task::spawn_blocking(move || {
        let _turn = turn;
        // An export ends in its checksum, so the reader knows one that merely stops.
        match export.write(Sequence(query.after.unwrap_or(0)), &pipe) {
            Ok(()) | Err(ExportError::Send(_)) => {}
            Err(ExportError::Store(error)) => tracing::error!(%error, "an export was cut off"),
        }
        pipe.finish();
    });
    let pieces = pieces.take_until(context.shutdown.clone().cancelled_owned());
    let headers = [(CONTENT_TYPE, "application/octet-stream"), (CACHE_CONTROL, "no-store")];
    Ok((headers, Body::from_stream(pieces)).into_response())
}

#[derive(Serialize, ToSchema)]
struct StoredFiles {
    /// The BLAKE3 hash of each, in hexadecimal.
    blobs: Vec<String>,
}

/// List every stored file.
#[utoipa::path(
    get,
    path = "/v1/export/blobs",
    tag = "backup",
    responses((status = 200, description = "All of them", body = StoredFiles))
)]
pub(super) async fn list_blobs(State(context): State<Context>) -> Result<Response, Error> {
    let list = |service: &Service| {
        let blobs = service.blobs().list()?.iter().map(|blob| blob.blake3.to_string()).collect();
        Ok(body::json(&StoredFiles { blobs }))
    };
    context.blocking(list).await
}

/// Read a stored file.
#[utoipa::path(
    get,
    path = "/v1/export/blobs/{hash}",
    tag = "backup",
    params(("hash" = String, Path)),
    responses((status = 200, description = "The file", content_type = "application/octet-stream"))
)]
pub(super) async fn blob(
    State(context): State<Context>,
    Name(name): Name,
) -> Result<Response, Error> {
    let unknown = || Error::not_found("unknown_blob", "no stored file has that hash".into());
    let hash = name.parse().map_err(|_| unknown())?;
    let blob = context.blocking(move |service| service.blobs().find(hash)).await?;
    blobs::send(&context, blob.ok_or_else(unknown)?, &name).await
}
