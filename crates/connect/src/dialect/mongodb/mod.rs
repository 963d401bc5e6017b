//! MongoDB, as a mirror only. Each table is a collection, and a customer's document also lists
//! their accounts.
//!
//! What a history in MongoDB shares with the mirror is public: connecting, commands and files.

mod commands;
mod documents;
pub mod gridfs;
mod server;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use async_trait::async_trait;
use commands::DELETE;
pub use commands::{INSERT, UPDATE, Write, create_indexes, fault, send};
pub use documents::exact_decimal;
use documents::{document, fields, id};
use mongodb::ClientSession;
use mongodb::bson::{Bson, Document, doc};
pub use server::{Connection, Server};

use crate::mirror::{ACCOUNTS, CUSTOMERS, OPERATIONS, POSTINGS, RECORDS};
use crate::{Fault, File, Row, Table, Target};

struct Mongo {
    connection: Connection,
    session: ClientSession,
    /// Whether the session has a transaction that writes.
    open: bool,
}

fn is(table: &Table, other: &Table) -> bool {
    table.name == other.name
}

fn indexes(table: &Table) -> Vec<Document> {
    let mut keys: Vec<Document> = if is(table, &POSTINGS) || is(table, &RECORDS) {
        vec![doc! { "account": 1, "at": -1, "amount": 1 }]
    } else {
        let ascending = |name: &&str| (name.to_string(), Bson::Int32(1));
        table.indexes.iter().map(|names| names.iter().map(ascending).collect()).collect()
    };
    // An audit reads these a range at a time.
    keys.extend((!table.changes).then(|| doc! { "sequence": 1 }));
    keys.extend(is(table, &CUSTOMERS).then(|| doc! { "accounts": 1 }));
    keys.into_iter().map(|key| doc! { "key": key }).collect()
}

/// How the collections that grow with every operation are spread over a sharded cluster.
fn shard_key(table: &Table) -> Option<Document> {
    if is(table, &POSTINGS) {
        // Hashed, so that writes spread from the start, and by time if one account outgrows a chunk.
        Some(doc! { "account": "hashed", "at": 1 })
    } else {
        // A record's time may change, and it is replaced by its key.
        (is(table, &OPERATIONS) || is(table, &RECORDS)).then(|| doc! { "_id": "hashed" })
    }
}

impl Mongo {
    async fn write(
        &mut self,
        verb: Write,
        table: &Table,
        statements: impl Iterator<Item = Document>,
    ) -> Result<usize, Fault> {
        send(&self.connection.database, &mut self.session, verb, table.name, statements).await
    }

    /// Lists accounts in the documents of their owners, and in no others.
    async fn link(&mut self, accounts: &[&Row]) -> Result<(), Fault> {
        let mut owned = BTreeMap::<String, Vec<_>>::new();
        for row in accounts {
            for owner in documents::names(&row[ACCOUNTS.position("customers")]) {
                owned.entry(owner).or_default().push(id(&ACCOUNTS, row));
            }
        }
        let all: Vec<_> = accounts.iter().map(|row| id(&ACCOUNTS, row)).collect();
        let listed = doc! { "accounts": { "$in": all } };
        let unlink = doc! { "q": &listed, "u": { "$pull": &listed }, "multi": true };
        let links = owned.into_iter().map(|(owner, accounts)| {
            let add = doc! {
                "$set": { "customer": &owner },
                "$push": { "accounts": { "$each": accounts, "$sort": 1 } },
            };
            doc! { "q": { "_id": owner }, "u": add, "upsert": true }
        });
        self.write(UPDATE, &CUSTOMERS, [unlink].into_iter()).await?;
        self.write(UPDATE, &CUSTOMERS, links).await.map(drop)
    }
}

#[async_trait(?Send)]
impl Target for Mongo {
    async fn create(&mut self, table: &Table) -> Result<(), Fault> {
        self.connection.check_has_transactions()?;
        if let Some(key) = shard_key(table) {
            self.connection.shard(table.name, key).await?;
        }
        create_indexes(&self.connection.database, table.name, indexes(table)).await
    }

    async fn begin(&mut self) -> Result<(), Fault> {
        self.session = self.connection.database.client().start_session().await.map_err(fault)?;
        self.open = true;
        self.session.start_transaction().await.map_err(fault)
    }

    /// Not a transaction, which by default the server would end after a minute.
    async fn snapshot(&mut self) -> Result<(), Fault> {
        self.session = self
            .connection
            .database
            .client()
            .start_session()
            .snapshot(true)
            .await
            .map_err(fault)?;
        Ok(())
    }

    /// No constraint is deferred, so a failure here is never a rejection.
    async fn commit(&mut self) -> Result<(), Fault> {
        self.open = false;
        self.session.commit_transaction().await.map_err(|error| fault(error).into_outage())
    }

    async fn rollback(&mut self) -> Result<(), Fault> {
        if std::mem::take(&mut self.open) {
            self.session.abort_transaction().await.map_err(fault)?;
        }
        self.session = self.connection.database.client().start_session().await.map_err(fault)?;
        Ok(())
    }

    async fn swap(&mut self, table: &Table, row: &Row, stamp: i64) -> Result<bool, Fault> {
        let swap =
            doc! { "q": { "_id": id(table, row), "stamp": stamp }, "u": document(table, row) };
        Ok(self.write(UPDATE, table, [swap].into_iter()).await? == 1)
    }

    async fn insert(&mut self, table: &Table, rows: &[&Row]) -> Result<(), Fault> {
        self.write(INSERT, table, rows.iter().map(|row| document(table, row))).await.map(drop)
    }

    async fn upsert(&mut self, table: &Table, rows: &[&Row]) -> Result<(), Fault> {
        let sequence = table.position("sequence");
        let upserts = rows.iter().map(|row| {
            // Outside `$literal`, text that begins with `$` would be read as a field's name.
            let merged = doc! { "$mergeObjects": ["$$ROOT", { "$literal": document(table, row) }] };
            let newer = doc! { "$gt": ["$sequence", row[sequence].as_integer()] };
            let update = doc! { "$replaceWith": { "$cond": [newer, "$$ROOT", merged] } };
            doc! { "q": { "_id": id(table, row) }, "u": [update], "upsert": true }
        });
        self.write(UPDATE, table, upserts).await?;
        if is(table, &ACCOUNTS) { self.link(rows).await } else { Ok(()) }
    }

    async fn delete(&mut self, table: &Table, rows: &[&Row]) -> Result<(), Fault> {
        let identity = |row: &&Row| fields(table, row, table.identity());
        let by_id = rows.iter().map(|row| {
            doc! { "q": { "$and": [{ "_id": id(table, row) }, identity(row)] }, "limit": 1 }
        });
        if self.write(DELETE, table, by_id).await? < rows.len() {
            // A document that a person added has some other `_id`, and it takes a scan to find.
            let scans = rows.chunks(1_000).map(|some| {
                doc! { "q": { "$or": some.iter().map(identity).collect::<Vec<_>>() }, "limit": 0 }
            });
            self.write(DELETE, table, scans).await?;
        }
        Ok(())
    }

    async fn store(&mut self, file: &File) -> Result<(), Fault> {
        gridfs::store(&self.connection, file).await
    }

    async fn select(
        &mut self,
        table: &Table,
        sequences: RangeInclusive<i64>,
        visit: &mut dyn FnMut(Row),
    ) -> Result<(), Fault> {
        let range = doc! { "sequence": { "$gte": sequences.start(), "$lte": sequences.end() } };
        let collection = self.connection.database.collection::<Document>(table.name);
        let find = collection.find(range).projection(doc! { "attributes": 0, "accounts": 0 });
        let mut cursor = find.session(&mut self.session).await.map_err(fault)?;
        while cursor.advance(&mut self.session).await.map_err(fault)? {
            // Not through serde, which would read some fields as extended JSON.
            let found = Document::try_from(cursor.current()).map_err(|it| Fault::outage(&it))?;
            visit(documents::row(table, &found));
        }
        Ok(())
    }
}
