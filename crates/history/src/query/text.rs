//! The filters on a row's memo and metadata.

use std::borrow::Cow;
use std::collections::BTreeMap;

use model::{Decimal, Details};
use serde::Serialize;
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
    let members: BTreeMap<Cow<'a, str>, &'a RawValue> = serde_json::from_str(object).ok()?;
    members.get(key).map(|value| value.get()).or_else(|| {
        let (outer, inner) = key.split_once('.')?;
        look_up(members.get(outer)?.get(), inner)
    })
}

/// A string is compared by its text, a number by its value, and anything else as it was written.
fn is_value(json: &str, wanted: &str) -> bool {
    if json.starts_with('"') {
        return serde_json::from_str::<String>(json).is_ok_and(|text| text == wanted);
    }
    json == wanted || json.parse::<Decimal>().is_ok_and(|number| wanted.parse() == Ok(number))
}
