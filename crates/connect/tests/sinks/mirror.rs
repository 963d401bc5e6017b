//! Mirror mode, and what the cursor lets in.

use model::{Commands, Put};
use serde_json::json;
use tallyhold_connect::mirror::*;
use tallyhold_connect::{CURSOR, Decision, PARKED, Phase, Sink, SyncState, Value};

use crate::Place;
use crate::audit::audit;
use crate::book::{Book, ODD_METADATA, payment, transfer};
use crate::place::until;

/// Checks the mirror after [`Book::pay`] of `count` payments, a multiple of 12.
pub fn assert_paid(place: &Place, count: usize) {
    let each = format!("{0}|{1}", count / 12 * 5, count / 3);
    let [ada, bo, cy] = ["ada", "bo", "cy"].map(|name| format!("{name}|{each}"));
    let bank = format!("bank|-{}|{count}", count / 4 * 5);
    assert_eq!(place.show(&BALANCES, "account total version"), [ada, bank, bo, cy]);
    assert_eq!(place.rows(&POSTINGS).len(), 2 * count);
    assert_eq!(place.rows(&PARKED).len(), 0);
}

pub fn a_mirror_holds_every_kind_of_row(place: Place) {
    let (book, sink) = (Book::new(), place.sink(""));
    let _running = sink.start(&book.engine);
    let record = |id, revision, amount| {
        json!({"op": "record", "id": id, "account": "old", "asset": "USD", "amount": amount,
               "at": "2017-03-01T08:00:00+08:00", "revision": revision})
    };
    book.apply(json!([
        {"op": "deposit", "id": "d", "account": "ada", "asset": "USD", "amount": "100",
         "at": "2026-01-02T03:04:05.678Z", "kind": "top-up", "memo": "工资 '\u{0}' 🙂", "metadata": {"n": 1}},
        {"op": "freeze", "id": "h", "account": "ada", "asset": "USD", "amount": "60"},
        {"op": "settle", "id": "f", "hold": "h", "to": "bo", "amount": "25.50"},
        {"op": "freeze", "id": "brief", "account": "bo", "asset": "USD", "amount": "1", "ttl_seconds": 1},
        {"op": "update_account", "id": "u", "account": "bo", "status": "blocked", "customer": ["c1"]},
        {"op": "update_customer", "id": "v", "customer": "c1", "metadata": {"name": "Bo"}},
        record("r1", 0, "-3"), record("r2", 0, "4"),
    ]));
    book.drain(&sink);
    book.apply(json!([
        record("r1", 1, "-3.5"),
        {"op": "record", "id": "r2", "account": "old", "revision": 1, "deleted": true},
    ]));
    until(&sink, || book.engine.stats().open_holds == 1);
    book.drain(&sink);

    assert_eq!(
        place.show(&BALANCES, "account asset total available frozen version"),
        ["ada|USD|74.5|40|34.5|3", "bo|USD|25.5|25.5|0|3", "world|USD|-100|-100|0|1"]
    );
    assert_eq!(
        place.show(&POSTINGS, "id op account amount balance counterparty"),
        [
            "d|deposit|ada|100|100|world",
            "d|deposit|world|-100|-100|ada",
            "f|settle|ada|-25.5|74.5|bo",
            "f|settle|bo|25.5|25.5|ada"
        ]
    );
    assert_eq!(
        place.show(&POSTINGS, "id at kind memo metadata")[0],
        "d|2026-01-02T03:04:05.678000Z|top-up|工资 '\u{fffd}' 🙂|{\"n\":1}"
    );
    assert_eq!(
        place.show(&HOLDS, "id account amount remaining settled released state"),
        ["brief|bo|1|0|0|1|expired", "h|ada|60|34.5|25.5|0|open"]
    );
    assert_eq!(
        place.show(&RECORDS, "id revision deleted at amount"),
        ["r1|1|false|2017-03-01T00:00:00.000000Z|-3.5", "r2|1|true|null|null"]
    );
    assert!(
        place.show(&ACCOUNTS, "account status customers").contains(&"bo|blocked|[\"c1\"]".into())
    );
    assert_eq!(place.show(&CUSTOMERS, "customer metadata"), ["c1|{\"name\":\"Bo\"}"]);
    let operations = place.show(&OPERATIONS, "id op sender");
    assert_eq!(operations.len() as u64, book.sequence().0);
    assert!(operations.iter().any(|line| line.starts_with("brief|expire|")), "{operations:?}");
    assert_eq!(book.state(&sink, "f"), SyncState::Synced);
    assert_eq!(audit(&place, &book, &sink, false).differences, []);
}

pub fn names_are_compared_byte_for_byte(place: Place) {
    let (book, sink) = (Book::new(), place.sink(""));
    let (long, names) = ("长".repeat(42), ["A", "a", "a ", "á"]);
    let freeze = |it| json!({"op": "freeze", "id": it, "account": it, "asset": "USD", "amount": 1});
    book.apply(names.iter().map(|name| payment(name, name, "2")).collect());
    book.apply(names.map(freeze).into_iter().chain([payment("long", &long, "2")]).collect());
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    assert_eq!(place.show(&HOLDS, "id"), names);
    assert_eq!(place.show(&BALANCES, "account"), ["A", "a", "a ", "bank", "á", &long]);
}

pub fn the_largest_and_smallest_amounts_are_exact(place: Place) {
    let (book, sink) = (Book::new(), place.sink(""));
    let amounts = [
        (0, "9999999999999999999999999999999999"),
        (18, "9999999999999999.999999999999999999"),
        (18, "0.000000000000000001"),
        (5, "10000.0001"),
        (2, "9007199254740993"),
    ];
    let mut expected = Vec::new();
    for (index, (scale, amount)) in amounts.into_iter().enumerate() {
        let asset = format!("A{index}");
        book.apply(json!([
            {"op": "define_asset", "asset": asset, "scale": scale},
            {"op": "deposit", "id": asset, "account": "ada", "asset": asset, "amount": amount},
        ]));
        expected.extend([format!("{asset}|-{amount}"), format!("{asset}|{amount}")]);
    }
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    assert_eq!(place.show(&BALANCES, "asset total"), expected);
    assert_eq!(place.show(&POSTINGS, "asset amount"), expected);
}

pub fn metadata_is_kept_as_it_was_written(place: Place) {
    let (book, sink) = (Book::new(), place.sink(""));
    book.pay_oddly();
    for fields in [
        r#""op":"open_account","account":"odd""#,
        r#""op":"update_customer","id":"c","customer":"odd""#,
        r#""op":"record","id":"r","account":"odd","asset":"USD","amount":1,"at":"2020-01-01T00:00:00Z""#,
    ] {
        assert_eq!(book.send(format!(r#"{{{fields},"metadata":{ODD_METADATA}}}"#)), 0);
    }
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    for table in [&POSTINGS, &RECORDS, &CUSTOMERS, &ACCOUNTS] {
        assert_eq!(place.show(table, "metadata").last().unwrap(), ODD_METADATA, "{}", table.name);
    }
    let operations = place.show(&OPERATIONS, "operation");
    assert_eq!(operations.iter().filter(|it| it.contains(ODD_METADATA)).count(), 4);
    assert_eq!(audit(&place, &book, &sink, false).differences, []);
}

pub fn a_rejected_row_parks_its_account_alone(place: Place) {
    let (book, sink) = (Book::new(), place.sink("retries = 2\nretry_delay = '10ms'"));
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    let blocked = book.sequence().next();
    let mut squatter = place.rows(&OPERATIONS).remove(0);
    squatter[0] = blocked.into();
    place.edit(&[(&OPERATIONS, vec![], vec![squatter.clone()])]);

    book.pay(0..12);
    book.drain(&sink);
    until(&sink, || sink.status().manual == 1);
    assert_eq!(place.show(&BALANCES, "account total"), ["bank|-15", "bo|5", "cy|5"]);
    let report = audit(&place, &book, &sink, false);
    assert_eq!((sink.status().parked, report.parked, report.different), (4, 4, 0));

    // The channel's balance, written by later payments, must not go back to what ada's left it.
    place.edit(&[(&OPERATIONS, vec![squatter], vec![])]);
    place.block_on(sink.decide(blocked, Decision::Retry)).unwrap();
    until(&sink, || sink.status().parked == 0);
    assert_paid(&place, 12);
}

pub fn a_restored_database_is_caught_up(place: Place) {
    let (book, sink) = (Book::new(), place.sink(""));
    let _running = sink.start(&book.engine);
    book.pay(0..6);
    book.drain(&sink);
    let backup = TABLES.into_iter().chain([&CURSOR]).map(|table| (table, place.rows(table)));
    let backup: Vec<_> = backup.collect();
    book.pay(6..24);
    book.drain(&sink);
    let restore = backup.into_iter().map(|(table, rows)| (table, place.rows(table), rows));
    place.edit(&restore.collect::<Vec<_>>());
    // Nothing new is booked: the sink notices by itself.
    until(&sink, || sink.status().outages > 0 && place.rows(&POSTINGS).len() == 48);
    assert_paid(&place, 24);
}

fn refusal(sink: &Sink, book: &Book) -> String {
    let _running = sink.start(&book.engine);
    until(sink, || sink.status().phase == Phase::Stopped);
    sink.status().error.unwrap()
}

pub fn a_restored_ledger_is_refused(place: Place) {
    let (mut book, sink) = (Book::new(), place.sink(""));
    book.pay(0..6);
    let restored = book.backup();
    book.pay(6..12);
    let running = sink.start(&book.engine);
    book.drain(&sink);
    drop(running);

    assert!(refusal(&place.sink(""), &restored).contains("ahead of the ledger"));
    restored.pay(100..120);
    assert!(refusal(&place.sink(""), &restored).contains("diverged"));
    assert_paid(&place, 12);
}

pub fn another_ledger_or_sink_is_refused(place: Place) {
    let (book, sink) = (Book::new(), place.sink(""));
    let running = sink.start(&book.engine);
    book.drain(&sink);
    drop(running);
    assert!(refusal(&place.sink(""), &Book::new()).contains("another ledger"));
    let renamed = Sink::new("renamed", place.config("")).unwrap();
    assert!(refusal(&renamed, &book).contains("kept by the sink \"books\""));
    place.edit(&[(&CURSOR, place.rows(&CURSOR), vec![])]);
    assert!(refusal(&place.sink(""), &book).contains("does not say whose they are"));
}

pub fn documents_and_refusals_cost_no_transaction(place: Place) {
    let (book, sink) = (Book::new(), place.sink(""));
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    let before = place.rows(&CURSOR);
    assert_eq!(before[0][CURSOR.position("sequence")], Value::Integer(5));
    let mut commands = Commands::new();
    commands.push_put(Put { key: "note", if_version: None, body: Some("{}") }).unwrap();
    book.engine.submit(&"test".into(), commands).unwrap();
    assert_eq!(book.send(transfer("t", "ada", "bo", "1")), 1);
    book.drain(&sink);
    assert_eq!(place.rows(&CURSOR), before);
}
