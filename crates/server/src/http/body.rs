//! Bodies in and out, within the limits on size, time and memory.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http_body_util::BodyExt;
use model::{Code, Problem};
use serde::Serialize;
use serde::de::DeserializeOwned;
use service::Grant;
use tokio::time::{Instant, timeout_at};

use super::error::Error;
use crate::budget::{Claim, SMALL_BYTES_MAX};
use crate::context::Commons;
use crate::{Backend, Context};

/// A body may fall behind this pace by the stall time, and no more.
const BYTES_PER_SECOND_MIN: u64 = 16 << 10;
/// The most memory that is set aside on the word of `Content-Length` alone.
const RESERVED_BYTES_MAX: usize = 4 << 20;

/// A whole request body, whatever its `Content-Type` says. It counts against the memory budget
/// until it is dropped.
pub(super) struct Received {
    bytes: Vec<u8>,
    _claim: Claim,
}

impl Received {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn text(&self) -> Result<&str, Problem> {
        str::from_utf8(&self.bytes)
            .map_err(|error| Problem::new(Code::InvalidJson, format!("this is not UTF-8: {error}")))
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        serde_json::from_str(self.text()?.trim_start_matches('\u{feff}')).map_err(|error| {
            let code = if error.is_data() { Code::InvalidField } else { Code::InvalidJson };
            Problem::new(code, error.to_string())
        })
    }
}

impl<B: Backend> FromRequest<Context<B>> for Received {
    type Rejection = Error;

    async fn from_request(request: Request, context: &Context<B>) -> Result<Self, Error> {
        let (head, body) = request.into_parts();
        let received = receive(body, context).await.map_err(Error::closing)?;
        // Or a request that was begun in time could be finished long after its token had ended.
        if head.extensions.get().is_some_and(Grant::is_revoked) {
            return Err(Error::bad_token());
        }
        Ok(received)
    }
}

async fn receive(mut body: Body, context: &Commons) -> Result<Received, Error> {
    let limits = &context.limits;
    let check_size = |bytes: usize| {
        let message =
            || format!("the body is over {} bytes, which is the limit", limits.body_bytes);
        if bytes > limits.body_bytes {
            Err(Problem::new(Code::TooLarge, message()))
        } else {
            Ok(())
        }
    };
    let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    check_size(announced)?;

    // Only what has arrived is claimed, so announcing a large body takes nothing from others.
    let mut claim = context.buffered.charge(0);
    let mut bytes = Vec::with_capacity(announced.min(RESERVED_BYTES_MAX));
    let began = Instant::now();
    while let Some(data) = next_data(&mut body, context, began, bytes.len() as u64).await? {
        check_size(bytes.len() + data.len())?;
        claim.grow(data.len())?;
        bytes.extend_from_slice(&data);
    }
    Ok(Received { bytes, _claim: claim })
}

/// The next piece of a body of which `received_bytes` have come since `began`.
pub(super) async fn next_data(
    body: &mut Body,
    context: &Commons,
    began: Instant,
    received_bytes: u64,
) -> Result<Option<Bytes>, Error> {
    if body.is_end_stream() {
        return Ok(None);
    }
    let earned = Duration::from_secs(received_bytes / BYTES_PER_SECOND_MIN);
    let deadline = (began + earned).min(Instant::now()) + context.limits.stall;
    let frame = timeout_at(deadline, body.frame()).await.map_err(|_| {
        Error::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body is arriving too slowly")
    })?;
    let frame = frame.transpose().map_err(|_| {
        Error::new(StatusCode::BAD_REQUEST, "invalid_body", "the body is cut off or misframed")
    })?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

pub(super) fn json(value: &impl Serialize) -> Response {
    json_bytes(serde_json::to_vec(value).expect("replies always encode"))
}

pub(super) fn json_bytes(bytes: impl Into<Body>) -> Response {
    let mut response = Response::new(bytes.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// Marks a reply of bounded size that is needed most when the server is short of memory. It stays
/// out of the budget, or one reading of the metrics would show up in the next.
#[derive(Clone)]
pub(super) struct NeverShed;

/// Counts a large reply against the memory budget until the client has taken it. With the budget
/// spent, the answer to a read is dropped; the results of a write are always sent.
pub(super) fn within_budget(response: Response, is_read: bool, context: &Commons) -> Response {
    let size = usize::try_from(response.body().size_hint().lower()).unwrap_or(usize::MAX);
    if size <= SMALL_BYTES_MAX || response.extensions().get::<NeverShed>().is_some() {
        return response;
    }
    let budget = &context.buffered;
    let mut claim = match if is_read { budget.claim(size) } else { Ok(budget.charge(size)) } {
        Ok(claim) => Some(claim),
        Err(spent) => return Error::from(spent).into_response(),
    };
    // The connection keeps the bytes after it has dropped the body, so they carry the claim.
    let mut hold = move |bytes| Bytes::from_owner(Unsent { bytes, _claim: claim.take() });
    response.map(|body| Body::new(body.map_frame(move |frame| frame.map_data(&mut hold))))
}

struct Unsent {
    bytes: Bytes,
    _claim: Option<Claim>,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
