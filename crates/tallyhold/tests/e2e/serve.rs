//! Starting and running the server.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{Ran, Server, run, tallyhold};

fn serve(args: &[&str], folder: impl AsRef<std::path::Path>) -> Ran {
    let ports = ["serve", "--resp", "127.0.0.1:0"];
    let listen: &[_] = if args.contains(&"--listen") { &[] } else { &["--listen", "127.0.0.1:0"] };
    run(tallyhold().args(ports).args(listen).args(args).current_dir(folder), "")
}

#[test]
fn the_admin_token_is_private_lasts_and_is_never_logged() {
    let mut server = Server::start().funded(&[("ada", 1)]);
    let mode = fs::metadata(server.data().join("admin.token")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    server.stop();
    server.restart();
    assert_eq!(server.usd("ada"), "1.00 1.00 0.00");
    let log = server.log();
    assert!(log.contains("listening") && !log.contains(&server.token));
    assert!(log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{log}");
}

#[test]
fn a_second_server_on_the_same_folder_is_refused() {
    let server = Server::start().funded(&[("ada", 1)]);
    serve(&[], &server.folder).failure("in use");
    server.resp().check(&[("DEPOSIT d ada USD 1", "OK")]);
}

#[test]
fn a_server_that_cannot_start_says_why() {
    let (other, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let taken = other.resp_address.to_string();
    serve(&["--listen", &taken], &folder).failure(&format!("cannot listen on {taken}"));
    serve(&["--config", "none.toml"], &folder).failure("cannot read none.toml");
    fs::write(folder.path().join("bad.toml"), "\ntimezone = '${TALLYHOLD_ZONE}'").unwrap();
    serve(&["--config", "bad.toml"], &folder).failure("bad.toml, line 2: the environment variable");
    serve(&["--data", "bad.toml"], &folder).failure("cannot open the ledger in bad.toml");
}

#[test]
fn a_hold_expires_on_an_idle_server() {
    let server = Server::start().funded(&[("ada", 100), ("bo", 0)]);
    let mut resp = server.resp();
    resp.check(&[("FREEZE h ada USD 60 TTL 1", "OK")]);
    std::thread::sleep(Duration::from_secs(3));
    resp.check(&[
        ("BALANCE ada USD", "[100.00 100.00 0.00 3]"),
        ("SETTLE s h bo 1", "-HOLD_EXPIRED"),
    ]);
}

#[test]
fn bad_operations_in_a_batch_leave_their_neighbours_alone() {
    let server = Server::start().funded(&[("ada", 0)]);
    let deposit = |id, amount| json!({"op": "deposit", "id": id, "account": "ada", "asset": "USD", "amount": amount});
    let batch = json!([deposit("1", "1"), deposit("2", "1e"), 7, deposit("2", "2")]);
    let (status, results) = server.post("/v1/operations", &batch);
    let statuses = [0, 1, 2, 3].map(|index| results[index]["status"].as_str().unwrap());
    assert_eq!((status, statuses), (200, ["applied", "invalid", "invalid", "applied"]));
    assert!(results[1]["message"].as_str().unwrap().starts_with("amount "));
    assert_eq!(server.usd("ada"), "3.00 3.00 0.00");
}

#[test]
fn the_example_alerts_use_metrics_that_exist() {
    Server::start().funded(&[("ada", 1)]).has_the_metrics_of_alerts("tallyhold_");
}
