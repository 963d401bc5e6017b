//! What stands before every handler.
//!
//! A guard reads its route's entry in the API description and writes its own part back, so the
//! description cannot disagree with what is enforced.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, Method, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::histogram::Histogram;
use service::{Grant, Need};
use utoipa::openapi::path::{Operation, ParameterIn};
use utoipa::openapi::{Paths, RefOr};

use super::error::Error;
use super::{extract, schema};
use crate::{Backend, Context, Protocol};

/// A parameter described as `meta.KEY` stands for every name that begins with `meta.`.
const ANY_KEY: &str = "KEY";

pub(super) struct Guard<B> {
    context: Context<B>,
    /// `None` for a route that anyone may call.
    need: Option<Need>,
    parameters: Vec<String>,
    seconds: Histogram,
}

pub(super) async fn check<B: Backend>(
    State(guard): State<Arc<Guard<B>>>,
    mut request: Request,
    next: Next,
) -> Response {
    let began = Instant::now();
    let response = match guard.admit(&request) {
        Err(error) => error.before_reading(&request).into_response(),
        Ok(None) => next.run(request).await,
        Ok(Some(grant)) if request.method() == Method::GET => {
            request.extensions_mut().insert(grant.clone());
            // A read may wait for long, and must not outlast its token.
            tokio::select! {
                biased;
                () = grant.revoked() => Error::bad_token().into_response(),
                response = next.run(request) => response,
            }
        }
        Ok(Some(grant)) => {
            request.extensions_mut().insert(grant);
            next.run(request).await
        }
    };
    guard.seconds.observe(began.elapsed().as_secs_f64());
    response
}

impl<B: Backend> Guard<B> {
    /// The guard of the one route in `paths`.
    pub fn new(context: &Context<B>, need: Option<Need>, paths: &mut Paths) -> Self {
        let (method, pattern, operation) = only_operation(paths);
        schema::describe_guard(operation, need);
        let parameters =
            operation.parameters.iter().flatten().filter_map(|parameter| match parameter {
                RefOr::T(it) if it.parameter_in == ParameterIn::Query => Some(it.name.clone()),
                _ => None,
            });
        let seconds = context.metrics.route_seconds(method, pattern);
        Self { context: context.clone(), need, parameters: parameters.collect(), seconds }
    }

    fn admit(&self, request: &Request) -> Result<Option<Grant>, Error> {
        let grant = self.need.map(|need| self.authorize(request.headers(), need)).transpose()?;
        if request.uri().query().is_some() {
            self.check_parameters(request.uri())?;
        }
        Ok(grant)
    }

    fn authorize(&self, headers: &HeaderMap, need: Need) -> Result<Grant, Error> {
        let grant = bearer_token(headers)
            .ok_or_else(Error::no_token)
            .and_then(|token| self.context.service.authenticate(token).ok_or_else(Error::bad_token))
            .inspect_err(|_| self.context.metrics.count_failed_login(Protocol::Http))?;
        grant.require(need)?;
        Ok(grant)
    }

    /// A misspelt filter would otherwise give an answer to another question.
    fn check_parameters(&self, uri: &Uri) -> Result<(), Error> {
        let given: Vec<(String, String)> = extract::query(uri)?;
        let is_known = |name: &str| {
            self.parameters.iter().any(|known| match known.strip_suffix(ANY_KEY) {
                Some(prefix) => name.starts_with(prefix),
                None => name == known,
            })
        };
        let Some((name, _)) = given.iter().find(|(name, _)| !is_known(name)) else { return Ok(()) };
        let known =
            if self.parameters.is_empty() { "none".into() } else { self.parameters.join(", ") };
        Err(Error::parameter(format!("unknown parameter {name:?}; this call takes {known}")))
    }
}

pub(super) fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim_ascii())
}

pub(super) fn only_operation(paths: &mut Paths) -> (&'static str, &str, &mut Operation) {
    let mut all = paths.paths.iter_mut().flat_map(|(pattern, item)| {
        let methods = [
            ("GET", &mut item.get),
            ("POST", &mut item.post),
            ("PUT", &mut item.put),
            ("PATCH", &mut item.patch),
            ("DELETE", &mut item.delete),
        ];
        methods.into_iter().filter_map(|(method, it)| Some((method, &**pattern, it.as_mut()?)))
    });
    let (Some(only), None) = (all.next(), all.next()) else {
        panic!("each line of the route table has one method on one path");
    };
    only
}
