//! The entries of an operation's metadata.
//!
//! The ledger takes any JSON object, and JSON allows more than Rust's types hold: `1e999` is no
//! `f64`, and `"\ud800"`, half of a surrogate pair, is no `String`. A parser that meets one gives up
//! on the whole object, so keys and values stay as they were written until one is wanted.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

/// Each key with its value, in the order of writing. None unless `json` is an object.
pub fn entries(json: &str) -> Vec<(&RawValue, &RawValue)> {
    let mut entries = Vec::new();
    visit(json, |key, value| entries.push((key, value)));
    entries
}

/// The value of `key`. Of several, the last counts.
pub fn get<'a>(json: &'a str, key: &str) -> Option<&'a RawValue> {
    let mut found = None;
    visit(json, |name, value| found = (text(name) == key).then_some(value).or(found));
    found
}

/// Like [`get`], but if no key is spelt just so, a dot steps into a nested object.
pub fn look_up<'a>(json: &'a str, key: &str) -> Option<&'a RawValue> {
    get(json, key).or_else(|| {
        let (outer, inner) = key.split_once('.')?;
        look_up(get(json, outer)?.get(), inner)
    })
}

/// A string's text. Anything else, and a string that is not Unicode, is given as it was written.
pub fn text(json: &RawValue) -> Cow<'_, str> {
    let json = json.get();
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(plain) if !plain.contains('\\') => plain.into(),
        _ => serde_json::from_str(json).map_or(json.into(), Cow::Owned),
    }
}

/// A search does this for every row, so it builds no map.
fn visit<'a>(json: &'a str, each: impl FnMut(&'a RawValue, &'a RawValue)) {
    // The ledger has checked the JSON, so the one error is that it is no object.
    drop(serde_json::Deserializer::from_str(json).deserialize_map(Entries(each)));
}

struct Entries<F>(F);

impl<'a, F: FnMut(&'a RawValue, &'a RawValue)> Visitor<'a> for Entries<F> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<Map: MapAccess<'a>>(mut self, mut map: Map) -> Result<(), Map::Error> {
        while let Some((key, value)) = map.next_entry()? {
            (self.0)(key, value);
        }
        Ok(())
    }
}
