//! MongoDB, as a mirror only. Each table is a collection, and a customer's document also lists
//! their accounts.
//!
//! Writes are plain `insert`, `update` and `delete` commands, since the driver's own bulk write
//! needs MongoDB 8.

mod documents;
mod gridfs;
mod server;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use async_trait::async_trait;
use documents::{document, fields, id};
use mongodb::bson::{Bson, Document, RawArrayBuf, RawDocumentBuf, doc};
use mongodb::error::{Error, ErrorKind};
use mongodb::{ClientSession, Database};
pub(super) use server::Server;

use crate::mirror::{ACCOUNTS, CUSTOMERS, POSTINGS, RECORDS};
use crate::{Fault, File, Row, Table, Target};

/// A command may have 16 MiB, and 100,000 statements.
const COMMAND_BYTES_MAX: usize = 15 << 20;
const STATEMENTS_MAX: usize = 10_000;
const WRITE_CONFLICT: i32 = 112;

struct Mongo {
    database: Database,
    has_transactions: bool,
    session: ClientSession,
    /// Whether the session has a transaction that writes.
    open: bool,
}

fn fault(error: Error) -> Fault {
    match &*error.kind {
        ErrorKind::Command(said) => coded_fault(said.code, &said.message),
        other => Fault::Outage(other.to_string()),
    }
}

fn coded_fault(code: i32, message: &str) -> Fault {
    match code {
        // A bad value or type, a path that leads nowhere, a user's validator or index, a duplicate
        // key, and three ways to be too large.
        2 | 14 | 28 | 121 | 171 | 16755 | 11000 | 10334 | 17419 | 17420 => {
            Fault::Rejected(format!("{message} [{code}]"))
        }
        WRITE_CONFLICT => Fault::Outage(format!(
            "another transaction holds a document; if a server died in it, MongoDB ends it after \
             transactionLifetimeLimitSeconds [{code}]"
        )),
        _ => Fault::Outage(format!("{message} [{code}]")),
    }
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
    let named = keys.into_iter().map(|key| {
        let name: Vec<_> = key.iter().map(|(field, order)| format!("{field}_{order}")).collect();
        doc! { "name": name.join("_"), "key": key }
    });
    // Asking for the index that every collection has makes the collection.
    named.chain([doc! { "name": "_id_", "key": { "_id": 1 } }]).collect()
}

async fn create_indexes(database: &Database, on: &str, all: Vec<Document>) -> Result<(), Fault> {
    let command = doc! { "createIndexes": on, "indexes": all, "writeConcern": { "w": "majority" } };
    database.run_command(command).await.map(drop).map_err(fault)
}

/// A write command: its name, and the field that holds its statements.
type Write = (&'static str, &'static str);
const INSERT: Write = ("insert", "documents");
const UPDATE: Write = ("update", "updates");
const DELETE: Write = ("delete", "deletes");

impl Mongo {
    /// Sends statements in as few commands as will hold them, and gives how many documents matched.
    async fn write(
        &mut self,
        (verb, field): Write,
        table: &Table,
        statements: impl Iterator<Item = Document>,
    ) -> Result<usize, Fault> {
        let encode = |document: Document| {
            RawDocumentBuf::try_from(document).expect("every field's name is the sink's own")
        };
        let (mut statements, mut matched) = (statements.map(encode).peekable(), 0);
        while statements.peek().is_some() {
            let (mut some, mut count) = (RawArrayBuf::new(), 0);
            while count < STATEMENTS_MAX
                && let Some(next) = statements
                    .next_if(|it| some.as_bytes().len() + it.as_bytes().len() <= COMMAND_BYTES_MAX)
            {
                some.push(next);
                count += 1;
            }
            if count == 0 {
                let why = format!("a document would have more than {COMMAND_BYTES_MAX} bytes");
                return Err(Fault::Rejected(why));
            }
            let mut command = encode(doc! { verb: table.name });
            command.append(<&mongodb::bson::raw::CStr>::try_from(field).expect("no NUL"), some);
            let sent = self.database.run_raw_command(command).session(&mut self.session);
            let reply = sent.await.map_err(fault)?;
            let errors = reply.get_array("writeErrors").ok();
            if let Some(error) = errors.and_then(|errors| errors.first()?.as_document()) {
                let message = error.get_str("errmsg").unwrap_or_default();
                return Err(coded_fault(error.get_i32("code").unwrap_or_default(), message));
            }
            matched += reply.get_i32("n").unwrap_or_default().unsigned_abs() as usize;
        }
        Ok(matched)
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
        self.write(UPDATE, &CUSTOMERS, [unlink].into_iter().chain(links)).await.map(drop)
    }
}

#[async_trait(?Send)]
impl Target for Mongo {
    async fn create(&mut self, table: &Table) -> Result<(), Fault> {
        if !self.has_transactions {
            let why = "this MongoDB is not a replica set, so it has no transactions; start it with \
                       --replSet NAME and run rs.initiate(), for which one member is enough";
            return Err(Fault::Rejected(why.into()));
        }
        create_indexes(&self.database, table.name, indexes(table)).await
    }

    async fn begin(&mut self) -> Result<(), Fault> {
        self.session = self.database.client().start_session().await.map_err(fault)?;
        self.open = true;
        self.session.start_transaction().await.map_err(fault)
    }

    /// Not a transaction, which by default the server would end after a minute.
    async fn snapshot(&mut self) -> Result<(), Fault> {
        self.session =
            self.database.client().start_session().snapshot(true).await.map_err(fault)?;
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
        self.session = self.database.client().start_session().await.map_err(fault)?;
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
        gridfs::store(&self.database, file).await
    }

    async fn select(
        &mut self,
        table: &Table,
        sequences: RangeInclusive<i64>,
        visit: &mut dyn FnMut(Row),
    ) -> Result<(), Fault> {
        let range = doc! { "sequence": { "$gte": sequences.start(), "$lte": sequences.end() } };
        let collection = self.database.collection::<Document>(table.name);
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
