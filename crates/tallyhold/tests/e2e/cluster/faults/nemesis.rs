//! The faults. The seed chooses which come, whom they strike and for how long; when they land in
//! the nodes' work is up to the scheduler.

use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;

use super::network::{Host, Network};
use crate::cluster::Cluster;
use crate::harness::eventually;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    /// Two nodes, or all three.
    KillMost,
    Pause,
    /// One node is cut off from both others.
    Isolate,
    /// It hears nothing from them, or they nothing from it.
    OneWay,
    /// Two nodes are cut off from each other, and the third reaches both.
    CutOneLink,
    Handover,
    WipeAndReplace,
}

const FAULTS: [Fault; 8] = {
    use Fault::*;
    [Kill, KillMost, Pause, Isolate, OneWay, CutOneLink, Handover, WipeAndReplace]
};

pub struct Nemesis<'a> {
    cluster: &'a mut Cluster,
    network: &'a Network,
    random: Rng,
    /// Dealt like cards, so that even a short run has every kind.
    deck: Vec<Fault>,
    /// What wiped nodes had logged.
    pub lost_logs: String,
}

impl<'a> Nemesis<'a> {
    pub fn new(cluster: &'a mut Cluster, network: &'a Network, random: Rng) -> Self {
        Self { cluster, network, random, deck: Vec::new(), lost_logs: String::new() }
    }

    /// Causes a fault and ends it. The cluster may not have recovered by the time this returns.
    pub fn strike(&mut self) -> Fault {
        if self.deck.is_empty() {
            self.deck = FAULTS.into();
            self.random.shuffle(&mut self.deck);
        }
        let (fault, nodes) = (self.deck.pop().unwrap(), self.victim_first());
        eprintln!("{} {fault:?}, nodes {nodes:?}", jiff::Timestamp::now());
        let [victim, second, third] = nodes.map(|node| Host::of(self.cluster, node));
        let both_ways = |other| [(victim, other), (other, victim)];
        match fault {
            Fault::Kill => self.kill(&nodes[..1]),
            Fault::KillMost => {
                let count = self.random.usize(2..=3);
                self.kill(&nodes[..count]);
            }
            Fault::Pause => {
                self.cluster[nodes[0]].signal(Signal::STOP);
                self.let_it_last();
                self.cluster[nodes[0]].signal(Signal::CONT);
            }
            Fault::Isolate => self.cut(&[both_ways(second), both_ways(third)].concat()),
            Fault::OneWay => {
                let way = self.random.usize(..2);
                self.cut(&[both_ways(second)[way], both_ways(third)[way]]);
            }
            Fault::CutOneLink => self.cut(&both_ways(second)),
            Fault::Handover => self.cluster.hand_over(nodes[1]),
            Fault::WipeAndReplace => self.replace(nodes),
        }
        for (id, node) in &mut self.cluster.nodes {
            assert!(node.is_running(), "node {id} has stopped by itself");
        }
        fault
    }

    /// Two times in three the victim is the leader, if there is one.
    fn victim_first(&mut self) -> [u64; 3] {
        let mut nodes: Vec<u64> = self.cluster.nodes.keys().copied().collect();
        self.random.shuffle(&mut nodes);
        if self.random.u8(..3) > 0 {
            let leader = self.cluster[nodes[0]].get("/v1/cluster").1["leader"].as_u64();
            nodes.sort_by_key(|node| Some(*node) != leader);
        }
        nodes.try_into().unwrap()
    }

    /// Some faults end before an election, some during one, and most after it.
    fn let_it_last(&mut self) {
        sleep(Duration::from_millis(self.random.u64(300..3000)));
    }

    fn kill(&mut self, nodes: &[u64]) {
        nodes.iter().for_each(|&node| self.cluster[node].signal(Signal::KILL));
        self.let_it_last();
        nodes.iter().for_each(|&node| self.cluster[node].restart());
        self.perhaps_kill_soon(nodes[0]);
    }

    /// A node that has just started is replaying its log, or being sent the ledger.
    fn perhaps_kill_soon(&mut self, node: u64) {
        if self.random.bool() {
            sleep(Duration::from_millis(self.random.u64(..600)));
            self.cluster[node].restart();
        }
    }

    fn cut(&mut self, links: &[(Host, Host)]) {
        links.iter().for_each(|&(to, from)| self.network.deafen(to, from));
        self.let_it_last();
        self.network.heal();
    }

    fn replace(&mut self, [old, second, third]: [u64; 3]) {
        let new = self.cluster.addresses.keys().max().unwrap() + 1;
        self.lost_logs += &self.cluster.nodes.remove(&old).unwrap().log();
        Host::of(self.cluster, old).take(self.cluster, new);
        self.cluster.start_node(new, &[second, third, new]);
        let (address, old, id) =
            (self.cluster.addresses[&new].clone(), old.to_string(), new.to_string());
        let request = format!(r#"{{"node": {id}, "address": "{address}", "replaces": {old}}}"#);
        eventually("the new node to be taken in", || {
            (self.cluster[second].http("POST", "/v1/cluster/nodes", &request).0 == 200)
                .then_some(())
        });
        let struck = self.random.choice([new, second, third]).unwrap();
        self.perhaps_kill_soon(struck);
        eventually("the replacement", || {
            let replace = ["cluster", "replace", &old, "--with", &id, &address];
            (self.cluster[third].cli(&replace).code == Some(0)).then_some(())
        });
    }
}
