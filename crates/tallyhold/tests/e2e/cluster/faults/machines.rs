//! One thing that goes wrong with a machine, and stays so: its firewall, names or disk.

use std::fs;

use serde_json::json;

use super::network::{HOSTS, Host, NODE_PORT, isolated, system};
use crate::cluster::{Cluster, SMALL_CHECKPOINTS, book, cents, insist, transfer, usd};
use crate::harness::{Server, eventually};

#[test]
#[ignore = "needs root, iproute2 and nftables"]
fn a_call_ends_although_its_node_hears_a_leader_that_it_cannot_call() {
    isolated(|network| {
        let cluster = network.cluster("");
        let [leader, second, _] = cluster.roles();
        // Each leaves a connection to the leader open.
        let mut resp = cluster[second].resp();
        book(&cluster[second], &transfer("before", "1"));
        network.block_calls(Host::of(&cluster, second), Host::of(&cluster, leader));

        resp.send(&["TRANSFER t1 ada bo USD 1"]).unwrap();
        assert_eq!(cluster[second].post("/v1/operations", &transfer("t2", "1")).0, 503);
        assert!(resp.rest().concat().contains("outcome unknown"));
        // So a load balancer sends its calls elsewhere.
        assert_eq!(cluster[second].get("/healthz").0, 503);
        network.heal();
        book(&cluster[second], &json!([transfer("t1", "1"), transfer("t2", "1")]));
        assert_eq!(usd(&cluster[second], "bo", "total"), "3.00");
    });
}

#[test]
#[ignore = "needs root, iproute2 and nftables"]
fn a_leader_is_replaced_while_no_name_can_be_looked_up() {
    isolated(|_| {
        let (mut cluster, mut names) = (Cluster::planned(""), String::new());
        for (node, host) in (1..).zip(HOSTS) {
            host.take(&mut cluster, node);
            cluster.addresses.insert(node, format!("node{node}.test:{NODE_PORT}"));
            names += &format!("{} node{node}.test\n", host.ip());
        }
        let _silent_name_server = std::net::UdpSocket::bind("10.77.0.254:53").unwrap();
        for (file, text) in [("hosts", &*names), ("resolv.conf", "nameserver 10.77.0.254\n")] {
            fs::write(format!("/run/{file}"), text).unwrap();
            system(&format!("mount --bind /run/{file} /etc/{file}"), "");
        }
        let mut cluster = cluster.with_three_nodes();
        let [leader, second, third] = cluster.roles();
        // Each has then called the other.
        [second, third].iter().for_each(|&node| drop(cluster[node].get("/v1/cluster")));

        fs::write("/run/hosts", "").unwrap();
        cluster[leader].kill();
        [second, third].iter().for_each(|&node| drop(book(&cluster[node], &transfer("t", "1"))));
    });
}

/// Moves a node's data to a file system in memory, whose size can be changed.
fn give_own_disk(node: &mut Server) {
    node.kill();
    let (data, old) = (node.data(), node.folder.path().join("old"));
    fs::rename(&data, &old).and_then(|()| fs::create_dir(&data)).unwrap();
    system(&format!("mount -t tmpfs -o size=1g tmpfs {}", data.display()), "");
    system(&format!("cp -a {}/. {}", old.display(), data.display()), "");
    node.restart();
}

fn resize_disk(node: &Server, size: &str) {
    system(&format!("mount -o remount,size={size} {}", node.data().display()), "");
}

#[test]
#[ignore = "needs root, iproute2 and nftables"]
fn a_node_with_a_full_disk_hands_over_falls_behind_restarts_and_catches_up() {
    isolated(|network| {
        let mut cluster = network.cluster(SMALL_CHECKPOINTS);
        give_own_disk(&mut cluster[1]);
        cluster.hand_over(1);
        resize_disk(&cluster[1], "32m");
        eventually("a handover", || (cluster.leader_seen_by(2) != 1).then_some(()));

        let ballast = cluster[1].data().join("ballast");
        fs::write(&ballast, vec![0; 32 << 20]).unwrap_err();
        let mut batches = 0;
        eventually("its log to find no room", || {
            batches += 1;
            book(&cluster[1], &cents(&format!("b{batches}"), 100));
            let leader = &cluster[cluster.leader_seen_by(2)];
            (leader.metric(r#"cluster_lag_batches{node="1"}"#) > 30.0).then_some(())
        });
        assert!(cluster[2].cli(&["cluster"]).stdout.contains("its disk is full"));
        eventually("it to let go of a call that the leader has given up", || {
            cluster[1].log().contains("it does not answer").then_some(())
        });

        cluster[1].stop();
        cluster[1].restart();
        assert_eq!(usd(&cluster[1], "bo", "total"), format!("{batches}.00"));
        resize_disk(&cluster[1], "1g");
        cluster.stop_and_verify();
    });
}

#[test]
#[ignore = "needs root, iproute2 and nftables"]
fn a_cluster_whose_disks_are_all_full_serves_reads_and_moves_to_a_larger_one() {
    isolated(|network| {
        let mut cluster = network.cluster("");
        cluster.nodes.values_mut().for_each(give_own_disk);
        cluster.nodes.values().for_each(|node| resize_disk(node, "32m"));
        eventually("every disk to be full", || {
            let shown = cluster[2].cli(&["cluster"]).stdout;
            (shown.matches("its disk is full").count() == 3).then_some(())
        });
        eventually("a refusal", || {
            let (_, refusal) = cluster[2].post("/v1/operations", &transfer("t", "1"));
            (refusal["code"] == "disk_full").then_some(())
        });
        assert_eq!(usd(&cluster[2], "ada", "total"), "1000.00");

        cluster.nodes.remove(&3);
        Host::of(&cluster, 3).take(&mut cluster, 4);
        cluster.start_node(4, &[1, 2, 4]);
        let request = json!({"node": 4, "address": cluster.addresses[&4], "replaces": 3});
        insist(&cluster[1], "POST", "/v1/cluster/nodes", &request.to_string());
        book(&cluster[2], &transfer("t", "1"));
        assert_eq!(cluster.leader_seen_by(4), 4);
    });
}
