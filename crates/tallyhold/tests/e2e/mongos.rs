//! History servers, on a sharded MongoDB. That they give a ledger's answers to every query is
//! tested in `tallyhold-history-mongodb`.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Server, eventually, run, tallyhold};

/// The URL of an empty database.
pub fn database() -> String {
    let url = std::env::var("TALLYHOLD_TEST_MONGOS").expect("TALLYHOLD_TEST_MONGOS is not set");
    format!("{url}_{:x}", fastrand::u64(..))
}

fn get_as(server: &mut Server, token: &str, path: &str) -> (u16, Value) {
    let admin = std::mem::replace(&mut server.token, token.into());
    let reply = server.get(path);
    server.token = admin;
    reply
}

fn new_token(server: &Server, identity: Value) -> String {
    let (status, made) = server.post("/v1/tokens", &identity);
    assert_eq!(status, 201, "{made}");
    made["token"].as_str().unwrap().into()
}

#[test]
#[ignore = "needs a sharded MongoDB: cargo xtask test-sinks"]
fn history_servers_answer_for_a_ledger_and_take_imports() {
    let url = database();
    let mut one = Server::of_history(&url, "timezone = 'Asia/Shanghai'");
    let mut other = Server::of_history(&url, "");
    let config = format!("timezone = 'Asia/Shanghai'\n[sinks.books]\nurl = '{url}'");
    let mut ledger = Server::with_config(&config).funded(&[("ada", 100), ("bo", 5), ("cy", 0)]);
    a_ledgers_calls_and_roles_hold(&mut ledger, &mut one);
    imports_go_in_directly(&one, &other);
    tokens_hold_on_every_server(&ledger, &mut one, &mut other);

    let session = one.get("/v1/session").1;
    assert_eq!(session["mode"], "history");
    assert!(session["calls"].as_array().unwrap().contains(&json!("GET /v1/search")));
    assert!(one.get("/").1.as_str().unwrap().contains("<html"));
    let described = one.get("/openapi.json").1;
    assert!(
        described["paths"]["/v1/holds"].is_null() && described["paths"]["/v1/search"].is_object()
    );
    assert_eq!((one.get("/healthz").0, one.get("/v1/feed").0), (200, 404));
    one.stop();
}

fn a_ledgers_calls_and_roles_hold(ledger: &mut Server, history: &mut Server) {
    let lee = new_token(ledger, json!({"name": "lee", "role": "customer", "customer": "lee"}));
    let bank = new_token(ledger, json!({"name": "bank", "role": "deposit", "channel": "bank"}));
    ledger.apply(json!({"op": "update_account", "id": "u", "account": "ada", "customer": ["lee", "kim"], "metadata": {"tier": 1}}));
    ledger.apply(
        json!({"op": "set_overdraft", "id": "o", "account": "ada", "asset": "USD", "limit": 7}),
    );
    ledger.apply(json!({"op": "freeze", "id": "h", "account": "ada", "asset": "USD", "amount": 9}));
    ledger.apply(
        json!({"op": "settle", "id": "s", "hold": "h", "to": "bo", "amount": 4, "memo": "=1+1"}),
    );
    let mut paths: Vec<String> =
        ["operation=funds-ada", "operation=s", "account=bo", "customer=lee"]
            .iter()
            .flat_map(|subject| {
                let file = ledger.http(
                    "POST",
                    &format!("/v1/attachments?{subject}&name=a.txt"),
                    &subject.repeat(30_000),
                );
                [
                    format!("attachments?{subject}"),
                    format!("attachments/{}", file.1["id"].as_str().unwrap()),
                ]
            })
            .collect();
    ledger.apply(json!({"op": "transfer", "id": "t", "from": "ada", "to": "cy", "asset": "USD", "amount": 1}));
    eventually("the sink", || {
        (ledger.get("/v1/operations/t").1["sync"]["books"]["state"] == "synced").then_some(())
    });

    for subject in [
        "accounts/ada",
        "accounts/bo",
        "accounts/world",
        "accounts/nobody",
        "customers/lee",
        "customers/kim",
        "customers/nobody",
    ] {
        let calls = [
            "",
            "/history?holds=true&limit=2",
            "/history/totals?by=day",
            "/history/balance",
            "/history/statement?from=2020-01-01",
        ];
        paths.extend(calls.map(|call| format!("{subject}{call}")));
    }
    let others = [
        "ledger",
        "whoami",
        "search?q=A",
        "search?q=",
        "attachments/none",
        "attachments?operation=none",
        "accounts/ada/history?lmit=1",
    ];
    paths.extend(others.map(String::from));
    let mut statuses = std::collections::BTreeSet::new();
    for path in paths.iter().map(|path| format!("/v1/{path}")) {
        assert_eq!(history.get(&path), ledger.get(&path), "{path}");
        for token in [&lee, &bank] {
            let reply = get_as(history, token, &path);
            assert_eq!(reply, get_as(ledger, token, &path), "{path}");
            statuses.insert(reply.0);
        }
    }
    assert_eq!(Vec::from_iter(statuses), [200, 400, 403]);

    ledger.cli(&["token", "revoke", "lee"]).success();
    eventually("the revocation", || (get_as(history, &lee, "/v1/whoami").0 == 401).then_some(()));
}

fn imports_go_in_directly(one: &Server, other: &Server) {
    let write = |name: &str, text: &str| fs::write(one.folder.path().join(name), text).unwrap();
    write("slip.txt", "paid");
    write(
        "rows.csv",
        "id,account,date,amount,attachment\n1,old,2019-01-31,10,slip.txt\n2,old,2019-02-01,-2.5,\n3,ada,2019-02-01,1,\n",
    );
    write("people.csv", "customer,account,name\nmax,old,Max\nmax,ada,\n");
    let counts = |args: &[&str]| {
        let report = serde_json::from_str::<Value>(
            one.cli(&[&["import", "--json"], args].concat()).success(),
        )
        .unwrap();
        ["new", "unchanged", "attachments"].map(|count| report[count].as_u64().unwrap())
    };
    assert_eq!([counts(&["rows.csv"]), counts(&["rows.csv"])], [[3, 0, 1], [0, 3, 1]]);
    assert_eq!(counts(&["--customers", "people.csv"]), [3, 0, 0]);

    let totals =
        other.get("/v1/customers/max/history/totals?by=month&source=imported&tz=Asia/Shanghai").1;
    assert_eq!(
        totals["groups"][1],
        json!({"key": "2019-02", "totals": {"USD": {"in": "1.00", "out": "2.50", "count": 2}}})
    );
    assert_eq!(other.get("/v1/customers/max/history").1["totals"]["USD"]["count"], 6);
    let slip = other.get("/v1/attachments?account=old&record=1").1["attachments"][0].take();
    assert_eq!(other.get(&format!("/v1/attachments/{}", slip["id"].as_str().unwrap())).1, "paid");

    let deposit =
        json!({"op": "deposit", "id": "d", "account": "ada", "asset": "USD", "amount": 1});
    let (status, result) = one.post("/v1/operations", &deposit);
    assert_eq!((status, &result["status"]), (403, &json!("invalid")), "{result}");
}

fn tokens_hold_on_every_server(ledger: &Server, one: &mut Server, other: &mut Server) {
    let reader = new_token(one, json!({"name": "reader", "role": "read"}));
    assert_eq!(get_as(other, &reader, "/v1/whoami").1["role"], "read");
    assert_eq!(get_as(other, &reader, "/v1/tokens").0, 403);
    assert_eq!(other.post("/v1/tokens", &json!({"name": "bank", "role": "read"})).0, 409);
    assert_eq!(get_as(one, &ledger.token, "/v1/whoami").0, 401);
    other.cli(&["token", "revoke", "reader"]).success();
    assert_eq!(get_as(other, &reader, "/v1/whoami").0, 401);
    eventually("the revocation", || (get_as(one, &reader, "/v1/whoami").0 == 401).then_some(()));
}

#[test]
fn a_history_server_says_what_it_lacks() {
    let folder = tempfile::TempDir::new().unwrap();
    fs::write(folder.path().join("sink.toml"), "[sinks.books]\nurl = 'sqlite:books.db'").unwrap();
    // It takes connections, and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = format!("mongodb://app:hunter2@{}", silent.local_addr().unwrap());
    let url = format!("{host}/books?serverSelectionTimeoutMS=100");
    for (token, args, cause) in [
        ("", vec![&*url], "set TALLYHOLD_TOKEN"),
        ("t", vec!["postgres://app:hunter2@db/books"], "takes a URL such as mongodb://"),
        ("t", vec![&host], "names no database"),
        ("t", vec![&url, "--config", "sink.toml"], "[sinks] needs a ledger"),
        ("t", vec![&url], "cannot open the history: MongoDB"),
    ] {
        let mut serve = tallyhold();
        serve.current_dir(&folder).env("TALLYHOLD_TOKEN", token);
        let ran = run(serve.args(["serve", "--listen", "127.0.0.1:0", "--history"]).args(args), "");
        ran.failure(cause);
        assert!(!ran.stderr.contains("hunter2"), "{ran:?}");
    }
    assert!(!folder.path().join("tallyhold-data").exists());
}
