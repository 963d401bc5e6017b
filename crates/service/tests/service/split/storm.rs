//! Three ledgers pay each other over a wire that loses calls and replies, under a running audit.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use tallyhold_service::split::partition_of;
use tempfile::TempDir;

use super::{Network, Node, config, transfer};

const LEDGERS: [(&str, &str); 3] = [("a", "0-3"), ("b", "4-7"), ("c", "8-11")];
const OPENED: usize = 24;
const FUNDS: u32 = 100_000;

#[test]
fn every_audit_balances_and_every_payment_counts_once() {
    (0..2).for_each(storm);
}

fn storm(seed: u64) {
    let (folder, network) = (TempDir::new().unwrap(), Network::new(seed));
    let names: Vec<_> = (0..OPENED + 6).map(|it| format!("user-{it}")).collect();
    let mut nodes = LEDGERS.map(|(name, _)| {
        Node::open(&folder.path().join(name), Some(config(name, &LEDGERS)), &network).unwrap()
    });
    let home = |name: &str| partition_of(name, 12) as usize / 4;
    let mut expected = BTreeMap::new();
    for name in &names[..OPENED] {
        nodes[home(name)].fund(&[name], FUNDS);
        expected.insert(name, FUNDS);
    }
    network.loss_percent.store(10, Relaxed);
    nodes.iter_mut().for_each(Node::deliver);

    let mut dice = fastrand::Rng::with_seed(seed);
    std::thread::scope(|scope| {
        // Payments flow until the auditor has caught them on their way often enough.
        let auditor = scope.spawn(|| {
            for node in nodes.iter().cycle().take(24) {
                node.audit_until(|audit| {
                    assert!(audit.balanced, "seed {seed}: {audit:#?}");
                    audit.count > 0
                });
            }
        });
        for id in (0..).take_while(|_| !auditor.is_finished()) {
            let (from, to) = (&names[dice.usize(..OPENED)], dice.choice(&names).unwrap());
            let amount = dice.u32(1..10);
            nodes[home(from)].send(transfer(&id.to_string(), from, to, amount)).unwrap();
            if let Some(payee) = expected.get_mut(to) {
                *payee += amount;
                *expected.get_mut(from).unwrap() -= amount;
            }
            std::thread::sleep(std::time::Duration::from_micros(300));
        }
    });
    nodes[0].settle();
    for (name, amount) in expected {
        assert_eq!(nodes[home(name)].usd(name), format!("{amount}.00"), "seed {seed}: {name}");
    }
}
