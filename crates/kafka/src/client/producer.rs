//! The sink's end: a producer, and a bookmark that lives in the cluster.
//!
//! The bookmark is the metadata of an offset that the sink commits for the topic's first partition.
//! So it needs no topic of its own, and Kafka deletes it along with the topic.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use connect::{Fault, Messages, Outlet, SinkConfig, Stream};
use model::Event;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use tokio::sync::oneshot;

use super::CALL_TIMEOUT;
use super::settings::{BOOKMARK, PRODUCER, check_topic, describe};
use super::watcher::Watcher;

const URL_FORM: &str = "url must be kafka://HOST:PORT/TOPIC, with commas between brokers; TLS and \
                        SASL go in its properties";
/// After this long without an answer, the sink is shown as down.
const STALL: Duration = Duration::from_secs(4);

struct Topic {
    name: String,
    producer: ClientConfig,
    bookmark: ClientConfig,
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
    bookmark: BaseConsumer<Watcher>,
    shared: Arc<Shared>,
}

pub(crate) fn outlet(config: &SinkConfig) -> Result<Arc<dyn Outlet>, String> {
    let place = config.url.expose().split_once("://").filter(|(_, it)| !it.contains(['@', '?']));
    let (brokers, topic) = place.and_then(|(_, place)| place.split_once('/')).ok_or(URL_FORM)?;
    check_topic(topic)?;
    let mut producer = PRODUCER.settings(brokers, &config.properties)?;
    let mut bookmark = BOOKMARK.settings(brokers, &config.properties)?;
    let group = bookmark.get("group.id").map_or(format!("tallyhold-sink-{topic}"), Into::into);
    bookmark.set("group.id", group);
    producer.remove("group.id");
    // Only a client reads its certificates. Without brokers it contacts nobody.
    let mut alone = producer.clone();
    alone.remove("bootstrap.servers");
    alone.create_with_context::<_, BaseProducer<_>>(Watcher::default()).map_err(describe)?;
    Ok(Arc::new(Topic { name: topic.into(), producer, bookmark }))
}

impl Outlet for Topic {
    fn product(&self) -> &'static str {
        "Kafka"
    }

    fn encode(&self, event: &Event<'_>, messages: &mut Messages) {
        crate::write_changes(event, messages);
    }

    fn open(&self) -> Result<Box<dyn Stream>, Fault> {
        let (shared, outage) = (Arc::<Shared>::default(), |error| Fault::Outage(describe(error)));
        let clients = Clients {
            topic: self.name.clone(),
            producer: self.producer.create_with_context(Watcher::default()).map_err(outage)?,
            bookmark: self.bookmark.create_with_context(Watcher::default()).map_err(outage)?,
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
    async fn bookmark(&self) -> Result<Option<String>, Fault> {
        self.call(Clients::bookmark).await
    }

    async fn set_bookmark(&self, text: String) -> Result<(), Fault> {
        self.call(move |clients| clients.set_bookmark(&text)).await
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
        while self.bookmark.poll(Duration::from_millis(1)).is_some() {}
    }

    fn explain(&self, error: KafkaError) -> String {
        self.listen();
        self.producer.context().explain(&error)
    }

    fn bookmark(&self) -> Result<Option<String>, String> {
        self.listen();
        let metadata = self.producer.client().fetch_metadata(Some(&self.topic), CALL_TIMEOUT);
        let metadata = metadata.map_err(|error| self.explain(error))?;
        self.producer.context().heard().error = None;
        if let Some(error) = metadata.topics().iter().find_map(|topic| topic.error()) {
            return Err(format!("topic {}: {}", self.topic, RDKafkaErrorCode::from(error)));
        }
        let mut list = TopicPartitionList::new();
        list.add_partition(&self.topic, 0);
        let list = self.bookmark.committed_offsets(list, CALL_TIMEOUT);
        let list = list.map_err(|error| self.of_bookmark(error))?;
        let entry = list.find_partition(&self.topic, 0).expect("it was asked for");
        entry.error().map_err(|error| self.of_bookmark(error))?;
        let Offset::Offset(offset) = entry.offset() else { return Ok(None) };
        self.producer.context().first_partition_end.fetch_max(offset, Relaxed);
        Ok(Some(entry.metadata().into()))
    }

    fn set_bookmark(&self, text: &str) -> Result<(), String> {
        let mut list = TopicPartitionList::new();
        let mut entry = list.add_partition(&self.topic, 0);
        // The offset itself only keeps lag tools from reporting this group.
        let offset = Offset::Offset(self.producer.context().first_partition_end.load(Relaxed));
        entry.set_offset(offset).expect("it is not negative");
        entry.set_metadata(text);
        self.bookmark.commit(&list, CommitMode::Sync).map_err(|error| self.of_bookmark(error))?;
        while self.bookmark.poll(Duration::ZERO).is_some() {}
        Ok(())
    }

    fn of_bookmark(&self, error: KafkaError) -> String {
        format!("the sink's bookmark: {}", self.explain(error))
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
