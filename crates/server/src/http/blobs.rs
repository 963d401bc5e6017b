//! Large files in and out, a part at a time, so that none is ever whole in memory.

use std::fs::File;
use std::io::{self, Read};

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE,
    ETAG, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use model::{Code, Problem};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use service::Service;
use service::blobs::{Blob, BlobError, BlobWriter};
use tokio::time::Instant;

use super::body::next_data;
use super::error::Error;
use crate::{Backend, Context};

const PART_BYTES: usize = 128 << 10;
const ESCAPED_IN_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// Writes a request's body to a blob, which the caller then finishes. After an error the rest of
/// the body is unread, so the connection must close.
pub(super) async fn receive<B: Backend>(
    context: &Context<B>,
    mut body: Body,
    bytes_max: u64,
) -> Result<BlobWriter, Error> {
    let within_limit = |bytes: u64| {
        let message = || format!("the file is over {bytes_max} bytes, which is the limit");
        if bytes > bytes_max { Err(Problem::new(Code::TooLarge, message())) } else { Ok(bytes) }
    };
    let announced = within_limit(body.size_hint().lower())?;
    let begin = move |service: &B| {
        service.blobs().check_room(announced).and_then(|()| service.blobs().writer())
    };
    let mut writer = context.blocking(begin).await?;
    let (began, mut received) = (Instant::now(), 0);
    while let Some(data) = next_data(&mut body, context, began, received).await? {
        received = within_limit(received + data.len() as u64)?;
        writer = context.blocking(move |_| writer.append(&data).map(|()| writer)).await?;
    }
    Ok(writer)
}

/// A reply that a browser saves as `name`, and never shows or runs.
///
/// Damage that the first part does not show is found only at the end. The connection is then cut
/// short of its `Content-Length`, which every client takes for an error.
pub(super) async fn send(context: &Context, blob: Blob, name: &str) -> Result<Response, Error> {
    let mut reader = context.blocking(move |service| service.blobs().reader(blob)).await?;
    send_parts(context, blob, name, move || reader.next_part(PART_BYTES)).await
}

/// The same for a blob that `next` gives a part at a time, and then an empty one. It may block.
pub(super) async fn send_parts<E>(
    context: &Context<impl Backend>,
    blob: Blob,
    name: &str,
    next: impl FnMut() -> Result<Vec<u8>, E> + Send + 'static,
) -> Result<Response, Error>
where
    E: std::error::Error + Into<Error> + Send + Sync + 'static,
{
    let etag = [(ETAG, format!("\"{}\"", blob.blake3))];
    let tagged = |body| (etag, download(blob.bytes, name, body)).into_response();
    let Some((first, next)) = context.blocking(|_| read_part(next)).await.map_err(E::into)? else {
        return Ok(tagged(Body::empty()));
    };
    let context = context.clone();
    let rest = stream::try_unfold(next, move |next| {
        let context = context.clone();
        async move {
            let part = context.blocking(move |_| read_part(next)).await;
            part.inspect_err(|error| tracing::error!(%error, "a download was cut off"))
        }
    });
    Ok(tagged(Body::from_stream(stream::iter([Ok(first)]).chain(rest))))
}

/// The same for the `bytes` of a file that was made for this reply.
pub(super) fn send_file(context: &Context, file: File, bytes: u64, name: &str) -> Response {
    let context = context.clone();
    let parts = stream::try_unfold(file, move |file| {
        let read = move |_: &Service| -> io::Result<_> {
            let mut part = Vec::with_capacity(PART_BYTES);
            (&file).take(PART_BYTES as u64).read_to_end(&mut part)?;
            Ok((!part.is_empty()).then_some((part, file)))
        };
        let context = context.clone();
        async move { context.blocking(read).await }
    });
    download(bytes, name, Body::from_stream(parts))
}

fn read_part<F: FnMut() -> Result<Vec<u8>, E>, E>(mut next: F) -> Result<Option<(Vec<u8>, F)>, E> {
    let part = next()?;
    Ok((!part.is_empty()).then_some((part, next)))
}

fn download(bytes: u64, name: &str, body: Body) -> Response {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " .-_".contains(c);
    let plain = name.replace(|c| !is_plain(c), "_");
    let exact = utf8_percent_encode(name, ESCAPED_IN_NAME);
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".to_owned()),
        (CONTENT_LENGTH, bytes.to_string()),
        (
            CONTENT_DISPOSITION,
            format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{exact}"),
        ),
        (X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        (CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox".into()),
        (CACHE_CONTROL, "no-store".into()),
    ];
    (headers, body).into_response()
}

impl From<BlobError> for Error {
    fn from(error: BlobError) -> Self {
        match error {
            BlobError::DiskFull => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "disk_full", error.to_string())
            }
            BlobError::NoMajority => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "no_majority", error.to_string())
            }
            BlobError::Damaged(_) | BlobError::Io { .. } => Self::fault(&error),
        }
    }
}
