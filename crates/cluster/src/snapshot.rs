//! Bringing a node up to date that is further behind than the log reaches.
//!
//! The node says which event it has last, and the leader streams an export of the rest while it goes
//! on booking. The export is kept in a file until it is whole, since Raft takes a failed
//! installation for a broken disk.

use std::fs::File;
use std::io::{self, Seek};
use std::time::Duration;

use engine::replica::Replica;
use engine::{BackupError, ExportKind};
use model::Sequence;
use openraft::Snapshot;
use openraft::raft::SnapshotResponse;
use serde::{Deserialize, Serialize};
use tokio::sync::MutexGuard;

use crate::link::{self, Call, Link};
use crate::types::{Position, Types, Vote};
use crate::{Node, Peer, log};

/// Each attempt copies the ledger's state, so one that keeps failing must not spin.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);

pub(crate) enum Content {
    /// A ledger in this process.
    Live(Replica),
    Export(File),
}

impl Content {
    pub async fn into_file(self) -> io::Result<File> {
        let mut file = match self {
            Self::Export(file) => file,
            Self::Live(replica) => {
                let (export, _) = replica.export().await.map_err(io::Error::other)?;
                let file = tempfile::tempfile()?;
                export.write(Sequence(0), &file).map_err(io::Error::other)?;
                file
            }
        };
        file.rewind().map(|()| file)
    }
}

#[derive(Serialize, Deserialize)]
struct Label {
    vote: Vote,
    position: Position,
    kind: ExportKind,
    /// It is kept beside the ledger, and must work whichever node leads.
    admin_token: String,
}

pub(crate) async fn send(peer: &Peer, vote: Vote) -> io::Result<SnapshotResponse<Types>> {
    let mut link = peer.begin(&Call::Snapshot).await?;
    let after: Sequence = link.receive_outcome().await?;
    tracing::info!(node = peer.id, %after, "sending the ledger to a node that is behind");
    let sent = stream(link, &peer.own, vote, after).await;
    if let Err(error) = &sent {
        tracing::warn!(node = peer.id, %error, "the ledger will be sent again");
        tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
    }
    sent
}

async fn stream(
    mut link: Link,
    own: &Node,
    vote: Vote,
    after: Sequence,
) -> io::Result<SnapshotResponse<Types>> {
    let mut taken = None;
    let label = async {
        let (export, note) = own.0.machine.replica.export().await.map_err(io::Error::other)?;
        let position = Position::from_note(&note).expect("this node wrote it");
        // The ledger may have moved on since Raft asked, but it must not be sent in the name of a
        // leader that came before some of its entries.
        if position.applied.is_some_and(|last| last.leader_id > vote.leader_id) {
            return Err(io::Error::other("another node has taken the lead"));
        }
        let kind = taken.insert(export).kind();
        let admin_token = own.0.admin_token.get().map_err(io::Error::other)?;
        Ok(Label { vote, position, kind, admin_token })
    };
    link.send_outcome(label).await?;
    let export = taken.expect("its label was sent");
    let write = move |pipe: &mut link::Pipe| {
        export.write(after, &mut *pipe).map_err(io::Error::other)?;
        pipe.end()
    };
    link.pipe(write).await?.0.receive_outcome().await
}

pub(crate) async fn receive(link: Link, own: &Node) -> io::Result<()> {
    // A leader that is lost in mid-transfer only falls silent. The next must not wait for that to
    // time out, since it may need this node for its majority.
    own.0.offered.notify_waiters();
    let (mut link, _turn, Label { vote, position, admin_token, .. }, file) = tokio::select! {
        biased;
        () = own.0.offered.notified() => {
            tracing::info!("a transfer of the ledger gives way to a later one");
            return Ok(());
        }
        fetched = fetch(link, own) => fetched?,
    };
    let install = async {
        if own.0.machine.position().applied.is_none() {
            own.0.admin_token.keep(&admin_token).map_err(io::Error::other)?;
        }
        let snapshot = Snapshot { meta: position.into(), snapshot: Content::Export(file) };
        let answer = own.raft().await.install_full_snapshot(vote, snapshot).await;
        tracing::info!(sequence = %own.0.machine.replica.standing().sequence, "received the ledger");
        answer.map_err(io::Error::other)
    };
    link.send_outcome(install).await
}

/// Waits for its turn, which lasts as long as the guard, and takes the export into a file.
async fn fetch(mut link: Link, own: &Node) -> io::Result<(Link, MutexGuard<'_, ()>, Label, File)> {
    let mut turn = None;
    let last_event = async {
        turn = Some(own.0.receiving.lock().await);
        // An installation goes on when its sender has gone, and a view takes its turn behind it.
        let view = own.0.machine.replica.view().await.map_err(io::Error::other)?;
        // The leader would copy its state in vain, and an installation that fails stops this node.
        if own.0.machine.replica.standing().lacks_room {
            return Err(io::ErrorKind::StorageFull.into());
        }
        Ok(view.sequence())
    };
    link.send_outcome(last_event).await?;
    let label: Label = link.receive_outcome().await?;
    label.kind.check().map_err(|why| match why {
        BackupError::OtherFormat { sent, own: read } => own.stand_aside(format!(
            "it needs a copy of the ledger, which the leader sends in data format {sent}, but the \
             release reads only format {read}; upgrade the older of the two, then restart this node"
        )),
        why => own.stand_aside(why),
    })?;
    let mut file = tempfile::tempfile_in(own.0.data.join(log::FOLDER))?;
    let (link, file) = link.pipe(|pipe| link::copy(pipe, &mut file).map(|()| file)).await?;
    Ok((link, turn.expect("its last event was sent"), label, file))
}
