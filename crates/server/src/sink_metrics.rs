//! The sinks, for Prometheus. Each has a fixed number of series.

use std::fmt;

use connect::{Phase, Status};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use service::Service;

const ERROR_BYTES_MAX: usize = 200;

pub(crate) struct SinkMetrics(pub Service);

/// A series' label besides `sink`, if it has one, and its value.
type Series = (Option<(&'static str, String)>, Box<dyn EncodeMetric>);

impl Collector for SinkMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let last = self.0.engine().stats().sequence;
        let sinks: Vec<_> =
            self.0.sinks().iter().map(|sink| (sink.name(), sink.status())).collect();
        if sinks.is_empty() {
            return Ok(());
        }
        let mut family = |name, help, kind, series: &dyn Fn(&Status) -> Vec<Series>| {
            let mut encoder = encoder.encode_descriptor(name, help, None, kind)?;
            for (sink, status) in &sinks {
                for (label, metric) in series(status) {
                    let labels: Vec<_> =
                        [("sink", (*sink).to_owned())].into_iter().chain(label).collect();
                    metric.encode(encoder.encode_family(&labels)?)?;
                }
            }
            Ok(())
        };
        let gauge = |label, value: u64| -> Series { (label, Box::new(ConstGauge::new(value))) };
        let counter = |value: u64| -> Series { (None, Box::new(ConstCounter::new(value))) };
        use MetricType::{Counter, Gauge};
        family("sink_state", "1 for the state that the sink is in", Gauge, &|status| {
            let series =
                |it: Phase| gauge(Some(("state", it.name().into())), (it == status.phase).into());
            Phase::ALL.map(series).into()
        })?;
        family("sink_lag_events", "Events not yet written or parked", Gauge, &|status| {
            vec![gauge(None, status.lag(last).0)]
        })?;
        family("sink_lag_seconds", "How long the sink has been behind", Gauge, &|status| {
            vec![(None, Box::new(ConstGauge::new(status.lag(last).1.as_secs_f64())))]
        })?;
        family("sink_parked", "Operations set aside", Gauge, &|it| {
            vec![gauge(None, it.parked as u64)]
        })?;
        family("sink_manual", "Operations that need a person", Gauge, &|status| {
            vec![gauge(None, status.manual as u64)]
        })?;
        family("sink_written", "Operations written", Counter, &|it| vec![counter(it.written)])?;
        family("sink_outages", "Times that the sink began again", Counter, &|it| {
            vec![counter(it.outages)]
        })?;
        family("sink_last_error", "1, with the start of the error", Gauge, &|status| {
            let start = |error: &String| error[..error.floor_char_boundary(ERROR_BYTES_MAX)].into();
            status.error.iter().map(|error| gauge(Some(("error", start(error))), 1)).collect()
        })
    }
}

impl fmt::Debug for SinkMetrics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.sinks().fmt(out)
    }
}
