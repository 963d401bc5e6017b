//! What only a real server can show.
#![allow(dead_code, reason = "unused in a build with no server's driver")]

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tallyhold_connect::Phase;

use crate::Place;
use crate::book::Book;
use crate::faults::{as_mirror, as_rules};
use crate::place::{SERVERS, until};
use crate::trouble::troubled_sink;

/// With rules where there is SQL, since `balance + :amount` shows a repeat best.
fn in_either_mode(place: &Place, story: impl FnOnce(&str) -> usize) {
    if place.has_sql() { as_rules(place, story) } else { as_mirror(place, story) }
}

/// The `host:port` of a URL.
fn host(url: &str) -> &str {
    let rest = url.split_once("://").unwrap().1;
    rest.rsplit('@').next().unwrap().split('/').next().unwrap()
}

/// Passes bytes to and from `server`. While `lose` is set, a reply closes its connection instead.
fn proxy(server: String, lose: Arc<AtomicBool>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let (mut upstream, lose) = (TcpStream::connect(&server).unwrap(), lose.clone());
            let (mut from, mut to) = (client.try_clone().unwrap(), upstream.try_clone().unwrap());
            std::thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
            std::thread::spawn(move || {
                let mut reply = [0; 4096];
                while let Ok(length @ 1..) = upstream.read(&mut reply)
                    && !lose.load(SeqCst)
                    && client.write_all(&reply[..length]).is_ok()
                {}
                client.shutdown(Shutdown::Both)
            });
        }
    });
    address
}

pub fn the_reply_to_a_commit_is_lost(place: Place) {
    in_either_mode(&place, |settings| {
        let [lose, armed] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
        let address = proxy(host(&place.url).into(), lose.clone());
        let proxied = Place::at(place.url.replace(host(&place.url), &address));
        let trigger = armed.clone();
        let sink = troubled_sink(&proxied, settings, move |call, after| {
            lose.store(call == "commit" && !after && trigger.swap(false, SeqCst), SeqCst);
            false
        });
        let book = Book::new();
        let _running = sink.start(&book.engine);
        book.drain(&sink);
        let before = sink.status();
        armed.store(true, SeqCst);
        book.pay(0..12);
        book.drain(&sink);
        // The sink never heard of the commit, and did not make it again.
        assert!(sink.status().outages > before.outages);
        assert_eq!(sink.status().written, before.written);
        12
    });
}

pub fn the_database_is_killed_in_the_middle_of_a_batch(mut place: Place) {
    place.share = None;
    let _alone = SERVERS.write();
    // A connection to this address has the server killed and started again, and then closes.
    let variable = format!("{}_RESTART", place.variable);
    let switch = std::env::var(&variable).unwrap_or_else(|_| panic!("{variable} is not set"));
    in_either_mode(&place, |settings| {
        let armed = Arc::new(AtomicBool::new(false));
        let trigger = armed.clone();
        let sink = troubled_sink(&place, settings, move |call, after| {
            if call == "commit" && !after && trigger.swap(false, SeqCst) {
                let answer = io::read_to_string(TcpStream::connect(&switch).unwrap()).unwrap();
                assert_eq!(answer, "restarted");
            }
            false
        });
        let book = Book::new();
        let _running = sink.start(&book.engine);
        book.pay(0..120);
        book.drain(&sink);
        armed.store(true, SeqCst);
        book.pay(120..240);
        book.drain(&sink);
        assert!(sink.status().outages > 0);
        place.reconnect();
        240
    });
}

pub fn a_wrong_password_is_reported_and_never_shown(place: Place) {
    let (scheme, rest) = place.url.split_once("://").unwrap();
    let (host, path) = (host(&place.url), rest.rsplit_once('/').unwrap().1);
    // Named as its password is, so that the server's own message quotes it.
    let wrong = Place::at(format!("{scheme}://hunter2:hunter2@{host}/{path}"));
    let (book, sink) = (Book::new(), wrong.sink(""));
    let _running = sink.start(&book.engine);
    until(&sink, || sink.status().phase == Phase::Down);
    let shown = format!("{:?} {:?}", sink.status(), sink.config());
    assert!(!shown.contains("hunter2"), "{shown}");
}
