//! Making, listing and revoking tokens, for every history server at once.

use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use service::Grant;

use super::{Context, Desk};
use crate::http::body::Received;
use crate::http::error::Error;
use crate::http::extract::{Name, Parameters};
use crate::http::tokens::{self, Identity, TokensQuery};

pub(super) async fn list(
    State(context): State<Context>,
    Parameters(query): Parameters<TokensQuery>,
) -> Result<Response, Error> {
    context.blocking(|desk| query.list(|after, limit| Ok(desk.tokens.list(after, limit)?))).await
}

pub(super) async fn create(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    body: Received,
) -> Result<Response, Error> {
    let (name, role) = body.json::<Identity>()?.into_parts()?;
    let create = move |desk: &Desk| desk.tokens.create(&grant, &name, role);
    Ok(tokens::made(context.service.write(create).await?))
}

pub(super) async fn revoke(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Name(name): Name,
) -> Result<Response, Error> {
    Ok(tokens::show(context.service.write(move |desk| desk.tokens.revoke(&grant, &name)).await?))
}
