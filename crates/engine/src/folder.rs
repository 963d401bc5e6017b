//! The data folder: `FORMAT`, which is also the lock, `log/` and `store/`.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::EngineError;

/// The version of everything that is stored in a data folder.
pub const FORMAT_VERSION: u32 = 1;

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

impl Folder {
    pub fn open(path: &Path) -> Result<Self, EngineError> {
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(io_error(path))?;
        let format_path = path.join(FORMAT_FILE);
        if !format_path.exists() && ["log", "store"].iter().any(|name| path.join(name).exists()) {
            return Err(EngineError::NotALedger(path.into()));
        }
        let format = File::options().read(true).append(true).create(true).open(&format_path);
        let mut format = format.map_err(io_error(&format_path))?;
        format.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => EngineError::Locked(path.into()),
            TryLockError::Error(source) => io_error(&format_path)(source),
        })?;
        let mut text = String::new();
        format.read_to_string(&mut text).map_err(io_error(&format_path))?;
        let folder = Self { path: path.into(), format, is_new: text.is_empty() };
        if folder.is_new {
            folder.sync_names()?;
            return Ok(folder);
        }
        match text.strip_prefix(FORMAT_PREFIX).and_then(|rest| rest.trim_end().parse().ok()) {
            Some(FORMAT_VERSION) => {}
            Some(found) if found > FORMAT_VERSION => {
                return Err(EngineError::NewerFormat { folder: path.into(), found });
            }
            _ => return Err(io_error(&format_path)(io::Error::other("it names no data format"))),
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
