//! What a page needs to know before it shows anything.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use serde::Serialize;
use service::{Grant, Need};
use utoipa::ToSchema;

use super::error::Error;
use super::tokens::Identity;
use super::{body, settings};
use crate::{Backend, Context};

/// A route, such as `GET /v1/cases/{id}`, and what it asks of a token.
pub(super) type Call = (String, Need);

/// What this server offers, taken from its table of routes.
#[derive(Clone)]
pub(super) struct Offer {
    pub mode: &'static str,
    pub calls: Arc<[Call]>,
}

#[derive(Serialize, ToSchema)]
struct Session<'a> {
    #[serde(flatten)]
    #[schema(inline)]
    identity: Identity,
    /// What sort of server this is: `ledger` or `cluster`, which book operations, or `history`.
    mode: &'static str,
    /// Its name, if it is one of several ledgers that are split by account.
    #[schema(required)]
    ledger: Option<&'a str>,
    version: &'static str,
    /// Where a bare date begins and ends.
    timezone: String,
    /// The calls that this server has and the token's role admits, such as `GET /v1/cases/{id}`.
    calls: Vec<&'a str>,
}

/// Read who the caller is, and which calls this server lets it make.
#[utoipa::path(
    get,
    path = "/v1/session",
    tag = "tokens",
    responses((status = 200, description = "The caller and the server", body = Session))
)]
pub(super) async fn session<B: Backend>(
    State(context): State<Context<B>>,
    Extension(grant): Extension<Grant>,
    Extension(Offer { mode, calls }): Extension<Offer>,
) -> Result<Response, Error> {
    let admitted = calls.iter().filter(|(_, need)| grant.require(*need).is_ok());
    Ok(body::json(&Session {
        identity: Identity::new(grant.name(), grant.role()),
        mode: if context.node.is_some() { "cluster" } else { mode },
        ledger: context.service.ledger_name(),
        version: env!("CARGO_PKG_VERSION"),
        timezone: settings::timezone(&context)?,
        calls: admitted.map(|(call, _)| call.as_str()).collect(),
    }))
}
