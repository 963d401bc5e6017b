//! The sinks, for Prometheus. Each has a fixed number of series.

use std::fmt;

use connect::Status;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType::{Counter, Gauge};
use service::Service;

use super::families::{Families, counter, gauge, last_error, seconds, states};

pub(super) struct SinkMetrics(pub Service);

impl Collector for SinkMetrics {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let last = self.0.engine().stats().sequence;
        let members = self.0.sinks().iter().map(|sink| (sink.name(), sink.status())).collect();
        let mut all = Families::<Status> { encoder, label: "sink", members };
        all.add("sink_state", "1 for the state that the sink is in", Gauge, |it| states(it.phase))?;
        all.add("sink_lag_events", "Events not yet written or parked", Gauge, |status| {
            vec![gauge(None, status.lag(last).0)]
        })?;
        all.add("sink_lag_seconds", "How long the sink has been behind", Gauge, |it| {
            seconds(it.lag(last).1)
        })?;
        all.add("sink_parked", "Operations set aside", Gauge, |it| {
            vec![gauge(None, it.parked as u64)]
        })?;
        all.add("sink_manual", "Operations that need a person", Gauge, |status| {
            vec![gauge(None, status.manual as u64)]
        })?;
        all.add("sink_written", "Operations written", Counter, |it| counter(it.written))?;
        all.add("sink_outages", "Times that the sink began again", Counter, |it| {
            counter(it.outages)
        })?;
        all.add("sink_last_error", "1, with the start of the error", Gauge, |it| {
            last_error(it.error.as_deref())
        })
    }
}

impl fmt::Debug for SinkMetrics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.sinks().fmt(out)
    }
}
