//! What one client, and all clients together, may cost the server.

use std::time::Duration;

use jiff::fmt::serde::unsigned_duration::friendly::compact::required as duration;
use serde::Deserialize;

/// The most operations in one request.
pub const BATCH_MAX: usize = 10_000;

/// The limits that an operator can set. Times are read as `"30s"` or `"5m"`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The largest request body.
    pub body_bytes: usize,
    /// Open connections on both ports together.
    pub connections: usize,
    /// Request bodies on their way in and replies on their way out, over all HTTP connections.
    pub buffered_bytes: usize,
    /// Bodies being parsed or waiting for the ledger. More would only wait longer, so it is shed.
    pub backlog_bytes: usize,
    /// How long a connection may go without a request.
    #[serde(with = "duration")]
    pub idle: Duration,
    /// How long a client may keep the server waiting for a handshake, a first request, the rest of
    /// a request, or room to write a reply.
    #[serde(with = "duration")]
    pub stall: Duration,
    /// How long a stopping server waits for the requests that it has begun.
    #[serde(with = "duration")]
    pub drain: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: 64 << 20,
            connections: 10_000,
            buffered_bytes: 256 << 20,
            backlog_bytes: 32 << 20,
            idle: Duration::from_secs(600),
            stall: Duration::from_secs(30),
            drain: Duration::from_secs(10),
        }
    }
}
