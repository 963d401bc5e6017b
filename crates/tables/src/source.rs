//! Bytes that can be read more than once, since an ambiguous cell is settled by the whole file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, Mutex};

/// A file's content. Clones share it.
#[derive(Clone)]
pub struct Source {
    content: Arc<Mutex<dyn Content>>,
    size_bytes: u64,
}

trait Content: Read + Seek + Send {}
impl<T: Read + Seek + Send> Content for T {}

impl Source {
    pub fn path(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::file(File::open(path)?)
    }

    /// The whole of an open file. A pipe is first copied to a temporary file.
    pub fn file(file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Self::spool(file);
        }
        Ok(Self { content: Arc::new(Mutex::new(file)), size_bytes: metadata.len() })
    }

    pub fn bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Self {
        let size_bytes = bytes.as_ref().len() as u64;
        Self { content: Arc::new(Mutex::new(io::Cursor::new(bytes))), size_bytes }
    }

    /// Copies a stream to a temporary file. The caller bounds the stream.
    pub fn spool(mut stream: impl Read) -> io::Result<Self> {
        let mut file = tempfile::tempfile()?;
        io::copy(&mut stream, &mut file)?;
        Self::file(file)
    }

    pub fn size_bytes(&self) -> u64 {
        self.size_bytes
    }

    /// An unbuffered reader from the start, independent of every other.
    pub fn reader(&self) -> SourceReader {
        SourceReader { source: self.clone(), position: 0 }
    }

    /// Up to `length` bytes from `offset`.
    pub fn peek(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length);
        let reader = SourceReader { source: self.clone(), position: offset };
        reader.take(length as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// One position in a [`Source`].
#[derive(Clone)]
pub struct SourceReader {
    source: Source,
    position: u64,
}

impl Read for SourceReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut content = self.source.content.lock().expect("no reader panics while reading");
        content.seek(SeekFrom::Start(self.position))?;
        let count = content.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for SourceReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(offset) => self.source.size_bytes.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
