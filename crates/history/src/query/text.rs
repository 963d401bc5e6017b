//! The filters on a row's memo and metadata.

use std::collections::BTreeMap;

use model::{Decimal, Details, metadata};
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
            let value = details.metadata.and_then(|object| metadata::look_up(object, key));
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

/// A string is compared by its text, a number by its value, and anything else as it was written.
fn is_value(json: &RawValue, wanted: &str) -> bool {
    metadata::text(json) == wanted
        || json.get().parse::<Decimal>().is_ok_and(|number| wanted.parse() == Ok(number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_strings_are_compared_without_their_escapes() {
        let metadata = Some(
            r#"{"\ud800":1e999, "x":[{"a":1}], "a":"old", "\u0061":"\u8d26\"", "b":{"c":1.50}}"#,
        );
        let has = |key: &str, value: &str| {
            let filter = TextFilter { memo: None, metadata: [(key.into(), value.into())].into() };
            filter.accepts(&Details { metadata, ..Details::default() })
        };
        assert!(has("a", "账\"") && has("b.c", "1.5"));
        assert!(!has("a", "old") && !has("a", "1") && !has("x.a", "1") && !has("c", "1.5"));
    }
}
