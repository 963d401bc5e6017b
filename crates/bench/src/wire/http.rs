//! `POST /v1/operations` over HTTP/1.1, one request at a time on each connection.

use std::net::TcpStream;
use std::time::Duration;

use memchr::memmem::Finder;

use super::{Expected, Reply, Wire, json};
use crate::client::{self, Client};
use crate::error::excerpt;
use crate::text::Format;
use crate::workload::Operation;
use crate::{Error, Result, Target};

/// The length is known only once the body is written, so the head keeps room for it.
const HEAD_END: &str = "Content-Length: 0000000000\r\n\r\n";
const HEADERS_MAX: usize = 32;
const RETRY_AFTER_DEFAULT: Duration = Duration::from_millis(10);

pub(crate) struct Http {
    authority: String,
    head: String,
    in_arrays: bool,
    format: Format,
    applied: Finder<'static>,
    duplicate: Finder<'static>,
}

impl Http {
    pub fn batches(target: &Target, format: Format) -> Result<Self> {
        let authority = authority(&target.url)?.to_owned();
        let head = format!(
            "POST /v1/operations HTTP/1.1\r\nHost: {authority}\r\nAuthorization: Bearer {}\r\n\
             Content-Type: application/json\r\n{HEAD_END}",
            target.token
        );
        let applied = Finder::new(r#""status":"applied""#);
        let duplicate = Finder::new(r#""duplicate":true"#);
        Ok(Self { authority, head, in_arrays: true, format, applied, duplicate })
    }

    pub fn single(target: &Target, format: Format) -> Result<Self> {
        Ok(Self { in_arrays: false, ..Self::batches(target, format)? })
    }

    fn check_results(&self, body: &[u8], expected: &Expected) -> Result<()> {
        let first_result = |wanted: &dyn Fn(&[u8]) -> bool| {
            let mut results = body.split_inclusive(|&byte| byte == b'}');
            excerpt(results.find(|result| wanted(result)).unwrap_or(body))
        };
        let applied = self.applied.find_iter(body).count();
        if applied != expected.results {
            let other = first_result(&|result| self.applied.find(result).is_none());
            let sent = expected.results;
            return Err(Error::Reply(format!("{applied} of {sent} operations applied: {other}")));
        }
        if !expected.resent && self.duplicate.find(body).is_some() {
            let duplicate = first_result(&|result| self.duplicate.find(result).is_some());
            return Err(Error::Duplicate(duplicate));
        }
        Ok(())
    }
}

impl Wire for Http {
    fn connect(&self) -> Result<TcpStream> {
        client::connect(self.authority.as_str())
    }

    fn encode(&self, operations: impl Iterator<Item = Operation>, out: &mut Vec<u8>) {
        out.extend_from_slice(self.head.as_bytes());
        let body_start = out.len();
        let mut separator = b'[';
        for operation in operations {
            if self.in_arrays {
                out.push(std::mem::replace(&mut separator, b','));
            }
            json::write(out, &self.format, operation);
        }
        if self.in_arrays {
            out.push(b']');
        }
        let mut buffer = itoa::Buffer::new();
        let length = buffer.format(out.len() - body_start).as_bytes();
        let length_end = body_start - "\r\n\r\n".len();
        out[length_end - length.len()..length_end].copy_from_slice(length);
    }

    fn check(&self, reply: &[u8], expected: &mut Expected) -> Result<Option<Reply>> {
        let Some(Response { status, retry_after, body }) = Response::parse(reply)? else {
            return Ok(None);
        };
        match status {
            200 => self.check_results(body, expected).map(|()| Some(Reply::Applied)),
            503 => Ok(Some(Reply::Busy { retry_after })),
            _ => Err(Error::Reply(format!("HTTP {status}: {}", excerpt(body)))),
        }
    }
}

pub(crate) fn health_status(url: &str) -> Result<u16> {
    let authority = authority(url)?;
    let request = format!("GET /healthz HTTP/1.1\r\nHost: {authority}\r\n\r\n");
    Client::new(client::connect(authority)?).exchange(request.as_bytes(), |reply| {
        Ok(Response::parse(reply)?.map(|response| response.status))
    })
}

fn authority(url: &str) -> Result<&str> {
    url.strip_prefix("http://")
        .map(|rest| rest.trim_end_matches('/'))
        .ok_or_else(|| Error::Options(format!("the URL {url:?} is not like http://HOST:PORT")))
}

struct Response<'a> {
    status: u16,
    retry_after: Duration,
    body: &'a [u8],
}

impl<'a> Response<'a> {
    /// Gives `None` until the whole body has arrived.
    fn parse(reply: &'a [u8]) -> Result<Option<Self>> {
        let malformed = |cause: &str| Error::Reply(format!("{cause}: {}", excerpt(reply)));
        let mut headers = [httparse::EMPTY_HEADER; HEADERS_MAX];
        let mut head = httparse::Response::new(&mut headers);
        let parsed = head.parse(reply).map_err(|error| malformed(&error.to_string()))?;
        let (httparse::Status::Complete(body_start), Some(status)) = (parsed, head.code) else {
            return Ok(None);
        };
        let number = |name: &str| {
            let header = head.headers.iter().find(|it| it.name.eq_ignore_ascii_case(name))?;
            str::from_utf8(header.value).ok()?.parse::<u32>().ok()
        };
        let length = number("content-length").ok_or_else(|| malformed("no Content-Length"))?;
        let retry_after = number("retry-after")
            .map_or(RETRY_AFTER_DEFAULT, |seconds| Duration::from_secs(seconds.into()));
        let body = reply[body_start..].get(..length as usize);
        Ok(body.map(|body| Self { status, retry_after, body }))
    }
}
