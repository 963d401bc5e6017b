//! SQLite. It has no exact decimal, so amounts are text, as are times.

use std::ops::RangeInclusive;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, params_from_iter};

use super::sql;
use crate::{
    Address, Call, Connector, Fault, Kind, Mode, Quoting, Row, Statement, Table, Target, Value,
};

/// How long to wait for another program's lock. The thread cannot be stopped meanwhile.
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct File(PathBuf);

impl File {
    pub fn new(address: &Address) -> Result<Self, String> {
        Ok(Self(address.file().ok_or("url must name a file, as in sqlite:books.db")?.into()))
    }
}

#[async_trait(?Send)]
impl Connector for File {
    fn product(&self) -> &'static str {
        "SQLite"
    }

    fn quoting(&self) -> Option<Quoting> {
        Some(Quoting::default())
    }

    async fn connect(&self, mode: Mode) -> Result<Box<dyn Target>, Fault> {
        // Rules are for tables that exist, so a missing file is a wrong path or a missing disk.
        let new = mode == Mode::Mirror && !self.0.exists();
        let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        flags.set(OpenFlags::SQLITE_OPEN_CREATE, new);
        let open = || {
            let connection = Connection::open_with_flags(&self.0, flags)?;
            connection.busy_timeout(BUSY_TIMEOUT)?;
            connection.set_prepared_statement_cache_capacity(256);
            connection.execute_batch("pragma synchronous = full; pragma foreign_keys = on")?;
            // With a write-ahead log, readers and the sink do not wait for each other. A file that
            // somebody else made keeps the mode that they chose.
            if new {
                connection.execute_batch("pragma journal_mode = wal")?;
            }
            Ok(connection)
        };
        let connection = open().map_err(|error| fault(error).into_outage())?;
        Ok(Box::new(Sqlite { connection, path: self.0.clone(), inode: inode(&self.0) }))
    }
}

struct Sqlite {
    connection: Connection,
    path: PathBuf,
    inode: Option<u64>,
}

fn inode(path: &Path) -> Option<u64> {
    Some(path.metadata().ok()?.ino())
}

fn fault(error: rusqlite::Error) -> Fault {
    use ErrorCode::{ConstraintViolation, TooBig, TypeMismatch, Unknown};
    match error.sqlite_error_code() {
        // `Unknown` is SQLITE_ERROR: bad SQL, a missing table, an overflow.
        Some(ConstraintViolation | TypeMismatch | TooBig | Unknown) | None => {
            Fault::Rejected(error.to_string())
        }
        Some(_) => Fault::Outage(error.to_string()),
    }
}

fn placeholder(number: usize) -> String {
    format!("?{number}")
}

fn type_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Integer | Kind::Flag => "integer",
        _ => "text",
    }
}

impl ToSql for Value {
    fn to_sql(&self, slot: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Null => ValueRef::Null.to_sql(slot),
            Self::Text(text) => text.as_str().to_sql(slot),
            Self::Integer(integer) => integer.to_sql(slot),
            Self::Flag(flag) => flag.to_sql(slot),
            Self::Amount(money) => match i64::try_from(money.amount.0) {
                Ok(whole) if money.scale == 0 => whole.to_sql(slot),
                _ => money.to_string().to_sql(slot),
            },
            Self::Time(_) => self.to_string().to_sql(slot),
        }
    }
}

fn read(kind: Kind, value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(integer) if kind == Kind::Integer => Value::Integer(integer),
        ValueRef::Integer(integer) => Value::parse(kind, &integer.to_string()),
        ValueRef::Real(real) => Value::parse(kind, &real.to_string()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            Value::parse(kind, &String::from_utf8_lossy(bytes))
        }
    }
}

impl Sqlite {
    /// A connection would go on writing to a file that a restored copy has replaced.
    fn start(&self, sql: &str) -> Result<(), Fault> {
        if inode(&self.path) != self.inode {
            return Err(Fault::Outage(format!("{} was moved or replaced", self.path.display())));
        }
        self.script(sql)
    }

    fn script(&self, sql: &str) -> Result<(), Fault> {
        self.connection.execute_batch(sql).map_err(fault)
    }

    /// Runs a statement on one of the sink's own tables, once for each list of values.
    fn each<'v, V: IntoIterator<Item = &'v Value>>(
        &self,
        sql: &str,
        lists: impl IntoIterator<Item = V>,
    ) -> Result<usize, Fault> {
        let prepared = self.connection.prepare_cached(sql);
        let mut statement = prepared.map_err(|error| fault(error).into_outage())?;
        let counts = lists.into_iter().map(|values| statement.execute(params_from_iter(values)));
        counts.sum::<Result<_, _>>().map_err(fault)
    }

    /// Visits what a statement returns, and gives how many rows it returned or changed.
    fn rows(
        &self,
        sql: &str,
        values: &[Value],
        kind: impl Fn(usize) -> Kind,
        visit: &mut dyn FnMut(Row),
    ) -> rusqlite::Result<u64> {
        let before = self.connection.total_changes();
        let mut statement = self.connection.prepare_cached(sql)?;
        let (width, mut count) = (statement.column_count(), 0);
        let mut rows = statement.query(params_from_iter(values))?;
        while let Some(row) = rows.next()? {
            visit((0..width).map(|index| read(kind(index), row.get_ref_unwrap(index))).collect());
            count += 1;
        }
        // Not `changes`, which leaves out what a view's trigger did.
        Ok(count.max(self.connection.total_changes() - before))
    }
}

#[async_trait(?Send)]
impl Target for Sqlite {
    async fn create(&mut self, table: &Table) -> Result<(), Fault> {
        self.script(&sql::create(table, type_name))
    }

    async fn begin(&mut self) -> Result<(), Fault> {
        self.start("begin immediate")
    }

    async fn snapshot(&mut self) -> Result<(), Fault> {
        self.start("begin")
    }

    async fn commit(&mut self) -> Result<(), Fault> {
        self.script("commit")
    }

    async fn rollback(&mut self) -> Result<(), Fault> {
        if self.connection.is_autocommit() { Ok(()) } else { self.script("rollback") }
    }

    async fn swap(&mut self, table: &Table, row: &Row, stamp: i64) -> Result<bool, Fault> {
        let stamp = Value::Integer(stamp);
        let values = sql::swap_order(table).map(|index| &row[index]).chain([&stamp]);
        Ok(self.each(&sql::swap(table, placeholder), [values])? == 1)
    }

    async fn insert(&mut self, table: &Table, rows: &[&Row]) -> Result<(), Fault> {
        self.each(&sql::insert(table, placeholder), rows.iter().copied()).map(drop)
    }

    async fn upsert(&mut self, table: &Table, rows: &[&Row]) -> Result<(), Fault> {
        let sql = sql::insert(table, placeholder) + &sql::on_conflict(table);
        self.each(&sql, rows.iter().copied()).map(drop)
    }

    async fn delete(&mut self, table: &Table, rows: &[&Row]) -> Result<(), Fault> {
        let keys = rows.iter().map(|row| table.identity().map(|index| &row[index]));
        self.each(&sql::delete(table, placeholder), keys).map(drop)
    }

    async fn select(
        &mut self,
        table: &Table,
        sequences: RangeInclusive<i64>,
        visit: &mut dyn FnMut(Row),
    ) -> Result<(), Fault> {
        let bounds = [*sequences.start(), *sequences.end()].map(Value::Integer);
        let kind = |index: usize| table.columns[index].kind;
        self.rows(&sql::select(table, placeholder), &bounds, kind, visit).map(drop).map_err(fault)
    }

    async fn check(&mut self, statement: &Statement) -> Result<(), Fault> {
        self.connection.prepare_cached(&statement.sql(placeholder)).map(drop).map_err(fault)
    }

    async fn run(&mut self, calls: &[&Call]) -> Result<Vec<u64>, Fault> {
        let run = |Call { statement, values, .. }: &Call| {
            self.rows(&statement.sql(placeholder), values, |_| Kind::Text, &mut drop)
                .map_err(|error| fault(error).within(statement.name()))
        };
        calls.iter().copied().map(run).collect()
    }

    async fn query(&mut self, call: &Call, visit: &mut dyn FnMut(Row)) -> Result<(), Fault> {
        let sql = call.statement.sql(placeholder);
        self.rows(&sql, &call.values, |_| Kind::Text, visit).map(drop).map_err(fault)
    }
}
