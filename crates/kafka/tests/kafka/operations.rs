//! Topics of operations, and the ids that messages lend.

use std::collections::BTreeSet;

use model::wire::Field;
use serde_json::json;
use tallyhold_kafka::{MESSAGE_BYTES_MAX, Message};

use crate::{Book, fails, field, message, reader};

const DEPOSIT: &str = r#"{"op":"deposit","account":"a","asset":"USD","amount":1}"#;

#[test]
fn only_an_operation_that_needs_an_id_gets_the_messages() {
    let id = |payload: &str| field(&mut reader(""), payload, Field::Id).unwrap();
    // Were this to change, every message without an id would be booked again by a replay.
    assert_eq!(id(DEPOSIT), "t/0/0/592179ecd41363d2");
    let list = format!("[{DEPOSIT}, {DEPOSIT}]");
    assert_eq!(id(&list), message(0, &list).id() + "/1");
    assert_eq!(id(&DEPOSIT.replace('}', r#","id":"own"}"#)), "own");
    assert_eq!(id(&DEPOSIT.replace('}', r#","channel":"bank","reference":"7"}"#)), "bank:7");
    assert_eq!(id(r#"{"op":"open_account","account":"a"}"#), "");
}

#[test]
fn another_message_in_the_same_place_has_another_id() {
    let (first, long) = (message(0, DEPOSIT), "t".repeat(249));
    let all = [
        first,
        Message { timestamp_ms: Some(1001), ..first },
        Message { key: Some(b""), ..first },
        Message { payload: Some(b"{}"), ..first },
        Message { topic: &long, partition: i32::MAX, offset: i64::MAX, ..first },
        Message { topic: &long[1..], partition: i32::MAX, offset: i64::MAX, ..first },
    ];
    let ids: BTreeSet<_> = all.iter().map(Message::id).collect();
    assert_eq!(ids.len(), all.len());
    ids.iter().for_each(|id| model::check_name("id", &format!("{id}/9999")).unwrap());
}

#[test]
fn what_is_not_an_operation_says_why() {
    for (payload, cause) in [
        (&b""[..], "this is not JSON"),
        (b"7", "must be a JSON object"),
        (b"\0\0\0\0\x01{}", "schema registry"),
        (b"{\"op\":\"\xff\"}", "not UTF-8"),
        (&vec![b' '; MESSAGE_BYTES_MAX + 1], "the limit is"),
        (format!("[{DEPOSIT}, {{").as_bytes(), "this is not JSON"),
    ] {
        let problems = reader("").read(&message(0, payload), &mut |_| panic!("{cause}"));
        assert!(problems[0].message.contains(cause), "{problems:?}");
    }
}

#[test]
fn each_operation_of_a_list_stands_alone() {
    let mut book = Book::new(reader(""));
    let deposit =
        |amount| json!({"op": "deposit", "account": "a", "asset": "USD", "amount": amount});
    let list =
        json!([{"op": "open_account", "account": "a"}, deposit("1"), deposit("x"), deposit("1")]);
    fails(book.take(&list), "is not a decimal");
    assert_eq!(book.balance("a", "USD"), "2.00 (0.00 frozen)");
}

#[test]
fn no_damage_to_a_message_makes_a_reader_panic() {
    let mut random = fastrand::Rng::with_seed(7);
    let fill = crate::fills::fill(1, "b", "s", "9.90", 30).to_string();
    let event =
        crate::debezium::txn("c", 1, json!(null), crate::debezium::row("a", "1.00")).to_string();
    for (mut reader, whole) in
        [(crate::fills::exchange(), fill), (reader(crate::debezium::RULES), event)]
    {
        let mut refused = 0;
        for _ in 0..3000 {
            let mut bytes = whole.clone().into_bytes();
            let at = random.usize(..bytes.len());
            let pieces = [
                "",
                "\"",
                "9e99",
                "-",
                "99999999999999999999999999999999999999",
                "é",
                "\\ud800",
                "[",
                ".",
            ];
            bytes.splice(
                at..(at + random.usize(..3)).min(bytes.len()),
                random.choice(pieces).unwrap().bytes(),
            );
            refused += reader.read(&message(0, &bytes), &mut |operation| operation.check()).len();
        }
        assert!((1..3000).contains(&refused));
    }
}

#[test]
fn a_malformed_amount_books_none_of_its_message() {
    let deposit = |name| {
        format!(
            "{{ op = 'deposit', id = '{name}', account = 'a', asset = 'USD', amount = '{{{name}}}' }}"
        )
    };
    let rules = format!("[[rules]]\noperation = [{}, {}]", deposit("price"), deposit("fee"));
    let mut reader = crate::reader(&rules);
    for fee in ["", "-", "5.", ".5", "1.2.3", "1-2", "1.5"] {
        let (payload, mut sent) = (format!(r#"{{"price":"1","fee":"{fee}"}}"#), 0);
        let problems = reader.read(&crate::message(0, &payload), &mut |_| {
            sent += 1;
            Ok(())
        });
        assert_eq!((sent, problems.len()), if fee == "1.5" { (2, 0) } else { (0, 1) }, "{fee:?}");
    }
}
