//! A JSON object whose members are left as text, so that no number passes through a float.

use std::borrow::Cow;

use model::Problem;
use model::wire::read_object;
use serde_json::value::RawValue;

use super::Failure;

#[derive(Debug, Default)]
pub(crate) struct Object<'a>(Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Object<'a> {
    pub fn parse(json: &'a str) -> Result<Self, Problem> {
        let mut members = Vec::with_capacity(16);
        read_object(json, |name, json| members.push((name, json)))?;
        Ok(Self(members))
    }

    /// The JSON of a member.
    #[inline]
    pub fn get(&self, name: &str) -> Result<Option<&'a str>, Failure> {
        // Most names differ in their length or their first letter, which spares a call.
        let is_named = |key: &str| key.as_bytes().first() == name.as_bytes().first() && key == name;
        let mut found = self.members().filter(|(key, _)| is_named(key)).map(|(_, json)| json);
        match (found.next(), found.next()) {
            (only, None) => Ok(only),
            _ => Err(Failure(format!("the message has {name} twice"))),
        }
    }

    /// A member that is an object. `None` if it is null or absent.
    pub fn object(&self, name: &str) -> Result<Option<Self>, Failure> {
        let json = self.get(name)?.filter(|json| *json != "null");
        json.map(Self::parse).transpose().map_err(|_| Failure(format!("{name} is not an object")))
    }

    /// A string's text, or any other value's JSON. `None` if it is null or absent.
    pub fn text(&self, name: &str) -> Result<Option<Cow<'a, str>>, Failure> {
        match self.get(name)? {
            None | Some("null") => Ok(None),
            Some(json) if json.starts_with('"') => unquote(json).map(Some),
            Some(json) => Ok(Some(json.into())),
        }
    }

    pub fn members(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0.iter().map(|(name, json)| (&**name, *json))
    }
}

/// What `step` names in an object, or numbers in a list.
pub(super) fn descend<'a>(json: &'a str, step: &str) -> Result<Option<&'a str>, Failure> {
    if json.starts_with('[') {
        let list: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
        return Ok(step.parse().ok().and_then(|index: usize| Some(list.get(index)?.get())));
    }
    // Taken for absent, a plain `"fee": "0.30"` would book `fee.amount ?? 0` as nothing.
    let no_object = |_| Failure(format!("what should hold {step:?} is not an object"));
    if json == "null" { Ok(None) } else { Object::parse(json).map_err(no_object)?.get(step) }
}

/// The text of a JSON string.
pub(super) fn unquote(json: &str) -> Result<Cow<'_, str>, Failure> {
    if !json.bytes().any(|byte| byte == b'\\') {
        return Ok(json[1..json.len() - 1].into());
    }
    let text = serde_json::from_str::<String>(json);
    text.map(Cow::Owned).map_err(|_| Failure("a string is not Unicode text".into()))
}

pub(crate) fn quote(text: &str, out: &mut String) {
    if text.bytes().any(|byte| matches!(byte, b'"' | b'\\' | ..0x20)) {
        out.push_str(&serde_json::to_string(text).expect("a string always encodes"));
    } else {
        out.extend(["\"", text, "\""]);
    }
}

/// Ends an object or a list, each of whose members was written with a comma after it.
pub(crate) fn close(out: &mut String, end: char) {
    if out.ends_with(',') {
        out.pop();
    }
    out.push(end);
}
