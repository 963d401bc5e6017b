//! A cluster under load while its machines crash, stall, lose their disks and lose each other.
//!
//! `FAULTS` says how many faults there are, and `FAULTS_SEED` chooses them. A smaller
//! `FAULTS_CHECKPOINT_BYTES` makes more snapshots.

mod history;
mod load;
mod machines;
mod nemesis;
mod network;

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use porcupine_rs::CheckResult;

use super::{Books, Cluster, feed, insist, usd};
use crate::harness::{Server, eventually};
use history::Seen;
use load::{Load, Notes};
use nemesis::Nemesis;

/// A node that is away for a few seconds needs a snapshot. With smaller ones, installing the whole
/// ledger would take most of a long run.
const CHECKPOINT_BYTES: u64 = 65_536;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |it| it.parse().expect(name))
}

#[test]
#[ignore = "needs root, iproute2 and nftables"]
fn random_faults_under_load_leave_one_linearizable_ledger() {
    network::isolated(|network| {
        let (count, seed) = (setting("FAULTS", 8), setting("FAULTS_SEED", 1));
        let (mut random, books) = (Rng::with_seed(seed), Books::new());
        let bytes = setting("FAULTS_CHECKPOINT_BYTES", CHECKPOINT_BYTES);
        let mut cluster =
            network.cluster(&format!("[storage]\ncheckpoint_bytes = {bytes}\n{}", books.sink()));
        let (load, mut faults) = (Load::prepare(&cluster[1]), BTreeMap::<_, u32>::new());
        let mut logs = std::thread::scope(|scope| {
            let _running = load.start(scope, &mut random);
            let mut nemesis = Nemesis::new(&mut cluster, &network, random.fork());
            for _ in 0..count {
                // One fault in four strikes before the cluster has got over the last.
                if random.u8(..4) > 0 {
                    let enough = load.transfers_answered.load(Relaxed) + 50;
                    let has_resumed = || load.transfers_answered.load(Relaxed) >= enough;
                    eventually("writes to resume", || has_resumed().then_some(()));
                }
                *faults.entry(nemesis.strike()).or_default() += 1;
            }
            nemesis.lost_logs
        });

        let notes = load.notes();
        assert_eq!(history::check(&notes.calls), CheckResult::Ok, "seed {seed}");
        let doctored = history::with_a_stale_read(&notes.calls);
        assert_eq!(history::check(&doctored), CheckResult::Illegal);
        let applied = check_ledger(&cluster, &notes, &books);
        let head = cluster.stop_and_verify();

        logs.extend(cluster.nodes.values().map(Server::log));
        let times = |words| logs.matches(words).count();
        assert_eq!(times("panicked"), 0);
        // Two are sent when the cluster forms.
        assert!(count < 8 || times("received the ledger") > 2, "no snapshot was installed");
        eprintln!(
            "seed {seed}: {faults:?}\n{} calls, {applied} transfers applied, {} found booked on a \
             retry, {} attachments, {} reigns, {} snapshots, head {head}",
            notes.calls.len(),
            notes.found_booked,
            notes.attachments.len(),
            times(r#""message":"leading""#),
            times("received the ledger"),
        );
    });
}

/// Compares the ledger and the sink with what the clients were told, and counts the transfers.
fn check_ledger(cluster: &Cluster, notes: &Notes, books: &Books) -> usize {
    let nodes: Vec<_> = cluster.nodes.values().collect();
    let booked = booked_transfers(nodes[0]);
    let places: HashMap<_, _> = booked.iter().zip(0..).collect();
    assert_eq!(places.len(), booked.len(), "a transfer was applied twice");
    let mut acknowledged = 0;
    for call in &notes.calls {
        if let Seen::Transfer { is_applied, .. } = call.seen {
            assert_eq!(places.contains_key(&call.id), is_applied, "{call:?}");
            acknowledged += usize::from(is_applied);
        }
    }
    assert_eq!(booked.len(), acknowledged, "a transfer was booked that nobody sent");
    for batch in &notes.batches {
        assert!(
            batch.iter().filter_map(|id| places.get(id)).is_sorted(),
            "{batch:?} changed order"
        );
    }
    assert!(books.await_ids(booked.len()) == booked, "the sink's rows are not the transfers");
    for ((path, content), node) in notes.attachments.iter().zip(nodes.iter().cycle()) {
        assert!(insist(node, "GET", path, "").1 == **content, "{path} has changed");
    }
    eventually("the holds to expire", || (usd(nodes[0], "ada", "frozen") == "0.00").then_some(()));
    booked.len()
}

/// Their ids, in the order of the feed.
fn booked_transfers(node: &Server) -> Vec<String> {
    let transfers = feed(node).into_iter().filter(|it| it["op"] == "transfer");
    transfers.map(|event| event["id"].as_str().unwrap().to_owned()).collect()
}
