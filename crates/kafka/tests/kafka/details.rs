//! The details of accounts and customers: which change stands, and whose a delete removes.

use serde_json::{Value, json};

use crate::debezium::{RULES, event, person};
use crate::{Book, fails, reader};

/// The owners of an account, or `None` if it was never opened.
fn owners(book: &Book, account: &'static str) -> Option<String> {
    let found = book.engine.read(|ledger| ledger.account(account)).wait().unwrap();
    found.map(|account| account.customers.join(" "))
}

/// An event of the table `card`, whose primary key is `id` and not the account.
fn card(book: &mut Book, op: &str, lsn: u64, row: Value) -> Result<(), String> {
    let key = json!({"id": row["id"]}).to_string();
    let (before, after) = if op == "d" { (row, Value::Null) } else { (Value::Null, row) };
    book.take_keyed(Some(&key), &event("card", op, lsn, before, after))
}

#[test]
fn a_delete_with_only_its_key_marks_no_other_account() {
    let mut book = Book::new(reader(RULES));
    for (id, number) in [(1, 6222), (2, 0), (3, 9999)] {
        card(&mut book, "c", id, json!({"id": id, "number": number, "owner": id})).unwrap();
    }
    // Debezium fills a column with null, with zero, or with its default.
    for number in [json!(null), json!(""), json!(0), json!(9999), json!("none")] {
        let delete = json!({"id": 1, "number": number, "owner": null});
        fails(card(&mut book, "d", 10, delete), "REPLICA IDENTITY FULL");
    }
    let all = ["6222", "0", "9999", "none"].map(|account| owners(&book, account));
    assert_eq!(all.each_ref().map(Option::as_deref), [Some("1"), Some("2"), Some("3"), None]);

    // With its columns it is believed, and so is its copy.
    for (id, number) in [(1, 6222), (2, 0), (1, 6222)] {
        card(&mut book, "d", 10 + id, json!({"id": id, "number": number, "owner": id})).unwrap();
    }
    assert_eq!(["6222", "0"].map(|account| owners(&book, account).unwrap()), ["", ""]);
}

#[test]
fn a_delete_with_only_its_key_finds_the_rule_that_its_row_matched() {
    let rule = |kind| {
        format!(
            "[[rules]]\nwhen = {{ kind = '{kind}' }}\n\
             operation = {{ op = 'update_account', account = '{kind}-{{id}}', customer = '{{owner}}' }}\n"
        )
    };
    let rules = format!("format = 'debezium'\n{}{}[[rules]]\nignore = true", rule("a"), rule("b"));
    let mut book = Book::new(reader(&rules));
    card(&mut book, "c", 1, json!({"id": 1, "kind": "b", "owner": 7})).unwrap();
    card(&mut book, "d", 2, json!({"id": 1, "kind": "", "owner": null})).unwrap();
    assert_eq!([owners(&book, "a-1"), owners(&book, "b-1")], [None, Some(String::new())]);
}

#[test]
fn a_delete_is_not_ignored_for_a_columns_default() {
    let ignoring = "format = 'debezium'\n[[rules]]\nwhen = { state = 'new' }\nignore = true";
    let mut book = Book::new(reader(&RULES.replace("format = \"debezium\"", ignoring)));
    card(&mut book, "c", 1, json!({"id": 1, "number": "62", "owner": 7, "state": "ok"})).unwrap();
    let delete = json!({"id": 1, "number": "", "owner": null, "state": "new"});
    fails(card(&mut book, "d", 2, delete), "REPLICA IDENTITY FULL");
}

#[test]
fn a_delete_that_lacks_its_revision_is_a_case() {
    let mut book = Book::new(reader(
        &RULES.replace("\"card\"", "\"card\"\nrevision = 'v'").replace("{number}", "{id}"),
    ));
    card(&mut book, "c", 1, json!({"id": 1, "owner": 7, "v": 5})).unwrap();
    for filling in [json!(null), json!(0), json!(1)] {
        let delete = json!({"id": 1, "owner": null, "v": filling});
        fails(card(&mut book, "d", 2, delete), "REPLICA IDENTITY FULL");
    }
    assert_eq!(owners(&book, "1").unwrap(), "7");
}

#[test]
fn older_details_never_replace_newer_ones_in_any_order_or_batches() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut book = Book::new(reader(RULES));
    for round in 1..40 {
        let change = |step: u64| {
            let op = if step == 0 { "r" } else { random.choice(["u", "u", "c", "d"]).unwrap() };
            // A column may have the name that the revision is kept under.
            let row = json!({"id": 7, "name": format!("{round}.{step}"), "source_revision": "x"});
            let (before, after) = if op == "d" { (row, Value::Null) } else { (Value::Null, row) };
            event("person", op, 10 * round + step, before, after)
        };
        let mut events: Vec<_> = (0..5).map(change).collect();
        let latest = events[4]["after"]["name"].clone();
        random.shuffle(&mut events);
        for batch in events.chunks(random.usize(1..=5)) {
            book.take_all(Some(r#"{"id":7}"#), batch).unwrap();
        }
        assert_eq!(person(&book)["name"], latest, "{events:?}");
    }
}
