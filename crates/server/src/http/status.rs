//! What the server says about itself.

use std::sync::{Arc, OnceLock};

use axum::Extension;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::Serialize;
use utoipa::ToSchema;

use super::body;
use super::error::Error;
use crate::{Backend, Context};

#[derive(Serialize, ToSchema)]
struct Health {
    /// Always `ready`.
    status: &'static str,
}

/// Ask whether the server takes writes.
#[utoipa::path(
    get,
    path = "/healthz",
    tag = "monitoring",
    responses((status = 200, description = "It does", body = Health))
)]
pub(super) async fn health(State(context): State<Context>) -> Result<Response, Error> {
    context.service.engine().health()?;
    Ok(ready())
}

pub(super) fn ready() -> Response {
    body::json(&Health { status: "ready" })
}

/// Filled in once every route is known, which is before any is served.
pub(super) type Description = Arc<OnceLock<Bytes>>;

/// Read this description.
#[utoipa::path(
    get,
    path = "/openapi.json",
    tag = "monitoring",
    responses((status = 200, description = "OpenAPI 3.1", body = Object))
)]
pub(super) async fn description(Extension(description): Extension<Description>) -> Response {
    body::json_bytes(description.wait().clone())
}

/// Read the metrics, for Prometheus.
#[utoipa::path(
    get,
    path = "/metrics",
    tag = "monitoring",
    responses((status = 200, description = "Every metric", body = String, content_type = "text/plain"))
)]
pub(super) async fn metrics<B: Backend>(State(context): State<Context<B>>) -> Response {
    exposition(context.metrics.to_text())
}

pub(super) fn exposition(metrics: String) -> Response {
    let content_type = [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    (content_type, Extension(body::NeverShed), metrics).into_response()
}
