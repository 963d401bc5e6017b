//! Settings that are handed to a client library under its own names.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};

/// Values by their dotted names. TOML reads a bare `a.b = 1` as a table, and that is taken too.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub struct Properties(BTreeMap<String, String>);

impl TryFrom<Map<String, Value>> for Properties {
    type Error = String;

    fn try_from(table: Map<String, Value>) -> Result<Self, String> {
        let (mut left, mut flat) = (Vec::from_iter(table), BTreeMap::new());
        while let Some((name, value)) = left.pop() {
            let text = match value {
                Value::Object(inner) => {
                    left.extend(inner.into_iter().map(|(key, it)| (format!("{name}.{key}"), it)));
                    continue;
                }
                Value::Array(_) => return Err(format!("the property {name} cannot be a list")),
                Value::String(text) => text,
                other => other.to_string(),
            };
            if flat.insert(name.clone(), text).is_some() {
                return Err(format!("the property {name} is given twice"));
            }
        }
        Ok(Self(flat))
    }
}

impl Properties {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    /// Makes the relative paths of certificates and keys start at `folder`.
    pub fn start_paths_at(&mut self, folder: &Path) {
        for (name, value) in &mut self.0 {
            if name.ends_with(".location") && value != "probe" {
                *value = folder.join(&value).display().to_string();
            }
        }
    }

    /// `text` without the passwords.
    pub fn scrub(&self, text: &str) -> String {
        let is_secret = |name: &str| {
            ["password", "secret", "key.pem", "jaas"].iter().any(|word| name.contains(word))
        };
        let secrets = self.iter().filter(|(name, value)| is_secret(name) && !value.is_empty());
        secrets.fold(text.to_owned(), |text, (_, secret)| text.replace(secret, "***"))
    }
}

impl fmt::Debug for Properties {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_set().entries(self.0.keys()).finish()
    }
}
