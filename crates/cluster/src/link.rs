//! A connection between two nodes.
//!
//! It opens with a [`Hello`] and its answer, in JSON so that any two releases can tell each other
//! how they stand. The answer is a refusal, a description, or the newest version that both speak.
//! In that version's forms it then carries either one client's bytes, or [`Call`]s and their answers.
//! Each message is a little-endian `u32` length and that many bytes of `postcard`.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use blobs::Blob;
use engine::{LedgerId, Versions};
use openraft::raft::{AppendEntriesRequest, TransferLeaderRequest, VoteRequest};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio_rustls::rustls;
use tokio_util::sync::CancellationToken;

use crate::types::{Incarnation, Member, Types};
use crate::{Node, NodeId};

/// How long the other node may be silent.
pub(crate) const PATIENCE: Duration = Duration::from_secs(3);
/// How often a node that works on a slow call says so.
const SIGN_OF_LIFE_EVERY: Duration = Duration::from_millis(500);
/// A long message must move at least this much within [`PATIENCE`].
const PIECE_BYTES: usize = 256 << 10;

pub type Stream = tokio_rustls::TlsStream<TcpStream>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// The nodes' own calls.
    Calls,
    /// A client's connection, passed on to the leader.
    Http,
    Resp,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Hello {
    pub versions: Versions,
    /// `None` asks only for a description.
    pub purpose: Option<Purpose>,
    /// `None` from a node that does not know who is there.
    pub expected: Option<(Incarnation, LedgerId)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Call {
    /// What time is it?
    Time,
    Append(AppendEntriesRequest<Types>),
    Vote(VoteRequest<Types>),
    PreVote(VoteRequest<Types>),
    TakeOver(TransferLeaderRequest<Types>),
    Snapshot,
    /// Which of your files differ from those that have these digests?
    CompareFiles(Vec<blake3::Hash>),
    SendFile(blake3::Hash),
    TakeFile(Blob),
    GatherFiles,
}

/// Another node.
#[derive(Clone)]
pub struct Peer {
    pub id: NodeId,
    pub(crate) address: Arc<str>,
    pub(crate) incarnation: Option<Incarnation>,
    pub(crate) own: Node,
}

impl Node {
    pub(crate) fn peer(&self, id: NodeId, member: &Member) -> Peer {
        Peer { incarnation: Some(member.incarnation), ..self.stranger(id, &member.address) }
    }

    /// Whatever node is at `address`, which will only describe itself.
    pub(crate) fn stranger(&self, id: NodeId, address: &str) -> Peer {
        Peer { id, address: address.into(), incarnation: None, own: self.clone() }
    }
}

impl Peer {
    /// A connection that the peer will serve as one of a client's own.
    pub async fn forward(&self, purpose: Purpose) -> io::Result<Stream> {
        let stream = self.open(purpose).await?.stream;
        // A call may rightly be silent for minutes, and the leader's own calls may still arrive
        // when ours no longer do. So only the system can tell that this connection has been cut.
        let socket = SockRef::from(stream.get_ref().0);
        socket
            .set_tcp_keepalive(&TcpKeepalive::new().with_time(PATIENCE).with_interval(PATIENCE))?;
        #[cfg(target_os = "linux")]
        socket.set_tcp_user_timeout(Some(crate::leading::CALL_TIME_MAX))?;
        Ok(stream)
    }

    pub(crate) async fn open(&self, purpose: Purpose) -> io::Result<Link> {
        let (link, version): (_, u16) = self.greet(Some(purpose)).await?;
        tracing::debug!(node = self.id, ?purpose, version, "linked to a node");
        Ok(link)
    }

    /// Connects, and gives the answer to its hello.
    pub(crate) async fn greet<T: DeserializeOwned>(
        &self,
        purpose: Option<Purpose>,
    ) -> io::Result<(Link, T)> {
        let stream = self.own.0.dialer.connect(&self.address).await?;
        let tls = &self.own.0.tls;
        let stream = within(PATIENCE, tls.connector.connect(tls.name.clone(), stream)).await;
        let mut link = Link::new(stream.map_err(explain_handshake)?.into());
        let ledger_id = self.own.0.machine.replica.standing().ledger_id;
        let expected = self.incarnation.map(|incarnation| (incarnation, ledger_id));
        link.send_json(&Hello { versions: Versions::own(), purpose, expected }).await?;
        let answer: Result<T, String> = link.receive_json().await?;
        Ok((link, answer.map_err(io::Error::other)?))
    }

    /// Makes a call on a connection of its own.
    pub(crate) async fn begin(&self, call: &Call) -> io::Result<Link> {
        let mut link = self.open(Purpose::Calls).await?;
        link.send(call).await.map(|()| link)
    }
}

fn explain_handshake(error: io::Error) -> io::Error {
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(_)) => io::Error::other("it has another secret"),
        Some(_) => io::Error::other(format!("that is not a node's port ({error})")),
        None => error,
    }
}

pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    let silent = |_| io::Error::new(io::ErrorKind::TimedOut, "it does not answer");
    tokio::time::timeout(limit, work).await.map_err(silent)?
}

/// After an error, or a call that was dropped half way, it must not be used again.
pub(crate) struct Link {
    pub stream: Stream,
    buffer: Vec<u8>,
}

impl Link {
    pub fn new(stream: Stream) -> Self {
        Self { stream, buffer: Vec::new() }
    }

    async fn send_with(&mut self, fill: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        self.empty_buffer();
        self.buffer.extend([0; 4]);
        fill(&mut self.buffer);
        let length = u32::try_from(self.buffer.len() - 4).map_err(io::Error::other)?;
        self.buffer[..4].copy_from_slice(&length.to_le_bytes());
        for piece in self.buffer.chunks(PIECE_BYTES) {
            within(PATIENCE, self.stream.write_all(piece)).await?;
        }
        within(PATIENCE, self.stream.flush()).await
    }

    /// The next message, which must begin within `wait`.
    async fn receive_bytes(&mut self, wait: Duration) -> io::Result<&[u8]> {
        let length = within(wait, self.stream.read_u32_le()).await? as usize;
        self.empty_buffer();
        // Memory is taken as the bytes come, so a wrong length cannot claim gigabytes.
        while self.buffer.len() < length {
            let piece = (length - self.buffer.len()).min(PIECE_BYTES);
            self.buffer.reserve(piece);
            let mut rest = (&mut self.stream).take(piece as u64);
            if within(PATIENCE, rest.read_buf(&mut self.buffer)).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(&self.buffer)
    }

    fn empty_buffer(&mut self) {
        self.buffer.clear();
        self.buffer.shrink_to(32 * PIECE_BYTES);
    }

    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.send_with(|buffer| model::encode(message, buffer)).await
    }

    pub async fn receive_within<T: DeserializeOwned>(&mut self, wait: Duration) -> io::Result<T> {
        postcard::from_bytes(self.receive_bytes(wait).await?).map_err(io::Error::other)
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        self.receive_within(PATIENCE).await
    }

    pub async fn send_json(&mut self, message: &impl Serialize) -> io::Result<()> {
        let json = serde_json::to_vec(message)?;
        self.send_with(|buffer| buffer.extend(json)).await
    }

    pub async fn receive_json<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        Ok(serde_json::from_slice(self.receive_bytes(PATIENCE).await?)?)
    }

    /// Sends what comes of `work`, however long that takes.
    pub async fn send_outcome<T: Serialize>(
        &mut self,
        work: impl Future<Output = io::Result<T>>,
    ) -> io::Result<()> {
        let mut work = std::pin::pin!(work);
        loop {
            let outcome = tokio::time::timeout(SIGN_OF_LIFE_EVERY, &mut work).await.ok();
            let outcome = outcome.map(|outcome| outcome.map_err(|error| error.to_string()));
            self.send(&outcome).await?;
            if let Some(outcome) = outcome {
                return outcome.map(drop).map_err(io::Error::other);
            }
        }
    }

    pub async fn receive_outcome<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        loop {
            if let Some(outcome) = self.receive::<Option<Result<T, String>>>().await? {
                return outcome.map_err(io::Error::other);
            }
        }
    }

    /// Runs `work`, which may block, with the link as a stream of bytes in one direction.
    pub async fn pipe<T: Send + 'static>(
        self,
        work: impl FnOnce(&mut Pipe) -> io::Result<T> + Send + 'static,
    ) -> io::Result<(Self, T)> {
        let dropped = CancellationToken::new();
        let _guard = dropped.clone().drop_guard();
        let mut pipe = Pipe { link: self, runtime: Handle::current(), dropped, unread_bytes: 0 };
        tokio::task::spawn_blocking(move || work(&mut pipe).map(|done| (pipe.link, done))).await?
    }
}

/// Bytes as messages. An empty one ends them, so that a cut is never taken for the end.
pub(crate) struct Pipe {
    link: Link,
    runtime: Handle,
    dropped: CancellationToken,
    unread_bytes: usize,
}

impl Pipe {
    fn run<T>(&mut self, step: impl AsyncFnOnce(&mut Link) -> io::Result<T>) -> io::Result<T> {
        let step = self.dropped.run_until_cancelled(step(&mut self.link));
        self.runtime.block_on(step).unwrap_or_else(|| Err(io::Error::other("it was given up")))
    }

    pub fn end(&mut self) -> io::Result<()> {
        self.run(async |link| link.send_with(|_| {}).await)
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !bytes.is_empty() {
            self.run(async |link| link.send_with(|buffer| buffer.extend(bytes)).await)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Pipe {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.unread_bytes == 0 {
            // The sender reads a disk between two messages.
            let next = async |link: &mut Link| Ok(link.receive_bytes(10 * PATIENCE).await?.len());
            self.unread_bytes = self.run(next)?;
        }
        let mut unread = &self.link.buffer[self.link.buffer.len() - self.unread_bytes..];
        let read = Read::read(&mut unread, out)?;
        self.unread_bytes -= read;
        Ok(read)
    }
}

/// Copies in pieces that are worth a message or a write each.
pub(crate) fn copy(from: impl Read, to: &mut impl Write) -> io::Result<()> {
    io::copy(&mut io::BufReader::with_capacity(PIECE_BYTES, from), to).map(drop)
}
