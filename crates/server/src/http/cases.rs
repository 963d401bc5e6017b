//! Listing cases, and acting on one.

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use model::Sequence;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use service::cases::{self, CaseError, Decision, Filter, PAGE_MAX, Progress};
use service::{Grant, Service};
use utoipa::{IntoParams, ToSchema};

use super::body::{self, Received};
use super::error::Error;
use super::extract::{Name, Parameters};
use crate::Context;

const PAGE_DEFAULT: usize = 100;

/// Something that needs a person.
#[derive(Serialize, ToSchema)]
struct Case<'a> {
    id: String,
    kind: &'a str,
    /// `open` or `resolved`.
    #[schema(value_type = String)]
    state: cases::State,
    summary: &'a str,
    accounts: &'a [String],
    /// Its fields depend on the kind.
    #[schema(value_type = Object)]
    detail: &'a RawValue,
    /// What may be done now: nothing, once it is resolved or while an action is under way.
    #[schema(inline)]
    actions: Vec<Offer<'a>>,
    #[schema(value_type = String, format = DateTime)]
    opened_at: Timestamp,
    /// The point in the ledger at which it was opened.
    sequence: u64,
    /// Rises with every change.
    version: u64,
    /// Oldest first.
    #[schema(inline)]
    history: Vec<CaseStep<'a>>,
}

#[derive(Serialize, ToSchema)]
struct Offer<'a> {
    name: &'a str,
    description: &'a str,
}

#[derive(Serialize, ToSchema)]
struct CaseStep<'a> {
    #[schema(value_type = String, format = DateTime)]
    at: Timestamp,
    /// The name of a token, or of one of the server's own jobs.
    by: &'a str,
    action: &'a str,
    note: Option<&'a str>,
    #[schema(value_type = Option<Object>)]
    input: Option<&'a RawValue>,
    /// `started`, `done` or `failed`.
    #[schema(value_type = String)]
    progress: Progress,
    result: Option<&'a str>,
}

impl<'a> From<&'a cases::Case> for Case<'a> {
    fn from(case: &'a cases::Case) -> Self {
        let is_free = case.state == cases::State::Open && case.under_way().is_none();
        let offers = case.actions.iter().filter(|_| is_free);
        let step = |step: &'a cases::Step| CaseStep {
            at: step.at,
            by: &step.by,
            action: &step.action,
            note: step.note.as_deref(),
            input: step.input.as_deref(),
            progress: step.progress,
            result: step.result.as_deref(),
        };
        Self {
            id: case.id.to_string(),
            kind: &case.kind,
            state: case.state,
            summary: &case.summary,
            accounts: &case.accounts,
            detail: &case.detail,
            actions: offers
                .map(|it| Offer { name: &it.name, description: &it.description })
                .collect(),
            opened_at: case.opened_at,
            sequence: case.sequence.0,
            version: case.version,
            history: case.history.iter().map(step).collect(),
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct CasesQuery {
    /// `open` or `resolved`. Without it, both are listed.
    #[param(value_type = Option<String>)]
    state: Option<cases::State>,
    kind: Option<String>,
    /// The last page's `next`.
    #[param(value_type = Option<String>)]
    cursor: Option<u64>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Cases<'a> {
    cases: Vec<Case<'a>>,
    /// How many there are on all pages together.
    count: usize,
    /// Null on the last page, and only there: an earlier page may be short.
    #[schema(required)]
    next: Option<String>,
}

/// List cases, oldest first.
#[utoipa::path(
    get,
    path = "/v1/cases",
    tag = "cases",
    params(CasesQuery),
    responses((status = 200, description = "One page", body = Cases))
)]
pub(super) async fn list_cases(
    State(context): State<Context>,
    Parameters(query): Parameters<CasesQuery>,
) -> Result<Response, Error> {
    let list = move |service: &Service| {
        let cases = service.cases();
        query.list(|filter, after, limit| {
            Ok((cases.list(filter, after, limit)?, cases.count(filter)))
        })
    };
    context.blocking(list).await
}

impl CasesQuery {
    /// `find` gives a page of up to so many cases after a sequence, and the count of all.
    pub fn list(
        self,
        find: impl FnOnce(Filter<'_>, Sequence, usize) -> Result<(cases::Page, usize), Error>,
    ) -> Result<Response, Error> {
        let limit = self.limit.unwrap_or(PAGE_DEFAULT);
        if !(1..=PAGE_MAX).contains(&limit) {
            return Err(Error::parameter(format!("limit must be 1 to {PAGE_MAX}, not {limit}")));
        }
        let filter = Filter { state: self.state, kind: self.kind.as_deref() };
        let (page, count) = find(filter, Sequence(self.cursor.unwrap_or(0)), limit)?;
        let next = page.next.map(|next| next.0.to_string());
        Ok(body::json(&Cases { cases: page.cases.iter().map(Case::from).collect(), count, next }))
    }
}

/// Read a case, with who did what about it.
#[utoipa::path(
    get,
    path = "/v1/cases/{id}",
    tag = "cases",
    params(("id" = String, Path)),
    responses((status = 200, description = "The case", body = Case))
)]
pub(super) async fn case(
    State(context): State<Context>,
    Name(id): Name,
) -> Result<Response, Error> {
    let case = context.blocking(move |service| service.cases().get(id.parse()?)).await?;
    Ok(show(&case))
}

pub(super) fn show(case: &cases::Case) -> Response {
    body::json(&Case::from(case))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct CaseDecision {
    /// The name of one of the case's `actions`.
    action: String,
    /// Why, for whoever reads the history.
    note: Option<String>,
    /// What the action asks for, if its description asks for anything.
    #[schema(value_type = Option<Object>)]
    input: Option<Box<RawValue>>,
    /// Act only if the case still has this `version`.
    if_version: Option<u64>,
}

/// Take one of the actions that a case offers.
#[utoipa::path(
    post,
    path = "/v1/cases/{id}",
    tag = "cases",
    params(("id" = String, Path)),
    request_body = CaseDecision,
    responses(
        (status = 200, description = "The case, which is now resolved", body = Case),
        (status = 202, description = "The action is recorded, and will be carried through", body = Case),
        (status = 409, description = "The action failed, or another came first", body = Error),
    )
)]
pub(super) async fn act_on_case(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Name(id): Name,
    body: Received,
) -> Result<Response, Error> {
    let decision = decision(&body)?;
    let act = move |service: &Service| service.cases().act(grant.name(), id.parse()?, decision);
    acted(&context.blocking(act).await?)
}

pub(super) fn decision(body: &Received) -> Result<Decision, Error> {
    let CaseDecision { action, note, input, if_version } = body.json()?;
    Ok(Decision { action, note, input, if_version })
}

/// The reply to the action that is last in the case's history.
pub(super) fn acted(case: &cases::Case) -> Result<Response, Error> {
    let step = case.history.last().expect("an action leaves a step");
    let status = match step.progress {
        Progress::Done => StatusCode::OK,
        Progress::Started => StatusCode::ACCEPTED,
        Progress::Failed => {
            let why = step.result.clone().unwrap_or_default();
            return Err(Error::new(StatusCode::CONFLICT, "action_failed", why));
        }
    };
    Ok((status, show(case)).into_response())
}

impl From<CaseError> for Error {
    fn from(error: CaseError) -> Self {
        let code = match error {
            CaseError::Invalid(problem) => return problem.into(),
            CaseError::Unavailable(cause) => return cause.into(),
            CaseError::Damaged(_) => return Self::fault(&error),
            CaseError::Unknown(_) => return Self::not_found("unknown_case", error.to_string()),
            CaseError::Resolved(_) => "case_resolved",
            CaseError::UnderWay(_) => "action_under_way",
            CaseError::Changed(_) => "version_mismatch",
            CaseError::NoHandler(_) => "no_handler",
        };
        Self::new(StatusCode::CONFLICT, code, error.to_string())
    }
}
