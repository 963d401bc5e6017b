//! Every route, with the role that it needs.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::{Extension, Router};
use service::Need;
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter, UtoipaMethodRouterExt};
use utoipa_axum::routes;

use super::backup;
use super::cluster;
use super::error::Error;
use super::guard::{self, Guard};
use super::{
    accounts, attachments, cases, feed, history, holds, operations, schema, settings, sinks,
    status, tokens,
};
use super::{
    channels, downloads, overview, profiles, reconciliations, search, session, sources, split,
};
use crate::{Backend, Context};

pub(crate) fn router(context: &Context) -> Router {
    Table::new(context)
        .public(routes!(status::health))
        .guarded(Need::Submit, routes!(operations::submit))
        .guarded(Need::Read, routes!(operations::operation))
        .guarded(Need::Read, routes!(channels::reconciled))
        .guarded(Need::ReadOwn, routes!(search::search))
        .guarded(Need::Read, routes!(overview::overview))
        .guarded(Need::ReadOwn, routes!(accounts::account))
        .guarded(Need::ReadOwn, routes!(accounts::customer))
        .guarded(Need::Read, routes!(accounts::balances))
        .guarded(Need::ReadOwn, routes!(holds::hold))
        .guarded(Need::ReadOwn, routes!(holds::open_holds))
        .guarded(Need::ReadOwn, routes!(history::account_history))
        .guarded(Need::ReadOwn, routes!(history::account_totals))
        .guarded(Need::ReadOwn, routes!(history::account_balance))
        .guarded(Need::ReadOwn, routes!(history::account_statement))
        .guarded(Need::ReadOwn, routes!(history::customer_history))
        .guarded(Need::ReadOwn, routes!(history::customer_totals))
        .guarded(Need::ReadOwn, routes!(history::customer_balance))
        .guarded(Need::ReadOwn, routes!(history::customer_statement))
        .guarded(Need::ReadOwn, routes!(history::account_export))
        .guarded(Need::ReadOwn, routes!(history::customer_export))
        .guarded(Need::Read, routes!(feed::feed))
        .guarded(Need::Read, routes!(settings::settings))
        .guarded(Need::Read, routes!(cases::list_cases))
        .guarded(Need::Read, routes!(cases::case))
        .guarded(Need::Cases, routes!(cases::act_on_case))
        .guarded(Need::Operate, routes!(attachments::attach))
        .guarded(Need::ReadOwn, routes!(attachments::list_attachments))
        .guarded(Need::ReadOwn, routes!(attachments::attachment))
        .guarded(Need::Read, routes!(sinks::list_sinks))
        .guarded(Need::Read, routes!(sinks::last_audit))
        .guarded(Need::Admin, routes!(sinks::start_audit))
        .guarded(Need::Read, routes!(sources::list_sources))
        .guarded(Need::Admin, routes!(sources::replay_source))
        .guarded(Need::Read, routes!(split::split_status))
        .guarded(Need::Read, routes!(split::audit_split))
        .guarded(Need::Read, routes!(split::trace_payment))
        .guarded(Need::Admin, routes!(split::rewind_ledger))
        .guarded(Need::Ledger, routes!(split::answer_ledger))
        .guarded(Need::Read, routes!(status::metrics))
        .guarded(Need::Read, routes!(backup::head))
        .guarded(Need::Admin, routes!(backup::export))
        .guarded(Need::Admin, routes!(backup::list_blobs))
        .guarded(Need::Admin, routes!(backup::blob))
        .guarded(Need::Admin, routes!(backup::resume))
        .guarded(Need::Read, routes!(cluster::cluster_status))
        .guarded(Need::Admin, routes!(cluster::add_node))
        .guarded(Need::Admin, routes!(cluster::remove_node))
        .guarded(Need::Admin, routes!(cluster::hand_over))
        .guarded(Need::Operate, routes!(reconciliations::run_statement))
        .guarded(Need::Read, routes!(reconciliations::list_runs))
        .guarded(Need::Read, routes!(reconciliations::read_run))
        .guarded(Need::Read, routes!(reconciliations::read_run_file))
        .guarded(Need::Operate, routes!(reconciliations::approve_run))
        .guarded(Need::Read, routes!(channels::list_channels))
        .guarded(Need::Operate, routes!(channels::preview))
        .guarded(Need::Read, routes!(profiles::list_profiles))
        .guarded(Need::Read, routes!(profiles::read_profile))
        .guarded(Need::Operate, routes!(profiles::save_profile))
        .guarded(Need::Operate, routes!(profiles::remove_profile))
        .guarded(Need::Token, routes!(tokens::whoami))
        .guarded(Need::Admin, routes!(tokens::list_tokens))
        .guarded(Need::Admin, routes!(tokens::create_token))
        .guarded(Need::Admin, routes!(tokens::revoke_token))
        .with_console("ledger")
        .finish()
}

/// Takes a route only together with who may call it.
pub(super) struct Table<'a, B> {
    context: &'a Context<B>,
    router: OpenApiRouter<Context<B>>,
    /// The guarded routes so far.
    calls: Vec<session::Call>,
    description: status::Description,
}

impl<'a, B: Backend> Table<'a, B> {
    /// With only the route that describes all the others.
    pub fn new(context: &'a Context<B>) -> Self {
        let (router, description) =
            (OpenApiRouter::with_openapi(schema::outline()), status::Description::default());
        let route = routes!(status::description).layer(Extension(description.clone()));
        Self { context, router, calls: Vec::new(), description }.public(route)
    }

    pub fn public(self, route: UtoipaMethodRouter<Context<B>>) -> Self {
        self.add(None, route)
    }

    /// The handler can then take the caller's grant as `Extension<Grant>`.
    pub fn guarded(self, need: Need, route: UtoipaMethodRouter<Context<B>>) -> Self {
        self.add(Some(need), route)
    }

    /// The console's pages and the two calls that it needs for itself. Both work on the routes
    /// that have been added so far, so this comes last.
    pub fn with_console(self, mode: &'static str) -> Self {
        let api = Router::from(self.router.clone()).fallback(no_such_route);
        let api = downloads::Api::new(api.with_state(self.context.clone()));
        let offer = session::Offer { mode, calls: self.calls.as_slice().into() };
        let table = self
            .guarded(Need::Token, routes!(session::session).layer(Extension(offer)))
            .public(routes!(downloads::download).layer(Extension(api)));
        Self { router: table.router.merge(console::router().into()), ..table }
    }

    fn add(mut self, need: Option<Need>, route: UtoipaMethodRouter<Context<B>>) -> Self {
        let (schemas, mut paths, handler) = route;
        let guard = Arc::new(Guard::new(self.context, need, &mut paths));
        let (method, pattern, _) = guard::only_operation(&mut paths);
        self.calls.extend(need.map(|need| (format!("{method} {pattern}"), need)));
        let handler = handler.route_layer(from_fn_with_state(guard, guard::check));
        Self { router: self.router.routes((schemas, paths, handler)), ..self }
    }

    pub fn finish(self) -> Router {
        let (router, api) = self.router.split_for_parts();
        self.description.get_or_init(|| api.to_json().expect("the description encodes").into());
        router
            .fallback(no_such_route)
            .method_not_allowed_fallback(wrong_method)
            .with_state(self.context.clone())
    }
}

async fn no_such_route(request: Request) -> Error {
    let message = "no such path; /openapi.json lists them, and a \"/\" in a name is written %2F";
    Error::new(StatusCode::NOT_FOUND, "not_found", message).before_reading(&request)
}

async fn wrong_method(request: Request) -> Error {
    let message = "this path does not take that method; the Allow header lists those that it does";
    Error::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message)
        .before_reading(&request)
}
