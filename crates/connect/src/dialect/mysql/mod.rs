//! MySQL and MariaDB. Rows go many to a statement. The protocol has no pipeline, so each call of a
//! rule is a round trip.

mod server;
mod values;

use std::ops::RangeInclusive;

use async_trait::async_trait;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Error, ServerError};
pub(super) use server::Server;

use super::sql;
use crate::{Call, Column, Fault, Kind, Row, Statement, Table, Target, Value};

const PLACEHOLDERS_MAX: usize = u16::MAX as usize;
const ROWS_PER_STATEMENT_MAX: usize = 1_024;
/// `WARN_DATA_TRUNCATED`. Even in strict mode, a decimal that is rounded to fit gives only this note.
const ROUNDED: u16 = 1265;

struct MySql {
    connection: Conn,
    packet_bytes_max: usize,
}

fn fault(error: Error) -> Fault {
    let Error::Server(ServerError { code, message, state }) = error else {
        // Its message already holds those of its causes.
        return Fault::Outage(error.to_string());
    };
    let rejected = match code {
        // Access to the database, and limits on connections, queries and prepared statements.
        1044 | 1049 | 1203 | 1226 | 1461 => false,
        // A trigger's `signal`, in whatever state it chose.
        1643 | 1644 => true,
        // These have only the general state: a subquery on the target, a misplaced aggregate, mixed
        // collations, a view that takes no writes, a missing default, text or a value that does not
        // fit its column, a broken trigger, a missing partition, bad JSON, and a check.
        1093 | 1111 | 1267 | 1270 | 1271 | 1288 | 1356 | 1364 | 1366 | 1411 | 1422 | 1423
        | 1442 | 1449 | 1471 | 1525 | 1526 | 3105 | 3140 | 3141 | 3819 | 3854 | 3988 => true,
        // Truncation, no data, cardinality, data, constraints, syntax or rights, a view's check.
        _ => ["01", "02", "21", "22", "23", "42", "44"].iter().any(|it| state.starts_with(it)),
    };
    let message = format!("{message} [{code}]");
    if rejected { Fault::Rejected(message) } else { Fault::Outage(message) }
}

/// In the sink's own statements, no row is to blame for a missing table, column or right.
fn own_fault(error: Error) -> Fault {
    match &error {
        Error::Server(said) if said.state.starts_with("42") => fault(error).into_outage(),
        _ => fault(error),
    }
}

fn placeholder(_: usize) -> String {
    "?".into()
}

/// The table that a statement writes to, if that is plain from its first words.
fn written_table(sql: &str) -> Option<String> {
    let mut words = sql.split(|it: char| !it.is_alphanumeric() && !"_$".contains(it));
    let is = |word: &str, list: &str| list.split(' ').any(|it| word.eq_ignore_ascii_case(it));
    words.find(|word| is(word, "insert replace update delete"))?;
    let noise = "low_priority high_priority delayed quick ignore into from";
    words.find(|word| !word.is_empty() && !is(word, noise)).map(Into::into)
}

impl MySql {
    async fn script(&mut self, sql: &str) -> Result<(), Fault> {
        self.connection.query_drop(sql).await.map_err(|error| fault(error).into_outage())
    }

    /// Visits what a statement returns, and gives how many rows it returned or matched.
    async fn rows<'v>(
        &mut self,
        sql: &str,
        values: impl IntoIterator<Item = &'v Value>,
        kind: impl Fn(usize) -> Kind,
        visit: &mut dyn FnMut(Row),
    ) -> Result<u64, Error> {
        let values: Vec<_> = values.into_iter().map(values::write).collect();
        let (mut answer, mut count) = (self.connection.exec_iter(sql, values).await?, 0);
        while let Some(row) = answer.next().await? {
            let values = row.unwrap().into_iter().enumerate();
            visit(values.map(|(index, value)| values::read(kind(index), &value)).collect());
            count += 1;
        }
        // A procedure may have more results, and its error may come after them.
        answer.drop_result().await?;
        Ok(count.max(self.connection.affected_rows()))
    }

    async fn own<'v>(
        &mut self,
        sql: &str,
        values: impl IntoIterator<Item = &'v Value>,
    ) -> Result<u64, Fault> {
        self.rows(sql, values, |_| Kind::Text, &mut drop).await.map_err(own_fault)
    }

    /// The server answers a packet that is too long by hanging up, which would pass for an outage.
    fn too_long(&self) -> Fault {
        let limit = self.packet_bytes_max;
        Fault::Rejected(format!("the values do not fit in max_allowed_packet, {limit} bytes"))
    }

    /// Writes rows in as few statements as the limits allow, with `tail` after each.
    async fn add(&mut self, table: &Table, mut rows: &[&Row], tail: &str) -> Result<(), Fault> {
        let (width, columns) = (table.columns.len(), sql::names(table.columns));
        let one = format!("({})", sql::list((0..width).map(placeholder)));
        while !rows.is_empty() {
            let mut bytes = 0;
            let fits = |row: &&&Row| {
                bytes += row.iter().map(values::packet_bytes).sum::<usize>();
                bytes <= self.packet_bytes_max
            };
            let most = ROWS_PER_STATEMENT_MAX.min(PLACEHOLDERS_MAX / width);
            let fitting = rows.iter().take(most).take_while(fits).count();
            // Powers of two, so that few statements need preparing.
            let count = 1 << fitting.checked_ilog2().ok_or_else(|| self.too_long())?;
            let all = vec![&*one; count].join(", ");
            let sql = format!("insert into {} ({columns}) values {all}{tail}", table.name);
            self.own(&sql, rows[..count].iter().copied().flatten()).await?;
            rows = &rows[count..];
        }
        Ok(())
    }

    async fn users(&mut self, call: &Call, visit: &mut dyn FnMut(Row)) -> Result<u64, Fault> {
        if call.values.iter().map(values::packet_bytes).sum::<usize>() > self.packet_bytes_max {
            return Err(self.too_long());
        }
        let sql = call.statement.sql(|number| values::placeholder(&call.values[number - 1]));
        let count = self.rows(&sql, &call.values, |_| Kind::Text, visit).await.map_err(fault)?;
        if self.connection.get_warnings() > 0 {
            let notes: Vec<(String, u16, String)> =
                self.connection.query("show warnings").await.map_err(fault)?;
            if let Some((_, code, message)) = notes.iter().find(|note| note.1 == ROUNDED) {
                return Err(Fault::Rejected(format!("{message} [{code}]")));
            }
        }
        Ok(count)
    }

    /// The engine of a table in this database and whether it has transactions, or two nulls for a
    /// view. `None` if there is no such table.
    async fn engine(&mut self, table: &str) -> Result<Option<Row>, Fault> {
        let sql = "select t.engine, e.transactions from information_schema.tables t \
                   left join information_schema.engines e on e.engine = t.engine \
                   where t.table_schema = database() and t.table_name = ?";
        let (name, mut found) = (Value::from(table), None);
        let mut keep = |row| found = Some(row);
        self.rows(sql, [&name], |_| Kind::Text, &mut keep).await.map_err(own_fault)?;
        Ok(found)
    }

    /// Whether the table exists. One that a rollback would not undo is refused.
    async fn vet(&mut self, table: &str) -> Result<bool, Fault> {
        match self.engine(table).await?.as_deref() {
            Some([engine, transactions]) if transactions.as_text() == Some("NO") => {
                Err(Fault::Rejected(format!(
                    "{table} is kept by {engine}, which has no transactions, so an operation could \
                     be written twice; change it to InnoDB"
                )))
            }
            found => Ok(found.is_some()),
        }
    }
}

#[async_trait(?Send)]
impl Target for MySql {
    async fn create(&mut self, table: &Table) -> Result<(), Fault> {
        // `if not exists` needs the right to create, even where the table exists.
        if self.vet(table.name).await? {
            return Ok(());
        }
        let indexes = sql::indexes(table).map(|(name, columns)| format!("key {name} ({columns})"));
        let parts =
            sql::list([sql::definition(table, values::type_name)].into_iter().chain(indexes));
        let options = "engine = InnoDB, row_format = dynamic, character set = utf8mb4";
        let sql = format!("create table if not exists {} ({parts}) {options}", table.name);
        self.connection.query_drop(sql).await.map_err(fault)
    }

    async fn begin(&mut self) -> Result<(), Fault> {
        self.script("start transaction").await
    }

    async fn snapshot(&mut self) -> Result<(), Fault> {
        self.script("start transaction with consistent snapshot, read only").await
    }

    /// No constraint is deferred, so a failure here is never a rejection.
    async fn commit(&mut self) -> Result<(), Fault> {
        self.script("commit").await
    }

    async fn rollback(&mut self) -> Result<(), Fault> {
        self.script("rollback").await
    }

    async fn swap(&mut self, table: &Table, row: &Row, stamp: i64) -> Result<bool, Fault> {
        let stamp = Value::Integer(stamp);
        let values = sql::swap_order(table).map(|index| &row[index]).chain([&stamp]);
        Ok(self.own(&sql::swap(table, placeholder), values).await? == 1)
    }

    async fn insert(&mut self, table: &Table, rows: &[&Row]) -> Result<(), Fault> {
        self.add(table, rows, "").await
    }

    async fn upsert(&mut self, table: &Table, rows: &[&Row]) -> Result<(), Fault> {
        // Later assignments see the new `sequence`, for which the condition comes out the same.
        let set = table.columns[table.key_length..].iter().map(|Column { name, .. }| {
            format!("{name} = if(sequence <= values(sequence), values({name}), {name})")
        });
        self.add(table, rows, &format!(" on duplicate key update {}", sql::list(set))).await
    }

    async fn delete(&mut self, table: &Table, rows: &[&Row]) -> Result<(), Fault> {
        let sql = sql::delete(table, placeholder);
        let keys = |row: &&Row| table.identity().map(|at| values::write(&row[at])).collect();
        let keys: Vec<Vec<_>> = rows.iter().map(keys).collect();
        self.connection.exec_batch(sql, keys).await.map_err(own_fault)
    }

    async fn select(
        &mut self,
        table: &Table,
        sequences: RangeInclusive<i64>,
        visit: &mut dyn FnMut(Row),
    ) -> Result<(), Fault> {
        let bounds = [*sequences.start(), *sequences.end()].map(Value::Integer);
        let (sql, kind) = (sql::select(table, placeholder), |at: usize| table.columns[at].kind);
        self.rows(&sql, &bounds, kind, visit).await.map(drop).map_err(own_fault)
    }

    async fn check(&mut self, statement: &Statement) -> Result<(), Fault> {
        let sql = statement.sql(placeholder);
        let prepared = self.connection.prep(&*sql).await.map_err(fault)?;
        if usize::from(prepared.num_params()) != statement.parameters().len() {
            return Err(Fault::Rejected("a placeholder must have a name, as in :amount".into()));
        }
        if let Some(table) = written_table(&sql) {
            self.vet(&table).await?;
        }
        Ok(())
    }

    async fn run(&mut self, calls: &[&Call]) -> Result<Vec<u64>, Fault> {
        let mut counts = Vec::with_capacity(calls.len());
        for call in calls {
            let count = self.users(call, &mut drop).await;
            counts.push(count.map_err(|fault| fault.within(call.statement.name()))?);
        }
        Ok(counts)
    }

    async fn query(&mut self, call: &Call, visit: &mut dyn FnMut(Row)) -> Result<(), Fault> {
        self.users(call, visit).await.map(drop)
    }
}
