//! Metrics that each sink, source or other ledger has under its name.

use std::fmt;
use std::time::Duration;

use connect::Phase;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;

const ERROR_BYTES_MAX: usize = 200;

/// A series' label besides its owner's name, if it has one, and its value.
type Series = (Option<(&'static str, String)>, Box<dyn EncodeMetric>);

pub(super) struct Families<'e, 'a, S> {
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

pub(super) fn gauge(label: Option<(&'static str, String)>, value: u64) -> Series {
    (label, Box::new(ConstGauge::new(value)))
}

pub(super) fn counter(value: u64) -> Vec<Series> {
    vec![(None, Box::new(ConstCounter::new(value)))]
}

pub(super) fn seconds(duration: Duration) -> Vec<Series> {
    vec![(None, Box::new(ConstGauge::new(duration.as_secs_f64())))]
}

pub(super) fn states(phase: Phase) -> Vec<Series> {
    Phase::ALL.map(|it| gauge(Some(("state", it.name().into())), (it == phase).into())).into()
}

pub(super) fn last_error(error: Option<&str>) -> Vec<Series> {
    let start = |error: &str| error[..error.floor_char_boundary(ERROR_BYTES_MAX)].into();
    error.map(|error| gauge(Some(("error", start(error))), 1)).into_iter().collect()
}
