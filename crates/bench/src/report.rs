//! What a run measured.

use std::fmt;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use crate::{Args, IdOrder, Protocol, Workload};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub args: Args,
    /// How many operations were acknowledged as applied.
    pub operations: u64,
    pub seconds: f64,
    pub operations_per_second: f64,
    pub latency: Latency,
    /// How many requests were sent again after a 503.
    pub retries: u64,
    /// The load generator's own processor time, the kernel's share included.
    pub client_ns_per_operation: f64,
}

/// The time from sending a request, a whole batch, to the last byte of its reply.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    pub p50_ms: f64,
    pub p99_ms: f64,
    pub p999_ms: f64,
    pub max_ms: f64,
}

impl Latency {
    pub(crate) fn of(nanoseconds: &Histogram<u64>) -> Self {
        let ms = |quantile| nanoseconds.value_at_quantile(quantile) as f64 / 1e6;
        Self { p50_ms: ms(0.5), p99_ms: ms(0.99), p999_ms: ms(0.999), max_ms: ms(1.0) }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { args, operations, seconds, operations_per_second, .. } = self;
        let workload = match args.workload {
            Workload::Transfers => "transfers",
            Workload::Freezes => "freezes",
            Workload::Mix => "freezes, settles and unfreezes",
        };
        let ids = match args.ids {
            IdOrder::Rising => "rising",
            IdOrder::Random => "random",
        };
        let protocol = match args.protocol {
            Protocol::Http | Protocol::HttpSingle => "HTTP",
            Protocol::Resp => "the Redis protocol",
        };
        let Latency { p50_ms, p99_ms, p999_ms, max_ms } = self.latency;
        writeln!(f, "work     {operations} {workload}, {} accounts, {ids} ids", args.accounts)?;
        writeln!(f, "sent     over {protocol}, {} x {} in flight", args.connections, args.batch())?;
        writeln!(f, "rate     {operations_per_second:.0}/s for {seconds:.2} s")?;
        write!(f, "latency  p50 {p50_ms:.3} ms, p99 {p99_ms:.3} ms, ")?;
        writeln!(f, "p99.9 {p999_ms:.3} ms, max {max_ms:.3} ms")?;
        write!(f, "client   {:.0} ns per operation, ", self.client_ns_per_operation)?;
        write!(f, "{} requests retried", self.retries)
    }
}
