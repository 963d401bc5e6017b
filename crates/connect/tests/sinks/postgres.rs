//! PostgreSQL: the shared suite, and what is its own.

use serde_json::json;

use crate::Place;
use crate::book::{Book, payment};
use crate::place::until;

fn place() -> Place {
    Place::on_server("TALLYHOLD_TEST_POSTGRES")
}

suite!(place(), #[ignore = "needs PostgreSQL: cargo xtask test-sinks"], mirror, rules, server);

#[test]
#[ignore = "needs PostgreSQL: cargo xtask test-sinks"]
fn an_integer_column_never_rounds_and_a_deferred_constraint_finds_its_operation() {
    let place = place();
    place.sql("create table person (id text primary key)");
    place.sql("insert into person values ('ada'), ('bo')");
    place.sql("create table paid (id text references person initially deferred, amount bigint)");
    let rules = "[[rules]]\non = 'deposit'\nsql = 'insert into paid values (:account, :amount)'";
    let (book, sink) = (Book::new(), place.sink(&format!("retries = 1\n{rules}")));
    book.apply(json!([payment(1, "cy", "1"), payment(2, "bo", "2.5"), payment(3, "ada", "3.00")]));
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    assert_eq!(place.query("select * from paid"), ["ada|3"]);
    let [nobody, fraction] = &sink.stuck()[..] else { panic!("{:?}", sink.stuck()) };
    assert!(nobody.error.contains("foreign key") && fraction.error.contains("\"2.5\""));
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask test-sinks"]
fn a_certificate_is_verified_as_sslmode_says() {
    let (place, book) = (place(), Book::new());
    let roots = std::env::var("TALLYHOLD_TEST_POSTGRES_CERTIFICATE").unwrap();
    let with = |options: &str| Place::at(format!("{}?{options}", place.url));
    let encrypted = "select ssl from pg_stat_ssl where pid = pg_backend_pid()";
    for (options, expected) in [
        ("sslmode=disable", "false"),
        ("", "true"),
        ("sslmode=require", "true"),
        (&format!("sslmode=verify-full&sslrootcert={roots}"), "true"),
    ] {
        assert_eq!(with(options).query(encrypted), [expected], "{options}");
    }
    let sink = with("sslmode=verify-full").sink("");
    let _running = sink.start(&book.engine);
    until(&sink, || sink.status().error.is_some_and(|error| error.contains("UnknownIssuer")));
}
