//! The cluster's state, its members and its leader.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use cluster::{ChangeError, Node, NodeId};
use serde::Deserialize;
use utoipa::ToSchema;

use super::body::{self, Received};
use super::error::Error;
use super::extract::Name;
use crate::Context;

fn node(context: &Context) -> Result<&Node, Error> {
    let alone = || "this server stands alone: its configuration has no [cluster]".into();
    context.node.as_ref().ok_or_else(|| Error::not_found("no_cluster", alone()))
}

/// Read who leads, and how each node stands. With the admin token, any node answers without a leader.
#[utoipa::path(
    get,
    path = "/v1/cluster",
    tag = "cluster",
    responses(
        (status = 200, description = "The cluster", body = cluster::Status),
        (status = 404, description = "The server stands alone", body = Error),
    )
)]
pub(super) async fn cluster_status(State(context): State<Context>) -> Result<Response, Error> {
    Ok(body::json(&node(&context)?.status().await))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewNode {
    node: u64,
    /// The host and port on which it listens for other nodes.
    address: String,
    /// The node that leaves once this one has caught up.
    replaces: Option<u64>,
}

/// Add a node that is running on an empty folder. It gets its vote once it has caught up.
#[utoipa::path(
    post,
    path = "/v1/cluster/nodes",
    tag = "cluster",
    request_body = NewNode,
    responses(
        (status = 200, description = "The cluster, with the node in it", body = cluster::Status),
        (status = 404, description = "There is no such node to replace, or no cluster", body = Error),
        (status = 409, description = "The node cannot be added", body = Error),
    )
)]
pub(super) async fn add_node(
    State(context): State<Context>,
    body: Received,
) -> Result<Response, Error> {
    let NewNode { node: id, address, replaces } = body.json()?;
    node(&context)?.add(id, address, replaces).await?;
    cluster_status(State(context)).await
}

/// Remove a node.
#[utoipa::path(
    delete,
    path = "/v1/cluster/nodes/{node}",
    tag = "cluster",
    params(("node" = u64, Path)),
    responses(
        (status = 200, description = "The cluster without it", body = cluster::Status),
        (status = 409, description = "Too few nodes would remain", body = Error),
    )
)]
pub(super) async fn remove_node(
    State(context): State<Context>,
    Name(name): Name,
) -> Result<Response, Error> {
    let id: NodeId =
        name.parse().map_err(|_| Error::parameter(format!("{name:?} is not a node's number")))?;
    node(&context)?.remove(id).await?;
    cluster_status(State(context)).await
}

#[derive(Deserialize, serde::Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Leader {
    /// Without it, the lead goes to the other node that is furthest ahead.
    node: Option<u64>,
}

/// Hand over the lead, after answering every call that has been accepted.
#[utoipa::path(
    post,
    path = "/v1/cluster/leader",
    tag = "cluster",
    request_body = Leader,
    responses(
        (status = 200, description = "The new leader", body = Leader),
        (status = 404, description = "There is no such node, or no cluster", body = Error),
        (status = 409, description = "No such node is ready to lead", body = Error),
    )
)]
pub(super) async fn hand_over(
    State(context): State<Context>,
    body: Received,
) -> Result<Response, Error> {
    let Leader { node: to } = body.json()?;
    Ok(body::json(&Leader { node: Some(node(&context)?.hand_over(to).await?) }))
}

impl From<ChangeError> for Error {
    fn from(error: ChangeError) -> Self {
        let (status, code) = match error {
            ChangeError::Refused(_) => (StatusCode::CONFLICT, "change_refused"),
            ChangeError::Unknown(_) => (StatusCode::NOT_FOUND, "unknown_node"),
            ChangeError::Unfinished(_) => (StatusCode::SERVICE_UNAVAILABLE, "change_unfinished"),
        };
        Self::new(status, code, error.to_string())
    }
}
