//! The sink's end: a producer, and a consumer that reads back what the topic was last sent.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use connect::{Fault, Messages, Outlet, Published, SinkConfig, Stream};
use model::Event;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::topic_partition_list::TopicPartitionListElem;
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use tokio::sync::oneshot;

use super::CALL_TIMEOUT;
use super::settings::{CHECKER, PRODUCER, check_topic, describe};
use super::watcher::Watcher;
use crate::changes::sequence_of;

const URL_FORM: &str = "url must be kafka://HOST:PORT/TOPIC, with commas between brokers; TLS and \
                        SASL go in its properties";
/// After this long without an answer, the sink is shown as down.
const STALL: Duration = Duration::from_secs(4);

struct Topic {
    name: String,
    producer: ClientConfig,
    checker: ClientConfig,
}

/// librdkafka's calls block, so they are made on a thread that the sink's loop can walk away from.
struct Connection {
    calls: Option<mpsc::Sender<Call>>,
    shared: Arc<Shared>,
    watcher: Arc<Watcher>,
    /// Disconnects when the thread has closed its clients.
    ended: mpsc::Receiver<()>,
}

type Call = Box<dyn FnOnce(&Clients) + Send>;

#[derive(Default)]
struct Shared {
    abandoned: AtomicBool,
    /// When the call under way began, or last had a message delivered.
    moved_at: Mutex<Option<Instant>>,
}

impl Shared {
    fn moved_at(&self) -> MutexGuard<'_, Option<Instant>> {
        self.moved_at.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_stalled(&self) -> bool {
        self.moved_at().is_some_and(|time| time.elapsed() > STALL)
    }
}

struct Clients {
    topic: String,
    producer: BaseProducer<Watcher>,
    checker: BaseConsumer<Watcher>,
    shared: Arc<Shared>,
}

pub(crate) fn outlet(config: &SinkConfig) -> Result<Arc<dyn Outlet>, String> {
    let place = config.url.expose().split_once("://").filter(|(_, it)| !it.contains(['@', '?']));
    let (brokers, topic) = place.and_then(|(_, place)| place.split_once('/')).ok_or(URL_FORM)?;
    check_topic(topic)?;
    let mut producer = PRODUCER.settings(brokers, &config.properties)?;
    let mut checker = CHECKER.settings(brokers, &config.properties)?;
    // librdkafka reads only in the name of a group, though this one is never joined or committed to.
    let group = checker.get("group.id").map_or(format!("tallyhold-sink-{topic}"), Into::into);
    checker.set("group.id", group);
    producer.remove("group.id");
    // Only a client reads its certificates. Without brokers it contacts nobody.
    let mut alone = producer.clone();
    alone.remove("bootstrap.servers");
    alone.create_with_context::<_, BaseProducer<_>>(Watcher::default()).map_err(describe)?;
    Ok(Arc::new(Topic { name: topic.into(), producer, checker }))
}

impl Outlet for Topic {
    fn product(&self) -> &'static str {
        "Kafka"
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn encode(&self, event: &Event<'_>, messages: &mut Messages) {
        crate::write_changes(event, messages);
    }

    fn open(&self) -> Result<Box<dyn Stream>, Fault> {
        let (shared, outage) = (Arc::<Shared>::default(), |error| Fault::Outage(describe(error)));
        let clients = Clients {
            topic: self.name.clone(),
            producer: self.producer.create_with_context(Watcher::default()).map_err(outage)?,
            checker: self.checker.create_with_context(Watcher::default()).map_err(outage)?,
            shared: shared.clone(),
        };
        let watcher = clients.producer.context().clone();
        let ((calls, queue), (running, ended)) = (mpsc::channel::<Call>(), mpsc::channel());
        let serve = move || {
            queue.into_iter().for_each(|call| call(&clients));
            drop((clients, running));
        };
        let thread = std::thread::Builder::new().name("producer".into()).spawn(serve);
        thread.map_err(|error| Fault::outage(&error))?;
        Ok(Box::new(Connection { calls: Some(calls), shared, watcher, ended }))
    }
}

impl Connection {
    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Clients) -> Result<T, String> + Send + 'static,
    ) -> Result<T, Fault> {
        *self.shared.moved_at() = Some(Instant::now());
        let (reply, answer) = oneshot::channel();
        let call = Box::new(move |clients: &Clients| drop(reply.send(work(clients))));
        drop(self.calls.as_ref().map(|calls| calls.send(call)));
        answer.await.expect("the producer's thread answers").map_err(Fault::Outage)
    }
}

#[async_trait(?Send)]
impl Stream for Connection {
    async fn ends(&self) -> Result<Vec<i64>, Fault> {
        self.call(Clients::ends).await
    }

    async fn latest(&self, offsets: Vec<Range<i64>>) -> Result<Option<Published>, Fault> {
        self.call(move |clients| clients.latest(offsets)).await
    }

    async fn send(&self, messages: Messages) -> Result<(), Fault> {
        self.call(move |clients| clients.send(&messages)).await
    }

    fn obstacle(&self) -> Option<String> {
        let silent = || "the brokers do not answer".into();
        self.shared.is_stalled().then(|| self.watcher.heard().error.clone().unwrap_or_else(silent))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.shared.abandoned.store(true, Relaxed);
        self.calls = None;
        let _ = self.ended.recv_timeout(Duration::from_secs(1));
    }
}

impl Clients {
    /// Takes the events that have come, which would pile up otherwise.
    fn listen(&self) {
        self.producer.poll(Duration::from_millis(1));
        while self.checker.poll(Duration::from_millis(1)).is_some() {}
    }

    fn explain(&self, error: KafkaError) -> String {
        self.listen();
        self.producer.context().explain(&error)
    }

    fn ends(&self) -> Result<Vec<i64>, String> {
        self.listen();
        let metadata = self.producer.client().fetch_metadata(Some(&self.topic), CALL_TIMEOUT);
        let metadata = metadata.map_err(|error| self.explain(error))?;
        self.producer.context().heard().error = None;
        if let Some(error) = metadata.topics().iter().find_map(|topic| topic.error()) {
            return Err(format!("topic {}: {}", self.topic, RDKafkaErrorCode::from(error)));
        }
        let count = metadata.topics().iter().map(|topic| topic.partitions().len()).sum();
        let asked = self.list(std::iter::repeat_n(Some(Offset::End), count));
        let found = self.checker.offsets_for_times(asked, CALL_TIMEOUT);
        let found = found.map_err(|error| self.of_topic(error))?;
        let end = |entry: &TopicPartitionListElem<'_>| match (entry.error(), entry.offset()) {
            (Err(error), _) => Err(self.of_topic(error)),
            (_, Offset::Offset(end)) => Ok(end),
            _ => Err(format!("{} [{}] does not say where it ends", self.topic, entry.partition())),
        };
        found.elements().iter().map(end).collect()
    }

    /// The topic's partitions that have an offset.
    fn list(&self, offsets: impl Iterator<Item = Option<Offset>>) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in (0..).zip(offsets).filter_map(|(at, it)| Some((at, it?))) {
            list.add_partition_offset(&self.topic, partition, offset).expect("it is not negative");
        }
        list
    }

    fn latest(&self, mut left: Vec<Range<i64>>) -> Result<Option<Published>, String> {
        let starts = left.iter().map(|it| (!it.is_empty()).then_some(Offset::Offset(it.start)));
        self.checker.assign(&self.list(starts)).map_err(|error| self.of_topic(error))?;
        let (mut latest, mut trouble) = (None::<Published>, None);
        while !left.iter().all(Range::is_empty) {
            if self.shared.is_stalled() || self.shared.abandoned.load(Relaxed) {
                let silent = KafkaError::MessageConsumption(RDKafkaErrorCode::OperationTimedOut);
                return Err(self.of_topic(trouble.unwrap_or(silent)));
            }
            let (partition, next) = match self.checker.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => {
                    let value = message.payload().unwrap_or_default();
                    let sequence = sequence_of(value);
                    if sequence > latest.as_ref().map(|it| it.sequence) {
                        latest =
                            sequence.map(|sequence| Published { sequence, value: value.into() });
                    }
                    (message.partition(), message.offset() + 1)
                }
                Some(Err(KafkaError::PartitionEOF(partition))) => (partition, i64::MAX),
                other => {
                    trouble = other.and_then(Result::err).or(trouble);
                    continue;
                }
            };
            left[partition.unsigned_abs() as usize].start = next;
            *self.shared.moved_at() = Some(Instant::now());
        }
        self.checker.unassign().map_err(|error| self.of_topic(error))?;
        Ok(latest)
    }

    fn of_topic(&self, error: KafkaError) -> String {
        format!("reading the topic {} back: {}", self.topic, self.explain(error))
    }

    fn send(&self, messages: &Messages) -> Result<(), String> {
        let watcher = self.producer.context();
        let mut sent = watcher.delivered.load(Relaxed);
        for (key, value) in messages.iter() {
            let mut record = BaseRecord::to(&self.topic).key(key).payload(value);
            while let Err((error, back)) = self.producer.send(record) {
                let delivered = watcher.delivered.load(Relaxed);
                let is_full = error.rdkafka_error_code() == Some(RDKafkaErrorCode::QueueFull);
                if !is_full || delivered == sent {
                    return Err(self.explain(error));
                }
                self.wait_for(delivered + 1)?;
                record = back;
            }
            sent += 1;
        }
        self.wait_for(sent)
    }

    /// Waits until `count` messages have been delivered in all. librdkafka tries for ever.
    fn wait_for(&self, count: u64) -> Result<(), String> {
        let watcher = self.producer.context();
        let mut delivered = watcher.delivered.load(Relaxed);
        while delivered < count {
            if self.shared.is_stalled() {
                self.producer.poll(Duration::from_millis(100));
                self.listen();
            } else {
                self.producer.poll(Duration::from_millis(1));
            }
            if let Some(error) = watcher.heard().undelivered.take() {
                return Err(format!("topic {}: {error}", self.topic));
            } else if self.shared.abandoned.load(Relaxed) {
                return Err("the sink has stopped".into());
            }
            let before = std::mem::replace(&mut delivered, watcher.delivered.load(Relaxed));
            if delivered > before {
                *self.shared.moved_at() = Some(Instant::now());
            }
        }
        Ok(())
    }
}
