//! The protocols: how operations become a request, and how its reply is checked.

mod http;
mod json;
mod resp;

use std::net::TcpStream;
use std::time::Duration;

pub(crate) use http::{Http, health_status};
pub(crate) use resp::{Resp, command};

use crate::Result;
use crate::workload::Operation;

pub(crate) trait Wire {
    /// Opens a connection that is ready for requests.
    fn connect(&self) -> Result<TcpStream>;

    /// Appends one request.
    fn encode(&self, operations: impl Iterator<Item = Operation>, out: &mut Vec<u8>);

    /// Checks all that has arrived of a reply, and gives `None` if more must come.
    fn check(&self, reply: &[u8], expected: &mut Expected) -> Result<Option<Reply>>;
}

/// What a request in flight must be answered with.
#[derive(Default)]
pub(crate) struct Expected {
    pub results: usize,
    /// A request that got a 503 may have been applied, so its second copy may be a duplicate.
    pub resent: bool,
    /// How much of the reply is known to be right, so that no byte is checked twice.
    checked_bytes: usize,
}

impl Expected {
    pub fn results(results: usize) -> Self {
        Self { results, ..Self::default() }
    }
}

pub(crate) enum Reply {
    Applied,
    Busy { retry_after: Duration },
}
