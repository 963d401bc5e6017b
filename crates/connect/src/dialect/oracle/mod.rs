//! Oracle. Rows go as arrays of binds, and each call of a rule is a round trip.
//!
//! This has not met a real Oracle: it follows the driver's documentation and source, and
//! [`statements`] is run on H2.

#[cfg(feature = "oracle")]
mod connection;
#[cfg(feature = "oracle")]
mod server;
pub mod statements;
#[cfg(feature = "oracle")]
mod values;

#[cfg(feature = "oracle")]
pub(super) use server::Server;
