//! The log's files, and the thread that writes them.
//!
//! `raft/log/` is a journal, each of whose records is a list of [`Change`]s. `raft/node` has the
//! rest, and is replaced whole: the BLAKE3 hash of a [`Header`], then the header.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use journal::{Disk as _, Journal, JournalError, OsDisk, Recovery};
use serde::{Deserialize, Serialize};

use super::{Memory, weight};
use crate::error::at;
use crate::types::{Entry, Incarnation, LogId, Vote, encode};
use crate::{ClusterError, NodeId};

/// The folder's name within the data folder.
pub(crate) const FOLDER: &str = "raft";
const HEADER: &str = "node";
const NEXT_HEADER: &str = "node.tmp";
const JOURNAL: &str = "log";

/// A record takes no further change once it holds this much.
const RECORD_BYTES: u64 = 8 << 20;
const SEAL_AFTER: Duration = Duration::from_millis(200);
const FULL_DISK_PAUSE: Duration = Duration::from_millis(250);

#[derive(Serialize, Deserialize)]
pub(super) enum Change {
    Append(Vec<Entry>),
    TruncateFrom(u64),
}

impl Change {
    fn entries(&self) -> &[Entry] {
        match self {
            Self::Append(entries) => entries,
            Self::TruncateFrom(_) => &[],
        }
    }
}

pub(super) type Done = Box<dyn FnOnce(io::Result<()>) + Send>;

pub(super) enum Job {
    Change(Change, Done),
    Vote(Vote, Done),
    Purge(LogId),
    Close,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub node: NodeId,
    pub incarnation: Incarnation,
}

#[derive(Serialize, Deserialize)]
struct Header {
    identity: Identity,
    vote: Option<Vote>,
    purged: Option<LogId>,
    /// The journal's records up to this one hold only purged entries.
    released: u64,
}

impl Header {
    fn read(folder: &Path) -> Result<Option<Self>, ClusterError> {
        let path = folder.join(HEADER);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes.map_err(at(&path))?,
        };
        let whole = bytes.split_first_chunk().filter(|(hash, rest)| blake3::hash(rest) == **hash);
        let header = whole.and_then(|(_, rest)| postcard::from_bytes(rest).ok());
        header.map(Some).ok_or(ClusterError::Forgotten(path))
    }

    fn write(&self, folder: &Path) -> io::Result<()> {
        let (bytes, mut file) = (encode(self), File::create(folder.join(NEXT_HEADER))?);
        file.write_all(&[blake3::hash(&bytes).as_bytes(), &bytes[..]].concat())?;
        file.sync_all()?;
        fs::rename(folder.join(NEXT_HEADER), folder.join(HEADER))?;
        sync_names(folder)
    }

    fn memory(&self) -> Memory {
        Memory { purged: self.purged, vote: self.vote, ..Memory::default() }
    }
}

fn sync_names(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// Starting a new journal here would drop, in silence, entries that were promised.
fn check_has_journal(files: &OsDisk) -> Result<(), ClusterError> {
    let names = files.list().map_err(JournalError::Io)?;
    let has_journal = names.iter().any(|name| name.ends_with(".log"));
    has_journal.then_some(()).ok_or_else(|| ClusterError::Forgotten(files.path("*.log")))
}

fn changes(record: &[u8], folder: &Path) -> Result<Vec<Change>, ClusterError> {
    postcard::from_bytes(record).map_err(|_| ClusterError::Forgotten(folder.join(JOURNAL)))
}

fn last_index(changes: &[Change]) -> Option<u64> {
    changes.iter().flat_map(Change::entries).map(|entry| entry.log_id.index).max()
}

/// Reads the log in a data folder, if it has one, and changes nothing.
pub(crate) fn read(data: &Path) -> Result<Option<(Memory, Recovery)>, ClusterError> {
    let folder = data.join(FOLDER);
    let Some(header) = Header::read(&folder)? else { return Ok(None) };
    let files = OsDisk::read_only(folder.join(JOURNAL)).map_err(at(&folder.join(JOURNAL)))?;
    check_has_journal(&files)?;
    let mut memory = header.memory();
    let recovery = journal::inspect(&files, header.released, |_, record| {
        changes(record, &folder).map(|all| all.iter().for_each(|change| memory.change(change)))
    })?;
    Ok(Some((memory, recovery)))
}

pub(super) struct Disk {
    folder: PathBuf,
    header: Header,
    journal: Journal,
    /// The last entry in each record after `header.released`.
    records: VecDeque<Option<u64>>,
    buffer: Vec<u8>,
}

impl Disk {
    pub fn open(
        data: &Path,
        node: NodeId,
        is_member: bool,
    ) -> Result<(Self, Memory), ClusterError> {
        let folder = data.join(FOLDER);
        let files = OsDisk::open(folder.join(JOURNAL)).map_err(at(&folder))?;
        let found = Header::read(&folder)?;
        let is_new = found.as_ref().is_none_or(|header| header.identity.node != node);
        let header = match found {
            Some(header) if !is_new => check_has_journal(&files).map(|()| header)?,
            Some(Header { identity, vote, .. }) if is_member || vote.is_some() => {
                return Err(ClusterError::OtherNode { held: identity.node, given: node });
            }
            None if is_member => return Err(ClusterError::Forgotten(folder.join(HEADER))),
            _ => {
                let mut incarnation = Incarnation::default();
                getrandom::fill(&mut incarnation.0).expect("the system has random numbers");
                let identity = Identity { node, incarnation };
                Header { identity, vote: None, purged: None, released: 0 }
            }
        };
        let (mut memory, mut records) = (header.memory(), VecDeque::new());
        let replay = |_, record: &[u8]| {
            let changes = changes(record, &folder)?;
            changes.iter().for_each(|change| memory.change(change));
            records.push_back(last_index(&changes));
            Ok::<_, ClusterError>(())
        };
        let (journal, recovery) =
            Journal::open(Arc::new(files), Default::default(), header.released, replay)?;
        if let Some(torn) = recovery.torn_tail {
            tracing::warn!(file = %torn.file.display(), "set aside the torn end of the cluster's log, which a crash cut short");
        }
        // A member must be able to start on a full disk. A crash may have left a rename unsynced.
        let kept = if is_new { header.write(&folder) } else { sync_names(&folder) };
        kept.map_err(at(&folder.join(HEADER)))?;
        Ok((Self { folder, header, journal, records, buffer: Vec::new() }, memory))
    }

    pub fn identity(&self) -> Identity {
        self.header.identity
    }

    /// After a failure the thread ends, and so every later write fails too.
    pub fn run(mut self, jobs: &Receiver<Job>) {
        if let Err(error) = self.serve(jobs) {
            tracing::error!(%error, "the cluster's log cannot be written");
        }
    }

    fn serve(&mut self, inbox: &Receiver<Job>) -> Result<(), JournalError> {
        let mut jobs = VecDeque::new();
        loop {
            if jobs.is_empty() {
                match inbox.recv_timeout(SEAL_AFTER) {
                    Ok(job) => jobs.push_back(job),
                    Err(RecvTimeoutError::Timeout) => self.journal.seal()?,
                    Err(RecvTimeoutError::Disconnected) => jobs.push_back(Job::Close),
                }
            }
            jobs.extend(inbox.try_iter());
            let mut waiting = Waiting { jobs: &mut jobs, inbox };
            let (result, done) = match waiting.jobs.pop_front() {
                None => continue,
                Some(Job::Close) => return self.journal.seal(),
                Some(Job::Purge(through)) => (self.purge(through, &mut waiting), Vec::new()),
                Some(Job::Vote(vote, done)) => {
                    self.header.vote = Some(vote);
                    (self.write_header(&mut waiting), vec![done])
                }
                Some(first @ Job::Change(..)) => {
                    waiting.jobs.push_front(first);
                    let (changes, done) = waiting.take_changes();
                    (self.append(&changes, &mut waiting), done)
                }
            };
            let told = || result.as_ref().copied().map_err(|it| io::Error::other(it.to_string()));
            done.into_iter().for_each(|done| done(told()));
            result?;
        }
    }

    fn append(
        &mut self,
        changes: &[Change],
        waiting: &mut Waiting<'_>,
    ) -> Result<(), JournalError> {
        self.buffer.clear();
        self.buffer.shrink_to(2 * RECORD_BYTES as usize);
        model::encode(&changes, &mut self.buffer);
        waiting.until_room(|| self.journal.append(&[&self.buffer]).map(drop))?;
        self.records.push_back(last_index(changes));
        Ok(())
    }

    fn write_header(&self, waiting: &mut Waiting<'_>) -> Result<(), JournalError> {
        waiting.until_room(|| {
            self.header.write(&self.folder).map_err(|error| match error.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => JournalError::Full,
                _ => JournalError::Io(error),
            })
        })
    }

    fn purge(&mut self, through: LogId, waiting: &mut Waiting<'_>) -> Result<(), JournalError> {
        self.header.purged = self.header.purged.max(Some(through));
        while self.records.pop_front_if(|last| *last <= Some(through.index)).is_some() {
            self.header.released += 1;
        }
        self.write_header(waiting)?;
        self.journal.release(self.header.released)
    }
}

/// The jobs behind the one in hand.
struct Waiting<'a> {
    jobs: &'a mut VecDeque<Job>,
    inbox: &'a Receiver<Job>,
}

impl Waiting<'_> {
    /// The changes at the front, which share one record and one sync.
    fn take_changes(&mut self) -> (Vec<Change>, Vec<Done>) {
        let (mut taken, mut bytes) = (Vec::new(), 0);
        while let Some(Job::Change(change, done)) =
            self.jobs.pop_front_if(|job| matches!(job, Job::Change(..)) && bytes < RECORD_BYTES)
        {
            bytes += change.entries().iter().map(weight).sum::<u64>();
            taken.push((change, done));
        }
        taken.into_iter().unzip()
    }

    /// A node with a full disk promises nothing, and so merely falls behind until it has room.
    fn until_room(
        &mut self,
        mut write: impl FnMut() -> Result<(), JournalError>,
    ) -> Result<(), JournalError> {
        loop {
            let result = write();
            if !matches!(result, Err(JournalError::Full)) {
                return result;
            }
            std::thread::sleep(FULL_DISK_PAUSE);
            self.jobs.extend(self.inbox.try_iter());
            if self.jobs.iter().any(|job| matches!(job, Job::Close)) {
                return result;
            }
        }
    }
}
