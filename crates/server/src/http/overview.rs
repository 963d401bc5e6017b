//! How the ledger is doing, at a glance.

use axum::extract::State;
use axum::response::Response;
use serde::Serialize;
use service::cases::Filter;
use utoipa::ToSchema;

use super::body;
use crate::Context;
use crate::traffic::{Rates, STEP_SECONDS};

#[derive(Serialize, ToSchema)]
struct Overview {
    /// Why writes are not taken. Null while they are.
    #[schema(required)]
    problem: Option<String>,
    /// Whether this is a restored copy whose sinks and jobs wait to be resumed.
    paused: bool,
    uptime_seconds: u64,
    sequence: u64,
    open_holds: u64,
    open_cases: usize,
    step_seconds: u64,
    /// What came over HTTP and the Redis protocol in the last 15 minutes, oldest first.
    steps: Vec<Rates>,
    /// All those steps together.
    recent: Rates,
}

/// Read the ledger's recent rates and latency, and what is open.
#[utoipa::path(
    get,
    path = "/v1/overview",
    tag = "monitoring",
    responses((status = 200, description = "The figures", body = Overview))
)]
pub(super) async fn overview(State(context): State<Context>) -> Response {
    let (service, traffic) = (&context.service, &context.metrics.traffic);
    let (stats, uptime) = (service.engine().stats(), traffic.uptime());
    let (steps, recent) = traffic.read(uptime);
    body::json(&Overview {
        problem: service.engine().health().err().map(|problem| problem.to_string()),
        paused: service.is_paused(),
        uptime_seconds: uptime.as_secs(),
        sequence: stats.sequence.0,
        open_holds: stats.open_holds,
        open_cases: service.cases().count(Filter::OPEN),
        step_seconds: STEP_SECONDS,
        steps,
        recent,
    })
}
