//! Debezium's change events, as `record` rows and as the details of accounts and customers.
//!
//! Debezium delivers at least once, and a copy has a new offset. So an operation takes its identity
//! from the event's place in the database's log, and never from its place in the topic. A `record`
//! has that as its revision, and the ledger keeps the highest. Details have it in their id, so a
//! copy is a duplicate, and in their metadata, so that an older change can give way.
//!
//! `change` decides what an event does to which rows, `drafts` writes the operations for that, and
//! `memory` tells both what the destination already has.

mod change;
mod drafts;
mod grave;
mod memory;
mod position;
mod schema;

use std::sync::Arc;

use change::Change;
pub(crate) use drafts::Drafts;
pub use memory::Memory;
use model::Problem;
use model::wire::Field;
use schema::Schemas;

use crate::mapping::{Failure, Mapping, Object, Row, Schema, Template, in_rule};
use crate::{Message, Mistake};

const RECORD: &str = "record";
const ACCOUNT: &str = "update_account";
const CUSTOMER: &str = "update_customer";

#[derive(Clone)]
pub(crate) struct Debezium {
    mapping: Arc<Mapping>,
    snapshots_replace: bool,
    schemas: Schemas,
}

/// In the order in which they rank at one place in the log. A change of the primary key is a delete
/// and then a create.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Snapshot,
    Delete,
    Create,
    Update,
}

fn not_an_event() -> Failure {
    let hint = "it needs op, source, and before or after, so the connector must not flatten it";
    Failure(format!("this is not a Debezium change event: {hint}"))
}

/// The converter wraps a key or a value as `{schema, payload}` unless its schemas are turned off.
fn unwrap(outer: Object<'_>) -> Result<(Option<&str>, Option<Object<'_>>), Failure> {
    match (outer.get("schema")?, outer.get("payload")?) {
        (Some(schema), Some(_)) => {
            Ok((Some(schema).filter(|json| *json != "null"), outer.object("payload")?))
        }
        _ => Ok((None, Some(outer))),
    }
}

impl Debezium {
    pub fn new(mapping: Arc<Mapping>, snapshots_replace: bool) -> Result<Self, Mistake> {
        if mapping.rules.is_empty() {
            return Err(("format".into(), "debezium needs a rule for each table".into()));
        }
        for (index, rule) in mapping.rules.iter().enumerate() {
            let checked = rule.operations.iter().try_for_each(check);
            checked.map_err(|why| in_rule(index, &why))?;
        }
        Ok(Self { mapping, snapshots_replace, schemas: Schemas::default() })
    }

    /// Whether some rule has a `revision` of its own.
    pub fn has_revisions(&self) -> bool {
        self.mapping.rules.iter().any(|rule| rule.revision.is_some())
    }

    pub fn has_details(&self) -> bool {
        !self.mapping.rules.iter().flat_map(|rule| &rule.operations).all(is_record)
    }

    pub fn draft(
        &mut self,
        message: &Message<'_>,
        json: &str,
        memory: &mut Memory<'_>,
        out: &mut Drafts,
    ) -> Result<(), Problem> {
        // Some converters write a tombstone as `null`, or as a null payload.
        if json.trim() == "null" {
            return Ok(());
        }
        let (schema, Some(event)) = unwrap(Object::parse(json)?)? else { return Ok(()) };
        let kind = match event.text("op")?.as_deref() {
            Some("r") => Kind::Snapshot,
            Some("c") => Kind::Create,
            Some("u") => Kind::Update,
            Some("d") => Kind::Delete,
            // A message that a program wrote to the log, which changes no row.
            Some("m") => return Ok(()),
            Some("t") => {
                let why = "the table was truncated, and the history keeps the rows that it had";
                return Err(Failure(why.into()).into());
            }
            _ => return Err(not_an_event().into()),
        };
        let source = event.object("source")?.ok_or_else(not_an_event)?;
        let encodings = schema.map(|json| self.schemas.read(json)).transpose()?;
        let schema = encodings.as_deref().map_or(Schema::Missing, Schema::Known);
        let (table, before, after) =
            (source.text("table")?, event.object("before")?, event.object("after")?);
        let row = |fields| Row { message, table: table.as_deref(), fields, schema };
        let Self { mapping, snapshots_replace, .. } = self;
        let (source, snapshots_replace) = (&source, *snapshots_replace);
        let mut change =
            Change { mapping, kind, source, snapshots_replace, key: message.key, memory, out };
        let nothing = Object::default();
        Ok(match (kind, &after) {
            (Kind::Delete, _) => change.delete(row(before.as_ref().unwrap_or(&nothing))),
            (_, Some(after)) => change.put(before.as_ref().map(row), row(after)),
            (_, None) => Err(not_an_event()),
        }?)
    }
}

fn check(template: &Template) -> Result<(), String> {
    use Field::{Account, Amount, Asset, At, Customer, Deleted, Id, Metadata, Revision};
    let (needed, own): (&[Field], &[Field]) = match template.op.as_deref() {
        Some(RECORD) => (&[Id, Account, Asset, Amount, At], &[Revision, Deleted]),
        Some(ACCOUNT) => (&[Account], &[Id]),
        Some(CUSTOMER) => (&[Customer, Metadata], &[Id]),
        _ => return Err(format!("a change event becomes {RECORD}, {ACCOUNT} or {CUSTOMER}")),
    };
    if let Some(field) = needed.iter().find(|field| !template.has(**field)) {
        return Err(format!("{} is missing", field.name()));
    }
    match own.iter().find(|field| template.has(**field)) {
        Some(field) => Err(format!("leave {} out: it comes from the event", field.name())),
        None => Ok(()),
    }
}

fn is_record(template: &Template) -> bool {
    template.op.as_deref() == Some(RECORD)
}
