//! Letting a browser save a large reply as it arrives.
//!
//! A script can send `Authorization`, but then has to take the whole file before it can save it. A
//! link streams to the disk, but can carry a token only in its address, which logs keep. A form
//! streams too, and carries the token in its body. This call turns such a form into the `GET` that
//! it names, which then passes its own guard. Nothing is stored, so any server of several can answer.

use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, Uri};
use axum::response::Response;
use axum::{Extension, Router};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use serde::Deserialize;
use utoipa::ToSchema;

use super::error::Error;
use super::extract;
use crate::{Backend, Context};

/// Anyone may send a form, so it has no more room than the head of a request.
const FORM_BYTES_MAX: usize = super::HEAD_BYTES_MAX;

/// The routes that a form may name.
pub(super) type Api = TowerToHyperService<Router>;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct DownloadForm {
    token: String,
    /// The path and query of a `GET` under `/v1/`.
    path: String,
}

/// Make a `GET` from an HTML form, so that a browser saves the reply as it arrives.
///
/// The token is in the form. It needs the role that the named call needs.
#[utoipa::path(
    post,
    path = "/v1/download",
    tag = "tokens",
    request_body(content = DownloadForm, content_type = "application/x-www-form-urlencoded"),
    responses(
        (status = 200, description = "The named call's reply", content_type = "application/octet-stream"),
        (status = 401, description = "The token is unknown or revoked", body = Error),
        (status = 403, description = "The token may not make that call", body = Error),
    )
)]
pub(super) async fn download<B: Backend>(
    State(context): State<Context<B>>,
    Extension(api): Extension<Api>,
    body: Body,
) -> Result<Response, Error> {
    let DownloadForm { token, path } = form(body, context.limits.stall).await?;
    let path = path.parse::<Uri>().ok().filter(|_| path.starts_with("/v1/"));
    let path = path.ok_or_else(|| Error::parameter("path must be that of a call under /v1/"))?;
    let request = Request::get(path).header(AUTHORIZATION, format!("Bearer {token}"));
    let request = request.body(Body::empty()).map_err(|_| Error::bad_token())?;
    let Ok(mut response) = api.call(request).await;
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}

async fn form(body: Body, patience: Duration) -> Result<DownloadForm, Error> {
    let bytes = tokio::time::timeout(patience, axum::body::to_bytes(body, FORM_BYTES_MAX)).await;
    // A form's body is written just as a query is.
    let query = bytes.ok().and_then(|bytes| Uri::try_from([b"/?", &bytes.ok()?[..]].concat()).ok());
    let unread = || Error::parameter("the body must be a short form with token and path").closing();
    extract::query(&query.ok_or_else(unread)?)
}
