//! PostgreSQL. New rows go by binary `COPY`, changed ones as arrays in one statement, and the calls
//! of rules in a pipeline.

mod server;
mod values;

use std::ops::RangeInclusive;
use std::pin::pin;

use async_trait::async_trait;
use foldhash::HashMap;
use futures_util::future::maybe_done;
use futures_util::{FutureExt, TryStreamExt};
pub(super) use server::Server;
use tokio::task::AbortHandle;
use tokio_postgres::binary_copy::BinaryCopyInWriter;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{BorrowToSql, Type};
use tokio_postgres::{Client, Error, Statement as Prepared};
use values::{Literal, type_name, type_of};

use super::sql;
use crate::{Call, Column, Fault, Kind, Row, Statement, Table, Target, Value};

/// A server that vanishes without closing its socket would keep the cursor's row locked, and
/// its successor waiting, until TCP gave up.
const BEGIN: &str = "begin isolation level read committed; set local lock_timeout = '30s'; \
                     set local idle_in_transaction_session_timeout = '60s'";

struct Postgres {
    client: Client,
    socket: AbortHandle,
    in_transaction: bool,
    /// The sink's own statements by their text, and the user's by their names.
    prepared: HashMap<String, Prepared>,
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Left alone, the driver would keep the socket open until every request had its answer.
        self.socket.abort();
    }
}

fn fault(error: Error) -> Fault {
    let Some(said) = error.as_db_error() else { return Fault::outage(&error) };
    let detail = said.detail().map(|detail| format!(" ({detail})")).unwrap_or_default();
    let message = format!("{}{detail} [{}]", said.message(), said.code().code());
    // Connection, read-only, a pooler's lost statement, login, database, deadlock, resources,
    // shutdown, system, configuration and internal errors.
    let outages = ["08", "25", "26", "28", "3D", "40", "53", "55P03", "57", "58", "F0", "XX"];
    if outages.iter().any(|class| said.code().code().starts_with(class)) {
        Fault::Outage(message)
    } else {
        Fault::Rejected(message)
    }
}

fn placeholder(number: usize) -> String {
    format!("${number}")
}

/// Rows from one array for each column.
fn unnest<'a>(columns: impl Iterator<Item = &'a Column>) -> String {
    let array = |(column, number): (&Column, _)| format!("${number}::{}[]", type_of(column.kind));
    format!("select * from unnest({})", sql::list(columns.zip(1..).map(array)))
}

impl Postgres {
    async fn script(&self, sql: &str) -> Result<(), Fault> {
        self.client.batch_execute(sql).await.map_err(fault)
    }

    async fn own(&mut self, sql: String) -> Result<Prepared, Fault> {
        if let Some(prepared) = self.prepared.get(&sql) {
            return Ok(prepared.clone());
        }
        let prepared =
            self.client.prepare(&sql).await.map_err(|error| fault(error).into_outage())?;
        Ok(self.prepared.entry(sql).or_insert(prepared).clone())
    }

    /// Prepares a user's statement.
    ///
    /// Parameters take their types from their places, so that an amount with a fraction is rejected
    /// by an integer column and not rounded. Amounts are declared only where that cannot work, as
    /// in `-:amount`.
    async fn users(&mut self, statement: &Statement) -> Result<Prepared, Fault> {
        if let Some(prepared) = self.prepared.get(statement.name()) {
            return Ok(prepared.clone());
        }
        let sql = statement.sql(placeholder);
        // A failure to prepare spoils the transaction, if there is one.
        if self.in_transaction {
            self.script("savepoint tallyhold").await?;
        }
        let undecided = [SqlState::AMBIGUOUS_FUNCTION, SqlState::INDETERMINATE_DATATYPE];
        let prepared = match self.client.prepare(&sql).await {
            Err(error) if error.code().is_some_and(|code| undecided.contains(code)) => {
                if self.in_transaction {
                    self.script("rollback to tallyhold").await?;
                }
                let declare =
                    |at| if statement.is_number(at) { Type::NUMERIC } else { Type::UNKNOWN };
                let types: Vec<_> = (0..statement.parameters().len()).map(declare).collect();
                self.client.prepare_typed(&sql, &types).await
            }
            other => other,
        };
        let prepared = prepared.map_err(fault)?;
        if self.in_transaction {
            self.script("release tallyhold").await?;
        }
        Ok(self.prepared.entry(statement.name().into()).or_insert(prepared).clone())
    }

    async fn with_arrays(
        &mut self,
        sql: String,
        columns: impl Iterator<Item = usize>,
        rows: &[&Row],
    ) -> Result<(), Fault> {
        let prepared = self.own(sql).await?;
        let arrays: Vec<Vec<&Value>> =
            columns.map(|index| rows.iter().map(|row| &row[index]).collect()).collect();
        self.client.execute_raw(&prepared, &arrays).await.map(drop).map_err(fault)
    }

    /// Visits the rows of a statement whose columns are all text.
    async fn texts(
        &self,
        prepared: &Prepared,
        values: impl ExactSizeIterator<Item: BorrowToSql>,
        kind: impl Fn(usize) -> Kind,
        visit: &mut dyn FnMut(Row),
    ) -> Result<(), Error> {
        let mut rows = pin!(self.client.query_raw(prepared, values).await?);
        while let Some(row) = rows.try_next().await? {
            let value = |index| {
                let text = row.try_get::<_, Option<&str>>(index)?;
                Ok(text.map_or(Value::Null, |text| Value::parse(kind(index), text)))
            };
            visit((0..row.len()).map(value).collect::<Result<_, Error>>()?);
        }
        Ok(())
    }
}

#[async_trait(?Send)]
impl Target for Postgres {
    async fn create(&mut self, table: &Table) -> Result<(), Fault> {
        // `if not exists` needs the right to create, and locks the table, even where it exists.
        let found = self.client.query_one("select to_regclass($1)::text", &[&table.name]).await;
        if found.map_err(fault)?.get::<_, Option<&str>>(0).is_some() {
            return Ok(());
        }
        // The lock is for a second server that starts at the same moment.
        let lock = "select pg_advisory_xact_lock(hashtext('tallyhold'))";
        self.script(&format!("{lock}; {}", sql::create(table, type_name))).await
    }

    async fn begin(&mut self) -> Result<(), Fault> {
        self.in_transaction = true;
        self.script(BEGIN).await
    }

    async fn snapshot(&mut self) -> Result<(), Fault> {
        self.in_transaction = true;
        self.script("begin isolation level repeatable read read only").await
    }

    async fn commit(&mut self) -> Result<(), Fault> {
        self.in_transaction = false;
        self.script("commit").await
    }

    async fn rollback(&mut self) -> Result<(), Fault> {
        self.in_transaction = false;
        self.script("rollback").await
    }

    async fn swap(&mut self, table: &Table, row: &Row, stamp: i64) -> Result<bool, Fault> {
        let (prepared, stamp) =
            (self.own(sql::swap(table, placeholder)).await?, Value::Integer(stamp));
        let values: Vec<_> = sql::swap_order(table).map(|at| &row[at]).chain([&stamp]).collect();
        Ok(self.client.execute_raw(&prepared, values).await.map_err(fault)? == 1)
    }

    async fn insert(&mut self, table: &Table, rows: &[&Row]) -> Result<(), Fault> {
        let columns = sql::names(table.columns);
        let prepared =
            self.own(format!("copy {} ({columns}) from stdin binary", table.name)).await?;
        let types: Vec<_> = table.columns.iter().map(|column| type_of(column.kind)).collect();
        // It is here that a missing table shows, for which no row is to blame.
        let sink = self.client.copy_in(&prepared).await.map_err(|it| fault(it).into_outage())?;
        let mut writer = pin!(BinaryCopyInWriter::new(sink, &types));
        for row in rows {
            writer.as_mut().write_raw(*row).await.map_err(fault)?;
        }
        writer.finish().await.map(drop).map_err(fault)
    }

    async fn upsert(&mut self, table: &Table, rows: &[&Row]) -> Result<(), Fault> {
        let (columns, source) = (sql::names(table.columns), unnest(table.columns.iter()));
        let sql =
            format!("insert into {} ({columns}) {source}{}", table.name, sql::on_conflict(table));
        self.with_arrays(sql, 0..table.columns.len(), rows).await
    }

    async fn delete(&mut self, table: &Table, rows: &[&Row]) -> Result<(), Fault> {
        let columns = || table.identity().map(|index| &table.columns[index]);
        let names = sql::list(columns().map(|column| column.name.into()));
        let sql = format!("delete from {} where ({names}) in ({})", table.name, unnest(columns()));
        self.with_arrays(sql, table.identity(), rows).await
    }

    async fn select(
        &mut self,
        table: &Table,
        sequences: RangeInclusive<i64>,
        visit: &mut dyn FnMut(Row),
    ) -> Result<(), Fault> {
        let columns = sql::list(table.columns.iter().map(|Column { name, kind }| match kind {
            Kind::Time => {
                format!(r#"to_char({name} at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')"#)
            }
            _ => format!("{name}::text"),
        }));
        let sql = format!("select {columns} from {} where sequence between $1 and $2", table.name);
        let (prepared, bounds) = (self.own(sql).await?, [*sequences.start(), *sequences.end()]);
        let kind = |index: usize| table.columns[index].kind;
        self.texts(&prepared, bounds.iter(), kind, visit).await.map_err(fault)
    }

    async fn check(&mut self, statement: &Statement) -> Result<(), Fault> {
        self.users(statement).await.map(drop)
    }

    async fn run(&mut self, calls: &[&Call]) -> Result<Vec<u64>, Fault> {
        let mut prepared = Vec::with_capacity(calls.len());
        for Call { statement, .. } in calls {
            prepared.push(self.users(statement).await.map_err(|it| it.within(statement.name()))?);
        }
        // The driver sends a request when its future is first polled, so this fixes their order.
        let mut answers = Vec::with_capacity(calls.len());
        for (call, prepared) in calls.iter().zip(&prepared) {
            let values = call.values.iter().map(Literal);
            let mut answer = Box::pin(maybe_done(self.client.execute_raw(prepared, values)));
            answer.as_mut().now_or_never();
            answers.push(answer);
        }
        let mut counts = Vec::with_capacity(calls.len());
        for (call, mut answer) in calls.iter().zip(answers) {
            answer.as_mut().await;
            match answer.as_mut().take_output().expect("it has finished") {
                Ok(count) => counts.push(count),
                Err(error) => {
                    // If a person mends the table, the parameters may need other types.
                    self.prepared.remove(call.statement.name());
                    return Err(fault(error).within(call.statement.name()));
                }
            }
        }
        Ok(counts)
    }

    async fn query(&mut self, call: &Call, visit: &mut dyn FnMut(Row)) -> Result<(), Fault> {
        // The server can print a value of any type, and the driver cannot.
        let inner = self.users(&call.statement).await?;
        let names = || (0..inner.columns().len()).map(|index| format!("c{index}"));
        let (casts, names) = (sql::list(names().map(|name| name + "::text")), sql::list(names()));
        let sql =
            format!("select {casts} from ({}\n) as q ({names})", call.statement.sql(placeholder));
        let prepared = self.client.prepare_typed(&sql, inner.params()).await.map_err(fault)?;
        let values = call.values.iter().map(Literal);
        self.texts(&prepared, values, |_| Kind::Text, visit).await.map_err(fault)
    }
}
