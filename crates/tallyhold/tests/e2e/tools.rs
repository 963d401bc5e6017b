//! The smaller commands.

use serde_json::json;

use crate::harness::{Server, run, tallyhold};

#[test]
fn balance_shows_an_account_whatever_its_name() {
    let name = "客户/../a?b #%41";
    let server = Server::start().funded(&[(name, 100), ("bo", 0)]);
    server.apply(json!({"op": "freeze", "id": "h", "account": name, "asset": "USD", "amount": 5}));
    assert_eq!(
        server.cli(&["balance", name]).success(),
        format!(
            "{name} is open\n\
             asset   total  available  frozen  overdraft  version\n\
             USD    100.00      95.00    5.00       0.00        2\n"
        )
    );
    let json = server.cli(&["balance", name, "USD", "--json"]).json_lines();
    assert_eq!(json[0]["balances"]["USD"]["available"], "95.00");
    assert!(server.cli(&["balance", name, "EUR"]).success().contains("never had any EUR"));
    server.cli(&["balance", "nobody"]).failure("unknown_account");
}

#[test]
fn errors_say_what_to_do_next() {
    let mut server = Server::start();
    let wrong = run(server.command().args(["balance", "a"]).env("TALLYHOLD_TOKEN", "s3cret"), "");
    wrong.failure("does not accept the token in TALLYHOLD_TOKEN");
    assert!(!wrong.stderr.contains("s3cret"));
    server.cli(&["balance", "a", "--data", "elsewhere"]).failure("Set TALLYHOLD_TOKEN");
    server.cli(&["balance", "a", "--url", "ftp://127.0.0.1"]).failure("is not like http://");
    server.cli(&["audit", "books"]).failure("`tallyhold sinks` lists them");
    server.cli(&["runs", "7"]).failure("`tallyhold runs` lists them");
    server.cli(&["history", "a", "--by", "year"]).failure("day, month, kind, counterparty");
    server.stop();
    server.cli(&["balance", "a"]).failure("Start a server with `tallyhold serve`");
}

#[test]
fn commands_reach_a_server_over_tls_only_if_they_trust_it() {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, made.cert.pem() + &made.signing_key.serialize_pem()).unwrap();
    let path = file.path().to_str().unwrap();
    let server =
        Server::with_config(&format!("tls = {{ certificate = {path:?}, key = {path:?} }}"));
    server.cli(&["balance", "world"]).failure("certificate");
    assert!(server.cli(&["balance", "world", "--ca-cert", path]).success().contains("is open"));
}

#[test]
fn a_token_works_from_when_it_is_made_until_it_is_revoked() {
    let server = Server::start().funded(&[("ada", 1)]);
    let made = server.cli(&["token", "create", "audit", "--role", "read"]);
    let secret = made.success().trim();
    let balance =
        || run(server.command().args(["balance", "ada"]).env("TALLYHOLD_TOKEN", secret), "");
    balance().success();
    let list = server.cli(&["token", "list"]);
    assert!(list.success().contains("audit") && !list.stdout.contains(secret));
    server.cli(&["token", "create", "audit", "--role", "admin"]).failure("audit");
    server.cli(&["token", "revoke", "audit"]).success();
    balance().failure("does not accept the token");
}

#[test]
fn bench_runs_on_a_server_of_its_own_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    for protocol in ["http", "resp"] {
        let mut bench = tallyhold();
        bench.args(["bench", "--json", "--workload", "mix", "--protocol", protocol]);
        let ran =
            run(bench.args(["--operations", "2000", "--accounts", "10"]).current_dir(&folder), "");
        ran.success();
        assert_eq!(ran.json_lines()[0]["operations"], 2000);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn statement_needs_no_server_and_takes_a_profile() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("bank.toml"), "asset = 'JPY'").unwrap();
    let statement = |args: &[&str], text: &str| {
        run(tallyhold().args(["statement", "-"]).args(args).current_dir(&folder), text)
    };
    let table = "reference,account,amount,date\nT1,ada,-25,2026-03-02\n";
    let entry =
        &statement(&["--json", "--profile", "bank.toml"], table).json_lines()[0]["entries"][0];
    assert_eq!((&entry["amount"], &entry["asset"]), (&json!("-25"), &json!("JPY")));
    assert!(
        statement(&["--profile", "bank.toml", "--asset", "EUR"], table)
            .success()
            .contains("-25.00 EUR")
    );
    statement(&[], &table.replace("-25", "2x5")).failure("line 2");
}

#[test]
fn completions_know_the_commands() {
    assert!(run(tallyhold().args(["completions", "bash"]), "").success().contains("balance"));
}
