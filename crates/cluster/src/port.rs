//! Answering the other nodes.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use engine::Versions;
use openraft::raft::StreamAppendResult;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::link::{Call, Hello, Link, PATIENCE, within};
use crate::types::Types;
use crate::{Node, Purpose, snapshot, upgrade};

/// Connections that have not yet shown the secret.
const STRANGERS_MAX: usize = 1024;
const IDLE_TIME_MAX: Duration = Duration::from_secs(60);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// A follower takes no more entries while it has this much to apply. That bounds its memory, and
/// the time that it needs before it can lead.
const UNAPPLIED_BYTES_MAX: u64 = 4 << 20;
const APPLY_PAUSE: Duration = Duration::from_millis(2);

pub(crate) async fn serve(own: Node, listener: TcpListener) -> Infallible {
    let strangers = Arc::new(Semaphore::new(STRANGERS_MAX));
    loop {
        let place = strangers.clone().acquire_owned().await.expect("it is never closed");
        match listener.accept().await {
            Ok((stream, from)) => {
                let own = own.clone();
                tokio::spawn(async move {
                    if let Err(error) = connection(&own, stream, place).await {
                        tracing::debug!(%from, %error, "a node's connection ended");
                    }
                });
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a node's connection");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn connection(own: &Node, stream: TcpStream, place: OwnedSemaphorePermit) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let handshake = own.0.handshakes.spawn(within(PATIENCE, own.0.tls.acceptor.accept(stream)));
    let mut link = Link::new(handshake.await??.into());
    drop(place);
    let hello: Hello = link.receive_json().await?;
    let known = check_expected(own, &hello);
    let Some(purpose) = hello.purpose else {
        let answer = match known {
            Ok(()) => Ok(own.describe().await),
            Err(refusal) => Err(refusal),
        };
        return link.send_json(&answer).await;
    };
    let version = known.and_then(|()| agree(own, &hello));
    link.send_json(&version).await?;
    match (version, purpose) {
        (Err(_), _) => Ok(()),
        (Ok(_), Purpose::Calls) => {
            own.0.invited.notify_one();
            answer_calls(own, link).await
        }
        (Ok(_), purpose) => {
            let sent = own.0.forwarded.send((purpose, link.stream)).await;
            sent.map_err(|_| io::Error::other("the server is stopping"))
        }
    }
}

/// The version of the link, or why there is to be none.
fn agree(own: &Node, hello: &Hello) -> Result<u16, String> {
    let (ours, theirs) = (Versions::own(), hello.versions);
    match own.0.aside.get() {
        Some(why) => Err(why.clone()),
        None if hello.expected.is_none() => Err("it describes itself to strangers, no more".into()),
        None => ours.agree(theirs).ok_or_else(|| {
            format!(
                "its release speaks version {ours}, and this node's {theirs}; upgrade the older \
                 node, through each release in turn"
            )
        }),
    }
}

/// Whether this is the node that the caller means.
fn check_expected(own: &Node, hello: &Hello) -> Result<(), String> {
    let Some((incarnation, ledger_id)) = hello.expected else { return Ok(()) };
    let standing = own.0.machine.replica.standing();
    if incarnation != own.0.log.identity().incarnation {
        Err(format!(
            "node {} answers there, with a data folder that is not this member's; a node that has \
             lost its folder comes back under a new number, with `tallyhold cluster replace`",
            own.id()
        ))
    } else if standing.ledger_id != ledger_id && standing.sequence.0 > 0 {
        Err(format!("it has another ledger, {}", standing.ledger_id))
    } else {
        Ok(())
    }
}

async fn answer_calls(own: &Node, mut link: Link) -> io::Result<()> {
    let (raft, files) = (own.raft().await, &own.0.files);
    loop {
        match link.receive_within(IDLE_TIME_MAX).await? {
            Call::Time => link.send(&own.0.machine.replica.standing().time()).await?,
            Call::Append(request) => {
                upgrade::check_entries(&request.entries).map_err(|why| own.stand_aside(why))?;
                if !request.entries.is_empty() {
                    within(PATIENCE, catch_up(own)).await?;
                }
                let answer = in_time(raft.append_entries(request)).await?;
                let answer: StreamAppendResult<Types> = answer.map_err(Into::into);
                link.send(&answer).await?;
            }
            Call::Vote(request) => link.send(&in_time(raft.vote(request)).await?).await?,
            Call::PreVote(request) => link.send(&in_time(raft.pre_vote(request)).await?).await?,
            Call::TakeOver(request) => {
                link.send(&in_time(raft.handle_transfer_leader(request)).await?).await?;
            }
            Call::Snapshot => return snapshot::receive(link, own).await,
            Call::CompareFiles(digests) => link.send(&files.differing(&digests)).await?,
            Call::SendFile(hash) => {
                link = files.send(link, hash).await?;
                link.receive_outcome::<()>().await?;
            }
            Call::TakeFile(blob) => link = files.receive(link, blob.blake3).await?,
            Call::GatherFiles => link.send_outcome(own.gather_files()).await?,
        }
    }
}

/// Raft's answer waits for the disk, which may be full. The caller gives up and calls again, so
/// waiting longer than it does would leave a connection behind each time.
async fn in_time<T, E>(call: impl Future<Output = Result<T, E>>) -> io::Result<T>
where
    E: std::error::Error + Send + Sync + 'static,
{
    within(PATIENCE, async { call.await.map_err(io::Error::other) }).await
}

async fn catch_up(own: &Node) -> io::Result<()> {
    while own.0.log.unapplied_bytes(own.0.machine.position().applied) > UNAPPLIED_BYTES_MAX {
        tokio::time::sleep(APPLY_PAUSE).await;
    }
    Ok(())
}
