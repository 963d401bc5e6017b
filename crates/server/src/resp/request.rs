//! Finds the commands in a stream of bytes.
//!
//! A request is only ever a flat array of bulk strings, so this reads it in place. The
//! `redis-protocol` crate reads any frame, and measures several times slower on a `TRANSFER`. It
//! also recurses into nested arrays without a limit, and cannot refuse a frame from its header.

use std::ops::Range;

use super::limits::WORDS_MAX;

/// More than any known command takes. Further words are only counted.
const WORDS_KEPT: usize = 10;
/// A length with more digits is past every limit.
const DIGITS_MAX: usize = 9;

/// Why the rest of a connection cannot be understood.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    #[error("expected '{0}', a length and CRLF")]
    Header(char),
    #[error("a word is longer than its stated length")]
    Unterminated,
    #[error("a command has at most {WORDS_MAX} words")]
    TooManyWords,
    #[error("a command has at most {0} bytes here")]
    TooLarge(usize),
    #[error("unbalanced quotes in an inline command")]
    Quotes,
}

/// One command: its name, then its arguments.
pub struct Request<'a> {
    frame: &'a [u8],
    /// The frame again, if it is all UTF-8. One check is cheaper than one for each word.
    text: Option<&'a str>,
    spans: [(u32, u32); WORDS_KEPT],
    count: usize,
}

impl<'a> Request<'a> {
    /// Reads the array at the start of `input`. `None` means that more must arrive first.
    #[inline]
    pub fn parse(input: &'a [u8], bytes_max: usize) -> Result<Option<Self>, ProtocolError> {
        let Some((count, mut at)) = header(input, 0, b'*')? else { return Ok(None) };
        if count > WORDS_MAX {
            return Err(ProtocolError::TooManyWords);
        }
        let mut spans = [(0, 0); WORDS_KEPT];
        for index in 0..count {
            let Some((length, start)) = header(input, at, b'$')? else { return Ok(None) };
            let end = start + length;
            at = end + 2;
            if at > bytes_max {
                return Err(ProtocolError::TooLarge(bytes_max));
            }
            match input.get(end..at) {
                Some(b"\r\n") => {}
                Some(_) => return Err(ProtocolError::Unterminated),
                None => return Ok(None),
            }
            if let Some(span) = spans.get_mut(index) {
                *span = (start as u32, end as u32);
            }
        }
        let frame = &input[..at];
        Ok(Some(Self { frame, text: str::from_utf8(frame).ok(), spans, count }))
    }

    /// The bytes that it was read from.
    pub fn frame(&self) -> &'a [u8] {
        self.frame
    }

    /// How many words it has, the name included.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Empty past the last word.
    #[inline]
    pub fn word(&self, index: usize) -> &'a [u8] {
        &self.frame[self.span(index)]
    }

    /// `None` unless the word is UTF-8.
    #[inline]
    pub fn text(&self, index: usize) -> Option<&'a str> {
        match self.text {
            Some(text) => text.get(self.span(index)),
            None => str::from_utf8(self.word(index)).ok(),
        }
    }

    /// Whether the word is `keyword`, in any case.
    #[inline]
    pub fn is(&self, index: usize, keyword: &str) -> bool {
        self.word(index).eq_ignore_ascii_case(keyword.as_bytes())
    }

    /// The start of a word, for a message.
    pub fn excerpt(&self, index: usize) -> String {
        let word = self.word(index);
        String::from_utf8_lossy(&word[..word.len().min(64)]).into_owned()
    }

    #[inline]
    fn span(&self, index: usize) -> Range<usize> {
        self.spans.get(index).map_or(0..0, |&(start, end)| start as usize..end as usize)
    }
}

/// The number in a line such as `$12`, and where the next line starts.
#[inline(always)]
fn header(input: &[u8], at: usize, mark: u8) -> Result<Option<(usize, usize)>, ProtocolError> {
    let malformed = || Err(ProtocolError::Header(char::from(mark)));
    let mut rest = match &input[at..] {
        [] => return Ok(None),
        [first, rest @ ..] if *first == mark => rest,
        _ => return malformed(),
    };
    let mut number = 0;
    for digits in 0..=DIGITS_MAX {
        match rest {
            [digit @ b'0'..=b'9', after @ ..] => {
                number = number * 10 + usize::from(digit - b'0');
                rest = after;
            }
            [b'\r', b'\n', ..] if digits > 0 => return Ok(Some((number, at + digits + 3))),
            [] | [b'\r'] => return Ok(None),
            _ => break,
        }
    }
    malformed()
}
