//! Attachments and other files, which travel beside the log so that they hold up no payment.
//!
//! A file is on a majority before any document names it. Nodes that missed it find out by
//! comparing digests with the others, and fetch it. Files never change and are never removed, so
//! the order in which that happens does not matter.

use std::collections::BTreeSet;
use std::io;
use std::sync::{Mutex, MutexGuard};

use blake3::Hash;
use blobs::{Blob, BlobError, Blobs};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use crate::link::{self, Call, Link, Pipe};
use crate::members::is_majority;
use crate::{Node, Peer};

pub(crate) struct Files {
    pub blobs: Blobs,
    index: Mutex<Index>,
    /// Two at once would fetch the same files.
    gathering: tokio::sync::Mutex<()>,
}

struct Index {
    hashes: BTreeSet<[u8; 32]>,
    /// For each first byte, the exclusive or of the hashes that have it.
    digests: Vec<[u8; 32]>,
}

impl Files {
    pub fn new(blobs: Blobs) -> Result<Self, BlobError> {
        let index = Mutex::new(Index { hashes: BTreeSet::new(), digests: vec![[0; 32]; 256] });
        let files = Self { blobs, index, gathering: Default::default() };
        files.blobs.list()?.into_iter().for_each(|blob| files.note(blob.blake3));
        Ok(files)
    }

    fn index(&self) -> MutexGuard<'_, Index> {
        self.index.lock().expect("nothing panics while it holds the index")
    }

    pub fn count(&self) -> usize {
        self.index().hashes.len()
    }

    fn note(&self, hash: Hash) {
        let (mut index, hash) = (self.index(), *hash.as_bytes());
        if index.hashes.insert(hash) {
            let digest = &mut index.digests[usize::from(hash[0])];
            digest.iter_mut().zip(hash).for_each(|(digest, byte)| *digest ^= byte);
        }
    }

    /// The files that a node with these digests may lack.
    pub fn differing(&self, theirs: &[Hash]) -> Vec<Hash> {
        let index = self.index();
        let pairs = (0..=u8::MAX).zip(index.digests.iter().zip(theirs));
        let firsts = pairs.filter(|(_, (ours, theirs))| *theirs != *ours).map(|(first, _)| first);
        let with_first = |first: u8| {
            let least = std::array::from_fn::<_, 32, _>(|at| if at == 0 { first } else { 0 });
            index.hashes.range(least..).take_while(move |hash| hash[0] == first)
        };
        firsts.flat_map(with_first).map(|hash| Hash::from(*hash)).collect()
    }

    pub async fn send(&self, link: Link, hash: Hash) -> io::Result<Link> {
        let blobs = self.blobs.clone();
        let write = move |pipe: &mut Pipe| {
            let blob =
                blobs.find(hash).map_err(io::Error::other)?.ok_or(io::ErrorKind::NotFound)?;
            link::copy(blobs.reader(blob).map_err(io::Error::other)?, pipe)?;
            pipe.end()
        };
        Ok(link.pipe(write).await?.0)
    }

    /// Stores a file, and tells its sender what came of that.
    pub async fn receive(&self, link: Link, hash: Hash) -> io::Result<Link> {
        let blobs = self.blobs.clone();
        let read = move |pipe: &mut Pipe| {
            let mut writer = blobs.writer().map_err(io::Error::other)?;
            link::copy(pipe, &mut writer).map(|()| writer)
        };
        let (mut link, writer) = link.pipe(read).await?;
        let keep = async {
            if writer.hash() != hash {
                return Err(io::Error::other("a file did not arrive as it was sent"));
            }
            tokio::task::spawn_blocking(|| writer.finish()).await?.map_err(io::Error::other)?;
            self.note(hash);
            Ok(())
        };
        link.send_outcome(keep).await.map(|()| link)
    }

    /// Fetches what `peer` has and this node lacks. One file that cannot be had holds up no other.
    async fn gather_from(&self, peer: &Peer) -> io::Result<()> {
        let digests = self.index().digests.iter().copied().map(Hash::from).collect();
        let mut link = peer.begin(&Call::CompareFiles(digests)).await?;
        let mut lacking: Vec<Hash> = link.receive().await?;
        let is_lacking = |hash: &Hash| !self.index().hashes.contains(hash.as_bytes());
        lacking.retain(is_lacking);
        if lacking.is_empty() {
            return Ok(());
        }
        let (_turn, mut outcome) = (self.gathering.lock().await, Ok(()));
        for hash in lacking.into_iter().filter(is_lacking) {
            let call = Call::SendFile(hash);
            if link.send(&call).await.is_err() {
                link = peer.begin(&call).await?;
            }
            link = match self.receive(link, hash).await {
                Ok(link) => link,
                Err(error) => {
                    tracing::warn!(node = peer.id, file = %hash, %error, "cannot fetch a file");
                    outcome = Err(error);
                    peer.open(crate::Purpose::Calls).await?
                }
            };
        }
        outcome
    }
}

impl Node {
    /// Fetches the files that this node lacks. It fails unless that leaves it with all those of
    /// some majority, and so with every file that was ever acknowledged.
    pub(crate) async fn gather_files(&self) -> io::Result<()> {
        let membership = self.membership();
        let gather = async |peer: Peer| self.0.files.gather_from(&peer).await.map(|()| peer.id);
        let outcomes = futures_util::future::join_all(self.peers(&membership).map(gather)).await;
        let reached = outcomes.iter().flatten().copied().chain([self.id()]).collect();
        if is_majority(&membership, &reached) {
            return Ok(());
        }
        outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))?;
        Err(io::Error::other("it has not yet heard who the members are"))
    }

    async fn spread_file(&self, blob: Blob) -> bool {
        self.0.files.note(blob.blake3);
        let push = move |peer: Peer| async move {
            let link = peer.begin(&Call::TakeFile(blob)).await?;
            peer.own.0.files.send(link, blob.blake3).await?.receive_outcome::<()>().await?;
            io::Result::Ok(peer.id)
        };
        let (membership, mut stored) = (self.membership(), BTreeSet::from([self.id()]));
        // Tasks, so that the slower nodes still get it after this has returned.
        let mut pushes: FuturesUnordered<_> =
            self.peers(&membership).map(|peer| tokio::spawn(push(peer))).collect();
        while !is_majority(&membership, &stored) {
            let Some(pushed) = pushes.next().await else { return false };
            stored.extend(pushed.ok().and_then(Result::ok));
        }
        true
    }
}

impl blobs::Peers for Node {
    fn spread(&self, blob: Blob) -> bool {
        let node = self.clone();
        self.run_blocking(async move { node.spread_file(blob).await }).unwrap_or(false)
    }

    fn gather(&self) {
        let node = self.clone();
        // The caller finds out for itself whether the file that it needs has come.
        drop(self.run_blocking(async move { node.gather_files().await }));
    }
}
