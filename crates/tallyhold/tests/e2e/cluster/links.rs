//! Connections between nodes that are slow, or fall silent.

use std::io::{self, Read};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::OnceLock;
use std::time::Duration;

use serde_json::json;

use super::{Cluster, book, cents, free_address};
use crate::harness::Server;

/// Starts a node whose callers reach it through `inward`, which copies from a caller to the node.
fn start_behind(
    cluster: &mut Cluster,
    id: u64,
    members: &[u64],
    inward: fn(&TcpStream, &TcpStream) -> io::Result<()>,
) {
    let (front, back) = (TcpListener::bind(&cluster.addresses[&id]).unwrap(), free_address());
    let config = format!("{}\nlisten = '{back}'", cluster.config(id, members));
    cluster.nodes.insert(id, Server::without_token(&config));
    let relay = move |caller: TcpStream| {
        let node = TcpStream::connect(back)?;
        std::thread::scope(|scope| {
            scope.spawn(|| pass(&node, &caller));
            inward(&caller, &node)
        })
    };
    std::thread::spawn(move || {
        for caller in front.incoming().flatten() {
            let relay = relay.clone();
            std::thread::spawn(move || relay(caller));
        }
    });
}

fn pass(mut from: &TcpStream, mut to: &TcpStream) -> io::Result<()> {
    drop(to.set_nodelay(true).and_then(|()| io::copy(&mut from, &mut to)));
    to.shutdown(Shutdown::Both)
}

#[test]
fn nodes_that_are_slow_to_connect_still_elect_a_leader() {
    let mut cluster = Cluster::planned("");
    for id in 1..=3 {
        start_behind(&mut cluster, id, &[1, 2, 3], |caller, node| {
            // Longer than an election takes.
            std::thread::sleep(Duration::from_millis(700));
            pass(caller, node)
        });
    }
    cluster.find_token(1);
    book(&cluster[1], &json!({"op": "open_account", "account": "ada"}));
}

#[test]
fn a_transfer_of_the_ledger_does_not_wait_for_one_that_has_fallen_silent() {
    const CUT_AFTER_BYTES: u64 = 200_000;
    static WAS_CUT: OnceLock<()> = OnceLock::new();
    // Booked before the cluster began, this travels in the transfer and never in the log.
    let mut single = Server::start().funded(&[("ada", 1), ("bo", 0)]);
    let mut batch = cents("large", 8);
    for transfer in batch.as_array_mut().unwrap() {
        transfer["metadata"] = json!({"note": "x".repeat(60_000)});
    }
    book(&single, &batch);
    let mut cluster = Cluster::planned("");
    std::fs::write(single.folder.path().join("tallyhold.toml"), cluster.config(1, &[1])).unwrap();
    single.restart();
    cluster.nodes.insert(1, single);
    start_behind(&mut cluster, 2, &[1, 2], |caller, mut node| {
        let passed = io::copy(&mut caller.take(CUT_AFTER_BYTES), &mut node)?;
        // The node is not told, as if the leader's machine had lost its power.
        match passed == CUT_AFTER_BYTES && WAS_CUT.set(()).is_ok() {
            true => caller.shutdown(Shutdown::Both),
            false => pass(caller, node),
        }
    });
    cluster[1].cli(&["cluster", "add", "2", &cluster.addresses[&2]]).success();
    assert!(cluster[2].log().contains("gives way to a later one"));
    cluster.agreed_head();
}
