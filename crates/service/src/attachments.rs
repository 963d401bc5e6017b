//! Files that belong to an operation, a record, an account or a customer.
//!
//! The content is a blob, and a document, `attachment/ID`, says what it belongs to. The first half
//! of the id stands for the subject, so a subject's attachments lie together. The second stands for
//! the name and the content, so sending a file again adds nothing.
//!
//! Every call here blocks.

mod in_ledger;

use std::collections::BTreeMap;

use connect::{Content, File};
use engine::{QueryError, Unavailable};
pub use in_ledger::{Attachments, lost};
use jiff::Timestamp;
use model::{Code, Problem, Time};
use serde::{Deserialize, Serialize};

use crate::blobs::{Blob, BlobError};
use crate::documents::{digest, now};
use crate::{Grant, Need};

pub const ATTACHMENT_BYTES_MAX: u64 = 256 << 20;
pub const FILE_NAME_BYTES_MAX: usize = 255;

pub(crate) const PREFIX: &str = "attachment/";

/// What a file is attached to. Its serde form is stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Operation(String),
    Record { account: String, id: String },
    Account(String),
    Customer(String),
}

impl Subject {
    fn digest(&self) -> String {
        match self {
            Self::Operation(id) => digest(&["operation", id]),
            Self::Record { account, id } => digest(&["record", account, id]),
            Self::Account(account) => digest(&["account", account]),
            Self::Customer(customer) => digest(&["customer", customer]),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attachment {
    pub id: String,
    pub subject: Subject,
    pub name: String,
    pub blob: Blob,
    pub attached_at: Timestamp,
    /// The name of the token that first sent it.
    pub attached_by: String,
}

impl Attachment {
    /// As a database that keeps files is given it.
    pub fn into_file(self, content: Content) -> File {
        let Self { id, subject, name, blob, attached_at, attached_by } = self;
        let mut labels = match subject {
            Subject::Operation(id) => vec![("operation", id)],
            Subject::Record { account, id } => vec![("account", account), ("record", id)],
            Subject::Account(account) => vec![("account", account)],
            Subject::Customer(customer) => vec![("customer", customer)],
        };
        labels.extend([
            ("attached_by", attached_by),
            ("attached_at", attached_at.to_string()),
            ("blake3", blob.blake3.to_string()),
        ]);
        File { id, name, attached_at: attached_at.into(), labels, content }
    }

    /// From what such a database has kept. `None` if a label is missing.
    pub fn of_file(
        id: String,
        name: String,
        bytes: u64,
        stored_at: Time,
        mut labels: BTreeMap<String, String>,
    ) -> Option<Self> {
        let mut label = |name| labels.remove(name);
        let subject = match (label("operation"), label("account"), label("record")) {
            (Some(id), ..) => Subject::Operation(id),
            (_, Some(account), Some(id)) => Subject::Record { account, id },
            (_, Some(account), None) => Subject::Account(account),
            _ => Subject::Customer(label("customer")?),
        };
        let blob = Blob { blake3: label("blake3")?.parse().ok()?, bytes };
        // A database's own time may be coarser.
        let attached_at = label("attached_at").and_then(|it| it.parse().ok());
        let attached_at = attached_at.unwrap_or(stored_at.to_timestamp());
        Some(Self { id, subject, name, blob, attached_at, attached_by: label("attached_by")? })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum AttachmentError {
    #[error(transparent)]
    Refused(#[from] Problem),
    #[error("there is no {what} {name:?}")]
    Unknown { what: &'static str, name: String },
    #[error("the document {0} is not an attachment")]
    Damaged(String),
    #[error(transparent)]
    Blob(#[from] BlobError),
    #[error(transparent)]
    Query(#[from] QueryError),
}

impl From<Unavailable> for AttachmentError {
    fn from(cause: Unavailable) -> Self {
        Self::Query(cause.into())
    }
}

/// Proof that a file may be attached, which is had before its content is taken.
pub struct Permit {
    by: Grant,
    subject: Subject,
    name: String,
}

impl Permit {
    /// What attaching `blob` makes, unless it was attached before.
    pub fn attachment(self, blob: Blob) -> Attachment {
        let Self { by, subject, name } = self;
        let id = subject.digest() + &digest(&[&name, &blob.blake3.to_hex()]);
        Attachment {
            id,
            subject,
            name,
            blob,
            attached_at: now(),
            attached_by: by.name().to_string(),
        }
    }
}

/// A place that keeps attachments and their subjects. Who may attach and read is the same in all.
pub trait Subjects {
    type Error: From<AttachmentError> + From<Problem>;

    fn exists(&self, subject: &Subject) -> Result<bool, Self::Error>;

    /// The accounts whose money an operation moved.
    fn accounts_of(&self, operation: &str) -> Result<Vec<String>, Self::Error>;

    /// The customers of each of `accounts` that is not a channel.
    fn owners(&self, accounts: Vec<String>) -> Result<Vec<Vec<String>>, Self::Error>;

    fn find_attachment(&self, id: &str) -> Result<Option<Attachment>, Self::Error>;

    /// Up to `limit` of those whose ids begin with `prefix` and sort after `after`.
    fn find_attachments(
        &self,
        prefix: &str,
        after: &str,
        limit: usize,
    ) -> Result<Vec<Attachment>, Self::Error>;

    fn permit(&self, by: Grant, subject: Subject, name: String) -> Result<Permit, Self::Error> {
        by.require(Need::Operate)?;
        check_file_name(&name)?;
        check_exists(self, &by, &subject)?;
        Ok(Permit { by, subject, name })
    }

    fn get(&self, reader: &Grant, id: &str) -> Result<Attachment, Self::Error> {
        let Some(attachment) = self.find_attachment(id)? else {
            // Ids can be worked out, so a customer must not learn which of them exist.
            reader.check_customer("")?;
            return Err(AttachmentError::Unknown { what: "attachment", name: id.into() }.into());
        };
        check_may_read(self, reader, &attachment.subject)?;
        Ok(attachment)
    }

    /// Up to `limit` of a subject's attachments, whose ids sort after `after`.
    fn list(
        &self,
        reader: &Grant,
        subject: &Subject,
        after: &str,
        limit: usize,
    ) -> Result<Vec<Attachment>, Self::Error> {
        check_may_read(self, reader, subject)?;
        check_exists(self, reader, subject)?;
        self.find_attachments(&subject.digest(), after, limit)
    }
}

fn check_may_read<S: Subjects + ?Sized>(
    place: &S,
    reader: &Grant,
    subject: &Subject,
) -> Result<(), S::Error> {
    let accounts = match subject {
        _ if reader.customer().is_none() => return Ok(reader.require(Need::Read)?),
        Subject::Customer(customer) => return Ok(reader.check_customer(customer)?),
        Subject::Account(account) | Subject::Record { account, .. } => vec![account.clone()],
        Subject::Operation(id) => place.accounts_of(id)?,
    };
    // A receipt for a payment between two customers may show either one's details.
    let mut people = place.owners(accounts)?.into_iter();
    reader.check_owners(&people.next().unwrap_or_default())?;
    Ok(people.try_for_each(|owners| reader.check_owners(&owners))?)
}

fn check_exists<S: Subjects + ?Sized>(
    place: &S,
    by: &Grant,
    subject: &Subject,
) -> Result<(), S::Error> {
    if let Subject::Account(account) | Subject::Record { account, .. } = subject {
        by.check_here(account)?;
    }
    if place.exists(subject)? {
        return Ok(());
    }
    let (what, name) = match subject {
        Subject::Operation(id) => ("operation", id),
        Subject::Record { id, .. } => ("record", id),
        Subject::Account(name) => ("account", name),
        Subject::Customer(name) => ("customer", name),
    };
    Err(AttachmentError::Unknown { what, name: name.clone() }.into())
}

/// A name must be safe to save a download under, whatever the program that saves it.
fn check_file_name(name: &str) -> Result<(), Problem> {
    let is_plain = !name.contains(|c: char| c.is_control() || matches!(c, '/' | '\\'));
    if is_plain && name.len() <= FILE_NAME_BYTES_MAX && !matches!(name, "" | "." | "..") {
        return Ok(());
    }
    let rule = format!("1 to {FILE_NAME_BYTES_MAX} bytes, with no slash or control character");
    Err(Problem::new(Code::InvalidField, format!("name must be a file's name: {rule}")))
}
