//! A loaded server is stopped, politely or not, and must have kept its word.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use rustix::process::Signal;

use crate::harness::{Resp, Server, eventually};

const PAYEES: [&str; 3] = ["a", "b", "c"];
const WINDOW: usize = 50;

fn server() -> Server {
    // So small that the kills fall among checkpoints.
    let server = Server::with_config("storage.checkpoint_bytes = 16384");
    server.funded(&[("payer", 1_000_000_000), ("a", 0), ("b", 0), ("c", 0)])
}

/// Each pays 1, so a payee's balance counts how many took effect.
fn transfers(payee: &str, numbers: Range<usize>) -> Vec<String> {
    numbers.map(|number| format!("TRANSFER {payee}-{number} payer {payee} USD 1")).collect()
}

fn received(server: &Server, payee: &str) -> usize {
    server.usd(payee).split_once('.').unwrap().0.parse().unwrap()
}

struct Load {
    acknowledged: usize,
    sent: usize,
}

/// Keeps two windows of transfers in flight until the server goes away.
fn load(mut resp: Resp, payee: &str, start: usize, progress: &AtomicUsize) -> Load {
    let mut load = Load { acknowledged: start, sent: start };
    loop {
        if load.sent - load.acknowledged <= WINDOW {
            // If this fails, there may still be replies to read.
            let _ = resp.send(&transfers(payee, load.sent..load.sent + WINDOW));
            load.sent += WINDOW;
            continue;
        }
        let Some(reply) = resp.reply() else { return load };
        assert_eq!(reply, "OK");
        load.acknowledged += 1;
        progress.fetch_add(1, Relaxed);
    }
}

/// Signals the server once it has taken a checkpoint and acknowledged `count` more transfers,
/// and restarts it.
fn interrupt(server: &mut Server, signal: Signal, count: usize) -> [Load; 3] {
    let progress = &AtomicUsize::new(0);
    let loads = thread::scope(|scope| {
        let loaders = PAYEES.map(|payee| {
            let (resp, start) = (server.resp(), received(server, payee));
            scope.spawn(move || load(resp, payee, start, progress))
        });
        eventually("a checkpoint", || (server.metric("checkpoints_total") > 0.0).then_some(()));
        let goal = progress.load(Relaxed) + count;
        eventually("the load", || (progress.load(Relaxed) >= goal).then_some(()));
        server.signal(signal);
        loaders.map(|loader| loader.join().unwrap())
    });
    assert_eq!(server.wait().success(), signal != Signal::KILL);
    server.restart();
    loads
}

#[test]
fn after_each_kill_every_acknowledged_transfer_is_there_once() {
    let (mut server, mut random) = (server(), fastrand::Rng::with_seed(9));
    for _ in 0..6 {
        let loads = interrupt(&mut server, Signal::KILL, random.usize(1..800));
        for (payee, Load { acknowledged, sent }) in PAYEES.into_iter().zip(loads) {
            let kept = received(&server, payee);
            assert!((acknowledged..=sent).contains(&kept), "{acknowledged} {kept} {sent}");
            // A connection's commands take effect in order, so those kept are the first ones.
            let replies = server.resp().pipeline(&transfers(payee, 0..sent));
            for (number, reply) in replies.iter().enumerate() {
                assert_eq!(reply, if number < kept { "DUPLICATE" } else { "OK" }, "{number}");
            }
            assert_eq!(received(&server, payee), sent);
        }
    }
    let paid: usize = PAYEES.iter().map(|payee| received(&server, payee)).sum();
    assert_eq!(received(&server, "payer"), 1_000_000_000 - paid);
}

#[test]
fn a_fault_of_the_disk_ends_the_server_with_its_cause() {
    let mut server = server();
    std::fs::remove_dir_all(server.data().join("store")).unwrap();
    let mut resp = server.resp();
    let mut windows = (0..).step_by(WINDOW).map(|start| transfers("a", start..start + WINDOW));
    eventually("a checkpoint to fail", || {
        let _ = resp.send(&windows.next()?);
        (0..WINDOW).any(|_| resp.reply().as_deref() != Some("OK")).then_some(())
    });
    assert_eq!(server.wait().code(), Some(2));
    assert!(server.log().contains("error: the ledger stopped: "));
}

#[test]
fn a_polite_stop_answers_everything_that_it_applied() {
    let mut server = server();
    for signal in [Signal::TERM, Signal::INT] {
        let loads = interrupt(&mut server, signal, 500);
        for (payee, load) in PAYEES.into_iter().zip(loads) {
            assert_eq!(received(&server, payee), load.acknowledged);
        }
    }
}
