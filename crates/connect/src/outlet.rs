//! All that a stream of messages, such as a Kafka topic, must do to be a sink.
//!
//! A stream has no transaction in which a cursor could move with the messages. So the cursor moves
//! after them, and what a crash leaves in doubt is sent again, the same to the byte.

use std::ops::Range;

use async_trait::async_trait;
use model::Event;

use crate::Fault;

/// Opens connections to one stream.
pub trait Outlet: Send + Sync {
    /// As people write it: `Kafka`.
    fn product(&self) -> &'static str;

    /// Adds the messages of an applied event, which must follow from the event alone.
    fn encode(&self, event: &Event<'_>, messages: &mut Messages);

    fn open(&self) -> Result<Box<dyn Stream>, Fault>;
}

/// One connection. After any fault it is dropped, which must abandon what it has not yet sent.
#[async_trait(?Send)]
pub trait Stream {
    /// The text that [`Stream::set_bookmark`] last kept. It is kept with the stream and not in the
    /// ledger, where it would be restored along with the events and so reveal nothing.
    async fn bookmark(&self) -> Result<Option<String>, Fault>;

    async fn set_bookmark(&self, text: String) -> Result<(), Fault>;

    /// Returns once every message is safe, however long that takes. Whatever happens, no message
    /// arrives without the earlier ones that have its key.
    async fn send(&self, messages: Messages) -> Result<(), Fault>;

    /// Why the call under way is getting nowhere, if it is not.
    fn obstacle(&self) -> Option<String>;
}

/// Keys and values, end to end in one buffer.
#[derive(Debug, Default)]
pub struct Messages {
    bytes: Vec<u8>,
    /// Where each value lies. Its key lies between it and the value before.
    values: Vec<Range<usize>>,
}

impl Messages {
    pub fn push(&mut self, key: &str, write_value: impl FnOnce(&mut Vec<u8>)) {
        self.bytes.extend_from_slice(key.as_bytes());
        let start = self.bytes.len();
        write_value(&mut self.bytes);
        self.values.push(start..self.bytes.len());
    }

    /// Each key with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.values.iter().scan(0, |key_start, value| {
            let key = std::mem::replace(key_start, value.end)..value.start;
            Some((&self.bytes[key], &self.bytes[value.clone()]))
        })
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes.len()
    }
}
