//! One client's socket: when to read, when to write, and when to give up.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};

use super::limits::{
    CLOSE_TIME_MAX, LINGER, READ_BYTES_MAX, STRANGER_BYTES_MAX, TICK_MAX, TICK_MIN,
    UNREAD_BYTES_MAX,
};
use super::reply::Replies;
use super::session::Session;
use crate::Limits;

const READ_BYTES_MIN: usize = 4 << 10;

/// Serves one client until it leaves, breaks a limit, or the server shuts down. Every command
/// that was taken is answered, as long as the client goes on reading.
pub(crate) async fn serve_connection<S>(stream: S, context: crate::Context)
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    if let Err(error) = Connection::new(stream, context).serve().await {
        tracing::debug!(%error, "a Redis protocol connection ended");
    }
}

enum Event {
    /// Bytes have arrived.
    Input,
    /// The session has ended, and its last reply is written.
    Finished,
}

struct Connection<S> {
    stream: S,
    server: crate::Context,
    session: Session,
    /// Its first `filled` bytes are the start of a command.
    inbox: Vec<u8>,
    filled: usize,
    at_end_of_input: bool,
    /// Its first `written` bytes have been sent.
    outbox: Replies,
    written: usize,
    /// The engine owes answers, so a silence is not the client's fault.
    awaiting: bool,
    /// Whole ticks since it opened, and since a byte last moved.
    age: Duration,
    silence: Duration,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Connection<S> {
    fn new(stream: S, server: crate::Context) -> Self {
        Self {
            stream,
            server,
            session: Session::new(),
            inbox: vec![0; READ_BYTES_MIN],
            filled: 0,
            at_end_of_input: false,
            outbox: Replies::default(),
            written: 0,
            awaiting: false,
            age: Duration::ZERO,
            silence: Duration::ZERO,
        }
    }

    async fn serve(&mut self) -> io::Result<()> {
        let mut shutdown = pin!(self.server.shutdown.child_token().cancelled_owned());
        let Limits { idle, stall, .. } = self.server.limits;
        let tick = (idle.min(stall) / 4).clamp(TICK_MIN, TICK_MAX);
        let mut ticks = interval_at(Instant::now() + tick, tick);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let next = poll_fn(|context| {
                if !self.session.has_ended() && shutdown.as_mut().poll(context).is_ready() {
                    self.session.end();
                }
                while ticks.poll_tick(context).is_ready() {
                    self.tick(tick)?;
                }
                self.poll_event(context)
            });
            match next.await? {
                Event::Input => {
                    self.take_input();
                    self.session.pipeline.submit(self.server.service.engine()).await;
                }
                Event::Finished => return self.close().await,
            }
        }
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<io::Result<Event>> {
        let (pipeline, metrics) = (&mut self.session.pipeline, &self.server.metrics);
        self.awaiting = pipeline.poll_replies(context, metrics, &mut self.outbox).is_pending();
        let writing = self.poll_write(context)?.is_pending();
        if !self.session.has_ended() {
            // Whichever of these holds will wake the task when it changes.
            if self.session.pipeline.is_full() || self.is_backed_up() {
                return Poll::Pending;
            }
            if ready!(self.poll_read(context))? > 0 {
                self.silence = Duration::ZERO;
                return Poll::Ready(Ok(Event::Input));
            }
            self.session.end();
        }
        if !self.awaiting && !writing {
            return Poll::Ready(Ok(Event::Finished));
        }
        // A client may not begin to read until it has written everything.
        while !self.at_end_of_input {
            self.filled = 0;
            ready!(self.poll_read(context))?;
        }
        Poll::Pending
    }

    fn is_backed_up(&self) -> bool {
        let authenticated = self.session.is_authenticated();
        let limit = if authenticated { UNREAD_BYTES_MAX } else { STRANGER_BYTES_MAX };
        self.outbox.as_bytes().len() - self.written >= limit
    }

    fn poll_read(&mut self, context: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let end = self.inbox.len().min(self.filled + READ_BYTES_MAX);
        let mut room = ReadBuf::new(&mut self.inbox[self.filled..end]);
        ready!(Pin::new(&mut self.stream).poll_read(context, &mut room))?;
        let bytes = room.filled().len();
        self.filled += bytes;
        self.at_end_of_input = bytes == 0;
        Poll::Ready(Ok(bytes))
    }

    fn take_input(&mut self) {
        let (size, was_full) = (self.inbox.len(), self.filled == self.inbox.len());
        let taken = self.session.take(&self.server, &self.inbox[..self.filled]);
        if taken > 0 {
            self.inbox.copy_within(taken..self.filled, 0);
            self.filled -= taken;
        }
        // The session refuses a command past the limit, so one that fills the inbox may go on.
        let busy = was_full && size < READ_BYTES_MAX && self.session.is_authenticated();
        if busy || self.filled == size {
            self.inbox.resize(2 * size, 0);
        }
    }

    /// Ready once every reply so far has been sent.
    fn poll_write(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.written < self.outbox.as_bytes().len() {
            let unsent = &self.outbox.as_bytes()[self.written..];
            match ready!(Pin::new(&mut self.stream).poll_write(context, unsent))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                bytes => self.written += bytes,
            }
            self.silence = Duration::ZERO;
            // Moving the rest forward only once half has gone keeps the copying linear.
            if 2 * self.written >= self.outbox.as_bytes().len() {
                self.outbox.discard(std::mem::take(&mut self.written));
            }
        }
        Pin::new(&mut self.stream).poll_flush(context)
    }

    /// Keeps the limits on time, with one timer that is never reset.
    fn tick(&mut self, tick: Duration) -> io::Result<()> {
        let Limits { idle, stall, .. } = self.server.limits;
        let (age, silence) = (self.age + tick, self.silence);
        (self.age, self.silence) =
            (age, if self.awaiting { Duration::ZERO } else { silence + tick });
        if silence == tick {
            self.inbox.truncate(self.filled + READ_BYTES_MIN);
            self.inbox.shrink_to_fit();
            self.outbox.shrink();
            self.session.pipeline.shrink();
        }
        let fault = if !self.session.is_authenticated() && age >= stall {
            "it gave no token"
        } else if silence >= stall && (self.is_backed_up() || self.session.has_ended()) {
            "it does not read its replies"
        } else if silence >= idle {
            "it was idle"
        } else {
            return Ok(());
        };
        Err(io::Error::new(io::ErrorKind::TimedOut, fault))
    }

    /// Dropping a socket with unread input resets it, and a reset destroys the replies that the
    /// client has yet to read. So this reads on until the client closes too, or falls silent.
    async fn close(&mut self) -> io::Result<()> {
        let drain = async {
            self.stream.shutdown().await?;
            while let Ok(read) = timeout(LINGER, self.stream.read(&mut self.inbox)).await
                && read? > 0
            {}
            Ok(())
        };
        timeout(CLOSE_TIME_MAX, drain).await?
    }
}
