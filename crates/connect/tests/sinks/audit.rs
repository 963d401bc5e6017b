//! Audits and repairs.

use jiff::tz::TimeZone;
use serde_json::json;
use tallyhold_connect::mirror::*;
use tallyhold_connect::{Audit, Kind, Report, Sink, Value};

use crate::book::{Book, payment};
use crate::place::until;
use crate::{Place, mirror, rules};

pub fn audit(place: &Place, book: &Book, sink: &Sink, repair: bool) -> Report {
    let zone = TimeZone::fixed(jiff::tz::offset(8));
    let audit = Audit { repair, day: jiff::civil::date(2026, 1, 2), zone };
    place.block_on(sink.audit(&book.engine, audit)).unwrap()
}

fn lines(report: &Report) -> Vec<String> {
    let side = |side: &Option<String>| side.clone().unwrap_or("-".into());
    let lines = report.differences.iter().map(|it| {
        format!("{} {}: {} / {}", it.table, it.key, side(&it.ledger), side(&it.database))
    });
    lines.collect()
}

pub fn every_difference_in_a_mirror_is_listed_and_repaired(place: Place) {
    let (book, sink) = (Book::new(), place.sink(""));
    book.pay(0..12);
    let _running = sink.start(&book.engine);
    book.drain(&sink);

    let ada = place.rows(&BALANCES).into_iter().find(|row| row[0] == "ada".into()).unwrap();
    let (mut wrong, mut stranger) = (ada.clone(), ada.clone());
    wrong[BALANCES.position("total")] = Value::parse(Kind::Amount, "7");
    wrong[BALANCES.position("sequence")] = Value::Integer(1_000_000);
    stranger[0] = "mallory".into();
    let first = |row: &Vec<Value>| row[0] == Value::Integer(6);
    let postings: Vec<_> = place.rows(&POSTINGS).into_iter().filter(first).collect();
    let mut future = place.rows(&OPERATIONS).remove(0);
    future[0] = Value::Integer(500);
    place.edit(&[
        (&BALANCES, vec![ada], vec![wrong, stranger]),
        (&POSTINGS, postings, vec![]),
        (&OPERATIONS, vec![], vec![future]),
    ]);

    let report = audit(&place, &book, &sink, false);
    assert_eq!((report.sequence, report.different, report.repaired), (book.sequence(), 5, 0));
    let starts = [
        "tallyhold_postings sequence=6 leg=0: id=bank:0 ",
        "tallyhold_postings sequence=6 leg=1: id=bank:0 ",
        "tallyhold_operations sequence=500: - / ",
        "tallyhold_balances account=ada asset=USD: total=5.00 sequence=15 / total=7 sequence=1000000",
        "tallyhold_balances account=mallory asset=USD: - / total=5 ",
    ];
    for (line, start) in lines(&report).iter().zip(starts) {
        assert!(line.starts_with(start), "{line}");
    }
    assert_eq!(audit(&place, &book, &sink, true).repaired, 5);
    assert_eq!(audit(&place, &book, &sink, false).differences, []);
    mirror::assert_paid(&place, 12);
}

pub fn an_audit_finds_nothing_while_writes_go_on(place: Place) {
    let (book, sink) = (Book::new(), place.sink(""));
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for round in 0..10 {
                book.pay(round * 12..round * 12 + 12);
                book.drain(&sink);
            }
        });
        until(&sink, || {
            assert_eq!(audit(&place, &book, &sink, true).differences, []);
            writer.is_finished()
        });
    });
    mirror::assert_paid(&place, 120);
}

pub fn queries_show_where_the_users_tables_have_drifted(place: Place) {
    rules::prepare(&place, &["ada", "bo"]);
    let queries = r#"
        audit.balances = "select person_id, 'USD', balance from person"
        audit.payments = "select bank, txn_no, person_id, amount from payment where :day = '2026-01-02'"
    "#;
    let (book, sink) = (Book::new(), place.sink(&format!("{queries}\n{}", rules::hasty())));
    let at = |mut payment: serde_json::Value, time: &str| {
        payment["at"] = time.into();
        payment
    };
    let today = |reference, account| at(payment(reference, account, "2"), "2026-01-01T16:00:00Z");
    book.apply(json!([
        today(1, "ada"),
        today(2, "ada"),
        today(3, "bo"),
        today(4, "cy"),
        at(payment(5, "bo", "8"), "2026-01-02T16:00:00Z"),
        at(payment(6, "bo", "1"), "2026-01-01T15:59:59Z"),
    ]));
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    let report = audit(&place, &book, &sink, false);
    assert_eq!((lines(&report), report.parked, report.rows), (vec![], 1, 7));

    place.sql("update person set balance = balance + 0.25 where person_id = 'bo'");
    place.sql("insert into person values ('dee', 3), ('eve', 0)");
    place.sql("delete from payment where txn_no in ('1', '6')");
    place.sql("update payment set amount = 20 where txn_no = '2'");
    place.sql("insert into payment values ('bank', '3', 'bo', 2), ('bank', '9', 'bo', 1)");
    let report = audit(&place, &book, &sink, false);
    let expected = [
        "balances account=bo asset=USD: total=11 / total=11.25",
        "balances account=dee asset=USD: - / total=3",
        "payments id=bank:2: account=ada amount=2 / account=ada amount=20",
        "payments id=bank:3: account=bo amount=2 / account=bo amount=2, and again account=bo amount=2",
        "payments id=bank:1: account=ada amount=2 / -",
        "payments id=bank:9: - / account=bo amount=1",
    ];
    assert_eq!(lines(&report), expected);
    assert_eq!(report.differences[0].drift.as_deref(), Some("total=0.25"));
}
