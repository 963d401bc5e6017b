//! Rows that are deleted and made again, under rules that have a `revision` of their own.

use serde_json::{Value, json};

use crate::debezium::{event, person, row, rows};
use crate::{Book, fails, reader};

const RULES: &str = r#"
format = "debezium"
[[rules]]
revision = "version"
types = { at = "MicroTimestamp" }
operation = [
  { op = "record", id = "{id}", account = "a", asset = "USD", amount = "{amount}", at = "{at}" },
  { op = "update_customer", customer = "7", metadata = { amount = "{amount}" } },
]
"#;

/// A `place` of zero is one that the connector does not give.
fn change(op: &str, place: u64, time_ms: u64, version: u64, amount: &str) -> Value {
    let mut row = row("a", amount);
    row["version"] = version.into();
    let (before, after) = if op == "d" { (row, Value::Null) } else { (Value::Null, row) };
    let mut event = event("txn", op, 0, before, after);
    let connector = if place == 0 { "db2" } else { "mysql" };
    event["source"] =
        json!({"connector": connector, "file": "bin.1", "pos": place, "ts_ms": time_ms});
    event
}

/// The amount in the row that stands, which the details must have too.
#[track_caller]
fn amount(book: &Book) -> Option<String> {
    let amount = person(book)["amount"].as_str().map(String::from);
    assert_eq!(rows(book), Vec::from_iter(amount.iter().map(|amount| format!("a {amount}"))));
    amount
}

#[test]
fn a_row_made_again_under_a_lower_revision_stands_through_copies_and_replays() {
    for seed in 0..12 {
        let (mut random, mut book) = (fastrand::Rng::with_seed(seed), Book::new(reader(RULES)));
        let (mut events, mut version, mut expected) = (Vec::new(), 0, None);
        for step in 1..20 {
            let op = match expected {
                None if step == 1 => "r",
                None => "c",
                Some(_) => random.choice(["u", "u", "d"]).unwrap(),
            };
            version = if expected.is_none() { 1 } else { version + u64::from(op == "u") };
            let amount = format!("{step}.5");
            // Some have only a place to go by, some only a time, and some both.
            let (place, time_ms) = [(step, 9), (0, step), (step, step)][seed as usize % 3];
            events.push(change(op, place, time_ms, version, &amount));
            expected = (op != "d").then_some(amount);
            if random.bool() || step == 19 {
                // All that is new, in one batch with some that came before; then any one again.
                let new = events.len()
                    - events.iter().rev().take_while(|it| it["sent"].is_null()).count();
                book.take_all(None, &events[random.usize(..=new)..]).unwrap();
                events.iter_mut().for_each(|event| event["sent"] = true.into());
                book.take(random.choice(&events).unwrap()).unwrap();
                assert_eq!(self::amount(&book), expected, "seed {seed}, step {step}");
            }
        }
    }
}

#[test]
fn an_insert_that_may_be_from_before_or_after_the_delete_is_a_case() {
    let mut book = Book::new(reader(RULES));
    book.take(&change("c", 50, 1000, 3, "1.5")).unwrap();
    book.take(&change("d", 60, 2000, 3, "1.5")).unwrap();
    // The log has begun again, as after a failover; or the event has no place, and the same time.
    for (place, time_ms) in [(4, 3000), (0, 2000)] {
        fails(book.take(&change("c", place, time_ms, 1, "2.5")), "whether it was made again");
    }
    assert_eq!(amount(&book), None);
    book.take(&change("c", 4, 3_600_000, 1, "3.5")).unwrap();
    assert_eq!(amount(&book).unwrap(), "3.5");
}

#[test]
fn a_row_that_was_ignored_when_it_was_deleted_may_be_made_again() {
    let ignoring = "[[rules]]\nwhen = { state = 'void' }\nignore = true\n[[rules]]";
    let mut book = Book::new(reader(&RULES.replace("[[rules]]", ignoring)));
    for (op, place, version) in [("c", 1, 1), ("u", 2, 2), ("u", 3, 3), ("d", 4, 3)] {
        let mut event = change(op, place, place, version, "1.5");
        event[if op == "d" { "before" } else { "after" }]["state"] = "void".into();
        book.take(&event).unwrap();
    }
    assert!(rows(&book).is_empty());
    book.take(&change("c", 5, 5, 1, "2.5")).unwrap();
    assert_eq!(rows(&book), ["a 2.5"]);
}
