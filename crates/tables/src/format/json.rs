//! JSON Lines: one object a line, whose keys are the headers.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::Records;
use super::lines::{Extent, Lines, Text};
use crate::TableError;
use crate::error::quoted;
use crate::limits::COLUMNS_MAX;
use crate::record::{Origin, Record};

pub(crate) struct JsonLines {
    lines: Lines,
    columns: Arc<HashMap<String, usize>>,
    /// The last line on which each column was seen.
    seen: Vec<u64>,
}

impl JsonLines {
    /// Reads the whole file for its keys, since one may first appear on the last line.
    pub fn open(text: &Text) -> Result<(Self, Record), TableError> {
        let (mut lines, mut columns, mut header) =
            (text.lines(), HashMap::default(), Record::default());
        header.line = 1;
        while let Some(line) = lines.look(Extent::default())? {
            // A line that does not parse is reported when its turn comes.
            let _ = each_member(line.text, |key, _| {
                if columns.len() <= COLUMNS_MAX && !columns.contains_key(key) {
                    columns.insert(key.to_owned(), columns.len());
                    header.push(key, Origin::Text);
                }
                Ok(())
            });
            if columns.len() > COLUMNS_MAX || header.size_bytes() > crate::limits::LINE_BYTES_MAX {
                let reason = format!("the file has more than {COLUMNS_MAX} keys, or 1 MiB of them");
                return Err(TableError::Limit(reason));
            }
            let extent = line.extent(Extent::default());
            lines.advance(extent);
        }
        if columns.is_empty() {
            let reason = "the file looks like JSON, but JSON Lines has one whole object on each \
                          line; `jq -c '.[]'` makes that from an array";
            return Err(TableError::Format(reason.into()));
        }
        Ok((Self::new(text, Arc::new(columns)), header))
    }

    fn new(text: &Text, columns: Arc<HashMap<String, usize>>) -> Self {
        Self { lines: text.lines(), seen: vec![0; columns.len()], columns }
    }
}

impl Records for JsonLines {
    fn read(&mut self, record: &mut Record) -> Result<bool, TableError> {
        let number = self.lines.number();
        let Some(line) = self.lines.look(Extent::default())? else { return Ok(false) };
        record.reset(number, "");
        record.pad(self.columns.len());
        let parsed = each_member(line.text, |key, json| {
            let &column = self.columns.get(key).ok_or("the file changed while it was read")?;
            if std::mem::replace(&mut self.seen[column], number) == number {
                return Err(format!("the key {} is there twice", quoted(key)));
            }
            match json.as_bytes() {
                b"null" => {}
                [b'"', inside @ .., b'"'] if !inside.contains(&b'\\') => {
                    record.set(column, &json[1..json.len() - 1], Origin::Text);
                }
                [b'"', ..] => {
                    let JsonText(text) = serde_json::from_str(json).map_err(|e| e.to_string())?;
                    record.set(column, &text, Origin::Text);
                }
                [b'-' | b'0'..=b'9', ..] => record.set(column, json, Origin::Number),
                _ => record.set(column, json, Origin::Text),
            }
            Ok(())
        });
        let extent = line.extent(Extent::default());
        let invalid = parsed.err().map(|error| {
            format!("is not a JSON object: {}", error.to_string().replace(" line 1 ", " "))
        });
        record.fault = self.lines.advance(extent).or(invalid);
        Ok(true)
    }

    fn restart(&self) -> Box<dyn Records> {
        Box::new(Self::new(&self.lines.text, self.columns.clone()))
    }

    fn position(&self) -> (u64, u64) {
        self.lines.position()
    }
}

#[derive(Deserialize)]
struct JsonText<'a>(#[serde(borrow)] Cow<'a, str>);

/// Calls `visit` with each key and the JSON text of its value, so that no number becomes a float.
fn each_member(
    line: &str,
    visit: impl FnMut(&str, &str) -> Result<(), String>,
) -> serde_json::Result<()> {
    let line = crate::guard::trim(line);
    if line.is_empty() {
        return Ok(());
    }
    let mut parser = serde_json::Deserializer::from_str(line);
    parser.deserialize_map(Members(visit))?;
    parser.end()
}

struct Members<F>(F);

impl<'de, F: FnMut(&str, &str) -> Result<(), String>> Visitor<'de> for Members<F> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some((JsonText(key), value)) = map.next_entry::<_, &RawValue>()? {
            (self.0)(&key, value.get()).map_err(A::Error::custom)?;
        }
        Ok(())
    }
}
