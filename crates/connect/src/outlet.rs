//! All that a stream of messages, such as a Kafka topic, must do to be a sink.
//!
//! A stream has no transaction in which a cursor could move with the messages. So the cursor moves
//! after them, and what a crash leaves in doubt is sent again, the same to the byte.

use std::ops::Range;

use async_trait::async_trait;
use model::{Event, Sequence};

use crate::Fault;

/// Opens connections to one stream.
pub trait Outlet: Send + Sync {
    /// As people write it: `Kafka`.
    fn product(&self) -> &'static str;

    /// Which of that product's streams it is: the topic.
    fn name(&self) -> &str;

    /// Adds the messages of an applied event, which must follow from the event alone.
    fn encode(&self, event: &Event<'_>, messages: &mut Messages);

    fn open(&self) -> Result<Box<dyn Stream>, Fault>;
}

/// One connection. After any fault it is dropped, which must abandon what it has not yet sent.
#[async_trait(?Send)]
pub trait Stream {
    /// For each partition, the offset after its last message.
    async fn ends(&self) -> Result<Vec<i64>, Fault>;

    /// The message with the highest sequence among these offsets of each partition. It passes over
    /// what the stream no longer has, and what no sink wrote.
    async fn latest(&self, offsets: Vec<Range<i64>>) -> Result<Option<Published>, Fault>;

    /// Returns once every message is safe, however long that takes. Whatever happens, no message
    /// arrives without the earlier ones that have its key.
    async fn send(&self, messages: Messages) -> Result<(), Fault>;

    /// Why the call under way is getting nowhere, if it is not.
    fn obstacle(&self) -> Option<String>;
}

/// A message that was read back from a stream.
#[derive(Debug)]
pub struct Published {
    pub sequence: Sequence,
    pub value: Vec<u8>,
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
