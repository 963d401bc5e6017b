//! Rules mode, and parking.

use model::Sequence;
use serde_json::json;
use tallyhold_connect::SyncState::{Manual, Pending, Synced, Syncing};
use tallyhold_connect::{Decision, PARKED, Phase, SinkError};

use crate::Place;
use crate::book::{Book, ODD_METADATA, payment, transfer};
use crate::place::until;

pub const RULES: &str = r#"
[[rules]]
on = "deposit"
sql = [
  "insert into payment (bank, txn_no, person_id, amount) values (:channel, :reference, :account, :amount)",
  "update person set balance = balance + :amount where person_id = :account",
]
[[rules]]
on = "transfer"
sql = [
  "update person set balance = balance + -:amount where person_id = :from",
  "update person set balance = balance + :amount where person_id = :to;",
]
"#;

/// [`RULES`], with tries that follow each other quickly.
pub fn hasty() -> String {
    format!("retries = 3\nretry_delay = '10ms'\n{RULES}")
}

/// The user's own tables. `payment` has no key, so that nothing but the cursor prevents a repeat.
pub fn prepare(place: &Place, people: &[&str]) {
    place.sql("create table person (person_id varchar(64) primary key, balance decimal(32, 2))");
    place.sql(
        "create table payment (bank varchar(64), txn_no varchar(64), person_id varchar(64), \
         amount decimal(32, 2))",
    );
    people.iter().for_each(|name| add_person(place, name));
}

fn add_person(place: &Place, name: &str) {
    place.sql(&format!("insert into person values ('{}', 0)", name.replace('\'', "''")));
}

pub fn balances(place: &Place) -> Vec<String> {
    place.query("select person_id, balance from person")
}

/// Checks the user's tables after [`Book::pay`] of `count` payments, a multiple of 12.
pub fn assert_paid(place: &Place, count: usize) {
    assert_eq!(
        balances(place),
        ["ada", "bo", "cy"].map(|name| format!("{name}|{}", count / 12 * 5))
    );
    assert_eq!(place.query("select count(*) from payment"), [count.to_string()]);
}

pub fn values_are_bound_and_never_spliced(place: Place) {
    let name = "o'brien'); -- :amount";
    prepare(&place, &[name, "ada"]);
    let (book, sink) = (Book::new(), place.sink(RULES));
    book.apply(json!([payment("$1 ?", name, "25"), transfer("t", name, "ada", "0.25")]));
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    assert_eq!(balances(&place), ["ada|0.25".into(), format!("{name}|24.75")]);
    assert_eq!(place.query("select * from payment"), [format!("bank|$1 ?|{name}|25")]);
}

pub fn odd_metadata_is_bound_without_loss(place: Place) {
    place.sql("create table seen (a text, b text, c text, d text, e text)");
    let sql = "insert into seen values (:meta.plain, :meta.half, :meta.nul, :meta.huge, :metadata)";
    let (book, sink) =
        (Book::new(), place.sink(&format!("[[rules]]\non = 'deposit'\nsql = '{sql}'")));
    book.pay_oddly();
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    let expected = format!(r#"x|"\udc00"|"a\u0000"|1e999|{ODD_METADATA}"#);
    assert_eq!(place.query("select * from seen"), [expected]);
}

/// Ada is not in the database. Bo's second payment waits behind her transfer to him.
fn stuck_on_ada(place: &Place) -> (Book, Sequence) {
    prepare(place, &["bo", "cy"]);
    let book = Book::new();
    book.apply(payment(1, "bo", "1"));
    let stuck = book.apply(payment(2, "ada", "25"));
    book.apply(json!([
        payment(3, "cy", "2"),
        transfer("t", "ada", "bo", "5"),
        payment(4, "bo", "4")
    ]));
    (book, stuck)
}

pub fn a_payment_to_nobody_commits_nothing_and_holds_up_nobody_else(place: Place) {
    let (book, stuck) = stuck_on_ada(&place);
    let sink = place.sink(&hasty());
    let running = sink.start(&book.engine);
    until(&sink, || sink.status().manual == 1);
    drop(running);

    // A new process learns all of it from the database.
    let sink = place.sink(&hasty());
    let _running = sink.start(&book.engine);
    book.apply(json!([payment(5, "cy", "8"), payment(6, "ada", "1")]));
    book.drain(&sink);
    let [case] = &sink.stuck()[..] else { panic!("{:?}", sink.stuck()) };
    assert_eq!((case.sequence, case.id.as_deref(), case.tries), (stuck, Some("bank:2"), 3));
    assert_eq!(case.error, "rule 1 (on deposit), statement 2 touched no row");
    assert_eq!(place.query("select txn_no from payment"), ["1", "3", "5"]);
    let states = ["bank:2", "t", "bank:4", "bank:5", "bank:6"].map(|id| book.state(&sink, id));
    assert_eq!(states, [Manual, Pending, Pending, Synced, Pending]);

    let retry = || place.block_on(sink.decide(stuck, Decision::Retry));
    assert!(matches!(retry(), Err(SinkError::StillFails { .. })));
    assert_eq!((sink.state_of(stuck).state, sink.state_of(stuck).tries), (Manual, 4));
    add_person(&place, "ada");
    retry().unwrap();
    retry().unwrap();
    until(&sink, || sink.status().parked == 0);
    assert_eq!(balances(&place), ["ada|21", "bo|10", "cy|10"]);
    assert_eq!(place.rows(&PARKED).len(), 0);
}

pub fn a_skipped_operation_frees_those_behind_it(place: Place) {
    let (book, stuck) = stuck_on_ada(&place);
    let sink = place.sink(&hasty());
    let _running = sink.start(&book.engine);
    until(&sink, || sink.status().manual == 1);
    let skip = |sequence| place.block_on(sink.decide(sequence, Decision::Skip("by hand".into())));
    assert!(matches!(skip(book.sequence()), Err(SinkError::NotManual(_))));
    skip(stuck).unwrap();

    // The transfer gets its own tries now, and fails for the same reason.
    until(&sink, || book.state(&sink, "t") == Manual);
    skip(sink.stuck()[0].sequence).unwrap();
    until(&sink, || sink.status().parked == 0);
    assert_eq!(balances(&place), ["bo|5", "cy|2"]);
    assert!(sink.state_of(stuck).skipped);
    assert_eq!(
        place.show(&PARKED, "id state error"),
        ["bank:2|skipped|by hand", "t|skipped|by hand"]
    );
}

pub fn a_rejection_that_passes_needs_no_person(place: Place) {
    let (book, stuck) = stuck_on_ada(&place);
    let sink = place.sink(&format!("retries = 100000\nretry_delay = '20ms'\n{RULES}"));
    let _running = sink.start(&book.engine);
    until(&sink, || sink.state_of(stuck).tries > 1);
    assert_eq!(sink.state_of(stuck).state, Syncing);
    add_person(&place, "ada");
    until(&sink, || sink.status().parked == 0);
    assert_eq!(balances(&place), ["ada|20", "bo|10", "cy|2"]);
}

pub fn too_many_parked_operations_pause_the_sink(place: Place) {
    prepare(&place, &["bo", "cy"]);
    let (book, sink) = (Book::new(), place.sink(&format!("parked_max = 3\n{}", hasty())));
    book.pay(0..24);
    let _running = sink.start(&book.engine);
    until(&sink, || sink.status().phase == Phase::Paused && sink.status().manual == 1);
    assert_eq!((sink.status().parked, sink.status().sequence), (3, Some(Sequence(12))));
    add_person(&place, "ada");
    place.block_on(sink.decide(Sequence(6), Decision::Retry)).unwrap();
    book.drain(&sink);
    assert_paid(&place, 24);
}

pub fn a_change_that_no_rule_covers_needs_a_person(place: Place) {
    prepare(&place, &["ada"]);
    let (book, sink) = (Book::new(), place.sink(RULES));
    let stuck = book.apply(json!([
        payment(1, "ada", "25"),
        {"op": "freeze", "id": "h", "account": "ada", "asset": "USD", "amount": "5"},
        {"op": "atomic", "id": "a", "steps": [
            {"op": "deposit", "account": "ada", "asset": "USD", "amount": "1"},
            {"op": "withdraw", "account": "ada", "asset": "USD", "amount": "10"},
        ]},
    ]));
    let running = sink.start(&book.engine);
    book.drain(&sink);
    assert_eq!(sink.stuck().len(), 1);
    assert!(sink.stuck()[0].error.contains("no rule covers this withdraw"));
    assert_eq!(balances(&place), ["ada|25"]);
    drop(running);

    let sink = place.sink(&format!("ignore = ['withdraw']\n{RULES}"));
    let _running = sink.start(&book.engine);
    place.block_on(sink.decide(stuck, Decision::Retry)).unwrap();
    assert_eq!(balances(&place), ["ada|26"]);
}

pub fn every_operation_binds_its_fields(place: Place) {
    place.sql(
        "create table log (op varchar(20), id varchar(64), one varchar(64), two varchar(64), \
         amount decimal(32, 2), more decimal(32, 2))",
    );
    let rule = |on, values, more| {
        format!(
            "[[rules]]\non = '{on}'\nsql = 'insert into log values (:op, :id, {values})'\n{more}\n"
        )
    };
    let rules = [
        rule("deposit", ":channel, :meta.order.no, :amount, :amount_minor", ""),
        rule("withdraw", ":account, :kind, :amount, :balance", "when = { kind = 'fee' }"),
        rule("freeze", ":account, :hold, :amount, :remaining", ""),
        rule("extend", ":account, :hold, :amount, :remaining", ""),
        rule("settle", ":from, :to, :amount, :released", ""),
        rule("unfreeze", ":account, :asset, :amount, :spent", ""),
        rule("expire", ":account, :hold, :amount, null", ""),
        rule("atomic", ":memo, null, null, null", ""),
        rule("reverse", ":of.op, :to, :amount, :of.amount", ""),
        "[[rules]]\non = 'freeze'\nallow_no_rows = true\nsql = 'delete from log where 1 = 0'"
            .into(),
    ];
    let (book, sink) = (Book::new(), place.sink(&rules.concat()));
    let freeze =
        |id| json!({"op": "freeze", "id": id, "account": "ada", "asset": "USD", "amount": 10});
    book.apply(json!([
        {"op": "deposit", "id": "a", "account": "ada", "asset": "USD", "amount": "99.5",
         "metadata": {"order": {"no": "N-1"}}},
        freeze("b"),
        {"op": "extend", "id": "c", "hold": "b", "amount": 2},
        {"op": "atomic", "id": "d", "memo": "fill", "kind": "fee", "steps": [
            {"op": "settle", "hold": "b", "to": "bo", "amount": 7, "final": true},
            {"op": "withdraw", "account": "bo", "asset": "USD", "amount": 0},
            {"op": "withdraw", "account": "bo", "asset": "USD", "amount": 1},
        ]},
        {"op": "reverse", "id": "e", "of": "d"},
        freeze("f"),
        {"op": "unfreeze", "id": "g", "hold": "f", "spent": 4},
        {"op": "freeze", "id": "h", "account": "ada", "asset": "USD", "amount": 3,
         "expires_at": "2020-01-01T00:00:00Z"},
    ]));
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    assert_eq!(sink.status().error, None);
    let expected = [
        "a|deposit|world|N-1|99.5|9950",
        "b|freeze|ada|b|10|10",
        "c|extend|ada|b|2|12",
        "d|atomic|fill|null|null|null",
        "d|settle|ada|bo|7|5",
        "d|withdraw|bo|fee|1|6",
        "e|reverse|settle|ada|7|7",
        "e|reverse|withdraw|bo|1|1",
        "f|freeze|ada|f|10|10",
        "g|unfreeze|ada|USD|6|4",
        "h|expire|ada|h|3|null",
        "h|freeze|ada|h|3|3",
    ];
    assert_eq!(place.query("select id, op, one, two, amount, more from log"), expected);
}

pub fn a_rule_that_the_database_cannot_read_stops_the_sink(place: Place) {
    prepare(&place, &["ada", "bo", "cy"]);
    place.sql("alter table payment rename to receipt");
    let (book, sink) = (Book::new(), place.sink(&hasty()));
    book.pay(0..12);
    let _running = sink.start(&book.engine);
    until(&sink, || sink.status().phase == Phase::Stopped);
    let error = sink.status().error.unwrap();
    assert!(error.starts_with("rule 1 (on deposit), statement 1: ") && error.contains("payment"));

    place.sql("alter table receipt rename to payment");
    book.drain(&sink);
    assert_paid(&place, 12);
}

pub fn loaded_and_earlier_operations_are_not_written(place: Place) {
    prepare(&place, &["ada"]);
    let book = Book::new();
    let start = book.apply(payment(1, "ada", "1"));
    let mut loaded = payment(2, "ada", "2");
    loaded["kind"] = model::LOAD_KIND.into();
    book.apply(json!([loaded, payment(3, "ada", "4")]));
    let sink = place.sink(&format!("start_after = {start}\n{RULES}"));
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    assert_eq!(balances(&place), ["ada|4"]);
}
