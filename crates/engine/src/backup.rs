//! A data folder that is kept up to date from another ledger's [`Export`](crate::Export).
//!
//! An update takes effect in one last write. If it is cut short, the folder still holds the backup
//! before it; and if there was none, the folder refuses to open as a ledger.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use model::Sequence;
use store::{DiskShelves, LedgerId, Origin, Shelves, Store, StoreError};

use crate::folder::Folder;
use crate::import::{Drafted, Import};
use crate::{Committer, EngineError, Head, Machine, Options};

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
        "the server has data format {sent}, and this release has {own}; use the server's release"
    )]
    OtherFormat { sent: u32, own: u32 },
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
    drafted: Drafted,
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
        self.folder.check_stands_alone(&machine)?;
        self.folder.recover(machine, self.options.journal)
    }

    /// The copy's last event: what to ask for an export after.
    pub fn sequence(&self) -> Sequence {
        self.committer.as_ref().map_or(Sequence(0), |it| it.machine.store().sequence())
    }

    pub fn receive(mut self, export: impl Read) -> Result<Received, BackupError> {
        let import = Import::open(export)?;
        let origin = import.header.origin;
        let mut committer = self.committer.take().map_or_else(|| self.start(origin), Ok)?;
        let store = committer.machine.store_mut();
        import.check_continues(store, self.folder.path())?;
        self.folder.pause()?;
        let drafted = import.draft(store, &*self.shelves, self.options.checkpoint_bytes)?;
        self.committer = Some(committer);
        Ok(Received { backup: self, drafted })
    }
}

impl Received {
    pub fn ledger_id(&self) -> LedgerId {
        self.drafted.header.origin.identity.ledger
    }

    /// Makes the copy the ledger as it was exported, and returns its head.
    pub fn commit(self) -> Result<Head, BackupError> {
        let Self { mut backup, drafted } = self;
        let Committer { machine, journal } =
            backup.committer.take().expect("an export was received");
        let origin = drafted.header.origin;
        drafted.commit(machine)?;
        drop(journal);
        // This shows that the copy opens, and removes what only the backup before needed.
        let head = Head::of(&backup.start(origin)?.machine.store().view([]))?;
        backup.folder.mark_complete()?;
        Ok(head)
    }
}
