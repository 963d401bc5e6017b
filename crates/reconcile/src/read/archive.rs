//! Zip and gzip, unpacked to temporary files within limits.

use std::io::{BufReader, Read};

use flate2::read::MultiGzDecoder;
use tables::Source;
use zip::ZipArchive;

use super::ReadError;

pub const INFLATED_BYTES_MAX: u64 = 8 << 30;
/// How many times its own size an archive may unpack to, beyond [`INFLATED_BYTES_FREE`].
pub const INFLATION_MAX: u64 = 300;
const INFLATED_BYTES_FREE: u64 = 32 << 20;
pub const MEMBERS_MAX: usize = 1_000;
pub const ARCHIVE_DEPTH_MAX: usize = 2;

/// Files that travel with a statement and are none.
const COMPANIONS: [&[u8]; 8] =
    [b".pdf", b".sig", b".asc", b".md5", b".sha1", b".sha256", b".ds_store", b"thumbs.db"];
/// 汇总, in UTF-8 and in GBK, marks the summary that Alipay packs beside the entries.
const SUMMARY_MARKS: [&[u8]; 2] = ["汇总".as_bytes(), b"\xbb\xe3\xd7\xdc"];

type Each<'a> = &'a mut dyn FnMut(&Source) -> Result<(), ReadError>;

/// Calls `each` with the file itself or, if it is an archive, with the files in it.
pub(crate) fn for_each_file(source: &Source, each: Each) -> Result<(), ReadError> {
    let max = source
        .size_bytes()
        .saturating_mul(INFLATION_MAX)
        .clamp(INFLATED_BYTES_FREE, INFLATED_BYTES_MAX);
    Budget { max, bytes_left: max, members_left: MEMBERS_MAX }.visit(source, 0, each)
}

/// Shared by nested archives, so that nesting multiplies nothing.
struct Budget {
    max: u64,
    bytes_left: u64,
    members_left: usize,
}

fn damaged(error: impl ToString) -> ReadError {
    ReadError::Archive(error.to_string())
}

fn is_statement(name: &[u8]) -> bool {
    let lower = name.to_ascii_lowercase();
    let is_metadata = name.starts_with(b"__MACOSX/");
    !(name.ends_with(b"/") || is_metadata || COMPANIONS.iter().any(|end| lower.ends_with(end)))
}

fn is_summary(name: &[u8]) -> bool {
    SUMMARY_MARKS.iter().any(|mark| memchr::memmem::find(name, mark).is_some())
}

impl Budget {
    fn visit(&mut self, source: &Source, depth: usize, each: Each) -> Result<(), ReadError> {
        let reader = BufReader::new(source.reader());
        let too_deep = || ReadError::limit("archives within each other", ARCHIVE_DEPTH_MAX);
        match source.peek(0, 4)?[..] {
            [0x1f, 0x8b, ..] if depth == ARCHIVE_DEPTH_MAX => Err(too_deep()),
            [0x1f, 0x8b, ..] => {
                let inner = self.inflate(MultiGzDecoder::new(reader))?;
                self.visit(&inner, depth + 1, each)
            }
            [b'P', b'K', 3, 4] | [b'P', b'K', 5, 6] => {
                let archive = ZipArchive::new(reader).map_err(damaged)?;
                if archive.index_for_name("[Content_Types].xml").is_some() {
                    each(source)
                } else if depth == ARCHIVE_DEPTH_MAX {
                    Err(too_deep())
                } else {
                    self.visit_members(archive, depth + 1, each)
                }
            }
            _ => each(source),
        }
    }

    fn visit_members(
        &mut self,
        mut archive: ZipArchive<BufReader<tables::SourceReader>>,
        depth: usize,
        each: Each,
    ) -> Result<(), ReadError> {
        self.members_left = self
            .members_left
            .checked_sub(archive.len())
            .ok_or(ReadError::limit("files in an archive", MEMBERS_MAX))?;
        if archive.decompressed_size().is_some_and(|declared| declared > self.bytes_left.into()) {
            return Err(self.too_large());
        }
        let names = archive.file_names_raw().map(<[u8]>::to_vec);
        let mut members: Vec<_> = names.zip(0..).filter(|(name, _)| is_statement(name)).collect();
        if members.iter().any(|(name, _)| !is_summary(name)) {
            members.retain(|(name, _)| !is_summary(name));
        }
        members.sort();
        for (name, index) in members {
            let mut visit = || {
                let inner = self.inflate(archive.by_index(index).map_err(damaged)?)?;
                self.visit(&inner, depth, each)
            };
            visit().map_err(|cause| ReadError::Member {
                name: String::from_utf8_lossy(&name).escape_debug().to_string(),
                cause: cause.into(),
            })?;
        }
        Ok(())
    }

    /// Counts what really comes out, since a declared size may be false.
    fn inflate(&mut self, stream: impl Read) -> Result<Source, ReadError> {
        let inner = Source::spool(stream.take(self.bytes_left + 1)).map_err(damaged)?;
        self.bytes_left =
            self.bytes_left.checked_sub(inner.size_bytes()).ok_or(self.too_large())?;
        Ok(inner)
    }

    fn too_large(&self) -> ReadError {
        ReadError::Limit { what: "bytes unpacked from an archive of its size", max: self.max }
    }
}
