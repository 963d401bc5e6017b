//! Files that belong to an operation, a record, an account or a customer.
//!
//! The content is a blob, and a document, `attachment/ID`, says what it belongs to. The first half
//! of the id stands for the subject, so a subject's attachments lie together. The second stands for
//! the name and the content, so sending a file again adds nothing.
//!
//! Every call here blocks.

use engine::{Engine, QueryError, Unavailable};
use jiff::Timestamp;
use ledger::{Document, Ledger};
use model::{Code, Commands, Key, Problem, Put};
use serde::{Deserialize, Serialize};

use crate::blobs::{Blob, BlobError, Blobs};
use crate::documents::{self, digest, now};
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

/// A ledger's attachments.
pub struct Attachments<'a>(pub &'a Engine);

impl Attachments<'_> {
    pub fn permit(
        &self,
        by: Grant,
        subject: Subject,
        name: String,
    ) -> Result<Permit, AttachmentError> {
        by.require(Need::Operate)?;
        check_file_name(&name)?;
        self.0.health()?;
        self.check_exists(&subject)?;
        Ok(Permit { by, subject, name })
    }

    /// Returns the attachment, and whether it is new.
    pub fn attach(
        &self,
        permit: Permit,
        blob: Blob,
    ) -> Result<(Attachment, bool), AttachmentError> {
        let Permit { by, subject, name } = permit;
        let id = subject.digest() + &digest(&[&name, &blob.blake3.to_hex()]);
        let attached_by = by.name().to_string();
        let attachment = Attachment { id, subject, name, blob, attached_at: now(), attached_by };
        let key = format!("{PREFIX}{}", attachment.id);
        let body = serde_json::to_string(&attachment).expect("an attachment always encodes");
        let mut commands = Commands::new();
        commands.push_put(Put { key: &key, if_version: Some(0), body: Some(&body) })?;
        match self.0.submit(by.name(), commands)?.receipts[0].outcome {
            Ok(_) => Ok((attachment, true)),
            Err(_) => Ok((self.get(&by, &attachment.id)?, false)),
        }
    }

    pub fn get(&self, reader: &Grant, id: &str) -> Result<Attachment, AttachmentError> {
        let key = format!("{PREFIX}{id}");
        let Some(document) = documents::get(self.0, key.clone())? else {
            // Ids can be worked out, so a customer must not learn which of them exist.
            reader.check_customer("")?;
            return Err(AttachmentError::Unknown { what: "attachment", name: id.into() });
        };
        let attachment = decode(key, &document)?;
        self.check_may_read(reader, &attachment.subject)?;
        Ok(attachment)
    }

    /// Up to `limit` of a subject's attachments, whose ids sort after `after`.
    pub fn list(
        &self,
        reader: &Grant,
        subject: &Subject,
        after: &str,
        limit: usize,
    ) -> Result<Vec<Attachment>, AttachmentError> {
        self.check_may_read(reader, subject)?;
        self.check_exists(subject)?;
        let (prefix, after) = (format!("{PREFIX}{}", subject.digest()), format!("{PREFIX}{after}"));
        let page = documents::page(self.0, &prefix, &after, limit)?;
        page.into_iter().map(|(key, document)| decode(key, &document)).collect()
    }

    fn check_may_read(&self, reader: &Grant, subject: &Subject) -> Result<(), AttachmentError> {
        let accounts = match subject {
            _ if reader.customer().is_none() => return Ok(reader.require(Need::Read)?),
            Subject::Customer(customer) => return Ok(reader.check_customer(customer)?),
            Subject::Account(account) | Subject::Record { account, .. } => vec![account.clone()],
            Subject::Operation(id) => self.accounts_of(id)?,
        };
        let reader = reader.clone();
        // A receipt for a payment between two customers may show either one's details.
        let all_own = move |ledger: &Ledger| {
            let mut people = accounts.iter().filter(|account| !ledger.is_channel(account));
            reader.check_account(ledger, people.next().map_or("", String::as_str))?;
            people.try_for_each(|account| reader.check_account(ledger, account))
        };
        Ok(self.0.read(all_own).wait()??)
    }

    fn accounts_of(&self, operation: &str) -> Result<Vec<String>, QueryError> {
        let Some(found) = self.0.operation(operation)? else { return Ok(Vec::new()) };
        let event = found.event.event();
        let sides = event.movements.iter().flat_map(|movement| [Some(movement.from), movement.to]);
        Ok(sides.flatten().map(|side| side.account.into()).collect())
    }

    fn check_exists(&self, subject: &Subject) -> Result<(), AttachmentError> {
        let ask = |name: &String, exists: fn(&Ledger, &str) -> bool| {
            let name = name.clone();
            self.0.read(move |ledger| exists(ledger, &name)).wait()
        };
        let (what, name, exists) = match subject {
            Subject::Operation(id) => ("operation", id, self.0.operation(id)?.is_some()),
            Subject::Record { account, id } => ("record", id, self.has_record(account, id)?),
            Subject::Account(name) => {
                ("account", name, ask(name, |ledger, name| ledger.books(name).is_some())?)
            }
            Subject::Customer(name) => {
                ("customer", name, ask(name, |ledger, name| ledger.customer(name).is_some())?)
            }
        };
        if exists { Ok(()) } else { Err(AttachmentError::Unknown { what, name: name.clone() }) }
    }

    fn has_record(&self, account: &str, id: &str) -> Result<bool, QueryError> {
        let owned = (account.to_owned(), id.to_owned());
        let search = self.0.inspect(move |machine| {
            let key = Key::Record { account: &owned.0, id: &owned.1 };
            (machine.store().view([]), machine.store().lookup(key))
        });
        let (view, lookup) = search.wait()?;
        Ok(!view.recall(lookup, Key::Record { account, id })?.is_empty())
    }
}

/// The attachments whose content is not among `blobs`.
pub fn lost(ledger: &Ledger, blobs: &Blobs) -> Result<Vec<Attachment>, AttachmentError> {
    let mut lost = Vec::new();
    for (key, document) in ledger.documents(PREFIX, "") {
        let attachment = decode(key.into(), document)?;
        if blobs.find(attachment.blob.blake3)?.is_none() {
            lost.push(attachment);
        }
    }
    Ok(lost)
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

fn decode(key: String, document: &Document) -> Result<Attachment, AttachmentError> {
    serde_json::from_str(&document.body).map_err(|_| AttachmentError::Damaged(key))
}
