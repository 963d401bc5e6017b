//! Kafka sources and sinks, against librdkafka's mock cluster over real sockets. What a mapping
//! makes of a message is tested in `tallyhold-kafka`.
//!
//! The tests in `suite` need nothing that only the mock can do, so they also run against the broker
//! that `TALLYHOLD_KAFKA` names: `cargo test -p tallyhold --test e2e real_broker -- --ignored`.

mod broker;
#[cfg(feature = "sqlite")]
mod exchange;
mod failover;
mod faults;
mod front;
#[cfg(feature = "mongodb")]
mod mongos;
mod security;
mod settings;
mod split;
mod suite;

use serde_json::{Value, json};

use crate::harness::{Server, eventually};

fn deposit(account: &str, amount: u32) -> String {
    json!({"op": "deposit", "account": account, "asset": "USD", "amount": amount}).to_string()
}

/// A server with USD and the empty accounts ada and bo. They are there before `config` is.
fn start(config: &str) -> Server {
    let mut server = Server::start().funded(&[("ada", 0), ("bo", 0)]);
    configure(&mut server, config);
    server
}

/// Kills the server, and starts it with another configuration.
fn configure(server: &mut Server, config: &str) {
    std::fs::write(server.folder.path().join("tallyhold.toml"), config).unwrap();
    server.restart();
}

/// Waits until the one source, or the one sink, is as wanted.
#[track_caller]
fn status(server: &Server, list: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
    eventually(list, || {
        Some(server.get(&format!("/v1/{list}")).1[list][0].take()).filter(&is_wanted)
    })
}

/// Waits until the source's offsets add up to `count`.
#[track_caller]
fn read(server: &Server, count: u64) -> Value {
    status(server, "sources", |source| {
        let partitions = source["partitions"].as_array().into_iter().flatten();
        partitions.map(|it| it["offset"].as_u64().unwrap()).sum::<u64>() == count
    })
}

#[track_caller]
fn published(server: &Server) -> Value {
    status(server, "sinks", |sink| sink["state"] == "running" && sink["lag"] == 0)
}

fn cases(server: &Server, state: &str) -> Vec<Value> {
    let query = if state == "all" { String::new() } else { format!("?state={state}") };
    server.get(&format!("/v1/cases{query}")).1["cases"].as_array().unwrap().clone()
}

fn act(server: &Server, case: &Value, action: &str) -> (u16, Value) {
    server.post(&format!("/v1/cases/{}", case["id"].as_str().unwrap()), &json!({"action": action}))
}

/// Has everything read again, and waits until `count` more messages have been.
#[track_caller]
fn replay(server: &Server, count: u64) {
    let before = status(server, "sources", |it| it["state"] == "running")["messages"].as_u64();
    server.cli(&["sources", "replay", "in"]).success();
    status(server, "sources", |source| source["messages"] == before.unwrap() + count);
}
