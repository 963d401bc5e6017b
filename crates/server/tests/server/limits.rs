//! Clients that send too much, too slowly or too many at once, and stopping among them.

use std::io::Read;
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};
use tallyhold_server::Limits;

use crate::client::Client;
use crate::harness::{Running, connect, eventually, funded, funded_with, transfer, with};

const PATH: &str = "/v1/operations";
const SHORT: Duration = Duration::from_secs(1);

/// A body of about 100 kB that applies under `id`.
fn large(id: &str) -> String {
    format!("{}{}", transfer(id, "1"), " ".repeat(100_000))
}

#[test]
fn a_body_over_the_limit_is_refused_even_to_a_client_that_sends_it_all_first() {
    let server = funded_with(Limits { body_bytes: 1000, ..Limits::default() });
    let reply = server.admin().call("POST", PATH, vec![b' '; 16 << 20]);
    assert!(reply.error(413, "too_large").contains("1000"));

    let mut chunked = server.admin();
    chunked.send_head("POST", PATH, "Transfer-Encoding: chunked");
    chunked.write(format!("3e9\r\n{}\r\n", " ".repeat(1001)));
    chunked.reply().error(413, "too_large");
    chunked.expect_close();
    assert_eq!(server.admin().call("POST", PATH, format!("{:1000}", "[]")).ok(), json!([]));
}

#[test]
fn headers_over_the_limit_are_refused() {
    let server = funded();
    let mut client = server.admin();
    client.send_head("GET", "/healthz", &format!("Cookie: {}", "c".repeat(40_000)));
    assert_eq!(client.reply().status, 431);
}

#[test]
fn a_connection_over_the_limit_is_told_so_on_either_port() {
    let server = funded_with(Limits { connections: 1, ..Limits::default() });
    let admitted = || {
        let mut client = None;
        eventually(|| client.insert(server.admin()).get("/healthz").status == 200);
        client
    };
    let only = admitted();
    let reply = server.admin().get("/healthz");
    reply.error(503, "too_many_connections");
    assert_eq!(reply.header("retry-after"), Some("1"));
    let mut refusal = String::new();
    connect(server.resp).read_to_string(&mut refusal).unwrap();
    assert_eq!(refusal, "-ERR max number of clients reached\r\n");
    drop(only);
    admitted();
}

#[test]
fn silent_and_slow_senders_are_dropped() {
    let server = funded_with(Limits { stall: SHORT, ..Limits::default() });
    let [mut busy, mut silent, mut half_a_head, mut half_a_body] = [(); 4].map(|()| server.admin());
    busy.get("/healthz").ok();
    half_a_head.write("GET /healthz HTTP/1.1\r\nHo");
    half_a_body.send_head("POST", PATH, "Content-Length: 60000000");
    half_a_body.write("[");
    // The body that was only announced takes nothing from this one.
    busy.call("POST", PATH, large("t")).ok();
    half_a_body.reply().error(408, "timeout");
    silent.expect_close();
    half_a_head.expect_close();
    busy.get("/healthz").ok();
}

#[test]
fn an_idle_connection_is_closed_but_a_waiting_one_is_not() {
    let server = funded_with(Limits { idle: SHORT, stall: SHORT, ..Limits::default() });
    let [mut waiting, mut idle] = [(); 2].map(|()| server.admin());
    waiting.send("GET", "/v1/feed?after=4&wait=300", "");
    idle.get("/healthz").ok();
    idle.expect_close();
    server.admin().apply(json!([transfer("t", "1")]));
    assert_eq!(waiting.reply().ok()["next"], 5);
}

/// A client that has asked for far more than the sockets can hold, and reads none of it.
fn deaf_reader(server: &Running) -> Client {
    let metadata = json!({"text": "x".repeat(60_000)});
    let bulky = |id: u32| with(transfer(&id.to_string(), "0.01"), "metadata", metadata.clone());
    server.admin().apply((0..16).map(bulky).collect::<Value>());
    let mut deaf = server.admin();
    (0..200).for_each(|_| deaf.send("GET", "/v1/feed", ""));
    deaf
}

#[test]
fn a_client_that_stops_reading_holds_one_reply_and_is_dropped() {
    let server = funded_with(Limits { stall: 2 * SHORT, ..Limits::default() });
    let _deaf = deaf_reader(&server);
    let mut most_buffered = 0.0_f64;
    eventually(|| {
        assert_eq!(server.admin().submit(transfer("t", "1")).status, 200);
        most_buffered = most_buffered.max(server.metric("http_buffered_bytes"));
        server.metric(r#"connections{protocol="http"}"#) == 1.0
    });
    assert!((900_000.0..2_000_000.0).contains(&most_buffered), "{most_buffered}");
    eventually(|| server.metric("http_buffered_bytes") == 0.0);
}

#[test]
fn with_memory_spent_large_bodies_are_refused_and_small_ones_served() {
    let server = funded_with(Limits { buffered_bytes: 900_000, ..Limits::default() });
    let mut slow = server.admin();
    slow.send_head("POST", PATH, "Content-Length: 1000000");
    slow.write(" ".repeat(999_998));
    eventually(|| server.metric("http_buffered_bytes") == 999_998.0);
    server.admin().call("POST", PATH, large("t")).error(503, "busy");
    server.admin().apply(json!([transfer("u", "1")]));
    slow.write("[]");
    slow.reply().ok();
    assert_eq!(server.admin().call("POST", PATH, large("t")).ok().get("duplicate"), None);
}

#[test]
fn past_the_backlog_a_request_is_shed_before_it_is_parsed() {
    let server = funded_with(Limits { backlog_bytes: 90_000, ..Limits::default() });
    let paused = server.pause_writer();
    let [mut first, mut shed, mut single] = [(); 3].map(|()| server.admin());
    first.send("POST", PATH, large("t"));
    eventually(|| server.metric("http_backlog_bytes") > 90_000.0);
    let reply = shed.call("POST", PATH, format!("not JSON {}", large("u")));
    reply.error(503, "busy");
    assert_eq!(reply.header("retry-after"), Some("1"));
    single.send("POST", PATH, transfer("v", "1").to_string());
    drop(paused);
    assert_eq!(first.reply().ok()["sequence"], 5);
    assert_eq!(single.reply().ok()["sequence"], 6);
    assert_eq!(shed.call("POST", PATH, large("u")).ok()["sequence"], 7);
}

#[test]
fn stopping_answers_what_has_begun_and_takes_nothing_new() {
    let server = funded_with(Limits { drain: Duration::from_secs(300), ..Limits::default() });
    let [mut idle, mut waiting, mut writing] = [(); 3].map(|()| server.admin());
    idle.get("/healthz").ok();
    // The second request is read as soon as the first has been answered.
    waiting.send("GET", "/healthz", "");
    waiting.send("GET", "/v1/feed?after=99&wait=300", "");
    waiting.reply().ok();
    let paused = server.pause_writer();
    writing.send("POST", PATH, transfer("t", "1").to_string());
    eventually(|| server.metric("queued_bytes") > 0.0);

    server.begin_stopping();
    idle.expect_close();
    assert!(TcpStream::connect(server.http).is_err());
    drop(paused);
    assert_eq!(writing.reply().ok()["status"], "applied");
    assert_eq!(waiting.reply().ok()["events"], json!([]));
    server.restart().admin().get("/v1/operations/t").ok();
}

#[test]
fn stopping_does_not_wait_for_ever() {
    let long = Duration::from_secs(300);
    let server = funded_with(Limits { drain: SHORT / 10, stall: long, ..Limits::default() });
    let mut slow = server.admin();
    slow.send_head("POST", PATH, "Content-Length: 2");
    slow.write("[");
    eventually(|| server.metric("http_buffered_bytes") == 1.0);
    server.stop();
    slow.expect_close();
}
