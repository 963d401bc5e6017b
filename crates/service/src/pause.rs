//! Keeping a restored copy from acting on the world.
//!
//! A backup holds the same sinks' cursors and schedules as the ledger that it came from. If it were
//! started for a look, or while the original still runs, it would write to their databases too.
//! So every copy has a file that pauses it. It is a file, not a document in the ledger, because a
//! copy must have the very same events as its original.

use std::io;
use std::path::{Path, PathBuf};

use engine::PAUSED_FILE;
use tokio::sync::watch;

use crate::Service;

#[derive(Debug, thiserror::Error)]
#[error("{}: {source}", path.display())]
pub struct PauseError {
    path: PathBuf,
    source: io::Error,
}

pub(crate) struct Pause {
    folder: PathBuf,
    is_paused: watch::Sender<bool>,
}

impl Pause {
    pub fn read(folder: &Path) -> Result<Self, PauseError> {
        let path = folder.join(PAUSED_FILE);
        let is_paused = path.try_exists().map_err(|source| PauseError { path, source })?;
        if is_paused {
            tracing::warn!(
                "this ledger is a restored copy: whatever writes outside it is paused until `tallyhold resume`"
            );
        }
        Ok(Self { folder: folder.into(), is_paused: watch::Sender::new(is_paused) })
    }

    pub fn watch(&self) -> watch::Receiver<bool> {
        self.is_paused.subscribe()
    }
}

impl Service {
    /// Whether sinks, sources, webhooks and scheduled runs must wait. Operations are still taken.
    pub fn is_paused(&self) -> bool {
        *self.0.pause.is_paused.borrow()
    }

    /// [`Service::is_paused`], as it changes. A running service is never paused again.
    pub fn paused(&self) -> watch::Receiver<bool> {
        self.0.pause.watch()
    }

    /// Waits until the service is not paused.
    pub async fn resumed(&self) {
        self.paused().wait_for(|is_paused| !is_paused).await.expect("the service holds the sender");
    }

    /// Ends the pause for good. It blocks until that is on disk.
    pub fn resume(&self, by: &str) -> Result<(), PauseError> {
        let Pause { folder, is_paused } = &self.0.pause;
        let path = folder.join(PAUSED_FILE);
        match std::fs::remove_file(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => std::fs::File::open(folder).and_then(|folder| folder.sync_all()),
        }
        .map_err(|source| PauseError { path, source })?;
        if is_paused.send_replace(false) {
            tracing::info!(by, "resumed");
        }
        Ok(())
    }
}
