//! Attachments, in the GridFS bucket `tallyhold_attachments`.
//!
//! The driver's own upload cannot be repeated: it stumbles on the chunks of an earlier try and then
//! deletes them, even if a second server has just completed that file. Here each chunk is an
//! upsert, and the file's own document, which is what readers look for, comes last.

use std::io::{self, Read};

use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, DateTime, Document, doc};

use super::{Connection, create_indexes, fault};
use crate::{Fault, File};

pub const FILES: &str = "tallyhold_attachments.files";
pub const CHUNKS: &str = "tallyhold_attachments.chunks";
/// What every driver uses.
const CHUNK_BYTES: u32 = 255 << 10;

/// Keeps a file, unless it is there already.
pub async fn store(connection: &Connection, file: &File) -> Result<(), Fault> {
    let database = &connection.database;
    let [files, chunks] = [FILES, CHUNKS].map(|name| database.collection::<Document>(name));
    let id = doc! { "_id": &file.id };
    if files.find_one(id.clone()).await.map_err(fault)?.is_some() {
        return Ok(());
    }
    connection.has_bucket.get_or_try_init(|| make_bucket(connection)).await?;

    let unreadable = |error: io::Error| Fault::Rejected(format!("{}: {error}", file.name));
    let (mut content, mut length) = ((file.content)().map_err(unreadable)?, 0);
    for number in 0..i32::MAX {
        let mut bytes = Vec::with_capacity(CHUNK_BYTES as usize);
        content.by_ref().take(CHUNK_BYTES.into()).read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes.is_empty() {
            break;
        }
        length += bytes.len() as i64;
        let data = doc! { "$set": { "data": Binary { subtype: BinarySubtype::Generic, bytes } } };
        let place = doc! { "files_id": &file.id, "n": number };
        chunks.update_one(place, data).upsert(true).await.map_err(fault)?;
    }
    let labels = file.labels.iter().map(|(name, value)| (name.to_string(), value.into()));
    let details = doc! {
        "filename": &file.name,
        "length": length,
        "chunkSize": CHUNK_BYTES as i32,
        "uploadDate": DateTime::from_millis(file.attached_at.0.div_euclid(1_000)),
        "metadata": labels.collect::<Document>(),
    };
    files.update_one(id, doc! { "$set": details }).upsert(true).await.map(drop).map_err(fault)
}

async fn make_bucket(connection: &Connection) -> Result<(), Fault> {
    let database = &connection.database;
    let by_name = doc! { "key": { "filename": 1, "uploadDate": 1 } };
    create_indexes(database, FILES, vec![by_name]).await?;
    create_indexes(
        database,
        CHUNKS,
        vec![doc! { "key": { "files_id": 1, "n": 1 }, "unique": true }],
    )
    .await?;
    connection.shard(CHUNKS, doc! { "files_id": "hashed" }).await
}
