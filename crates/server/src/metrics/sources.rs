//! The Kafka sources, for Prometheus.

use std::fmt;

use kafka::{Progress, Status};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType::{Counter, Gauge};
use service::sources::Sources;

use super::families::{Families, counter, gauge, last_error, seconds, states};

pub(crate) struct SourceMetrics(pub Sources);

impl Collector for SourceMetrics {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let sources = self.0.iter().map(|source| (source.name(), source.status()));
        let mut all = Families::<Status> { encoder, label: "source", members: sources.collect() };
        all.add("source_state", "1 for the state that the source is in", Gauge, |it| {
            states(it.phase)
        })?;
        all.add("source_lag_messages", "Messages of a topic not yet read", Gauge, |status| {
            let topics = status.partitions.chunk_by(|a, b| a.partition.topic == b.partition.topic);
            let series = |topic: &[Progress]| {
                let label = ("topic", topic[0].partition.topic.clone());
                gauge(Some(label), topic.iter().filter_map(Progress::lag).sum())
            };
            topics.map(series).collect()
        })?;
        all.add("source_lag_seconds", "How long the source has been behind", Gauge, |it| {
            seconds(it.lag().1)
        })?;
        all.add("source_messages", "Messages dealt with", Counter, |it| counter(it.messages))?;
        all.add("source_cases", "Messages that became cases", Counter, |it| counter(it.troubles))?;
        all.add("source_outages", "Times that the source began again", Counter, |it| {
            counter(it.outages)
        })?;
        all.add("source_last_error", "1, with the start of the error", Gauge, |it| {
            last_error(it.error.as_deref())
        })
    }
}

impl fmt::Debug for SourceMetrics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}
