//! Sinks as an operator meets them: configuration, states, cases and audits. What each database
//! does is tested in `tallyhold-connect`.

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::harness::{PATIENCE, Server, eventually, run, tallyhold};

const MIRROR: &str = "[sinks.books]\nurl = 'sqlite:books.db'\n";
const RULES: &str = r#"
[sinks.core]
url = "sqlite:core.db"
retries = 2
retry_delay = "10ms"
[[sinks.core.rules]]
on = "deposit"
sql = [
  "insert into payment values (:id, :account, :amount_minor)",
  "update person set cents = cents + :amount_minor where name = :account",
]
"#;

fn open(server: &Server, file: &str) -> Connection {
    let connection = Connection::open(server.folder.path().join(file)).unwrap();
    connection.busy_timeout(PATIENCE).unwrap();
    connection
}

/// The user's database comes up, with a row for ada and none for bo.
fn core(server: &Server) -> Connection {
    let tables = "begin; create table payment (id, name, cents); create table person (name, cents);
                  insert into person values ('ada', 0); commit";
    let core = open(server, "core.db");
    core.execute_batch(tables).unwrap();
    core
}

fn number(database: &Connection, sql: &str) -> i64 {
    database.query_row(sql, [], |row| row.get(0)).unwrap()
}

fn pay(server: &Server, id: &str, account: &str) -> Value {
    let deposit =
        json!({"op": "deposit", "id": id, "account": account, "asset": "USD", "amount": 25});
    server.post("/v1/operations", &deposit).1
}

fn reaches(server: &Server, sink: &str, id: &str, state: &str) -> Value {
    eventually(state, || {
        let sync = server.get(&format!("/v1/operations/{id}")).1["sync"][sink].take();
        (sync["state"] == state).then_some(sync)
    })
}

fn open_cases(server: &Server, count: usize) -> Vec<Value> {
    eventually("cases", || {
        let cases = server.get("/v1/cases?state=open").1["cases"].as_array().unwrap().clone();
        (cases.len() == count).then_some(cases)
    })
}

fn start(config: &str) -> Server {
    Server::with_config(config).funded(&[("ada", 0), ("bo", 0)])
}

#[test]
fn a_payment_taken_while_the_database_is_down_arrives_once_after_a_crash() {
    let mut server = start(RULES);
    assert_eq!(pay(&server, "p", "ada")["status"], "applied");
    let sink = eventually("the outage", || {
        Some(server.get("/v1/sinks").1["sinks"][0].take()).filter(|sink| sink["state"] == "down")
    });
    assert_eq!((&sink["mode"], &sink["lag"]), (&json!("rules"), &json!(4)));
    assert!(
        reaches(&server, "core", "p", "pending")["error"].as_str().unwrap().contains("core.db")
    );
    assert_eq!(server.metric(r#"sink_state{sink="core",state="down"}"#), 1.0);
    assert_eq!(server.metric(r#"sink_lag_events{sink="core"}"#), 4.0);
    let shown = server.cli(&["sinks"]);
    assert!(shown.success().contains("core  SQLite    rules  down     4"), "{shown:?}");

    server.kill();
    let core = core(&server);
    server.restart();
    assert_eq!(pay(&server, "p", "ada")["duplicate"], true);
    assert_eq!(
        reaches(&server, "core", "p", "synced"),
        json!({"state": "synced", "tries": 0, "error": null})
    );
    assert_eq!(number(&core, "select count(*) from payment"), 1);
    assert_eq!(number(&core, "select cents from person"), 2500);
    assert_eq!(server.metric(r#"sink_written_total{sink="core"}"#), 1.0);
    server.stop();
}

#[test]
fn a_rejected_payment_is_a_case_that_a_person_retries_or_skips() {
    let server = start(RULES);
    let core = core(&server);
    for (id, account) in [("first", "bo"), ("second", "bo"), ("other", "ada")] {
        pay(&server, id, account);
    }
    let case = open_cases(&server, 1).remove(0);
    assert_eq!((&case["kind"], &case["accounts"]), (&json!("sink"), &json!(["bo"])));
    assert_eq!(case["detail"]["error"], "rule 1 (on deposit), statement 2 touched no row");
    assert_eq!(reaches(&server, "core", "first", "manual")["tries"], 2);
    reaches(&server, "core", "other", "synced");
    reaches(&server, "core", "second", "pending");

    let act = |case: &Value, action| {
        server.cli(&["cases", "act", case["id"].as_str().unwrap(), action, "--note", "looked"])
    };
    assert_eq!(act(&case, "retry").code, Some(1));
    act(&case, "skip").success();
    assert_eq!(reaches(&server, "core", "first", "manual")["error"], "skipped by admin: looked");

    let case = open_cases(&server, 1).remove(0);
    assert_eq!(case["detail"]["id"], "second");
    core.execute_batch("insert into person values ('bo', 0)").unwrap();
    act(&case, "retry").success();
    assert_eq!(number(&core, "select cents from person where name = 'bo'"), 2500);
    open_cases(&server, 0);
    eventually("no lag", || (server.get("/v1/sinks").1["sinks"][0]["lag"] == 0).then_some(()));
}

#[test]
fn a_case_opens_after_a_crash_that_came_between_parking_and_opening_it() {
    let mut server = start(&RULES.replace("10ms", "1h"));
    let core = core(&server);
    pay(&server, "p", "bo");
    eventually("a try", || (reaches(&server, "core", "p", "syncing")["tries"] == 1).then_some(()));
    server.kill();
    // As the last try leaves it.
    core.execute_batch("update tallyhold_parked set state = 'manual', tries = 2").unwrap();
    server.restart();
    let case = open_cases(&server, 1).remove(0);
    server.restart();
    reaches(&server, "core", "p", "manual");
    assert_eq!(open_cases(&server, 1)[0]["id"], case["id"]);
}

#[test]
fn a_restored_copy_writes_nothing_until_it_is_resumed() {
    let mut server = start(MIRROR);
    server.stop();
    std::fs::write(server.data().join(engine::PAUSED_FILE), "").unwrap();
    server.restart();
    pay(&server, "p", "ada");
    assert_eq!(server.get("/v1/sinks").1["sinks"][0]["state"], "off");
    server.cli(&["audit", "books", "--repair"]).failure("restored copy");
    server.cli(&["resume"]).success();
    reaches(&server, "books", "p", "synced");
}

#[test]
fn audit_lists_differences_and_repairs_them() {
    let server = start(MIRROR);
    pay(&server, "p", "ada");
    reaches(&server, "books", "p", "synced");
    assert!(server.cli(&["audit", "books"]).success().contains(" 0 different"));
    let tamper = "update tallyhold_balances set total = '26' where account = 'ada'";
    open(&server, "books.db").execute_batch(tamper).unwrap();
    let ran = server.cli(&["audit", "books"]);
    assert!(ran.code == Some(1) && ran.stdout.contains("total=25.00  total=26"), "{ran:?}");
    assert_eq!(
        server.cli(&["audit", "books", "--repair", "--json"]).json_lines()[0]["repaired"],
        1
    );
    server.cli(&["audit", "books"]).success();
    server.cli(&["audit", "boks"]).failure("there is no sink \"boks\"");
}

#[test]
fn the_daily_audit_opens_a_case_for_a_difference() {
    let query = "select name, 'USD', cents + 7 from person";
    let server =
        start(&format!("{RULES}[sinks.core.audit]\ndaily = '00:00'\nbalances = \"{query}\""));
    let _core = core(&server);
    let case = open_cases(&server, 1).remove(0);
    assert_eq!((&case["kind"], &case["accounts"]), (&json!("audit"), &json!(["ada"])));
    assert_eq!(case["detail"]["difference"]["drift"], "total=7");
}

#[test]
fn a_bad_sink_stops_the_start_and_shows_no_password() {
    let folder = tempfile::TempDir::new().unwrap();
    for (config, cause) in [
        (RULES.replace(":account,", ":acount,"), "sink core: rule 1 (on deposit), statement 1"),
        (MIRROR.replace("sqlite:books.db", "db2://app:hunter2@db/books"), "sink books: url must"),
        (format!("{MIRROR}retry_delay = 'soon'"), "line 3"),
    ] {
        std::fs::write(folder.path().join("t.toml"), config).unwrap();
        let ports = ["--listen", "127.0.0.1:0", "--resp", "127.0.0.1:0"];
        let ran = run(
            tallyhold().current_dir(&folder).args(["serve", "--config", "t.toml"]).args(ports),
            "",
        );
        ran.failure(cause);
        assert!(!ran.stderr.contains("hunter2"));
    }
}
