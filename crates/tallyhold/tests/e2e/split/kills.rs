//! `kill -9` while payments flow.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;
use service::split::partition_of;

use super::{address, config, pair, settle, start, transfer};
use crate::cluster::{Cluster, book, usd};
use crate::harness::{Server, eventually};

const OPENED: usize = 20;
const FUNDS: u64 = 100_000;

#[test]
fn every_unit_of_money_is_found_after_each_ledger_is_killed_in_mid_flow() {
    let seed = std::env::var("TALLYHOLD_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut dice = fastrand::Rng::with_seed(seed);
    // Payments to the last few, who have no accounts, must come back.
    let names: Vec<_> = (0..OPENED + 4).map(|it| format!("user-{it}")).collect();
    let home = |name: &str| usize::from(partition_of(name, 12) > 5);
    let mut expected: BTreeMap<_, _> = names[..OPENED].iter().map(|it| (&**it, FUNDS)).collect();
    let mut sides = 0..;
    let mut ledgers = pair("").map(|server| {
        let side = sides.next().unwrap();
        let own = expected.iter().filter(|(name, _)| home(name) == side);
        server.funded(&own.map(|(&name, &funds)| (name, funds)).collect::<Vec<_>>())
    });

    let (mut ids, mut caught_in_flow) = (0.., 0);
    for round in 0..8 {
        let mut lists = [Vec::new(), Vec::new()];
        for id in ids.by_ref().take(1500) {
            let (from, to) = (&*names[dice.usize(..OPENED)], &**dice.choice(&names).unwrap());
            let amount = dice.u64(1..50);
            lists[home(from)].push(transfer(&format!("p-{id}"), from, to, amount));
            if let Some(payee) = expected.get_mut(to) {
                *payee += amount;
                *expected.get_mut(from).unwrap() -= amount;
            }
        }
        let (victim, lists) = (round % 2, lists.map(Value::from));
        // Its own list first, so that it dies with calls under way in both directions.
        for side in [victim, 1 - victim] {
            ledgers[side].apply(lists[side].clone());
        }
        std::thread::sleep(Duration::from_millis(dice.u64(..30)));
        ledgers[victim].kill();
        let delivery = &ledgers[1 - victim].get("/v1/split").1["ledgers"][victim]["delivery"];
        caught_in_flow += u32::from(delivery["lag"] != 0);
        if dice.u8(..4) == 0 {
            ledgers[1 - victim].restart();
        }
        ledgers[victim].restart();
        // As a client would that had seen no reply.
        ledgers[victim].apply(lists[victim].clone());
        let audit = ledgers[victim].get("/v1/split/audit").1;
        assert_eq!(audit["balanced"], true, "seed {seed}: {audit}");
    }
    assert!(caught_in_flow > 0, "no kill came before the deliveries were done");

    settle(&ledgers[0]);
    for (name, amount) in expected {
        let balance = format!("{amount}.00 {amount}.00 0.00");
        assert_eq!(ledgers[home(name)].usd(name), balance, "seed {seed}: {name}");
    }
    for ledger in &mut ledgers {
        assert_eq!(ledger.get("/v1/cases").1["count"], 0);
        ledger.stop();
        ledger.cli(&["verify", "--data", "tallyhold-data"]).success();
    }
}

#[test]
fn payments_go_on_in_both_directions_when_a_clusters_leader_dies() {
    let (nodes, west_address) = ([address(), address(), address()], address());
    let addresses = ["EAST".to_owned(), west_address.clone()];
    let urls = format!("{:?}", nodes.each_ref().map(|it| format!("http://{it}")));
    let config = |name| config(name, &addresses).replace("\"http://EAST\"", &urls);
    let mut east = Cluster::planned(&config("east"));
    for (id, address) in (1..).zip(&nodes) {
        east.nodes.insert(id, Server::at(address, &east.config(id, &[1, 2, 3])));
    }
    east.find_token(1);
    let west = start(&west_address, &config("west")).funded(&[("di", 1000)]);
    let [leader, follower, _] = east.roles();
    let funds = r#"[{"op":"define_asset","asset":"USD","scale":2},{"op":"open_account","account":"ada"},
        {"op":"deposit","id":"funds","account":"ada","asset":"USD","amount":1000}]"#;
    book(&east[follower], &serde_json::from_str(funds).unwrap());

    let pay = |node: &Server, from, to, amount, ids: std::ops::Range<u32>| {
        book(node, &ids.map(|id| transfer(&id.to_string(), from, to, amount)).collect());
    };
    pay(&west, "di", "ada", 2, 0..200);
    pay(&east[follower], "ada", "di", 1, 0..200);
    east[leader].kill();
    pay(&west, "di", "ada", 2, 200..400);
    pay(&east[follower], "ada", "di", 1, 100..400);
    eventually("the audit", || (west.get("/v1/split/audit").1["settled"] == true).then_some(()));
    assert_eq!(
        [usd(&east[follower], "ada", "total"), usd(&west, "di", "total")],
        ["1400.00", "600.00"]
    );
}
