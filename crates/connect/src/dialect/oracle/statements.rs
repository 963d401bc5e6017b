//! The SQL of the sink's own tables on Oracle. It is built without the driver too, so that a test
//! can run it on H2.

use crate::dialect::sql;
use crate::{Kind, Table};

/// Takes the name of a table or index.
pub const EXISTS: &str = "select count(*) from (select table_name name from user_tables \
                          union all select index_name from user_indexes) where name = upper(:1)";

/// A statement to run once for each row.
pub struct Step {
    pub sql: String,
    /// The column that each placeholder takes.
    pub columns: Vec<usize>,
}

pub fn placeholder(number: usize) -> String {
    format!(":{number}")
}

/// A plain `number` keeps 38 digits wherever the point is. A `timestamp` is in UTC.
fn type_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Name => "varchar2(300 byte)",
        Kind::Text | Kind::Json => "clob",
        Kind::Integer => "number(19)",
        Kind::Amount => "number",
        Kind::Time => "timestamp(6)",
        Kind::Flag => "number(1)",
    }
}

/// The name of the table and of each index, with the statement that makes it.
pub fn create(table: &Table) -> Vec<(String, String)> {
    let name = table.name;
    let itself = format!("create table {name} ({})", sql::definition(table, type_name));
    let indexes = sql::indexes(table).map(|(index, columns)| {
        let sql = format!("create index {index} on {name} ({columns})");
        (index, sql)
    });
    [(name.into(), itself)].into_iter().chain(indexes).collect()
}

pub fn insert(table: &Table) -> Step {
    Step { sql: sql::insert(table, placeholder), columns: (0..table.columns.len()).collect() }
}

/// Adds the keys that are missing, then fills the rows in. One `merge` cannot do both: text too
/// long for a `varchar2` may be bound only straight into a column, not in its `using` clause.
pub fn upsert(table: &Table) -> [Step; 2] {
    let (name, column) = (table.name, |index: usize| table.columns[index].name);
    let each = |show: fn(&str) -> String| sql::list(table.identity().map(column).map(show));
    let source = sql::list(table.identity().zip(1..).map(|(index, number)| {
        format!("cast(:{number} as {}) {}", type_name(table.columns[index].kind), column(index))
    }));
    let same: Vec<_> = table.key().iter().map(|it| format!("t.{0} = s.{0}", it.name)).collect();
    let add = format!(
        "merge into {name} t using (select {source} from dual) s on ({}) \
         when not matched then insert ({}) values ({})",
        same.join(" and "),
        each(str::to_owned),
        each(|name| format!("s.{name}")),
    );

    let mut columns: Vec<_> = sql::swap_order(table).collect();
    let pairs = columns.iter().zip(1..).map(|(at, number)| format!("{} = :{number}", column(*at)));
    let pairs: Vec<_> = pairs.collect();
    let (set, key) = pairs.split_at(columns.len() - table.key_length);
    columns.push(table.position("sequence"));
    let fill = format!(
        "update {name} set {} where {} and sequence <= :{}",
        set.join(", "),
        key.join(" and "),
        columns.len()
    );
    [Step { sql: add, columns: table.identity().collect() }, Step { sql: fill, columns }]
}

pub fn delete(table: &Table) -> Step {
    Step { sql: sql::delete(table, placeholder), columns: table.identity().collect() }
}
