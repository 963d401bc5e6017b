//! Blocking connections, for the parts of a run that are not timed.

use std::fmt::Display;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use redis_protocol::resp2::decode::decode;
use redis_protocol::resp2::types::OwnedFrame;

use crate::error::excerpt;
use crate::wire::{self, Expected, Reply, Wire};
use crate::workload::Operation;
use crate::{Error, Result};

/// How long a server may apply nothing before the run is given up.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
pub(crate) const STALLED: Error = Error::Stalled { seconds: PATIENCE.as_secs() };
const SETUP_BATCH: usize = 5_000;
const READ_BYTES_MIN: usize = 16 << 10;
/// Far above the reply to the largest batch.
const REPLY_BYTES_MAX: usize = 64 << 20;

pub(crate) fn connect(address: impl ToSocketAddrs + Display) -> Result<TcpStream> {
    let stream = TcpStream::connect(&address)
        .map_err(|cause| Error::Connect { address: address.to_string(), cause })?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    Ok(stream)
}

/// What has arrived of one reply. The buffer is reused, and zeroed only when it grows.
#[derive(Default)]
pub(crate) struct Inbox {
    buffer: Vec<u8>,
    filled: usize,
}

impl Inbox {
    /// Reads once, and gives the whole reply so far, or `None` if the read would block.
    pub fn read(&mut self, stream: &mut impl Read) -> Result<Option<&[u8]>> {
        if self.filled > REPLY_BYTES_MAX {
            return Err(Error::Reply(format!("it does not end: {}", excerpt(&self.buffer))));
        }
        if self.buffer.len() - self.filled < READ_BYTES_MIN {
            self.buffer.resize(2 * (self.filled + READ_BYTES_MIN), 0);
        }
        match unless_blocked(|| stream.read(&mut self.buffer[self.filled..]))? {
            None => Ok(None),
            Some(0) => Err(Error::Closed),
            Some(bytes) => {
                self.filled += bytes;
                Ok(Some(&self.buffer[..self.filled]))
            }
        }
    }

    pub fn clear(&mut self) {
        self.filled = 0;
    }
}

/// Makes a system call, again if a signal interrupts it. Gives `None` if it would block.
pub(crate) fn unless_blocked<T>(mut call: impl FnMut() -> io::Result<T>) -> Result<Option<T>> {
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
            result => return Ok(Some(result?)),
        }
    }
}

pub(crate) struct Client {
    stream: TcpStream,
    inbox: Inbox,
}

impl Client {
    pub fn new(stream: TcpStream) -> Self {
        Self { stream, inbox: Inbox::default() }
    }

    /// Sends a request, and reads until `parse` finds the reply complete.
    pub fn exchange<T>(
        &mut self,
        request: &[u8],
        mut parse: impl FnMut(&[u8]) -> Result<Option<T>>,
    ) -> Result<T> {
        self.stream.write_all(request)?;
        self.inbox.clear();
        loop {
            if let Some(reply) = parse(self.inbox.read(&mut self.stream)?.ok_or(STALLED)?)? {
                return Ok(reply);
            }
        }
    }

    /// Applies the operations in order, a batch at a time.
    pub fn apply(
        &mut self,
        wire: &impl Wire,
        mut operations: impl Iterator<Item = Operation>,
    ) -> Result<()> {
        loop {
            let batch: Vec<_> = operations.by_ref().take(SETUP_BATCH).collect();
            if batch.is_empty() {
                return Ok(());
            }
            let (mut expected, mut request) = (Expected::results(batch.len()), Vec::new());
            wire.encode(batch.into_iter(), &mut request);
            let started = Instant::now();
            while let Reply::Busy { retry_after } =
                self.exchange(&request, |reply| wire.check(reply, &mut expected))?
            {
                if started.elapsed() + retry_after > PATIENCE {
                    return Err(STALLED);
                }
                std::thread::sleep(retry_after);
                expected.resent = true;
            }
        }
    }
}

/// A plain connection to any server that speaks the Redis protocol.
pub struct RespClient(Client);

impl RespClient {
    pub fn connect(address: SocketAddr, password: Option<&str>) -> Result<Self> {
        let mut client = Self(Client::new(connect(address)?));
        if let Some(password) = password {
            client.call(&["AUTH", password])?;
        }
        Ok(client)
    }

    /// Sends one command, and gives its reply as text.
    pub fn call(&mut self, words: &[&str]) -> Result<String> {
        match self.pipeline(&wire::command(words), 1)?.remove(0) {
            OwnedFrame::Error(message) => Err(Error::Reply(message)),
            reply => Ok(Self::text(&reply)),
        }
    }

    pub(crate) fn pipeline(&mut self, request: &[u8], commands: usize) -> Result<Vec<OwnedFrame>> {
        let (mut frames, mut decoded_bytes) = (Vec::with_capacity(commands), 0);
        self.0.exchange(request, |reply| {
            while frames.len() < commands {
                let rest = &reply[decoded_bytes..];
                let frame = decode(rest).map_err(|_| Error::Reply(excerpt(rest)))?;
                let Some((frame, bytes)) = frame else { return Ok(None) };
                frames.push(frame);
                decoded_bytes += bytes;
            }
            Ok(Some(()))
        })?;
        Ok(frames)
    }

    pub(crate) fn text(frame: &OwnedFrame) -> String {
        match frame {
            OwnedFrame::SimpleString(bytes) | OwnedFrame::BulkString(bytes) => {
                String::from_utf8_lossy(bytes).into_owned()
            }
            OwnedFrame::Error(message) => message.clone(),
            OwnedFrame::Integer(number) => number.to_string(),
            OwnedFrame::Array(items) => items.iter().map(Self::text).collect::<Vec<_>>().join(" "),
            OwnedFrame::Null => "(nil)".into(),
        }
    }

    pub(crate) fn into_stream(self) -> TcpStream {
        self.0.stream
    }
}
