//! History over HTTP. The queries themselves are tested in their own crate.

use std::io::Read;

use serde_json::{Value, json};

use crate::harness::{Running, funded, transfer};

/// `ada` also has `count` imported rows of 1.00 in January 2017, with long memos.
fn with_records(count: u32) -> Running {
    let server = funded();
    let record = |n: u32| {
        json!({"op": "record", "id": n.to_string(), "account": "ada", "asset": "USD", "amount": 1,
            "at": "2017-01-01T17:00:00Z", "memo": format!("房租 {n:0200}"), "metadata": {"n": n}})
    };
    server.admin().apply((0..count).map(record).collect());
    server
}

#[test]
fn an_acknowledged_row_shows_at_once_and_pages_follow() {
    let server = with_records(2);
    let mut client = server.admin();
    client.apply(json!([transfer("t", "30")]));
    let page = client.get("/v1/accounts/ada/history?limit=1").ok();
    let entry = json!({
        "id": "t", "op": "transfer", "sequence": 7, "at": page["entries"][0]["at"], "account": "ada",
        "asset": "USD", "amount": "-30.00", "balance": "70.00", "counterparty": "bo",
        "kind": null, "memo": null, "metadata": null, "source": "ledger",
    });
    assert_eq!(page["entries"], json!([entry]));
    assert_eq!(page["totals"], json!({"USD": {"in": "102.00", "out": "30.00", "count": 4}}));
    let next = page["next"].as_str().unwrap();
    let rest = client.get(&format!("/v1/accounts/ada/history?cursor={next}")).ok();
    assert_eq!((&rest["entries"][2]["id"], &rest["next"]), (&json!("0"), &Value::Null));

    let found = client.get("/v1/customers/c-ada/history?from=2017-01-02T00:00+08:00&meta.n=1").ok();
    assert_eq!(found["totals"]["USD"]["count"], 1);
    let days = client.get("/v1/accounts/ada/history/totals?by=day&tz=Asia/Shanghai").ok();
    assert_eq!(days["groups"][0]["key"], "2017-01-02");
    let then = client.get("/v1/accounts/ada/history/balance?at=2018-01-01").ok();
    assert_eq!(then["balances"]["USD"]["total"], "0.00");
}

#[test]
fn errors_name_their_cause_and_give_away_no_account() {
    let server = funded();
    let mut admin = server.admin();
    admin.get("/v1/accounts/nobody/history").error(404, "unknown_account");
    admin.get("/v1/customers/nobody/history/statement").error(404, "unknown_customer");
    for query in ["?limit=1001", "?cursor=x", "?acount=a", "/statement?as_of=99", "/totals?by=week"]
    {
        admin.get(&format!("/v1/accounts/ada/history{query}")).error(400, "invalid_parameter");
    }
    let token = server.token(json!({"name": "ada's", "role": "customer", "customer": "c-ada"}));
    let mut ada = server.client(&token);
    ada.get("/v1/customers/c-ada/history").ok();
    let refusals = ["bo", "nobody"]
        .map(|account| ada.get(&format!("/v1/accounts/{account}/history")).error(403, "forbidden"));
    assert_eq!(refusals[0], refusals[1]);
}

#[test]
fn long_scans_and_statements_are_answered_apart() {
    let server = with_records(1100);
    let found = server.admin().get("/v1/accounts/ada/history?q=01099").ok();
    assert_eq!(found["entries"][0]["id"], "1099");

    // More clients than there are turns leave without reading; none of them keeps its turn.
    let path = "/v1/accounts/ada/history/statement?source=ledger";
    (0..6).for_each(|_| server.admin().send("GET", path, ""));
    let (mut client, mut text) = (server.admin(), Vec::new());
    client.send_head("GET", "/v1/accounts/ada/history/statement", "Connection: close");
    let head = client.reply();
    assert_eq!(head.header("content-type"), Some("text/csv; charset=utf-8"));
    assert_eq!(head.header("transfer-encoding"), Some("chunked"));
    client.stream.read_to_end(&mut text).unwrap();
    assert!(String::from_utf8_lossy(&text).contains("closing,ada,USD,imported,,,1100.00"));
    assert!(text.ends_with(b"\r\n0\r\n\r\n"), "the last chunk says that the file is whole");
}
