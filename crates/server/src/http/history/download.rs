//! A statement, sent as it is written and no faster than the client takes it.

use std::io::{BufWriter, Write};

use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use history::{HistoryError, OutputFormat, Report};
use service::Grant;

use crate::context::Commons;
use crate::http::error::Error;
use crate::http::pipe::Pipe;

const CHUNK_BYTES: usize = 64 << 10;

/// `statement` runs on a thread of its own.
pub(in crate::http) async fn start(
    context: &Commons,
    grant: Grant,
    report: Report,
    format: OutputFormat,
    statement: impl FnOnce(&mut dyn Write) -> Result<(), HistoryError> + Send + 'static,
) -> Result<Response, Error> {
    let (pipe, pieces) = Pipe::open(move || !grant.is_revoked());
    let write = move || {
        // A statement flushes what it has written, so the buffer is empty when it succeeds.
        let written = statement(&mut BufWriter::with_capacity(CHUNK_BYTES, &pipe));
        match written {
            Ok(()) => pipe.finish(),
            Err(_) if pipe.is_cut() => {}
            Err(error) => tracing::error!(%error, "a statement could not be finished"),
        }
    };
    drop(context.downloads.start(write).await?);
    let name = if report == Report::Export { "history" } else { "statement" };
    let extension = match format {
        OutputFormat::Csv => "csv",
        OutputFormat::Xlsx => "xlsx",
    };
    let disposition = format!("attachment; filename=\"{name}.{extension}\"");
    let headers = [(CONTENT_TYPE, format.media_type()), (CONTENT_DISPOSITION, &*disposition)];
    Ok((headers, Body::from_stream(pieces)).into_response())
}
