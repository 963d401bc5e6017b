//! A data folder that is kept up to date from another ledger's [`Export`](crate::Export).
//!
//! An update takes effect in one last write. If it is cut short, the folder still holds the backup
//! before it; and if there was none, the folder refuses to open as a ledger.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ledger::{Ledger, Restore};
use model::{Event, Sequence};
use store::{Checkpoint, DiskShelves, LedgerId, Origin, Shelves, Store, StoreError};

use crate::export::{FrameReader, Header};
use crate::folder::Folder;
use crate::postings::Postings;
use crate::{Committer, EngineError, FORMAT_VERSION, Head, Machine, Options};

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("{} holds another ledger ({held}, not {sent}); name a new folder", folder.display())]
    OtherLedger { folder: PathBuf, held: LedgerId, sent: LedgerId },
    #[error(
        "{} has diverged: its events up to {sequence} are not all the server's. One of the two was \
         restored or written to since the last backup; keep this folder and name a new one",
        folder.display()
    )]
    Diverged { folder: PathBuf, sequence: Sequence },
    #[error(
        "the server has data format {0}, and this release has {FORMAT_VERSION}; use the server's release"
    )]
    OtherFormat(u32),
    #[error("the export was cut short ({0}); the server's log may name the cause")]
    CutShort(#[from] io::Error),
    #[error("the export is not as it was sent: {0}")]
    Garbled(&'static str),
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A copy's folder, which this process has to itself until this is dropped.
pub struct Backup {
    options: Options,
    shelves: Arc<DiskShelves>,
    /// `None` until the first export says which ledger it is.
    committer: Option<Committer>,
    folder: Folder,
}

/// An export that has arrived whole, and does not count yet.
pub struct Received {
    backup: Backup,
    header: Header,
    state: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Backup {
    /// Opens the copy in `path`, or prepares the folder for one.
    pub fn open(path: &Path, options: Options) -> Result<Self, BackupError> {
        let folder = Folder::open(path)?;
        let shelves = Arc::new(DiskShelves::open(&folder.store(), options.cache_bytes)?);
        let mut backup = Self { options, shelves, committer: None, folder };
        if backup.folder.is_new() && backup.shelves.names()?.is_empty() {
            backup.folder.pause()?;
        }
        if let Some(origin) = Store::origin_on(&*backup.shelves)? {
            backup.committer = Some(backup.start(origin)?);
        }
        Ok(backup)
    }

    fn start(&self, Origin { identity, block_bytes }: Origin) -> Result<Committer, EngineError> {
        let options = store::Options { block_bytes, ..self.options.store };
        let machine = Machine::open(self.shelves.clone(), options, identity)?;
        self.folder.recover(machine, self.options.journal)
    }

    /// The copy's last event: what to ask for an export after.
    pub fn sequence(&self) -> Sequence {
        self.committer.as_ref().map_or(Sequence(0), |it| it.machine.store().sequence())
    }

    pub fn receive(mut self, export: impl Read) -> Result<Received, BackupError> {
        let mut input = FrameReader::new(export);
        match input.number()? {
            FORMAT_VERSION => {}
            other => return Err(BackupError::OtherFormat(other)),
        }
        let header: Header = postcard::from_bytes(input.frame()?)
            .map_err(|_| BackupError::Garbled("its header cannot be read"))?;
        check(&mut input)?;
        let mut committer = self.committer.take().map_or_else(|| self.start(header.origin), Ok)?;
        let store = committer.machine.store_mut();
        self.check_continues(store, &header)?;
        self.folder.pause()?;

        let (mut state, mut restore) = (Vec::new(), Restore::default());
        while let frame @ [_, ..] = input.frame()? {
            let entry = postcard::from_bytes::<(&[u8], &[u8])>(frame).ok();
            let entry = entry.filter(|(key, value)| restore.load(key, value).is_some());
            let (key, value) = entry.ok_or(BackupError::Garbled("its state cannot be read"))?;
            state.push((key.to_vec(), value.to_vec()));
        }
        check(&mut input)?;
        let ledger = restore.finish(header.head.sequence);
        self.append_events(store, &ledger, &mut input)?;
        check(&mut input)?;
        if Head::of(&store.view([]))? != header.head {
            return Err(BackupError::Garbled("its events do not hash to its head"));
        }
        self.committer = Some(committer);
        Ok(Received { backup: self, header, state })
    }

    fn check_continues(&self, store: &Store, header: &Header) -> Result<(), BackupError> {
        let (folder, head) = (self.folder.path().into(), Head::of(&store.view([]))?);
        let (held, sent) = (store.ledger_id(), header.origin.identity.ledger);
        if held != sent {
            Err(BackupError::OtherLedger { folder, held, sent })
        } else if header.after != head.sequence {
            Err(BackupError::Garbled("it does not start where this copy ends"))
        } else if header.hash_after != Some(head.hash) {
            Err(BackupError::Diverged { folder, sequence: head.sequence })
        } else {
            Ok(())
        }
    }

    fn append_events(
        &self,
        store: &mut Store,
        ledger: &Ledger,
        input: &mut FrameReader<impl Read>,
    ) -> Result<(), BackupError> {
        let (marked, mut postings) = (self.shelves.names()?, Postings::default());
        while store.sequence() < ledger.sequence() {
            let event = Event::decode(store.sequence().next(), input.frame()?)
                .map_err(|_| BackupError::Garbled("an event cannot be read"))?;
            let postings = postings.of(&event, ledger, store)?;
            store.append(&event, postings.ok_or(BackupError::Garbled("an event does not fit"))?);
            if store.unflushed_bytes() >= self.options.checkpoint_bytes {
                store.flush_draft(&marked)?;
            }
        }
        // Even a small update leaves a segment, and a draft merges those.
        Ok(store.flush_draft(&marked)?)
    }
}

fn check(input: &mut FrameReader<impl Read>) -> Result<(), BackupError> {
    input.is_whole()?.then_some(()).ok_or(BackupError::Garbled("its checksum does not hold"))
}

impl Received {
    pub fn ledger_id(&self) -> LedgerId {
        self.header.origin.identity.ledger
    }

    /// Makes the copy the ledger as it was exported, and returns its head.
    pub fn commit(self) -> Result<Head, BackupError> {
        let Self { mut backup, header, state } = self;
        let mut committer = backup.committer.take().expect("an export was received");
        // The copy has a log of its own, which this leaves as it is.
        let applied = committer.machine.applied();
        let checkpoint = Checkpoint { time: header.applied.time.max(applied.time), ..applied };
        committer.machine.store_mut().flush_replacing(checkpoint, state)?;
        drop(committer);
        // This shows that the copy opens, and removes what only the backup before needed.
        let head = Head::of(&backup.start(header.origin)?.machine.store().view([]))?;
        backup.folder.mark_complete()?;
        Ok(head)
    }
}
