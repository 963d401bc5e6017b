//! Raft's log. Every entry that has not been trimmed is in memory, so the disk is only read at a start.

mod disk;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::RangeBounds;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread::JoinHandle;

use disk::{Change, Disk, Job};
pub(crate) use disk::{FOLDER, Identity, read};
use engine::EngineError;
use engine::replica::Ticket;
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogState, RaftLogReader};
use tokio::sync::{oneshot, watch};

use crate::types::{Entry, LogId, Types, Vote, record_of};
use crate::{ClusterError, NodeId};

/// One call to a follower takes no further entry once it holds this much.
const CALL_BYTES: u64 = 4 << 20;

/// Clones share the log.
#[derive(Clone)]
pub(crate) struct Log(Arc<Shared>);

struct Shared {
    identity: Identity,
    memory: Mutex<Memory>,
    /// The last of this node's own proposals to have found its place.
    appended: watch::Sender<Ticket>,
    jobs: mpsc::Sender<Job>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Default)]
pub(crate) struct Memory {
    /// Each entry, with the weight of all that came before it.
    entries: BTreeMap<u64, (Entry, u64)>,
    end_bytes: u64,
    pub purged: Option<LogId>,
    vote: Option<Vote>,
    committed: Option<LogId>,
}

/// What an entry may take of the disk, which is never less than it takes of memory.
fn weight(entry: &Entry) -> u64 {
    record_of(entry).map_or(0, |record| record.bytes.len()).max(journal::BLOCK_BYTES) as u64
}

fn next_index(id: Option<LogId>) -> u64 {
    id.map_or(0, |id| id.index + 1)
}

impl Memory {
    fn change(&mut self, change: &Change) {
        match change {
            Change::Append(entries) => {
                for entry in entries.iter().filter(|it| it.log_id.index >= next_index(self.purged))
                {
                    self.entries.insert(entry.log_id.index, (entry.clone(), self.end_bytes));
                    self.end_bytes += weight(entry);
                }
            }
            Change::TruncateFrom(index) => {
                self.end_bytes = self.bytes_before(*index);
                self.entries.split_off(index);
            }
        }
    }

    fn bytes_before(&self, index: u64) -> u64 {
        self.entries.range(index..).next().map_or(self.end_bytes, |(_, (_, before))| *before)
    }

    pub fn entries(&self, range: impl RangeBounds<u64>) -> impl Iterator<Item = &Entry> {
        let from = (range.start_bound().cloned(), std::ops::Bound::Unbounded);
        let within = self.entries.range(from).take_while(move |(index, _)| range.contains(index));
        within.map(|(_, (entry, _))| entry)
    }
}

impl Log {
    /// Opens the log in a data folder. `is_member` says whether the ledger there has followed one.
    pub fn open(data: &Path, node: NodeId, is_member: bool) -> Result<Self, ClusterError> {
        let (disk, memory) = Disk::open(data, node, is_member)?;
        crate::upgrade::check_entries(memory.entries(..)).map_err(EngineError::from)?;
        let (identity, (jobs, inbox)) = (disk.identity(), mpsc::channel());
        let thread = std::thread::Builder::new().name("log".into()).spawn(move || disk.run(&inbox));
        let thread = Mutex::new(Some(thread.map_err(crate::error::at(data))?));
        let (memory, appended) = (Mutex::new(memory), watch::Sender::default());
        Ok(Self(Arc::new(Shared { identity, memory, appended, jobs, thread })))
    }

    pub fn identity(&self) -> Identity {
        self.0.identity
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.0.memory.lock().expect("nothing panics while it holds the log")
    }

    pub fn appended(&self) -> watch::Receiver<Ticket> {
        self.0.appended.subscribe()
    }

    /// The weight of the entries after `applied` that are known to be committed.
    pub fn unapplied_bytes(&self, applied: Option<LogId>) -> u64 {
        let memory = self.memory();
        let before = |id| memory.bytes_before(next_index(id));
        before(memory.committed).saturating_sub(before(applied))
    }

    /// The last entry that may go, if those after it are to weigh at least `kept_bytes`.
    pub fn last_spare(&self, kept_bytes: u64) -> Option<u64> {
        let memory = self.memory();
        let end = memory.end_bytes.saturating_sub(kept_bytes);
        let spare =
            memory.entries.iter().take_while(|(_, (it, before))| before + weight(it) <= end);
        spare.last().map(|(index, _)| *index)
    }

    /// Waits until everything is written and the files are closed.
    pub fn close(&self) {
        drop(self.0.jobs.send(Job::Close));
        drop(self.0.thread.lock().expect("closing does not panic").take().map(JoinHandle::join));
    }

    fn send(&self, job: Job) -> io::Result<()> {
        self.0.jobs.send(job).map_err(|_| has_failed())
    }

    async fn durably(&self, job: impl FnOnce(disk::Done) -> Job) -> io::Result<()> {
        let (done, written) = oneshot::channel();
        self.send(job(Box::new(|result| drop(done.send(result)))))?;
        written.await.map_err(|_| has_failed())?
    }
}

fn has_failed() -> io::Error {
    io::Error::other("the cluster's log can no longer be written")
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        Ok(self.memory().entries(range).cloned().collect())
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        let mut bytes = 0;
        let fits = |entry: &&Entry| {
            let before = bytes;
            bytes += weight(entry);
            before < CALL_BYTES
        };
        Ok(self.memory().entries(start..end).take_while(fits).cloned().collect())
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.memory().vote)
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let memory = self.memory();
        let last = memory.entries.last_key_value().map(|(_, (entry, _))| entry.log_id);
        Ok(LogState { last_purged_log_id: memory.purged, last_log_id: last.or(memory.purged) })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.durably(|done| Job::Vote(*vote, done)).await?;
        self.memory().vote = Some(*vote);
        Ok(())
    }

    /// It need not outlast a restart: no node answers a read before it has led and caught up.
    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        self.memory().committed = committed;
        Ok(())
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
    {
        let entries: Vec<Entry> = entries.into_iter().collect();
        let own = entries.iter().filter_map(|entry| record_of(entry)?.ticket).max();
        let change = Change::Append(entries);
        self.memory().change(&change);
        self.send(Job::Change(change, Box::new(|result| flushed.io_completed(result))))?;
        own.map(|ticket| self.0.appended.send_replace(ticket));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        let change = Change::TruncateFrom(next_index(last));
        self.memory().change(&change);
        self.durably(|done| Job::Change(change, done)).await
    }

    async fn purge(&mut self, through: LogId) -> io::Result<()> {
        let mut memory = self.memory();
        memory.purged = memory.purged.max(Some(through));
        let kept = memory.entries.split_off(&(through.index + 1));
        let dropped = std::mem::replace(&mut memory.entries, kept);
        drop(memory);
        drop(dropped);
        self.send(Job::Purge(through))
    }
}
