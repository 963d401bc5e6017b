//! Split ledgers as real processes, on the configuration of `examples/sharded`. The fates of
//! payments and restored ledgers are tested in `tallyhold-service`.

mod kills;

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::cluster::free_address;
use crate::harness::{Server, eventually, run, tallyhold};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/sharded");
const WEST_TOKEN: &str = "the-token-of-the-west";

fn address() -> String {
    free_address().replace("localhost", "127.0.0.1")
}

/// East has ada and bo, and west has di and ed.
pub fn config(ledger: &str, [east, west]: &[String; 2]) -> String {
    let text = std::fs::read_to_string(format!("{EXAMPLE}/split.toml")).unwrap();
    let tokens = [("EAST_TOKEN", "the-token-of-the-east"), ("WEST_TOKEN", WEST_TOKEN)];
    let values = [("LEDGER", ledger), ("EAST", east), ("WEST", west)].into_iter().chain(tokens);
    values.fold(text, |text, (name, value)| text.replace(&format!("${{{name}}}"), value))
}

fn start(address: &str, toml: &str) -> Server {
    let mut server = Server::at(address, toml);
    server.token = service::read_admin_token(&server.data()).unwrap();
    server
}

/// East and west, each with the same further settings.
pub fn pair(more: &str) -> [Server; 2] {
    let addresses = [address(), address()];
    let start = |(name, address)| start(address, &(config(name, &addresses) + more));
    [("east", &*addresses[0]), ("west", &*addresses[1])].map(start)
}

pub fn transfer(id: &str, from: &str, to: &str, amount: u64) -> Value {
    json!({"op": "transfer", "id": id, "from": from, "to": to, "asset": "USD", "amount": amount})
}

#[track_caller]
pub fn settle(server: &Server) {
    server.cli(&["audit", "--settled", "60"]).success();
}

#[test]
fn the_example_runs() {
    let programs = Path::new(env!("CARGO_BIN_EXE_tallyhold")).parent().unwrap().display();
    let mut script = Command::new(format!("{EXAMPLE}/run.sh"));
    script.env_clear().env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()));
    let ran = run(script.env("EAST", address()).env("WEST", address()), "");
    let words = ran.success().split_whitespace().collect::<Vec<_>>().join(" ");
    for expected in [
        "account di belongs to the ledger west at http://127.0.0.1:",
        "arrived ada di west USD 80.00",
        "returned ada ed west USD 5.00 unknown_account",
        "Some trades have only one side",
        "USD 319.00 319.00",
        "USD 680.00 680.00",
    ] {
        assert!(words.contains(expected), "no {expected:?} in {}", ran.stdout);
    }
}

#[test]
fn both_ports_refuse_with_the_owners_address() {
    let [east, west] = pair("resp = 'west.example:7471'");
    let (east, mut west) = (east.funded(&[("ada", 100)]), west.funded(&[("di", 100)]));
    let whose = format!("the ledger west (Redis protocol west.example:7471) at {}", west.url);
    let (status, result) = east.post("/v1/operations", &transfer("p", "di", "ada", 1));
    assert_eq!((status, &result["status"]), (421, &json!("invalid")));
    let reads =
        ["accounts/di", "accounts/di/history", "holds?account=di", "attachments?account=di"];
    for (status, error) in reads.map(|path| east.get(&format!("/v1/{path}"))) {
        assert_eq!((status, &error["code"]), (421, &json!("wrong_ledger")));
        assert_eq!(error["message"], format!("account di belongs to {whose}"));
    }
    let mut resp = east.resp();
    for command in ["BALANCE di USD", "FREEZE p di USD 1"] {
        let reply = resp.call(command);
        assert!(reply.contains("WRONG_LEDGER") && reply.ends_with(&whose), "{reply}");
    }
    assert_eq!(resp.call("TRANSFER p ada di USD 7"), "OK");
    assert_eq!(resp.call("TRANSFER p ada di USD 7"), "DUPLICATE");
    settle(&east);
    assert_eq!(west.usd("di"), "107.00 107.00 0.00");
    let paid = east.get("/v1/accounts/ada/history?meta.clearing_to=di").1;
    let got = west.get("/v1/accounts/di/history?meta.clearing_from=ada").1;
    assert_eq!([&paid["entries"][0]["amount"], &got["entries"][0]["amount"]], ["-7.00", "7.00"]);

    // The ledgers' own token opens nothing else.
    west.token = WEST_TOKEN.into();
    assert_eq!(west.get("/v1/accounts/di").0, 403);
    assert_eq!(west.post("/v1/operations", &transfer("q", "di", "ada", 1)).0, 403);

    west.stop();
    west_is(&east, "down");
    east.apply(transfer("r", "ada", "di", 1));
    assert_eq!(east.metric(r#"split_lag_events{ledger="west"}"#), 1.0);
    assert_eq!(east.metric(r#"split_delivered_total{ledger="west"}"#), 1.0);
    east.has_the_metrics_of_alerts("tallyhold_split_");
    assert!(east.cli(&["split"]).success().contains("cannot reach the ledger west"));
    east.cli(&["audit"]).failure("cannot reach the ledger west");

    let file = west.folder.path().join("tallyhold.toml");
    let text = std::fs::read_to_string(&file).unwrap();
    std::fs::write(&file, text.replace(WEST_TOKEN, "another-token-altogether")).unwrap();
    west.restart();
    assert!(west_is(&east, "stopped")["error"].as_str().unwrap().contains("this token"));
}

#[test]
fn one_table_is_loaded_once_between_the_ledgers() {
    let ledgers = pair("");
    for ledger in &ledgers {
        let table = "account,asset,total\nada,USD,10\ndi,USD,20\nfees,USD,3\n";
        std::fs::write(ledger.folder.path().join("all.csv"), table).unwrap();
        ledger.cli(&["load", "all.csv", "--scale", "2"]).success();
    }
    assert_eq!(
        ledgers.each_ref().map(|it| it.usd("world")),
        ["-10.00 -10.00 0.00", "-23.00 -23.00 0.00"]
    );
}

fn west_is(east: &Server, state: &str) -> Value {
    let delivery = || east.get("/v1/split").1["ledgers"][1]["delivery"].take();
    eventually(state, || Some(delivery()).filter(|it| it["state"] == state))
}

#[test]
fn a_mistake_in_the_map_is_shown_with_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let (file, good) = (folder.path().join("t.toml"), config("east", &[address(), address()]));
    for (right, wrong, expected) in [
        ("\"6-11\"", "\"5-11\"", "line 13: partition 5 has been given to east"),
        ("http://", "", "line 9: a url is like"),
        ("local", "locals", "line 5: unknown field"),
    ] {
        std::fs::write(&file, good.replace(right, wrong)).unwrap();
        run(tallyhold().arg("check-config").arg(&file), "").failure(expected);
    }
}
