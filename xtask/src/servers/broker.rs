//! librdkafka's mock broker with one topic, and bare clients of it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

const TOPIC: &str = "bench";
/// The mock keeps 5 MiB of each, so it takes this many to hold a run.
const PARTITIONS: i32 = 32;
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Broker(pub MockCluster<'static, DefaultProducerContext>);

impl Broker {
    pub fn start() -> Result<Self> {
        let cluster = MockCluster::new(1)?;
        cluster.create_topic(TOPIC, PARTITIONS, 1)?;
        Ok(Self(cluster))
    }

    pub fn source(&self) -> String {
        format!("[sources.in]\nbrokers = '{}'\ntopics = '{TOPIC}'\n", self.0.bootstrap_servers())
    }

    pub fn sink(&self) -> String {
        format!("[sinks.out]\nurl = 'kafka://{}/{TOPIC}'\n", self.0.bootstrap_servers())
    }

    fn settings(&self) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", self.0.bootstrap_servers()).clone()
    }

    /// Sends keys and values that are ready in memory, and returns how many a second.
    pub fn produce<'m>(
        &self,
        messages: impl ExactSizeIterator<Item = &'m (Vec<u8>, Vec<u8>)>,
    ) -> Result<f64> {
        let mut settings = self.settings();
        settings.set("enable.idempotence", "true").set("partitioner", "murmur2_random");
        let producer: BaseProducer = settings.create()?;
        // The first delivery waits for a connection and a producer's id.
        producer.send(BaseRecord::<(), ()>::to("warm-up")).map_err(|(error, _)| error)?;
        producer.client().fetch_metadata(Some(TOPIC), PATIENCE)?;
        producer.flush(PATIENCE)?;
        let (count, started) = (messages.len(), Instant::now());
        for (key, value) in messages {
            while let Err((error, _)) = producer.send(BaseRecord::to(TOPIC).key(key).payload(value))
            {
                ensure!(error == KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), error);
                producer.poll(Duration::from_millis(1));
            }
        }
        while producer.in_flight_count() > 0 {
            producer.poll(Duration::from_millis(1));
        }
        Ok(count as f64 / started.elapsed().as_secs_f64())
    }

    /// Polls `count` messages, and returns how many a second from the first.
    pub fn consume(&self, count: u64, mut visit: impl FnMut(&[u8], &[u8])) -> Result<f64> {
        let mut settings = self.settings();
        settings.set("group.id", "bare").set("enable.auto.commit", "false");
        // With the default of a second, it would mostly be timed waiting.
        let consumer: BaseConsumer = settings.set("fetch.queue.backoff.ms", "10").create()?;
        let mut all = TopicPartitionList::new();
        all.add_partition_range(TOPIC, 0, PARTITIONS - 1);
        all.set_all_offsets(Offset::Beginning)?;
        consumer.assign(&all)?;
        let mut started = None;
        for _ in 0..count {
            let message = consumer.poll(PATIENCE).context("the broker has lost messages")??;
            started.get_or_insert_with(Instant::now);
            visit(message.key().unwrap_or_default(), message.payload().unwrap_or_default());
        }
        Ok(count as f64 / started.context("there were none")?.elapsed().as_secs_f64())
    }

    pub fn count(&self) -> Result<u64> {
        let consumer: BaseConsumer = self.settings().create()?;
        let end =
            |partition| Ok(consumer.fetch_watermarks(TOPIC, partition, PATIENCE)?.1.unsigned_abs());
        (0..PARTITIONS).map(end).sum()
    }
}
