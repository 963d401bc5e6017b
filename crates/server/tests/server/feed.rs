//! Following the feed.

use serde_json::{Value, json};

use crate::harness::{freeze, funded, transfer, with};

#[test]
fn an_event_carries_the_balances_that_it_left() {
    let server = funded();
    let mut client = server.admin();
    let step = |from, to, amount| json!({"op": "transfer", "from": from, "to": to, "asset": "USD", "amount": amount});
    client.apply(json!([{"op": "atomic", "id": "a", "steps": [step("ada", "bo", 30), step("bo", "ada", 5)]}]));
    let page = client.get("/v1/feed?after=4").ok();
    let event = &page["events"][0];
    assert_eq!([&event["op"], &event["id"], &event["sender"]], ["atomic", "a", "admin"]);
    assert_eq!(
        event["movements"][1],
        json!({"effect": "pay", "asset": "USD", "amount": "5.00", "from": "bo", "to": "ada", "hold": null})
    );
    let left = |account, total, version| {
        json!({"account": account, "asset": "USD", "total": total, "available": total,
            "frozen": "0.00", "version": version})
    };
    assert_eq!(event["balances"], json!([left("ada", "75.00", 2), left("bo", "25.00", 1)]));
}

#[test]
fn refusals_and_tokens_are_passed_over() {
    let server = funded();
    let mut client = server.admin();
    client.submit(transfer("refused", "1000")).json(409);
    server.token(json!({"name": "reader", "role": "read"}));
    assert_eq!(client.get("/v1/feed?after=4").ok(), json!({"events": [], "next": 6, "head": 6}));

    client.apply(json!([transfer("t", "1")]));
    let (mut after, mut seen) = (json!(0), Vec::new());
    while after != 7 {
        let page = client.get(&format!("/v1/feed?limit=2&after={after}")).ok();
        seen.extend(page["events"].as_array().unwrap().iter().map(|it| it["sequence"].clone()));
        after = page["next"].clone();
    }
    assert_eq!(Value::from(seen), json!([1, 2, 3, 4, 7]));
}

#[test]
fn a_wait_ends_with_the_next_event_and_not_with_a_refusal() {
    let server = funded();
    let (mut reader, mut writer) = (server.admin(), server.admin());
    reader.send("GET", "/v1/feed?after=4&wait=300", "");
    writer.submit(transfer("refused", "1000")).json(409);
    writer.apply(json!([transfer("t", "1")]));
    assert_eq!(reader.reply().ok()["events"][0]["id"], "t");
    assert_eq!(
        reader.get("/v1/feed?after=99&wait=0.05").ok(),
        json!({"events": [], "next": 99, "head": 6})
    );
}

#[test]
fn an_expiry_on_an_idle_server_is_an_event() {
    let server = funded();
    let mut client = server.admin();
    client.apply(json!([with(freeze("h", "ada", "40"), "ttl_seconds", 1)]));
    let page = client.get("/v1/feed?after=5&wait=300").ok();
    let event = &page["events"][0];
    assert_eq!([&event["op"], &event["id"]], ["expire", "h"]);
    assert_eq!(event["movements"][0]["hold"]["state"], "expired");
    assert_eq!(event["balances"][0]["frozen"], "0.00");
}
