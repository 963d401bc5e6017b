//! Text in any encoding, as numbered lines that end in LF, CRLF or CR.

use std::sync::{Arc, OnceLock};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use crate::limits::LINE_BYTES_MAX;
use crate::{Source, TableError};

const CHUNK_BYTES: usize = 64 << 10;
/// Stands where bytes could not be decoded. Its line is refused, so no caller sees it.
pub(crate) const UNDECODABLE: char = '\u{ffff}';

/// A source and its encoding, which is left open for as long as all of it is ASCII.
#[derive(Clone)]
pub(crate) struct Text {
    source: Source,
    encoding: Arc<OnceLock<&'static Encoding>>,
}

impl Text {
    pub fn new(source: &Source, given: Option<&'static Encoding>) -> Result<Self, TableError> {
        let marked = Encoding::for_bom(&source.peek(0, 3)?).map(|(encoding, _)| encoding);
        let encoding = marked.or(given).map_or_else(OnceLock::new, OnceLock::from);
        Ok(Self { source: source.clone(), encoding: Arc::new(encoding) })
    }

    pub fn encoding(&self) -> &'static Encoding {
        self.encoding.get().unwrap_or(&UTF_8)
    }

    pub fn lines(&self) -> Lines {
        Lines {
            text: self.clone(),
            decoder: None,
            offset: 0,
            buffer: String::new(),
            start: 0,
            number: 0,
            finished: false,
            damaged: false,
        }
    }

    /// Settles the encoding from the text around the first byte that is not ASCII.
    fn detect(&self, offset: u64) -> Result<&'static Encoding, TableError> {
        if let Some(encoding) = self.encoding.get() {
            return Ok(encoding);
        }
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&self.source.peek(offset.saturating_sub(16), CHUNK_BYTES)?, false);
        Ok(self.encoding.get_or_init(|| detector.guess(None, Utf8Detection::Allow)))
    }
}

/// One line, or several that were joined, without the last line end.
pub(crate) struct RawLine<'a> {
    pub text: &'a str,
    pub terminated: bool,
    length_with_end: usize,
}

/// The length of what [`Lines::look`] showed, line end included.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extent {
    bytes: usize,
    pub lines: u64,
}

impl RawLine<'_> {
    pub fn extent(&self, before: Extent) -> Extent {
        Extent { bytes: self.length_with_end, lines: before.lines + 1 }
    }
}

pub(crate) struct Lines {
    pub text: Text,
    decoder: Option<Decoder>,
    offset: u64,
    buffer: String,
    start: usize,
    number: u64,
    finished: bool,
    damaged: bool,
}

impl Lines {
    /// The number of the next line.
    pub fn number(&self) -> u64 {
        self.number + 1
    }

    pub fn position(&self) -> (u64, u64) {
        let waiting = (self.buffer.len() - self.start) as u64;
        (self.offset.saturating_sub(waiting), self.text.source.size_bytes())
    }

    /// What `seen` covers and one line more, without moving on. None at the end of the file.
    #[inline]
    pub fn look(&mut self, seen: Extent) -> Result<Option<RawLine<'_>>, TableError> {
        let (length, end_bytes) = loop {
            let rest = &self.buffer.as_bytes()[self.start + seen.bytes..];
            let found = memchr::memchr2(b'\n', b'\r', rest);
            let length = found.unwrap_or(rest.len());
            if length > LINE_BYTES_MAX {
                let line = self.number() + seen.lines;
                let reason = format!("line {line} is longer than {LINE_BYTES_MAX} bytes");
                return Err(TableError::Limit(reason));
            }
            match &rest[length..] {
                [b'\r', b'\n', ..] => break (length, 2),
                [b'\n', ..] | [b'\r', _, ..] => break (length, 1),
                _ if !self.finished => self.fill()?,
                [] if length == 0 => return Ok(None),
                end => break (length, end.len()),
            }
        };
        let length = seen.bytes + length;
        Ok(Some(RawLine {
            text: &self.buffer[self.start..self.start + length],
            terminated: end_bytes > 0,
            length_with_end: length + end_bytes,
        }))
    }

    /// Moves past `extent`, and says so if it held bytes that could not be decoded.
    #[inline]
    pub fn advance(&mut self, extent: Extent) -> Option<String> {
        let passed = self.start..self.start + extent.bytes;
        self.start = passed.end;
        self.number += extent.lines;
        (self.damaged && self.buffer[passed].contains(UNDECODABLE)).then(|| {
            let name = self.text.encoding().name();
            format!("has bytes that are not {name} text; name the encoding with --encoding")
        })
    }

    /// The next piece of text, whatever its lines. None at the end of the file.
    pub fn next_chunk(&mut self) -> Result<Option<String>, TableError> {
        if self.finished {
            return Ok(None);
        }
        self.fill()?;
        Ok(Some(std::mem::take(&mut self.buffer)))
    }

    fn fill(&mut self) -> Result<(), TableError> {
        self.buffer.drain(..self.start);
        self.start = 0;
        let chunk = self.text.source.peek(self.offset, CHUNK_BYTES)?;
        self.finished = chunk.is_empty();
        if self.decoder.is_none() {
            let ascii = Encoding::ascii_valid_up_to(&chunk);
            if ascii < chunk.len() || self.text.encoding.get().is_some() {
                let encoding = self.text.detect(self.offset + ascii as u64)?;
                self.decoder = Some(encoding.new_decoder_with_bom_removal());
            }
        }
        self.offset += chunk.len() as u64;
        let Some(decoder) = &mut self.decoder else {
            self.buffer.push_str(str::from_utf8(&chunk).expect("the chunk is ASCII"));
            return Ok(());
        };
        let mut rest = &chunk[..];
        loop {
            self.buffer.reserve(rest.len() + 16);
            let (result, read) =
                decoder.decode_to_string_without_replacement(rest, &mut self.buffer, self.finished);
            rest = &rest[read..];
            match result {
                DecoderResult::InputEmpty => return Ok(()),
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(..) => {
                    self.damaged = true;
                    self.buffer.push(UNDECODABLE);
                    if self.finished {
                        return Ok(());
                    }
                }
            }
        }
    }
}
