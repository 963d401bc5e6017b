//! What nodes say about themselves and each other.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use engine::{CLOCK_GAP_MAX, Head, Versions};
use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use model::{Sequence, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::link::within;
use crate::types::{Incarnation, Member};
use crate::{Node, NodeId, Peer, Route};

/// A node that is installing a ledger cannot give its head until it has finished.
const HEAD_TIME_MAX: Duration = Duration::from_millis(500);
const ANSWER_TIME_MAX: Duration = Duration::from_millis(1500);

/// A node's own account of itself. It travels as JSON, so that a later release may add to it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Description {
    pub node: NodeId,
    pub incarnation: Incarnation,
    /// The `members` of its configuration.
    pub listed: BTreeMap<NodeId, String>,
    pub is_member: bool,
    pub lacks_room: bool,
    /// Why it takes no part in the cluster.
    pub aside: Option<String>,
    release: String,
    pub versions: Versions,
    /// The version in force in its ledger.
    version: u16,
    /// Its system clock, and what it takes the booking time to be.
    clock: Timestamp,
    time: Time,
    sequence: Sequence,
    head: Option<Head>,
    files: usize,
    admin_token: Option<blake3::Hash>,
}

impl Description {
    pub fn has_events(&self) -> bool {
        self.sequence.0 > 0
    }
}

/// The cluster as one node sees it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Cluster)]
pub struct Status {
    /// The node that says so.
    pub node: u64,
    pub leader: Option<u64>,
    pub term: u64,
    /// The version in force. It rises by itself once every node speaks a later one.
    pub version: u16,
    /// Why there is no leader.
    pub problem: Option<String>,
    pub nodes: Vec<NodeStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct NodeStatus {
    pub node: u64,
    pub address: String,
    pub role: Role,
    pub release: Option<String>,
    /// The oldest and the newest version that its release speaks.
    pub versions: Option<[u16; 2]>,
    /// Its last event.
    pub sequence: Option<u64>,
    /// `SEQUENCE:HASH`. Nodes at one sequence have the same.
    pub head: Option<String>,
    pub files: Option<usize>,
    /// What needs a person.
    pub problem: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = NodeRole)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Leader,
    Follower,
    /// It is catching up, and has no vote yet.
    Learner,
}

/// Another member, as the leader knows it without asking.
pub struct Follower {
    pub node: NodeId,
    /// Entries of the log.
    pub lacking: u64,
    pub answers: bool,
}

impl Peer {
    pub(crate) async fn describe(&self) -> io::Result<Description> {
        Ok(within(ANSWER_TIME_MAX, self.greet(None)).await?.1)
    }
}

impl Node {
    pub(crate) async fn describe(&self) -> Description {
        let (replica, identity) = (&self.0.machine.replica, self.0.log.identity());
        let (standing, is_member) =
            (replica.standing(), self.0.machine.position().applied.is_some());
        // No thread waits for the view, or each call during an installation would take another.
        let head = async {
            let view = replica.view().await.ok()?;
            tokio::task::spawn_blocking(move || Head::of(&view)).await.ok()?.ok()
        };
        let head = tokio::time::timeout(HEAD_TIME_MAX, head).await.ok().flatten();
        let admin_token = is_member.then(|| self.0.admin_token.get().ok()).flatten();
        Description {
            node: identity.node,
            incarnation: identity.incarnation,
            listed: self.0.config.members.clone(),
            is_member,
            lacks_room: standing.lacks_room,
            aside: self.0.aside.get().cloned(),
            release: env!("CARGO_PKG_VERSION").into(),
            versions: Versions::own(),
            version: standing.version,
            clock: Timestamp::now(),
            time: standing.time(),
            sequence: head.map_or(standing.sequence, |head| head.sequence),
            head,
            files: self.0.files.count(),
            admin_token: admin_token.map(|token| blake3::hash(token.as_bytes())),
        }
    }

    /// Asks every member how it stands.
    pub async fn status(&self) -> Status {
        let (leader, problem) = match &*self.0.route.borrow() {
            Route::Here(_) => (Some(self.id()), None),
            Route::There(leader) => (Some(leader.id), None),
            Route::Nowhere(why) => (None, Some(why.to_string())),
        };
        let (membership, own) = (self.membership(), self.describe().await);
        let ask = async |(&id, member): (&NodeId, &Member)| match id == self.id() {
            true => Ok(own.clone()),
            false => self.peer(id, member).describe().await,
        };
        let answers = join_all(membership.nodes().map(ask)).await;
        let members = || answers.iter().flatten().filter(|it| it.is_member);
        let version = members().map(|it| it.version).max().unwrap_or(own.version);
        let time = members().find(|it| Some(it.node) == leader).map(|it| it.time);
        let one = |((&id, member), answer): ((&NodeId, &Member), &io::Result<Description>)| {
            let role = match membership.voter_ids().any(|voter| voter == id) {
                true if leader == Some(id) => Role::Leader,
                true => Role::Follower,
                false => Role::Learner,
            };
            let answer = answer.as_ref();
            NodeStatus {
                node: id,
                address: member.address.clone(),
                role,
                release: answer.ok().map(|it| it.release.clone()),
                versions: answer.ok().map(|it| [it.versions.oldest, it.versions.newest]),
                sequence: answer.ok().map(|it| it.sequence.0),
                head: answer.ok().and_then(|it| Some(it.head?.to_string())),
                files: answer.ok().map(|it| it.files),
                problem: match answer {
                    Ok(it) => problem_of(it, &own, version).or_else(|| clock_problem(it, time?)),
                    Err(error) => Some(error.to_string()),
                },
            }
        };
        let nodes = membership.nodes().zip(&answers).map(one).collect();
        let term = self.metrics().map_or(0, |metrics| metrics.current_term);
        Status { node: self.id(), leader, term, version, problem, nodes }
    }

    /// There are none unless this node leads.
    pub fn followers(&self) -> Vec<Follower> {
        let Some(metrics) = self.metrics() else { return Vec::new() };
        let (next, troubles) = (metrics.last_log_index.map_or(0, |last| last + 1), self.troubles());
        let others = metrics.replication.iter().flatten().filter(|(id, _)| **id != self.id());
        let lacking = |has: &Option<crate::types::LogId>| {
            next.saturating_sub(has.map_or(0, |it| it.index + 1))
        };
        let follower = |(&node, has)| Follower {
            node,
            lacking: lacking(has),
            answers: !troubles.contains_key(&node),
        };
        others.map(follower).collect()
    }
}

fn problem_of(other: &Description, own: &Description, version: u16) -> Option<String> {
    if let Err(why) = other.versions.check(version) {
        return Some(why.to_string());
    }
    let heads = other.head.zip(own.head).filter(|_| other.is_member);
    let problem = if heads.is_some_and(|(it, own)| it.sequence == own.sequence && it != own) {
        "its ledger differs from this node's"
    } else if let Some(why) = &other.aside {
        why
    } else if other.lacks_room {
        "its disk is full"
    } else if other.admin_token.zip(own.admin_token).is_some_and(|(theirs, ours)| theirs != ours) {
        "its admin token differs from this node's"
    } else {
        return None;
    };
    Some(problem.into())
}

fn clock_problem(other: &Description, booking: Time) -> Option<String> {
    let gap = other.clock.duration_since(booking.to_timestamp());
    let way = if gap.is_negative() { "behind" } else { "ahead of" };
    let whole = SignedDuration::from_secs(gap.as_secs().abs());
    (gap.unsigned_abs() > CLOCK_GAP_MAX)
        .then(|| format!("its clock is {whole:#} {way} booking time"))
}
