//! Saved profiles: the options for reading and matching a bank's statements.

use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use serde_json::json;
use service::Grant;

use super::body::{self, Received};
use super::error::Error;
use super::extract::Name;
use super::schema::{Profile, Profiles};
use crate::Context;

/// List the saved profiles.
#[utoipa::path(
    get,
    path = "/v1/profiles",
    tag = "reconciliation",
    responses((status = 200, description = "All of them, by name", body = Profiles))
)]
pub(super) async fn list_profiles(State(context): State<Context>) -> Result<Response, Error> {
    let profiles = context.blocking(|service| service.reconciler().profiles()).await?;
    Ok(body::json(&json!({ "profiles": profiles })))
}

/// Read a saved profile.
#[utoipa::path(
    get,
    path = "/v1/profiles/{name}",
    tag = "reconciliation",
    params(("name" = String, Path)),
    responses((status = 200, description = "The profile", body = Profile))
)]
pub(super) async fn read_profile(
    State(context): State<Context>,
    Name(name): Name,
) -> Result<Response, Error> {
    Ok(body::json(&context.blocking(move |service| service.reconciler().profile(&name)).await?))
}

/// Save a profile, in place of any of that name.
///
/// One that has a channel's name applies to all of that channel's runs.
#[utoipa::path(
    put,
    path = "/v1/profiles/{name}",
    tag = "reconciliation",
    params(("name" = String, Path)),
    request_body = Profile,
    responses((status = 200, description = "The profile", body = Profile))
)]
pub(super) async fn save_profile(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Name(name): Name,
    body: Received,
) -> Result<Response, Error> {
    let profile: reconcile::Profile = body.json()?;
    let reply = body::json(&profile);
    context
        .blocking(move |service| service.reconciler().save_profile(grant.name(), &name, &profile))
        .await?;
    Ok(reply)
}

/// Remove a saved profile.
#[utoipa::path(
    delete,
    path = "/v1/profiles/{name}",
    tag = "reconciliation",
    params(("name" = String, Path)),
    responses((status = 200, description = "What it was", body = Profile))
)]
pub(super) async fn remove_profile(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Name(name): Name,
) -> Result<Response, Error> {
    let removed =
        context.blocking(move |service| service.reconciler().remove_profile(grant.name(), &name));
    Ok(body::json(&removed.await?))
}
