//! Writes replies.

use std::fmt::Display;

use ledger::BalanceView;
use model::{Problem, Receipt};

/// The versions differ, for these replies, only in how a map and a null are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Resp2 = 2,
    Resp3 = 3,
}

/// Encoded replies.
#[derive(Default)]
pub struct Replies(Vec<u8>);

impl Replies {
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    /// Drops the first `count` bytes.
    pub fn discard(&mut self, count: usize) {
        self.0.drain(..count);
    }

    pub fn shrink(&mut self) {
        self.0.shrink_to_fit();
    }

    /// Appends replies that are already encoded.
    pub fn extend(&mut self, encoded: &[u8]) {
        self.0.extend_from_slice(encoded);
    }

    pub fn ok(&mut self) {
        self.extend(b"+OK\r\n");
    }

    /// A simple string has no length in front, so it never carries a user's text.
    pub fn status(&mut self, status: &'static str) {
        self.line(b'+', status.as_bytes());
    }

    /// Control characters become spaces: a line break would end the error early, and the rest
    /// would pass for the next command's reply.
    #[cold]
    pub fn error(&mut self, code: &str, message: impl Display) {
        let text = format!("{} {message}", code.to_ascii_uppercase());
        self.line(b'-', text.replace(char::is_control, " ").as_bytes());
    }

    pub fn problem(&mut self, problem: &Problem) {
        self.error(problem.code.name(), &problem.message);
    }

    pub fn integer(&mut self, number: u64) {
        self.line(b':', itoa::Buffer::new().format(number).as_bytes());
    }

    pub fn bulk(&mut self, bytes: impl AsRef<[u8]>) {
        self.header(b'$', bytes.as_ref().len());
        self.extend(bytes.as_ref());
        self.extend(b"\r\n");
    }

    pub fn null(&mut self, protocol: Protocol) {
        self.extend(if protocol == Protocol::Resp3 { b"_\r\n" } else { b"$-1\r\n" });
    }

    /// Begins an array. The next `count` replies are its elements.
    pub fn array(&mut self, count: usize) {
        self.header(b'*', count);
    }

    /// Begins a map. Its keys and values follow in turn.
    pub fn map(&mut self, protocol: Protocol, pairs: usize) {
        match protocol {
            Protocol::Resp2 => self.array(2 * pairs),
            Protocol::Resp3 => self.header(b'%', pairs),
        }
    }

    #[inline]
    pub fn receipt(&mut self, receipt: &Receipt) {
        match &receipt.outcome {
            Ok(_) if receipt.duplicate => self.status("DUPLICATE"),
            Ok(_) => self.ok(),
            Err(problem) => self.problem(problem),
        }
    }

    pub fn balance(&mut self, balance: &BalanceView) {
        self.array(4);
        for money in [balance.total, balance.available, balance.frozen] {
            self.bulk(compact_str::format_compact!("{money}"));
        }
        self.integer(balance.version);
    }

    fn header(&mut self, mark: u8, count: usize) {
        self.line(mark, itoa::Buffer::new().format(count).as_bytes());
    }

    fn line(&mut self, mark: u8, text: &[u8]) {
        self.0.push(mark);
        self.extend(text);
        self.extend(b"\r\n");
    }
}
