//! Forming a cluster, and changing its nodes.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{
    Cluster, SMALL_CHECKPOINTS, attach, await_message, book, cents, insist, transfer, usd,
};
use crate::harness::{Server, eventually};

#[test]
fn a_single_node_grows_into_a_cluster_while_writes_go_on() {
    let mut cluster = Cluster::planned(SMALL_CHECKPOINTS);
    let mut single = Server::with_config(SMALL_CHECKPOINTS).funded(&[("ada", 1000), ("bo", 0)]);
    book(&single, &cents("alone", 300));
    let scan = attach(&single, "scan", &"ink ".repeat(200_000));
    fs::write(single.folder.path().join("tallyhold.toml"), cluster.config(2, &[2])).unwrap();
    single.restart();
    cluster.nodes.insert(2, single);
    cluster.find_token(2);
    cluster.start_node(1, &[1, 2, 3]);
    cluster.start_node(3, &[1, 2, 3]);
    await_message(&cluster[3], "tallyhold cluster add");

    let is_done = AtomicBool::new(false);
    let batches = std::thread::scope(|scope| {
        let writing = scope.spawn(|| {
            let batches = (0..).take_while(|number| *number < 3 || !is_done.load(Relaxed));
            let write = |number| {
                book(&cluster[2], &cents(&format!("b{number}"), 10));
                std::thread::sleep(std::time::Duration::from_millis(20));
            };
            batches.map(write).count()
        });
        let add =
            |id: u64| cluster[2].cli(&["cluster", "add", &id.to_string(), &cluster.addresses[&id]]);
        let added = [add(1), add(3)];
        is_done.store(true, Relaxed);
        assert!(added.iter().all(|it| it.success().contains("follower")));
        writing.join().unwrap()
    });
    cluster.agreed_head();

    cluster.nodes.remove(&2);
    let total = 300 + 10 * batches;
    assert_eq!(usd(&cluster[1], "bo", "total"), format!("{}.{:02}", total / 100, total % 100));
    assert_eq!(insist(&cluster[3], "GET", &scan, "").1, "ink ".repeat(200_000));
    assert_eq!(book(&cluster[1], &cents("alone", 1))[0]["duplicate"], true);
    // The command line finds the same token in each node's folder.
    // A node that votes already may take another's place too.
    cluster[3].cli(&["cluster", "replace", "2", "--with", "3", &cluster.addresses[&3]]).success();
    cluster.agreed_head();
}

#[test]
fn the_only_node_keeps_leading_while_it_is_idle() {
    let config = Cluster::planned("").config(1, &[1]) + "\nelection_timeout = '100ms'";
    let node = Server::without_token(&config);
    eventually("it to lead", || (node.get("/healthz").0 == 200).then_some(()));
    std::thread::sleep(std::time::Duration::from_millis(600));
    assert_eq!(node.get("/healthz").0, 200);
    assert!(!node.log().contains("stopped leading"));
}

#[test]
fn a_node_that_the_log_has_left_behind_is_sent_the_events_that_it_lacks() {
    let mut cluster = Cluster::start(SMALL_CHECKPOINTS);
    let [leader, behind, _] = cluster.roles();
    cluster[behind].kill();
    let received = |node: &Server| node.log().matches("received the ledger").count();
    let before = received(&cluster[behind]);
    for number in 0..60 {
        book(&cluster[leader], &cents(&format!("b{number}"), 20));
    }
    eventually("the log to be trimmed", || {
        cluster[leader].log().contains("no longer reaches").then_some(())
    });
    cluster[behind].restart();
    let head = cluster.agreed_head();
    eventually("the node to say so", || (received(&cluster[behind]) > before).then_some(()));
    cluster[behind].stop();
    assert!(cluster[behind].cli(&["verify"]).success().contains(&head));
}

#[test]
fn a_wiped_node_neither_votes_nor_founds_and_is_replaced_under_a_new_number() {
    let mut cluster = Cluster::start("");
    // With node 3 down, only nodes 1 and 2 have this payment.
    cluster[3].kill();
    book(&cluster[1], &transfer("t", "40"));
    cluster[2].kill();
    cluster.start_node(1, &[1, 2, 3]);
    cluster[3].restart();
    eventually("node 3 to be refused", || {
        cluster[3].log().contains("under a new number").then_some(())
    });
    assert_eq!(cluster[3].get("/v1/accounts/bo").1["code"], "no_leader");
    await_message(&cluster[1], "waits for the cluster to take it in");

    cluster[2].restart();
    assert_eq!(usd(&cluster[3], "bo", "total"), "40.00");
    let address = cluster.addresses[&1].clone();
    cluster[2].cli(&["cluster", "add", "1", &address]).failure("under a new number");
    cluster[2].cli(&["cluster", "remove", "3"]).failure("too few of the nodes");

    cluster.nodes.remove(&1);
    cluster.addresses.insert(4, address.clone());
    cluster.start_node(4, &[2, 3, 4]);
    cluster[3].cli(&["cluster", "replace", "1", "--with", "4", &address]).success();
    cluster.agreed_head();
    cluster[2].kill();
    assert_eq!(usd(&cluster[4], "bo", "total"), "40.00");

    // Losing only the log is as bad, and is noticed at the start.
    fs::remove_dir_all(cluster[2].data().join("raft")).unwrap();
    cluster[2].refusal_to_start().failure("has forgotten");
}

#[test]
fn nodes_say_why_they_have_not_formed() {
    let mut cluster = Cluster::planned("");
    cluster.start_node(1, &[1, 2]);
    await_message(&cluster[1], "waiting for node 2");
    let stranger =
        Server::without_token(&cluster.config(2, &[1, 2]).replace("for tests", "of others"));
    await_message(&cluster[1], "it has another secret");
    drop(stranger);
    cluster.start_node(2, &[1, 2, 3]);
    await_message(&cluster[1], "its `members` are not the same");
}

#[test]
fn five_nodes_outlive_two_and_the_leader_can_be_removed() {
    let mut cluster = Cluster::planned("");
    (1..=5).for_each(|id| cluster.start_node(id, &[1, 2, 3, 4, 5]));
    cluster.find_token(1);
    cluster.agreed_head();
    let leader = cluster.leader_seen_by(1);
    let others: Vec<u64> = (1..=5).filter(|id| *id != leader).collect();
    others[..2].iter().for_each(|id| drop(cluster.nodes.remove(id)));
    book(&cluster[leader], &serde_json::json!({"op": "open_account", "account": "ada"}));

    for id in [others[0], others[1], leader] {
        insist(&cluster[others[2]], "DELETE", &format!("/v1/cluster/nodes/{id}"), "");
    }
    cluster.nodes.remove(&leader);
    cluster.agreed_head();
    assert_eq!(insist(&cluster[others[3]], "GET", "/v1/accounts/ada", "").0, 200);
}
