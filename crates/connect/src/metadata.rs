//! The entries of an operation's metadata.
//!
//! The ledger takes any JSON object, and JSON allows more than Rust's types hold: `1e999` is no
//! `f64`, and `"\ud800"`, half of a surrogate pair, is no `String`. A parser that meets one gives up
//! on the whole object, so keys and values stay as they were written until one is wanted.

use std::fmt;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

/// Each key with its value, in the order of writing. None unless `json` is an object.
pub fn entries(json: &str) -> Vec<(&RawValue, &RawValue)> {
    serde_json::Deserializer::from_str(json).deserialize_map(Entries).unwrap_or_default()
}

/// The value of `key`. Of several, the last counts.
pub fn get<'a>(json: &'a str, key: &str) -> Option<&'a RawValue> {
    entries(json).into_iter().rfind(|(name, _)| text(name) == key).map(|(_, value)| value)
}

/// A string's text. Anything else, and a string that is not Unicode, is given as it was written.
pub fn text(json: &RawValue) -> String {
    serde_json::from_str(json.get()).unwrap_or_else(|_| json.get().into())
}

struct Entries;

impl<'a> Visitor<'a> for Entries {
    type Value = Vec<(&'a RawValue, &'a RawValue)>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<Map: MapAccess<'a>>(self, mut map: Map) -> Result<Self::Value, Map::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
