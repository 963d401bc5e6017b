//! Plain `insert`, `update` and `delete` commands, since the driver's own bulk write needs
//! MongoDB 8, and what their errors mean.

use mongodb::bson::raw::{CStr, cstr};
use mongodb::bson::{Document, RawArrayBuf, RawDocumentBuf, doc};
use mongodb::error::{Error, ErrorKind};
use mongodb::{ClientSession, Database};

use crate::Fault;

/// A command may have 16 MiB, and 100,000 statements.
const COMMAND_BYTES_MAX: usize = 15 << 20;
const STATEMENTS_MAX: usize = 10_000;
const WRITE_CONFLICT: i32 = 112;

/// A write command: its name, and the field that holds its statements.
pub type Write = (&'static str, &'static CStr);
pub const INSERT: Write = ("insert", cstr!("documents"));
pub const UPDATE: Write = ("update", cstr!("updates"));
pub(super) const DELETE: Write = ("delete", cstr!("deletes"));

pub fn fault(error: Error) -> Fault {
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

/// Makes a collection and its indexes, unless they exist. Each has a `key`, which names it.
pub async fn create_indexes(
    database: &Database,
    on: &str,
    all: Vec<Document>,
) -> Result<(), Fault> {
    let named = all.into_iter().map(|mut index| {
        let key = index.get_document("key").expect("an index has a key").iter();
        let name: Vec<_> =
            key.map(|(field, order)| format!("{field}_{order}").replace('"', "")).collect();
        index.insert("name", name.join("_"));
        index
    });
    // Asking for the index that every collection has makes the collection.
    let all = Vec::from_iter(named.chain([doc! { "name": "_id_", "key": { "_id": 1 } }]));
    let command = doc! { "createIndexes": on, "indexes": all, "writeConcern": { "w": "majority" } };
    database.run_command(command).await.map(drop).map_err(fault)
}

/// Sends statements in as few commands as will hold them, and gives how many documents matched.
///
/// They may take effect in any order. To keep an order, a router would make a round trip each time
/// that the next statement is for another shard.
pub async fn send(
    database: &Database,
    session: &mut ClientSession,
    (verb, field): Write,
    collection: &str,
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
        let mut command = encode(doc! { verb: collection, "ordered": false });
        command.append(field, some);
        let reply =
            database.run_raw_command(command).session(&mut *session).await.map_err(fault)?;
        let errors = reply.get_array("writeErrors").ok();
        if let Some(error) = errors.and_then(|errors| errors.first()?.as_document()) {
            let message = error.get_str("errmsg").unwrap_or_default();
            return Err(coded_fault(error.get_i32("code").unwrap_or_default(), message));
        }
        matched += reply.get_i32("n").unwrap_or_default().unsigned_abs() as usize;
    }
    Ok(matched)
}
