//! What Raft is told about the ledger.

use std::fmt;
use std::sync::Arc;

use engine::replica::{Committed, Place, Ticket};
use openraft::type_config::alias;
use openraft::{EntryPayload, StoredMembership};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub type NodeId = u64;

openraft::declare_raft_types!(pub(crate) Types: D = Record, R = (), Node = Member);

pub(crate) type Raft = openraft::Raft<Types, crate::machine::StateMachine>;
pub(crate) type Entry = alias::EntryOf<Types>;
pub(crate) type LogId = alias::LogIdOf<Types>;
pub(crate) type Vote = alias::VoteOf<Types>;
pub(crate) type Membership = alias::MembershipOf<Types>;
pub(crate) type Metrics = openraft::RaftMetrics<Types>;

/// Tells one data folder from every other that has had the same node's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Incarnation(pub [u8; 16]);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Member {
    pub address: String,
    pub incarnation: Incarnation,
    /// The node that leaves when this one, a learner, has caught up.
    pub replaces: Option<NodeId>,
}

/// One batch.
#[derive(Clone)]
pub(crate) struct Record {
    pub bytes: Arc<Vec<u8>>,
    /// Only in the memory of the node that proposed it.
    pub ticket: Option<Ticket>,
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.bytes)
    }
}

impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self { bytes: Arc::new(<&[u8]>::deserialize(deserializer)?.to_vec()), ticket: None })
    }
}

/// Shows none of the operations, which have no place in a log of messages.
impl fmt::Display for Record {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "a batch of {} bytes", self.bytes.len())
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

pub(crate) fn record_of(entry: &Entry) -> Option<&Record> {
    match &entry.payload {
        EntryPayload::Normal(record) => Some(record),
        _ => None,
    }
}

/// How far a ledger has come in the log. Each of its checkpoints keeps this as its note.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Position {
    pub applied: Option<LogId>,
    pub membership: alias::StoredMembershipOf<Types>,
}

impl Position {
    pub fn from_note(note: &[u8]) -> Option<Self> {
        if note.is_empty() { Some(Self::default()) } else { postcard::from_bytes(note).ok() }
    }

    pub fn place(&self) -> Place {
        Place { index: self.applied.map_or(0, |id| id.index), note: encode(self) }
    }

    /// Moves past `entry`, and gives what the ledger is to apply.
    pub fn advance(&mut self, entry: &Entry) -> Committed {
        self.applied = Some(entry.log_id);
        if let EntryPayload::Membership(membership) = &entry.payload {
            self.membership = StoredMembership::new(self.applied, membership.clone());
        }
        let record = record_of(entry);
        let ticket = record.and_then(|record| record.ticket);
        Committed { place: self.place(), record: record.map(|it| it.bytes.clone()), ticket }
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("the cluster's types always encode")
}
