//! Tokens and their roles.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::harness::{Running, eventually, freeze, funded, transfer, with};

fn deposit(channel: &str, reference: &str, amount: u32) -> Value {
    json!({"op": "deposit", "channel": channel, "reference": reference, "account": "bo",
        "asset": "USD", "amount": amount})
}

fn token_of_role(server: &Running, role: &str) -> String {
    let request = json!({"name": format!("a {role}"), "role": role});
    server.token(match role {
        "deposit" => with(request, "channel", "bank"),
        "customer" => with(request, "customer", "c-ada"),
        _ => request,
    })
}

#[test]
fn every_route_admits_only_its_roles() {
    const READERS: &str = "read operate cases admin";
    const OWNERS: &str = "read operate cases admin customer";
    const ALL: &str = "read operate cases admin customer deposit";
    // The method, the route, a call of it, and who may make that call.
    let table = [
        ("post", "/v1/operations", "/v1/operations", "operate deposit admin"),
        ("get", "/v1/operations/{id}", "/v1/operations/seed", READERS),
        ("get", "/v1/accounts/{account}", "/v1/accounts/ada", OWNERS),
        ("get", "/v1/accounts/{account}", "/v1/accounts/bo", READERS),
        ("get", "/v1/customers/{customer}", "/v1/customers/c-ada", OWNERS),
        ("get", "/v1/customers/{customer}", "/v1/customers/c-bo", READERS),
        ("get", "/v1/balances", "/v1/balances", READERS),
        ("get", "/v1/holds/{id}", "/v1/holds/of-ada", OWNERS),
        ("get", "/v1/holds/{id}", "/v1/holds/of-bo", READERS),
        ("get", "/v1/holds", "/v1/holds?account=ada", OWNERS),
        ("get", "/v1/holds", "/v1/holds?account=bo", READERS),
        ("get", "/v1/holds", "/v1/holds", READERS),
        ("get", "/v1/accounts/{account}/history", "/v1/accounts/ada/history", OWNERS),
        ("get", "/v1/customers/{customer}/history", "/v1/customers/c-bo/history", READERS),
        ("get", "/v1/accounts/{account}/history/totals", "/v1/accounts/ada/history/totals", OWNERS),
        (
            "get",
            "/v1/customers/{customer}/history/totals",
            "/v1/customers/c-bo/history/totals",
            READERS,
        ),
        (
            "get",
            "/v1/accounts/{account}/history/balance",
            "/v1/accounts/ada/history/balance",
            OWNERS,
        ),
        (
            "get",
            "/v1/customers/{customer}/history/balance",
            "/v1/customers/c-bo/history/balance",
            READERS,
        ),
        (
            "get",
            "/v1/accounts/{account}/history/statement",
            "/v1/accounts/ada/history/statement",
            OWNERS,
        ),
        (
            "get",
            "/v1/customers/{customer}/history/statement",
            "/v1/customers/c-bo/history/statement",
            READERS,
        ),
        ("get", "/v1/accounts/{account}/history/export", "/v1/accounts/ada/history/export", OWNERS),
        (
            "get",
            "/v1/customers/{customer}/history/export",
            "/v1/customers/c-bo/history/export",
            READERS,
        ),
        ("get", "/v1/feed", "/v1/feed", READERS),
        ("get", "/v1/ledger", "/v1/ledger", READERS),
        ("get", "/v1/cases", "/v1/cases", READERS),
        ("get", "/v1/cases/{id}", "/v1/cases/none", READERS),
        ("post", "/v1/cases/{id}", "/v1/cases/none", "cases admin"),
        ("post", "/v1/attachments", "/v1/attachments?account=ada&name=a", "operate admin"),
        ("get", "/v1/attachments", "/v1/attachments?account=ada", OWNERS),
        ("get", "/v1/attachments/{id}", "/v1/attachments/none", READERS),
        ("get", "/v1/sinks", "/v1/sinks", READERS),
        ("get", "/v1/sinks/{name}/audit", "/v1/sinks/books/audit", READERS),
        ("post", "/v1/sinks/{name}/audit", "/v1/sinks/books/audit", "admin"),
        ("get", "/v1/sources", "/v1/sources", READERS),
        ("post", "/v1/sources/{name}/replay", "/v1/sources/fills/replay", "admin"),
        ("get", "/v1/split", "/v1/split", READERS),
        ("get", "/v1/split/audit", "/v1/split/audit", READERS),
        ("get", "/v1/split/payments/{id}", "/v1/split/payments/seed", READERS),
        ("post", "/v1/split/ledgers/{name}/rewind", "/v1/split/ledgers/west/rewind", "admin"),
        ("post", "/v1/split/calls", "/v1/split/calls", "ledger"),
        ("get", "/metrics", "/metrics", READERS),
        ("get", "/v1/head", "/v1/head", READERS),
        ("get", "/v1/export", "/v1/export", "admin"),
        ("get", "/v1/export/blobs", "/v1/export/blobs", "admin"),
        ("get", "/v1/export/blobs/{hash}", "/v1/export/blobs/none", "admin"),
        ("get", "/v1/cluster", "/v1/cluster", READERS),
        ("post", "/v1/cluster/nodes", "/v1/cluster/nodes", "admin"),
        ("delete", "/v1/cluster/nodes/{node}", "/v1/cluster/nodes/2", "admin"),
        ("post", "/v1/cluster/leader", "/v1/cluster/leader", "admin"),
        ("post", "/v1/resume", "/v1/resume", "admin"),
        ("post", "/v1/reconciliations", "/v1/reconciliations?channel=world", "operate admin"),
        ("get", "/v1/reconciliations", "/v1/reconciliations", READERS),
        ("get", "/v1/reconciliations/{run}", "/v1/reconciliations/1", READERS),
        ("get", "/v1/reconciliations/{run}/file", "/v1/reconciliations/1/file", READERS),
        (
            "post",
            "/v1/reconciliations/{run}/approve",
            "/v1/reconciliations/1/approve",
            "operate admin",
        ),
        ("get", "/v1/profiles", "/v1/profiles", READERS),
        ("get", "/v1/profiles/{name}", "/v1/profiles/none", READERS),
        ("put", "/v1/profiles/{name}", "/v1/profiles/none", "operate admin"),
        ("delete", "/v1/profiles/{name}", "/v1/profiles/none", "operate admin"),
        ("get", "/v1/channels", "/v1/channels", READERS),
        ("post", "/v1/previews", "/v1/previews?channel=world", "operate admin"),
        ("get", "/v1/operations/{id}/reconciliation", "/v1/operations/t/reconciliation", READERS),
        ("get", "/v1/search", "/v1/search?q=ada", OWNERS),
        ("get", "/v1/overview", "/v1/overview", READERS),
        ("get", "/v1/session", "/v1/session", ALL),
        ("get", "/v1/whoami", "/v1/whoami", ALL),
        ("get", "/v1/tokens", "/v1/tokens", "admin"),
        ("post", "/v1/tokens", "/v1/tokens", "admin"),
        ("delete", "/v1/tokens/{name}", "/v1/tokens/nobody", "admin"),
    ];
    let server = funded();
    let holds = [freeze("of-ada", "ada", "1"), freeze("of-bo", "bo", "1")];
    server.admin().apply(json!([transfer("t", "9"), holds[0], holds[1]]));
    let tokens: Vec<_> = ALL.split(' ').map(|role| (role, token_of_role(&server, role))).collect();
    let calls = |token| server.client(token).get("/v1/session").ok()["calls"].take();
    let offers: BTreeMap<_, _> = tokens.iter().map(|(role, token)| (*role, calls(token))).collect();
    for (method, route, call, admitted) in table {
        let body = if method == "post" { "[]" } else { "" };
        let send = |token| server.client(token).call(&method.to_uppercase(), call, body);
        send("").error(401, "unauthorized");
        send("wrong").error(401, "unauthorized");
        for (role, token) in &tokens {
            let is_admitted = !matches!(send(token).status, 401 | 403);
            assert_eq!(is_admitted, admitted.contains(role), "{role}: {method} {call}");
            if is_admitted && route != "/v1/session" {
                let offered = json!(format!("{} {route}", method.to_uppercase()));
                assert!(offers[role].as_array().unwrap().contains(&offered), "{role}: {offered}");
            }
        }
    }

    let description = server.client("").get("/openapi.json").ok();
    for (route, methods) in description["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let is_listed = table.iter().any(|row| (row.0, row.1) == (method, route));
            // A download has its token in its body, and a test of its own.
            let is_public = ["/healthz", "/openapi.json", "/v1/download"].contains(&route.as_str());
            assert!(is_listed || is_public, "add {method} {route} to this test");
        }
    }
}

#[test]
fn a_deposit_token_only_deposits_through_its_channel() {
    let server = funded();
    let channel = |name| json!({"op": "open_account", "account": name, "channel": true});
    server.admin().apply(json!([channel("bank"), channel("other")]));
    let mut bank = server.client(&token_of_role(&server, "deposit"));
    let step =
        json!({"op": "deposit", "channel": "bank", "account": "bo", "asset": "USD", "amount": 1});
    let results = bank.submit(json!([
        deposit("bank", "1", 5),
        deposit("other", "2", 5),
        with(deposit("bank", "3", 5), "op", "withdraw"),
        {"op": "deposit", "id": "seed", "account": "ada", "asset": "USD", "amount": 100},
        {"op": "atomic", "id": "4", "steps": [step]},
        {"op": "reverse", "id": "5", "of": "bank:1"},
    ]));
    let results = results.ok();
    let (first, rest) = results.as_array().unwrap().split_first().unwrap();
    assert_eq!(first["status"], "applied");
    assert!(
        rest.len() == 5 && rest.iter().all(|result| result["code"] == "forbidden"),
        "{results}"
    );
    bank.submit(transfer("t", "1")).error(403, "forbidden");
    assert_eq!(server.admin().get("/v1/operations/bank:1").ok()["sender"], "a deposit");
    assert_eq!(server.admin().get("/v1/accounts/bo").ok()["balances"]["USD"]["total"], "5.00");
}

#[test]
fn a_duplicate_or_conflict_shows_a_deposit_token_nothing_of_the_ledger() {
    let server = funded();
    server.admin().apply(json!([
        {"op": "open_account", "account": "bank", "channel": true},
        deposit("bank", "1", 5),
        {"op": "reverse", "id": "fraud-case", "of": "bank:1"},
    ]));
    let mut bank = server.client(&token_of_role(&server, "deposit"));
    assert_eq!(
        bank.submit(deposit("bank", "1", 5)).ok(),
        json!({"id": "bank:1", "status": "applied", "sequence": 6, "duplicate": true})
    );
    let other_amount = bank.submit(deposit("bank", "1", 6));
    let other_account = bank.submit(with(deposit("bank", "1", 5), "account", "ada"));
    assert_eq!(other_amount.error(409, "id_conflict"), other_account.error(409, "id_conflict"));
}

#[test]
fn a_customer_token_cannot_tell_what_else_exists() {
    let server = funded();
    server.admin().apply(json!([
        {"op": "open_account", "account": "joint", "customer": ["c-ada", "c-bo"]},
        transfer("t", "9"),
        freeze("of-bo", "bo", "1"),
    ]));
    let mut ada = server.client(&token_of_role(&server, "customer"));
    for (route, existing) in
        [("accounts/", "bo"), ("customers/", "c-bo"), ("holds/", "of-bo"), ("holds?account=", "bo")]
    {
        let mut refusal = |name| ada.get(&format!("/v1/{route}{name}")).json(403);
        assert_eq!(refusal(existing), refusal("nothing"));
    }
    assert_eq!(ada.get("/v1/accounts/joint").ok()["customer"], "c-ada");
    assert_eq!(server.admin().get("/v1/accounts/joint").ok()["customer"], json!(["c-ada", "c-bo"]));

    let moved = json!({"op": "update_account", "id": "u", "account": "joint", "customer": "c-bo"});
    server.admin().apply(json!([moved]));
    ada.get("/v1/accounts/joint").error(403, "forbidden");
}

#[test]
fn revoking_ends_open_connections_waits_and_half_sent_requests() {
    let server = funded();
    let token = token_of_role(&server, "operate");
    let [mut open, mut waiting, mut sending] = [(); 3].map(|()| server.client(&token));
    open.get("/v1/whoami").ok();
    waiting.send("GET", "/v1/feed?after=5&wait=300", "");
    let body = transfer("t", "1").to_string();
    sending.send_head("POST", "/v1/operations", &format!("Content-Length: {}", body.len()));
    sending.write(&body[..9]);
    eventually(|| server.metric("http_buffered_bytes") == 9.0);

    assert!(
        server.admin().call("DELETE", "/v1/tokens/a%20operate", "").ok()["revoked_at"].is_string()
    );
    sending.write(&body[9..]);
    for reply in [open.get("/v1/whoami"), waiting.reply(), sending.reply()] {
        reply.error(401, "unauthorized");
    }
    server.admin().get("/v1/operations/t").error(404, "unknown_operation");
}

#[test]
fn tokens_and_revocations_outlast_a_restart() {
    let server = funded();
    let (kept, revoked) = (token_of_role(&server, "deposit"), token_of_role(&server, "read"));
    let first = server.admin().call("DELETE", "/v1/tokens/a%20read", "").ok();
    let admin = server.admin_token.clone();

    let server = server.restart();
    assert_eq!(
        server.client(&kept).get("/v1/whoami").ok(),
        json!({"name": "a deposit", "role": "deposit", "channel": "bank"})
    );
    server.client(&revoked).get("/v1/whoami").error(401, "unauthorized");
    let mut admin = server.client(&admin);
    assert_eq!(admin.call("DELETE", "/v1/tokens/a%20read", "").ok(), first);
    assert_eq!(admin.get("/v1/tokens?limit=1").ok()["next"], "a deposit");
    let last = admin.get("/v1/tokens?limit=1&cursor=a%20deposit").ok();
    assert_eq!(last, json!({"tokens": [first], "next": null}));
    admin.post("/v1/tokens", json!({"name": "a read", "role": "read"})).error(409, "name_taken");
}

#[test]
fn a_token_that_would_not_mean_what_it_says_is_not_made() {
    let server = funded();
    let mut admin = server.admin();
    for request in [
        json!({"name": "x", "role": "read", "customer": "c-ada"}),
        json!({"name": "x", "role": "read", "custmer": "c-ada"}),
        json!({"name": "x", "role": "deposit"}),
        json!({"name": "x", "role": "customer", "customer": ""}),
        json!({"name": "x", "role": "root"}),
        json!({"name": "", "role": "read"}),
        json!({"name": "source:fills", "role": "read"}),
    ] {
        admin.post("/v1/tokens", request).error(400, "invalid_field");
    }
    admin.post("/v1/tokens", json!({"name": "admin", "role": "read"})).error(409, "name_taken");
    admin.call("DELETE", "/v1/tokens/admin", "").error(409, "admin_token");
    admin.call("DELETE", "/v1/tokens/x", "").error(404, "unknown_token");
    assert_eq!(admin.get("/v1/tokens").ok()["tokens"], json!([]));
}

static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct Log;

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        LOG.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[test]
fn no_secret_is_stored_logged_or_shown() {
    tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(|| Log).init();
    let server = funded();
    let token = server.token(json!({"name": "watched", "role": "read"}));
    let mut shown = vec![
        server.client(&token).get("/v1/tokens").text,
        server.client(&format!("{token}x")).get("/v1/whoami").text,
        server.client("").get(&format!("/v1/feed?token={token}")).text,
        server.client(&token).get(&format!("/v1/feed?token={token}")).text,
        server.admin().get(&format!("/{token}")).text,
        server.admin().call("DELETE", "/v1/tokens/watched", "").text,
    ];
    shown.extend(["/v1/tokens", "/v1/feed", "/metrics"].map(|path| server.admin().get(path).text));
    let stored = server.engine().read(|ledger| ledger.document("token/watched").cloned());
    shown.push(stored.wait().unwrap().unwrap().body.to_string());
    let log = String::from_utf8(LOG.lock().unwrap().clone()).unwrap();
    assert!(log.contains("token revoked") && log.contains("watched"), "{log}");
    for text in shown.iter().chain([&log]) {
        assert!(!text.contains(&token[6..]) && !text.contains(&server.admin_token[6..]), "{text}");
    }
}
