//! One connection, through Oracle's own driver.

use std::ops::RangeInclusive;

use async_trait::async_trait;
use oracledb::{Connection, Error, ErrorKind};

use super::statements::{self, Step, placeholder};
use super::values::{Bind, bind, borrow, read};
use crate::dialect::sql;
use crate::{Call, Fault, Kind, Row, Statement, Table, Target, Value};

const ROWS_PER_CALL_MAX: usize = 1_000;
/// A deferred constraint failed, and the transaction was rolled back.
const ROLLED_BACK: usize = 2091;
/// The name is taken, or the columns have an index already.
const ALREADY_THERE: [usize; 2] = [955, 1408];

/// When it is dropped, the driver rolls back before it logs off.
pub(super) struct Oracle(pub Connection);

fn code(error: &Error) -> Option<usize> {
    if let ErrorKind::DbError(said) = error.kind() { Some(said.code()) } else { None }
}

/// Whether the statement itself is wrong, whatever its values: syntax, names, rights or PL/SQL.
fn is_unreadable(code: usize) -> bool {
    matches!(code, 900..=999 | 1008 | 1031 | 1036 | 1723..=1799 | 6550)
}

/// Whether a value, a constraint or a trigger is to blame.
fn is_refusal(code: usize) -> bool {
    matches!(
        code,
        1 | 1400..=1403 | 1407 | 1422 | 1426 | 1427 | 1438 | 1461 | 1476 | 1704 | 1722
            | 1800..=1899 | ROLLED_BACK | 2290..=2292 | 4088 | 4091 | 4098 | 6502 | 6510 | 12899
            | 14400 | 20000..=20999 | 30926
    )
}

pub(super) fn fault(error: Error) -> Fault {
    let rejected = match error.kind() {
        ErrorKind::DbError(said) => is_unreadable(said.code()) || is_refusal(said.code()),
        ErrorKind::UnsupportedConversion(..) | ErrorKind::WrongNumPositionalBinds(..) => true,
        _ => false,
    };
    if rejected { Fault::Rejected(error.to_string()) } else { Fault::Outage(error.to_string()) }
}

/// In the sink's own statements, no row is to blame for a missing table, column or right.
fn own_fault(error: Error) -> Fault {
    if code(&error).is_some_and(is_unreadable) { fault(error).into_outage() } else { fault(error) }
}

impl Oracle {
    fn each(&self, table: &Table, step: &Step, rows: &[&Row]) -> Result<(), Fault> {
        let binds = |row: &&Row| -> Vec<Bind> {
            step.columns.iter().map(|at| bind(table.columns[*at].kind, &row[*at])).collect()
        };
        for some in rows.chunks(ROWS_PER_CALL_MAX) {
            let owned: Vec<_> = some.iter().map(binds).collect();
            let borrowed: Vec<_> = owned.iter().map(|binds| borrow(binds)).collect();
            let slices: Vec<_> = borrowed.iter().map(Vec::as_slice).collect();
            self.0.execute_batch(&step.sql, slices.as_slice()).map_err(own_fault)?;
        }
        Ok(())
    }

    /// Visits what a statement returns, and gives how many rows it returned or matched.
    fn rows(
        &self,
        sql: &str,
        binds: &[Bind],
        kind: impl Fn(usize) -> Kind,
        visit: &mut dyn FnMut(Row),
    ) -> Result<u64, Error> {
        let mut statement = self.0.statement(sql)?.fetch_array_size(1_000).build()?;
        if !statement.is_query() {
            let count = statement.execute(&borrow(binds))?.rows_affected();
            // A block does not tell what it touched.
            return Ok(if statement.is_dml() { count } else { 1 });
        }
        let mut count = 0;
        for row in statement.query(&borrow(binds))? {
            visit(read(&row?, &kind)?);
            count += 1;
        }
        Ok(count)
    }

    fn users(&self, call: &Call, visit: &mut dyn FnMut(Row)) -> Result<u64, Fault> {
        let kind = |at| if call.statement.is_number(at) { Kind::Amount } else { Kind::Text };
        let binds: Vec<_> = (0..).zip(&call.values).map(|(at, it)| bind(kind(at), it)).collect();
        self.rows(&call.statement.sql(placeholder), &binds, |_| Kind::Text, visit).map_err(fault)
    }
}

#[async_trait(?Send)]
impl Target for Oracle {
    async fn create(&mut self, table: &Table) -> Result<(), Fault> {
        for (name, sql) in statements::create(table) {
            let found = self.0.query_row(statements::EXISTS, &[&name]);
            // Another server may be making it at the same moment.
            if found.and_then(|row| row.get::<i64>(0)).map_err(fault)? == 0
                && let Err(error) = self.0.execute(&sql, &[])
                && !code(&error).is_some_and(|code| ALREADY_THERE.contains(&code))
            {
                return Err(fault(error));
            }
        }
        Ok(())
    }

    async fn begin(&mut self) -> Result<(), Fault> {
        let begun = self.0.execute("set transaction isolation level read committed", &[]);
        begun.map(drop).map_err(own_fault)
    }

    async fn snapshot(&mut self) -> Result<(), Fault> {
        self.0.execute("set transaction read only", &[]).map(drop).map_err(own_fault)
    }

    async fn commit(&mut self) -> Result<(), Fault> {
        self.0.commit().map_err(|error| match code(&error) {
            Some(ROLLED_BACK) => fault(error),
            _ => fault(error).into_outage(),
        })
    }

    async fn rollback(&mut self) -> Result<(), Fault> {
        self.0.rollback().map_err(|error| fault(error).into_outage())
    }

    async fn swap(&mut self, table: &Table, row: &Row, stamp: i64) -> Result<bool, Fault> {
        let binds = sql::swap_order(table).map(|at| bind(table.columns[at].kind, &row[at]));
        let binds: Vec<_> = binds.chain([bind(Kind::Integer, &Value::Integer(stamp))]).collect();
        let count = self.rows(&sql::swap(table, placeholder), &binds, |_| Kind::Text, &mut drop);
        Ok(count.map_err(own_fault)? == 1)
    }

    async fn insert(&mut self, table: &Table, rows: &[&Row]) -> Result<(), Fault> {
        self.each(table, &statements::insert(table), rows)
    }

    async fn upsert(&mut self, table: &Table, rows: &[&Row]) -> Result<(), Fault> {
        statements::upsert(table).iter().try_for_each(|step| self.each(table, step, rows))
    }

    async fn delete(&mut self, table: &Table, rows: &[&Row]) -> Result<(), Fault> {
        self.each(table, &statements::delete(table), rows)
    }

    async fn select(
        &mut self,
        table: &Table,
        sequences: RangeInclusive<i64>,
        visit: &mut dyn FnMut(Row),
    ) -> Result<(), Fault> {
        let bounds = [sequences.start(), sequences.end()];
        let bounds = bounds.map(|bound| bind(Kind::Integer, &Value::Integer(*bound)));
        let (sql, kind) = (sql::select(table, placeholder), |at: usize| table.columns[at].kind);
        self.rows(&sql, &bounds, kind, visit).map(drop).map_err(own_fault)
    }

    async fn check(&mut self, statement: &Statement) -> Result<(), Fault> {
        let sql = statement.sql(placeholder);
        let built = self.0.statement(&sql).and_then(|it| it.exclude_from_cache().build());
        let mut built = built.map_err(fault)?;
        // Oracle runs such a statement when it parses it.
        if built.is_ddl() {
            return Err(Fault::Rejected("it would commit the sink's transaction".into()));
        }
        built.ensure_fully_parsed().map_err(fault)
    }

    async fn run(&mut self, calls: &[&Call]) -> Result<Vec<u64>, Fault> {
        let run = |call: &&Call| {
            self.users(call, &mut drop).map_err(|fault| fault.within(call.statement.name()))
        };
        calls.iter().map(run).collect()
    }

    async fn query(&mut self, call: &Call, visit: &mut dyn FnMut(Row)) -> Result<(), Fault> {
        self.users(call, visit).map(drop)
    }
}
