//! Attachments, in the GridFS bucket that a sink copies them to.

use connect::dialect::mongodb::gridfs::{CHUNKS, FILES, store};
use mongodb::bson::{Binary, doc};
use mongodb::options::{FindOptions, Hint};
use serde::Deserialize;
use service::Grant;
use service::attachments::{Attachment, Permit, Subject, Subjects};
use service::blobs::Blob;

use crate::directory::beginning;
use crate::error::{Result, damaged};
use crate::layout::{IDS, ROWS, by_key};
use crate::row::{Row, operation_key, record_key};
use crate::session::Session;
use crate::{Archive, ArchiveError};

#[derive(Deserialize)]
struct Stored {
    _id: String,
    filename: String,
    length: u64,
    #[serde(rename = "uploadDate")]
    upload_date: mongodb::bson::DateTime,
    metadata: std::collections::BTreeMap<String, String>,
}

impl Stored {
    fn attachment(self) -> Result<Attachment> {
        let at = model::Time(self.upload_date.timestamp_millis().saturating_mul(1_000));
        Attachment::of_file(self._id, self.filename, self.length, at, self.metadata)
            .ok_or_else(|| damaged(FILES, "its metadata does not say what it belongs to"))
    }
}

impl Session {
    fn rows_under(&self, filter: mongodb::bson::Document) -> Result<Vec<Row>> {
        self.find_with(ROWS, filter, FindOptions::builder().hint(Hint::Keys(by_key())).build())
    }

    /// The rows of a ledger's operation. Every shard is asked.
    fn rows_of(&self, operation: &str) -> Result<Vec<Row>> {
        self.rows_under(doc! { "key": operation_key(operation), "id": operation, "op": { "$nin": ["expire", "record"] } })
    }
}

impl Subjects for Session {
    type Error = ArchiveError;

    fn exists(&self, subject: &Subject) -> Result<bool> {
        Ok(match subject {
            Subject::Account(name) => self.account(name)?.is_some(),
            Subject::Customer(name) => self.customer(name)?.is_some(),
            Subject::Record { account, id } => !self
                .rows_under(doc! { "key": record_key(account, id), "account": account, "id": id })?
                .is_empty(),
            Subject::Operation(id) => {
                let set_up = doc! { "_id": crate::write::key_text(model::Key::Id(id)) };
                !self.rows_of(id)?.is_empty()
                    || self.find_one::<mongodb::bson::Document>(IDS, set_up)?.is_some()
            }
        })
    }

    fn accounts_of(&self, operation: &str) -> Result<Vec<String>> {
        Ok(self.rows_of(operation)?.into_iter().map(|row| row.account).collect())
    }

    fn owners(&self, accounts: Vec<String>) -> Result<Vec<Vec<String>>> {
        let found = self.accounts(&Vec::from_iter(accounts.iter().map(String::as_str)))?;
        let owners = |name: &String| match found.iter().find(|account| account.name == *name) {
            Some(account) if account.channel => None,
            account => Some(account.map(|it| it.customers.clone()).unwrap_or_default()),
        };
        Ok(accounts.iter().filter_map(owners).collect())
    }

    fn find_attachment(&self, id: &str) -> Result<Option<Attachment>> {
        // The bucket also has the large messages of cases.
        let attached = doc! { "_id": id, "metadata.attached_by": { "$exists": true } };
        self.find_one::<Stored>(FILES, attached)?.map(Stored::attachment).transpose()
    }

    fn find_attachments(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<Attachment>> {
        let mut range = beginning(prefix);
        range.insert("$gt", after);
        let found = self.find_first::<Stored>(FILES, doc! { "_id": range }, "_id", limit)?;
        found.into_iter().map(Stored::attachment).collect()
    }
}

/// An attachment's bytes, a chunk at a time.
pub struct Content {
    session: Session,
    id: String,
    blob: Blob,
    chunk: i32,
    hasher: blake3::Hasher,
}

impl Content {
    pub(crate) fn new(session: Session, id: String, blob: Blob) -> Self {
        Self { session, id, blob, chunk: 0, hasher: blake3::Hasher::new() }
    }

    /// Empty at the end. If the file is damaged, an error comes in place of its last bytes.
    pub fn next_part(&mut self) -> Result<Vec<u8>> {
        #[derive(Deserialize)]
        struct Chunk {
            data: Binary,
        }
        if self.hasher.count() == self.blob.bytes {
            return Ok(Vec::new());
        }
        let chunk = self
            .session
            .find_one::<Chunk>(CHUNKS, doc! { "files_id": &self.id, "n": self.chunk })?;
        let part = chunk.map(|chunk| chunk.data.bytes).unwrap_or_default();
        self.chunk += 1;
        let is_last = self.hasher.update(&part).count() >= self.blob.bytes;
        if part.is_empty() || (is_last && self.hasher.finalize() != self.blob.blake3) {
            return Err(damaged(
                CHUNKS,
                format!("the content of {} is not what was attached", self.id),
            ));
        }
        Ok(part)
    }
}

impl Archive {
    pub fn permit(&self, by: Grant, subject: Subject, name: String) -> Result<Permit> {
        self.session()?.permit(by, subject, name)
    }

    /// Stores `content`, which is `blob`. Returns the attachment, and whether it is new.
    pub fn attach(
        &self,
        permit: Permit,
        blob: Blob,
        content: connect::Content,
    ) -> Result<(Attachment, bool)> {
        let (attachment, session) = (permit.attachment(blob), self.session()?);
        if let Some(first) = session.find_attachment(&attachment.id)? {
            return Ok((first, false));
        }
        let file = attachment.clone().into_file(content);
        self.wait(async { Ok(store(self.connection(), &file).await?) })?;
        Ok((attachment, true))
    }

    /// Up to `limit` of a subject's attachments, whose ids sort after `after`.
    pub fn attachments(
        &self,
        reader: &Grant,
        subject: &Subject,
        after: &str,
        limit: usize,
    ) -> Result<Vec<Attachment>> {
        self.session()?.list(reader, subject, after, limit)
    }

    pub fn attachment(&self, reader: &Grant, id: &str) -> Result<(Attachment, Content)> {
        let session = self.session()?;
        let attachment = session.get(reader, id)?;
        let content = Content::new(session, attachment.id.clone(), attachment.blob);
        Ok((attachment, content))
    }
}
