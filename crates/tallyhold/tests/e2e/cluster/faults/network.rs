//! Three machines on a bridge, as network namespaces.
//!
//! A test first starts itself again in namespaces of its own for the network, mounts and processes.
//! So nothing that it sets up can be seen from outside, and however it ends, the kernel removes it all.

use std::net::{Ipv4Addr, SocketAddr};
use std::process::Command;

use crate::cluster::Cluster;
use crate::harness::{Machine, run};

/// Set in the inner process. It names a file to make once the test has passed.
const PASSED: &str = "FAULTS_PASSED";
pub const NODE_PORT: u16 = 7472;

/// Runs `test`, the body of the calling test, in new namespaces.
pub fn isolated(test: impl FnOnce(Network)) {
    if let Some(passed) = std::env::var_os(PASSED) {
        test(Network::lay());
        return std::fs::write(passed, "").unwrap();
    }
    let (folder, thread) = (tempfile::tempdir().unwrap(), std::thread::current());
    let passed = folder.path().join("passed");
    let status = Command::new("unshare")
        .args(["--net", "--mount", "--pid", "--mount-proc", "--kill-child"])
        .arg(std::env::current_exe().unwrap())
        .args([thread.name().unwrap(), "--exact", "--ignored", "--nocapture", "--quiet"])
        .envs([(PASSED, passed.as_path()), ("TMPDIR", folder.path())])
        .status()
        .unwrap();
    assert!(status.success() && passed.exists(), "it failed in its namespaces: {status}");
}

/// Runs a command whose words are separated by spaces.
#[track_caller]
pub fn system(command: &str, input: &str) {
    let mut words = command.split(' ');
    run(Command::new(words.next().unwrap()).args(words), input).success();
}

/// Only [`isolated`] makes one, so no rule can reach the real network.
pub struct Network(());

/// One of the three machines. A node that replaces another takes over its host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Host(u8);

pub const HOSTS: [Host; 3] = [Host(1), Host(2), Host(3)];

impl Host {
    pub fn of(cluster: &Cluster, node: u64) -> Self {
        HOSTS.into_iter().find(|host| host.http() == cluster.machines[&node].http).unwrap()
    }

    pub fn ip(self) -> Ipv4Addr {
        Ipv4Addr::new(10, 77, 0, self.0)
    }

    pub fn http(self) -> SocketAddr {
        (self.ip(), 7470).into()
    }

    pub fn resp(self) -> SocketAddr {
        (self.ip(), 7471).into()
    }

    fn enter(self) -> String {
        format!("ip netns exec host{}", self.0)
    }

    /// Has `node` run here from its next start on an empty folder.
    pub fn take(self, cluster: &mut Cluster, node: u64) {
        let wrapper = self.enter().split(' ').map(String::from).collect();
        cluster.machines.insert(node, Machine { wrapper, http: self.http(), resp: self.resp() });
        cluster.addresses.insert(node, format!("{}:{NODE_PORT}", self.ip()));
    }
}

impl Network {
    /// The test itself is on the bridge, and reaches every host whatever is cut between them.
    fn lay() -> Self {
        // `ip netns` keeps its names there.
        system("mount -t tmpfs tmpfs /run", "");
        let hub =
            "link set lo up\nlink add name hub up type bridge\naddr add 10.77.0.254/24 dev hub";
        system("ip -batch -", hub);
        for host @ Host(number) in HOSTS {
            let cable = format!(
                "netns add host{number}\n\
                 link add name port{number} up master hub type veth peer name eth0 netns host{number}"
            );
            system("ip -batch -", &cable);
            let inside =
                format!("link set lo up\nlink set eth0 up\naddr add {}/24 dev eth0", host.ip());
            system(&format!("{} ip -batch -", host.enter()), &inside);
        }
        let network = Self(());
        network.heal();
        network
    }

    /// As [`Cluster::start`], with a node on each host.
    pub fn cluster(&self, settings: &str) -> Cluster {
        let mut cluster = Cluster::planned(settings);
        (1..).zip(HOSTS).for_each(|(node, host)| host.take(&mut cluster, node));
        cluster.with_three_nodes()
    }

    /// `to` hears nothing more from `from`.
    pub fn deafen(&self, to: Host, from: Host) {
        self.nft(to, &format!("add rule ip faults input ip saddr {} drop", from.ip()));
    }

    /// As a firewall would: `from` cannot call `to`, but can still answer its calls.
    pub fn block_calls(&self, from: Host, to: Host) {
        let rule = format!("ip saddr {} tcp dport {NODE_PORT} drop", from.ip());
        self.nft(to, &format!("add rule ip faults input {rule}"));
    }

    pub fn heal(&self) {
        let empty = "add table ip faults\n\
                     add chain ip faults input { type filter hook input priority 0; }\n\
                     flush chain ip faults input";
        HOSTS.into_iter().for_each(|host| self.nft(host, empty));
    }

    fn nft(&self, host: Host, rules: &str) {
        system(&format!("{} nft -f -", host.enter()), &format!("{rules}\n"));
    }
}
