//! The data folder: `FORMAT`, which is also the lock, `CLOCK`, `log/` and `store/`.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use journal::OsDisk;
use store::{DiskShelves, Identity, LedgerId};

use crate::{Committer, EngineError, Machine, Options, OtherVersion, Versions};

/// The version of everything that is stored in a data folder.
pub const FORMAT_VERSION: u32 = 1;

/// It marks a backup, or a ledger restored from one, until a person says that it may act.
pub const PAUSED_FILE: &str = "PAUSED";

const FORMAT_FILE: &str = "FORMAT";
const FORMAT_PREFIX: &str = "tallyhold data format ";

/// A data folder that this process has to itself, until this is dropped.
pub(crate) struct Folder {
    path: PathBuf,
    format: File,
    /// Whether it has never been opened all the way, and so has acknowledged nothing.
    is_new: bool,
}

pub(crate) fn io_error(path: &Path) -> impl FnOnce(io::Error) -> EngineError {
    move |source| EngineError::Io { path: path.into(), source }
}

fn names_no_format(path: &Path) -> EngineError {
    io_error(path)(io::Error::other("it names no data format"))
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self, EngineError> {
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(io_error(path))?;
        let format_path = path.join(FORMAT_FILE);
        if !format_path.exists() && ["log", "store"].iter().any(|name| path.join(name).exists()) {
            return Err(EngineError::NotALedger(path.into()));
        }
        let format = File::options().read(true).append(true).create(true).open(&format_path);
        let folder = Self::lock(path, format.map_err(io_error(&format_path))?, File::try_lock)?;
        if folder.is_new {
            folder.sync_names()?;
        }
        Ok(folder)
    }

    /// Opens the ledger in `path`, or starts one there, and replays its log.
    pub fn open_ledger(
        path: &Path,
        options: &Options,
    ) -> Result<(Self, Arc<DiskShelves>, Committer), EngineError> {
        let mut folder = Self::open(path)?;
        folder.check_not_unfinished()?;
        let mut random = [[0; 16]; 2];
        getrandom::fill(random.as_flattened_mut()).expect("the system has random numbers");
        let identity = Identity { ledger: LedgerId(random[0]), secret: random[1] };
        let shelves = Arc::new(DiskShelves::open(&folder.store(), options.cache_bytes)?);
        let machine = Machine::open(shelves.clone(), options.store, identity)?;
        match Versions::own().check(machine.version()) {
            // Alone, it needs the old rules only if its log has a batch of theirs.
            Err(OtherVersion::TooNew(..)) if machine.place.is_empty() => {}
            checked => checked?,
        }
        let mut committer = folder.recover(machine, options.journal)?;
        committer.machine.raise_version(Versions::own().oldest);
        folder.mark_complete()?;
        Ok((folder, shelves, committer))
    }

    /// Used alone, a node's folder would lack what only the cluster's log has, and would diverge.
    pub fn check_stands_alone(&self, machine: &Machine) -> Result<(), EngineError> {
        if machine.place.is_empty() { Ok(()) } else { Err(EngineError::Node(self.path.clone())) }
    }

    /// Opens a ledger's folder for reading. Others may read it too, but nobody can write.
    pub fn read_only(path: &Path) -> Result<Self, EngineError> {
        let format_path = path.join(FORMAT_FILE);
        let folder = match File::open(&format_path) {
            Ok(format) => Self::lock(path, format, File::try_lock_shared)?,
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(io_error(&format_path)(error));
            }
            Err(_) if path.join("store").exists() => return Err(EngineError::Missing(format_path)),
            Err(_) => return Err(EngineError::NoLedger(path.into())),
        };
        folder.check_not_unfinished()?;
        if folder.is_new { Err(names_no_format(&format_path)) } else { Ok(folder) }
    }

    fn lock(
        path: &Path,
        mut format: File,
        lock: fn(&File) -> Result<(), TryLockError>,
    ) -> Result<Self, EngineError> {
        let format_path = path.join(FORMAT_FILE);
        lock(&format).map_err(|error| match error {
            TryLockError::WouldBlock => EngineError::Locked(path.into()),
            TryLockError::Error(source) => io_error(&format_path)(source),
        })?;
        let mut text = String::new();
        format.read_to_string(&mut text).map_err(io_error(&format_path))?;
        let folder = Self { path: path.into(), format, is_new: text.is_empty() };
        if folder.is_new {
            return Ok(folder);
        }
        match text.strip_prefix(FORMAT_PREFIX).and_then(|rest| rest.trim_end().parse().ok()) {
            Some(FORMAT_VERSION) => {}
            Some(found) if found > FORMAT_VERSION => {
                return Err(EngineError::NewerFormat { folder: path.into(), found });
            }
            _ => return Err(names_no_format(&format_path)),
        }
        folder.check_parts()?;
        Ok(folder)
    }

    /// An empty log or store would pass for a new one, and the ledger would go back in silence.
    fn check_parts(&self) -> Result<(), EngineError> {
        let mut log = fs::read_dir(self.log()).into_iter().flatten().flatten();
        let state = self.store().join("state");
        if !state.try_exists().map_err(io_error(&state))? {
            Err(EngineError::Missing(state))
        } else if !log.any(|file| file.path().extension().is_some_and(|it| it == "log")) {
            Err(EngineError::Missing(self.log().join("*.log")))
        } else {
            Ok(())
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_new(&self) -> bool {
        self.is_new
    }

    pub fn is_paused(&self) -> bool {
        self.path.join(PAUSED_FILE).exists()
    }

    pub fn pause(&self) -> Result<(), EngineError> {
        let path = self.path.join(PAUSED_FILE);
        File::create(&path).and_then(|file| file.sync_all()).map_err(io_error(&path))?;
        self.sync_names()
    }

    /// What a first backup left unfinished would otherwise pass for an empty ledger.
    pub fn check_not_unfinished(&self) -> Result<(), EngineError> {
        if self.is_new && self.is_paused() {
            return Err(EngineError::UnfinishedBackup(self.path.clone()));
        }
        Ok(())
    }

    /// Brings `machine`, which is this folder's, up to date from the log.
    pub fn recover(
        &self,
        machine: Machine,
        options: journal::Options,
    ) -> Result<Committer, EngineError> {
        if self.is_paused() {
            machine.store().discard_drafts()?;
        }
        let disk = Arc::new(OsDisk::open(self.log()).map_err(io_error(&self.log()))?);
        let (committer, recovery) = Committer::open(machine, disk, options)?;
        if let Some(torn) = recovery.torn_tail {
            let (file, offset, copy) = (torn.file.display(), torn.offset, torn.set_aside);
            tracing::warn!(%file, offset, ?copy, "set aside the torn end of the log, which a crash cut short");
        }
        Ok(committer)
    }

    pub fn log(&self) -> PathBuf {
        self.path.join("log")
    }

    pub fn store(&self) -> PathBuf {
        self.path.join("store")
    }

    /// Notes that the log and the store both exist, so that from now on a missing one is an error.
    pub fn mark_complete(&mut self) -> Result<(), EngineError> {
        if std::mem::take(&mut self.is_new) {
            self.sync_names()?;
            let line = format!("{FORMAT_PREFIX}{FORMAT_VERSION}\n");
            let written =
                self.format.write_all(line.as_bytes()).and_then(|()| self.format.sync_all());
            written.map_err(io_error(&self.path.join(FORMAT_FILE)))?;
        }
        Ok(())
    }

    fn sync_names(&self) -> Result<(), EngineError> {
        let path = fs::canonicalize(&self.path).map_err(io_error(&self.path))?;
        path.ancestors().take(2).try_for_each(|folder| {
            File::open(folder).and_then(|folder| folder.sync_all()).map_err(io_error(folder))
        })
    }

    /// The room left on the disk, if the system can tell.
    pub fn free_bytes(&self) -> Option<u64> {
        let disk = rustix::fs::fstatvfs(&self.format).ok()?;
        (disk.f_blocks > 0).then(|| disk.f_bavail.saturating_mul(disk.f_frsize))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // Closing is not enough: a child process that another thread is starting shares the lock.
        drop(self.format.unlock());
    }
}
