//! The ledger as Raft's state machine.

use std::io;
use std::sync::{Arc, Mutex};

use engine::replica::Replica;
use futures_util::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::{SnapshotMetaOf, SnapshotOf, StoredMembershipOf};
use openraft::{RaftSnapshotBuilder, Snapshot, SnapshotMeta};

use crate::snapshot::Content;
use crate::types::{LogId, Position, Types};

/// Clones share the ledger.
#[derive(Clone)]
pub(crate) struct StateMachine {
    pub replica: Replica,
    position: Arc<Mutex<Position>>,
}

impl StateMachine {
    pub fn new(replica: Replica, position: Position) -> Self {
        Self { replica, position: Arc::new(Mutex::new(position)) }
    }

    pub fn position(&self) -> Position {
        self.position.lock().expect("it is only copied").clone()
    }

    pub fn move_to(&self, position: Position) {
        *self.position.lock().expect("it is only copied") = position;
    }

    fn snapshot(&self) -> SnapshotOf<Types, Content> {
        Snapshot { meta: self.position().into(), snapshot: Content::Live(self.replica.clone()) }
    }
}

impl From<Position> for SnapshotMetaOf<Types> {
    fn from(Position { applied, membership }: Position) -> Self {
        SnapshotMeta { last_log_id: applied, last_membership: membership }
    }
}

impl RaftSnapshotBuilder<Types> for StateMachine {
    type SnapshotData = Content;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, Content>> {
        Ok(self.snapshot())
    }
}

impl RaftStateMachine<Types> for StateMachine {
    type SnapshotData = Content;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembershipOf<Types>)> {
        let Position { applied, membership } = self.position();
        Ok((applied, membership))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let (mut position, mut committed, mut responders) = (self.position(), vec![], vec![]);
        while let Some((entry, responder)) = entries.try_next().await? {
            committed.push(position.advance(&entry));
            responders.extend(responder);
        }
        self.replica.apply(committed).await.map_err(io::Error::other)?;
        self.move_to(position);
        responders.into_iter().for_each(|responder| responder.send(()));
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(
        &mut self,
        meta: &SnapshotMetaOf<Types>,
        content: Content,
    ) -> io::Result<()> {
        let position =
            Position { applied: meta.last_log_id, membership: meta.last_membership.clone() };
        let export = content.into_file().await?;
        self.replica.install(position.place(), export).await.map_err(io::Error::other)?;
        self.move_to(position);
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, Content>>> {
        Ok(Some(self.snapshot()).filter(|snapshot| snapshot.meta.last_log_id.is_some()))
    }
}
