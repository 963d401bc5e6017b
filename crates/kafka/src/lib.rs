//! Kafka topics into and out of a Tallyhold ledger.
//!
//! ```text
//! topic ─► consumer ─► Reader: operations, a mapping, or Debezium ─► Destination
//! feed  ─► connect's sink loop ─► balance changes ─► producer ─► topic
//! ```
//!
//! A [`Reader`] turns one [`Message`] into operations, with no I/O of its own.
//! A [`Source`] feeds it from the brokers, and hands the operations, the offsets and whatever went
//! wrong to a [`Destination`]. Every operation has an id that follows from its message, so reading
//! a message again is harmless, and an offset need only never run ahead of its results.
//!
//! Only `client` talks to brokers, and only it needs the feature of that name.

mod changes;
#[cfg(feature = "client")]
mod client;
#[cfg(not(feature = "client"))]
#[path = "no_client.rs"]
mod client;
mod config;
mod debezium;
mod destination;
mod mapping;
mod message;
mod reader;
mod source;
mod standing;

pub use changes::write_changes;
pub use config::{ConfigError, Format, Mistake, RuleConfig, SourceConfig};
use connect::{Sink, SinkConfig};
pub use debezium::Memory;
pub use destination::{Booking, Destination, Mark, Partition, Position, Positions, Trouble};
pub use message::Message;
#[cfg(feature = "client")]
pub use rdkafka;
pub use reader::{MESSAGE_BYTES_MAX, Reader};
pub use source::{Progress, Replay, ReplayError, Retried, Running, Source, Status};
pub use standing::{RecordName, Standing};

/// The sink that a section of the configuration describes: a topic, or else a database.
pub fn sink(name: &str, config: SinkConfig) -> Result<Sink, connect::ConfigError> {
    if !config.url.scheme().eq_ignore_ascii_case("kafka") {
        return Sink::new(name, config);
    }
    let outlet = client::outlet(&config).map_err(|problem| connect::ConfigError {
        sink: name.into(),
        key: String::new(),
        problem: config.properties.scrub(&problem),
    })?;
    Sink::with_outlet(name, config, outlet)
}
