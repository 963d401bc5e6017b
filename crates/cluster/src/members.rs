//! Adding, replacing and removing nodes, and handing over the lead. Only the leader can.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;
use openraft::{ChangeMembers, ServerState};
use tokio::time::{sleep, timeout};

use crate::ChangeError::{Refused, Unfinished, Unknown};
use crate::config::{NODES_MAX, host_of};
use crate::leading::LOOK_EVERY;
use crate::link::Call;
use crate::status::Description;
use crate::types::{Member, Membership};
use crate::{ChangeError, Node, NodeId, Peer, Route};

const CHANGE_TIME_MAX: Duration = Duration::from_secs(10);

type Change = ChangeMembers<NodeId, Member>;

/// During a change there are two sets of voters, and a majority needs most of each.
pub(crate) fn is_majority(membership: &Membership, nodes: &BTreeSet<NodeId>) -> bool {
    let sets = membership.get_joint_config();
    !sets.is_empty() && sets.iter().all(|voters| 2 * (voters & nodes).len() > voters.len())
}

impl Node {
    /// Makes the node at `address` a learner. It gets its vote, and `replaces` leaves, once it has
    /// caught up. For a member, this changes its address. It can be repeated.
    pub async fn add(
        &self,
        id: NodeId,
        address: String,
        replaces: Option<NodeId>,
    ) -> Result<(), ChangeError> {
        host_of(&address).map_err(Refused)?;
        let membership = self.membership();
        let known = membership.get_node(&id);
        if let Some(old) =
            replaces.filter(|old| known.is_none() && membership.get_node(old).is_none())
        {
            return Err(Unknown(old));
        }
        let found = self.stranger(id, &address).describe().await;
        let found =
            found.map_err(|it| Refused(format!("cannot reach a node at {address}: {it}")))?;
        let is_same = known.is_some_and(|member| member.incarnation == found.incarnation);
        if found.node != id {
            return Err(Refused(format!("the node at {address} has the number {}", found.node)));
        } else if known.is_some() && (!is_same || replaces == Some(id)) {
            return Err(Refused(format!(
                "{id} is a member's number, and a node cannot vote again for a folder that it has \
                 lost; start it under a new number, and let that replace {id}"
            )));
        } else if !is_same && (found.is_member || found.has_events()) {
            return Err(Refused(format!("node {id} has a ledger; start it on an empty folder")));
        } else if known.is_none() && replaces.is_none() && membership.nodes().count() >= NODES_MAX {
            return Err(Refused(format!("a cluster has at most {NODES_MAX} nodes")));
        }
        let speaks = found.versions.check(self.0.machine.replica.standing().version);
        speaks.map_err(|why| Refused(format!("node {id} cannot join: {why}")))?;
        let member = Member { address, incarnation: found.incarnation, replaces };
        tracing::info!(node = id, address = member.address, replaces, "adding a node");
        self.change(Change::SetNodes(BTreeMap::from([(id, member)]))).await?;
        // A node that votes already will never catch up as a learner.
        let has_vote = membership.voter_ids().any(|voter| voter == id);
        match replaces.filter(|old| has_vote && membership.get_node(old).is_some()) {
            Some(old) => self.remove(old).await,
            None => Ok(()),
        }
    }

    pub async fn remove(&self, id: NodeId) -> Result<(), ChangeError> {
        let membership = self.membership();
        membership.get_node(&id).ok_or(Unknown(id))?;
        let mut voters: BTreeSet<_> = membership.voter_ids().collect();
        if !voters.remove(&id) {
            return self.change(Change::RemoveNodes([id].into())).await;
        }
        self.set_voters(voters).await
    }

    /// Voters that are not among `voters` leave the cluster.
    pub(crate) async fn set_voters(&self, voters: BTreeSet<NodeId>) -> Result<(), ChangeError> {
        // A file that only those who leave have would go with them.
        let membership = self.membership();
        let gather = async |id: &NodeId| match membership.get_node(id) {
            _ if *id == self.id() => self.gather_files().await,
            Some(it) => self.peer(*id, it).begin(&Call::GatherFiles).await?.receive_outcome().await,
            None => Err(io::Error::other("it has been removed")),
        };
        let outcomes: BTreeMap<_, _> =
            voters.iter().zip(join_all(voters.iter().map(gather)).await).collect();
        let is_new = |id: NodeId| membership.voter_ids().all(|voter| voter != id);
        let failed: Vec<_> =
            outcomes.iter().filter_map(|(id, it)| Some((**id, it.as_ref().err()?))).collect();
        if voters.is_empty() {
            return Err(Refused("a cluster cannot lose its last node".into()));
        } else if 2 * failed.len() >= voters.len() || failed.iter().any(|(id, _)| is_new(*id)) {
            let why: Vec<_> =
                failed.iter().map(|(id, error)| format!("node {id}: {error}")).collect();
            return Err(Refused(format!(
                "too few of the nodes that would remain are ready ({})",
                why.join("; ")
            )));
        }
        if self.membership() != membership {
            return Err(Refused("the members changed meanwhile; try again".into()));
        }
        tracing::info!(?voters, "changing the voters");
        self.change(Change::ReplaceAllVoters(voters)).await
    }

    pub(crate) async fn change(&self, change: Change) -> Result<(), ChangeError> {
        let raft = self.raft().await;
        match timeout(CHANGE_TIME_MAX, raft.change_membership(change, false)).await {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(error)) => Err(Unfinished(error.to_string())),
            Err(_) => Err(Unfinished("no majority has taken the change yet".into())),
        }
    }

    /// Passes the lead to `to`, or to the voter that is furthest ahead, and says who has it now.
    pub async fn hand_over(&self, to: Option<NodeId>) -> Result<NodeId, ChangeError> {
        // It must run to its end even if the caller leaves, or this node would never lead again.
        let node = self.clone();
        let handing = self.0.runtime.spawn(async move {
            let _turn = node.0.handing_over.lock().await;
            let to = node.successor(to).await?;
            if to == node.id() {
                return Ok(to);
            }
            let done = timeout(CHANGE_TIME_MAX, node.step_aside_for(to)).await;
            node.0.is_stepping_aside.store(false, Relaxed);
            match done {
                Ok(Some(leader)) if leader == to => Ok(to),
                _ => Err(Unfinished(format!("node {to} has not taken the lead"))),
            }
        });
        handing.await.unwrap_or_else(|_| Err(Unfinished("this node is stopping".into())))
    }

    async fn successor(&self, wanted: Option<NodeId>) -> Result<NodeId, ChangeError> {
        let metrics = self.metrics().filter(|metrics| metrics.state == ServerState::Leader);
        let metrics = metrics.ok_or(Refused("this node does not lead".into()))?;
        let membership = metrics.membership_config.membership();
        match wanted {
            Some(id) if id == self.id() => return Ok(id),
            Some(id) if membership.get_node(&id).is_none() => return Err(Unknown(id)),
            _ => {}
        }
        let mut voters: Vec<Peer> = self.peers(membership).collect();
        voters.retain(|it| {
            wanted.is_none_or(|id| id == it.id) && membership.voter_ids().any(|id| id == it.id)
        });
        let has = |peer: &Peer| metrics.replication.as_ref().and_then(|all| *all.get(&peer.id)?);
        voters.sort_by_key(|peer| std::cmp::Reverse(has(peer)));
        let mut why = "no other node has a vote".into();
        for peer in voters {
            why = match peer.describe().await {
                _ if has(&peer) < metrics.purged || has(&peer).is_none() => {
                    format!("node {} is far behind", peer.id)
                }
                Ok(found) if found.lacks_room => format!("the disk of node {} is full", peer.id),
                Ok(Description { aside: Some(why), .. }) => format!("node {}: {why}", peer.id),
                Ok(_) => return Ok(peer.id),
                Err(error) => format!("cannot reach node {}: {error}", peer.id),
            };
        }
        Err(Refused(why))
    }

    /// Answers what has been accepted, then lets `to` stand for election. It gives the next leader.
    async fn step_aside_for(&self, to: NodeId) -> Option<NodeId> {
        let ended = self.0.reign_ended.notified();
        self.0.is_stepping_aside.store(true, Relaxed);
        if matches!(*self.0.route.borrow(), Route::Here(_)) {
            ended.await;
        }
        tracing::info!(to, "handing over the lead");
        let term = self.metrics()?.current_term;
        self.raft().await.trigger().transfer_leader(to).await.ok()?;
        loop {
            let metrics = self.metrics()?;
            if metrics.current_term > term && metrics.current_leader.is_some() {
                return metrics.current_leader;
            }
            sleep(LOOK_EVERY / 4).await;
        }
    }
}
