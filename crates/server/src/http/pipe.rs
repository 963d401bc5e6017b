//! A reply that a blocking thread writes, no faster than the client takes it.

use std::io::{self, Write};
use std::task::Poll;

use bytes::Bytes;
use futures_util::{Stream, stream};
use tokio::sync::mpsc;

/// How many pieces may wait for a slow reader.
const PIECES_WAITING_MAX: usize = 4;

/// The writer's end. Dropping it before [`Pipe::finish`] breaks the connection: the status has been
/// sent, so nothing else can say that the reply is short.
pub(super) struct Pipe {
    /// `None` says that the reply is whole.
    pieces: mpsc::Sender<Option<Bytes>>,
    is_allowed: Box<dyn Fn() -> bool + Send>,
}

impl Pipe {
    /// The pipe and its other end, for a body. Writes fail once `is_allowed` says no.
    pub fn open(
        is_allowed: impl Fn() -> bool + Send + 'static,
    ) -> (Self, impl Stream<Item = io::Result<Bytes>> + Send + 'static) {
        let (pieces, mut received) = mpsc::channel(PIECES_WAITING_MAX);
        let body = stream::poll_fn(move |task| match std::task::ready!(received.poll_recv(task)) {
            Some(piece) => Poll::Ready(Option::map(piece, Ok)),
            None => Poll::Ready(Some(Err(io::ErrorKind::UnexpectedEof.into()))),
        });
        (Self { pieces, is_allowed: Box::new(is_allowed) }, body)
    }

    pub fn is_cut(&self) -> bool {
        self.pieces.is_closed() || !(self.is_allowed)()
    }

    pub fn finish(self) {
        drop(self.pieces.blocking_send(None));
    }
}

impl Write for &Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.is_cut() || self.pieces.blocking_send(Some(Bytes::copy_from_slice(bytes))).is_err()
        {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
