//! Cases in which other ledgers' histories have gone wrong, and the edges of this one's.

use std::time::Duration;

use engine::Engine;
use jiff::tz::TimeZone;
use model::{Action, Commands, Operation, Time};
use serde_json::{Value, json};
use tallyhold_history::{History, Query, Report, Subject};

use crate::books::{Books, column, deposit, record};

const NOON: &str = "2026-01-15T12:00:00Z";

fn minutes(count: i64) -> String {
    Time(count * 60_000_000).to_string()
}

#[test]
fn two_filters_together_lose_no_row() {
    let mut books = Books::new(256);
    books.apply((0..6000).map(|n| {
        let (counterparty, kind) = (["x", "y"][n % 2], ["k", "l", "m"][n % 3]);
        record(n, &minutes(n as i64), "1", json!({"counterparty": counterparty, "kind": kind}))
    }));
    books.flush();
    let mut ids: Vec<_> = (0..6000).step_by(6).map(|n| n.to_string()).collect();
    for order in ["asc", "desc"] {
        for limit in [7, 333, 1000] {
            let entries = books.entries(&format!(
                "ada?counterparty=x&kind=k&order={order}&limit={limit}&totals=false"
            ));
            assert_eq!(column(&entries, "id"), ids);
        }
        ids.reverse();
    }
    assert_eq!(books.page("ada?counterparty=x&kind=k")["totals"]["USD"]["count"], 1000);
}

#[test]
fn times_are_compared_as_instants_and_dates_as_days_in_the_zone() {
    let mut books = Books::new(16);
    books.apply([record("r", "2026-01-01T17:00:00Z", "1", json!({}))]);
    for (parameters, count) in [
        ("from=2026-01-02T00:00+08:00", 1),
        ("from=2026-01-02T00:00 08:00", 1),
        ("from=2026-01-01T17:00Z", 1),
        ("to=2026-01-01T17:00Z", 0),
        ("from=2026-01-01&to=2026-01-01", 1),
        ("from=2026-01-02", 0),
        ("from=2026-01-02&to=2026-01-02&tz=Asia/Shanghai", 1),
        ("to=2026-01-01&tz= 08:00", 0),
        ("from=0001-01-01&to=9999-12-31&tz=Pacific/Honolulu", 1),
    ] {
        assert_eq!(books.entries(&format!("ada?{parameters}")).len(), count, "{parameters}");
    }
}

#[test]
fn rows_of_one_time_come_once_each() {
    let mut books = Books::new(16);
    for hundred in 0..5 {
        books.apply((0..100).map(|n| record(hundred * 100 + n, NOON, "1", json!({}))));
        books.flush();
    }
    let ids: Vec<_> = (0..500).rev().map(|n| n.to_string()).collect();
    assert_eq!(column(&books.entries("ada?limit=7"), "id"), ids);
}

#[test]
fn a_late_row_takes_its_place_and_as_of_leaves_it_out() {
    let mut books = Books::new(16);
    books.apply([
        record("a", "2016-05-01T00:00:00Z", "1", json!({})),
        record("c", NOON, "2", json!({})),
    ]);
    books.flush();
    let closed = books.page("ada");
    books.apply([record("b", "2017-05-01T00:00:00Z", "-4", json!({}))]);
    assert_eq!(column(&books.entries("ada?"), "id"), ["c", "b", "a"]);
    let year = books.page("ada?from=2017-01-01&to=2017-12-31");
    assert_eq!(year["totals"], json!({"USD": {"in": "0.00", "out": "4.00", "count": 1}}));
    books.apply([record("a", NOON, "9", json!({"revision": 1}))]);
    assert_eq!(books.page(&format!("ada?as_of={}", closed["as_of"])), closed);
}

#[test]
fn both_legs_of_a_core_transfer_may_carry_one_id() {
    let mut books = Books::new(16);
    books.apply([
        record("t", NOON, "-5", json!({})),
        record("t", NOON, "5", json!({"account": "bo"})),
    ]);
    assert_eq!(column(&books.entries("ada?"), "amount"), ["-5.00"]);
    assert_eq!(column(&books.entries("bo?"), "amount"), ["5.00"]);
    assert_eq!(column(&books.entries("@lee?"), "account"), ["bo", "ada"]);
}

#[test]
fn freezes_and_releases_show_on_request_and_are_neither_in_nor_out() {
    let mut books = Books::new(16);
    books.apply([
        deposit("d", NOON, "100", json!({})),
        json!({"op": "freeze", "id": "h", "account": "ada", "asset": "USD", "amount": 60, "ttl_seconds": 1}),
        json!({"op": "settle", "id": "s", "hold": "h", "to": "bo", "amount": 25}),
    ]);
    books.now = books.now.after(Duration::from_secs(2));
    books.apply([]);
    assert_eq!(column(&books.entries("ada?order=asc"), "op"), ["deposit", "settle"]);
    let entries = books.entries("ada?order=asc&holds=true");
    assert_eq!(column(&entries, "op"), ["deposit", "freeze", "settle", "expire"]);
    assert_eq!(column(&entries, "amount"), ["100.00", "-60.00", "-25.00", "35.00"]);
    assert_eq!(column(&entries, "balance"), ["100.00", "100.00", "75.00", "75.00"]);
    let totals = json!({"USD": {"in": "100.00", "out": "25.00", "count": 4}});
    assert_eq!(books.page("ada?holds=true")["totals"], totals);
}

#[test]
fn totals_may_pass_128_bits() {
    // The longest runs that there are, and short ones whose sums would not fit one span.
    for run_rows in [16_384, 1024] {
        let mut books = Books::new(run_rows);
        let largest = format!("{}.99", "9".repeat(32));
        books.apply((0..20_000).map(|n| record(n, NOON, &largest, json!({}))));
        if run_rows == 1024 {
            books.flush();
        }
        let sum = format!("1{}800.00", "9".repeat(33));
        assert_eq!(books.groups("ada")["totals"]["USD"]["in"], sum);
        assert_eq!(books.groups("ada?min=1")["totals"]["USD"]["in"], sum);
    }
}

#[test]
fn metadata_is_matched_by_value_and_shown_as_it_came() {
    let mut books = Books::new(16);
    let metadata = json!({"n": 1.5, "code": "007", "q\"": "a\"b", "ok": true, "card": {"last": "42"}, "a.b": ""});
    books.apply([record("r", NOON, "1", json!({"metadata": metadata, "memo": "ΟΔΟΣΤ 房租"}))]);
    for found in [
        "meta.n=1.50",
        "meta.code=007",
        "meta.q\"=a\"b",
        "meta.ok=true&meta.card.last=42",
        "meta.a.b=",
        "q=ΟΔΟΣ",
        "q=房租",
    ] {
        assert_eq!(
            books.page(&format!("ada?{found}"))["entries"][0]["metadata"],
            metadata,
            "{found}"
        );
    }
    for missed in ["meta.code=7", "meta.ok=true&meta.n=2", "meta.none=", "meta.n.x=1", "kind=never"]
    {
        assert_eq!(books.entries(&format!("ada?{missed}")), [Value::Null; 0], "{missed}");
    }
}

#[test]
fn a_day_is_whole_where_clocks_went_back_across_midnight() {
    let mut books = Books::new(16);
    // At 00:01 on 7 November 2010, St John's went back to 23:01 on the 6th.
    let times = [
        "2010-11-07T02:29:00Z",
        "2010-11-07T02:45:00Z",
        "0001-01-01T00:00:00Z",
        "9999-12-29T23:00:00Z",
    ];
    books.apply(times.map(|at| record(at, at, "1", json!({}))));
    let groups = books.groups("ada?by=day&tz=America/St_Johns");
    let days = column(groups["groups"].as_array().unwrap(), "key");
    assert_eq!(days, ["0000-12-31", "2010-11-06", "2010-11-07", "9999-12-29"]);
    assert_eq!(books.entries("ada?from=2010-11-07&to=2010-11-07&tz=America/St_Johns").len(), 1);
    assert_eq!(books.groups("ada?by=month")["groups"][2]["key"], "9999-12");
}

#[test]
fn a_page_with_its_totals_leaves_most_runs_unopened() {
    let mut books = Books::new(16);
    books.apply((0..1600).map(|n| record(n, &minutes(n), "1", json!({}))));
    books.flush();
    let reads = |call: &str| {
        let before = books.shelves.calls();
        let page = books.page(call);
        (books.shelves.calls() - before, page)
    };
    let (first, page) = reads("ada?limit=800");
    let (later, _) = reads(&format!("ada?limit=5&cursor={}", page["next"].as_str().unwrap()));
    let (scanned, _) = reads("ada?limit=5&min=1");
    assert!(first < 75 && later < 6 && scanned >= 100, "{first}, {later} and {scanned} reads");
    let (whole, page) = reads("ada?limit=5");
    assert!(whole < 6 && page["totals"]["USD"]["count"] == 1600, "{whole} reads for {page}");
    assert!(!books.ask(Report::Entries, "ada").unwrap().is_heavy());
    assert!(books.ask(Report::Entries, "ada?q=rent").unwrap().is_heavy());
}

#[test]
fn a_running_engine_shows_a_row_once_it_is_acknowledged() {
    let folder = tempfile::tempdir().unwrap();
    let engine = Engine::open(folder.path(), Default::default()).unwrap();
    let (account, asset, mut commands) = ("world", "USD", Commands::new());
    commands.push(&Operation::new("", Action::DefineAsset { asset, scale: 2 })).unwrap();
    let deposit = Action::Deposit { account, asset, amount: 5.into(), channel: None };
    commands.push(&Operation::new("d", deposit)).unwrap();
    engine.submit(&"test".into(), commands).unwrap();
    let query = Query::parse(Report::Entries, Subject::Account(account.into()), [], &TimeZone::UTC);
    let page = History::of(&engine, query.unwrap()).unwrap().page().unwrap();
    assert_eq!(json!(page.totals), json!({"USD": {"in": "5.00", "out": "5.00", "count": 2}}));
}
