//! A node's view of its cluster, for Prometheus.

use std::fmt;

use cluster::{Node, Route};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::gauge::ConstGauge;

pub(super) struct ClusterMetrics(pub Node);

impl Collector for ClusterMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let leads = matches!(*self.0.route().borrow(), Route::Here(_));
        for (name, help, value) in [
            ("cluster_leader", "1 while this node leads", u64::from(leads)),
            ("cluster_sequence", "The last event in this node's copy", self.0.sequence().0),
        ] {
            let gauge = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            ConstGauge::new(value).encode(gauge)?;
        }
        let followers = self.0.followers();
        let mut each = |name, help, value: fn(&cluster::Follower) -> u64| {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            followers.iter().try_for_each(|follower| {
                let labels = [("node", follower.node)];
                ConstGauge::new(value(follower)).encode(family.encode_family(&labels)?)
            })
        };
        each("cluster_lag_batches", "Batches that a node lacks", |it| it.lacking)?;
        each("cluster_reachable", "1 while a node answers the leader", |it| it.answers.into())
    }
}

impl fmt::Debug for ClusterMetrics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "node {}", self.0.id())
    }
}
