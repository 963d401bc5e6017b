//! System clocks that are wrong at a start or an election, on a single server and in a cluster.

use std::fs;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tempfile::TempDir;

use super::{Cluster, book, feed, transfer, usd};
use crate::harness::{Machine, Server, eventually};

/// A machine whose system clock can be set, and which can seem to have been rebooted.
struct Faked(TempDir);

impl Faked {
    fn new() -> Self {
        let faked = Self(TempDir::new().unwrap());
        faked.set_clock("+0");
        faked.reboot();
        faked
    }

    fn set_clock(&self, offset: &str) {
        fs::write(self.0.path().join("next"), offset).unwrap();
        fs::rename(self.0.path().join("next"), self.0.path().join("offset")).unwrap();
    }

    fn reboot(&self) {
        fs::write(self.0.path().join("boot"), format!("{:032x}\n", fastrand::u128(..))).unwrap();
    }

    /// `options` are added to `serve`.
    fn machine(&self, options: &str) -> Machine {
        let script = format!(
            r#"mount --bind "$0/boot" /proc/sys/kernel/random/boot_id &&
               LD_PRELOAD='/usr/$LIB/faketime/libfaketimeMT.so.1' FAKETIME_DONT_FAKE_MONOTONIC=1 \
               FAKETIME_NO_CACHE=1 FAKETIME_TIMESTAMP_FILE="$0/offset" exec env "$@" {options}"#
        );
        let words = ["unshare", "--mount", "sh", "-c", &script, self.0.path().to_str().unwrap()];
        Machine { wrapper: words.map(String::from).into(), ..Machine::default() }
    }

    fn server(&self, toml: &str) -> Server {
        let mut server = Server::on(self.machine(""), toml);
        eventually("it to serve", || (server.get("/healthz").0 == 200).then_some(()));
        server.token = service::read_admin_token(&server.data()).unwrap();
        server.funded(&[("ada", 1000), ("bo", 0)])
    }
}

fn freeze(node: &Server, ttl_seconds: u64) {
    let id = format!("hold-{ttl_seconds}");
    book(
        node,
        &json!({"op": "freeze", "id": id, "account": "ada", "asset": "USD", "amount": 7, "ttl_seconds": ttl_seconds}),
    );
}

/// Checks how many days ahead a payment is booked now, and what is frozen then.
#[track_caller]
fn check(node: &Server, days_ahead: i64, frozen: &str) {
    book(node, &transfer(&fastrand::u64(..).to_string(), "1"));
    let at: Timestamp = feed(node).last().unwrap()["booked_at"].as_str().unwrap().parse().unwrap();
    let error = at.duration_since(Timestamp::now()) - SignedDuration::from_hours(24 * days_ahead);
    assert!(error.abs() < SignedDuration::from_mins(10), "booked at {at}");
    assert_eq!(usd(node, "ada", "frozen"), frozen);
}

#[test]
#[ignore = "needs root and libfaketime"]
fn a_restart_on_the_same_boot_counts_the_time_that_has_really_passed() {
    let faked = Faked::new();
    let mut server = faked.server("");
    freeze(&server, 3600);
    freeze(&server, 1);
    server.kill();
    faked.set_clock("+365d");
    std::thread::sleep(std::time::Duration::from_secs(1));
    server.restart();
    check(&server, 0, "7.00");
    assert!(server.log().contains("clock has jumped"));
    for offset in ["+2h", "-1h", "+0"] {
        server.stop();
        faked.set_clock(offset);
        server.restart();
        check(&server, 0, "7.00");
    }

    faked.set_clock("+2d");
    server.machine = faked.machine("--trust-clock");
    server.restart();
    check(&server, 2, "0.00");
}

#[test]
#[ignore = "needs root and libfaketime"]
fn after_a_reboot_a_year_that_would_expire_holds_must_be_confirmed() {
    let only_node = Cluster::planned("").config(1, &[1]);
    for toml in ["", &only_node] {
        let faked = Faked::new();
        let mut server = faked.server(toml);
        freeze(&server, 3600);
        server.kill();
        faked.reboot();
        faked.set_clock("+365d");
        // A service manager will try again.
        (0..2).for_each(|_| server.refusal_to_start().failure("start once with --trust-clock"));
        faked.set_clock("+0");
        server.restart();
        check(&server, 0, "7.00");

        faked.reboot();
        faked.set_clock("+365d");
        server.machine = faked.machine("--trust-clock");
        server.restart();
        check(&server, 365, "0.00");
    }
}

#[test]
#[ignore = "needs root and libfaketime"]
fn plausible_or_harmless_downtime_and_old_backups_need_no_confirming() {
    let faked = Faked::new();
    let mut server = faked.server("");
    freeze(&server, 3600);
    freeze(&server, 1000 * 86_400);
    server.cli(&["backup", "copy"]).success();
    for days in [20, 365] {
        faked.reboot();
        faked.set_clock(&format!("+{days}d"));
        server.restart();
        check(&server, days, "7.00");
    }

    server.kill();
    let copy = server.folder.path().join("copy");
    fs::copy(server.data().join("admin.token"), copy.join("admin.token")).unwrap();
    fs::remove_dir_all(server.data()).and_then(|()| fs::rename(copy, server.data())).unwrap();
    server.restart();
    check(&server, 365, "7.00");
}

#[test]
#[ignore = "needs root and libfaketime"]
fn a_leader_whose_clock_is_wrong_books_by_the_others() {
    let (faked, mut cluster) = (Faked::new(), Cluster::planned(""));
    cluster.machines.insert(3, faked.machine(""));
    let mut cluster = cluster.with_three_nodes();
    cluster.hand_over(1);
    freeze(&cluster[1], 3600);

    faked.set_clock("+365d");
    eventually("a warning", || cluster[3].log().contains("clock has jumped").then_some(()));
    cluster.hand_over(3);
    check(&cluster[3], 0, "7.00");
    let shown = cluster[1].cli(&["cluster"]);
    assert!(shown.code == Some(1) && shown.stdout.contains("ahead of booking time"), "{shown:?}");

    // After a reboot it knows no better by itself. With a node down, two clocks must do.
    for down in [None, Some(2)] {
        cluster[3].stop();
        faked.reboot();
        cluster[3].restart();
        down.into_iter().for_each(|id| cluster[id].kill());
        cluster.hand_over(3);
        check(&cluster[3], 0, "7.00");
    }
}
