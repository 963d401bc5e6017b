//! The Redis protocol, RESP2 and RESP3, so that any Redis client is a pipelining Tallyhold client.
//!
//! A connection is one task, and a command passes through it in four steps:
//!
//! 1. `connection` reads what has arrived, and `request` finds the commands in it.
//! 2. `session` checks each against the token and hands it to the pipeline.
//! 3. `pipeline` gathers neighbouring operations into one submission to the engine, and
//!    neighbouring `BALANCE`s into one read. The engine runs them in the order given, so the
//!    connection goes on reading while they are on their way to the disk.
//! 4. As answers come back, in that same order, `reply` encodes them and `connection` writes them.
//!
//! Nothing is allocated, locked or timed for each command: those costs are paid once for each read.

mod connection;
mod handshake;
mod inline;
mod limits;
mod pipeline;
mod reply;
mod request;
mod session;
mod verb;

pub(crate) use connection::serve_connection;
