//! Commands typed as a line of words, quoted as Redis has it.

use super::limits::INLINE_BYTES_MAX;
use super::reply::Replies;
use super::request::ProtocolError;

/// Rewrites the line at the start of `input` as an array, and says how many bytes the line took.
/// `None` means that its end has not arrived.
pub fn to_array(input: &[u8], bytes_max: usize) -> Result<Option<(Vec<u8>, usize)>, ProtocolError> {
    let bytes_max = bytes_max.min(INLINE_BYTES_MAX);
    let Some(end) = input.iter().take(bytes_max).position(|&byte| byte == b'\n') else {
        let too_long = input.len() >= bytes_max;
        return if too_long { Err(ProtocolError::TooLarge(bytes_max)) } else { Ok(None) };
    };
    let (mut line, mut words) = (input[..end].trim_ascii(), Vec::new());
    while !line.is_empty() {
        let (word, rest) = first_word(line).ok_or(ProtocolError::Quotes)?;
        words.push(word);
        line = rest.trim_ascii_start();
    }
    let mut array = Replies::default();
    array.array(words.len());
    words.iter().for_each(|word| array.bulk(word));
    Ok(Some((array.into_bytes(), end + 1)))
}

/// Only a word that begins with a quote is quoted, so JSON without spaces can be typed bare.
fn first_word(line: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let &[quote @ (b'"' | b'\''), ref quoted @ ..] = line else {
        let end = line.iter().position(u8::is_ascii_whitespace).unwrap_or(line.len());
        return Some((line[..end].to_vec(), &line[end..]));
    };
    let (mut word, mut rest) = (Vec::new(), quoted);
    loop {
        let byte;
        (byte, rest) = match (quote, rest) {
            (b'"', [b'\\', escape @ ..]) => unescape(escape)?,
            (b'\'', [b'\\', b'\'', after @ ..]) => (b'\'', after),
            (_, [end, after @ ..]) if *end == quote => {
                return after.first().is_none_or(u8::is_ascii_whitespace).then_some((word, after));
            }
            (_, [byte, after @ ..]) => (*byte, after),
            (_, []) => return None,
        };
        word.push(byte);
    }
}

fn unescape(escape: &[u8]) -> Option<(u8, &[u8])> {
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    if let [b'x', high, low, after @ ..] = escape
        && let (Some(high), Some(low)) = (hex(high), hex(low))
    {
        return Some(((high * 16 + low) as u8, after));
    }
    let (letter, after) = escape.split_first()?;
    let byte = match letter {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => 0x08,
        b'a' => 0x07,
        other => *other,
    };
    Some((byte, after))
}
