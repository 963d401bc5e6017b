//! Sending operations.

use serde_json::{Value, json};

use crate::harness::{freeze, funded, transfer, with};

const PATH: &str = "/v1/operations";

#[test]
fn one_operation_is_answered_with_the_status_of_its_result() {
    let server = funded();
    let mut client = server.admin();
    let applied = r#"{"id":"t","status":"applied","sequence":5}"#;
    assert_eq!(client.submit(transfer("t", "80")).text, applied);
    assert_eq!(
        client.submit(transfer("t", "80.0")).ok(),
        json!({"id": "t", "status": "applied", "sequence": 5, "duplicate": true})
    );
    let refused = json!({"id": "u", "status": "refused", "code": "insufficient_funds",
        "message": "ada has 20.00 USD available, 80.00 needed"});
    assert_eq!(client.submit(transfer("u", "80")).json(409), refused);
    assert_eq!(client.submit(transfer("u", "80")).json(409), with(refused, "duplicate", true));
    assert!(client.submit(transfer("t", "1")).error(409, "id_conflict").contains("amount"));
    let invalid = client.submit(transfer("v", "1e")).json(400);
    assert_eq!(
        (&invalid["status"], &invalid["code"]),
        (&json!("invalid"), &json!("invalid_amount"))
    );
    assert_eq!(client.submit(transfer("v", "1")).ok()["status"], "applied");
}

#[test]
fn a_result_tells_of_a_reversal_and_of_an_unknown_hold() {
    let server = funded();
    let mut client = server.admin();
    client.apply(json!([transfer("t", "1"), {"op": "reverse", "id": "un\"do", "of": "t"}]));
    assert_eq!(client.submit(transfer("t", "1")).ok()["reversed_by"], "un\"do");
    let cancel = client.submit(json!({"op": "unfreeze", "id": "c", "hold": "late"})).ok();
    assert_eq!(cancel["hold_unknown"], true);
    let no_id = client.submit(json!({"op": "define_asset", "asset": "EUR", "scale": 2})).ok();
    assert_eq!(no_id.get("id"), None);
}

#[test]
fn each_result_of_a_list_is_in_its_operations_place() {
    let server = funded();
    let mut client = server.admin();
    let mut random = fastrand::Rng::with_seed(2);
    for round in 0..60 {
        let (mut sent, mut expected) = (Vec::new(), Vec::new());
        for index in 0..round % 7 {
            let id = format!("{round}\\\"账{index}");
            let (operation, status) = match random.u8(..4) {
                0 => (transfer(&id, "0.01"), "applied"),
                1 => (transfer(&id, "1000"), "refused"),
                2 => (with(transfer(&id, "1"), "ammount", 1), "invalid"),
                _ => (json!(7), "invalid"),
            };
            expected.push((operation["id"].clone(), json!(status)));
            sent.push(operation);
        }
        let results = client.submit(sent.into()).ok();
        let summary = |result: &Value| (result["id"].clone(), result["status"].clone());
        assert_eq!(results.as_array().unwrap().iter().map(summary).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_body_that_is_bad_as_a_whole_changes_nothing() {
    let server = funded();
    let mut client = server.admin();
    let cut_off = format!("[{},{{", transfer("t", "1"));
    for body in [cut_off.as_bytes(), b"", b"op=transfer", b"{\"op\":\"\xff\"}", &[b'['; 100_000]] {
        client.call("POST", PATH, body).error(400, "invalid_json");
    }
    let too_many: Vec<_> = (0..10_001).map(|id| transfer(&id.to_string(), "0.01")).collect();
    assert!(client.submit(too_many.into()).error(413, "too_large").contains("10000"));
    assert_eq!(server.metric("sequence"), 4.0);
}

#[test]
fn the_longest_list_applies() {
    let server = funded();
    let memo = "m".repeat(200);
    let list = (0..10_000).map(|id| with(transfer(&id.to_string(), "0.01"), "memo", &*memo));
    server.admin().apply(list.collect());
    assert_eq!(server.admin().get("/v1/accounts/bo").ok()["balances"]["USD"]["total"], "100.00");
}

#[test]
fn a_body_is_json_however_it_is_labelled_or_framed() {
    let server = funded();
    let mut client = server.admin();
    let body = format!("\u{feff}{}\r\n", transfer("t", "1"));
    let curl = "Content-Type: application/x-www-form-urlencoded\r\nExpect: 100-continue";
    client.send_head("POST", PATH, &format!("{curl}\r\nContent-Length: {}", body.len()));
    assert_eq!(client.reply().status, 100);
    client.write(&body);
    assert_eq!(client.reply().ok()["sequence"], 5);

    client.send_head("POST", PATH, "Transfer-Encoding: chunked");
    for chunk in body.as_bytes().chunks(2) {
        client.write([format!("{}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
    }
    client.write("0\r\n\r\n");
    assert_eq!(client.reply().ok()["duplicate"], true);
}

#[test]
fn of_a_hundred_racing_orders_for_the_last_money_one_wins() {
    let server = funded();
    let mut clients: Vec<_> = (0..100).map(|_| server.admin()).collect();
    for (id, client) in clients.iter_mut().enumerate() {
        client.send("POST", PATH, freeze(&format!("o{id}"), "ada", "100").to_string());
    }
    let mut statuses: Vec<_> = clients.iter_mut().map(|client| client.reply().status).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [&[200][..], &[409; 99]].concat());
}

#[test]
fn an_operation_can_be_looked_up_and_sent_again_as_shown() {
    let server = funded();
    let mut client = server.admin();
    client.apply(json!([
        {"op": "open_account", "account": "bank", "channel": true},
        {"op": "deposit", "channel": "bank", "reference": "a/1", "account": "bo", "asset": "USD",
         "amount": 5, "metadata": {"n": 1}},
    ]));
    let found = client.get("/v1/operations/bank:a%2F1").ok();
    assert_eq!(found["result"], json!({"id": "bank:a/1", "status": "applied", "sequence": 6}));
    assert_eq!((&found["sender"], &found["sync"]), (&json!("admin"), &json!({})));
    assert_eq!(found["operation"]["amount"], "5.00");
    assert_eq!(client.submit(found["operation"].clone()).ok()["duplicate"], true);

    client.submit(transfer("big", "1000")).json(409);
    assert_eq!(client.get("/v1/operations/big").ok()["result"]["code"], "insufficient_funds");
    client.get("/v1/operations/never").error(404, "unknown_operation");
}
