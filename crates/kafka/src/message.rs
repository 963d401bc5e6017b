//! One message of a topic, and the id that it lends to operations without their own.

/// An id has 128 bytes and a topic's name up to 249. The fingerprint covers the whole name.
const TOPIC_BYTES_IN_ID: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Message<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub offset: i64,
    pub timestamp_ms: Option<i64>,
    pub key: Option<&'a [u8]>,
    /// `None` for a tombstone.
    pub payload: Option<&'a [u8]>,
}

impl Message<'_> {
    /// `topic/partition/offset/fingerprint`.
    ///
    /// The place alone would not do: offsets begin again when a topic is made anew, and another
    /// cluster has the same ones. Nor is the cluster's id part of it, or a message would be booked
    /// again from a faithful copy of its topic. Ids last for ever, so this form must never change.
    pub fn id(&self) -> String {
        let topic = &self.topic[..self.topic.floor_char_boundary(TOPIC_BYTES_IN_ID)];
        format!("{topic}/{}/{}/{:016x}", self.partition, self.offset, self.fingerprint())
    }

    /// What tells this message from another that has had its offset.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&self.timestamp_ms.unwrap_or(-1).to_le_bytes());
        for part in [Some(self.topic.as_bytes()), self.key, self.payload] {
            hasher.update(&part.map_or(-1, |bytes| bytes.len() as i64).to_le_bytes());
            hasher.update(part.unwrap_or_default());
        }
        u64::from_be_bytes(*hasher.finalize().as_bytes().first_chunk().expect("a hash is longer"))
    }
}
