//! Deliveries to the other ledgers of a split, for Prometheus.

use std::fmt;

use connect::Status;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType::{Counter, Gauge};
use service::Service;

use super::families::{Families, counter, gauge, last_error, seconds, states};

pub(crate) struct SplitMetrics(pub Service);

impl Collector for SplitMetrics {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let Some(split) = self.0.split() else { return Ok(()) };
        let (last, others) = (self.0.engine().stats().sequence, split.map().others());
        let members = others.filter_map(|it| Some((&*it.name, split.status(&it.name)?))).collect();
        let mut all = Families::<Status> { encoder, label: "ledger", members };
        all.add("split_state", "1 for the state of deliveries", Gauge, |it| states(it.phase))?;
        all.add("split_lag_events", "Events not yet searched for payments", Gauge, |it| {
            vec![gauge(None, it.lag(last).0)]
        })?;
        all.add("split_lag_seconds", "The age of what is undelivered, at most", Gauge, |it| {
            seconds(it.lag(last).1)
        })?;
        all.add("split_delivered", "Payments and returns", Counter, |it| counter(it.written))?;
        all.add("split_outages", "Deliveries that failed", Counter, |it| counter(it.outages))?;
        all.add("split_last_error", "1, with the start of the error", Gauge, |it| {
            last_error(it.error.as_deref())
        })
    }
}

impl fmt::Debug for SplitMetrics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("SplitMetrics")
    }
}
