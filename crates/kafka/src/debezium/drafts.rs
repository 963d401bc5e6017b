//! The JSON of one event's operations.

use model::wire::Field;

use super::grave::Grave;
use super::{ACCOUNT, CUSTOMER, RECORD};
use crate::RecordName;
use crate::mapping::{Failure, Object, Scope, Template, Value, close, quote};

/// The members of an account's or customer's metadata that hold its [`Stamp`].
const REVISION: &str = "source_revision";
const KEY: &str = "source_key_hash";
const GRAVE: &str = "source_deletion";

/// What a row's operation is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    Record(RecordName),
    Account(String),
    Customer(String),
}

/// Which change the details of an account or a customer are from.
#[derive(Clone, Debug)]
pub(super) struct Stamp {
    pub revision: u64,
    /// Stands for the table and the primary key of the row.
    pub key: Option<String>,
    pub grave: Option<Grave>,
}

#[derive(Default)]
pub(crate) struct Drafts {
    operations: Vec<String>,
    /// What those will set, of all that a [`Memory`](super::Memory) is asked for.
    pub(super) stamps: Vec<(Subject, Stamp)>,
    pub(super) revisions: Vec<(RecordName, u64)>,
}

impl Subject {
    pub fn of(template: &Template, scope: &Scope<'_>) -> Result<Self, Failure> {
        let name = |field| template.name(field, scope);
        Ok(match template.op.as_deref() {
            Some(RECORD) => Self::Record((name(Field::Account)?, name(Field::Id)?)),
            Some(ACCOUNT) => Self::Account(name(Field::Account)?),
            _ => Self::Customer(name(Field::Customer)?),
        })
    }

    /// The account's or the customer's.
    pub fn name(&self) -> &str {
        let (Self::Record((name, _)) | Self::Account(name) | Self::Customer(name)) = self;
        name
    }

    /// Its `op` and the fields that name it, as JSON members.
    fn members(&self) -> String {
        match self {
            Self::Record((account, id)) => {
                members(&[("op", RECORD), ("account", account), ("id", id)])
            }
            Self::Account(account) => members(&[("op", ACCOUNT), ("account", account)]),
            Self::Customer(customer) => members(&[("op", CUSTOMER), ("customer", customer)]),
        }
    }
}

/// `"name":"text",` for each.
fn members(pairs: &[(&str, &str)]) -> String {
    let mut members = String::new();
    for (name, text) in pairs {
        members.extend(["\"", name, "\":"]);
        quote(text, &mut members);
        members.push(',');
    }
    members
}

impl Stamp {
    pub fn read(metadata: &str) -> Option<Self> {
        let metadata = Object::parse(metadata).ok()?;
        // The stamp comes first, and a column may have the same name.
        let text = |wanted| {
            let (_, json) = metadata.members().find(|(name, _)| *name == wanted)?;
            Some(json.trim_matches('"'))
        };
        let (key, grave) = (text(KEY).map(Into::into), text(GRAVE).and_then(Grave::from_text));
        Some(Self { revision: text(REVISION)?.parse().ok()?, key, grave })
    }

    fn members(&self) -> String {
        let (revision, grave) = (self.revision.to_string(), self.grave.map(Grave::to_text));
        let all = [(REVISION, Some(&revision)), (KEY, self.key.as_ref()), (GRAVE, grave.as_ref())];
        members(&Vec::from_iter(all.into_iter().filter_map(|(name, it)| Some((name, &**it?)))))
    }
}

impl Drafts {
    pub fn clear(&mut self) {
        self.operations.clear();
        self.stamps.clear();
        self.revisions.clear();
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.operations.iter().map(String::as_str)
    }

    pub(super) fn put_record(
        &mut self,
        template: &Template,
        scope: &Scope<'_>,
        revision: u64,
    ) -> Result<(), Failure> {
        let mut members = String::with_capacity(256);
        template.write_fields(|_| true, scope, &mut members)?;
        self.operations.push(format!(r#"{{{members}"revision":{revision}}}"#));
        Ok(())
    }

    pub(super) fn remove_record(&mut self, record: &RecordName, revision: u64) {
        let members = Subject::Record(record.clone()).members();
        self.operations.push(format!(r#"{{{members}"deleted":true,"revision":{revision}}}"#));
    }

    /// Keeps a figure as the revision of a deleted record.
    pub(super) fn mark(&mut self, record: RecordName, figure: u64) {
        self.remove_record(&record, figure);
        self.revisions.push((record, figure));
    }

    pub(super) fn put_details(
        &mut self,
        template: &Template,
        scope: &Scope<'_>,
        subject: &Subject,
        stamp: Stamp,
    ) -> Result<(), Failure> {
        let mut members = String::new();
        template.write_fields(|field| field != Field::Metadata, scope, &mut members)?;
        let metadata = template.field(Field::Metadata, scope)?.filter(|json| json != "null");
        let metadata = metadata.as_deref().unwrap_or("{}");
        let not_object = || Value::Json(metadata.into()).is_not("an object").within("metadata");
        let inner = metadata.strip_prefix('{').and_then(|json| json.strip_suffix('}'));
        self.details(subject, &members, inner.ok_or_else(not_object)?.trim(), stamp);
        Ok(())
    }

    /// The ledger erases nothing, so details are marked as deleted, and an account loses its owners.
    pub(super) fn remove_details(&mut self, template: &Template, subject: &Subject, stamp: Stamp) {
        let mut members = subject.members();
        if matches!(subject, Subject::Account(_)) && template.has(Field::Customer) {
            members.push_str(r#""customer":[],"#);
        }
        self.details(subject, &members, r#""deleted":true"#, stamp);
    }

    fn details(&mut self, subject: &Subject, fields: &str, metadata: &str, stamp: Stamp) {
        if let Subject::Account(account) = subject {
            let mut open =
                format!("{{{}", members(&[("op", "open_account"), ("account", account)]));
            close(&mut open, '}');
            self.operations.push(open);
        }
        let mut fields = format!(r#"{fields}"metadata":{{{}{metadata}"#, stamp.members());
        close(&mut fields, '}');
        let (revision, hash) = (stamp.revision, blake3::hash(fields.as_bytes()).to_hex());
        self.operations.push(format!(r#"{{"id":"debezium/{revision}/{}",{fields}}}"#, &hash[..32]));
        self.stamps.push((subject.clone(), stamp));
    }
}
