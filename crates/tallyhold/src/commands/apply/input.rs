//! Splits a stream of JSON into operations, each with its line.
//!
//! Objects may stand alone, one after another, or in lists, with any layout. Memory holds one
//! chunk at a time. A line of JSON Lines that is not JSON fails alone. Anywhere else a syntax error
//! ends the input: past it, a step of an atomic could be taken for an operation of its own.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::value::RawValue;

const CHUNK_BYTES: usize = 1 << 20;
const OPERATION_BYTES_MAX: usize = 16 << 20;

pub struct Item {
    pub line: u64,
    /// The operation's JSON, or why its line is not JSON.
    pub json: Result<Box<RawValue>, String>,
}

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("cannot read it: {0}")]
    Io(#[from] io::Error),
    #[error("line {line}: {reason}")]
    Syntax { line: u64, reason: String },
    /// It is what a failed export leaves, so it must not pass for success.
    #[error("it is empty; `[]` stands for no operations")]
    Empty,
}

pub struct Input<'a> {
    reader: Box<dyn Read + 'a>,
    at_end: bool,
    /// Nothing but space has come so far.
    blank: bool,
    buffer: Vec<u8>,
    /// Where in `buffer` the text that has not been taken starts, and on which line and column.
    position: usize,
    line: u64,
    column: usize,
    /// The line of a `[` that is still open.
    list: Option<u64>,
    /// The last object was not JSON. It is known to have ended only if the next line begins one.
    broken: Option<InputError>,
}

impl<'a> Input<'a> {
    /// Reads UTF-8, or UTF-16 with a byte order mark, as PowerShell saves it.
    pub fn new(reader: impl Read + 'a) -> io::Result<Self> {
        let decoder = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build_with_buffer(reader, vec![0; CHUNK_BYTES])?;
        let (reader, buffer) = (Box::new(decoder), Vec::new());
        let (list, broken) = (None, None);
        Ok(Self {
            reader,
            at_end: false,
            blank: true,
            buffer,
            position: 0,
            line: 1,
            column: 0,
            list,
            broken,
        })
    }

    /// Adds the operations that one more read brings, and says whether any input is left. After an
    /// error, `items` holds those that came before it.
    pub fn read(&mut self, items: &mut Vec<Item>) -> Result<bool, InputError> {
        self.fill()?;
        self.blank = self.blank && self.buffer.trim_ascii_start().is_empty();
        if self.blank && self.at_end {
            return Err(InputError::Empty);
        }
        while let Some(item) = self.next_item()? {
            items.push(item);
        }
        if self.buffer.len() - self.position > OPERATION_BYTES_MAX {
            let reason = format!("an operation has at most {} MiB", OPERATION_BYTES_MAX >> 20);
            return Err(InputError::Syntax { line: self.line, reason });
        }
        if let Some(line) = self.list.filter(|_| self.at_end) {
            let reason = "the list that starts here has no `]`; is the file cut off?".into();
            return Err(InputError::Syntax { line, reason });
        }
        Ok(!self.at_end)
    }

    fn fill(&mut self) -> io::Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.position));
        let kept = self.buffer.len();
        let bytes = if kept < CHUNK_BYTES {
            // One read only, so that what a slow pipe has sent is applied without waiting for more.
            self.buffer.resize(kept + CHUNK_BYTES, 0);
            let bytes = self.reader.read(&mut self.buffer[kept..])?;
            self.buffer.truncate(kept + bytes);
            bytes
        } else {
            // An unfinished operation is parsed again each time, so a long one must double.
            self.reader.by_ref().take(kept as u64).read_to_end(&mut self.buffer)?
        };
        self.at_end = bytes == 0;
        Ok(())
    }

    fn next_item(&mut self) -> Result<Option<Item>, InputError> {
        let Some(first) = self.skip_punctuation()? else { return Ok(None) };
        let (line, rest) = (self.line, &self.buffer[self.position..]);
        let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<Box<RawValue>>();
        let error = match (first == b'{' || self.list.is_some()).then(|| values.next()).flatten() {
            Some(Ok(json)) => {
                self.advance(json.get().len());
                return Ok(Some(Item { line, json: Ok(json) }));
            }
            Some(Err(error)) if error.is_eof() && !self.at_end => return Ok(None),
            Some(Err(error)) if self.list.is_some() => return Err(self.describe(&error)),
            Some(Err(error)) => Some(self.describe(&error)),
            None => None,
        };
        self.skip_line(error)
    }

    /// Gives up on a line, unless it may be part of something larger. `error` is there if the line
    /// begins an object.
    fn skip_line(&mut self, error: Option<InputError>) -> Result<Option<Item>, InputError> {
        let Some(text) = self.rest_of_line() else { return Ok(None) };
        let reason = match str::from_utf8(text).map(serde_json::from_str::<&RawValue>) {
            Err(_) => "this is not UTF-8; save the file as UTF-8".into(),
            Ok(Err(alone)) if error.is_some() => not_json(&alone, self.column),
            Ok(_) => "an operation must be a JSON object".into(),
        };
        let count = |wanted| text.iter().filter(|&&byte| byte == wanted).count();
        if count(b'[') > count(b']') || matches!(text[0], b'"' | b']' | b'}') {
            return Err(error.unwrap_or(InputError::Syntax { line: self.line, reason }));
        }
        self.advance(text.len());
        self.broken = error;
        Ok(Some(Item { line: self.line, json: Err(reason) }))
    }

    /// Moves to the start of the next value, and gives its first byte.
    fn skip_punctuation(&mut self) -> Result<Option<u8>, InputError> {
        while let Some(&byte) = self.buffer.get(self.position) {
            if !byte.is_ascii_whitespace()
                && let Some(fault) = self.broken.take()
                && (byte != b'{' || self.column > 0)
            {
                return Err(fault);
            }
            match byte {
                b'[' if self.list.is_none() => self.list = Some(self.line),
                b']' if self.list.is_some() => self.list = None,
                b' ' | b'\t' | b'\r' | b'\n' | b'\x0c' | b',' => {}
                _ => return Ok(Some(byte)),
            }
            self.advance(1);
        }
        Ok(None)
    }

    /// The rest of the line, once all of it has arrived.
    fn rest_of_line(&self) -> Option<&[u8]> {
        let rest = &self.buffer[self.position..];
        let end = rest.iter().position(|&byte| byte == b'\n');
        Some(&rest[..end.or(self.at_end.then_some(rest.len()))?])
    }

    fn advance(&mut self, bytes: usize) {
        self.column += bytes;
        for end in memchr::memchr_iter(b'\n', &self.buffer[self.position..][..bytes]) {
            (self.line, self.column) = (self.line + 1, bytes - end - 1);
        }
        self.position += bytes;
    }

    fn describe(&self, error: &serde_json::Error) -> InputError {
        let lines_down = error.line().saturating_sub(1) as u64;
        let reason = not_json(error, if lines_down == 0 { self.column } else { 0 });
        InputError::Syntax { line: self.line + lines_down, reason }
    }
}

/// The parser counts from the start of the operation, which is `indent` bytes into its line.
fn not_json(error: &serde_json::Error, indent: usize) -> String {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    let advice = if cause.contains("unicode") { "; save the file as UTF-8" } else { "" };
    format!("this is not JSON: {cause} at column {}{advice}", indent + error.column())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives a few bytes at a time, as a pipe may.
    struct Trickle<'a>(&'a [u8], fastrand::Rng);

    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let bytes = self.1.usize(1..8).min(buffer.len());
            self.0.read(&mut buffer[..bytes])
        }
    }

    fn split(reader: impl Read) -> Vec<String> {
        let (mut input, mut items) = (Input::new(reader).unwrap(), Vec::new());
        let end =
            std::iter::repeat_with(|| input.read(&mut items)).find(|r| !matches!(r, Ok(true)));
        let show = |item: &Item| match &item.json {
            Ok(json) => format!("{} {}", item.line, json.get().replace(['\r', '\n'], "")),
            Err(_) => format!("{} invalid", item.line),
        };
        let stop = match end {
            Some(Err(InputError::Syntax { line, .. })) => Some(format!("{line} stop")),
            _ => None,
        };
        items.iter().map(show).chain(stop).collect()
    }

    #[track_caller]
    fn check(text: impl AsRef<[u8]>, expected: &[&str]) {
        assert_eq!(split(text.as_ref()), expected);
        for seed in 0..3 {
            assert_eq!(split(Trickle(text.as_ref(), fastrand::Rng::with_seed(seed))), expected);
        }
    }

    #[test]
    fn every_layout_gives_the_operations_with_their_lines() {
        check("\u{feff}{\"a\":1.10}\r\n\r\n{}", &["1 {\"a\":1.10}", "3 {}"]);
        check("\n[\n{\"a\":\n\"]\"},\n  {},\n]\n[{}]", &["3 {\"a\":\"]\"}", "5 {}", "7 {}"]);
        check("{\n\"a\":1\n}\n{}{}", &["1 {\"a\":1}", "4 {}", "4 {}"]);
        let utf16 = "\u{feff}{\"é\":1}\n{}".encode_utf16().flat_map(u16::to_le_bytes);
        check(utf16.collect::<Vec<_>>(), &["1 {\"é\":1}", "2 {}"]);
    }

    #[test]
    fn a_bad_line_of_json_lines_fails_alone() {
        check("{}\n{\"a\":1\n{\"b\n{}", &["1 {}", "2 invalid", "3 invalid", "4 {}"]);
        check("Payments\n{}\n{\"a\":", &["1 invalid", "2 {}", "3 invalid"]);
        check(b"{\"a\":\"\xe9\"}\n{}", &["1 invalid", "2 {}"]);
    }

    #[test]
    fn the_steps_of_a_broken_atomic_are_never_taken_for_operations() {
        check("{}\n{\"id\":a,\"steps\":[\n{}\n]}", &["1 {}", "2 stop"]);
        check("{\n\"id\":a,\n\"steps\":[\n{}\n]}", &["1 invalid", "2 stop"]);
        check("\"id\":\"a\",\"steps\":[\n{}\n]}", &["1 stop"]);
        check("{\"id\":\"a\"},\n\"steps\":\n[\n{}\n]}", &["1 {\"id\":\"a\"}", "2 stop"]);
    }

    #[test]
    fn a_list_that_is_cut_off_or_broken_ends_the_input() {
        check("[{},\n{}", &["1 {}", "2 {}", "1 stop"]);
        check("[{},\n{a},\n{}]", &["1 {}", "2 stop"]);
    }

    #[test]
    fn an_endless_operation_is_refused() {
        assert_eq!(split(b"{\"memo\":\"".chain(io::repeat(b'x'))), ["1 stop"]);
    }
}
