//! What the server counts, for Prometheus.
//!
//! Every label in this file comes from a fixed list in the code. None is text that a client sent, so
//! no token, id or account can show here, and the number of series is bounded.

mod families;
mod sinks;
mod sources;
mod split;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use engine::Unavailable;
use model::Receipt;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, prometheus_text};
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use service::Service;
use service::cases::Filter;
pub(crate) use sources::SourceMetrics;

use crate::budget::Budget;
use crate::traffic::Traffic;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Http,
    Resp,
}

const PREFIX: &str = "tallyhold";

type Label = (&'static str, &'static str);
type RouteLabels = [(&'static str, String); 2];

pub struct Metrics {
    registry: Registry,
    /// On a cluster's node, it has something only while the node leads.
    ledger: Mutex<Registry>,
    protocols: [ProtocolMetrics; 2],
    route_seconds: Family<RouteLabels, Histogram>,
    responses: Family<[(&'static str, u16); 1], Counter>,
    pub(crate) traffic: Traffic,
}

/// Looked up once, so that counting costs one atomic addition.
struct ProtocolMetrics {
    connections: Gauge,
    refused_connections: Counter,
    failed_logins: Counter,
    commit_seconds: Histogram,
    applied: Counter,
    refused: Counter,
    duplicate: Counter,
    invalid: Counter,
}

/// Counts a connection as open until it is dropped.
pub(crate) struct OpenConnection(Gauge);

/// From 50 µs to 26 s.
fn latency() -> Histogram {
    Histogram::new(exponential_buckets(0.000_05, 2.0, 20))
}

impl Metrics {
    /// Adds what only a ledger has.
    pub(crate) fn watch_ledger(
        &self,
        service: &Service,
        buffered: Arc<Budget>,
        backlog: Arc<Budget>,
    ) {
        let (registry, service) = (&mut *self.ledger(), service.clone());
        registry.register_collector(Box::new(sinks::SinkMetrics(service.clone())));
        registry.register_collector(Box::new(SourceMetrics(service.sources().clone())));
        registry.register_collector(Box::new(split::SplitMetrics(service.clone())));
        registry.register_collector(Box::new(Readings { service, buffered, backlog }));
    }

    pub(crate) fn forget_ledger(&self) {
        *self.ledger() = Registry::with_prefix(PREFIX);
    }

    fn ledger(&self) -> MutexGuard<'_, Registry> {
        self.ledger.lock().expect("nothing panics while it holds the registry")
    }

    pub(crate) fn add(&mut self, collector: impl Collector) {
        self.registry.register_collector(Box::new(collector));
    }

    pub(crate) fn new() -> Self {
        let mut registry = Registry::with_prefix(PREFIX);
        let connections = Family::<[Label; 1], Gauge>::default();
        registry.register("connections", "Open connections", connections.clone());
        let refused = Family::<[Label; 1], Counter>::default();
        registry.register("refused_connections", "Connections past the limit", refused.clone());
        let logins = Family::<[Label; 1], Counter>::default();
        registry.register("failed_logins", "Missing, unknown and revoked tokens", logins.clone());
        let operations = Family::<[Label; 2], Counter>::default();
        registry.register("operations", "Operations answered, by result", operations.clone());
        let commits = Family::<[Label; 1], Histogram>::new_with_constructor(latency);
        let help = "From handing operations to the ledger until their results are on disk";
        registry.register("commit_seconds", help, commits.clone());
        let route_seconds = Family::<RouteLabels, Histogram>::new_with_constructor(latency);
        let help = "From a request's headers until its reply is ready";
        registry.register("http_request_seconds", help, route_seconds.clone());
        let responses = Family::default();
        registry.register("http_responses", "HTTP replies, by status", responses.clone());

        let protocols = ["http", "resp"].map(|name| {
            let label = ("protocol", name);
            let result = |result| operations.get_or_create_owned(&[label, ("result", result)]);
            ProtocolMetrics {
                connections: connections.get_or_create_owned(&[label]),
                refused_connections: refused.get_or_create_owned(&[label]),
                failed_logins: logins.get_or_create_owned(&[label]),
                commit_seconds: commits.get_or_create_owned(&[label]),
                applied: result("applied"),
                refused: result("refused"),
                duplicate: result("duplicate"),
                invalid: result("invalid"),
            }
        });
        let ledger = Mutex::new(Registry::with_prefix(PREFIX));
        Self { registry, ledger, protocols, route_seconds, responses, traffic: Traffic::new() }
    }

    /// Counts the results of operations that the engine took `elapsed` to answer.
    pub fn count_receipts(&self, protocol: Protocol, receipts: &[Receipt], elapsed: Duration) {
        let metrics = &self.protocols[protocol as usize];
        let mut counts = [0; 3];
        for receipt in receipts {
            counts[if receipt.duplicate { 2 } else { usize::from(receipt.outcome.is_err()) }] += 1;
        }
        let counters = [&metrics.applied, &metrics.refused, &metrics.duplicate];
        for (counter, count) in counters.into_iter().zip(counts).filter(|&(_, count)| count > 0) {
            counter.inc_by(count);
        }
        self.traffic.count(counts, elapsed);
        metrics.commit_seconds.observe(elapsed.as_secs_f64());
    }

    pub fn count_invalid(&self, protocol: Protocol, operations: usize) {
        self.protocols[protocol as usize].invalid.inc_by(operations as u64);
    }

    pub fn count_failed_login(&self, protocol: Protocol) {
        self.protocols[protocol as usize].failed_logins.inc();
    }

    pub(crate) fn count_connection(&self, protocol: Protocol) -> OpenConnection {
        let gauge = self.protocols[protocol as usize].connections.clone();
        gauge.inc();
        OpenConnection(gauge)
    }

    pub(crate) fn count_refused_connection(&self, protocol: Protocol) {
        self.protocols[protocol as usize].refused_connections.inc();
    }

    pub(crate) fn count_response(&self, status: u16) {
        self.responses.get_or_create(&[("status", status)]).inc();
    }

    /// The histogram of one route, named by its pattern and never by a request's own path.
    pub(crate) fn route_seconds(&self, method: &str, pattern: &str) -> Histogram {
        let labels = [("method", method.into()), ("route", pattern.into())];
        self.route_seconds.get_or_create_owned(&labels)
    }

    pub(crate) fn to_text(&self) -> String {
        let mut text = String::new();
        for registry in [&self.registry, &*self.ledger()] {
            prometheus_text::encode(&mut text, registry).expect("writing to memory cannot fail");
        }
        text
    }
}

/// What is kept elsewhere, and read at each scrape.
struct Readings {
    service: Service,
    buffered: Arc<Budget>,
    backlog: Arc<Budget>,
}

impl Collector for Readings {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let (stats, health) = (self.service.engine().stats(), self.service.engine().health());
        let gauge = |value: u64| Box::new(ConstGauge::new(value)) as Box<dyn EncodeMetric>;
        let counter = |value: u64| Box::new(ConstCounter::new(value)) as Box<dyn EncodeMetric>;
        let is_full = health == Err(Unavailable::DiskFull);
        let open_cases = self.service.cases().count(Filter::OPEN) as u64;
        let readings = [
            ("ready", "1 while writes are taken", gauge(health.is_ok().into())),
            ("disk_full", "1 while writes are refused for lack of disk", gauge(is_full.into())),
            ("sequence", "The last event's sequence", gauge(stats.sequence.0)),
            ("open_holds", "Open holds", gauge(stats.open_holds)),
            ("open_cases", "Cases that wait for a person", gauge(open_cases)),
            ("log_writes", "Batches synced to the log", counter(stats.batches)),
            ("checkpoints", "Checkpoints taken", counter(stats.checkpoints)),
            ("queued_bytes", "Commands that wait for the writer", gauge(stats.queued_bytes)),
            ("queue_capacity_bytes", "How many may wait", gauge(stats.queue_bytes)),
            ("http_buffered_bytes", "Bodies in transit", gauge(self.buffered.used() as u64)),
            ("http_backlog_bytes", "Bodies being worked on", gauge(self.backlog.used() as u64)),
        ];
        readings.into_iter().try_for_each(|(name, help, metric)| {
            metric.encode(encoder.encode_descriptor(name, help, None, metric.metric_type())?)
        })
    }
}

impl fmt::Debug for Readings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.service.engine().stats().fmt(out)
    }
}

impl Drop for OpenConnection {
    fn drop(&mut self) {
        self.0.dec();
    }
}
