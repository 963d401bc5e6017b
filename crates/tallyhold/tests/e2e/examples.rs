//! The programs in `examples/clients`, through a network that loses replies.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use memchr::memmem;

use crate::harness::{Server, run};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/clients");

/// A proxy that cuts the connection in place of the first reply to a request with `marker` in it.
/// The server has then booked the operation, and the client cannot know.
fn lose_one_reply(server: SocketAddr, marker: &'static str) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, has_lost) = (listener.local_addr().unwrap(), Arc::new(AtomicBool::new(false)));
    thread::spawn(move || {
        for client in listener.incoming() {
            let (client, has_lost) = (client.unwrap(), has_lost.clone());
            let (server, is_doomed) = (TcpStream::connect(server).unwrap(), AtomicBool::new(false));
            thread::spawn(move || {
                thread::scope(|scope| {
                    scope.spawn(|| relay(&server, &client, |_| !is_doomed.load(SeqCst)));
                    let mut sent = Vec::new();
                    relay(&client, &server, |bytes| {
                        sent.extend(bytes);
                        let is_marked = memmem::find(&sent, marker.as_bytes()).is_some();
                        is_doomed.fetch_or(is_marked && !has_lost.swap(true, SeqCst), SeqCst);
                        true
                    });
                });
            });
        }
    });
    address
}

fn relay(mut from: &TcpStream, mut to: &TcpStream, mut passes: impl FnMut(&[u8]) -> bool) {
    let mut copy = || -> io::Result<()> {
        let mut buffer = [0; 4096];
        loop {
            match from.read(&mut buffer)? {
                count if count > 0 && passes(&buffer[..count]) => to.write_all(&buffer[..count])?,
                _ => return Ok(()),
            }
        }
    };
    let _ = (copy(), to.shutdown(Shutdown::Both));
}

fn pays_once(program: &[&str]) {
    let server = Server::start().funded(&[("ada", 100), ("corner-cafe", 0)]);
    let http = server.url.trim_start_matches("http://").parse().unwrap();
    let [http, resp] = [http, server.resp_address].map(|to| lose_one_reply(to, "lunch-1/fill"));
    let pay = |order: &str, token: &str| {
        let mut command = Command::new(program[0]);
        command.args(&program[1..]).arg(order).current_dir(EXAMPLES).env("no_proxy", "*");
        command.env("TALLYHOLD_URL", format!("http://{http}")).env("TALLYHOLD_TOKEN", token);
        run(command.env("TALLYHOLD_REDIS_URL", format!("redis://{resp}")), "")
    };
    let paid = pay("lunch-1", &server.token);
    assert_eq!(paid.success(), "lunch-1: applied\nlunch-1/fill: applied before\n");
    assert_eq!(paid.stderr.matches("trying again").count(), 1, "{paid:?}");
    assert_eq!(server.usd("ada"), "40.10 40.10 0.00");

    let refused = pay("lunch-2", &server.token);
    assert!(refused.stderr.contains("ada has 40.10 USD available"), "{refused:?}");
    for failed in [refused, pay("lunch-3", "wrong")] {
        assert!(failed.code == Some(1) && !failed.stderr.contains("trying again"), "{failed:?}");
    }
}

#[test]
#[ignore = "needs python3"]
fn python_over_http() {
    pays_once(&["python3", "python/pay_http.py"]);
}

#[test]
#[ignore = "needs python3 with the redis package"]
fn python_over_the_redis_protocol() {
    pays_once(&["python3", "python/pay_redis.py"]);
}

#[test]
#[ignore = "needs node"]
fn node_over_http() {
    pays_once(&["node", "node/pay-http.js"]);
}

#[test]
#[ignore = "needs node, and `npm ci` in examples/clients/node"]
fn node_over_the_redis_protocol() {
    pays_once(&["node", "node/pay-redis.js"]);
}

#[test]
#[ignore = "needs a JDK, and Debian's libgoogle-gson-java"]
fn java_over_http() {
    pays_once(&["java", "-cp", "/usr/share/java/gson.jar", "java/PayHttp.java"]);
}

#[test]
#[ignore = "needs a JDK, and the jars of Jedis and its dependencies in JEDIS_CLASSPATH"]
fn java_over_the_redis_protocol() {
    let jars = std::env::var("JEDIS_CLASSPATH").expect("JEDIS_CLASSPATH names the jars");
    pays_once(&["java", "-cp", &jars, "java/PayRedis.java"]);
}
