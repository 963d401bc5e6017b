//! `tallyhold demo`.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{Server, eventually, run, tallyhold};

struct Demo {
    child: Child,
    scratch: TempDir,
}

impl Demo {
    fn spawn() -> Self {
        let (scratch, mut demo) = (TempDir::new().unwrap(), tallyhold());
        demo.args(["demo", "--json", "--listen", "127.0.0.1:0", "--resp", "127.0.0.1:0"]);
        demo.env("TMPDIR", scratch.path()).env("TALLYHOLD_TOKEN", "a-token-from-production");
        Self { child: demo.stdout(Stdio::piped()).spawn().unwrap(), scratch }
    }

    fn leaves_nothing_after(&mut self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        assert!(eventually("the demo to end", || self.child.try_wait().unwrap()).success());
        assert_eq!(self.scratch.path().read_dir().unwrap().count(), 0);
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn the_demo_has_all_that_it_promises_and_leaves_nothing() {
    let mut demo = Demo::spawn();
    let line = BufReader::new(demo.child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(!line.contains("a-token-from-production"));
    let ready: Value = serde_json::from_str(&line).unwrap();
    let (url, token) = ready["link"].as_str().unwrap().split_once("/#token=").unwrap();
    let cli = |args: &str| {
        let mut command = tallyhold();
        command.env("TALLYHOLD_URL", url).env("TALLYHOLD_TOKEN", token);
        let ran = run(command.args(args.split(' ')).arg("--json"), "");
        serde_json::from_str::<Value>(ran.success()).unwrap()
    };

    assert_eq!(cli("history ada --by month")["groups"].as_array().unwrap().len() / 12, 10);
    assert_ne!(cli("balance trader-1")["balances"]["ACME"]["frozen"], "0");
    let yesterday = &cli("runs --channel bank-a")["runs"][0];
    assert_eq!(["backfilled", "carried", "reversed"].map(|count| &yesterday[count]), [1, 1, 1]);

    let cases = eventually("the sink's case", || {
        let cases = cli("cases")["cases"].as_array().unwrap().clone();
        cases.iter().any(|case| case["kind"] == "sink").then_some(cases)
    });
    let mut causes: Vec<_> = cases.iter().filter_map(|it| it["detail"]["cause"].as_str()).collect();
    causes.sort_unstable();
    causes.dedup();
    assert_eq!(
        causes.join(" "),
        "differs no_reference refused reversed shared_reference spent unknown_account"
    );

    let members = Path::new(ready["folder"].as_str().unwrap()).join("members.db");
    let members = rusqlite::Connection::open(members).unwrap();
    let paid = "select paid_cents from member where id = 'member-043'";
    assert_eq!(members.query_row(paid, [], |row| row.get(0)), Ok(12_840), "the backfilled payment");

    let fees = || cli("balance exchange-fees")["balances"]["USD"]["version"].clone();
    let before = fees();
    eventually("another trade", || (fees() != before).then_some(()));
    demo.leaves_nothing_after(Signal::INT);
}

#[test]
fn a_demo_whose_terminal_closes_while_it_starts_leaves_nothing() {
    let mut demo = Demo::spawn();
    eventually("its folder", || demo.scratch.path().read_dir().unwrap().next().map(drop));
    demo.leaves_nothing_after(Signal::HUP);
}

#[test]
fn a_demo_whose_port_is_taken_says_what_to_do() {
    let (other, scratch) = (Server::start(), TempDir::new().unwrap());
    let mut demo = tallyhold();
    demo.args(["demo", "--listen", "127.0.0.1:0", "--resp", &other.resp_address.to_string()]);
    run(demo.env("TMPDIR", scratch.path()), "").failure("add --listen 127.0.0.1:0");
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
}
