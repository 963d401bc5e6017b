//! One shelf on disk.
//!
//! A load compacts the tree before it returns. So there is no background thread for a full disk to
//! stop, and no backlog of tables that could grow.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use lsm_tree::compaction::{CompactionStrategy, Leveled, PullDown};
use lsm_tree::{AbstractTree, AnyTree, Guard, SeqNo};
use tempfile::TempDir;

use super::files::{self, Manifest, failed};
use super::pace::Pace;
use super::{Bytes, Fill, Shelf, Visit};
use crate::StoreError;
use crate::error::Result;

/// Every read is of the newest version, so compaction keeps no other. A scan that is under way
/// holds on to its own tables.
const NEWEST: SeqNo = SeqNo::MAX;
/// A manifest counts a level's runs in one byte.
const LEVEL_0_RUNS_MAX: usize = 64;
/// Loads that only append wait in level 0 until there are this many, since each compaction takes
/// several syncs even if it rewrites nothing.
const APPENDED_TABLES_MAX: usize = 16;
/// Tables that are smaller than this on average are gathered into one, until that has
/// [`GATHERED_BYTES`]. Otherwise a quiet ledger would add hundreds of files a day for ever, and
/// `lsm-tree` takes time in the square of their number.
const SMALL_TABLE_BYTES: u64 = 4 << 20;
const GATHERED_BYTES: u64 = 32 << 20;

pub(super) struct TreeShelf {
    tree: AnyTree,
    folder: PathBuf,
    /// Where the tree is, if the shelf is only for reading.
    stand_in: Option<TempDir>,
    writing: Mutex<()>,
    /// The folder is to go with the last reader.
    pub is_removed: AtomicBool,
}

impl TreeShelf {
    pub fn new(tree: AnyTree, folder: PathBuf, stand_in: Option<TempDir>) -> Self {
        Self { tree, folder, stand_in, writing: Mutex::default(), is_removed: false.into() }
    }

    /// `lsm-tree` does not say which file it found damaged, so look at those that hold keys from
    /// `key` on, nearest first.
    fn locate(&self, key: &[u8], error: lsm_tree::Error) -> StoreError {
        let (error, version) = (explain(&self.folder, error), self.tree.current_version());
        if !matches!(error, StoreError::Damaged { .. }) {
            return error;
        }
        let mut tables: Vec<_> = version.iter_tables().collect();
        tables.retain(|table| **table.metadata.key_range.max() >= *key);
        tables.sort_by_key(|table| table.metadata.key_range.min());
        let check = |table: &lsm_tree::Table| {
            let path = files::table_path(&self.folder, table.id());
            files::check_table(&path, table.checksum().into_u128()).err()
        };
        tables.into_iter().find_map(check).unwrap_or(error)
    }

    fn ingest(&self, write: &mut dyn FnMut(&mut Fill<'_>) -> Result<()>) -> Result<()> {
        let explain = |error| explain(&self.folder, error);
        // An ingestion makes its file at once, and one that stays empty would leave it behind.
        let (mut started, mut pace) = (None, Pace::start());
        write(&mut |key, value| {
            let ingestion = match &mut started {
                Some(ingestion) => ingestion,
                None => started.insert(self.tree.ingestion().map_err(explain)?),
            };
            let table = || files::table_path(&self.folder, self.tree.next_table_id() - 1);
            pace.wrote(value.as_ref().map_or(0, |value| value.len()), table);
            match value {
                Some(value) => ingestion.write(key, value).map_err(explain),
                None => ingestion.write_tombstone(key).map_err(explain),
            }
        })?;
        started.map_or(Ok(()), |ingestion| ingestion.finish().map_err(explain))
    }

    fn compact(&self) -> Result<()> {
        let level_0_bytes = || self.tree.current_version().l0().size();
        if self.tree.l0_run_count() <= 1 {
            let tables = self.tree.current_version().l0().table_count();
            if tables < APPENDED_TABLES_MAX {
                return Ok(());
            }
            if level_0_bytes() < tables as u64 * SMALL_TABLE_BYTES {
                self.compact_once(PullDown(0, 0))?;
                if level_0_bytes() < GATHERED_BYTES {
                    return Ok(());
                }
            }
        }
        while self.compact_once(Leveled::default())? {}
        Ok(())
    }

    /// Whether it changed anything.
    fn compact_once(&self, strategy: impl CompactionStrategy + 'static) -> Result<bool> {
        let before = self.tree.current_version().id();
        self.tidily(|| {
            self.tree.compact(Arc::new(strategy), NEWEST).map_err(|error| self.locate(&[], error))
        })?;
        Ok(self.tree.current_version().id() != before)
    }

    /// Runs a step that adds tables. If it finds the disk full, the room that it took is given back.
    fn tidily(&self, step: impl FnOnce() -> Result<()>) -> Result<()> {
        let (version, first_new) = (self.tree.current_version().id(), self.tree.next_table_id());
        let result = step();
        if matches!(result, Err(StoreError::Full)) {
            if Manifest::read(&self.folder)?.version != version {
                // It failed at its last sync, so only a restart can tell which version stands.
                let source = io::ErrorKind::StorageFull.into();
                return Err(StoreError::Io { path: self.path(), source });
            }
            for table in first_new..self.tree.next_table_id() {
                let path = files::table_path(&self.folder, table);
                if path.exists() {
                    fs::remove_file(&path).map_err(failed(&path))?;
                }
            }
        }
        result
    }
}

impl Shelf for TreeShelf {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        self.tree.get(key, NEWEST).map_err(|error| self.locate(key, error))
    }

    fn scan(&self, start: &[u8], visit: &mut Visit<'_>) -> Result<()> {
        let mut reached = None;
        for entry in self.tree.range(start.., NEWEST, None) {
            let locate = |error| self.locate(reached.as_deref().unwrap_or(start), error);
            let (key, value) = entry.into_inner().map_err(locate)?;
            if visit(&key, value)?.is_break() {
                break;
            }
            reached = Some(key);
        }
        Ok(())
    }

    fn load(&self, write: &mut dyn FnMut(&mut Fill<'_>) -> Result<()>) -> Result<()> {
        if self.stand_in.is_some() {
            return Err(failed(&self.folder)(io::ErrorKind::ReadOnlyFilesystem.into()));
        }
        let _writing = self.writing.lock().expect("a panic stops the process");
        if self.tree.l0_run_count() >= LEVEL_0_RUNS_MAX {
            self.compact()?;
        }
        self.tidily(|| self.ingest(write))?;
        // The manifest before would otherwise stay until the tree is next compacted.
        let freed = self.tree.get_version_history_lock().maintenance(&self.folder, NEWEST);
        freed.map_err(|error| explain(&self.folder, error))?;
        match self.compact() {
            // The load stands, and the next one compacts.
            Err(StoreError::Full) => Ok(()),
            result => result,
        }
    }

    fn check(&self) -> Result<()> {
        let _writing = self.writing.lock().expect("a panic stops the process");
        Manifest::read(&self.folder)?.check_tables()
    }

    fn path(&self) -> PathBuf {
        self.folder.clone()
    }
}

impl Drop for TreeShelf {
    fn drop(&mut self) {
        if self.is_removed.load(Relaxed)
            && let Err(error) = super::disk::delete(&self.folder)
        {
            tracing::warn!(%error, "files that are no longer needed stay until the next start");
        }
    }
}

pub(super) fn explain(path: &Path, error: lsm_tree::Error) -> StoreError {
    match error {
        lsm_tree::Error::Io(source) => failed(path)(source),
        other => StoreError::Damaged { path: path.into(), what: other.to_string() },
    }
}
