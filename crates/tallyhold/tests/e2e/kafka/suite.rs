//! What must hold on any broker.

use kafka::rdkafka::producer::BaseRecord;
use serde_json::{Value, json};

use super::broker::{Broker, PARTITIONS};
use super::{act, cases, configure, deposit, published, read, replay, start, status};
use crate::harness::Server;

macro_rules! on_each_broker {
    ($($test:ident,)*) => {
        mod mock {
            $(#[test]
            fn $test() {
                super::$test(&super::Broker::mock());
            })*
        }

        mod real_broker {
            $(#[test]
            #[ignore = "needs the broker that TALLYHOLD_KAFKA names"]
            fn $test() {
                super::$test(&super::Broker::real());
            })*
        }
    };
}

on_each_broker! {
    crashes_and_a_replay_book_each_message_once,
    a_refused_fill_is_retried_and_then_replayed,
    what_cannot_be_read_is_a_case_and_holds_up_nothing,
    a_skipped_message_is_not_booked_by_a_replay,
    every_compression_is_read,
    change_events_become_history_and_details,
    a_replay_brings_no_old_details_back,
    older_details_that_come_later_give_way,
    a_row_that_is_made_again_comes_back,
    every_change_is_published_in_order_through_crashes,
    a_restored_ledger_publishes_nothing,
    a_restore_is_noticed_behind_copies_of_older_changes,
    a_sink_keeps_its_place_through_a_restart_and_a_restore,
}

fn crashes_and_a_replay_book_each_message_once(broker: &Broker) {
    // They have no ids, and are all alike.
    let send = |partition| broker.send(partition, vec![deposit("ada", 1); 1000]);
    let mut server = start(&broker.source());
    for partition in 0..PARTITIONS {
        send(partition);
        status(&server, "sources", |source| source["messages"] != 0);
        server.restart();
    }
    read(&server, 3000);
    assert_eq!(server.usd("ada"), "3000.00 3000.00 0.00");
    broker.committed(3000);
    replay(&server, 3000);
    send(0);
    let source = read(&server, 4000);
    assert_eq!((&source["lag"], &source["cases"]), (&json!(0), &json!(0)));
    assert_eq!(server.usd("ada"), "4000.00 4000.00 0.00");
    assert_eq!(server.metric(r#"source_state{source="in",state="running"}"#), 1.0);
    let lag = format!(r#"source_lag_messages{{source="in",topic="{}"}}"#, broker.topic);
    assert_eq!(server.metric(&lag), 0.0);

    // After a clean stop nothing is read twice.
    server.stop();
    server.restart();
    broker.send(1, [deposit("ada", 1)]);
    assert_eq!(read(&server, 4001)["messages"], 1);
    assert_eq!(cases(&server, "all"), [] as [Value; 0]);
}

fn a_refused_fill_is_retried_and_then_replayed(broker: &Broker) {
    let rule = "[[sources.in.rules]]\noperation = { op = 'settle', id = 'fill-{n}', hold = '{order}', \
                to = '{seller}', amount = '{price * quantity}' }";
    let mut server = start(&(broker.source() + rule)).funded(&[("cy", 100)]);
    server.apply(json!({"op": "freeze", "id": "o", "account": "cy", "asset": "USD", "amount": 60}));
    let fill =
        |n, seller| json!({"n": n, "order": "o", "seller": seller, "price": "2.50", "quantity": 4});
    broker.send(1, [fill(1, "di"), fill(2, "bo")].map(|it| it.to_string()));
    read(&server, 2);
    assert_eq!(server.usd("bo"), "10.00 10.00 0.00");
    server.restart();

    let [case] = &cases(&server, "all")[..] else { panic!() };
    let detail = &case["detail"];
    assert_eq!((&case["kind"], &case["accounts"]), (&json!("source"), &json!(["di"])));
    assert_eq!((&detail["topic"], &detail["partition"]), (&json!(broker.topic), &json!(1)));
    assert_eq!((&detail["offset"], &detail["ids"]), (&json!(0), &json!(["fill-1"])));
    assert_eq!(detail["payload"], fill(1, "di").to_string());
    assert_eq!(detail["problems"][0]["code"], "unknown_account");
    assert_eq!(act(&server, case, "retry").1["code"], "action_failed");
    server.apply(json!({"op": "open_account", "account": "di"}));
    assert_eq!(act(&server, case, "retry").0, 200);

    read(&server, 2);
    replay(&server, 2);
    // Under another name, it knows neither its offsets nor its cases.
    configure(&mut server, &(broker.source() + rule).replace("sources.in", "sources.new"));
    read(&server, 2);
    assert_eq!([server.usd("di"), server.usd("cy")], ["10.00 10.00 0.00", "80.00 40.00 40.00"]);
    assert_eq!((cases(&server, "all").len(), cases(&server, "open").len()), (1, 0));
}

fn what_cannot_be_read_is_a_case_and_holds_up_nothing(broker: &Broker) {
    let mut server = start(&broker.source());
    let large = json!({"who": "bo", "sum": 7, "notes": "x".repeat(100_000)}).to_string();
    let half = format!("[{}, {}]", deposit("ada", 2), deposit("ada", 0));
    broker.send(0, [&b"\xff\xfe"[..], b"{\"op\":", large.as_bytes(), half.as_bytes()]);
    broker.send_record(BaseRecord::to(&broker.topic).partition(0).key("a tombstone"));
    broker.send(0, [deposit("ada", 3)]);
    assert_eq!(read(&server, 6)["cases"], 4);
    let listing = server.cli(&["sources"]);
    assert!(listing.success().split_whitespace().skip(6).eq(["in", "running", "0", "6", "4"]));
    assert_eq!(server.usd("ada"), "5.00 5.00 0.00");
    let all = cases(&server, "open");
    let codes: Vec<_> = all.iter().map(|case| &case["detail"]["problems"][0]["code"]).collect();
    assert_eq!(codes, ["invalid_json", "invalid_json", "unknown_field", "invalid_amount"]);
    assert_eq!(all[0]["detail"]["payload"], json!({"base64": "//4="}));
    assert_eq!(all[2]["detail"]["payload"]["file"]["bytes"], large.len());

    // The half that was booked is not booked again.
    assert_eq!(act(&server, &all[3], "retry").0, 409);
    let rule = "[[sources.in.rules]]\n\
                operation = { op = 'deposit', account = '{who}', asset = 'USD', amount = '{sum}' }";
    configure(&mut server, &(broker.source() + rule));
    assert_eq!(act(&server, &all[2], "retry").0, 200);
    assert_eq!([server.usd("ada"), server.usd("bo")], ["5.00 5.00 0.00", "7.00 7.00 0.00"]);
}

fn a_skipped_message_is_not_booked_by_a_replay(broker: &Broker) {
    let server = start(&broker.source());
    // The ledger does not remember a refused deposit.
    broker.send(2, [deposit("cy", 5)]);
    read(&server, 1);
    assert_eq!(act(&server, &cases(&server, "open")[0], "skip").0, 200);
    server.apply(json!({"op": "open_account", "account": "cy"}));
    replay(&server, 1);
    assert_eq!(server.usd("cy"), "0.00 0.00 0.00");
    let ahead = server.post("/v1/sources/in/replay", &json!({"offset": 1}));
    assert_eq!((ahead.0, &ahead.1["code"]), (409, &json!("nothing_to_replay")));
    assert_eq!(server.post("/v1/sources/other/replay", &json!({})).0, 404);
}

fn every_compression_is_read(broker: &Broker) {
    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        broker.send_compressed(codec, &(deposit("ada", 1) + &" ".repeat(1000)));
    }
    let server = start(&broker.source());
    read(&server, 4);
    assert_eq!(server.usd("ada"), "4.00 4.00 0.00");
}

fn change_events_become_history_and_details(broker: &Broker) {
    let rules = r#"format = "debezium"
        [[sources.in.rules]]
        table = "txn"
        operation = { op = "record", id = "{id}", account = "{account}", asset = "USD", amount = "{amount}", at = "{at}" }
        [[sources.in.rules]]
        table = "person"
        operation = { op = "update_customer", customer = "{id}", metadata = { name = "{name}" } }
    "#;
    let event = |table: &str, op: &str, lsn: u32, after: Value| {
        let source = json!({"connector": "postgresql", "table": table, "lsn": lsn});
        json!({"op": op, "source": source, "before": null, "after": after}).to_string()
    };
    let mut server = start(&(broker.source() + rules));
    let row = json!({"id": 1, "account": "6222", "amount": "/4U=", "at": "2026-01-02T03:04:05Z"});
    let named = event("person", "u", 30, json!({"id": 7, "name": "Ada"}));
    broker.send(0, [event("txn", "c", 10, row), event("person", "c", 20, json!({"id": 7})), named]);
    read(&server, 3);
    let open = cases(&server, "open");
    assert!(open[0]["summary"].as_str().unwrap().contains("decimal(SCALE)"), "{open:?}");

    let mended = rules.replace("\"txn\"", "\"txn\"\ntypes.amount = 'decimal(2)'");
    configure(&mut server, &(broker.source() + &mended.replace("{name}", "{name?}")));
    assert_eq!([0, 1].map(|index| act(&server, &open[index], "retry").0), [200, 200]);
    assert_eq!(server.get("/v1/accounts/6222/history").1["entries"][0]["amount"], "-1.23");
    // The insert was retried after its update.
    assert_eq!(server.get("/v1/customers/7").1["metadata"]["name"], "Ada");
}

fn a_replay_brings_no_old_details_back(broker: &Broker) {
    let source = broker.source() + "format = 'debezium'\n";
    let ignore = "[[sources.in.rules]]\nwhen = { name = 'Draft' }\nignore = true\n";
    let follow = "[[sources.in.rules]]\n\
                  operation = { op = 'update_customer', customer = '{id}', metadata = '{$all}' }";
    let event = |op: &str, lsn: u32, id: u32, name: &str| {
        let source = json!({"connector": "postgresql", "table": "person", "lsn": lsn});
        json!({"op": op, "source": source, "after": {"id": id, "name": name}}).to_string()
    };
    let mut server = start(&format!("{source}{ignore}{follow}"));
    broker.send(0, [event("c", 10, 7, "Draft"), event("u", 20, 7, "Ada")]);
    broker.send(0, [event("c", 30, 8, "Draft")]);
    broker.committed(3);

    configure(&mut server, &format!("{source}{follow}"));
    replay(&server, 3);
    assert_eq!(server.get("/v1/customers/7").1["metadata"]["name"], "Ada");
    assert_eq!(server.get("/v1/customers/8").1["metadata"]["name"], "Draft");
}

fn older_details_that_come_later_give_way(broker: &Broker) {
    let rule = "format = 'debezium'\n[[sources.in.rules]]\n\
                operation = { op = 'update_account', account = '{id}', customer = '{owner}' }";
    let event = |op: &str, lsn: u32, owner: &str| {
        let source = json!({"connector": "postgresql", "table": "card", "lsn": lsn});
        json!({"op": op, "source": source, "after": {"id": "ada", "owner": owner}}).to_string()
    };
    broker.send(0, [event("u", 50, "new"), event("c", 10, "same batch")]);
    let mut server = start(&(broker.source() + rule));
    broker.committed(2);
    broker.send(1, [event("u", 40, "other partition")]);
    broker.committed(3);
    server.restart();
    broker.send(0, [event("u", 30, "after a restart"), event("r", 90, "snapshot")]);
    assert_eq!(read(&server, 5)["cases"], 0);
    assert_eq!(server.get("/v1/accounts/ada").1["customer"], "new");
}

pub const VERSIONED: &str = "format = 'debezium'\n[[sources.in.rules]]\nrevision = 'version'\n\
    operation = { op = 'record', id = '1', account = '6222', asset = 'USD', amount = '{sum}', at = '{at}' }";

/// Deletes a row and makes it again, for a source with the rules [`VERSIONED`].
pub fn remake(broker: &Broker, server: &Server) {
    let events = [("c", 1), ("u", 2), ("d", 2), ("c", 1)].into_iter().zip(1..).map(
        |((op, version), lsn)| {
            let source = json!({"connector": "postgresql", "table": "txn", "lsn": lsn, "ts_ms": 5});
            let row = json!({"version": version, "sum": lsn, "at": "2026-01-02T03:04:05Z"});
            json!({"op": op, "source": source, "before": row, "after": row}).to_string()
        },
    );
    let amounts = || {
        let entries = server.get("/v1/accounts/6222/history").1["entries"].take();
        Vec::from_iter(entries.as_array().unwrap().iter().map(|entry| entry["amount"].clone()))
    };
    for (count, event) in (1..).zip(events) {
        broker.send(0, [event]);
        read(server, count);
    }
    assert_eq!(amounts(), ["4.00"]);
    replay(server, 4);
    assert_eq!(amounts(), ["4.00"]);
    assert_eq!(cases(server, "all"), [] as [Value; 0]);
}

fn a_row_that_is_made_again_comes_back(broker: &Broker) {
    remake(broker, &start(&(broker.source() + VERSIONED)));
}

pub fn pay(server: &Server, round: u32, count: u32) {
    let one = |n| json!({"op": "deposit", "id": format!("{round}-{n}"), "account": "ada", "asset": "USD", "amount": 1});
    assert_eq!(server.post("/v1/operations", &(0..count).map(one).collect()).0, 200);
}

fn every_change_is_published_in_order_through_crashes(broker: &Broker) {
    let mut server = start(&broker.sink());
    for round in 0..3 {
        pay(&server, round, 300);
        if round > 0 {
            published(&server);
        }
        server.restart();
    }
    server.apply(json!({"op": "freeze", "id": "h", "account": "ada", "asset": "USD", "amount": 9}));
    server.apply(json!({"op": "atomic", "id": "a", "steps": [
        {"op": "settle", "hold": "h", "to": "bo", "amount": 2},
        {"op": "settle", "hold": "h", "to": "bo", "amount": 3, "final": true},
    ]}));
    let sink = published(&server);
    assert_eq!((&sink["database"], &sink["mode"]), (&json!("Kafka"), &json!("stream")));
    assert_eq!(server.metric(r#"sink_lag_events{sink="out"}"#), 0.0);
    let operation = server.get("/v1/operations/a").1;
    assert_eq!(operation["sync"]["out"]["state"], "synced");

    let mut last = broker.check_versions("ada", 902);
    assert_eq!(last["sequence"].take(), operation["result"]["sequence"]);
    assert!(last["booked_at"].take().as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    let expected = json!({
        "sequence": null, "account": "ada", "asset": "USD", "version": 902,
        "total": "895.00", "available": "895.00", "frozen": "0.00",
        "total_change": "-5.00", "frozen_change": "-9.00", "op": "atomic", "id": "a", "booked_at": null,
    });
    assert_eq!(last, expected);
    assert_eq!(broker.check_versions("bo", 1)["total_change"], "5.00");

    // Kafka's own tests give murmur2 of these keys as -973932308, -790332482 and 479470107.
    let server = server.funded(&[("21", 1), ("foobar", 1), ("abc", 1)]);
    published(&server);
    let messages = broker.messages();
    for (key, hash) in [("21", -973932308), ("foobar", -790332482), ("abc", 479470107)] {
        assert_eq!(messages[key][0].0, (hash & i32::MAX) % PARTITIONS);
    }
}

/// Puts the backup `copy` in the place of the server's data.
fn restore(server: &mut Server) {
    server.kill();
    std::fs::remove_dir_all(server.data()).unwrap();
    std::fs::rename(server.folder.path().join("copy"), server.data()).unwrap();
    std::fs::write(server.data().join("admin.token"), &server.token).unwrap();
    server.restart();
    server.cli(&["resume"]).success();
}

/// Waits until the sink has written a bookmark that covers the operation `id`, the ledger's last.
pub fn bookmarked(server: &Server, id: &str) {
    let last = server.get(&format!("/v1/operations/{id}")).1["result"]["sequence"].as_u64();
    status(server, "sinks", |sink| sink["sequence"].as_u64() > last);
}

fn a_sink_keeps_its_place_through_a_restart_and_a_restore(broker: &Broker) {
    let mut server = start("");
    pay(&server, 0, 5);
    configure(&mut server, &broker.sink());
    bookmarked(&server, "0-4");
    server.cli(&["backup", "copy"]).success();
    server.restart();
    published(&server);
    restore(&mut server);
    pay(&server, 1, 3);
    published(&server);
    broker.check_versions("ada", 8);
    assert_eq!(broker.messages()["ada"].len(), 8, "nothing is sent again");

    // Under another name it has no place, and its copies are the same as the originals.
    configure(&mut server, &broker.sink().replace("sinks.out", "sinks.new"));
    published(&server);
    broker.check_versions("ada", 8);
    assert_eq!(broker.messages()["ada"].len(), 16);
}

fn a_restore_is_noticed_behind_copies_of_older_changes(broker: &Broker) {
    let mut server = start("");
    pay(&server, 0, 1);
    configure(&mut server, &broker.sink());
    bookmarked(&server, "0-0");
    server.cli(&["backup", "copy"]).success();
    let oldest = broker.records();
    pay(&server, 1, 5);
    published(&server);
    server.kill();
    // As a sink leaves them that is killed while it sends changes again.
    for (key, partition, value) in &oldest {
        broker.send_record(
            BaseRecord::to(&broker.topic).partition(*partition).key(&**key).payload(&**value),
        );
    }
    restore(&mut server);
    status(&server, "sinks", |sink| sink["state"] == "stopped");
}

fn a_restored_ledger_publishes_nothing(broker: &Broker) {
    let mut server = start(&broker.sink());
    server.cli(&["backup", "copy"]).success();
    pay(&server, 0, 5);
    published(&server);
    restore(&mut server);
    let stops = |server: &Server, why: &str| {
        let says = |sink: &Value| sink["error"].as_str().is_some_and(|error| error.contains(why));
        assert_eq!(status(server, "sinks", says)["state"], "stopped");
    };
    stops(&server, "the topic is ahead of the ledger");
    pay(&server, 1, 8);
    stops(&server, "the topic has diverged from the ledger");
    stops(&start(&broker.sink()), "or the topic belongs to another ledger");
    broker.check_versions("ada", 5);
}
