//! Records in; accounts, customers and assets out.

use std::time::Instant;

use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use engine::Answer;
use history_mongodb::check_operation;
use service::Grant;

use super::Context;
use crate::Protocol;
use crate::http::body::Received;
use crate::http::error::Error;
use crate::http::extract::{Name, Parameters};
use crate::http::search::SearchQuery;
use crate::http::{accounts, operations, search, settings};
use crate::results::read_operations_if;

pub(super) async fn submit(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    body: Received,
) -> Result<Response, Error> {
    let _backlog = context.backlog.claim(body.bytes().len())?;
    let by = grant.clone();
    let read = move |_: &_| read_operations_if(body.text()?, &by, check_operation);
    let (commands, outline) = match context.blocking(read).await {
        Ok(read) => read,
        Err(problem) => return Ok(operations::unreadable(&problem)),
    };
    let (sender, began) = (grant.name().clone(), Instant::now());
    let submit = move |desk: &super::Desk| {
        desk.archive.submit(&sender, &commands).map(|receipts| Answer { commands, receipts })
    };
    let answer = context.service.write(submit).await?;
    context.metrics.count_receipts(Protocol::Http, &answer.receipts, began.elapsed());
    Ok(operations::reply(&context, &grant, &outline, answer))
}

pub(super) async fn account(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Name(name): Name,
) -> Result<Response, Error> {
    context
        .blocking(move |desk| {
            accounts::show_account(&grant, &name, desk.archive.account(&grant, &name)?)
        })
        .await
}

pub(super) async fn customer(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Name(name): Name,
) -> Result<Response, Error> {
    context
        .blocking(move |desk| accounts::show_customer(&name, desk.archive.customer(&grant, &name)?))
        .await
}

pub(super) async fn search(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Parameters(query): Parameters<SearchQuery>,
) -> Result<Response, Error> {
    let text = query.text()?;
    Ok(search::show(context.blocking(move |desk| desk.archive.search(&grant, &text)).await?))
}

pub(super) async fn settings(State(context): State<Context>) -> Result<Response, Error> {
    settings::show(&context, context.blocking(|desk| desk.archive.assets()).await?)
}
