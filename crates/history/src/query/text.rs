//! The filters on a row's memo and metadata.

use std::collections::BTreeMap;
use std::fmt;

use model::{Decimal, Details};
use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use serde::{Deserializer, Serialize};
use serde_json::value::RawValue;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct TextFilter {
    /// Text that the memo contains, in lower case.
    pub memo: Option<String>,
    /// The value that each key of the metadata has.
    pub metadata: BTreeMap<String, String>,
}

impl TextFilter {
    pub fn is_empty(&self) -> bool {
        self.memo.is_none() && self.metadata.is_empty()
    }

    pub fn accepts(&self, details: &Details<'_>) -> bool {
        let in_memo = |text| details.memo.is_some_and(|memo| lower_case(memo).contains(text));
        let in_metadata = |(key, wanted): (&String, &String)| {
            let value = details.metadata.and_then(|object| look_up(object, key));
            value.is_some_and(|value| is_value(value, wanted))
        };
        self.memo.as_deref().is_none_or(in_memo) && self.metadata.iter().all(in_metadata)
    }
}

/// The form in which a memo and `q` are compared.
pub fn lower_case(text: &str) -> String {
    // A sigma's lower case depends on whether it ends a word, which a fragment cannot know.
    let lower = text.to_lowercase();
    if lower.is_ascii() { lower } else { lower.replace('ς', "σ") }
}

/// The JSON under `key`. If no key is spelt just so, a dot steps into a nested object.
fn look_up<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    member(object, key).or_else(|| {
        let (outer, inner) = key.split_once('.')?;
        look_up(member(object, outer)?, inner)
    })
}

/// A search does this for every row, so it builds no map.
fn member<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    serde_json::Deserializer::from_str(object).deserialize_map(Member(key)).ok()?
}

/// Reads an object, and gives the last value that it has under this key.
struct Member<'k>(&'k str);

impl<'a> Visitor<'a> for Member<'_> {
    type Value = Option<&'a str>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut members: M) -> Result<Self::Value, M::Error> {
        let mut found = None;
        while let Some(is_wanted) = members.next_key_seed(Spells(self.0))? {
            if is_wanted {
                found = Some(members.next_value::<&RawValue>()?.get());
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(found)
    }
}

/// Reads a string, and tells whether it is this one.
struct Spells<'t>(&'t str);

impl<'a> DeserializeSeed<'a> for Spells<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'a>>(self, json: D) -> Result<bool, D::Error> {
        json.deserialize_str(self)
    }
}

impl Visitor<'_> for Spells<'_> {
    type Value = bool;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a string")
    }

    fn visit_str<E>(self, text: &str) -> Result<bool, E> {
        Ok(text == self.0)
    }
}

/// A string is compared by its text, a number by its value, and anything else as it was written.
fn is_value(json: &str, wanted: &str) -> bool {
    if json.starts_with('"') {
        let mut json = serde_json::Deserializer::from_str(json);
        return Spells(wanted).deserialize(&mut json).unwrap_or(false);
    }
    json == wanted || json.parse::<Decimal>().is_ok_and(|number| wanted.parse() == Ok(number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_strings_are_compared_without_their_escapes() {
        let metadata = Some(r#"{"x":[{"a":1}], "a":"old", "\u0061":"\u8d26\"", "b":{"c":1.50}}"#);
        let has = |key: &str, value: &str| {
            let filter = TextFilter { memo: None, metadata: [(key.into(), value.into())].into() };
            filter.accepts(&Details { metadata, ..Details::default() })
        };
        assert!(has("a", "账\"") && has("b.c", "1.5"));
        assert!(!has("a", "old") && !has("a", "1") && !has("x.a", "1") && !has("c", "1.5"));
    }
}
