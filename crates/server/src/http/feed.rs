//! The feed: what was applied, in order, for a reader that keeps its own place.
//!
//! Refusals and documents take up sequences too, but are not shown. So a page says in `next` how
//! far it looked, which can be past its last event, and a reader never has to look twice.

use std::ops::ControlFlow;
use std::time::Duration;

use axum::extract::State;
use axum::response::Response;
use engine::{Engine, QueryError};
use jiff::Timestamp;
use model::wire::OperationJson;
use model::{Event, Sequence};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use tokio::time::{Instant, timeout_at};
use utoipa::{IntoParams, ToSchema};

use super::error::Error;
use super::extract::{Parameters, page_size};
use super::movements::{FeedBalance, FeedMovement, balances_left};
use super::{body, schema};
use crate::Context;

const WAIT_MAX: Duration = Duration::from_secs(300);
/// A page ends with the event that takes it past this size.
const PAGE_BYTES_MAX: usize = 4 << 20;
/// How many sequences one page looks at, shown or not.
const SCAN_MAX: u64 = 100_000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct FeedQuery {
    /// The last page's `next`.
    #[param(default = 0)]
    after: Option<u64>,
    /// How many seconds to wait for an event, if there is none yet.
    #[param(minimum = 0, maximum = 300, default = 0)]
    wait: Option<f64>,
    #[param(minimum = 1, maximum = 10000, default = 1000)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Feed {
    #[schema(value_type = Vec<FeedEvent>)]
    events: Vec<Box<RawValue>>,
    /// What to send as `after` next time, even if `events` is empty.
    next: u64,
    /// The ledger's last sequence. While `next` is below it, there is more to read.
    head: u64,
}

#[derive(Serialize, ToSchema)]
struct FeedEvent<'a> {
    sequence: u64,
    /// The operation's `op`, or `expire` when a hold reached its deadline.
    op: &'static str,
    /// The operation's id, if it has one, or that of the hold that expired.
    #[schema(required)]
    id: Option<&'a str>,
    #[schema(value_type = String, format = DateTime)]
    booked_at: Timestamp,
    /// The name of the token or job that sent it. Null for an expiry.
    #[schema(required)]
    sender: Option<&'a str>,
    /// Null for an expiry.
    #[schema(required, value_type = Option<schema::Operation>)]
    operation: Option<OperationJson<'a>>,
    movements: Vec<FeedMovement<'a>>,
    /// Each balance that it changed, as it left it.
    balances: Vec<FeedBalance<'a>>,
}

/// Follow what is applied, expiries included, in order.
#[utoipa::path(
    get,
    path = "/v1/feed",
    tag = "feed",
    params(FeedQuery),
    responses((status = 200, description = "The events after `after`", body = Feed))
)]
pub(super) async fn feed(
    State(context): State<Context>,
    Parameters(query): Parameters<FeedQuery>,
) -> Result<Response, Error> {
    let limit = page_size(query.limit)?;
    let wait = Duration::try_from_secs_f64(query.wait.unwrap_or(0.0)).ok();
    let wait = wait.filter(|&wait| wait <= WAIT_MAX).ok_or_else(|| {
        Error::parameter(format!("wait must be 0 to {} seconds", WAIT_MAX.as_secs()))
    })?;
    let deadline = Instant::now() + wait;
    let mut head = context.service.engine().subscribe();
    let mut after = Sequence(query.after.unwrap_or(0));
    loop {
        let page = context.blocking(move |service| page(service.engine(), after, limit)).await?;
        after = Sequence(page.next);
        if !page.events.is_empty() || Instant::now() >= deadline {
            return Ok(body::json(&page));
        }
        let news =
            timeout_at(deadline, async { head.wait_for(|&head| head > after).await.is_ok() });
        if context.shutdown.run_until_cancelled(news).await != Some(Ok(true)) {
            return Ok(body::json(&page));
        }
    }
}

fn page(engine: &Engine, after: Sequence, limit: usize) -> Result<Feed, QueryError> {
    let view = engine.view()?;
    let mut page = Feed { events: Vec::new(), next: after.0, head: view.sequence().0 };
    if page.next >= page.head {
        return Ok(page);
    }
    let mut bytes = 0;
    view.visit_events(after, |event| {
        page.next = event.sequence.0;
        if connect::is_applied(event) {
            let json = to_raw_value(&FeedEvent::of(event)).expect("an event always encodes");
            bytes += json.get().len();
            page.events.push(json);
        }
        let is_full = page.events.len() >= limit || bytes >= PAGE_BYTES_MAX;
        if is_full || page.next - after.0 >= SCAN_MAX {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    })?;
    Ok(page)
}

impl<'a> FeedEvent<'a> {
    fn of(event: &'a Event<'_>) -> Self {
        let (id, op) = connect::mirror::id_and_op(event);
        Self {
            sequence: event.sequence.0,
            op,
            id,
            booked_at: event.booked_at.to_timestamp(),
            sender: event.command.is_some().then_some(event.sender),
            operation: OperationJson::of(event),
            movements: event.movements.iter().map(FeedMovement::of).collect(),
            balances: balances_left(&event.movements),
        }
    }
}
