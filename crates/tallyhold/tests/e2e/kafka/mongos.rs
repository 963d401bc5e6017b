//! A Debezium source that writes straight to a history in MongoDB.

use serde_json::{Value, json};

use super::broker::Broker;
use super::suite::{VERSIONED, remake};
use super::{act, cases, read, replay, status};
use crate::harness::Server;
use crate::mongos::database;

const RULES: &str = r#"format = "debezium"
    [[sources.in.rules]]
    table = "txn"
    operation = { op = "record", id = "{id}", account = "6222", asset = "{asset}", amount = "{amount}", at = "{at}" }
    [[sources.in.rules]]
    table = "card"
    operation = { op = "update_account", account = "6222", customer = "{owner}" }
"#;

fn event(table: &str, op: &str, lsn: u32, row: Value) -> String {
    let source = json!({"connector": "postgresql", "table": table, "lsn": lsn});
    let (before, after) = if op == "d" { (row, Value::Null) } else { (Value::Null, row) };
    json!({"op": op, "source": source, "before": before, "after": after}).to_string()
}

fn txn(op: &str, lsn: u32, id: u32, asset: &str, amount: i32, month: u8) -> String {
    let at = format!("2025-{month:02}-02T03:04:05Z");
    // So long that a case has to keep its message in a file.
    let row =
        json!({"id": id, "asset": asset, "amount": amount, "at": at, "note": "x".repeat(9_000)});
    event("txn", op, lsn, row)
}

fn months(server: &Server) -> Vec<String> {
    let answer = server.get("/v1/customers/lee/history/totals?by=month").1;
    let show = |group: &Value| {
        let totals = group["totals"].as_object().unwrap().values();
        format!("{} {}", group["key"], Value::from_iter(totals.map(|it| it["in"].clone())))
            .replace('"', "")
    };
    answer["groups"].as_array().unwrap().iter().map(show).collect()
}

#[test]
#[ignore = "needs a sharded MongoDB: cargo xtask test-sinks"]
fn change_events_count_once_through_copies_replays_and_a_change_of_server() {
    let (broker, url) = (Broker::mock(), database());
    let config = broker.source() + RULES;
    let mut first = Server::of_history(&url, &config).funded(&[]);
    status(&first, "sources", |source| source["state"] == "running");
    let second = Server::of_history(&url, &config);
    let (insert, update) = (txn("c", 10, 1, "USD", 5, 1), txn("u", 20, 1, "USD", 7, 2));
    let owned = event("card", "c", 5, json!({"owner": "lee"}));
    broker.send(0, [owned, insert.clone(), update.clone(), update, insert]);
    broker.send(
        0,
        [txn("c", 30, 2, "USD", 9, 3), txn("c", 40, 3, "EUR", 4, 4), txn("c", 50, 4, "XXX", 1, 4)],
    );
    read(&first, 8);
    assert_eq!(months(&second), ["2025-02 [7.00]", "2025-03 [9.00]"]);
    assert_eq!(second.get("/v1/sources").1["sources"][0]["state"], "off");

    let open = cases(&second, "open");
    assert_eq!((open.len(), act(&second, &open[0], "retry").0), (2, 409));
    second.apply(json!({"op": "define_asset", "asset": "EUR", "scale": 2}));
    assert_eq!([act(&second, &open[0], "retry").0, act(&first, &open[1], "skip").0], [200, 200]);
    assert_eq!(act(&first, &open[0], "skip").1["code"], "case_resolved");

    first.stop();
    broker.send(0, [txn("d", 60, 2, "USD", 9, 3)]);
    assert_eq!(read(&second, 9)["messages"], 1);
    second.apply(json!({"op": "define_asset", "asset": "XXX", "scale": 2}));
    replay(&second, 9);
    assert_eq!(months(&second), ["2025-02 [7.00]", "2025-04 [4.00]"]);
    assert_eq!((cases(&second, "open").len(), cases(&second, "all").len()), (0, 2));
}

#[test]
#[ignore = "needs a sharded MongoDB: cargo xtask test-sinks"]
fn a_row_that_is_made_again_comes_back() {
    let broker = Broker::mock();
    remake(&broker, &Server::of_history(&database(), &(broker.source() + VERSIONED)).funded(&[]));
}
