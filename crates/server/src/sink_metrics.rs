//! The sinks, for Prometheus. Each has a fixed number of series.

use std::fmt;
use std::time::Duration;

use connect::{Phase, Status};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use service::Service;

const ERROR_BYTES_MAX: usize = 200;

pub(crate) struct SinkMetrics(pub Service);

/// A series' label besides its owner's name, if it has one, and its value.
type Series = (Option<(&'static str, String)>, Box<dyn EncodeMetric>);

/// Metrics that each sink, or each source, has under its name.
pub(crate) struct Families<'e, 'a, S> {
    pub encoder: DescriptorEncoder<'e>,
    pub label: &'static str,
    pub members: Vec<(&'a str, S)>,
}

impl<S> Families<'_, '_, S> {
    pub fn add(
        &mut self,
        name: &str,
        help: &str,
        kind: MetricType,
        series: impl Fn(&S) -> Vec<Series>,
    ) -> fmt::Result {
        let mut encoder = self.encoder.encode_descriptor(name, help, None, kind)?;
        for (member, status) in &self.members {
            for (label, metric) in series(status) {
                let labels: Vec<_> =
                    [(self.label, (*member).to_owned())].into_iter().chain(label).collect();
                metric.encode(encoder.encode_family(&labels)?)?;
            }
        }
        Ok(())
    }
}

pub(crate) fn gauge(label: Option<(&'static str, String)>, value: u64) -> Series {
    (label, Box::new(ConstGauge::new(value)))
}

pub(crate) fn counter(value: u64) -> Vec<Series> {
    vec![(None, Box::new(ConstCounter::new(value)))]
}

pub(crate) fn seconds(duration: Duration) -> Vec<Series> {
    vec![(None, Box::new(ConstGauge::new(duration.as_secs_f64())))]
}

pub(crate) fn states(phase: Phase) -> Vec<Series> {
    Phase::ALL.map(|it| gauge(Some(("state", it.name().into())), (it == phase).into())).into()
}

pub(crate) fn last_error(error: Option<&str>) -> Vec<Series> {
    let start = |error: &str| error[..error.floor_char_boundary(ERROR_BYTES_MAX)].into();
    error.map(|error| gauge(Some(("error", start(error))), 1)).into_iter().collect()
}

impl Collector for SinkMetrics {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        use MetricType::{Counter, Gauge};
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
