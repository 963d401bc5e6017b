//! How nodes that have never been in a cluster become one.
//!
//! A node founds a cluster only once every one of its `members` has said that it is in none. So a
//! wiped node never starts a second cluster beside its old one, even while it cannot reach that.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use openraft::StoredMembership;

use crate::status::Description;
use crate::types::{LogId, Member, Membership, Position};
use crate::{ClusterError, Node, NodeId};

const ASK_EVERY: Duration = Duration::from_millis(200);

enum Step {
    Found(BTreeMap<NodeId, Member>),
    Join,
    Wait(String),
}

/// Returns once Raft can start: this node has founded a cluster, or there is one for it to join.
pub(crate) async fn form(own: &Node) -> Result<(), ClusterError> {
    if own.0.machine.position().applied.is_some() {
        return Ok(());
    }
    if own.0.machine.replica.is_paused() {
        return Err(ClusterError::Paused);
    }
    loop {
        let step = tokio::select! {
            () = own.0.invited.notified() => Step::Join,
            step = look(own) => step?,
        };
        match step {
            Step::Found(members) => return found(own, members).await,
            Step::Join => return Ok(()),
            Step::Wait(why) => own.route_nowhere(&format!("the cluster has not formed yet: {why}")),
        }
        tokio::time::sleep(ASK_EVERY).await;
    }
}

async fn look(own: &Node) -> Result<Step, ClusterError> {
    let listed = &own.0.config.members;
    let ask = async |(&id, address): (&NodeId, &String)| match id == own.id() {
        true => (id, Ok(own.describe().await)),
        false => (id, own.stranger(id, address).describe().await),
    };
    let answers = join_all(listed.iter().map(ask)).await;
    let others =
        || answers.iter().filter_map(|(id, it)| it.as_ref().ok().filter(|_| *id != own.id()));
    let has_events = own.0.machine.replica.standing().sequence.0 > 0;
    if let Some(other) = others().find(|it| has_events && (it.is_member || it.has_events())) {
        return Err(ClusterError::TwoLedgers(other.node));
    }
    if others().any(|other| other.is_member) {
        return Ok(Step::Join);
    }
    let mut all: Vec<Description> = Vec::new();
    for (id, answer) in answers {
        let problem = match answer {
            Err(error) => error.to_string(),
            Ok(other) if other.node != id => format!("it calls itself node {}", other.node),
            Ok(other) if other.listed != *listed => "its `members` are not the same".into(),
            Ok(other) => {
                all.push(other);
                continue;
            }
        };
        return Ok(Step::Wait(format!("waiting for node {id} at {}: {problem}", listed[&id])));
    }
    let founder = all.iter().find(|it| it.has_events()).unwrap_or(&all[0]).node;
    if founder != own.id() {
        return Ok(Step::Wait(format!("waiting for node {founder} to found it")));
    }
    let member = |it: &Description| {
        let address = listed[&it.node].clone();
        (it.node, Member { address, incarnation: it.incarnation, replaces: None })
    };
    Ok(Step::Found(all.iter().map(member).collect()))
}

/// One checkpoint makes the ledger entry 0 of a log. The others can acknowledge no later entry
/// before they have been sent the ledger, so the first reply already has a majority behind it.
async fn found(own: &Node, members: BTreeMap<NodeId, Member>) -> Result<(), ClusterError> {
    own.0.admin_token.get()?;
    tracing::info!(nodes = members.len(), "founding the cluster");
    let applied = Some(LogId::new(openraft::vote::RaftLeaderId::new(0, 0), 0));
    let membership = StoredMembership::new(applied, Membership::from(members));
    let position = Position { applied, membership };
    own.0.machine.replica.checkpoint(position.place()).await?;
    own.0.machine.move_to(position);
    Ok(())
}
