//! A sharded MongoDB cluster: a router, a config server and two shards.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use bson::{Document, RawDocumentBuf, doc};
use nix::sys::signal::Signal;
use tempfile::TempDir;

use super::{MongoClient, MongoDb, Process, free_addresses, new_folder};

pub struct Mongos {
    router: Node,
    shards: [Vec<Node>; 2],
    _config: Vec<Node>,
}

struct Node {
    address: SocketAddr,
    process: Process,
    _folder: TempDir,
}

fn admin(address: SocketAddr, mut command: Document) -> Result<Document> {
    command.insert("$db", "admin");
    MongoClient::connect(address)?.call(&RawDocumentBuf::try_from(&command)?)
}

fn is_primary(address: SocketAddr) -> bool {
    admin(address, doc! {"hello": 1})
        .is_ok_and(|it| it.get_bool("isWritablePrimary").unwrap_or(false))
}

impl Node {
    fn spawn(program: &Path, scratch: &Path, arguments: &[&str]) -> Result<Self> {
        let (folder, [address]) = (new_folder(scratch, "mongos")?, free_addresses()?);
        let mut command = Command::new(program);
        command.current_dir(folder.path()).args(arguments).args(["--nounixsocket", "--quiet"]);
        command.args([format!("--bind_ip={}", address.ip()), format!("--port={}", address.port())]);
        command.arg("--setParameter=diagnosticDataCollectionEnabled=false");
        Ok(Self {
            address,
            process: Process::spawn(&mut command, folder.path(), Signal::SIGKILL)?,
            _folder: folder,
        })
    }
}

/// Starts a replica set, waits for its primary, and also gives the name by which it is reached.
fn replica_set(
    mongod: &Path,
    scratch: &Path,
    name: &str,
    members: usize,
) -> Result<(Vec<Node>, String)> {
    let role = if name == "config" { "--configsvr" } else { "--shardsvr" };
    // A killed client's transaction holds its documents for this long.
    let lifetime = "--setParameter=transactionLifetimeLimitSeconds=20";
    let arguments = [role, "--replSet", name, "--dbpath=.", "--wiredTigerCacheSizeGB=1", lifetime];
    let spawn = |_| Node::spawn(mongod, scratch, &arguments);
    let mut nodes = (0..members).map(spawn).collect::<Result<Vec<_>>>()?;
    for Node { address, process, .. } in &mut nodes {
        process.wait_until(|| admin(*address, doc! {"hello": 1}).is_ok())?;
    }
    let addresses: Vec<_> = nodes.iter().map(|node| node.address).collect();
    let hosts: Vec<_> = addresses.iter().map(ToString::to_string).collect();
    let listed = (0..).zip(&hosts).map(|(id, host): (i32, _)| doc! {"_id": id, "host": host});
    let settings = doc! {"electionTimeoutMillis": 4_000, "heartbeatIntervalMillis": 500};
    let set = doc! {"_id": name, "members": Vec::from_iter(listed), "settings": settings};
    admin(addresses[0], doc! {"replSetInitiate": set})?;
    nodes[0].process.wait_until(|| addresses.iter().copied().any(is_primary))?;
    Ok((nodes, format!("{name}/{}", hosts.join(","))))
}

impl Mongos {
    /// Starts an empty cluster that asks for no password. Its first shard has `members` members,
    /// and the other replica sets have one.
    pub fn start(scratch: &Path, members: usize) -> Result<Self> {
        let mongod = &MongoDb::find().context("mongod is not installed")?;
        let [config, first, second] = std::thread::scope(|scope| {
            [("config", 1), ("first", members), ("second", 1)]
                .map(|(name, members)| {
                    scope.spawn(move || replica_set(mongod, scratch, name, members))
                })
                .map(|starting| starting.join().expect("starting a server does not panic"))
        });
        let (config, first, second) = (config?, first?, second?);
        let mut router =
            Node::spawn(&mongod.with_file_name("mongos"), scratch, &["--configdb", &config.1])?;
        router.process.wait_until(|| is_primary(router.address))?;
        for shard in [&first.1, &second.1] {
            admin(router.address, doc! {"addShard": shard})?;
        }
        Ok(Self { router, shards: [first.0, second.0], _config: config.0 })
    }

    pub fn address(&self) -> SocketAddr {
        self.router.address
    }

    pub fn url(&self) -> String {
        format!("mongodb://{}/test", self.router.address)
    }

    /// Has each shard's primary step down, which ends every open transaction, and waits until each
    /// has one again: another member if there is one.
    pub fn step_down(&mut self) -> Result<()> {
        for shard in &self.shards {
            let primary = shard
                .iter()
                .find(|node| is_primary(node.address))
                .context("a shard has no primary")?;
            let step_down = match shard.len() {
                1 => doc! {"replSetStepDown": 1, "force": true},
                _ => doc! {"replSetStepDown": 10, "secondaryCatchUpPeriodSecs": 10},
            };
            admin(primary.address, step_down)?;
        }
        for shard in &mut self.shards {
            let addresses: Vec<_> = shard.iter().map(|node| node.address).collect();
            shard[0].process.wait_until(|| addresses.iter().copied().any(is_primary))?;
        }
        Ok(())
    }
}
