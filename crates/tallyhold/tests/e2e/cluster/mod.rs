//! Clusters of real processes on loopback.

#[cfg(target_os = "linux")]
mod clocks;
mod failover;
#[cfg(target_os = "linux")]
mod faults;
mod links;
mod members;
#[cfg(debug_assertions)]
mod upgrades;

use std::collections::{BTreeMap, HashSet};
use std::net::TcpListener;
use std::ops::{Index, IndexMut};

use serde_json::{Value, json};

use crate::harness::{Machine, Server, eventually};

/// So small that the log is trimmed within a few batches.
const SMALL_CHECKPOINTS: &str = "[storage]\ncheckpoint_bytes = 8192";

pub struct Cluster {
    pub nodes: BTreeMap<u64, Server>,
    addresses: BTreeMap<u64, String>,
    /// For nodes that do not simply run on loopback.
    machines: BTreeMap<u64, Machine>,
    /// The rest of each node's configuration.
    settings: String,
    token: String,
}

/// Below the ports that the system hands out, one of which could be taken while a node is down.
pub fn free_address() -> String {
    let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
    let port = std::iter::repeat_with(|| fastrand::u16(10_000..30_000)).find(is_free);
    format!("localhost:{}", port.unwrap())
}

impl Cluster {
    /// One that has no node running yet.
    pub fn planned(settings: &str) -> Self {
        let addresses = (1..=5).map(|id| (id, free_address())).collect();
        let (nodes, machines, token) = Default::default();
        Self { nodes, addresses, machines, settings: settings.into(), token }
    }

    /// Three nodes, with USD and the accounts ada, who has 1,000, and bo.
    pub fn start(settings: &str) -> Self {
        Self::planned(settings).with_three_nodes()
    }

    fn with_three_nodes(self) -> Self {
        let mut cluster = self;
        (1..=3).for_each(|id| cluster.start_node(id, &[1, 2, 3]));
        cluster.find_token(1);
        let first = cluster.nodes.remove(&1).unwrap();
        eventually("the cluster to form", || (first.get("/healthz").0 == 200).then_some(()));
        for operation in [
            json!({"op": "define_asset", "asset": "USD", "scale": 2}),
            json!({"op": "open_account", "account": "ada"}),
            json!({"op": "open_account", "account": "bo"}),
            json!({"op": "deposit", "id": "funds", "account": "ada", "asset": "USD", "amount": 1000}),
        ] {
            book(&first, &operation);
        }
        cluster.nodes.insert(1, first);
        cluster.agreed_head();
        cluster
    }

    pub fn config(&self, id: u64, members: &[u64]) -> String {
        let member = |id: &u64| format!("{id} = {:?}", self.addresses[id]);
        let members = members.iter().map(member).collect::<Vec<_>>().join(", ");
        format!(
            "{}\n[cluster]\nnode = {id}\nsecret = 'a secret for tests'\nmembers = {{ {members} }}",
            self.settings
        )
    }

    /// Starts a node on an empty folder.
    pub fn start_node(&mut self, id: u64, members: &[u64]) {
        self.nodes.remove(&id);
        let machine = self.machines.get(&id).cloned().unwrap_or_default();
        let mut node = Server::on(machine, &self.config(id, members));
        node.token = self.token.clone();
        self.nodes.insert(id, node);
    }

    pub fn find_token(&mut self, id: u64) {
        self.token = eventually("a token", || service::read_admin_token(&self[id].data()).ok());
        self.nodes.values_mut().for_each(|node| node.token = self.token.clone());
    }

    /// The leader, once node `asked` follows one that serves.
    pub fn leader_seen_by(&self, asked: u64) -> u64 {
        eventually("a leader", || {
            let is_ready = self[asked].get("/healthz").0 == 200;
            self[asked].get("/v1/cluster").1["leader"].as_u64().filter(|_| is_ready)
        })
    }

    /// The leader, and then the others.
    pub fn roles(&self) -> [u64; 3] {
        let mut ids: Vec<_> = self.nodes.keys().copied().collect();
        let leader = self.leader_seen_by(ids[0]);
        ids.sort_by_key(|id| *id != leader);
        ids.try_into().unwrap()
    }

    #[track_caller]
    pub fn hand_over(&self, to: u64) {
        eventually("a handover", || {
            let handed = self[to].cli(&["cluster", "handover", &to.to_string()]);
            (handed.stdout == format!("node {to} leads\n")).then_some(())
        });
    }

    /// Stops every node, and checks that each has a sound copy of the same ledger.
    #[track_caller]
    pub fn stop_and_verify(&mut self) -> String {
        let head = self.agreed_head();
        for node in self.nodes.values_mut() {
            node.stop();
            assert!(node.cli(&["verify"]).success().contains(&head));
        }
        head
    }

    /// Waits until the members are just the nodes here, all voting, with one head and as many files.
    pub fn agreed_head(&self) -> String {
        let any = self.nodes.values().next().unwrap();
        eventually("the nodes to agree", || {
            let status = any.get("/v1/cluster").1;
            let nodes = status["nodes"].as_array()?;
            let is_like_first =
                |it: &Value| ["head", "files"].iter().all(|key| it[key] == nodes[0][key]);
            let is_well = |it: &Value| it["problem"].is_null() && it["role"] != "learner";
            let ids = nodes.iter().map(|node| node["node"].as_u64().unwrap());
            let agree = ids.eq(self.nodes.keys().copied())
                && nodes.iter().all(|it| is_well(it) && is_like_first(it));
            Some(
                nodes.first().filter(|_| agree && status["problem"].is_null())?["head"]
                    .as_str()?
                    .to_owned(),
            )
        })
    }
}

impl Index<u64> for Cluster {
    type Output = Server;

    fn index(&self, id: u64) -> &Server {
        &self.nodes[&id]
    }
}

impl IndexMut<u64> for Cluster {
    fn index_mut(&mut self, id: u64) -> &mut Server {
        self.nodes.get_mut(&id).unwrap()
    }
}

/// Makes a call as a careful client does: again and again, until there is a leader to answer it.
#[track_caller]
pub fn insist(node: &Server, method: &str, path: &str, body: &str) -> (u16, Value) {
    eventually(path, || Some(node.http(method, path, body)).filter(|(status, _)| *status != 503))
}

#[track_caller]
pub fn book(node: &Server, operations: &Value) -> Value {
    let (status, result) = insist(node, "POST", "/v1/operations", &operations.to_string());
    assert_eq!(status, 200, "{result}");
    result
}

#[track_caller]
fn await_message(node: &Server, words: &str) {
    eventually(words, || node.get("/healthz").1["message"].as_str()?.contains(words).then_some(()));
}

/// Every event, in order.
fn feed(node: &Server) -> Vec<Value> {
    let (mut events, mut after) = (Vec::new(), 0);
    loop {
        let (_, mut page) = insist(node, "GET", &format!("/v1/feed?after={after}"), "");
        events.append(page["events"].as_array_mut().unwrap());
        after = page["next"].as_u64().unwrap();
        if page["head"] == after {
            return events;
        }
    }
}

pub fn transfer(id: &str, amount: &str) -> Value {
    json!({"op": "transfer", "id": id, "from": "ada", "to": "bo", "asset": "USD", "amount": amount})
}

pub fn cents(name: &str, count: usize) -> Value {
    (0..count).map(|number| transfer(&format!("{name}-{number}"), "0.01")).collect()
}

#[track_caller]
pub fn usd(node: &Server, account: &str, field: &str) -> Value {
    insist(node, "GET", &format!("/v1/accounts/{account}"), "").1["balances"]["USD"][field].take()
}

/// A SQLite database that gets a row for each transfer.
pub struct Books {
    folder: tempfile::TempDir,
    connection: rusqlite::Connection,
}

impl Books {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let connection = rusqlite::Connection::open(folder.path().join("books.db")).unwrap();
        connection.execute_batch("create table paid (id text)").unwrap();
        Self { folder, connection }
    }

    /// The configuration of a sink into it.
    pub fn sink(&self) -> String {
        format!(
            "[sinks.books]\nurl = 'sqlite:{}/books.db'\nignore = ['deposit']\n\
             [[sinks.books.rules]]\non = 'transfer'\nsql = ['insert into paid values (:id)']",
            self.folder.path().display()
        )
    }

    /// The ids in the order of their rows, once there are `count` different ones.
    pub fn await_ids(&self, count: usize) -> Vec<String> {
        eventually("the sink", || {
            let mut query = self.connection.prepare("select id from paid order by rowid").ok()?;
            let ids = query.query_map([], |row| row.get(0)).ok()?;
            let ids: Vec<String> = ids.collect::<Result<_, _>>().ok()?;
            (ids.iter().collect::<HashSet<_>>().len() >= count).then_some(ids)
        })
    }
}

/// Attaches `content` to ada's account, and gives the path that reads it.
pub fn attach(node: &Server, name: &str, content: &str) -> String {
    let path = format!("/v1/attachments?account=ada&name={name}");
    let (_, attached) = insist(node, "POST", &path, content);
    format!("/v1/attachments/{}", attached["id"].as_str().unwrap_or_else(|| panic!("{attached}")))
}
