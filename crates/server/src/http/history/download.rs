//! A statement, sent as it is written and no faster than the client takes it.

use std::io::{self, BufWriter, Write};
use std::pin::Pin;
use std::task::{self, Poll};

use axum::body::{Body, HttpBody};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use history::{HistoryError, OutputFormat, Report};
use hyper::body::Frame;
use service::Grant;
use tokio::sync::mpsc;

use crate::context::Commons;
use crate::http::error::Error;

const CHUNK_BYTES: usize = 64 << 10;
const CHUNKS_WAITING_MAX: usize = 2;

/// `statement` runs on a thread of its own.
pub(in crate::http) async fn start(
    context: &Commons,
    grant: Grant,
    report: Report,
    format: OutputFormat,
    statement: impl FnOnce(&mut dyn Write) -> Result<(), HistoryError> + Send + 'static,
) -> Result<Response, Error> {
    let (chunks, received) = mpsc::channel(CHUNKS_WAITING_MAX);
    let write = move || {
        let pipe = Pipe { chunks, grant };
        // A statement flushes what it has written, so the buffer is empty when it succeeds.
        match statement(&mut BufWriter::with_capacity(CHUNK_BYTES, &pipe)) {
            Ok(()) => drop(pipe.chunks.blocking_send(None)),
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
    Ok((headers, Body::new(Chunks(received))).into_response())
}

struct Pipe {
    /// `None` says that the file is whole.
    chunks: mpsc::Sender<Option<Bytes>>,
    grant: Grant,
}

impl Pipe {
    fn is_cut(&self) -> bool {
        self.chunks.is_closed() || self.grant.is_revoked()
    }
}

impl Write for &Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.is_cut() || self.chunks.blocking_send(Some(Bytes::copy_from_slice(bytes))).is_err()
        {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Chunks(mpsc::Receiver<Option<Bytes>>);

impl HttpBody for Chunks {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut task::Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.0.poll_recv(context).map(|received| match received {
            Some(chunk) => chunk.map(Frame::data).map(Ok),
            // The status has been sent, so only a broken connection can say that the file is short.
            None => Some(Err(io::ErrorKind::UnexpectedEof.into())),
        })
    }
}
