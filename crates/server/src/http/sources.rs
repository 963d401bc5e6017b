//! How the Kafka sources are doing, and reading their topics again.

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use kafka::{Progress, ReplayError};
use serde::{Deserialize, Serialize};
use service::Grant;
use utoipa::ToSchema;

use super::body::{self, Received};
use super::error::Error;
use super::extract::Name;
use crate::{Backend, Context};

#[derive(Serialize, ToSchema)]
struct Sources<'a> {
    sources: Vec<Source<'a>>,
}

#[derive(Serialize, ToSchema)]
struct Source<'a> {
    name: &'a str,
    /// The consumer group that its offsets are committed to.
    group: String,
    /// `off`, `connecting`, `running`, `down` or `paused`.
    state: &'static str,
    /// How many messages are left to read, as the brokers last said.
    lag: u64,
    /// How long it has been behind.
    lag_seconds: f64,
    /// Messages dealt with since the server started.
    messages: u64,
    /// Those of them that became cases.
    cases: u64,
    #[schema(required)]
    error: Option<String>,
    partitions: Vec<SourcePartition>,
}

#[derive(Serialize, ToSchema)]
struct SourcePartition {
    topic: String,
    partition: i32,
    /// Every message before this one is booked or has a case.
    offset: i64,
    /// Null until the broker has said where the partition ends.
    #[schema(required)]
    lag: Option<u64>,
}

/// List the Kafka sources, with the state, offsets, lag and last error of each.
#[utoipa::path(
    get,
    path = "/v1/sources",
    tag = "sources",
    responses((status = 200, description = "Every source, by name", body = Sources))
)]
pub(super) async fn list_sources<B: Backend>(State(context): State<Context<B>>) -> Response {
    let partition = |progress: Progress| SourcePartition {
        lag: progress.lag(),
        topic: progress.partition.topic,
        partition: progress.partition.number,
        offset: progress.offset,
    };
    let sources = context.service.sources().iter().map(|source| {
        let status = source.status();
        let (lag, lag_time) = status.lag();
        Source {
            name: source.name(),
            group: source.group(),
            state: status.phase.name(),
            lag,
            lag_seconds: lag_time.as_secs_f64(),
            messages: status.messages,
            cases: status.troubles,
            error: status.error,
            partitions: status.partitions.into_iter().map(partition).collect(),
        }
    });
    body::json(&Sources { sources: sources.collect() })
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct Replay {
    /// All of the source's topics by default.
    topic: Option<String>,
    /// All partitions by default.
    partition: Option<i32>,
    /// The first offset to read again.
    offset: u64,
}

#[derive(Serialize, ToSchema)]
struct Replaying {
    /// How many partitions were put back.
    partitions: usize,
}

/// Read a source's topics again. Nothing is booked twice, and messages that have cases are left alone.
#[utoipa::path(
    post,
    path = "/v1/sources/{name}/replay",
    tag = "sources",
    params(("name" = String, Path)),
    request_body = Replay,
    responses(
        (status = 200, description = "The offsets have been put back", body = Replaying),
        (status = 409, description = "It is not running, or has not read that far", body = Error),
    )
)]
pub(super) async fn replay_source<B: Backend>(
    State(context): State<Context<B>>,
    Extension(grant): Extension<Grant>,
    Name(name): Name,
    body: Received,
) -> Result<Response, Error> {
    let replay: Replay = if body.bytes().is_empty() { Replay::default() } else { body.json()? };
    let Replay { topic, partition, offset } = replay;
    let unknown = || Error::not_found("unknown_source", format!("there is no source {name:?}"));
    let source = context.service.sources().get(&name).cloned().ok_or_else(unknown)?;
    let replay = kafka::Replay { topic, partition, offset };
    let partitions = context.blocking(move |_| source.replay(replay)).await?;
    tracing::info!(source = name, by = &**grant.name(), partitions, offset, "replaying");
    Ok(body::json(&Replaying { partitions }))
}

impl From<ReplayError> for Error {
    fn from(error: ReplayError) -> Self {
        let (status, code) = match error {
            ReplayError::NotRunning => (StatusCode::CONFLICT, "not_running"),
            ReplayError::NothingToReplay => (StatusCode::CONFLICT, "nothing_to_replay"),
            ReplayError::Destination(_) => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
        };
        Self::new(status, code, error.to_string())
    }
}
