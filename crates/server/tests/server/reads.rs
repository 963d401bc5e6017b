//! Accounts, customers, balances and holds, and the errors that all routes share.

use serde_json::{Value, json};

use crate::harness::{freeze, funded, transfer, with};

#[test]
fn an_account_shows_its_balances_at_the_assets_scale() {
    let server = funded();
    let mut client = server.admin();
    client.apply(json!([
        freeze("h", "ada", "30.5"),
        {"op": "update_account", "id": "u", "account": "ada", "metadata": {"tier": 1}},
        {"op": "update_customer", "id": "v", "customer": "c-ada", "metadata": {"name": "Ada"}},
    ]));
    let usd = json!({"total": "100.00", "available": "69.50", "frozen": "30.50",
        "overdraft": "0.00", "version": 2});
    assert_eq!(
        client.get("/v1/accounts/ada").ok(),
        json!({"account": "ada", "status": "open", "channel": false, "open_on_deposit": false,
            "customer": "c-ada", "metadata": {"tier": 1}, "balances": {"USD": usd}})
    );
    assert_eq!(
        client.get("/v1/customers/c-ada").ok(),
        json!({"customer": "c-ada", "metadata": {"name": "Ada"}, "accounts": ["ada"]})
    );
    client.get("/v1/accounts/nobody").error(404, "unknown_account");
    client.get("/v1/customers/nobody").error(404, "unknown_customer");
}

#[test]
fn any_name_can_stand_in_a_path() {
    let server = funded();
    let mut client = server.admin();
    let names = [
        ("a/b c", "a%2Fb%20c"),
        ("张三", "%E5%BC%A0%E4%B8%89"),
        ("李四", "李四"),
        ("1+1", "1+1"),
        ("%2F?#", "%252F%3F%23"),
    ];
    for (name, written) in names {
        client.apply(json!([{"op": "open_account", "account": name}]));
        assert_eq!(client.get(&format!("/v1/accounts/{written}")).ok()["account"], name);
    }
    client.get("/v1/accounts/%FF").error(400, "invalid_parameter");
    assert!(client.get("/v1/accounts/a/b").error(404, "not_found").contains("%2F"));
}

#[test]
fn a_bad_parameter_is_named() {
    let server = funded();
    let mut client = server.admin();
    for (path, named) in [
        ("/v1/holds?acount=ada", "acount"),
        ("/v1/accounts/ada?asset=USD", "asset"),
        ("/v1/holds?limit=0", "limit"),
        ("/v1/holds?limit=1&limit=2", "limit"),
        ("/v1/holds?before=yesterday", "before"),
        ("/v1/holds?before=2026-01-01T00:00:00", "before"),
        ("/v1/holds?tz=Mars", "tz"),
        ("/v1/balances?cursor=x", "cursor"),
        ("/v1/balances?cursor=99-0", "cursor"),
        ("/v1/feed?after=-1", "after"),
        ("/v1/feed?wait=NaN", "wait"),
        ("/v1/feed?wait=301", "wait"),
    ] {
        let message = client.get(path).error(400, "invalid_parameter");
        assert!(message.contains(named), "{path}: {message}");
    }
    let dry_run = client.post("/v1/operations?dry_run=true", transfer("t", "1"));
    dry_run.error(400, "invalid_parameter");
    assert_eq!(server.metric("sequence"), 4.0);
}

#[test]
fn a_wrong_method_is_told_the_right_ones() {
    let server = funded();
    let reply = server.admin().get("/v1/operations");
    reply.error(405, "method_not_allowed");
    assert_eq!(reply.header("allow"), Some("POST"));
}

#[test]
fn pages_of_balances_stay_at_one_sequence() {
    let server = funded();
    let mut client = server.admin();
    client.apply(json!([transfer("first", "10")]));
    let (mut path, mut totals) = ("/v1/balances?limit=1".to_owned(), json!({}));
    for round in 0.. {
        let page = client.get(&path).ok();
        assert_eq!(page["sequence"], 5);
        for row in page["balances"].as_array().unwrap() {
            totals[row["account"].as_str().unwrap()] = row["total"].clone();
        }
        client.apply(json!([transfer(&format!("meanwhile-{round}"), "1")]));
        let Some(next) = page["next"].as_str() else { break };
        path = format!("/v1/balances?limit=1&cursor={next}");
    }
    assert_eq!(totals, json!({"world": "-100.00", "ada": "90.00", "bo": "10.00"}));
}

#[test]
fn a_hold_can_be_read_after_it_has_closed() {
    let server = funded();
    let mut client = server.admin();
    client.apply(json!([
        with(freeze("h", "ada", "60"), "expires_at", "2999-01-01T08:00:00+08:00"),
        {"op": "settle", "id": "s", "hold": "h", "to": "bo", "amount": 25},
    ]));
    let open = json!({"id": "h", "account": "ada", "asset": "USD", "amount": "60.00",
        "remaining": "35.00", "settled": "25.00", "released": "0.00", "state": "open",
        "expires_at": "2999-01-01T00:00:00Z"});
    assert_eq!(client.get("/v1/holds/h").ok(), open);
    client.apply(json!([{"op": "unfreeze", "id": "c", "hold": "h"}]));
    let closed = client.get("/v1/holds/h").ok();
    assert_eq!((&closed["state"], &closed["released"]), (&json!("closed"), &json!("35.00")));
    client.get("/v1/holds/s").error(404, "unknown_hold");
}

#[test]
fn open_holds_are_filtered_and_paged() {
    let server = funded();
    let mut client = server.admin();
    client.apply(json!([transfer("t", "9"), freeze("a1", "ada", "1"), freeze("b1", "bo", "1")]));
    client.apply(json!([freeze("a2", "ada", "1"), freeze("a3", "ada", "1")]));
    let mut list = |query: &str| {
        let page = client.get(&format!("/v1/holds?{query}")).ok();
        let ids = page["holds"].as_array().unwrap().iter().map(|hold| hold["id"].clone());
        (ids.collect::<Value>(), page["next"].as_str().map(str::to_owned))
    };
    let (first, next) = list("account=ada&limit=2");
    assert_eq!(first, json!(["a1", "a2"]));
    assert_eq!(list(&format!("account=ada&cursor={}", next.unwrap())), (json!(["a3"]), None));
    assert_eq!(list("").0.as_array().unwrap().len(), 4);
    assert_eq!(list("before=2001-01-01&tz=Asia/Shanghai").0, json!([]));
    assert_eq!(list("account=bo&before=2999-01-01T00:00:00+08:00").0, json!(["b1"]));
    assert_eq!(list("account=bo&before=2999-01-01&tz=%2B08:00").0, json!(["b1"]));
    assert_eq!(list("account=bo&before=9999-12-31").0, json!(["b1"]));
    client.get("/v1/holds?account=nobody").error(404, "unknown_account");
}
