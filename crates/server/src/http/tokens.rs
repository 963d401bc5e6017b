//! Making, listing and revoking tokens.

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CACHE_CONTROL;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use model::{Code, Problem};
use serde::{Deserialize, Serialize};
use service::{Grant, Role, TokenError};
use utoipa::{IntoParams, ToSchema};

use super::body::{self, Received};
use super::error::Error;
use super::extract::{Name, Parameters, page_size};
use crate::Context;

/// A token's name and what it may do.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Identity {
    /// Recorded as the sender of its operations. It has no `:`, and is never used twice.
    #[schema(min_length = 1, max_length = 128)]
    name: String,
    #[schema(inline)]
    role: RoleName,
    /// With the role `deposit`, and only then: the channel that it deposits through.
    #[serde(skip_serializing_if = "Option::is_none")]
    channel: Option<String>,
    /// With the role `customer`, and only then: whose accounts it reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    customer: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum RoleName {
    Read,
    Operate,
    Deposit,
    Customer,
    Cases,
    Admin,
    #[serde(skip_deserializing)]
    Ledger,
}

impl Identity {
    pub fn new(name: &str, role: &Role) -> Self {
        let (role, channel, customer) = match role.clone() {
            Role::Read => (RoleName::Read, None, None),
            Role::Operate => (RoleName::Operate, None, None),
            Role::Deposit { channel } => (RoleName::Deposit, Some(channel), None),
            Role::Customer { customer } => (RoleName::Customer, None, Some(customer)),
            Role::Cases => (RoleName::Cases, None, None),
            Role::Admin => (RoleName::Admin, None, None),
            Role::Ledger => (RoleName::Ledger, None, None),
        };
        Self { name: name.into(), role, channel, customer }
    }

    pub fn into_parts(self) -> Result<(String, Role), Problem> {
        self.role().map(|role| (self.name, role))
    }

    fn role(&self) -> Result<Role, Problem> {
        // A limit that was given and then ignored would make a token stronger than was meant.
        Ok(match (self.role, self.channel.clone(), self.customer.clone()) {
            (RoleName::Read, None, None) => Role::Read,
            (RoleName::Operate, None, None) => Role::Operate,
            (RoleName::Deposit, Some(channel), None) => Role::Deposit { channel },
            (RoleName::Customer, None, Some(customer)) => Role::Customer { customer },
            (RoleName::Cases, None, None) => Role::Cases,
            (RoleName::Admin, None, None) => Role::Admin,
            _ => {
                let rule = "the role deposit needs channel, the role customer needs customer, \
                            and no other role takes either";
                return Err(Problem::new(Code::InvalidField, rule));
            }
        })
    }
}

#[derive(Serialize, ToSchema)]
struct Token {
    name: String,
    #[schema(inline)]
    role: RoleName,
    #[serde(skip_serializing_if = "Option::is_none")]
    channel: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    customer: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    created_at: Timestamp,
    /// The name of the token that made it.
    created_by: String,
    #[schema(required, value_type = Option<String>, format = DateTime)]
    revoked_at: Option<Timestamp>,
    /// The secret. It is in the reply that makes the token, and nowhere else.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
}

impl From<service::Token> for Token {
    fn from(stored: service::Token) -> Self {
        let Identity { name, role, channel, customer } = Identity::new(&stored.name, &stored.role);
        let service::Token { created_at, created_by, revoked_at, .. } = stored;
        Self { name, role, channel, customer, created_at, created_by, revoked_at, token: None }
    }
}

/// Read the name and role of the token that makes this call.
#[utoipa::path(
    get,
    path = "/v1/whoami",
    tag = "tokens",
    responses((status = 200, description = "The caller", body = Identity))
)]
pub(super) async fn whoami(Extension(grant): Extension<Grant>) -> Response {
    body::json(&Identity::new(grant.name(), grant.role()))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct TokensQuery {
    /// The last page's `next`.
    cursor: Option<String>,
    #[param(minimum = 1, maximum = 10000, default = 1000)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Tokens {
    tokens: Vec<Token>,
    /// Null on the last page.
    #[schema(required)]
    next: Option<String>,
}

/// List the tokens that have been made, revoked ones too, by name.
#[utoipa::path(
    get,
    path = "/v1/tokens",
    tag = "tokens",
    params(TokensQuery),
    responses((status = 200, description = "One page", body = Tokens))
)]
pub(super) async fn list_tokens(
    State(context): State<Context>,
    Parameters(query): Parameters<TokensQuery>,
) -> Result<Response, Error> {
    context
        .blocking(|service| query.list(|after, limit| Ok(service.tokens().list(after, limit)?)))
        .await
}

impl TokensQuery {
    /// `find` gives up to so many tokens whose names sort after a name.
    pub fn list(
        self,
        find: impl FnOnce(&str, usize) -> Result<Vec<service::Token>, Error>,
    ) -> Result<Response, Error> {
        let limit = page_size(self.limit)?;
        let tokens = find(&self.cursor.unwrap_or_default(), limit + 1)?;
        let next = (tokens.len() > limit).then(|| tokens[limit - 1].name.clone());
        let tokens = tokens.into_iter().take(limit).map(Token::from).collect();
        Ok(body::json(&Tokens { tokens, next }))
    }
}

/// Make a token.
#[utoipa::path(
    post,
    path = "/v1/tokens",
    tag = "tokens",
    request_body = Identity,
    responses(
        (status = 201, description = "The token, with its secret", body = Token),
        (status = 409, description = "The name is taken, or too many are in force", body = Error),
    )
)]
pub(super) async fn create_token(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    body: Received,
) -> Result<Response, Error> {
    let (name, role) = body.json::<Identity>()?.into_parts()?;
    Ok(made(context.service.tokens().create(&grant, &name, role).await?))
}

pub(super) fn made((token, secret): (service::Token, String)) -> Response {
    let reply = body::json(&Token { token: Some(secret), ..token.into() });
    (StatusCode::CREATED, [(CACHE_CONTROL, "no-store")], reply).into_response()
}

/// Revoke a token, at once and for good.
#[utoipa::path(
    delete,
    path = "/v1/tokens/{name}",
    tag = "tokens",
    params(("name" = String, Path)),
    responses(
        (status = 200, description = "The token, revoked now or before", body = Token),
        (status = 409, description = "The admin token cannot be revoked", body = Error),
    )
)]
pub(super) async fn revoke_token(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Name(name): Name,
) -> Result<Response, Error> {
    Ok(show(context.service.tokens().revoke(&grant, &name).await?))
}

pub(super) fn show(token: service::Token) -> Response {
    body::json(&Token::from(token))
}

impl From<TokenError> for Error {
    fn from(error: TokenError) -> Self {
        let (status, code) = match error {
            TokenError::Invalid(problem) => return problem.into(),
            TokenError::Unavailable(cause) => return cause.into(),
            TokenError::Damaged(_) => return Self::fault(&error),
            TokenError::Unknown(_) => (StatusCode::NOT_FOUND, "unknown_token"),
            TokenError::NameTaken(_) => (StatusCode::CONFLICT, "name_taken"),
            TokenError::BuiltIn => (StatusCode::CONFLICT, "admin_token"),
            TokenError::TooMany => (StatusCode::CONFLICT, "too_many_tokens"),
        };
        Self::new(status, code, error.to_string())
    }
}
