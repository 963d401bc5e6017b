//! What a node does unasked: it trims the log, fetches files, and as leader tends the membership.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use openraft::ServerState;

use crate::types::{Metrics, Raft};
use crate::{ChangeError, Node};

const TRIM_EVERY: Duration = Duration::from_millis(250);
const TEND_EVERY: Duration = Duration::from_millis(500);
const GATHER_EVERY: Duration = Duration::from_secs(5);
/// For a member that is behind, the leader keeps this many times the usual amount of log.
const LAGGARD_FACTOR: u64 = 8;

pub(crate) async fn run(own: &Node, raft: &Raft) -> Infallible {
    let trimming = async {
        loop {
            tokio::time::sleep(TRIM_EVERY).await;
            trim(own, raft).await;
        }
    };
    let tending = async {
        let mut before = None;
        loop {
            tokio::time::sleep(TEND_EVERY).await;
            let now = own.metrics().filter(|metrics| metrics.state == ServerState::Leader);
            if let Some((now, before)) = now.as_ref().zip(before.as_ref())
                && let Err(error) = tend(own, now, before).await
            {
                tracing::debug!(%error, "the cluster will be tended again");
            }
            before = now;
        }
    };
    let gathering = async {
        loop {
            // Whoever cannot be reached is reported where that is first noticed.
            drop(own.gather_files().await);
            tokio::time::sleep(GATHER_EVERY).await;
        }
    };
    tokio::select! {
        never = trimming => never,
        never = tending => never,
        never = gathering => never,
    }
}

async fn trim(own: &Node, raft: &Raft) {
    let Some(metrics) = own.metrics() else { return };
    let spare = |factor| own.0.log.last_spare(factor * own.0.kept_log_bytes);
    let mut through = spare(1);
    if let Some(slowest) = metrics.replication.iter().flat_map(|all| all.values()).min() {
        through = through.min(slowest.map(|id| id.index).max(spare(LAGGARD_FACTOR)));
    }
    // Raft takes any applied entry for safe to drop, but a restart goes back to the last checkpoint.
    let through = through.min(own.0.machine.replica.standing().durable);
    if let Some(through) = through.filter(|&it| Some(it) > metrics.purged.map(|id| id.index)) {
        // These fail only once Raft has stopped, which the node notices by itself.
        if metrics.snapshot.is_none_or(|id| id.index < through) {
            drop(raft.trigger().snapshot().await);
        }
        drop(raft.trigger().purge_log(through).await);
        for (node, has) in metrics.replication.iter().flatten() {
            if *has >= metrics.purged && has.map(|id| id.index) < Some(through) {
                tracing::warn!(
                    node,
                    "the log no longer reaches back to a node, which will be sent the ledger"
                );
            }
        }
    }
}

async fn tend(own: &Node, now: &Metrics, before: &Metrics) -> Result<(), ChangeError> {
    // If every voter's disk is full, the way out is to give a new node its vote.
    if own.0.machine.replica.standing().lacks_room && own.hand_over(None).await.is_ok() {
        return Ok(());
    }
    let membership = now.membership_config.membership();
    // The leader that began this change did not live to finish it.
    if let [_, .., last] = &membership.get_joint_config()[..] {
        return own.change(openraft::ChangeMembers::ReplaceAllVoters(last.clone())).await;
    }
    let has = |id| now.replication.as_ref().and_then(|all| *all.get(id)?).map(|it| it.index);
    let is_learner = |id| membership.voter_ids().all(|voter| voter != id);
    let mut nodes = membership.nodes();
    let Some((&id, member)) =
        nodes.find(|(id, _)| is_learner(**id) && has(id) >= before.last_log_index)
    else {
        return Ok(());
    };
    let mut voters: BTreeSet<_> = membership.voter_ids().collect();
    voters.retain(|voter| Some(*voter) != member.replaces);
    voters.insert(id);
    own.set_voters(voters).await
}
