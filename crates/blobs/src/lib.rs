//! Files too large for a document, in one folder, each named by the BLAKE3 hash of its content.
//!
//! A file is written under `incoming/`, synced, and renamed; then the folder is synced. Only then
//! is there a [`Blob`] to put in a document, so no document ever names a file that a crash could
//! lose. Files are never changed or removed, so a backup may copy them while the server runs.
//!
//! Every call here blocks.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use blake3::{Hash, Hasher};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

/// The folder's name within the data folder.
pub const FOLDER: &str = "blobs";
/// Twice the ledger's own reserve, so that files are refused well before payments are.
pub const RESERVE_BYTES: u64 = 512 << 20;
const INCOMING: &str = "incoming";
/// How much is written between two looks at the room on the disk.
const ROOM_CHECK_BYTES: u64 = 1 << 20;

/// A file that is safely stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    #[serde(with = "hex")]
    pub blake3: Hash,
    pub bytes: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum BlobError {
    #[error("the disk is nearly full, so the file was not stored")]
    DiskFull,
    #[error("{} does not hold what was stored there; restore it from a backup", .0.display())]
    Damaged(PathBuf),
    #[error("too few nodes of the cluster took the file, so it was not stored")]
    NoMajority,
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> BlobError {
    move |source| match source.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => BlobError::DiskFull,
        _ => BlobError::Io { path: path.into(), source },
    }
}

/// The other nodes of a cluster.
pub trait Peers: Send + Sync {
    /// Has a majority store a file that is stored here, and says whether it did.
    fn spread(&self, blob: Blob) -> bool;
    /// Copies here every file that a node within reach has.
    fn gather(&self);
}

#[derive(Clone)]
pub struct Blobs {
    folder: Arc<Path>,
    peers: Option<Arc<dyn Peers>>,
    reserve_bytes: u64,
}

impl Blobs {
    /// Opens the folder within `data_dir`, which this process must have to itself, and removes what
    /// a crash left half written. No file is taken while the disk has less than `reserve_bytes` free.
    pub fn open(data_dir: &Path, reserve_bytes: u64) -> Result<Self, BlobError> {
        let folder = data_dir.join(FOLDER);
        let incoming = folder.join(INCOMING);
        if incoming.exists() {
            fs::remove_dir_all(&incoming).map_err(at(&incoming))?;
        }
        fs::create_dir_all(&incoming).map_err(at(&incoming))?;
        sync_folder(data_dir)?;
        Ok(Self { folder: folder.into(), peers: None, reserve_bytes })
    }

    /// The folder within `data_dir` as it is, for a caller that only reads.
    pub fn as_found(data_dir: &Path) -> Self {
        Self { folder: data_dir.join(FOLDER).into(), peers: None, reserve_bytes: 0 }
    }

    /// The same folder as a cluster's leader uses it. A file counts as stored once a majority has
    /// it, and this node may not have been of that majority.
    pub fn with_peers(&self, peers: Arc<dyn Peers>) -> Self {
        Self { peers: Some(peers), ..self.clone() }
    }

    pub fn put(&self, content: &[u8]) -> Result<Blob, BlobError> {
        let mut writer = self.writer()?;
        writer.append(content)?;
        writer.finish()
    }

    /// Begins a file. Dropping the writer leaves nothing behind.
    pub fn writer(&self) -> Result<BlobWriter, BlobError> {
        self.check_room(0)?;
        let incoming = self.folder.join(INCOMING);
        let file = NamedTempFile::new_in(&incoming).map_err(at(&incoming))?;
        Ok(BlobWriter { blobs: self.clone(), file, hasher: Hasher::new(), unchecked_bytes: 0 })
    }

    /// Reads a file as a stream. If it is damaged, an error comes in place of its last bytes.
    pub fn reader(&self, blob: Blob) -> Result<BlobReader, BlobError> {
        let path = self.path(blob.blake3);
        if let Some(peers) = self.peers.as_ref().filter(|_| !path.exists()) {
            peers.gather();
        }
        let file = File::open(&path).map_err(at(&path))?;
        if file.metadata().map_err(at(&path))?.len() != blob.bytes {
            return Err(BlobError::Damaged(path));
        }
        Ok(BlobReader { file, path, blob, hasher: Hasher::new() })
    }

    pub fn read(&self, blob: Blob) -> Result<Vec<u8>, BlobError> {
        self.reader(blob)?.next_part(usize::MAX)
    }

    /// Checks a whole file, and then opens it for a reader that seeks or acts as it goes.
    pub fn checked_file(&self, blob: Blob) -> Result<File, BlobError> {
        let mut reader = self.reader(blob)?;
        while !reader.next_part(1 << 18)?.is_empty() {}
        File::open(&reader.path).map_err(at(&reader.path))
    }

    /// The file with that hash, if it is stored.
    pub fn find(&self, blake3: Hash) -> Result<Option<Blob>, BlobError> {
        let path = self.path(blake3);
        match fs::metadata(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            found => Ok(Some(Blob { blake3, bytes: found.map_err(at(&path))?.len() })),
        }
    }

    /// Every file, in no order.
    pub fn list(&self) -> Result<Vec<Blob>, BlobError> {
        self.peers.iter().for_each(|peers| peers.gather());
        let mut blobs = Vec::new();
        for entry in fs::read_dir(&self.folder).map_err(at(&self.folder))? {
            if let Ok(hash) = entry.map_err(at(&self.folder))?.file_name().to_string_lossy().parse()
            {
                blobs.extend(self.find(hash)?);
            }
        }
        Ok(blobs)
    }

    /// Checks every file, and says how many there are.
    pub fn check_all(&self) -> Result<usize, BlobError> {
        let all = if self.folder.exists() { self.list()? } else { Vec::new() };
        all.iter().try_for_each(|&blob| self.checked_file(blob).map(drop))?;
        Ok(all.len())
    }

    /// Where a file lies. Whatever is read from there directly has not been checked.
    pub fn path(&self, hash: Hash) -> PathBuf {
        self.folder.join(hash.to_hex().as_str())
    }

    /// Refuses unless `bytes` more would leave the reserve untouched.
    pub fn check_room(&self, bytes: u64) -> Result<(), BlobError> {
        let disk = rustix::fs::statvfs(&*self.folder).map_err(|it| at(&self.folder)(it.into()))?;
        let free_bytes = disk.f_bavail.saturating_mul(disk.f_frsize);
        // Some file systems cannot tell their size, and give zero.
        if disk.f_blocks > 0 && free_bytes < self.reserve_bytes.saturating_add(bytes) {
            return Err(BlobError::DiskFull);
        }
        Ok(())
    }
}

pub struct BlobWriter {
    blobs: Blobs,
    file: NamedTempFile,
    hasher: Hasher,
    unchecked_bytes: u64,
}

impl BlobWriter {
    /// After an error the writer must be dropped.
    pub fn append(&mut self, bytes: &[u8]) -> Result<(), BlobError> {
        self.unchecked_bytes += bytes.len() as u64;
        if self.unchecked_bytes >= ROOM_CHECK_BYTES {
            self.blobs.check_room(std::mem::take(&mut self.unchecked_bytes))?;
        }
        self.file.write_all(bytes).map_err(at(&self.blobs.folder))?;
        self.hasher.update(bytes);
        Ok(())
    }

    /// What has been written so far, to be read before it is kept or dropped.
    pub fn reopen(&self) -> Result<File, BlobError> {
        self.file.reopen().map_err(at(&self.blobs.folder))
    }

    /// The hash of what has been written so far.
    pub fn hash(&self) -> Hash {
        self.hasher.finalize()
    }

    /// Makes the file durable under its name. It replaces an earlier copy, which mends a damaged one.
    pub fn finish(self) -> Result<Blob, BlobError> {
        let blob = Blob { blake3: self.hash(), bytes: self.hasher.count() };
        let path = self.blobs.path(blob.blake3);
        self.file.as_file().sync_all().map_err(at(&path))?;
        self.file.persist(&path).map_err(|failed| at(&path)(failed.error))?;
        sync_folder(&self.blobs.folder)?;
        let is_safe = self.blobs.peers.is_none_or(|peers| peers.spread(blob));
        is_safe.then_some(blob).ok_or(BlobError::NoMajority)
    }
}

/// Unbuffered. An error holds a [`BlobError`].
impl Write for BlobWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct BlobReader {
    file: File,
    path: PathBuf,
    blob: Blob,
    hasher: Hasher,
}

impl BlobReader {
    /// The next `bytes_max` bytes, or as many as are left.
    pub fn next_part(&mut self, bytes_max: usize) -> Result<Vec<u8>, BlobError> {
        let left = self.blob.bytes - self.hasher.count();
        let mut part = vec![0; left.min(bytes_max as u64) as usize];
        self.file.read_exact(&mut part).map_err(at(&self.path))?;
        self.hasher.update(&part);
        // Checked before the last part is handed over, so that nobody ever has the whole of it.
        if self.hasher.count() == self.blob.bytes && self.hasher.finalize() != self.blob.blake3 {
            return Err(BlobError::Damaged(self.path.clone()));
        }
        Ok(part)
    }
}

/// An error holds a [`BlobError`].
impl Read for BlobReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let part = self.next_part(buffer.len()).map_err(io::Error::other)?;
        buffer[..part.len()].copy_from_slice(&part);
        Ok(part.len())
    }
}

fn sync_folder(folder: &Path) -> Result<(), BlobError> {
    File::open(folder).and_then(|folder| folder.sync_all()).map_err(at(folder))
}

/// A hash as its file's name, so that a document shows which file it needs.
mod hex {
    use blake3::Hash;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(hash: &Hash, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(hash)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Hash, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}
