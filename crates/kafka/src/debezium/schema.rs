//! The encodings that an event's schema gives its columns.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Deserialize;

use crate::mapping::{Encoding, Encodings, Failure};

/// Every event repeats its table's schema, so the latest ones are remembered.
const REMEMBERED_MAX: usize = 64;

#[derive(Clone, Default)]
pub(super) struct Schemas(HashMap<Box<str>, Arc<Encodings>>);

/// A type, as Kafka Connect's JSON converter writes it.
#[derive(Deserialize)]
struct Type {
    /// Its name in the struct around it.
    #[serde(default)]
    field: String,
    name: Option<String>,
    parameters: Option<BTreeMap<String, String>>,
    #[serde(default)]
    fields: Vec<Type>,
}

impl Schemas {
    pub fn read(&mut self, json: &str) -> Result<Arc<Encodings>, Failure> {
        if let Some(known) = self.0.get(json) {
            return Ok(known.clone());
        }
        let envelope: Type = serde_json::from_str(json)
            .map_err(|error| Failure(format!("its schema cannot be read: {error}")))?;
        let row = envelope.fields.iter().find(|part| matches!(&*part.field, "after" | "before"));
        let row = row.ok_or_else(super::not_an_event)?;
        let mut encodings = Encodings::new();
        for column in &row.fields {
            encodings.extend(column.encoding()?.map(|encoding| (column.field.clone(), encoding)));
        }
        if self.0.len() == REMEMBERED_MAX {
            self.0.clear();
        }
        Ok(self.0.entry(json.into()).or_insert(encodings.into()).clone())
    }
}

impl Type {
    fn encoding(&self) -> Result<Option<Encoding>, Failure> {
        let name = self.name.as_deref().and_then(|name| name.rsplit('.').next());
        if name != Some("Decimal") {
            return Ok(name.and_then(Encoding::named));
        }
        let scale = self.parameters.as_ref().and_then(|all| all.get("scale")?.parse().ok());
        let missing = || Failure(format!("its schema gives the decimal {} no scale", self.field));
        scale.map(|scale| Some(Encoding::Decimal(scale))).ok_or_else(missing)
    }
}
