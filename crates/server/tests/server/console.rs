//! The console's files, and the calls that were made for it. Its pages are tested in a browser.

use serde_json::{Value, json};

use crate::harness::{Running, freeze, funded, transfer};

const HEADER: &str = "reference,account,amount,date\n";

/// `ada` has been paid through `bank` on 2 March, under T1 and T2.
fn with_payments() -> Running {
    let server = funded();
    let payment = |reference| {
        json!({"op": "deposit", "channel": "bank", "reference": reference, "account": "ada",
            "asset": "USD", "amount": 5, "at": "2026-03-02T09:00:00Z"})
    };
    let channel = json!({"op": "open_account", "account": "bank", "channel": true});
    server.admin().apply(json!([channel, payment("T1"), payment("T2")]));
    server
}

fn reconcile(server: &Running, date: &str, lines: &str) -> Value {
    let path = format!("/v1/reconciliations?channel=bank&apply=true&date={date}");
    server.admin().call("POST", &path, format!("{HEADER}{lines}")).ok()
}

#[test]
fn the_page_and_every_file_that_it_names_need_no_token() {
    let server = funded();
    let page = server.client("").get("/");
    assert!(page.header("content-security-policy").unwrap().starts_with("default-src 'none'"));
    let files = page.text.split('"').filter(|it| it.starts_with("console/"));
    let files: Vec<_> = files.map(|it| format!("/{it}")).collect();
    assert!(files.iter().any(|it| it.ends_with("/main.js")), "{}", page.text);
    for file in &files {
        let reply = server.client("").get(file);
        assert_eq!(reply.status, 200, "{file}");
        assert!(reply.header("cache-control").unwrap().contains("immutable"));
    }
    let of_another_version = server.client("").get("/console/0/main.js");
    assert_eq!(of_another_version.header("cache-control"), Some("no-store"));
    assert_eq!(server.client("").get("/console/0/none.js").status, 404);
}

#[test]
fn a_session_offers_only_the_calls_of_its_role() {
    let server = funded();
    let bank = server.token(json!({"name": "b", "role": "deposit", "channel": "bank"}));
    let session = server.client(&bank).get("/v1/session").ok();
    assert_eq!(session["calls"], json!(["POST /v1/operations", "GET /v1/whoami"]));
    assert_eq!([&session["name"], &session["mode"], &session["timezone"]], ["b", "ledger", "UTC"]);
}

#[test]
fn a_download_passes_the_guard_of_the_call_that_it_names() {
    let server = funded();
    let own = server.token(json!({"name": "app", "role": "customer", "customer": "c-ada"}));
    let post = |body: String| server.client("").call("POST", "/v1/download", body);
    let download = |token: &str, path: &str| post(format!("token={token}&path={path}"));
    let entries = download(&own, "/v1/accounts/ada/history%3Flimit%3D1%26asset%3DUSD").ok();
    assert_eq!(entries["entries"][0]["id"], "seed");
    download(&own, "/v1/accounts/bo/history").error(403, "forbidden");
    download("wrong", "/v1/accounts/ada/history").error(401, "unauthorized");
    download("two%0Alines", "/v1/accounts/ada/history").error(401, "unauthorized");
    download(&server.admin_token, "/v1/none").error(404, "not_found");
    download(&server.admin_token, "/metrics").error(400, "invalid_parameter");
    assert_eq!(download(&server.admin_token, "/v1/operations").status, 405);
    post("path=/v1/whoami".into()).error(400, "invalid_parameter");
    download(&"x".repeat(40_000), "/v1/whoami").error(400, "invalid_parameter");
}

#[test]
fn one_search_finds_names_ids_references_and_lines_in_cases() {
    let server = with_payments();
    let adam = json!({"op": "open_account", "account": "ADAM"});
    server.admin().apply(json!([
        adam,
        freeze("h", "ada", "1"),
        transfer("t", "9"),
        freeze("of-bo", "bo", "1")
    ]));
    reconcile(&server, "2026-03-02", "T1,ada,5,2026-03-02\nT9,nobody,7,2026-03-02\n");
    let search = |token: &str, q: &str| server.client(token).get(&format!("/v1/search?q={q}")).ok();
    let admin = |q| search(&server.admin_token, q);
    assert_eq!(admin("ada")["accounts"], json!(["ada", "ADAM"]));
    assert_eq!(admin("ada")["customers"], json!(["c-ada"]));
    assert_eq!(admin("T2")["operations"], json!(["bank:T2"]));
    assert_eq!([&admin("h")["holds"], &admin("h")["operations"]], [&json!(["h"]); 2]);
    let case = admin("T9")["cases"].take();
    assert!(case[0]["summary"].as_str().unwrap().contains("nobody"), "{case}");
    assert_eq!(search(&server.admin_token, case[0]["id"].as_str().unwrap())["cases"], case);
    server.admin().get("/v1/search?q=").error(400, "invalid_parameter");

    let own = server.token(json!({"name": "app", "role": "customer", "customer": "c-ada"}));
    assert_eq!(search(&own, "ada")["accounts"], json!(["ada"]));
    assert_eq!(search(&own, "h")["holds"], json!(["h"]));
    for others in ["bo", "of-bo", "T2", "T9", "t"] {
        assert_eq!(search(&own, others), search(&own, "nothing"), "{others}");
    }
}

#[test]
fn a_search_lists_twenty_names_with_the_exact_one_first() {
    let server = funded();
    let names = (0..30).map(|n| format!("shop-{n}")).chain(["shop".into()]);
    server.admin().apply(names.map(|it| json!({"op": "open_account", "account": it})).collect());
    let found = server.admin().get("/v1/search?q=shop").ok();
    assert_eq!((&found["accounts"][0], &found["truncated"]), (&json!("shop"), &json!(true)));
    assert_eq!(found["accounts"].as_array().unwrap().len(), 20);
}

#[test]
fn a_payment_is_followed_through_its_statements() {
    let server = with_payments();
    let standing = |id: &str| {
        server.admin().get(&format!("/v1/operations/{id}/reconciliation")).ok()["channels"].take()
    };
    let is = |state, run: Option<u64>| json!([{"channel": "bank", "state": state, "day": run.map(|_| "2026-03-02"), "run": run}]);
    assert_eq!((standing("bank:T1"), standing("seed")), (is("awaited", None), json!([])));

    let run = reconcile(&server, "2026-03-02", "T1,ada,5,2026-03-02\nT3,bo,8,2026-03-02\n");
    let changes = run["changes"].as_array().unwrap().iter();
    let changes: Value = changes.map(|it| json!([it["outcome"], it["id"], it["amount"]])).collect();
    assert_eq!(changes, json!([["backfill", "bank:T3", "8.00"], ["carried", "bank:T2", "5.00"]]));
    assert_eq!(standing("bank:T1"), is("on_statement", Some(1)));
    assert_eq!(standing("bank:T3"), is("on_statement", Some(1)));
    assert_eq!(standing("bank:T2"), is("carried", Some(1)));

    assert_eq!(reconcile(&server, "2026-03-03", "")["changes"][0]["outcome"], "reverse");
    assert_eq!(standing("bank:T2"), is("lacked", Some(1)));
    let channels = server.admin().get("/v1/channels").ok()["channels"].take();
    assert_eq!(channels[0]["last_run"]["run"], 2);
    assert_eq!(channels[1], json!({"channel": "world", "last_run": null}));
    for (days, run) in [("to=2026-03-02", 1), ("from=2026-03-03", 2)] {
        let runs = server.admin().get(&format!("/v1/reconciliations?{days}")).ok()["runs"].take();
        assert_eq!((&runs[0]["run"], &runs[1]), (&json!(run), &Value::Null));
    }
}

#[test]
fn an_operation_shows_its_movements_and_the_cases_that_name_it() {
    let server = with_payments();
    reconcile(&server, "2026-03-02", "T1,ada,6,2026-03-02\nT2,ada,5,2026-03-02\n");
    let cases = |id| {
        let reply = server.admin().get(&format!("/v1/operations/{id}/reconciliation")).ok();
        reply["cases"].as_array().unwrap().len()
    };
    assert_eq!((cases("bank:T1"), cases("bank:T2")), (1, 0));
    let operation = server.admin().get("/v1/operations/bank:T1").ok();
    let movement = &operation["movements"][0];
    assert_eq!([&movement["from"], &movement["to"], &movement["amount"]], ["bank", "ada", "5.00"]);
    assert_eq!(operation["balances"][0]["total"], "105.00");
}

#[test]
fn a_preview_shows_the_cells_of_a_file_that_cannot_be_read_yet() {
    let server = with_payments();
    let preview = |columns: &str, file: &str| {
        let options = format!("%7B%22columns%22:%5B{}%5D%7D", columns.replace('\'', "%22"));
        server
            .admin()
            .call("POST", &format!("/v1/previews?channel=bank&options={options}"), file)
            .ok()
    };
    let file = format!("Nr;Betrag;Date\n{}", "T1;1.234,50;2026-03-02\n".repeat(50));
    for columns in ["", "'amount=Misspelt'"] {
        let unread = preview(columns, &file);
        assert_eq!(unread["table"]["headers"], json!(["Nr", "Betrag", "Date"]));
        assert_eq!(unread["table"]["rows"][0], json!(["T1", "1.234,50", "2026-03-02"]));
        assert_eq!(unread["table"]["columns"], json!({"date": 2}));
        assert!(unread["problem"].is_string());
    }
    let read = preview("'amount=Betrag','reference=Nr'", &file);
    assert_eq!(
        (&read["problem"], &read["entries"][0]["amount"]),
        (&Value::Null, &json!("1234.50"))
    );
    assert_eq!(read["entries"].as_array().unwrap().len(), 12);

    let unknown = preview("", "A title\nNr;Betrag\nT1;5\nT2;6\n")["table"].take();
    let rows = [["Nr", "Betrag"], ["T1", "5"], ["T2", "6"]];
    assert_eq!(unknown, json!({"headers": [], "rows": rows, "columns": {}}));

    let mt940 = ":20:S\n:25:1\n:28C:1\n:60F:C260301USD0,\n:61:260302C5,NTRFT1\n:62F:C260302USD5,\n";
    let swift = preview("", mt940);
    assert_eq!((&swift["table"], &swift["entries"][0]["reference"]), (&Value::Null, &json!("T1")));
}

#[test]
fn the_overview_counts_recent_operations() {
    let server = funded();
    server.admin().submit(json!([transfer("too much", "900"), freeze("h", "ada", "1")])).ok();
    let overview = server.admin().get("/v1/overview").ok();
    let recent = &overview["recent"];
    assert_eq!([&recent["applied"], &recent["refused"], &overview["open_holds"]], [5, 1, 1]);
    assert!(recent["p50_seconds"].as_f64().unwrap() <= recent["p99_seconds"].as_f64().unwrap());
    assert_eq!(overview["problem"], Value::Null);
}
