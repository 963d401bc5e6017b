//! Errors, which are always JSON.

use std::borrow::Cow;

use axum::body::HttpBody;
use axum::extract::Request;
use axum::http::header::{CONNECTION, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use engine::{QueryError, Unavailable};
use model::{Code, Problem};
use serde::Serialize;
use utoipa::ToSchema;

use super::body;
use crate::budget::Spent;

/// What went wrong.
#[derive(Debug, Serialize, ToSchema)]
pub(super) struct Error {
    /// For programs.
    code: &'static str,
    /// For people. Its words may change.
    #[schema(value_type = String)]
    message: Cow<'static, str>,
    #[serde(skip)]
    status: StatusCode,
    #[serde(skip)]
    closes: bool,
}

impl Error {
    pub fn new(
        status: StatusCode,
        code: &'static str,
        message: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self { code, message: message.into(), status, closes: false }
    }

    pub fn parameter(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_parameter", message)
    }

    pub fn not_found(code: &'static str, message: String) -> Self {
        Self::new(StatusCode::NOT_FOUND, code, message)
    }

    pub fn no_token() -> Self {
        Self::unauthorized("this call needs the header \"Authorization: Bearer TOKEN\"")
    }

    pub fn bad_token() -> Self {
        Self::unauthorized("the token is unknown or has been revoked")
    }

    fn unauthorized(message: &'static str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "unauthorized", message).closing()
    }

    /// A fault of the server's own, which its operator must hear of too.
    pub fn fault(error: &dyn std::error::Error) -> Self {
        let causes = std::iter::successors(Some(error), |error| error.source());
        let causes = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
        tracing::error!(error = causes, "a request failed");
        let message = "the server could not read its data; its log names the cause";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", message)
    }

    /// Ends the connection after this reply.
    pub fn closing(self) -> Self {
        Self { closes: true, ..self }
    }

    /// The next request cannot be found behind a body that was not read, so the connection ends.
    pub fn before_reading(self, request: &Request) -> Self {
        if request.body().is_end_stream() { self } else { self.closing() }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let mut response = body::json(&self);
        *response.status_mut() = self.status;
        let mut set =
            |name, value| response.headers_mut().insert(name, HeaderValue::from_static(value));
        match self.status {
            StatusCode::UNAUTHORIZED => set(WWW_AUTHENTICATE, "Bearer"),
            StatusCode::SERVICE_UNAVAILABLE => set(RETRY_AFTER, "1"),
            _ => None,
        };
        if self.closes {
            set(CONNECTION, "close");
        }
        response
    }
}

/// The status of a request that failed as a whole with `code`.
pub(super) fn status_of(code: Code) -> StatusCode {
    match code {
        Code::Forbidden => StatusCode::FORBIDDEN,
        Code::WrongLedger => StatusCode::MISDIRECTED_REQUEST,
        Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Code::UnknownAccount | Code::UnknownAsset | Code::UnknownHold | Code::UnknownOperation => {
            StatusCode::NOT_FOUND
        }
        _ => StatusCode::BAD_REQUEST,
    }
}

impl From<Problem> for Error {
    fn from(Problem { code, message }: Problem) -> Self {
        Self::new(status_of(code), code.name(), String::from(message))
    }
}

impl From<Unavailable> for Error {
    fn from(cause: Unavailable) -> Self {
        let code = match cause {
            Unavailable::Busy => "busy",
            Unavailable::DiskFull => "disk_full",
            Unavailable::Stopped => "stopped",
        };
        Self::new(StatusCode::SERVICE_UNAVAILABLE, code, cause.to_string())
    }
}

impl From<Spent> for Error {
    fn from(_: Spent) -> Self {
        Unavailable::Busy.into()
    }
}

impl From<QueryError> for Error {
    fn from(error: QueryError) -> Self {
        match error {
            QueryError::Unavailable(cause) => cause.into(),
            QueryError::Invalid(problem) => Self::parameter(String::from(problem.message)),
            QueryError::Store(error) => Self::fault(&error),
        }
    }
}
