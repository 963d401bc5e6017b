//! What handlers take from a request's path and query.

use std::error::Error as _;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::Uri;
use axum::http::request::Parts;
use history::{Moment, parse_zone};
use model::{Problem, Time};
use serde::de::DeserializeOwned;

use super::error::Error;
use crate::Context;

const PAGE_DEFAULT: usize = 1000;
const PAGE_MAX: usize = 10_000;

/// The one name or id in a route's path, with its percent escapes undone.
pub(super) struct Name(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Name {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Error> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(name)| Self(name)).map_err(|_| Error::parameter("the path is not UTF-8"))
    }
}

/// The query's parameters. The route's guard has already refused any that it does not describe.
pub(super) struct Parameters<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Parameters<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        query(&parts.uri).map(Self)
    }
}

pub(super) fn query<T: DeserializeOwned>(uri: &Uri) -> Result<T, Error> {
    Query::try_from_uri(uri).map(|Query(query)| query).map_err(|rejection| {
        Error::parameter(
            rejection.source().map_or_else(|| rejection.body_text(), ToString::to_string),
        )
    })
}

/// The number of rows for a page that was asked for with `limit`.
pub(super) fn page_size(limit: Option<usize>) -> Result<usize, Error> {
    match limit.unwrap_or(PAGE_DEFAULT) {
        size @ 1..=PAGE_MAX => Ok(size),
        size => Err(Error::parameter(format!("limit must be 1 to {PAGE_MAX}, not {size}"))),
    }
}

/// An RFC 3339 time, or the start of a bare date in the zone `tz`, or else in the configured one.
pub(super) fn instant(
    parameter: &str,
    text: Option<&str>,
    tz: Option<&str>,
    context: &Context,
) -> Result<Option<Time>, Error> {
    let read = || {
        let zone = parse_zone(tz, context.service.timezone())?;
        text.map(|text| Ok(Moment::parse(parameter, text)?.start(&zone))).transpose()
    };
    read().map_err(|problem: Problem| Error::parameter(problem.message.into_string()))
}
