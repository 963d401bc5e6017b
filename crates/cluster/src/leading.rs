//! Where calls go, and leading while Raft says so.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use engine::Engine;
use engine::replica::{Proposal, Proposer, Reign, Ticket};
use openraft::impls::ProgressResponder;
use openraft::type_config::alias::SerdeInstantOf;
use openraft::{Instant, ReadPolicy, ServerState};
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};

use crate::members::is_majority;
use crate::network::Network;
use crate::types::{Metrics, Raft, Record, Types, Vote};
use crate::{Node, Peer, clocks, upgrade};

pub(crate) const LOOK_EVERY: Duration = Duration::from_millis(20);
/// A call that has waited this long is told that its outcome is unknown.
pub(crate) const CALL_TIME_MAX: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub enum Route {
    /// This node leads. The engine stops when it no longer does.
    Here(Engine),
    There(Peer),
    /// Why no leader is known.
    Nowhere(Arc<str>),
}

impl Node {
    pub(crate) fn route_nowhere(&self, why: &str) {
        if !matches!(&*self.0.route.borrow(), Route::Nowhere(before) if **before == *why) {
            tracing::warn!("{why}");
            self.0.route.send_replace(Route::Nowhere(why.into()));
        }
    }

    fn route_there(&self, leader: Peer) {
        let is_same = |it: &Peer| (it.id, &it.address) == (leader.id, &leader.address);
        if !matches!(&*self.0.route.borrow(), Route::There(before) if is_same(before)) {
            tracing::info!(leader = leader.id, "following");
            self.0.route.send_replace(Route::There(leader));
        }
    }

    /// Whether `contact` was within this many election timeouts.
    fn is_recent(&self, contact: Option<SerdeInstantOf<Types>>, timeouts: u32) -> bool {
        contact.is_some_and(|it| it.elapsed() < timeouts * self.0.config.election_timeout)
    }

    fn may_lead(&self, metrics: &Metrics, timeouts: u32) -> bool {
        // The only voter hears from nobody, and needs to hear from nobody.
        let is_alone = || is_majority(metrics.membership_config.membership(), &[self.id()].into());
        metrics.state == ServerState::Leader
            && (self.is_recent(metrics.last_quorum_acked, timeouts) || is_alone())
    }

    fn is_stepping_aside(&self) -> bool {
        self.0.is_stepping_aside.load(Relaxed)
    }
}

pub(crate) async fn keep_route(own: &Node, raft: &Raft, network: &Network) -> Infallible {
    loop {
        let metrics = own.metrics().expect("Raft has started");
        let membership = metrics.membership_config.membership();
        let leader =
            metrics.current_leader.filter(|_| own.is_recent(metrics.last_leader_contact, 2));
        if own.may_lead(&metrics, 1) && !own.is_stepping_aside() {
            reign(own, raft, network, metrics.vote).await;
        } else if let Some((id, member)) =
            leader.and_then(|id| Some((id, membership.get_node(&id)?)))
        {
            own.route_there(own.peer(id, member));
        } else if leader.is_some() {
            own.route_nowhere("this node is being sent the ledger");
        } else if own.0.machine.position().applied.is_none() {
            own.route_nowhere(
                "this node waits for the cluster to take it in; if the cluster formed without it, or \
                 it has lost its folder, use `tallyhold cluster add` or `replace` on a member",
            );
        } else if metrics.last_applied.is_some() && membership.get_node(&own.id()).is_none() {
            own.route_nowhere("this node is not a member of the cluster");
        } else if !own.is_stepping_aside() {
            own.route_nowhere("this node knows of no leader that a majority follows");
        }
        sleep(LOOK_EVERY).await;
    }
}

/// Ends a reign however its future ends.
struct Crown(Reign);

impl Drop for Crown {
    fn drop(&mut self) {
        self.0.end();
    }
}

async fn reign(own: &Node, raft: &Raft, network: &Network, vote: Vote) {
    let still_leads = || own.metrics().is_some_and(|it| it.vote == vote && own.may_lead(&it, 2));
    let deposed = async || {
        while still_leads() {
            sleep(LOOK_EVERY).await;
        }
    };
    // Once this entry is applied, so is all that any earlier reign may have acknowledged or sent.
    let begin = async {
        raft.write_blank().await.ok().filter(|it| it.log_id.leader_id == vote.leader_id)?;
        own.0.machine.replica.lead(clocks::agree(own, network).await).await.ok()
    };
    let begun = tokio::select! {
        () = deposed() => None,
        begun = begin => begun,
    };
    let Some((engine, proposer)) = begun else { return };
    let (crown, node, raft) = (Crown(proposer.reign()), own.clone(), raft.clone());
    let proposing = tokio::task::spawn_blocking(move || propose(proposer, &node, &raft, vote));
    tracing::info!(term = vote.leader_id.term, "leading");
    own.0.route.send_replace(Route::Here(engine.clone()));

    let is_stuck = || crown.0.longest_wait() > Some(CALL_TIME_MAX);
    let lasting = async {
        while still_leads() && !is_stuck() && !proposing.is_finished() && !own.is_stepping_aside() {
            sleep(LOOK_EVERY).await;
        }
    };
    tokio::select! {
        () = lasting => {}
        never = upgrade::raise_version(own, &crown.0) => match never {},
    }
    if own.is_stepping_aside() {
        own.0.route.send_replace(Route::Nowhere("the lead is being handed over".into()));
        // Calls that have just been routed here get their turn, and all get their answers.
        sleep(2 * LOOK_EVERY).await;
        drop(engine.close());
        while still_leads()
            && !is_stuck()
            && !(proposing.is_finished() && crown.0.longest_wait().is_none())
        {
            sleep(LOOK_EVERY / 10).await;
        }
    } else {
        own.route_nowhere("this node has stopped leading");
    }
    drop(crown);
    // The next reign's first entry must come after this one's last.
    drop(proposing.await);
    own.0.reign_ended.notify_waiters();
}

fn propose(proposer: Proposer, own: &Node, raft: &Raft, vote: Vote) {
    let (runtime, reign) = (Handle::current(), proposer.reign());
    for proposal in proposer {
        match proposal {
            Proposal::Batch(ticket, bytes) => {
                let placed =
                    async { timeout(CALL_TIME_MAX, place(own, raft, vote, ticket, bytes)).await };
                if runtime.block_on(placed) != Ok(true) {
                    return reign.end();
                }
            }
            Proposal::Confirmation(ticket) => {
                let (raft, reign) = (raft.clone(), reign.clone());
                runtime.spawn(async move {
                    // The ledger already has whatever was acknowledged, so nothing is left to await.
                    match raft.get_read_linearizer(ReadPolicy::ReadIndex).await {
                        Ok(it) if *it.read_log_id().committed_leader_id() == vote.leader_id => {
                            reign.confirm(ticket)
                        }
                        _ => reign.end(),
                    }
                });
            }
        }
    }
}

/// Whether the batch is in this node's log. Raft turns one away while it doubts its majority, and
/// may take the next; waiting here keeps a connection's later commands from passing earlier ones.
async fn place(own: &Node, raft: &Raft, vote: Vote, ticket: Ticket, bytes: Vec<u8>) -> bool {
    let (record, mut appended) =
        (Record { bytes: bytes.into(), ticket: Some(ticket) }, own.0.log.appended());
    let (responder, outcome) = ProgressResponder::complete_only();
    if raft.write(record).with_leader(vote.leader_id).responder(responder).await.is_err() {
        return false;
    }
    tokio::select! {
        biased;
        found = appended.wait_for(|last| *last >= ticket) => found.is_ok(),
        outcome = outcome => matches!(outcome, Ok(Ok(_))),
    }
}
