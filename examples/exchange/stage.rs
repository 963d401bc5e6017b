//! What the day runs on: a Kafka cluster inside this process, and a server in a throwaway folder.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use kafka::rdkafka::consumer::{BaseConsumer, Consumer};
use kafka::rdkafka::mocking::MockCluster;
use kafka::rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use kafka::rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::Value;
use tempfile::TempDir;

const TOKEN: &str = "a-token-for-this-example-only";
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Stage {
    server: Child,
    url: String,
    producer: BaseProducer,
    published: u64,
    cluster: MockCluster<'static, DefaultProducerContext>,
    folder: TempDir,
}

impl Stage {
    pub fn start(tallyhold: &Path) -> Result<Self> {
        let (cluster, folder) = (MockCluster::new(1)?, TempDir::new()?);
        cluster.create_topic("trades", 1, 1)?;
        cluster.create_topic("balances", 1, 1)?;
        let brokers = cluster.bootstrap_servers();
        let producer = ClientConfig::new().set("bootstrap.servers", &brokers).create()?;
        std::fs::write(folder.path().join("tallyhold.toml"), include_str!("tallyhold.toml"))?;
        let server = Command::new(tallyhold)
            .args(["serve", "--json", "--data", "data", "--config", "tallyhold.toml"])
            .args(["--listen", "127.0.0.1:0", "--resp", "127.0.0.1:0", "--log", "warn"])
            .envs([("KAFKA_BROKERS", &*brokers), ("TALLYHOLD_TOKEN", TOKEN)])
            .current_dir(&folder)
            .stdout(Stdio::piped())
            .spawn()?;
        let mut stage =
            Self { server, url: String::new(), producer, published: 0, cluster, folder };
        let stdout = BufReader::new(stage.server.stdout.take().context("it is piped")?);
        let line = stdout.lines().next().context("the server did not start")??;
        stage.url = serde_json::from_str::<Value>(&line)?["url"].as_str().context("no url")?.into();
        Ok(stage)
    }

    fn call(&self, method: &str, path: &str, body: String) -> Result<Value> {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url))
            .header("authorization", format!("Bearer {TOKEN}"));
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let mut reply = agent.build().new_agent().run(request.body(body)?)?;
        Ok(serde_json::from_str(&reply.body_mut().read_to_string()?)?)
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        self.call("GET", path, String::new())
    }

    pub fn send(&self, operation: &Value) -> Result<Value> {
        self.call("POST", "/v1/operations", operation.to_string())
    }

    /// Publishes an event as the matching engine would, and waits until the ledger has booked it.
    pub fn publish(&mut self, event: &Value) -> Result<()> {
        let payload = event.to_string();
        let record = BaseRecord::<(), _>::to("trades").payload(&payload);
        self.producer.send(record).map_err(|(error, _)| error)?;
        self.producer.flush(PATIENCE)?;
        self.published += 1;
        self.wait_for("/v1/sources", |reply| reply["sources"][0]["messages"] == self.published)?;
        let cases = self.get("/v1/cases")?;
        ensure!(cases["count"] == 0, "{}", cases["cases"][0]["summary"]);
        Ok(())
    }

    fn wait_for(&self, path: &str, is_done: impl Fn(&Value) -> bool) -> Result<()> {
        let started = Instant::now();
        loop {
            let reply = self.get(path)?;
            if is_done(&reply) {
                return Ok(());
            }
            ensure!(started.elapsed() < PATIENCE, "gave up waiting: {reply}");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn wait_for_sinks(&self) -> Result<()> {
        self.wait_for("/v1/sinks", |reply| [0, 1].iter().all(|it| reply["sinks"][it]["lag"] == 0))
    }

    pub fn books(&self) -> Result<rusqlite::Connection> {
        Ok(rusqlite::Connection::open(self.folder.path().join("books.db"))?)
    }

    /// Everything in the topic `balances`.
    pub fn changes(&self) -> Result<Vec<Value>> {
        let consumer: BaseConsumer = ClientConfig::new()
            .set("bootstrap.servers", self.cluster.bootstrap_servers())
            .set("group.id", "example")
            .create()?;
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_offset("balances", 0, Offset::Beginning)?;
        let (_, count) = consumer.fetch_watermarks("balances", 0, PATIENCE)?;
        consumer.assign(&partitions)?;
        let messages = consumer.iter().take(count.try_into()?);
        messages.map(|it| Ok(serde_json::from_slice(it?.payload().unwrap_or_default())?)).collect()
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
