//! Shelves as `fjall` keyspaces.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fjall::config::{CompressionPolicy, FilterPolicy, PartitioningPolicy, PinningPolicy};
use fjall::{CompressionType, Database, Keyspace, KeyspaceCreateOptions, LsmError};

use super::{Bytes, Fill, Shelf, Shelves, Visit};
use crate::StoreError;
use crate::error::Result;

/// `fjall` counts a level's runs in one byte, and an ingestion does not wait for compaction.
const LEVEL_0_TABLES_MAX: usize = 64;

pub struct DiskShelves {
    database: Database,
    path: PathBuf,
}

impl DiskShelves {
    pub fn open(path: &Path, cache_bytes: u64) -> Result<Self> {
        let builder = Database::builder(path).cache_size(cache_bytes).worker_threads(1);
        let database = builder.open().map_err(|error| explain(path, error))?;
        Ok(Self { database, path: path.into() })
    }
}

impl Shelves for DiskShelves {
    fn names(&self) -> Result<Vec<String>> {
        Ok(self.database.list_keyspace_names().iter().map(|name| (**name).to_owned()).collect())
    }

    fn open(&self, name: &str, compress: bool) -> Result<Arc<dyn Shelf>> {
        let options = || {
            let compression = if compress { CompressionType::Lz4 } else { CompressionType::None };
            KeyspaceCreateOptions::default()
                .data_block_compression_policy(CompressionPolicy::all(compression))
                // The store only asks for keys that exist.
                .filter_policy(FilterPolicy::disabled())
                // Indexes are read in small parts through the cache, so memory stays bounded.
                .index_block_partitioning_policy(PartitioningPolicy::all(true))
                .index_block_pinning_policy(PinningPolicy::all(false))
        };
        let keyspace = self.database.keyspace(name, options);
        Ok(Arc::new(DiskShelf(keyspace.map_err(|error| explain(&self.path, error))?)))
    }

    fn remove(&self, name: &str) -> Result<()> {
        if !self.database.keyspace_exists(name) {
            return Ok(());
        }
        let keyspace = self.database.keyspace(name, KeyspaceCreateOptions::default);
        keyspace
            .and_then(|keyspace| self.database.delete_keyspace(keyspace))
            .map_err(|error| explain(&self.path, error))
    }
}

struct DiskShelf(Keyspace);

impl DiskShelf {
    fn check<T>(&self, result: fjall::Result<T>) -> Result<T> {
        result.map_err(|error| explain(self.0.path(), error))
    }
}

impl Shelf for DiskShelf {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        self.check(self.0.get(key))
    }

    fn scan(&self, start: &[u8], visit: &mut Visit<'_>) -> Result<()> {
        for entry in self.0.range(start..) {
            let (key, value) = self.check(entry.into_inner())?;
            if visit(&key, value)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn load(&self, write: &mut dyn FnMut(&mut Fill<'_>) -> Result<()>) -> Result<()> {
        // The compaction worker ends for good at its first error, such as a full disk.
        if self.0.l0_table_count() >= LEVEL_0_TABLES_MAX {
            self.check(self.0.major_compact())?;
        }
        // An ingestion makes its file at once, and one that stays empty would leave it behind.
        let mut started = None;
        write(&mut |key, value| {
            let ingestion = match &mut started {
                Some(ingestion) => ingestion,
                None => started.insert(self.check(self.0.start_ingestion())?),
            };
            self.check(match value {
                Some(value) => ingestion.write(key, value),
                None => ingestion.write_tombstone(key),
            })
        })?;
        started.map_or(Ok(()), |ingestion| self.check(ingestion.finish()))
    }

    fn path(&self) -> PathBuf {
        self.0.path().into()
    }
}

fn explain(path: &Path, error: fjall::Error) -> StoreError {
    use io::ErrorKind::{InvalidData, QuotaExceeded, StorageFull, UnexpectedEof};
    let path = path.into();
    match error {
        fjall::Error::Io(source) | fjall::Error::Storage(LsmError::Io(source)) => match source
            .kind()
        {
            StorageFull | QuotaExceeded => StoreError::Full,
            InvalidData | UnexpectedEof => StoreError::Damaged { path, what: source.to_string() },
            _ => StoreError::Io { path, source },
        },
        fjall::Error::Poisoned | fjall::Error::Locked => {
            StoreError::Io { path, source: io::Error::other(error) }
        }
        other => StoreError::Damaged { path, what: other.to_string() },
    }
}
