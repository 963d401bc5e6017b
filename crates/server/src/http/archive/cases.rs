//! The cases of this history's sources.

use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use service::Grant;

use super::{Context, Desk};
use crate::http::body::Received;
use crate::http::cases::{self, CasesQuery};
use crate::http::error::Error;
use crate::http::extract::{Name, Parameters};

pub(super) async fn list(
    State(context): State<Context>,
    Parameters(query): Parameters<CasesQuery>,
) -> Result<Response, Error> {
    let list = move |desk: &Desk| {
        query.list(|filter, after, limit| {
            Ok((desk.archive.cases(filter, after, limit)?, desk.archive.count_cases(filter)?))
        })
    };
    context.blocking(list).await
}

pub(super) async fn case(
    State(context): State<Context>,
    Name(id): Name,
) -> Result<Response, Error> {
    context.blocking(move |desk| Ok(cases::show(&desk.archive.case(id.parse()?)?))).await
}

pub(super) async fn act(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Name(id): Name,
    body: Received,
) -> Result<Response, Error> {
    let (decision, id) = (cases::decision(&body)?, id.parse()?);
    let act = move |desk: &Desk| desk.archive.act(&desk.sources, grant.name(), id, &decision);
    cases::acted(&context.service.write(act).await?)
}
