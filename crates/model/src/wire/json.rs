//! Reading operations from JSON in one pass, without allocating.
//!
//! Values are taken as raw text. That keeps every digit of a number, and it means that a value of
//! the wrong type spoils only its own operation and not the list around it.
//!
//! This steps over the punctuation of the list and its objects, and over strings with no escapes.
//! Every other value, and the wording of errors, is left to `serde_json`, which takes three times
//! as long over those simple parts.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::fields::{Field, Fields, quoted};
use crate::{Code, Problem};

/// Whether a JSON text held one operation or a list of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    One,
    List,
}

/// Visits the fields of one operation, or of each in a list of at most `count_max`.
///
/// An error means that the text as a whole is bad, and whatever was visited must be dropped.
pub fn read_json<'a>(
    json: &'a str,
    count_max: usize,
    mut visit: impl FnMut(&Fields<'a>),
) -> Result<Shape, Problem> {
    let json = json.strip_prefix('\u{feff}').unwrap_or(json);
    let (mut cursor, mut fields, mut count) = (Cursor { json, at: 0 }, Fields::new(), 0);
    if !cursor.take(b'[') {
        fields.read_json(json)?;
        visit(&fields);
        return Ok(Shape::One);
    }
    let read = cursor.members(b']', |cursor| {
        fields.clear();
        cursor.operation(&mut fields)?;
        count += 1;
        if count <= count_max {
            visit(&fields);
        }
        Some(())
    });
    cursor.finish(read)?;
    if count > count_max {
        let message = format!("the list has {count} operations; the limit is {count_max}");
        return Err(Problem::new(Code::TooLarge, message));
    }
    Ok(Shape::List)
}

/// Visits the name and the JSON of each member of any one object.
///
/// An error means that the text is no such thing, and whatever was visited must be dropped.
#[inline]
pub fn read_object<'a>(
    json: &'a str,
    mut visit: impl FnMut(Cow<'a, str>, &'a str),
) -> Result<(), Problem> {
    let mut cursor = Cursor { json, at: 0 };
    if !cursor.take(b'{') {
        let read = cursor.value().map(drop);
        return cursor
            .finish(read)
            .and(Err(Problem::new(Code::InvalidJson, "this is no JSON object")));
    }
    let read = cursor.members(b'}', |cursor| {
        let name = cursor.name()?;
        let value = match cursor.plain_string() {
            Some(text) => &json[cursor.at - text.len() - 2..cursor.at],
            None => cursor.value()?,
        };
        visit(name, value);
        Some(())
    });
    cursor.finish(read)
}

impl<'a> Fields<'a> {
    /// Takes the fields of one JSON object.
    pub fn read_json(&mut self, json: &'a str) -> Result<(), Problem> {
        let mut cursor = Cursor { json, at: 0 };
        let read = cursor.operation(self);
        cursor.finish(read)
    }
}

/// A position in a text. Its methods give `None` where the text is not JSON.
struct Cursor<'a> {
    json: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    /// Steps over `mark` if it comes next, after any white space.
    #[inline(always)]
    fn take(&mut self, mark: u8) -> bool {
        while let Some(&byte) = self.json.as_bytes().get(self.at) {
            if byte == mark {
                self.at += 1;
                return true;
            }
            if !matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
                break;
            }
            self.at += 1;
        }
        false
    }

    /// Reads the members of a list or an object, up to its `end`.
    #[inline(always)]
    fn members(&mut self, end: u8, mut read: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        if self.take(end) {
            return Some(());
        }
        loop {
            read(self)?;
            if !self.take(b',') {
                return self.take(end).then_some(());
            }
        }
    }

    /// The next value, if it is a string that stands for itself. Otherwise it is left unread.
    #[inline(always)]
    fn plain_string(&mut self) -> Option<&'a str> {
        if !self.take(b'"') {
            return None;
        }
        let (bytes, start) = (self.json.as_bytes(), self.at);
        let end = start + plain_length(&bytes[start..]);
        if bytes.get(end) != Some(&b'"') {
            self.at -= 1;
            return None;
        }
        self.at = end + 1;
        Some(&self.json[start..end])
    }

    /// The JSON of the next value.
    fn value(&mut self) -> Option<&'a str> {
        let mut values = serde_json::Deserializer::from_str(&self.json[self.at..]).into_iter();
        let value: &RawValue = values.next()?.ok()?;
        self.at += values.byte_offset();
        Some(value.get())
    }

    /// The name of the next member, and steps over its colon.
    #[inline(always)]
    fn name(&mut self) -> Option<Cow<'a, str>> {
        let name = match self.plain_string() {
            Some(name) => Cow::Borrowed(name),
            None => {
                let json = self.value().filter(|json| json.starts_with('"'))?;
                serde_json::from_str(json).map_or(Cow::Borrowed(json), Cow::Owned)
            }
        };
        self.take(b':').then_some(name)
    }

    fn operation(&mut self, fields: &mut Fields<'a>) -> Option<()> {
        if !self.take(b'{') {
            fields.fail(Problem::new(Code::InvalidJson, "an operation must be a JSON object"));
            return self.value().map(drop);
        }
        self.members(b'}', |cursor| {
            let name = cursor.name()?;
            match Field::named(&name).or_else(|| unknown(fields, &name)) {
                // Their plain text is JSON, so a string must keep its quotes to be told apart.
                Some(field @ (Field::Metadata | Field::Steps)) => {
                    fields.set_json(field, cursor.value()?)
                }
                Some(field) => match cursor.plain_string() {
                    Some(text) => fields.set(field, text),
                    None => fields.set_json(field, cursor.value()?),
                },
                None => drop(cursor.value()?),
            }
            Some(())
        })
    }

    /// Checks that the reading went well and that nothing follows.
    fn finish(&self, read: Option<()>) -> Result<(), Problem> {
        let is_blank = |byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t');
        if read.is_some() && self.json[self.at..].bytes().all(is_blank) {
            return Ok(());
        }
        let cause = serde_json::from_str::<IgnoredAny>(self.json).err();
        let cause = cause.map_or_else(|| format!("at byte {}", self.at), |error| error.to_string());
        Err(Problem::new(Code::InvalidJson, format!("this is not JSON: {cause}")))
    }
}

#[cold]
fn unknown(fields: &mut Fields<'_>, name: &str) -> Option<Field> {
    if fields.problem.is_none() {
        fields.fail(Problem::new(Code::UnknownField, format!("unknown field {}", quoted(name))));
    }
    None
}

/// How many bytes come before the first quote, backslash or control character.
#[inline(always)]
fn plain_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        // Taking `limit` from each byte sets the top bit of the first that is below it.
        let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word;
        let word = u64::from_le_bytes(*word);
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let found = (below(word, 0x20) | equal(b'"') | equal(b'\\')) & (ONES << 7);
        if found != 0 {
            return 8 * index + found.trailing_zeros() as usize / 8;
        }
    }
    8 * words.len() + rest.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..0x20)).count()
}
