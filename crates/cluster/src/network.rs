//! Raft's calls to another node.

use std::io;

use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendResult, SnapshotResponse, StreamAppendResult,
    TransferLeaderRequest, TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::type_config::alias::SnapshotOf;
use openraft::{RaftNetworkFactory, RaftNetworkV2};
use serde::de::DeserializeOwned;

use crate::link::{Call, Link};
use crate::snapshot::{self, Content};
use crate::types::{Member, Types, Vote};
use crate::{Node, NodeId, Peer, Purpose};

pub(crate) struct Network(pub Node);

pub(crate) struct Client {
    peer: Peer,
    /// Put back only after a whole answer, since Raft may drop a call at any point.
    link: Option<Link>,
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Client;

    async fn new_client(&mut self, id: NodeId, member: &Member) -> Client {
        Client { peer: self.0.peer(id, member), link: None }
    }
}

impl Client {
    async fn exchange<T: DeserializeOwned>(&mut self, call: &Call) -> io::Result<T> {
        let mut link = match self.link.take() {
            Some(link) => link,
            None => self.peer.open(Purpose::Calls).await?,
        };
        link.send(call).await?;
        let answer = link.receive().await?;
        self.link = Some(link);
        Ok(answer)
    }

    async fn call<T: DeserializeOwned>(&mut self, call: Call) -> Result<T, RPCError<Types>> {
        let was_open = self.link.is_some();
        let mut answer = self.exchange(&call).await;
        // The peer may have closed a connection that stood idle. Each call can be repeated.
        if was_open && answer.as_ref().is_err_and(|it| it.kind() != io::ErrorKind::TimedOut) {
            answer = self.exchange(&call).await;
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
