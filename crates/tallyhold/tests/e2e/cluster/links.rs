//! Connections between nodes that are slow.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::Duration;

use serde_json::json;

use super::{Cluster, book, free_address};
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
