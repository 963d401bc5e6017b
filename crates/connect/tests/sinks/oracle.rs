//! Oracle's SQL, run on H2 in its Oracle mode. The driver takes no part in this.

use std::process::Command;

use serde_json::json;
use tallyhold_connect::dialect::oracle::statements::{self, Step, placeholder};
use tallyhold_connect::dialect::sql;
use tallyhold_connect::mirror::TABLES;
use tallyhold_connect::{CURSOR, PARKED, Row, Table, Value};

use crate::Place;
use crate::book::{Book, payment};

/// Statements for H2, among them queries that each must give 1.
#[derive(Default)]
struct Script {
    text: String,
    checks: usize,
}

fn literal(value: &Value) -> String {
    match value {
        Value::Text(text) => format!("'{}'", text.replace('\'', "''")),
        Value::Time(_) => {
            format!("timestamp '{}'", value.to_string().replace('T', " ").replace('Z', ""))
        }
        Value::Flag(flag) => u8::from(*flag).to_string(),
        number_or_null => number_or_null.to_string(),
    }
}

impl Script {
    /// H2 writes `:1` as `?1`, and takes the values in braces after the statement.
    fn run<'v>(&mut self, sql: &str, values: impl IntoIterator<Item = &'v Value>) {
        let values = values.into_iter().zip(1..).map(|(it, at)| format!("{at}: {}", literal(it)));
        let values = format!(" {{{}}}", sql::list(values)).replace(" {}", "");
        self.text += &format!("{}{values};\n", sql.replace(':', "?"));
    }

    fn each(&mut self, steps: &[Step], rows: &[Row]) {
        for Step { sql, columns } in steps {
            rows.iter().for_each(|row| self.run(sql, columns.iter().map(|at| &row[*at])));
        }
    }

    fn expect_one<'v>(&mut self, query: &str, values: impl IntoIterator<Item = &'v Value>) {
        self.run(query, values);
        self.checks += 1;
    }

    /// Checks that the sink's own `select` finds these rows and no others.
    fn expect(&mut self, table: &Table, rows: &[Row]) {
        let all = sql::select(table, placeholder);
        let bounds = [i64::MIN, i64::MAX].map(Value::Integer);
        self.expect_one(&format!("select count(*) + 1 - {} from ({all})", rows.len()), &bounds);
        for row in rows {
            let same = table.columns.iter().zip(3..);
            let same: Vec<_> =
                same.map(|(it, at)| format!("{} is not distinct from :{at}", it.name)).collect();
            let query = format!("select count(*) from ({all}) where {}", same.join(" and "));
            self.expect_one(&query, bounds.iter().chain(row));
        }
    }

    fn finish(self) {
        let jar = std::env::var("TALLYHOLD_TEST_ORACLE").expect("it names H2's jar");
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, self.text).unwrap();
        let output = Command::new("java")
            .args(["-Dfile.encoding=UTF-8", "-cp", &jar, "org.h2.tools.RunScript", "-showResults"])
            .args(["-url", "jdbc:h2:mem:;MODE=Oracle", "-script"])
            .arg(file.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let shown = String::from_utf8_lossy(&output.stdout);
        let lines: Vec<_> = shown.lines().collect();
        let answers: Vec<_> = lines.windows(2).filter(|it| it[1].starts_with("-->")).collect();
        assert_eq!(answers.len(), self.checks);
        answers.iter().for_each(|pair| assert_eq!(pair[1], "--> 1", "{}", pair[0]));
    }
}

/// Rows for every table, from a real mirror.
fn samples() -> Vec<(&'static Table, Vec<Row>)> {
    let (place, book) = (Place::sqlite(), Book::new());
    book.apply(json!([
        payment(1, "a", "1"), payment(2, "A", "2"), payment(3, "a ", "3"),
        {"op": "define_asset", "asset": "WEI", "scale": 18},
        {"op": "deposit", "id": "d", "account": "ada", "asset": "WEI", "memo": "工资 '",
         "amount": "9999999999999999.999999999999999999", "metadata": {"long": "x".repeat(40_000)}},
        {"op": "freeze", "id": "h", "account": "ada", "asset": "WEI", "amount": "0.000000000000000001"},
        {"op": "update_account", "id": "v", "account": "bo", "customer": ["c"]},
        {"op": "update_customer", "id": "u", "customer": "c", "metadata": {"name": "Bo"}},
        {"op": "record", "id": "r", "account": "old", "asset": "USD", "amount": "-3.5",
         "at": "2017-03-01T08:00:00.000001Z"},
    ]));
    let sink = place.sink("");
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    let text = Value::from;
    let (seven, none) = (Value::Integer(7), Value::Null);
    let parked = vec![
        text("mirror"),
        seven.clone(),
        text("d"),
        text("deposit"),
        text("manual"),
        seven,
        none,
        text("no"),
    ];
    let filled = TABLES.into_iter().chain([&CURSOR]).map(|table| (table, place.rows(table)));
    filled.chain([(&PARKED, vec![parked])]).collect()
}

#[test]
#[ignore = "needs Java and H2: cargo xtask test-sinks"]
fn every_statement_does_its_job_on_h2() {
    let mut script = Script::default();
    // Oracle's dictionary, which H2 lacks.
    script.run("create view user_tables as select table_name from information_schema.tables", []);
    script.run("create view user_indexes as select index_name from information_schema.indexes", []);
    for (table, rows) in samples() {
        assert!(!rows.is_empty(), "{}", table.name);
        for (name, sql) in statements::create(table) {
            let name = [Value::from(name)];
            script.expect_one(&format!("select 1 - ({}) from dual", statements::EXISTS), &name);
            script.run(&sql, []);
            script.expect_one(statements::EXISTS, &name);
        }
        script.each(&[statements::insert(table)], &rows);
        script.expect(table, &rows);
        if table.name == CURSOR.name {
            let stamp = table.position("stamp");
            let mut moved = rows.clone();
            moved[0][stamp] = Value::Integer(-1);
            for (old, expected) in [(&Value::Integer(-2), &rows), (&rows[0][stamp], &moved)] {
                let values = sql::swap_order(table).map(|at| &moved[0][at]).chain([old]);
                script.run(&sql::swap(table, placeholder), values);
                script.expect(table, expected);
            }
        }
        script.each(&[statements::delete(table)], &rows);
        script.expect(table, &[]);
        if table.changes {
            // An older state is added, gives way to the newer, and cannot come back.
            let (sequence, mut older) = (table.position("sequence"), rows.clone());
            for row in &mut older {
                row[table.key_length..].fill(Value::Null);
                if sequence >= table.key_length {
                    row[sequence] = Value::Integer(0);
                }
            }
            let stale = if sequence < table.key_length { &rows } else { &older };
            for (written, expected) in [(&older, &older), (&rows, &rows), (stale, &rows)] {
                script.each(&statements::upsert(table), written);
                script.expect(table, expected);
            }
        }
    }
    script.finish();
}
