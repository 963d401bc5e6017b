//! Tallyhold's two ports: HTTP and the Redis protocol. There are no business rules here.
//!
//! A [`Server`] accepts connections on both, within its [`Limits`], and hands each to its protocol
//! with a [`Context`]. A protocol turns bytes into commands for the engine and receipts into bytes.

mod background;
mod budget;
mod context;
mod failover;
mod http;
mod limits;
mod listen;
mod metrics;
mod resp;
pub mod results;
mod tls;
mod traffic;

pub use context::{Backend, Context};
pub use failover::NodeServer;
#[cfg(feature = "mongodb")]
pub use http::archive::{HistoryServer, HistorySettings};
pub use limits::{BATCH_MAX, Limits};
pub use listen::{BindError, Listen, Server};
pub use metrics::{Metrics, Protocol};
pub use tls::{Tls, TlsError};
