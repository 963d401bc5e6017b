//! Pipelined commands in the Redis protocol, for Tallyhold and for a peer.

use std::net::{SocketAddr, TcpStream};

use redis_protocol::resp2::types::OwnedFrame;

use super::{Expected, Reply, Wire, json};
use crate::error::excerpt;
use crate::text::{self, ASSET, Format, Units};
use crate::workload::{Balance, Operation};
use crate::{Error, Peer, RespClient, Result, Target};

const OK: &[u8] = b"+OK\r\n";
/// Few enough that the replies fit the socket's buffers while the requests are being written.
const BALANCES_IN_FLIGHT: usize = 500;

pub(crate) struct Resp {
    address: SocketAddr,
    password: Option<String>,
    /// For each count of a command's own words, its array header and the peer's prefix.
    openings: [Vec<u8>; 7],
    /// The header of an id, whose length never changes.
    id_header: Vec<u8>,
    format: Format,
    units: Units,
}

impl Resp {
    pub fn tallyhold(target: &Target, format: Format) -> Self {
        let password = Some(target.token.clone());
        Self { password, ..Self::new(target.resp_address, &[], format, Units::Decimal) }
    }

    pub fn peer(peer: &Peer, format: Format) -> Self {
        Self::new(peer.address, &peer.command_prefix, format, Units::Minor)
    }

    fn new(address: SocketAddr, prefix: &[String], format: Format, units: Units) -> Self {
        let openings = std::array::from_fn(|words| opening(prefix, words));
        let id_header = format!("${}\r\n", format.id_bytes).into_bytes();
        Self { address, password: None, openings, id_header, format, units }
    }

    /// Reads every account with `BALANCE`, and fails at the first that differs.
    pub fn check_balances(&self, balances: &[Balance]) -> Result<()> {
        let mut client = RespClient::connect(self.address, self.password.as_deref())?;
        let firsts = (0..).step_by(BALANCES_IN_FLIGHT);
        for (chunk, first) in balances.chunks(BALANCES_IN_FLIGHT).zip(firsts) {
            let accounts = first..first + chunk.len() as u32;
            let mut request = Vec::new();
            for account in accounts.clone() {
                self.command(&mut request, b"BALANCE", 3).account(account).word(ASSET);
            }
            let replies = client.pipeline(&request, chunk.len())?;
            for ((account, balance), reply) in accounts.zip(chunk).zip(replies) {
                self.check_balance(account, *balance, &reply)?;
            }
        }
        Ok(())
    }

    fn check_balance(&self, account: u32, balance: Balance, reply: &OwnedFrame) -> Result<()> {
        let Balance { total, frozen } = balance;
        let expected = [total, total - frozen, frozen].map(|minor| {
            let mut amount = Vec::new();
            self.units.write(&mut amount, minor);
            excerpt(&amount)
        });
        let found = match reply {
            OwnedFrame::Array(fields) => fields.iter().take(3).map(RespClient::text).collect(),
            other => vec![RespClient::text(other)],
        };
        if found == expected {
            return Ok(());
        }
        let account = excerpt(&text::account(account));
        Err(Error::Balance { account, found: found.join(" "), expected: expected.join(" ") })
    }

    #[inline(always)]
    fn command<'a>(&'a self, out: &'a mut Vec<u8>, name: &[u8], words: usize) -> Command<'a> {
        out.extend_from_slice(&self.openings[words]);
        Command { out, wire: self }.word(name)
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>, operation: Operation) {
        match operation {
            // Only JSON can carry metadata.
            _ if self.format.metadata_bytes > 0 => self.write_json(out, operation),
            Operation::DefineAsset | Operation::OpenAccount { .. } => {
                self.write_json(out, operation);
            }
            Operation::Deposit { account, amount } => {
                let command = self.command(out, b"DEPOSIT", 5).word(&text::deposit_id(account));
                command.account(account).word(ASSET).amount(amount);
            }
            Operation::Transfer { id, from, to, amount } => {
                let command = self.command(out, b"TRANSFER", 6).id(id);
                command.account(from).account(to).word(ASSET).amount(amount);
            }
            Operation::Freeze { id, account, amount } => {
                self.command(out, b"FREEZE", 5).id(id).account(account).word(ASSET).amount(amount);
            }
            Operation::Settle { id, hold, to, amount } => {
                self.command(out, b"SETTLE", 5).id(id).id(hold).account(to).amount(amount);
            }
            Operation::Unfreeze { id, hold } => {
                self.command(out, b"UNFREEZE", 3).id(id).id(hold);
            }
        }
    }

    fn write_json(&self, out: &mut Vec<u8>, operation: Operation) {
        self.command(out, b"APPLY", 2);
        let start = out.len();
        json::write(out, &self.format, operation);
        // The header needs the length, so it is written second and turned to the front.
        let end = out.len();
        header(out, end - start);
        out[start..].rotate_left(end - start);
        out.extend_from_slice(b"\r\n");
    }
}

impl Wire for Resp {
    fn connect(&self) -> Result<TcpStream> {
        Ok(RespClient::connect(self.address, self.password.as_deref())?.into_stream())
    }

    fn encode(&self, operations: impl Iterator<Item = Operation>, out: &mut Vec<u8>) {
        operations.for_each(|operation| self.write(out, operation));
    }

    fn check(&self, reply: &[u8], expected: &mut Expected) -> Result<Option<Reply>> {
        let unchecked = &reply[expected.checked_bytes..];
        let applied = unchecked.chunks_exact(OK.len()).take_while(|&line| line == OK).count();
        expected.checked_bytes += applied * OK.len();
        let rest = &reply[expected.checked_bytes..];
        if let Some(end) = memchr::memchr(b'\n', rest) {
            let line = excerpt(&rest[..end]);
            let error = if line == "+DUPLICATE" { Error::Duplicate } else { Error::Reply };
            return Err(error(line));
        }
        let expected_bytes = expected.results * OK.len();
        if expected.checked_bytes >= expected_bytes && reply.len() > expected_bytes {
            return Err(Error::Reply("more replies than commands".into()));
        }
        Ok((expected.checked_bytes == expected_bytes).then_some(Reply::Applied))
    }
}

/// Appends the words of a command.
struct Command<'a> {
    out: &'a mut Vec<u8>,
    wire: &'a Resp,
}

impl Command<'_> {
    #[inline(always)]
    fn word(self, word: &[u8]) -> Self {
        bulk(self.out, word);
        self
    }

    #[inline(always)]
    fn account(self, number: u32) -> Self {
        self.word(&text::account(number))
    }

    #[inline(always)]
    fn id(self, number: u64) -> Self {
        self.out.extend_from_slice(&self.wire.id_header);
        self.wire.format.id(self.out, number);
        self.out.extend_from_slice(b"\r\n");
        self
    }

    #[inline(always)]
    fn amount(self, minor: u64) {
        header(self.out, self.wire.units.length(minor));
        self.wire.units.write(self.out, minor);
        self.out.extend_from_slice(b"\r\n");
    }
}

/// A whole command.
pub(crate) fn command(words: &[&str]) -> Vec<u8> {
    opening(words, 0)
}

/// The start of a command, which `more` words will follow.
fn opening(words: &[impl AsRef<str>], more: usize) -> Vec<u8> {
    let mut out = format!("*{}\r\n", words.len() + more).into_bytes();
    words.iter().for_each(|word| bulk(&mut out, word.as_ref().as_bytes()));
    out
}

#[inline(always)]
fn bulk(out: &mut Vec<u8>, word: &[u8]) {
    header(out, word.len());
    out.extend_from_slice(word);
    out.extend_from_slice(b"\r\n");
}

/// The short cases fold to constants where the length is one.
#[inline(always)]
fn header(out: &mut Vec<u8>, length: usize) {
    let digit = |value: usize| b'0' + (value % 10) as u8;
    match length {
        0..10 => out.extend_from_slice(&[b'$', digit(length), b'\r', b'\n']),
        10..100 => out.extend_from_slice(&[b'$', digit(length / 10), digit(length), b'\r', b'\n']),
        _ => {
            out.push(b'$');
            text::integer(out, length);
            out.extend_from_slice(b"\r\n");
        }
    }
}
