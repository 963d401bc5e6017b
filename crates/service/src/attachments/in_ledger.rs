//! Attachments as a ledger keeps them: one document for each.

use engine::{Engine, QueryError};
use ledger::{Document, Ledger};
use model::{Commands, Key, Put};

use super::{Attachment, AttachmentError, PREFIX, Permit, Subject, Subjects};
use crate::blobs::{Blob, Blobs};
use crate::{Grant, documents};

/// A ledger's attachments.
pub struct Attachments<'a>(pub &'a Engine);

impl Subjects for Attachments<'_> {
    type Error = AttachmentError;

    fn exists(&self, subject: &Subject) -> Result<bool, AttachmentError> {
        let ask = |name: &String, exists: fn(&Ledger, &str) -> bool| {
            let name = name.clone();
            self.0.read(move |ledger| exists(ledger, &name)).wait()
        };
        Ok(match subject {
            Subject::Operation(id) => self.0.operation(id)?.is_some(),
            Subject::Record { account, id } => self.has_record(account, id)?,
            Subject::Account(name) => ask(name, |ledger, name| ledger.books(name).is_some())?,
            Subject::Customer(name) => ask(name, |ledger, name| ledger.customer(name).is_some())?,
        })
    }

    fn accounts_of(&self, operation: &str) -> Result<Vec<String>, AttachmentError> {
        let Some(found) = self.0.operation(operation)? else { return Ok(Vec::new()) };
        let event = found.event.event();
        let sides = event.movements.iter().flat_map(|movement| [Some(movement.from), movement.to]);
        Ok(sides.flatten().map(|side| side.account.into()).collect())
    }

    fn owners(&self, accounts: Vec<String>) -> Result<Vec<Vec<String>>, AttachmentError> {
        let owners = move |ledger: &Ledger| {
            let people = accounts.iter().filter(|account| !ledger.is_channel(account));
            let owners =
                |name: &String| ledger.account(name).into_iter().flat_map(|it| it.customers);
            people.map(|account| owners(account).map(String::from).collect()).collect()
        };
        Ok(self.0.read(owners).wait()?)
    }

    fn find_attachment(&self, id: &str) -> Result<Option<Attachment>, AttachmentError> {
        let key = format!("{PREFIX}{id}");
        documents::get(self.0, key.clone())?.map(|document| decode(key, &document)).transpose()
    }

    fn find_attachments(
        &self,
        prefix: &str,
        after: &str,
        limit: usize,
    ) -> Result<Vec<Attachment>, AttachmentError> {
        let page = documents::page(
            self.0,
            &format!("{PREFIX}{prefix}"),
            &format!("{PREFIX}{after}"),
            limit,
        )?;
        page.into_iter().map(|(key, document)| decode(key, &document)).collect()
    }
}

impl Attachments<'_> {
    /// As [`Subjects::permit`], and refused at once while the ledger takes no writes.
    pub fn permit(
        &self,
        by: Grant,
        subject: Subject,
        name: String,
    ) -> Result<Permit, AttachmentError> {
        self.0.health()?;
        Subjects::permit(self, by, subject, name)
    }

    /// Returns the attachment, and whether it is new.
    pub fn attach(
        &self,
        permit: Permit,
        blob: Blob,
    ) -> Result<(Attachment, bool), AttachmentError> {
        let by = permit.by.clone();
        let attachment = permit.attachment(blob);
        let key = format!("{PREFIX}{}", attachment.id);
        let body = serde_json::to_string(&attachment).expect("an attachment always encodes");
        let mut commands = Commands::new();
        commands.push_put(Put { key: &key, if_version: Some(0), body: Some(&body) })?;
        match self.0.submit(by.name(), commands)?.receipts[0].outcome {
            Ok(_) => Ok((attachment, true)),
            Err(_) => Ok((self.get(&by, &attachment.id)?, false)),
        }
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

fn decode(key: String, document: &Document) -> Result<Attachment, AttachmentError> {
    serde_json::from_str(&document.body).map_err(|_| AttachmentError::Damaged(key))
}
