//! Nodes of different releases. A debug build can pass for a later one, whose rules name another
//! sender in each event, so a copy that books under the wrong rules gets another hash.

use std::collections::HashSet;
use std::net::ToSocketAddrs;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{
    Cluster, SMALL_CHECKPOINTS, await_message, book, cents, feed, free_address, transfer, usd,
};
use crate::harness::{Http, Machine, PATIENCE, Server, eventually, run};

/// Each release's oldest and newest version, and its data format.
const THIS: &str = "1,1,1";
const NEXT: &str = "1,2,1";
const NEXT_WITH_NEW_FORMAT: &str = "1,2,2";
const AFTER_NEXT: &str = "2,3,1";

const TOO_OLD: &str = "version 2 is in force, but the release speaks only 1; install a newer";
const TOO_NEW: &str = "version 1 is in force, but the release speaks only 2 to 3; upgrade through";

fn wrapper(release: &str) -> Vec<String> {
    vec!["env".into(), format!("TALLYHOLD_TEST_RELEASE={release}")]
}

fn install(node: &mut Server, release: &str) {
    if node.is_running() {
        node.stop();
    }
    node.machine.wrapper = wrapper(release);
}

fn restart_as(node: &mut Server, release: &str) {
    install(node, release);
    node.restart();
}

fn start_as(cluster: &mut Cluster, id: u64, members: &[u64], release: &str) {
    cluster.machines.insert(id, Machine { wrapper: wrapper(release), ..Machine::default() });
    cluster.start_node(id, members);
}

fn await_status(node: &Server, words: &str) {
    eventually(words, || node.cli(&["cluster"]).stdout.contains(words).then_some(()));
}

/// Clients that pay through any node, and retry until they are answered.
struct Load {
    http: Http,
    urls: Vec<String>,
    acknowledged: Mutex<Vec<Value>>,
    is_done: AtomicBool,
}

impl Load {
    fn pay(&self, client: usize) {
        let mut urls = self.urls.iter().cycle().skip(client);
        for number in (0..).take_while(|_| !self.is_done.load(Relaxed)) {
            let (batch, began) = (cents(&format!("{client}-{number}"), 4), Instant::now());
            let results = loop {
                std::thread::sleep(Duration::from_millis(20));
                let url = format!("{}/v1/operations", urls.next().unwrap());
                match self.http.call("POST", &url, &batch.to_string()) {
                    Ok((200, Value::Array(results))) => break results,
                    other => assert!(began.elapsed() < PATIENCE, "{other:?}"),
                }
            };
            self.acknowledged.lock().unwrap().extend(results);
        }
    }

    fn await_more(&self) {
        let count = || self.acknowledged.lock().unwrap().len();
        let enough = count() + 24;
        eventually("payments to go on", || (count() >= enough).then_some(()));
    }
}

/// Ends the clients however the test goes on.
struct Paying<'a>(&'a Load);

impl Drop for Paying<'_> {
    fn drop(&mut self) {
        self.0.is_done.store(true, Relaxed);
    }
}

#[test]
fn nodes_are_upgraded_one_at_a_time_under_load() {
    let mut cluster = Cluster::planned(SMALL_CHECKPOINTS);
    for id in 1..=3 {
        let http = free_address().to_socket_addrs().unwrap().min().unwrap();
        cluster.machines.insert(id, Machine { http, ..Machine::default() });
    }
    let mut cluster = cluster.with_three_nodes();
    let load = Load {
        http: Http::new(&cluster.token, PATIENCE),
        urls: cluster.nodes.values().map(|node| node.url.clone()).collect(),
        acknowledged: Mutex::default(),
        is_done: AtomicBool::new(false),
    };
    // Each node is away until the log has left it behind, so it is sent the ledger by `leader`.
    let change = |cluster: &mut Cluster, id, release, leader| {
        cluster.hand_over(leader);
        let times = |cluster: &Cluster, id: u64, words| cluster[id].log().matches(words).count();
        let (snapshots, mut last) = (times(cluster, id, "received the ledger"), None);
        // It may have more of the log than the leader knows, and then must go away again.
        eventually("a snapshot", || {
            let trims = times(cluster, leader, "no longer reaches");
            install(&mut cluster[id], release);
            eventually("a trim", || {
                (times(cluster, leader, "no longer reaches") > trims).then_some(())
            });
            let away_until = cluster[leader].metric("cluster_sequence");
            last.get_or_insert(away_until as u64);
            cluster[id].restart();
            eventually("all to be well", || {
                let is_well = cluster[id].cli(&["cluster"]).code == Some(0);
                (is_well && cluster[id].metric("cluster_sequence") >= away_until).then_some(())
            });
            (times(cluster, id, "received the ledger") > snapshots).then_some(())
        });
        load.await_more();
        last.unwrap()
    };
    let last_old = std::thread::scope(|scope| {
        let (_paying, load) = (Paying(&load), &load);
        (0..3).for_each(|client| drop(scope.spawn(move || load.pay(client))));
        change(&mut cluster, 1, NEXT, 2);
        // Until the last node has the new release, any may go back.
        restart_as(&mut cluster[2], NEXT);
        change(&mut cluster, 2, THIS, 1);
        restart_as(&mut cluster[2], NEXT);
        await_status(&cluster[2], "Version 1 is in force");
        let status = cluster[3].get("/v1/cluster").1;
        let speaks: Value = (0..3).map(|at| status["nodes"][at]["versions"].clone()).collect();
        assert_eq!(speaks, json!([[1, 2], [1, 2], [1, 1]]));
        let last_old = change(&mut cluster, 3, NEXT, 1);
        await_status(&cluster[3], "Version 2 is in force");
        cluster[1].restart();
        load.await_more();
        last_old
    });

    let (events, acknowledged) = (feed(&cluster[2]), load.acknowledged.into_inner().unwrap());
    let paid: Vec<_> = events.iter().filter(|it| it["op"] == "transfer").collect();
    let place = |it: &Value| format!("{} {}", it["id"], it["sequence"]);
    assert_eq!(paid.len(), acknowledged.len());
    let booked: HashSet<_> = paid.iter().copied().map(place).collect();
    assert_eq!(booked, acknowledged.iter().map(place).collect());
    let is_later = |it: &&Value| it["sender"] == "later rules";
    assert!(paid.iter().map(is_later).is_sorted());
    assert!(paid.iter().copied().find(is_later).unwrap()["sequence"].as_u64() > Some(last_old));
    cluster.stop_and_verify();
}

#[test]
fn a_release_that_cannot_follow_is_told_so_and_the_others_carry_on() {
    let mut cluster = Cluster::start("");
    let copy = |node: &Server, from, to| {
        drop(std::fs::remove_dir_all(node.folder.path().join(to)));
        run(Command::new("cp").args(["-a", from, to]).current_dir(&node.folder), "").success();
    };
    install(&mut cluster[3], AFTER_NEXT);
    cluster[3].refusal_to_start().failure(TOO_NEW);
    copy(&cluster[3], "tallyhold-data", "before");
    [3, 2, 1].into_iter().for_each(|id| restart_as(&mut cluster[id], NEXT));
    await_status(&cluster[1], "Version 2 is in force");
    book(&cluster[1], &transfer("t1", "1"));
    cluster.agreed_head();

    start_as(&mut cluster, 4, &[1, 2, 3, 4], THIS);
    cluster[1].cli(&["cluster", "add", "4", &cluster.addresses[&4]]).failure(TOO_OLD);
    cluster.nodes.remove(&4);

    // After a kill only its log has the new version, and after a stop its checkpoint does.
    cluster[3].kill();
    install(&mut cluster[3], THIS);
    cluster[3].refusal_to_start().failure(TOO_OLD);
    restart_as(&mut cluster[3], NEXT);
    cluster.agreed_head();
    install(&mut cluster[3], THIS);
    cluster[3].refusal_to_start().failure(TOO_OLD);

    // As if it had gone back just after it told the leader what it speaks. A new leader cannot tell.
    copy(&cluster[3], "before", "tallyhold-data");
    [1, 2].into_iter().for_each(|id| cluster.hand_over(id));
    cluster[3].restart();
    await_message(&cluster[3], TOO_OLD);
    await_status(&cluster[1], TOO_OLD);
    book(&cluster[1], &transfer("t2", "1"));
    restart_as(&mut cluster[3], NEXT);
    cluster.stop_and_verify();
}

#[test]
fn a_ledger_that_a_node_could_not_use_is_refused_before_it_is_sent() {
    let mut cluster = Cluster::planned("");
    start_as(&mut cluster, 1, &[1, 2, 3], THIS);
    start_as(&mut cluster, 2, &[1, 2, 3], THIS);
    start_as(&mut cluster, 3, &[1, 2, 3], AFTER_NEXT);
    cluster.find_token(1);
    book(&cluster[1], &json!({"op": "open_account", "account": "ada"}));
    await_status(&cluster[1], TOO_NEW);

    let formats = "sends in data format 1, but the release reads only format 2; upgrade the older";
    restart_as(&mut cluster[3], NEXT_WITH_NEW_FORMAT);
    await_message(&cluster[3], formats);
    await_status(&cluster[1], formats);
    (1..=3).for_each(|id| restart_as(&mut cluster[id], NEXT_WITH_NEW_FORMAT));
    cluster.agreed_head();
}

#[test]
fn a_single_server_replays_under_the_old_rules_and_cannot_go_back_from_the_new() {
    let mut server = Server::start().funded(&[("ada", 10), ("bo", 0)]);
    let head = server.get("/v1/head").1;
    server.kill();
    install(&mut server, AFTER_NEXT);
    server.refusal_to_start().failure("start the release that wrote it and stop it cleanly");
    restart_as(&mut server, NEXT);
    assert_eq!(server.get("/v1/head").1, head);

    server.apply(transfer("t", "1"));
    install(&mut server, THIS);
    server.refusal_to_start().failure(TOO_OLD);
    restart_as(&mut server, AFTER_NEXT);
    assert_eq!(usd(&server, "bo", "total"), "1.00");
}
