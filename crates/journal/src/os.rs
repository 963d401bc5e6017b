//! The real file system, with direct I/O where it is offered.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{self, Path, PathBuf};

use rustix::fs::FallocateFlags;
use rustix::io::{Errno, retry_on_intr};

use crate::blocks::{BLOCK, Blocks};
use crate::{Disk, DiskFile};

/// A folder of the operating system.
#[derive(Debug)]
pub struct OsDisk {
    path: PathBuf,
    folder: File,
    writable: bool,
}

impl OsDisk {
    /// Opens the folder, first creating it and its parents durably if need be.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path::absolute(path)?;
        create_durably(&path)?;
        Ok(Self { writable: true, ..Self::read_only(path)? })
    }

    /// Opens a folder that exists, for [`inspect`](crate::inspect). It needs no right to write.
    pub fn read_only(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref().to_owned();
        Ok(Self { folder: File::open(&path)?, path, writable: false })
    }

    fn file(&self, name: &str, create: bool) -> io::Result<Box<dyn DiskFile>> {
        let path = self.path(name);
        let file =
            OpenOptions::new().read(true).write(self.writable).create(create).open(&path).map_err(
                |error| io::Error::new(error.kind(), format!("{}: {error}", path.display())),
            )?;
        #[cfg(target_os = "linux")]
        bypass_cache(&file)?;
        Ok(Box::new(OsFile(file)))
    }
}

fn create_durably(path: &Path) -> io::Result<()> {
    let Some(parent) = path.parent() else { return Ok(()) };
    if !parent.is_dir() {
        create_durably(parent)?;
    }
    fs::create_dir_all(path)?;
    // Even if the folder was there: whoever made it may have been killed before this sync.
    File::open(parent)?.sync_all()
}

#[cfg(target_os = "linux")]
fn bypass_cache(file: &File) -> io::Result<()> {
    use rustix::fs::{Advice, OFlags, fadvise, fcntl_setfl};

    match fcntl_setfl(file, OFlags::DIRECT) {
        // This file system only does buffered I/O. Linux keeps the pages of a failed sync and calls
        // them clean; unless they are dropped, recovery would take them for durable.
        Err(Errno::INVAL) => Ok(fadvise(file, 0, None, Advice::DontNeed)?),
        result => Ok(result?),
    }
}

impl Disk for OsDisk {
    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        self.file(name, false)
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        self.file(name, true)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path(from), self.path(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path(name))
    }

    fn sync(&self) -> io::Result<()> {
        self.folder.sync_all()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }
}

struct OsFile(File);

impl DiskFile for OsFile {
    fn size_bytes(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read_exact_at(buffer, offset)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, offset)
    }

    fn reserve(&self, size_bytes: u64) -> io::Result<()> {
        let start = self.size_bytes()? / BLOCK * BLOCK;
        if size_bytes <= start {
            return Ok(());
        }
        let more = size_bytes - start;
        match retry_on_intr(|| rustix::fs::fallocate(&self.0, FallocateFlags::empty(), start, more))
        {
            Err(Errno::NOTSUP) => self.write_at(start, Blocks::default().lend(more)),
            result => Ok(result?),
        }
    }

    fn sync(&self) -> io::Result<()> {
        // `fdatasync` on Linux; on macOS `F_FULLFSYNC`, which also empties the drive's cache.
        self.0.sync_data()
    }
}
