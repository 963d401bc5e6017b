//! One search for accounts, customers, operations, holds, bank references and cases.

use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use service::Grant;
use service::cases::Case;
use service::search::SearchError;
use utoipa::{IntoParams, ToSchema};

use super::body;
use super::error::Error;
use super::extract::Parameters;
use crate::Context;

/// The longest id is a channel's name, a colon and a reference.
const TEXT_BYTES_MAX: usize = 2 * model::NAME_BYTES_MAX + 1;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct SearchQuery {
    /// A whole id or bank reference, or any part of the name of an account or a customer.
    #[param(min_length = 1, max_length = 257)]
    q: String,
}

impl SearchQuery {
    pub fn text(self) -> Result<String, Error> {
        if !(1..=TEXT_BYTES_MAX).contains(&self.q.len()) {
            return Err(Error::parameter(format!("q must have 1 to {TEXT_BYTES_MAX} bytes")));
        }
        Ok(self.q)
    }
}

/// Of each sort, an exact match comes first.
#[derive(Serialize, ToSchema)]
struct Matches {
    accounts: Vec<String>,
    customers: Vec<String>,
    /// Their ids. A bank's reference is found as `channel:reference`.
    operations: Vec<String>,
    holds: Vec<String>,
    /// The case of this id, and the open ones about a statement's line of this reference.
    cases: Vec<CaseBrief>,
    /// Whether more names or cases may match than are listed.
    truncated: bool,
}

#[derive(Serialize, ToSchema)]
pub(super) struct CaseBrief {
    id: String,
    summary: String,
}

impl CaseBrief {
    pub fn all(cases: Vec<Case>) -> Vec<Self> {
        cases.into_iter().map(|it| Self { id: it.id.to_string(), summary: it.summary }).collect()
    }
}

/// Find accounts, customers, operations, holds, bank references and cases.
#[utoipa::path(
    get,
    path = "/v1/search",
    tag = "accounts",
    params(SearchQuery),
    responses((status = 200, description = "What the token may read of them", body = Matches))
)]
pub(super) async fn search(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Parameters(query): Parameters<SearchQuery>,
) -> Result<Response, Error> {
    let text = query.text()?;
    Ok(show(context.blocking(move |service| service.search(&grant, &text)).await?))
}

pub(super) fn show(found: service::search::Matches) -> Response {
    let service::search::Matches { accounts, customers, operations, holds, cases, truncated } =
        found;
    let cases = CaseBrief::all(cases);
    body::json(&Matches { accounts, customers, operations, holds, cases, truncated })
}

impl From<SearchError> for Error {
    fn from(error: SearchError) -> Self {
        match error {
            SearchError::Query(error) => error.into(),
            SearchError::Case(error) => error.into(),
        }
    }
}
