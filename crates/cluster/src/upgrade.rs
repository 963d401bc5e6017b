//! Nodes of different releases in one cluster. [`Versions`] says what a version stands for.
//!
//! The leader puts a version in force only once every member has said that it speaks it. But a
//! member may be given an older release at any moment after that. So safety rests on the other end:
//! a node looks at each entry and each export *before* it stores them. At one that it could not
//! apply it *stands aside*: it leaves Raft, keeps running, and tells whoever asks what to do.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use engine::replica::Reign;
use engine::{Batch, OtherVersion, Versions};
use futures_util::future::try_join_all;

use crate::Node;
use crate::types::{Entry, record_of};

const ASK_EVERY: Duration = Duration::from_millis(500);

/// Raises the version in force whenever every member, learners included, speaks a later one.
pub(crate) async fn raise_version(own: &Node, reign: &Reign) -> Infallible {
    let (newest, in_force) = (Versions::own().newest, || own.0.machine.replica.standing().version);
    while in_force() < newest {
        let membership = own.membership();
        let asked = own.peers(&membership).map(|peer| async move { peer.describe().await });
        if let Ok(others) = try_join_all(asked).await {
            let shared = others.iter().map(|it| it.versions.newest).fold(newest, u16::min);
            if shared > in_force() && own.membership() == membership {
                tracing::info!(
                    version = shared,
                    "every node speaks a later version, which comes into force"
                );
                reign.raise_version(shared);
            }
        }
        tokio::time::sleep(ASK_EVERY).await;
    }
    std::future::pending().await
}

/// Whether this release is new enough for `entries`. It cannot be too new for any that it will
/// apply: it speaks its ledger's version, and versions only rise along the log.
pub(crate) fn check_entries<'a>(
    entries: impl IntoIterator<Item = &'a Entry>,
) -> Result<(), OtherVersion> {
    let records = entries.into_iter().filter_map(record_of);
    let (own, latest) =
        (Versions::own(), records.filter_map(|it| Batch::version_of(&it.bytes)).max());
    latest.filter(|it| *it > own.newest).map_or(Ok(()), |latest| own.check(latest))
}

impl Node {
    /// Takes no part in the cluster until the next start. The error ends the call that led to this.
    pub(crate) fn stand_aside(&self, why: impl ToString) -> io::Error {
        drop(self.0.aside.set(why.to_string()));
        io::Error::other(why.to_string())
    }
}
