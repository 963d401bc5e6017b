//! All that the store asks of a key-value library, small enough for a test to fake and to break.

mod disk;
mod files;
mod pace;
#[cfg(feature = "sim")]
pub mod sim;
mod tree;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

pub use disk::DiskShelves;
pub(crate) use files::missing;
/// A value that is cheap to clone.
pub use lsm_tree::Slice as Bytes;
pub use pace::be_gentle_while;

use crate::StoreError;
use crate::error::Result;

/// Takes each key and value of a scan.
pub type Visit<'a> = dyn FnMut(&[u8], Bytes) -> Result<ControlFlow<()>> + 'a;

/// Takes each key of a load, in rising order, with its value or `None` to remove it.
pub type Fill<'a> = dyn FnMut(&[u8], Option<Bytes>) -> Result<()> + 'a;

/// A set of named shelves.
pub trait Shelves: Send + Sync {
    fn names(&self) -> Result<Vec<String>>;
    /// Opens a shelf, making an empty one if there is none. `compress` counts for new values.
    /// Two threads must not both be the first to open one name.
    fn open(&self, name: &str, compress: bool) -> Result<Arc<dyn Shelf>>;
    /// Deletes a shelf if it exists. Those who have it open can still read it. Its files go with the
    /// last of them, which may be the one that is returned.
    fn remove(&self, name: &str) -> Result<Option<Arc<dyn Shelf>>>;
    /// How to name a shelf in a message.
    fn path(&self, name: &str) -> PathBuf {
        name.into()
    }
}

/// A sorted map that is written in bulk.
pub trait Shelf: Send + Sync {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>>;
    /// Visits the entries from `start` on.
    fn scan(&self, start: &[u8], visit: &mut Visit<'_>) -> Result<()>;
    /// Writes what `write` gives, all or none of it. It is on disk when this returns.
    fn load(&self, write: &mut dyn FnMut(&mut Fill<'_>) -> Result<()>) -> Result<()>;
    /// Reads every stored byte against its checksum. Other calls check only what they read.
    fn check(&self) -> Result<()> {
        Ok(())
    }
    /// How to name the shelf in a message.
    fn path(&self) -> PathBuf;
}

impl dyn Shelf + '_ {
    pub(crate) fn damaged(&self, what: impl Into<String>) -> StoreError {
        StoreError::Damaged { path: self.path(), what: what.into() }
    }

    /// A value that the mark says must be there.
    pub(crate) fn expect(&self, key: &[u8]) -> Result<Bytes> {
        self.get(key)?.ok_or_else(|| self.damaged(format!("the key {key:02x?} is missing")))
    }
}
