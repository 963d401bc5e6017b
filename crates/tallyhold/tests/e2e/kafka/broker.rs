//! A cluster with one fresh topic, as other programs use it.

use std::collections::BTreeMap;
use std::time::Duration;

use kafka::rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use kafka::rdkafka::consumer::{BaseConsumer, Consumer};
use kafka::rdkafka::mocking::MockCluster;
use kafka::rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use kafka::rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::Value;

use crate::harness::{PATIENCE, eventually};

pub const PARTITIONS: i32 = 3;

pub struct Broker {
    pub address: String,
    pub topic: String,
    producer: BaseProducer,
    mock: Option<MockCluster<'static, DefaultProducerContext>>,
}

impl Broker {
    /// Three brokers, each of which leads one partition.
    pub fn mock() -> Self {
        let mock = MockCluster::new(3).unwrap();
        mock.create_topic("events", PARTITIONS, 3).unwrap();
        (0..PARTITIONS).for_each(|it| mock.partition_leader("events", it, Some(it + 1)).unwrap());
        Self::new(mock.bootstrap_servers(), "events".into(), Some(mock))
    }

    pub fn real() -> Self {
        let address = std::env::var("TALLYHOLD_KAFKA").expect("TALLYHOLD_KAFKA names a broker");
        let broker = Self::new(address, format!("tallyhold-test-{}", fastrand::u64(..)), None);
        let admin: AdminClient<_> = broker.settings().create().unwrap();
        let topic = NewTopic::new(&broker.topic, PARTITIONS, TopicReplication::Fixed(1));
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let created = runtime.block_on(admin.create_topics([&topic], &AdminOptions::new()));
        created.unwrap().remove(0).unwrap();
        broker
    }

    fn new(
        address: String,
        topic: String,
        mock: Option<MockCluster<'static, DefaultProducerContext>>,
    ) -> Self {
        let mut settings = ClientConfig::new();
        settings.set("bootstrap.servers", &address).set("enable.idempotence", "true");
        let producer = settings.set("reconnect.backoff.max.ms", "200").create().unwrap();
        Self { address, topic, producer, mock }
    }

    pub fn faults(&self) -> &MockCluster<'static, DefaultProducerContext> {
        self.mock.as_ref().unwrap()
    }

    pub fn settings(&self) -> ClientConfig {
        let mut settings = ClientConfig::new();
        settings.set("bootstrap.servers", &self.address).set("enable.auto.commit", "false");
        settings
    }

    /// The source `in`, whose group has the topic's name.
    pub fn source(&self) -> String {
        let Self { address, topic, .. } = self;
        format!("[sources.in]\nbrokers = '{address}'\ntopics = ['{topic}']\ngroup = '{topic}'\n")
    }

    pub fn sink(&self) -> String {
        format!("[sinks.out]\nurl = 'kafka://{}/{}'\n", self.address, self.topic)
    }

    pub fn send<P: AsRef<[u8]>>(&self, partition: i32, payloads: impl IntoIterator<Item = P>) {
        for payload in payloads {
            let record = BaseRecord::<(), _>::to(&self.topic).partition(partition);
            self.producer.send(record.payload(payload.as_ref())).map_err(|it| it.0).unwrap();
        }
        self.flush();
    }

    pub fn send_compressed(&self, codec: &str, payload: &str) {
        let producer: BaseProducer =
            self.settings().set("compression.type", codec).create().unwrap();
        producer
            .send(BaseRecord::<(), _>::to(&self.topic).payload(payload))
            .map_err(|it| it.0)
            .unwrap();
        producer.flush(PATIENCE).unwrap();
    }

    pub fn send_record(&self, record: BaseRecord<'_, str, str>) {
        self.producer.send(record).map_err(|it| it.0).unwrap();
        self.flush();
    }

    fn flush(&self) {
        eventually("deliveries", || {
            self.producer.poll(Duration::from_millis(1));
            (self.producer.in_flight_count() == 0).then_some(())
        });
    }

    fn partitions(&self) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        list.add_partition_range(&self.topic, 0, PARTITIONS - 1);
        list
    }

    pub fn member(&self) -> BaseConsumer {
        let mut settings = self.settings();
        settings.set("group.id", &self.topic).set("session.timeout.ms", "6000");
        settings.set("heartbeat.interval.ms", "200").create().unwrap()
    }

    /// Waits until the group's offsets add up to `count`, as a lag tool would find them.
    pub fn committed(&self, count: i64) {
        let consumer = self.member();
        eventually("the group's offsets", || {
            let found = consumer.committed_offsets(self.partitions(), PATIENCE).ok()?;
            let offsets = found.to_topic_map().into_values().map(|it| it.to_raw().unwrap().max(0));
            (offsets.sum::<i64>() == count).then_some(())
        });
    }

    /// The key, partition and value of every message so far.
    pub fn records(&self) -> Vec<(String, i32, String)> {
        let (consumer, mut all) = (self.member(), self.partitions());
        let end = |it| consumer.fetch_watermarks(&self.topic, it, PATIENCE).unwrap().1;
        let count: i64 = (0..PARTITIONS).map(end).sum();
        all.set_all_offsets(Offset::Beginning).unwrap();
        consumer.assign(&all).unwrap();
        let text = |bytes: Option<&[u8]>| String::from_utf8(bytes.unwrap().into()).unwrap();
        let next = |_| {
            let message =
                eventually("a message", || consumer.poll(Duration::from_millis(100))?.ok());
            (text(message.key()), message.partition(), text(message.payload()))
        };
        (0..count).map(next).collect()
    }

    /// Every message so far by its key, with its partition.
    pub fn messages(&self) -> BTreeMap<String, Vec<(i32, Value)>> {
        let mut messages = BTreeMap::<_, Vec<_>>::new();
        for (key, partition, value) in self.records() {
            messages.entry(key).or_default().push((partition, value.parse().unwrap()));
        }
        messages
    }

    /// Checks that a reader who drops what it has seen gets each version of an account once and in
    /// order, and that a copy is the same as its original. Returns the last.
    #[track_caller]
    pub fn check_versions(&self, account: &str, count: usize) -> Value {
        let mut kept = Vec::new();
        for (_, change) in self.messages().remove(account).unwrap() {
            let index = change["version"].as_u64().unwrap() as usize - 1;
            if index == kept.len() {
                kept.push(change);
            } else {
                assert_eq!(kept.get(index), Some(&change));
            }
        }
        assert_eq!(kept.len(), count);
        assert!(kept.is_sorted_by_key(|change| change["sequence"].as_u64()));
        kept.pop().unwrap()
    }
}
