//! Debezium's change events, as `record` rows and as the details of accounts and customers.
//!
//! Debezium delivers at least once, and a copy has a new offset. So an operation takes its identity
//! from the event's place in the database's log, and never from its place in the topic. A `record`
//! has that as its revision, and the ledger keeps the highest. Details have it in their id, so a
//! copy is a duplicate, and in their metadata, so that a late retry or a replay can give way.

mod position;
mod schema;

use std::fmt::Write;
use std::sync::Arc;

use model::wire::Field;
use model::{Operation, Problem};
use schema::Schemas;

use crate::mapping::{
    Drafts, Failure, Mapping, Object, Row, Rule, Schema, Scope, Template, Value, close, in_rule,
    parse_object,
};
use crate::{Message, Mistake};

const RECORD: &str = "record";
const ACCOUNT: &str = "update_account";
const CUSTOMER: &str = "update_customer";
/// The member of an account's or customer's metadata that says which change it is from.
const REVISION: &str = "source_revision";

/// The revision of the change event that an account's or a customer's metadata came from.
fn details_revision(metadata: &str) -> Option<u64> {
    Object::parse(metadata).ok()?.text(REVISION).ok()??.parse().ok()
}

/// Whether the `standing` metadata of what `operation` updates is from a later change event.
pub fn is_overtaken(operation: &Operation<'_>, standing: Option<&str>) -> bool {
    standing.and_then(details_revision) > operation.details.metadata.and_then(details_revision)
}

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

/// One event. The fields of its rows are apart.
struct Change<'c> {
    mapping: &'c Mapping,
    kind: Kind,
    source: &'c Object<'c>,
    snapshots_replace: bool,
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

    pub fn draft(
        &mut self,
        message: &Message<'_>,
        json: &str,
        out: &mut Drafts,
    ) -> Result<(), Problem> {
        // Some converters write a tombstone as `null`, or as a null payload.
        if json.trim() == "null" {
            return Ok(());
        }
        let (schema, Some(event)) = unwrap(parse_object(json)?)? else { return Ok(()) };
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
        let change =
            Change { mapping, kind, source: &source, snapshots_replace: *snapshots_replace };
        let nothing = Object::default();
        Ok(match (kind, &after) {
            (Kind::Delete, _) => change.delete(row(before.as_ref().unwrap_or(&nothing)), out),
            (_, Some(after)) => change.put(before.as_ref().map(row), row(after), out),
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

/// What a row's operation is about: its `op` and the fields that name its subject, as JSON members.
fn subject(template: &Template, scope: &Scope<'_>) -> Result<String, Failure> {
    let names: &[Field] = match template.op.as_deref() {
        Some(RECORD) => &[Field::Op, Field::Account, Field::Id],
        Some(ACCOUNT) => &[Field::Op, Field::Account],
        _ => &[Field::Op, Field::Customer],
    };
    let mut members = String::new();
    template.write_fields(|field| names.contains(&field), scope, &mut members)?;
    Ok(members)
}

/// Whether `before` has every column. By default PostgreSQL sends only the primary key, and fills
/// the other columns with null or, where that is not allowed, with zero, which as a time is 1970.
fn is_whole(template: &Template, scope: &Scope<'_>) -> bool {
    let at = template.field(Field::At, scope).ok().flatten();
    at.is_some_and(|at| !at.starts_with("\"1970-01-01") && !at.starts_with("\"1969-12-31"))
}

impl Change<'_> {
    fn put(
        &self,
        before: Option<Row<'_>>,
        after: Row<'_>,
        out: &mut Drafts,
    ) -> Result<(), Failure> {
        let (rule, scope) = self.mapping.choose(after)?;
        let within = |failure: Failure| failure.within(&rule.name);
        let mut standing = Vec::new();
        for template in &rule.operations {
            let revision = self.revision(rule, &scope).map_err(within)?;
            write(template, &scope, revision, out).map_err(within)?;
            standing.push(subject(template, &scope)?);
        }
        if self.kind != Kind::Update {
            return Ok(());
        }
        // An update may move a row to another account, or out of the rules that record it.
        let was = before.and_then(|before| self.mapping.choose(before).ok());
        let was = was.filter(|(rule, scope)| rule.operations.iter().any(|it| is_whole(it, scope)));
        let former: Vec<_> = match was {
            None if standing.is_empty() => self.mapping.rules_for(after).collect(),
            was => was.into_iter().collect(),
        };
        for (rule, former) in former {
            for template in rule.operations.iter().filter(|it| it.op.as_deref() == Some(RECORD)) {
                if let Ok(subject) = subject(template, &former)
                    && !standing.contains(&subject)
                {
                    let revision =
                        self.revision(rule, &Scope { fields: after.fields, ..former })?;
                    remove(template, &subject, &former, revision, out)?;
                    standing.push(subject);
                }
            }
        }
        Ok(())
    }

    fn delete(&self, before: Row<'_>, out: &mut Drafts) -> Result<(), Failure> {
        let key = before.message.key.and_then(|key| Object::parse(str::from_utf8(key).ok()?).ok());
        let key = key.and_then(|key| unwrap(key).ok()?.1).unwrap_or_default();
        let is_partial = self.mapping.rules_for(before).any(|(rule, scope)| {
            rule.operations.iter().any(|it| it.has(Field::At) && !is_whole(it, &scope))
        });
        // Without its columns, a row may have matched any rule.
        let rules: Vec<_> = match self.mapping.choose(before) {
            Ok(chosen) if !is_partial => vec![chosen],
            Err(failure) if self.mapping.rules_for(before).next().is_none() => return Err(failure),
            _ => self.mapping.rules_for(before).collect(),
        };
        for (rule, scope) in rules {
            for template in &rule.operations {
                let from_key = template.has(Field::At) && !is_whole(template, &scope);
                let known = if from_key { Scope { fields: &key, ..scope } } else { scope };
                // The key alone has no revision.
                let subject = match &rule.revision {
                    Some(_) if from_key => Err(Failure("it has only the key".into())),
                    _ => subject(template, &known),
                };
                let subject = subject.map_err(|Failure(why)| {
                    let hint = "on PostgreSQL, give the table REPLICA IDENTITY FULL";
                    Failure(format!("a delete does not say which row it removes ({why}); {hint}"))
                })?;
                remove(template, &subject, &known, self.revision(rule, &scope)?, out)?;
            }
        }
        Ok(())
    }

    fn revision(&self, rule: &Rule, scope: &Scope<'_>) -> Result<u64, Failure> {
        if let Some(expression) = &rule.revision {
            let value = expression.evaluate(scope)?;
            let rank = match value.number() {
                Ok(number) => number.whole::<u64>(),
                Err(_) => value
                    .instant(scope.zone)
                    .ok()
                    .and_then(|time| time.as_microsecond().try_into().ok()),
            };
            let rank = rank.filter(|rank| rank >> position::BITS == 0);
            let rank = rank.ok_or_else(|| value.is_not("a count or a time").within("revision"))?;
            // A delete has the same columns as the last change.
            return Ok(rank << 1 | u64::from(self.kind == Kind::Delete));
        }
        match (self.kind, position::of(self.source)?) {
            // A transaction that was open during a snapshot commits changes from before its position.
            (Kind::Snapshot, position) if position.is_none() || !self.snapshots_replace => Ok(0),
            (kind, Some(position)) => Ok(position << 2 | kind as u64),
            (_, None) => Err(Failure(
                "the event's source has no position in the log of PostgreSQL, MySQL, MariaDB, \
                 Oracle or SQL Server; give the rule a revision"
                    .into(),
            )),
        }
    }
}

fn write(
    template: &Template,
    scope: &Scope<'_>,
    revision: u64,
    out: &mut Drafts,
) -> Result<(), Failure> {
    let mut members = String::new();
    if template.op.as_deref() == Some(RECORD) {
        template.write_fields(|_| true, scope, &mut members)?;
        return record(&members, revision, out);
    }
    template.write_fields(|field| field != Field::Metadata, scope, &mut members)?;
    let metadata = template.field(Field::Metadata, scope)?.filter(|json| json != "null");
    details(template, &members, metadata.as_deref().unwrap_or("{}"), scope, revision, out)
}

/// The ledger erases nothing, so details are marked as deleted, and an account loses its owners.
fn remove(
    template: &Template,
    subject: &str,
    scope: &Scope<'_>,
    revision: u64,
    out: &mut Drafts,
) -> Result<(), Failure> {
    let members = match template.op.as_deref() {
        Some(RECORD) => return record(&format!(r#"{subject}"deleted":true,"#), revision, out),
        Some(ACCOUNT) if template.has(Field::Customer) => format!(r#"{subject}"customer":[],"#),
        _ => subject.into(),
    };
    details(template, &members, r#"{"deleted":true}"#, scope, revision, out)
}

fn record(members: &str, revision: u64, out: &mut Drafts) -> Result<(), Failure> {
    out.push(|out| {
        write!(out, r#"{{{members}"revision":{revision}}}"#).expect("memory takes it");
        Ok(())
    })
}

fn details(
    template: &Template,
    members: &str,
    metadata: &str,
    scope: &Scope<'_>,
    revision: u64,
    out: &mut Drafts,
) -> Result<(), Failure> {
    let not_object = || Value::Json(metadata.into()).is_not("an object").within("metadata");
    let metadata = metadata
        .strip_prefix('{')
        .and_then(|json| json.strip_suffix('}'))
        .ok_or_else(not_object)?;
    if let Some(account) = template.field(Field::Account, scope)? {
        out.push(|out| {
            out.extend([r#"{"op":"open_account","account":"#, &account, "}"]);
            Ok(())
        })?;
    }
    let mut fields =
        format!(r#"{members}"metadata":{{"{REVISION}":"{revision}",{}"#, metadata.trim());
    close(&mut fields, '}');
    let hash = blake3::hash(fields.as_bytes()).to_hex();
    out.push(|out| {
        write!(out, r#"{{"id":"debezium/{revision}/{}",{fields}}}"#, &hash[..32])
            .expect("memory takes it");
        Ok(())
    })
}
