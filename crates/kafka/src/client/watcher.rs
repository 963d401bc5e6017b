//! What librdkafka says in passing: errors, deliveries and the ends of partitions.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientContext, TopicPartitionList};
use serde::Deserialize;

#[derive(Default)]
pub(super) struct Watcher {
    heard: Mutex<Heard>,
    pub delivered: AtomicU64,
}

#[derive(Default)]
pub(super) struct Heard {
    /// The latest error, in librdkafka's words, which name the broker.
    pub error: Option<String>,
    pub undelivered: Option<KafkaError>,
    pub uncommitted: Option<KafkaError>,
    pub statistics: Option<Statistics>,
}

#[derive(Deserialize)]
pub(super) struct Statistics {
    topics: BTreeMap<String, Topic>,
}

#[derive(Deserialize)]
struct Topic {
    partitions: BTreeMap<i32, Watermarks>,
}

/// Each is negative until it is known.
#[derive(Clone, Copy, Deserialize)]
pub(super) struct Watermarks {
    pub lo_offset: i64,
    pub hi_offset: i64,
    /// Before the first transaction that is still open.
    pub ls_offset: i64,
}

impl Statistics {
    pub fn of(&self, topic: &str, partition: i32) -> Option<Watermarks> {
        self.topics.get(topic)?.partitions.get(&partition).copied().filter(|it| it.hi_offset >= 0)
    }
}

impl Watcher {
    pub fn heard(&self) -> MutexGuard<'_, Heard> {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A call that timed out says only that, and the cause came as an error of its own.
    pub fn explain(&self, error: &KafkaError) -> String {
        self.heard().error.clone().unwrap_or_else(|| error.to_string())
    }
}

impl ClientContext for Watcher {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(target: "librdkafka", facility, "{message}");
    }

    fn stats_raw(&self, json: &[u8]) {
        self.heard().statistics = serde_json::from_slice(json).ok();
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let mut heard = self.heard();
        // That they are all down says less than why the last one is.
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown)
            || heard.error.is_none()
        {
            // Without its timings, the same trouble reads the same and is logged once.
            heard.error = reason.split(" (after ").next().map(Into::into);
        }
    }
}

impl ConsumerContext for Watcher {
    fn commit_callback(&self, result: KafkaResult<()>, _: &TopicPartitionList) {
        self.heard().uncommitted = result.err();
    }
}

impl ProducerContext for Watcher {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        match result {
            Ok(_) => _ = self.delivered.fetch_add(1, Relaxed),
            Err((error, _)) => drop(self.heard().undelivered.get_or_insert_with(|| error.clone())),
        }
    }
}
