//! Clusters of real processes on loopback.

mod failover;
mod members;

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::ops::{Index, IndexMut};

use serde_json::{Value, json};

use crate::harness::{Server, eventually};

pub struct Cluster {
    pub nodes: BTreeMap<u64, Server>,
    addresses: BTreeMap<u64, String>,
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
        Self { nodes: BTreeMap::new(), addresses, settings: settings.into(), token: String::new() }
    }

    /// Three nodes, with USD and the accounts ada, who has 1,000, and bo.
    pub fn start(settings: &str) -> Self {
        let mut cluster = Self::planned(settings);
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
            "{}\n[cluster]\nnode = {id}\nsecret = 'test'\nmembers = {{ {members} }}",
            self.settings
        )
    }

    /// Starts a node on an empty folder.
    pub fn start_node(&mut self, id: u64, members: &[u64]) {
        self.nodes.remove(&id);
        let mut node = Server::without_token(&self.config(id, members));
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

pub fn transfer(id: &str, amount: &str) -> Value {
    json!({"op": "transfer", "id": id, "from": "ada", "to": "bo", "asset": "USD", "amount": amount})
}

#[track_caller]
pub fn usd(node: &Server, account: &str, field: &str) -> Value {
    insist(node, "GET", &format!("/v1/accounts/{account}"), "").1["balances"]["USD"][field].take()
}

/// Attaches `content` to ada's account, and gives the path that reads it.
pub fn attach(node: &Server, name: &str, content: &str) -> String {
    let path = format!("/v1/attachments?account=ada&name={name}");
    let (_, attached) = insist(node, "POST", &path, content);
    format!("/v1/attachments/{}", attached["id"].as_str().unwrap_or_else(|| panic!("{attached}")))
}
