//! Exactly once, whatever breaks.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tallyhold_connect::{Phase, SyncState};

use crate::book::{self, Book};
use crate::place::until;
use crate::trouble::troubled_sink;
use crate::{Place, mirror, rules};

/// Runs `story` with the settings of a mirror, and checks the payments that it says it made.
pub fn as_mirror(place: &Place, story: impl FnOnce(&str) -> usize) {
    mirror::assert_paid(place, story(""));
}

pub fn as_rules(place: &Place, story: impl FnOnce(&str) -> usize) {
    rules::prepare(place, &["ada", "bo", "cy"]);
    rules::assert_paid(place, story(&rules::hasty()));
}

/// Breaks the connection once at each point of a transaction: before each call and after it.
fn break_everywhere(place: &Place, settings: &str) -> usize {
    let countdown = Arc::new(AtomicUsize::new(0));
    let broken_at = Arc::new(Mutex::new(Vec::new()));
    let (left, log, writing) = (countdown.clone(), broken_at.clone(), AtomicBool::new(false));
    let sink = troubled_sink(place, settings, move |call, after| {
        writing.store(call == "begin" || (writing.load(Relaxed) && call != "snapshot"), Relaxed);
        let count = || left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        let breaks = writing.load(Relaxed) && count() == Ok(1);
        log.lock().unwrap().extend(breaks.then(|| (call.to_owned(), after)));
        breaks
    });
    let book = Book::new();
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    let mut rounds = 0;
    while !broken_at.lock().unwrap().contains(&("commit".into(), true)) {
        countdown.store(rounds + 1, Relaxed);
        book.pay(rounds * 12..rounds * 12 + 12);
        book.drain(&sink);
        rounds += 1;
    }
    assert!(rounds >= 8 && sink.status().outages >= rounds as u64);
    rounds * 12
}

pub fn a_mirror_survives_a_fault_at_any_call(place: Place) {
    as_mirror(&place, |settings| break_everywhere(&place, settings));
}

pub fn rules_run_once_after_a_fault_at_any_call(place: Place) {
    as_rules(&place, |settings| break_everywhere(&place, settings));
}

const VICTIM: &str = "TALLYHOLD_TEST_VICTIM";

/// In the process that [`kill_thrice`] starts: syncs as far as one call, and waits to be killed.
fn be_the_victim() {
    let Ok(orders) = std::env::var(VICTIM) else { return };
    let [folder, url, settings, last_call]: [String; 4] = serde_json::from_str(&orders).unwrap();
    let writing = AtomicBool::new(false);
    let sink = troubled_sink(&Place::at(url), &settings, move |call, after| {
        if writing.fetch_or(call == "swap", Relaxed) && format!("{call} {after}") == last_call {
            println!("\n{VICTIM}");
            std::thread::sleep(std::time::Duration::MAX);
        }
        false
    });
    let _running = sink.start(&book::open(folder.as_ref()));
    until(&sink, || false);
}

/// Kills a process with its transaction begun, with it all but committed, and just after that.
fn kill_thrice(place: &Place, settings: &str) -> usize {
    let scratch = tempfile::TempDir::new().unwrap();
    let mut book = Book::new();
    for (round, last_call) in ["swap true", "commit false", "commit true"].into_iter().enumerate() {
        book.pay(round * 12..round * 12 + 12);
        book.closed(|folder| {
            let orders = serde_json::json!([folder, place.url, settings, last_call]);
            let mut victim = Command::new(std::env::current_exe().unwrap())
                .args([std::thread::current().name().unwrap(), "--exact"])
                .args(["--include-ignored", "--nocapture"])
                .env(VICTIM, orders.to_string())
                .env("TMPDIR", scratch.path())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            let mut lines = BufReader::new(victim.stdout.take().unwrap()).lines();
            let reached = lines.any(|line| line.unwrap() == VICTIM);
            victim.kill().unwrap();
            victim.wait().unwrap();
            assert!(reached, "the sink never got to {last_call}");
        });
    }
    book.pay(0..48);
    let sink = place.sink(settings);
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    48
}

pub fn a_mirror_survives_being_killed(place: Place) {
    be_the_victim();
    as_mirror(&place, |settings| kill_thrice(&place, settings));
}

pub fn rules_run_once_after_being_killed(place: Place) {
    be_the_victim();
    as_rules(&place, |settings| kill_thrice(&place, settings));
}

fn race(place: &Place, settings: &str) -> usize {
    let book = Book::new();
    let sinks = [place.sink(settings), place.sink(settings)];
    let _running = sinks.each_ref().map(|sink| sink.start(&book.engine));
    for round in 0..5 {
        sinks.iter().for_each(|sink| book.drain(sink));
        book.pay(round * 120..round * 120 + 120);
    }
    sinks.iter().for_each(|sink| book.drain(sink));
    assert!(sinks.iter().any(|sink| sink.status().outages > 0), "they never met");
    600
}

pub fn two_servers_fill_one_mirror(place: Place) {
    as_mirror(&place, |settings| race(&place, settings));
}

pub fn rules_run_once_from_two_servers(place: Place) {
    as_rules(&place, |settings| race(&place, settings));
}

pub fn a_long_outage_uses_up_no_tries(place: Place) {
    as_rules(&place, |settings| {
        let down = Arc::new(AtomicBool::new(true));
        let is_down = down.clone();
        let sink =
            troubled_sink(&place, settings, move |call, _| call == "run" && is_down.load(Relaxed));
        let book = Book::new();
        book.pay(0..12);
        let _running = sink.start(&book.engine);
        until(&sink, || sink.status().outages > 4 && sink.status().phase == Phase::Down);
        assert_eq!(sink.status().parked, 0);
        assert_ne!(book.state(&sink, "bank:0"), SyncState::Synced);
        down.store(false, Relaxed);
        book.drain(&sink);
        12
    });
}
