//! Every route of a history server, with the role that it needs.

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::routing::{MethodRouter, delete, get, post};
use history::{Report, Subject};
use service::Need;
use utoipa_axum::router::UtoipaMethodRouter;
use utoipa_axum::routes;

use super::history::report;
use super::{Context, books, cases, files, freshness, tokens};
use crate::http::error::Error;
use crate::http::routes::Table;
use crate::http::{self as ledger, status};

/// A route of the ledger's, as it is described there, with another handler.
fn like(
    (schemas, paths, _): UtoipaMethodRouter<crate::Context>,
    handler: MethodRouter<Context>,
) -> UtoipaMethodRouter<Context> {
    (schemas, paths, handler)
}

pub(super) fn router(context: &Context) -> Router {
    use ledger::history as of;
    let mut table = Table::new(context)
        // The check that stands before it has found that MongoDB answers.
        .public(like(routes!(status::health), get(async || status::ready())))
        .guarded(Need::Operate, like(routes!(ledger::operations::submit), post(books::submit)))
        .guarded(Need::ReadOwn, like(routes!(ledger::search::search), get(books::search)))
        .guarded(Need::ReadOwn, like(routes!(ledger::accounts::account), get(books::account)))
        .guarded(Need::ReadOwn, like(routes!(ledger::accounts::customer), get(books::customer)))
        .guarded(Need::Read, like(routes!(ledger::settings::settings), get(books::settings)))
        .guarded(Need::Operate, like(routes!(ledger::attachments::attach), post(files::attach)))
        .guarded(
            Need::ReadOwn,
            like(routes!(ledger::attachments::list_attachments), get(files::list)),
        )
        .guarded(Need::ReadOwn, like(routes!(ledger::attachments::attachment), get(files::fetch)))
        .guarded(Need::Read, like(routes!(ledger::cases::list_cases), get(cases::list)))
        .guarded(Need::Read, like(routes!(ledger::cases::case), get(cases::case)))
        .guarded(Need::Cases, like(routes!(ledger::cases::act_on_case), post(cases::act)))
        .guarded(Need::Read, routes!(ledger::sources::list_sources))
        .guarded(Need::Admin, routes!(ledger::sources::replay_source))
        .guarded(Need::Read, routes!(status::metrics))
        .guarded(Need::Token, routes!(ledger::tokens::whoami))
        .guarded(Need::Admin, like(routes!(ledger::tokens::list_tokens), get(tokens::list)))
        .guarded(Need::Admin, like(routes!(ledger::tokens::create_token), post(tokens::create)))
        .guarded(Need::Admin, like(routes!(ledger::tokens::revoke_token), delete(tokens::revoke)));
    for (sort, account, customer) in [
        (Report::Entries, routes!(of::account_history), routes!(of::customer_history)),
        (Report::Totals, routes!(of::account_totals), routes!(of::customer_totals)),
        (Report::Balance, routes!(of::account_balance), routes!(of::customer_balance)),
        (Report::Statement, routes!(of::account_statement), routes!(of::customer_statement)),
        (Report::Export, routes!(of::account_export), routes!(of::customer_export)),
    ] {
        table = table
            .guarded(Need::ReadOwn, like(account, report(sort, Subject::Account)))
            .guarded(Need::ReadOwn, like(customer, report(sort, Subject::Customer)));
    }
    let router = table.with_console("history").finish().fallback(no_such_route);
    router.layer(from_fn_with_state(context.service.clone(), freshness::check))
}

async fn no_such_route(request: Request) -> Error {
    let message = "this server keeps only history, and has no such path; /openapi.json lists its \
                   paths, and a \"/\" in a name is written %2F";
    Error::new(StatusCode::NOT_FOUND, "not_found", message).before_reading(&request)
}
