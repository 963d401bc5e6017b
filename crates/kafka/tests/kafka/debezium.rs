//! The life of rows in the core's tables.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use model::{Action, Sequence};
use serde_json::{Value, json};

use crate::{Book, fails, message, reader, try_reader};

pub const RULES: &str = r#"
format = "debezium"
[[rules]]
table = "txn"
when = { state = "void" }
ignore = true
[[rules]]
table = "txn"
types = { at = "MicroTimestamp" }
operation = { op = "record", id = "{id}", account = "{account}", asset = "USD", amount = "{amount}", at = "{at}", memo = "{memo}" }
[[rules]]
table = "person"
operation = { op = "update_customer", customer = "{id}", metadata = "{$all}" }
[[rules]]
table = "card"
operation = { op = "update_account", account = "{number}", customer = "{owner}" }
"#;

pub fn event(table: &str, op: &str, lsn: u64, before: Value, after: Value) -> Value {
    let source = json!({"connector": "postgresql", "table": table, "lsn": lsn});
    json!({"before": before, "after": after, "source": source, "op": op, "ts_ms": 1})
}

pub fn txn(op: &str, lsn: u64, before: Value, after: Value) -> Value {
    event("txn", op, lsn, before, after)
}

pub fn row(account: &str, amount: &str) -> Value {
    json!({"id": 1, "account": account, "amount": amount, "at": 1_529_507_596_945_104_u64, "memo": null, "state": "ok"})
}

/// The account and amount of each row that stands.
pub fn rows(book: &Book) -> Vec<String> {
    let mut standing = BTreeMap::new();
    let visited = book.engine.view().unwrap().visit_events(Sequence(0), |event| {
        let operation = event.operation().unwrap();
        if let Action::Record { account, row, .. } = operation.action {
            let shown = row.map(|row| format!("{account} {}", row.amount));
            standing.insert((account.to_owned(), operation.id.to_owned()), shown);
        }
        ControlFlow::Continue(())
    });
    visited.unwrap();
    standing.into_values().flatten().collect()
}

pub fn person(book: &Book) -> Value {
    let customer = book.engine.read(|ledger| ledger.customer("7")).wait().unwrap().unwrap();
    serde_json::from_str(&customer.metadata.unwrap()).unwrap()
}

#[test]
fn an_update_stands_when_it_comes_twice_and_then_its_insert_again() {
    let mut book = Book::new(reader(RULES));
    let insert = txn("c", 10, Value::Null, row("a", "1.00"));
    let update = txn("u", 20, row("a", "1.00"), row("a", "2.00"));
    [&insert, &update, &update, &insert].into_iter().for_each(|it| book.take(it).unwrap());
    assert_eq!(rows(&book), ["a 2"]);

    let named =
        |op, lsn, name| event("person", op, lsn, Value::Null, json!({"id": 7, "name": name}));
    let (insert, update) = (named("c", 10, "Ada"), named("u", 20, "Ada L."));
    [&insert, &update, &update, &insert].into_iter().for_each(|it| book.take(it).unwrap());
    assert_eq!(person(&book)["name"], "Ada L.");
    // A change back to an old value is no copy.
    book.take(&named("u", 30, "Ada")).unwrap();
    assert_eq!(person(&book), json!({"id": 7, "name": "Ada", "source_revision": "123"}));
}

#[test]
fn a_rows_changes_end_the_same_in_any_order() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut book = Book::new(reader(RULES));
    let mut expected = Vec::new();
    for id in 10..40 {
        let (mut events, mut now) = (Vec::new(), Value::Null);
        for lsn in 1..random.u64(2..7) {
            let mut next =
                row(&format!("{id}{}", random.choice(["a", "b"]).unwrap()), &format!("{lsn}.5"));
            next["id"] = id.into();
            next["state"] = random.choice(["ok", "ok", "void"]).unwrap().into();
            let op = match now.is_null() {
                true if lsn == 1 && random.bool() => "r",
                true => "c",
                false => random.choice(["u", "u", "d"]).unwrap(),
            };
            let next = if op == "d" { Value::Null } else { next };
            events.push(txn(op, lsn, std::mem::replace(&mut now, next.clone()), next));
        }
        events.extend(events.clone());
        random.shuffle(&mut events);
        events.iter().for_each(|event| book.take(event).unwrap());
        if now["state"] == "ok" {
            expected.push(["account", "amount"].map(|it| now[it].as_str().unwrap()).join(" "));
        }
    }
    assert!(expected.len() > 5);
    assert_eq!(rows(&book), expected);
}

#[test]
fn a_snapshot_ranks_below_changes_unless_told_otherwise() {
    for (setting, expected) in [("", "a 2"), ("snapshots_replace = true", "a 1")] {
        let mut book = Book::new(reader(&format!("{setting}{RULES}")));
        book.take(&txn("r", 100, Value::Null, row("a", "1.00"))).unwrap();
        book.take(&txn("u", 90, Value::Null, row("a", "2.00"))).unwrap();
        assert_eq!(rows(&book), [expected]);
    }
}

#[test]
fn each_databases_log_orders_its_changes() {
    let mysql = |file: &str, pos: u32, row: u32| json!({"connector": "mysql", "file": file, "pos": pos, "row": row});
    let oracle = |scn: &str, step: u32| json!({"connector": "oracle", "scn": scn, "txSeq": step});
    let sql_server = |lsn: &str| json!({"connector": "sqlserver", "change_lsn": lsn});
    for sources in [
        [mysql("bin.000009", u32::MAX, 0), mysql("bin.000010", 4, 0), mysql("bin.000010", 4, 1)],
        [oracle("999", 7), oracle("1000", 1), oracle("1000", 2)],
        ["00000027:00000ff8:0009", "00000028:00000010:0002", "00000028:00000010:000a"]
            .map(sql_server),
    ] {
        let mut book = Book::new(reader(RULES));
        for (index, standing) in
            [(0, "a 0.5"), (1, "a 1.5"), (2, "a 2.5"), (1, "a 2.5"), (0, "a 2.5")]
        {
            let mut update = txn("u", 0, Value::Null, row("a", &format!("{index}.5")));
            update["source"] = sources[index].clone();
            update["source"]["table"] = "txn".into();
            book.take(&update).unwrap();
            assert_eq!(rows(&book), [standing]);
        }
    }
}

#[test]
fn a_column_can_stand_in_for_the_log() {
    let mut unknown = txn("c", 0, Value::Null, row("a", "1.00"));
    unknown["source"]["connector"] = "db2".into();
    fails(Book::new(reader(RULES)).take(&unknown), "give the rule a revision");
    let mut book = Book::new(reader(&RULES.replace("types =", "revision = 'at'\ntypes =")));
    book.take(&unknown).unwrap();
    let mut older = row("a", "2.00");
    older["at"] = 1_400_000_000_000_000_u64.into();
    book.take(&txn("u", 9, Value::Null, older)).unwrap();
    assert_eq!(rows(&book), ["a 1"]);
    book.take(&txn("d", 0, row("a", "1.00"), Value::Null)).unwrap();
    assert!(rows(&book).is_empty());
}

#[test]
fn a_delete_with_only_its_key_removes_the_row_or_says_why_not() {
    let mut book = Book::new(reader(RULES));
    book.take(&txn("c", 1, Value::Null, row("a", "1.00"))).unwrap();
    for filler in [
        json!({"id": 1, "account": null, "at": null}),
        json!({"id": 1, "account": 0, "at": 0}),
        Value::Null,
    ] {
        let delete = txn("d", 2, filler, Value::Null);
        fails(book.take_keyed(Some(r#"{"id": 1}"#), &delete), "REPLICA IDENTITY FULL");
    }
    let key = r#"{"schema": {}, "payload": {"id": 1, "account": "a"}}"#;
    book.take_keyed(
        Some(key),
        &txn("d", 2, json!({"id": 1, "account": "a", "at": 0}), Value::Null),
    )
    .unwrap();
    assert!(rows(&book).is_empty());
}

#[test]
fn a_row_that_is_voided_goes_even_without_its_old_columns() {
    let (mut book, mut void) = (Book::new(reader(RULES)), row("a", "1.00"));
    book.take(&txn("c", 1, Value::Null, void.clone())).unwrap();
    void["state"] = "void".into();
    book.take(&txn("u", 2, Value::Null, void)).unwrap();
    assert!(rows(&book).is_empty());
}

#[test]
fn both_legs_of_one_row_are_recorded() {
    let leg = |account, amount| {
        format!(
            "{{ op = 'record', id = '{{id}}', account = '{{{account}}}', asset = 'USD', amount = '{{{amount}}}', at = '{{at}}' }}"
        )
    };
    let rules = format!(
        "format = 'debezium'\n[[rules]]\noperation = [{}, {}]",
        leg("payer", "-sum"),
        leg("payee", "sum")
    );
    let mut book = Book::new(reader(&rules));
    let transfer = json!({"id": 1, "payer": "a", "payee": "b", "sum": 5, "at": "2026-01-01"});
    book.take(&txn("c", 1, Value::Null, transfer.clone())).unwrap();
    assert_eq!(rows(&book), ["a -5", "b 5"]);
    book.take(&txn("d", 2, transfer, Value::Null)).unwrap();
    assert!(rows(&book).is_empty());
}

#[test]
fn accounts_follow_their_owners_and_deletes_are_marked() {
    let mut book = Book::new(reader(RULES));
    let owners =
        |book: &Book| book.engine.read(|it| it.account("6222")).wait().unwrap().unwrap().customers;
    let card = |owner: Value| json!({"number": 6222, "owner": owner});
    for (lsn, (op, owner, expected)) in
        (0..).zip([("r", json!(7), &["7"][..]), ("u", json!(null), &[]), ("u", json!(8), &["8"])])
    {
        book.take(&event("card", op, lsn, Value::Null, card(owner))).unwrap();
        assert_eq!(owners(&book), expected);
    }
    book.take(&event("card", "d", 9, card(json!(null)), Value::Null)).unwrap();
    assert!(owners(&book).is_empty());
    book.take(&event("person", "d", 9, json!({"id": 7}), Value::Null)).unwrap();
    assert_eq!(person(&book)["deleted"], true);
}

#[test]
fn tombstones_are_passed_over_and_other_events_say_what_they_are() {
    let mut book = Book::new(reader(RULES));
    let tombstone = tallyhold_kafka::Message { payload: None, ..message(0, "") };
    assert_eq!(book.reader.read(&tombstone, &mut |_| panic!()), []);
    for nothing in [Value::Null, json!({"schema": null, "payload": null}), json!({"op": "m"})] {
        book.take(&nothing).unwrap();
    }
    let mut toasted = row("a", "1.00");
    toasted["memo"] = "__debezium_unavailable_value".into();
    for (event, cause) in [
        (txn("t", 1, Value::Null, Value::Null), "truncated"),
        (row("a", "1.00"), "must not flatten it"),
        (event("loans", "c", 1, Value::Null, json!({})), "no rule matches this row of loans"),
        (txn("u", 1, Value::Null, toasted), "memo: the event leaves it out"),
    ] {
        fails(book.take(&event), cause);
    }
    assert!(rows(&book).is_empty());
}

#[test]
fn rules_that_could_not_follow_a_table_are_refused() {
    for (rules, cause) in [
        ("format = 'debezium'".into(), "needs a rule for each table"),
        (RULES.replace("update_account", "deposit"), "rule 4: a change event becomes record"),
        (RULES.replace(r#"at = "{at}", "#, ""), "rule 2: at is missing"),
        (RULES.replace("memo = ", "revision = "), "leave revision out"),
        (format!("timezone = 'Mars'{RULES}"), "not a time zone"),
    ] {
        fails(try_reader(&rules), cause);
    }
}
