//! A Redis protocol client that shares no code with the server.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use redis_protocol::resp2::decode::decode;
use redis_protocol::resp2::types::OwnedFrame;

use super::PATIENCE;

pub struct Resp {
    pub stream: TcpStream,
    inbox: Vec<u8>,
    taken: usize,
}

/// One command, as a client library sends it.
pub fn encode<W: AsRef<[u8]>>(words: impl IntoIterator<Item = W>) -> Vec<u8> {
    let bulk = |word: W| {
        [format!("${}\r\n", word.as_ref().len()).as_bytes(), word.as_ref(), b"\r\n"].concat()
    };
    let words: Vec<_> = words.into_iter().map(bulk).collect();
    [format!("*{}\r\n", words.len()).into_bytes(), words.concat()].concat()
}

impl Resp {
    pub fn connect(address: SocketAddr) -> Self {
        Self::try_connect(address, PATIENCE).unwrap()
    }

    pub fn try_connect(address: SocketAddr, patience: Duration) -> std::io::Result<Self> {
        let stream = TcpStream::connect_timeout(&address, patience)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(patience))?;
        stream.set_write_timeout(Some(patience))?;
        Ok(Self { stream, inbox: Vec::new(), taken: 0 })
    }

    /// Writes commands, whose words are separated by spaces, all at once.
    pub fn send(&mut self, commands: &[impl AsRef<str>]) -> std::io::Result<()> {
        let frames: Vec<_> = commands.iter().map(|it| encode(it.as_ref().split(' '))).collect();
        self.stream.write_all(&frames.concat())
    }

    pub fn call(&mut self, command: &str) -> String {
        self.pipeline(&[command]).remove(0)
    }

    /// Writes every command, and only then reads their replies.
    pub fn pipeline(&mut self, commands: &[impl AsRef<str>]) -> Vec<String> {
        self.send(commands).unwrap();
        commands.iter().map(|_| self.reply().expect("the server closed the connection")).collect()
    }

    /// The next RESP2 reply: `OK`, `-CODE message` or `[a b]`. `None` once the server has closed.
    pub fn reply(&mut self) -> Option<String> {
        self.try_reply().unwrap_or_else(|error| panic!("no reply: {error}"))
    }

    pub fn try_reply(&mut self) -> std::io::Result<Option<String>> {
        loop {
            if let Some((frame, bytes)) = decode(&self.inbox[self.taken..]).unwrap() {
                self.taken += bytes;
                return Ok(Some(show(&frame)));
            }
            self.inbox.drain(..std::mem::take(&mut self.taken));
            let mut chunk = [0; 1 << 16];
            match self.stream.read(&mut chunk) {
                Ok(0) => return Ok(None),
                Ok(bytes) => self.inbox.extend(&chunk[..bytes]),
                Err(error) if error.kind() == ErrorKind::ConnectionReset => return Ok(None),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Every reply until the server closes.
    pub fn rest(&mut self) -> Vec<String> {
        std::iter::from_fn(|| self.reply()).collect()
    }

    /// Pipelines each command, and checks that its reply starts as given.
    #[track_caller]
    pub fn check(&mut self, script: &[(&str, &str)]) {
        let commands: Vec<_> = script.iter().map(|(command, _)| command).collect();
        for (reply, (command, expected)) in self.pipeline(&commands).iter().zip(script) {
            assert!(reply.starts_with(expected), "{command} gave {reply:?}, not {expected:?}");
        }
    }
}

fn show(frame: &OwnedFrame) -> String {
    match frame {
        OwnedFrame::SimpleString(bytes) | OwnedFrame::BulkString(bytes) => {
            String::from_utf8_lossy(bytes).into_owned()
        }
        OwnedFrame::Error(message) => format!("-{message}"),
        OwnedFrame::Integer(number) => number.to_string(),
        OwnedFrame::Array(all) => {
            format!("[{}]", all.iter().map(show).collect::<Vec<_>>().join(" "))
        }
        OwnedFrame::Null => "nil".into(),
    }
}
