//! Attachments, as a sink that keeps files needs them.

use std::io;
use std::sync::Arc;

use connect::Files;

use crate::attachments::{Attachment, PREFIX};
use crate::blobs::Blobs;

pub(super) fn attachments(blobs: Blobs) -> Files {
    Arc::new(move |put| {
        let body = put.body.filter(|_| put.key.starts_with(PREFIX))?;
        let attachment: Attachment = serde_json::from_str(body).ok()?;
        let (blobs, blob) = (blobs.clone(), attachment.blob);
        let content = move || Ok(Box::new(blobs.reader(blob).map_err(io::Error::other)?) as _);
        Some(attachment.into_file(Box::new(content)))
    })
}

#[cfg(test)]
mod tests {
    use model::Put;

    use super::*;
    use crate::attachments::Subject;

    #[test]
    fn only_an_attachment_is_a_file() {
        let folder = tempfile::TempDir::new().unwrap();
        let blobs = Blobs::open(folder.path(), 0).unwrap();
        let attachment = Attachment {
            id: "1".into(),
            subject: Subject::Customer("c".into()),
            name: "receipt.txt".into(),
            blob: blobs.put(b"paid").unwrap(),
            attached_at: jiff::Timestamp::UNIX_EPOCH,
            attached_by: "app".into(),
        };
        let (body, files) = (serde_json::to_string(&attachment).unwrap(), attachments(blobs));
        let file = |key| files(Put { key, if_version: None, body: Some(&body) });
        assert!(file("case/1").is_none());
        let file = file("attachment/1").unwrap();
        assert_eq!(file.labels[0], ("customer", "c".into()));
        assert_eq!(io::read_to_string((file.content)().unwrap()).unwrap(), "paid");
    }
}
