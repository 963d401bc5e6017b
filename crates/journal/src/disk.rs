//! All that the journal asks of a file system, small enough for a test to fake and to break.

use std::io;
use std::path::PathBuf;

/// One folder of files. A change of names is durable only after [`Disk::sync`].
pub trait Disk: Send + Sync {
    /// The names of the files, in any order.
    fn list(&self) -> io::Result<Vec<String>>;
    /// Opens a file that exists.
    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>>;
    /// Opens a file, making an empty one if there is none.
    fn create(&self, name: &str) -> io::Result<Box<dyn DiskFile>>;
    /// Renames a file atomically.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// Deletes a file.
    fn remove(&self, name: &str) -> io::Result<()>;
    /// Makes every earlier creation, rename and removal durable.
    fn sync(&self) -> io::Result<()>;
    /// How to name a file in a message.
    fn path(&self, name: &str) -> PathBuf;
}

/// An open file. Offsets, lengths and the addresses of buffers are all multiples of
/// [`BLOCK_BYTES`](crate::BLOCK_BYTES).
pub trait DiskFile: Send {
    /// The file's length.
    fn size_bytes(&self) -> io::Result<u64>;
    /// Fills the whole buffer.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;
    /// Writes all the bytes.
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    /// Lengthens the file with zeros to at least `size_bytes`, and claims the space for it.
    /// A failure may leave it longer, but changes nothing that it held.
    fn reserve(&self, size_bytes: u64) -> io::Result<()>;
    /// Makes the contents and the length durable.
    fn sync(&self) -> io::Result<()>;
}
