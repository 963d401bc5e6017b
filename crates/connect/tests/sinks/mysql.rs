//! MySQL and MariaDB: the shared suite, and what is their own.

use serde_json::json;
use tallyhold_connect::Phase;
use tallyhold_connect::mirror::POSTINGS;

use crate::book::{Book, payment};
use crate::place::until;
use crate::{Place, mirror};

fn place() -> Place {
    Place::on_server("TALLYHOLD_TEST_MYSQL")
}

suite!(place(), #[ignore = "needs MariaDB: cargo xtask test-sinks"], mirror, rules, server);

fn on_deposit(sql: &str) -> String {
    format!("retries = 1\n[[rules]]\non = 'deposit'\nsql = {sql:?}")
}

#[test]
#[ignore = "needs MariaDB: cargo xtask test-sinks"]
fn sums_are_exact_and_an_amount_is_not_rounded_to_fit() {
    let place = place();
    place.sql("create table person (id varchar(9) primary key, balance decimal(32, 1))");
    place.sql("insert into person values ('ada', 9007199254740993), ('bo', 0)");
    let rule = on_deposit("update person set balance = balance + :amount where id = :account");
    let (book, sink) = (Book::new(), place.sink(&rule));
    book.apply(json!([
        payment(1, "ada", "0.1"),
        payment(2, "bo", "0.25"),
        payment(3, "ada", "0.2")
    ]));
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    assert_eq!(place.query("select * from person"), ["ada|9007199254740993.3", "bo|0"]);
    let [case] = &sink.stuck()[..] else { panic!("{:?}", sink.stuck()) };
    assert!(case.error.contains("truncated for column 'balance'"), "{}", case.error);
}

#[test]
#[ignore = "needs MariaDB: cargo xtask test-sinks"]
fn a_row_that_is_matched_counts_as_touched_and_a_time_keeps_its_instant() {
    let place = place();
    place.sql("create table seen (at timestamp(6) null)");
    place.sql("insert into seen values (null)");
    let (book, sink) = (Book::new(), place.sink(&on_deposit("update seen set at = :at")));
    let _running = sink.start(&book.engine);
    for reference in 0..2 {
        let mut payment = payment(reference, "ada", "1");
        payment["at"] = "2001-09-09T01:46:40.000123Z".into();
        book.apply(payment);
    }
    book.drain(&sink);
    assert_eq!(sink.status().parked, 0);
    assert_eq!(place.query("select unix_timestamp(at) from seen"), ["1000000000.000123"]);
}

#[test]
#[ignore = "needs MariaDB: cargo xtask test-sinks"]
fn a_table_without_transactions_or_a_nameless_placeholder_stops_the_sink() {
    let (place, book) = (place(), Book::new());
    place.sql("create table paid (id text) engine = MyISAM");
    for (sql, expected) in [
        ("INSERT IGNORE INTO `paid` values (:id)", "paid is kept by MyISAM"),
        ("delete from paid where id = :id", "paid is kept by MyISAM"),
        ("select ?", "must have a name"),
    ] {
        let sink = place.sink(&on_deposit(sql));
        let _running = sink.start(&book.engine);
        until(&sink, || sink.status().phase == Phase::Stopped);
        assert!(sink.status().error.unwrap().contains(expected), "{:?}", sink.status());
    }
}

#[test]
#[ignore = "needs MariaDB: cargo xtask test-sinks"]
fn a_batch_is_cut_to_fit_the_limit_on_placeholders() {
    let (place, book) = (place(), Book::new());
    let count = (usize::from(u16::MAX) / POSTINGS.columns.len() / 2).next_multiple_of(12);
    book.pay(0..count);
    let sink = place.sink("");
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    assert_eq!(sink.status().outages, 0);
    mirror::assert_paid(&place, count);
}

#[test]
#[ignore = "needs MariaDB: cargo xtask test-sinks"]
fn a_batch_is_cut_to_fit_a_packet_and_a_row_too_long_for_one_becomes_a_case() {
    let (place, book) = (place(), Book::new());
    assert_eq!(place.query("select @@max_allowed_packet"), [(1 << 20).to_string()]);
    let metadata = json!({"note": "x".repeat(60_000)});
    let step = json!({"op": "deposit", "account": "bo", "asset": "USD", "amount": 1, "metadata": metadata});
    book.apply(json!({"op": "atomic", "id": "long", "steps": vec![step; 18]}));
    for reference in 0..20 {
        let mut payment = payment(reference, "ada", "1");
        payment["metadata"] = metadata.clone();
        book.apply(payment);
    }
    let sink = place.sink("retries = 1");
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    assert_eq!((place.rows(&POSTINGS).len(), sink.status().outages), (40, 0));
    assert!(sink.stuck()[0].error.contains("max_allowed_packet"), "{:?}", sink.stuck());
}

#[test]
#[ignore = "needs MariaDB: cargo xtask test-sinks"]
fn a_certificate_is_verified_as_ssl_mode_says() {
    let (place, book) = (place(), Book::new());
    let roots = std::env::var("TALLYHOLD_TEST_MYSQL_CERTIFICATE").unwrap();
    let with = |options: &str| Place::at(format!("{}?{options}", place.url));
    for (options, encrypted) in [
        ("ssl-mode=disabled", false),
        ("", true),
        ("ssl-mode=REQUIRED", true),
        (&format!("ssl-ca={roots}"), true),
    ] {
        let status = with(options).query("show session status like 'Ssl_version'");
        assert_eq!(status[0].contains("TLS"), encrypted, "{options}");
    }
    let sink = with("ssl-mode=verify_identity").sink("");
    let _running = sink.start(&book.engine);
    until(&sink, || sink.status().error.is_some_and(|error| error.contains("UnknownIssuer")));
}
