//! Backing up, verifying and restoring.

use std::fs;

use serde_json::{Value, json};
use service::blobs::Blobs;

use crate::harness::Server;

fn deposit(server: &Server, id: &str) {
    server.apply(json!({"op": "deposit", "id": id, "account": "ada", "asset": "USD", "amount": 1}));
}

fn report(server: &Server, args: &[&str]) -> Value {
    serde_json::from_str(server.cli(&[args, &["--json"]].concat()).success()).unwrap()
}

fn same_head(one: &Value, other: &Value) -> bool {
    ["ledger", "sequence", "hash"].iter().all(|key| !one[key].is_null() && one[key] == other[key])
}

#[test]
fn a_backup_verifies_and_restores_paused_with_its_files() {
    let mut server = Server::start().funded(&[("ada", 100)]);
    let blob = Blobs::open(&server.data(), 0).unwrap().put(&[7; 300_000]).unwrap();
    let first = report(&server, &["backup", "copy"]);
    assert_eq!((&first["new_events"], &first["new_files"]), (&json!(3), &json!(1)));
    deposit(&server, "d-1");
    let (second, head) = (report(&server, &["backup", "copy"]), server.get("/v1/head").1);
    assert_eq!((&second["new_events"], &second["new_files"]), (&json!(1), &json!(0)));
    assert!(same_head(&second, &head) && head["paused"] == false);
    let noted = format!("{}:{}", first["sequence"], first["hash"].as_str().unwrap());
    let verified = report(&server, &["verify", "--data", "copy", "--expect", &noted]);
    assert!(same_head(&verified, &head) && verified["files"] == 1);

    server.kill();
    let copy = server.folder.path().join("copy");
    fs::rename(server.data().join("admin.token"), copy.join("admin.token")).unwrap();
    fs::remove_dir_all(server.data()).and_then(|()| fs::rename(copy, server.data())).unwrap();
    for _restart in 0..2 {
        server.restart();
        let restored = server.get("/v1/head").1;
        assert!(same_head(&restored, &head) && restored["paused"] == true);
    }
    assert!(server.log().contains("paused until `tallyhold resume`"));
    assert_eq!(Blobs::open(&server.data(), 0).unwrap().read(blob).unwrap(), [7; 300_000]);
    deposit(&server, "d-1");
    deposit(&server, "d-2");
    assert_eq!(server.usd("ada"), "102.00 102.00 0.00");

    assert_eq!(report(&server, &["resume"])["paused"], false);
    server.restart();
    assert_eq!(server.get("/v1/head").1["paused"], false);
}

#[test]
fn a_backup_taken_under_load_has_all_that_was_acknowledged_before_it() {
    let server = Server::start().funded(&[("ada", 0)]);
    std::thread::scope(|scope| {
        scope.spawn(|| (0..100).for_each(|n| deposit(&server, &format!("d-{n}"))));
        for _ in 0..3 {
            let before = server.get("/v1/head").1;
            server.cli(&["backup", "copy"]).success();
            let noted = format!("{}:{}", before["sequence"], before["hash"].as_str().unwrap());
            server.cli(&["verify", "--data", "copy", "--expect", &noted]).success();
        }
    });
}

#[test]
fn a_backup_refuses_another_ledgers_folder_and_a_lesser_token() {
    let (server, mut other) = (Server::start(), Server::start());
    other.stop();
    server.cli(&["backup", other.data().to_str().unwrap()]).failure("holds another ledger");
    let token = server.cli(&["token", "create", "reader", "--role", "read"]);
    let mut command = server.command();
    command.args(["backup", "copy"]).env("TALLYHOLD_TOKEN", token.success().trim());
    crate::harness::run(&mut command, "").failure("forbidden");
    assert!(!server.folder.path().join("copy").exists());
}

#[test]
fn a_backup_that_fails_names_the_file_and_gives_the_cause_once() {
    let server = Server::start();
    let on_a_file = server.cli(&["backup", "tallyhold.toml"]);
    on_a_file.failure("tallyhold.toml");
    assert_eq!(on_a_file.stderr.matches("os error").count(), 1, "{on_a_file:?}");

    let blobs = Blobs::open(&server.data(), 0).unwrap();
    let hash = blobs.put(b"a receipt").unwrap().blake3;
    fs::write(blobs.path(hash), b"a deceipt").unwrap();
    server.cli(&["backup", "copy"]).failure(&hash.to_string());
}

#[test]
fn verify_tells_a_fault_from_a_folder_that_it_cannot_check() {
    let mut server = Server::start().funded(&[("ada", 100)]);
    server.cli(&["verify"]).failure("stop the server");
    server.cli(&["verify", "--data", "nowhere"]).failure("there is no ledger in nowhere");
    server.kill();
    assert_eq!(report(&server, &["verify"])["balances"], 2);

    let other_head = server.cli(&["verify", "--expect", &format!("3:{}", "0".repeat(64))]);
    assert!(other_head.code == Some(1) && other_head.stderr.contains("its past has changed"));
    let blobs = Blobs::open(&server.data(), 0).unwrap();
    let hash = blobs.put(b"a receipt").unwrap().blake3;
    fs::write(blobs.path(hash), b"a deceipt").unwrap();
    let damaged = server.cli(&["verify"]);
    assert!(damaged.code == Some(1) && damaged.stderr.contains(&hash.to_string()), "{damaged:?}");
}

#[test]
fn verify_finds_an_attachment_whose_file_is_gone() {
    let mut server = Server::start().funded(&[("ada", 0)]);
    let (_, attached) = server.http("POST", "/v1/attachments?account=ada&name=id.pdf", "a scan");
    let hash = attached["blake3"].as_str().unwrap();
    // Killed, so that only the log knows of the attachment.
    server.kill();
    assert_eq!(report(&server, &["verify"])["files"], 1);

    let blobs = server.data().join("blobs");
    let check = || {
        let lost = server.cli(&["verify"]);
        let names_it = lost.stderr.contains(hash) && lost.stderr.contains("id.pdf");
        assert!(lost.code == Some(1) && names_it, "{lost:?}");
    };
    fs::remove_file(blobs.join(hash)).unwrap();
    check();
    fs::remove_dir_all(blobs).unwrap();
    check();
}
