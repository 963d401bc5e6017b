//! The files of a tree, checked before `lsm-tree` reads them.
//!
//! ```text
//! current     version (u64)   checksum of its manifest (u128)   0
//! vN          the manifest: every table's number and the checksum of its whole file
//! tables/N    blocks, each with a checksum   table of contents   trailer
//! ```
//!
//! So every byte is covered from `current` down. `lsm-tree` writes all these checksums, which are
//! XXH3-128 and little-endian like every number here, but it checks only those of blocks and of
//! tables of contents, and those only after it has believed their lengths.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use lsm_tree::coding::Decode;
use lsm_tree::file::{CURRENT_VERSION_FILE, TABLES_FOLDER};
use lsm_tree::table::block::Header;
use tempfile::TempDir;
use twox_hash::XxHash3_128;

use crate::StoreError;
use crate::error::Result;

/// Magic, version and sort of checksum; the checksum, start and length of the table of contents.
const TRAILER_BYTES: u64 = 6 + 16 + 8 + 8;
const READ_BYTES: usize = 64 << 10;

pub(super) struct Manifest {
    folder: PathBuf,
    pub version: u64,
    /// The number and checksum of each.
    tables: Vec<(u64, u128)>,
}

impl Manifest {
    pub fn read(folder: &Path) -> Result<Self> {
        let current = folder.join(CURRENT_VERSION_FILE);
        let parse = |mut bytes: &[u8]| {
            let version = u64::from_le_bytes(take(&mut bytes)?);
            let checksum = u128::from_le_bytes(take(&mut bytes)?);
            (bytes == [0]).then_some((version, checksum))
        };
        let (version, checksum) = parse(&fs::read(&current).map_err(failed(&current))?)
            .ok_or_else(|| damaged(&current, "it cannot be read"))?;

        let path = folder.join(format!("v{version}"));
        let disagree = |what| damaged(&path, format!("{what}, or else {} is", current.display()));
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(disagree("it is missing")),
            read => read.map_err(failed(&path)),
        }?;
        if XxHash3_128::oneshot(&bytes) != checksum {
            return Err(disagree("its checksum does not hold"));
        }
        let tables = listed_tables(&bytes).ok_or_else(|| damaged(&path, "it cannot be read"))?;
        Ok(Self { folder: folder.into(), version, tables })
    }

    /// Checks that every table is there, and that its table of contents is safe to read.
    pub fn check_trailers(&self) -> Result<()> {
        self.tables.iter().try_for_each(|&(table, _)| {
            let path = table_path(&self.folder, table);
            open_table(&path).map(drop)
        })
    }

    /// Reads every byte of every table.
    pub fn check_tables(&self) -> Result<()> {
        let check = |&(table, checksum)| check_table(&table_path(&self.folder, table), checksum);
        self.tables.iter().try_for_each(check)
    }

    /// A folder of links to the tree's files, in which opening it can delete nothing that matters.
    pub fn stand_in(&self) -> Result<TempDir> {
        let scratch = TempDir::with_prefix("tallyhold-").map_err(failed(&std::env::temp_dir()))?;
        let link = || {
            let folder = fs::canonicalize(&self.folder)?;
            fs::create_dir(scratch.path().join(TABLES_FOLDER))?;
            let tables = self.tables.iter().map(|&(table, _)| table_path(Path::new(""), table));
            let others = [CURRENT_VERSION_FILE.into(), format!("v{}", self.version).into()];
            tables.chain(others).try_for_each(|name| {
                std::os::unix::fs::symlink(folder.join(&name), scratch.path().join(&name))
            })
        };
        link().map_err(failed(scratch.path()))?;
        Ok(scratch)
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

/// The section `tables` lists levels, each of runs, each of tables.
fn listed_tables(manifest: &[u8]) -> Option<Vec<(u64, u128)>> {
    let reader = sfa::Reader::from_reader(&mut io::Cursor::new(manifest)).ok()?;
    let rest = &mut manifest.get(reader.toc().section(b"tables")?.pos() as usize..)?;
    let mut tables = Vec::new();
    for _level in 0..u8::from_le_bytes(take(rest)?) {
        for _run in 0..u8::from_le_bytes(take(rest)?) {
            for _table in 0..u32::from_le_bytes(take(rest)?) {
                let (number, [_sort]) = (u64::from_le_bytes(take(rest)?), take(rest)?);
                tables.push((number, u128::from_le_bytes(take(rest)?)));
                let _load: [u8; 8] = take(rest)?;
            }
        }
    }
    Some(tables)
}

pub(super) fn table_path(folder: &Path, table: u64) -> PathBuf {
    folder.join(TABLES_FOLDER).join(table.to_string())
}

fn checksum(bytes: impl Read) -> io::Result<u128> {
    let (mut reader, mut hasher) =
        (BufReader::with_capacity(READ_BYTES, bytes), XxHash3_128::new());
    while let part @ [_, ..] = reader.fill_buf()? {
        hasher.write(part);
        let length = part.len();
        reader.consume(length);
    }
    Ok(hasher.finish_128())
}

/// Opens a table whose table of contents is whole.
fn open_table(path: &Path) -> Result<File> {
    let mut file = File::open(path).map_err(failed(path))?;
    let size_bytes = file.metadata().map_err(failed(path))?.len();
    let mut holds = || {
        let Some(end) = size_bytes.checked_sub(TRAILER_BYTES) else { return Ok(false) };
        let (mut expected, mut start) = ([0; 16], [0; 8]);
        file.seek(SeekFrom::Start(end + 6))?;
        file.read_exact(&mut expected).and_then(|()| file.read_exact(&mut start))?;
        let start = file.seek(SeekFrom::Start(u64::from_le_bytes(start).min(end)))?;
        Ok(checksum((&file).take(end - start))? == u128::from_le_bytes(expected))
    };
    if holds().map_err(failed(path))? {
        return Ok(file);
    }
    Err(damaged(
        path,
        format!("the table of contents that ends at offset {size_bytes} is not whole"),
    ))
}

pub(super) fn check_table(path: &Path, expected: u128) -> Result<()> {
    let mut file = open_table(path)?;
    if file.rewind().and_then(|()| checksum(&file)).map_err(failed(path))? == expected {
        return Ok(());
    }
    Err(match first_bad_block(&mut file) {
        Some(offset) => damaged(path, format!("the block at offset {offset} fails its checksum")),
        None => damaged(path, "its checksum is not the one in its manifest"),
    })
}

fn first_bad_block(file: &mut File) -> Option<u64> {
    let contents = sfa::Reader::from_reader(file).ok()?;
    let sections = [&b"data"[..], b"index", b"tli", b"meta"];
    sections.into_iter().filter_map(|name| contents.toc().section(name)).find_map(|section| {
        let mut offset = file.seek(SeekFrom::Start(section.pos())).ok()?;
        while offset < section.pos() + section.len() {
            let holds = |header: &Header| {
                let found = checksum((&*file).take(header.data_length.into()));
                found.is_ok_and(|found| found == header.checksum.into_u128())
            };
            let Some(header) = Header::decode_from(&mut &*file).ok().filter(holds) else {
                return Some(offset);
            };
            offset += Header::serialized_len() as u64 + u64::from(header.data_length);
        }
        None
    })
}

pub(super) fn names(folder: &Path) -> Result<Vec<String>> {
    let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    let names = fs::read_dir(folder).and_then(|all| all.map(|entry| entry.map(name)).collect());
    names.map_err(failed(folder))
}

fn damaged(path: &Path, what: impl Into<String>) -> StoreError {
    StoreError::Damaged { path: path.into(), what: what.into() }
}

pub(crate) fn missing(path: &Path) -> StoreError {
    damaged(path, "it is missing")
}

pub(super) fn failed(path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    use io::ErrorKind::{InvalidData, NotFound, QuotaExceeded, StorageFull, UnexpectedEof};
    move |source| match source.kind() {
        StorageFull | QuotaExceeded => StoreError::Full,
        NotFound => missing(path),
        InvalidData | UnexpectedEof => damaged(path, source.to_string()),
        _ => StoreError::Io { path: path.into(), source },
    }
}
