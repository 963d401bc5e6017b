//! Shelves as `lsm-tree` trees, each in a folder of its name.
//!
//! `lsm-tree` is the storage layer of `fjall`. The rest of `fjall` does not suit shelves that come
//! and go with every flush: its list of keyspaces frees nothing until it is opened again, and it
//! deletes any keyspace that it cannot find in that list.
//!
//! A shelf is made and deleted under a name that ends in `.tmp`. So a folder under any other name
//! is whole, and one that lacks a file is damaged, never half made.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use lsm_tree::config::{CompressionPolicy, FilterPolicy, PinningPolicy};
use lsm_tree::file::{TABLES_FOLDER, fsync_directory};
use lsm_tree::{
    AbstractTree, AnyTree, Cache, CompressionType, Config, DescriptorTable, SequenceNumberCounter,
};
use tempfile::TempDir;

use super::files::{self, Manifest, failed};
use super::pace::rest_after_step;
use super::tree::{TreeShelf, explain};
use super::{Shelf, Shelves};
use crate::error::Result;

const UNFINISHED: &str = ".tmp";
const OPEN_FILES_MAX: usize = 256;

pub struct DiskShelves {
    path: PathBuf,
    cache: Arc<Cache>,
    descriptors: Arc<DescriptorTable>,
    /// Every shelf, with its tree once that has been opened.
    shelves: Mutex<BTreeMap<String, Option<Arc<TreeShelf>>>>,
    read_only: bool,
}

impl DiskShelves {
    /// Opens the shelves in `path`, making the folder if need be. The caller holds its lock.
    pub fn open(path: &Path, cache_bytes: u64) -> Result<Self> {
        fs::create_dir_all(path).map_err(failed(path))?;
        for name in files::names(path)?.iter().filter(|name| name.ends_with(UNFINISHED)) {
            fs::remove_dir_all(path.join(name)).map_err(failed(&path.join(name)))?;
        }
        // Whoever last renamed a shelf may have been killed before this sync.
        fsync_directory(path).map_err(failed(path))?;
        Ok(Self { read_only: false, ..Self::read_only(path, cache_bytes)? })
    }

    /// Opens the shelves so that nothing in `path` changes. Loads fail, and removals are only noted.
    pub fn read_only(path: &Path, cache_bytes: u64) -> Result<Self> {
        let is_shelf = |name: &String| !name.ends_with(UNFINISHED) && path.join(name).is_dir();
        let shelves = files::names(path)?.into_iter().filter(is_shelf).map(|name| (name, None));
        Ok(Self {
            path: path.into(),
            cache: Arc::new(Cache::with_capacity_bytes(cache_bytes)),
            descriptors: Arc::new(DescriptorTable::new(OPEN_FILES_MAX)),
            shelves: Mutex::new(shelves.collect()),
            read_only: true,
        })
    }

    fn shelves(&self) -> MutexGuard<'_, BTreeMap<String, Option<Arc<TreeShelf>>>> {
        self.shelves.lock().expect("a panic stops the process")
    }

    fn tree(&self, folder: &Path, compress: bool) -> lsm_tree::Result<AnyTree> {
        let compression = if compress { CompressionType::Lz4 } else { CompressionType::None };
        // The state is read once, into the ledger's memory. Cached, it would be there twice.
        let is_state = folder.ends_with(crate::mark::STATE);
        let cache =
            if is_state { Cache::with_capacity_bytes(0).into() } else { self.cache.clone() };
        let loads = SequenceNumberCounter::default();
        let tree = Config::new(folder, loads.clone(), SequenceNumberCounter::default())
            .use_cache(cache)
            .use_descriptor_table(Some(self.descriptors.clone()))
            .data_block_compression_policy(CompressionPolicy::all(compression))
            // The store only asks for keys that exist.
            .filter_policy(FilterPolicy::disabled())
            // Indexes are read in small parts through the cache, so memory stays bounded.
            .index_block_partitioning_policy(PinningPolicy::all(true))
            .index_block_pinning_policy(PinningPolicy::all(false))
            .open()?;
        // Of two values of a key, the one with the higher number counts.
        loads.set(tree.get_highest_seqno().map_or(0, |highest| highest + 1));
        Ok(tree)
    }

    fn create(&self, folder: &Path) -> Result<()> {
        let draft = unfinished(folder);
        let made = self.tree(&draft, false).map_err(|error| explain(folder, error));
        let made = made.and_then(|_| fs::rename(&draft, folder).map_err(failed(folder)));
        if made.is_err() {
            // The first error is the one to report, and the next start removes what this cannot.
            drop(fs::remove_dir_all(&draft));
        }
        made
    }

    fn open_existing(&self, folder: PathBuf, compress: bool) -> Result<TreeShelf> {
        // `lsm-tree` trusts its manifest unchecked, and deletes the tables that it does not list.
        let manifest = Manifest::read(&folder)?;
        manifest.check_trailers()?;
        let stand_in: Option<TempDir> = self.read_only.then(|| manifest.stand_in()).transpose()?;
        if stand_in.is_none() {
            // What is read now must outlast a power cut, even if its writer was killed.
            [&folder, &self.path]
                .into_iter()
                .try_for_each(|folder| fsync_directory(folder).map_err(failed(folder)))?;
        }
        match self.tree(stand_in.as_ref().map_or(&folder, TempDir::path), compress) {
            Ok(tree) => Ok(TreeShelf::new(tree, folder, stand_in)),
            Err(error) => Err(manifest.check_tables().err().unwrap_or(explain(&folder, error))),
        }
    }
}

impl Shelves for DiskShelves {
    fn names(&self) -> Result<Vec<String>> {
        Ok(self.shelves().keys().cloned().collect())
    }

    fn open(&self, name: &str, compress: bool) -> Result<Arc<dyn Shelf>> {
        let folder = self.path.join(name);
        let known = self.shelves().get(name).cloned();
        match known {
            Some(Some(shelf)) => return Ok(shelf),
            Some(None) => {}
            None if self.read_only => return Err(files::missing(&folder)),
            None => self.create(&folder)?,
        }
        // The list is not locked through the syncs, or a merge that only gets spare time would hold
        // up a flush. It knows of the folder first, in case that cannot be opened.
        self.shelves().insert(name.into(), None);
        let shelf = Arc::new(self.open_existing(folder, compress)?);
        self.shelves().insert(name.into(), Some(shelf.clone()));
        Ok(shelf)
    }

    fn remove(&self, name: &str) -> Result<Option<Arc<dyn Shelf>>> {
        let shelf = self.shelves().remove(name).filter(|_| !self.read_only);
        match shelf {
            Some(Some(shelf)) => {
                shelf.is_removed.store(true, Relaxed);
                Ok(Some(shelf))
            }
            Some(None) => delete(&self.path.join(name)).map(|()| None),
            None => Ok(None),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }
}

fn unfinished(folder: &Path) -> PathBuf {
    let mut path = folder.as_os_str().to_owned();
    path.push(UNFINISHED);
    path.into()
}

pub(super) fn delete(folder: &Path) -> Result<()> {
    let doomed = unfinished(folder);
    let delete = || {
        fs::rename(folder, &doomed)?;
        fsync_directory(&doomed.join(".."))?;
        // A disk that is told of each freed block can be busy for seconds with a large shelf.
        for table in fs::read_dir(doomed.join(TABLES_FOLDER)).into_iter().flatten() {
            let began = Instant::now();
            fs::remove_file(table?.path())?;
            rest_after_step(began);
        }
        fs::remove_dir_all(&doomed)
    };
    delete().map_err(failed(folder))
}
