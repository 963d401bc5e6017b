//! All that a database must do to be a sink.

use std::ops::RangeInclusive;

use async_trait::async_trait;

use crate::{Call, Fault, File, Mode, Quoting, Row, Statement, Table, Value};

/// Opens connections to one database.
#[async_trait(?Send)]
pub trait Connector: Send + Sync {
    /// As people write it: `PostgreSQL`.
    fn product(&self) -> &'static str;

    /// How its SQL quotes text, or `None` if it has no SQL, and so no rules.
    fn quoting(&self) -> Option<Quoting>;

    /// Whether it takes attachments, through [`Target::store`].
    fn keeps_files(&self) -> bool {
        false
    }

    async fn connect(&self, mode: Mode) -> Result<Box<dyn Target>, Fault>;
}

/// One connection.
///
/// It lives on one thread, with a Tokio runtime to itself, so a driver may be async or may block
/// (with time limits of its own). After a [`Fault::Rejected`] in a transaction the next call is
/// [`Target::rollback`], so no savepoints are needed. After a [`Fault::Outage`] it is dropped, and
/// that must end any open transaction. No slice of rows is empty, and none has a key twice.
#[async_trait(?Send)]
pub trait Target {
    /// Makes the table and its indexes, unless they exist. Called outside a transaction.
    async fn create(&mut self, table: &Table) -> Result<(), Fault>;

    /// Starts a transaction that writes.
    async fn begin(&mut self) -> Result<(), Fault>;

    /// Starts a transaction whose reads all see one moment. It ends with [`Target::rollback`].
    async fn snapshot(&mut self) -> Result<(), Fault>;

    /// Makes the transaction durable. [`Fault::Rejected`] promises that none of it was kept.
    async fn commit(&mut self) -> Result<(), Fault>;

    /// Ends the transaction, if one is still open.
    async fn rollback(&mut self) -> Result<(), Fault>;

    /// Replaces the row that has the key of `row`, if its column `stamp` holds `stamp`, and says
    /// whether it did. Of two transactions that try this with one stamp, at most one may commit.
    async fn swap(&mut self, table: &Table, row: &Row, stamp: i64) -> Result<bool, Fault>;

    /// Adds rows. A key that is already there is rejected.
    async fn insert(&mut self, table: &Table, rows: &[&Row]) -> Result<(), Fault>;

    /// Adds each row, or replaces the one with its key unless that has a higher `sequence`.
    async fn upsert(&mut self, table: &Table, rows: &[&Row]) -> Result<(), Fault>;

    /// Removes the rows that agree with one of these in [`Table::identity`].
    async fn delete(&mut self, table: &Table, rows: &[&Row]) -> Result<(), Fault>;

    /// Visits the rows whose `sequence` is in the range, in any order, without holding them all.
    /// Amounts may come back at any scale.
    async fn select(
        &mut self,
        table: &Table,
        sequences: RangeInclusive<i64>,
        visit: &mut dyn FnMut(Row),
    ) -> Result<(), Fault>;

    /// Keeps a file, unless it is there already. Called outside a transaction.
    async fn store(&mut self, _file: &File) -> Result<(), Fault> {
        Err(Fault::Rejected("this database keeps no files".into()))
    }

    /// Has the database parse a statement and look up its names, without running it.
    async fn check(&mut self, _statement: &Statement) -> Result<(), Fault> {
        Err(no_sql())
    }

    /// Runs the calls in order, in as few round trips as it can, and gives how many rows each one
    /// matched. A fault says which statement met it: see [`Statement::name`].
    async fn run(&mut self, _calls: &[&Call]) -> Result<Vec<u64>, Fault> {
        Err(no_sql())
    }

    /// Visits the rows of a query. Numbers may come as any value that prints as their exact digits.
    async fn query(
        &mut self,
        _call: &Call,
        _visit: &mut dyn FnMut(Vec<Value>),
    ) -> Result<(), Fault> {
        Err(no_sql())
    }
}

fn no_sql() -> Fault {
    Fault::Rejected("this database runs no SQL".into())
}
