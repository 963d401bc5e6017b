//! Raft's calls to another node.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendResult, SnapshotResponse, StreamAppendResult,
    TransferLeaderRequest, TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::type_config::alias::SnapshotOf;
use openraft::{RaftNetworkFactory, RaftNetworkV2};
use serde::de::DeserializeOwned;

use crate::config::NODES_MAX;
use crate::link::{Call, Link};
use crate::snapshot::{self, Content};
use crate::types::{Member, Types, Vote};
use crate::{Node, NodeId, Peer, Purpose};

/// Enough for the entries, heartbeats and votes of the largest cluster.
const IDLE_MAX: usize = 3 * NODES_MAX;

/// Raft makes a new client for each vote that it asks, and ignores an answer that comes after its
/// next attempt. If each had to connect, nodes that are slow to do so would never elect a leader.
#[derive(Clone)]
pub(crate) struct Network {
    own: Node,
    /// Connections that have no call on them, the latest last.
    idle: Arc<Mutex<Vec<(Member, Link)>>>,
}

pub(crate) struct Client {
    network: Network,
    member: Member,
    peer: Peer,
}

impl Network {
    pub fn new(own: Node) -> Self {
        Self { own, idle: Arc::default() }
    }

    pub fn client(&self, id: NodeId, member: &Member) -> Client {
        Client { network: self.clone(), member: member.clone(), peer: self.own.peer(id, member) }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Member, Link)>> {
        self.idle.lock().expect("nothing panics while it holds the connections")
    }

    fn take(&self, member: &Member) -> Option<Link> {
        let mut idle = self.idle();
        let latest = idle.iter().rposition(|(to, _)| to == member)?;
        Some(idle.remove(latest).1)
    }

    fn put_back(&self, member: Member, link: Link) {
        let mut idle = self.idle();
        if idle.len() == IDLE_MAX {
            idle.remove(0);
        }
        idle.push((member, link));
    }
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Client;

    async fn new_client(&mut self, id: NodeId, member: &Member) -> Client {
        self.client(id, member)
    }
}

impl Client {
    async fn exchange<T: DeserializeOwned>(
        &self,
        link: Option<Link>,
        call: &Call,
    ) -> io::Result<T> {
        let mut link = match link {
            Some(link) => link,
            None => self.peer.open(Purpose::Calls).await?,
        };
        link.send(call).await?;
        let answer = link.receive().await?;
        self.network.put_back(self.member.clone(), link);
        Ok(answer)
    }

    pub async fn call<T: DeserializeOwned>(&self, call: Call) -> Result<T, RPCError<Types>> {
        let link = self.network.take(&self.member);
        let was_open = link.is_some();
        let mut answer = self.exchange(link, &call).await;
        if let Some(failure) = answer.as_ref().err().map(io::Error::kind) {
            self.network.idle().retain(|(to, _)| *to != self.member);
            // The peer may have closed a connection that stood idle. Each call can be repeated.
            if was_open && failure != io::ErrorKind::TimedOut {
                answer = self.exchange(None, &call).await;
            }
        }
        self.peer.own.note_contact(self.peer.id, answer.as_ref().err());
        answer.map_err(|error| Unreachable::new(&error).into())
    }
}

impl RaftNetworkV2<Types> for Client {
    type SnapshotData = Content;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        let answer: StreamAppendResult<Types> = self.call(Call::Append(request)).await?;
        Ok(answer.map_err(Into::into))
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.call(Call::Vote(request)).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.call(Call::PreVote(request)).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        self.call(Call::TakeOver(request)).await
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        _: SnapshotOf<Types, Content>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            closed = cancel => Err(closed.into()),
            sent = snapshot::send(&self.peer, vote) => {
                sent.map_err(|error| Unreachable::new(&error).into())
            }
        }
    }
}
