//! `tallyhold cluster`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use cluster::{NodeId, NodeStatus, Role, Status};
use engine::Versions;
use serde_json::{Value, json};
use ureq::http::Method;

use crate::Output;
use crate::client::{Client, Resend, ServerArgs};
use crate::output::{Align, printable, table};
use crate::progress::spinner;

const LOOK_EVERY: Duration = Duration::from_millis(300);

const EXAMPLES: &str = "Examples:
  tallyhold cluster
  tallyhold cluster add 4 d.example:7472
  tallyhold cluster replace 2 --with 4 b.example:7472
  tallyhold cluster remove 3
  tallyhold cluster handover 2

Start a new node first, on an empty folder. Any node takes these commands.
The exit status of `tallyhold cluster` is 1 if there is no leader or a node has a problem.";

/// Show the cluster, change its nodes, or hand over the lead.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show who leads and how each node stands. This is the default.
    #[command(after_help = EXAMPLES)]
    Status,
    /// Add a node and wait until it votes, or give a member another address.
    #[command(after_help = EXAMPLES)]
    Add {
        /// The `node` of its configuration.
        node: NodeId,
        /// The host and port on which it listens for other nodes.
        address: String,
    },
    /// Add a node, and remove another once the new one has caught up.
    #[command(after_help = EXAMPLES)]
    Replace {
        /// The node that leaves. It need not be running.
        old: NodeId,
        /// The new node's number.
        #[arg(long, value_name = "NODE")]
        with: NodeId,
        /// The new node's host and port, which may be the old one's.
        address: String,
    },
    /// Remove a node. Stop it afterwards.
    #[command(after_help = EXAMPLES)]
    Remove {
        /// The node's number.
        node: NodeId,
    },
    /// Pass the lead to another node, after answering every call that has been accepted.
    #[command(after_help = EXAMPLES)]
    Handover {
        /// By default, the one that is furthest ahead.
        node: Option<NodeId>,
    },
    /// When most nodes are lost for good: make a stopped node's folder a ledger that stands alone.
    #[command(after_help = "Example:
  tallyhold cluster recover /var/lib/tallyhold --majority-is-lost

Whatever the lost nodes acknowledged without this one is missing. The ledger starts paused, as a
restored backup does.")]
    Recover {
        /// The node's data folder.
        folder: PathBuf,
        /// Confirm that no other node of this cluster will ever be started again.
        #[arg(long, required = true)]
        majority_is_lost: bool,
    },
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let connect = || args.server.connect();
    let status: Status = match args.action.unwrap_or(Action::Status) {
        Action::Status => {
            let status = connect()?.get("/v1/cluster")?;
            output.print(&status, || show(&status))?;
            let is_well =
                status.problem.is_none() && status.nodes.iter().all(|it| it.problem.is_none());
            return Ok(if is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE });
        }
        Action::Add { node, address } => add(&connect()?, node, &address, None)?,
        Action::Replace { old, with, address } => add(&connect()?, with, &address, Some(old))?,
        Action::Remove { node } => connect()?.call(
            Method::DELETE,
            &format!("/v1/cluster/nodes/{node}"),
            b"",
            Resend::Never,
        )?,
        Action::Handover { node } => {
            let request = json!({ "node": node });
            let leader: Value = connect()?.post("/v1/cluster/leader", &request, Resend::Never)?;
            output.print(&leader, || format!("node {} leads", leader["node"]))?;
            return Ok(ExitCode::SUCCESS);
        }
        Action::Recover { folder, .. } => {
            let head = cluster::recover(&folder)?;
            let report = json!({"sequence": head.sequence, "hash": head.hash.to_string()});
            output.print(&report, || {
                format!("The ledger stands alone at {head}\nServe it without [cluster], then run `tallyhold resume`.")
            })?;
            return Ok(ExitCode::SUCCESS);
        }
    };
    output.print(&status, || show(&status))?;
    Ok(ExitCode::SUCCESS)
}

/// The leader carries on by itself if this is interrupted.
fn add(client: &Client, node: NodeId, address: &str, replaces: Option<NodeId>) -> Result<Status> {
    let new = json!({"node": node, "address": address, "replaces": replaces});
    let mut status: Status = client.post("/v1/cluster/nodes", &new, Resend::Safe)?;
    let (progress, mut was_listed) = (spinner("the node is catching up"), false);
    loop {
        let find = |id| status.nodes.iter().find(|it| it.node == id);
        match find(node) {
            Some(new) if new.role != Role::Learner && replaces.and_then(find).is_none() => break,
            Some(NodeStatus { problem, sequence, .. }) => {
                let leader = status.leader.and_then(find).and_then(|it| it.sequence).unwrap_or(0);
                let at = || format!("it has {} of {leader} events", sequence.unwrap_or(0));
                let state = problem.clone().unwrap_or_else(at);
                progress.set_message(format!("node {node} is catching up: {}", printable(&state)));
                was_listed |= status.leader != Some(status.node);
            }
            None if was_listed || status.leader == Some(status.node) => {
                bail!("node {node} was removed meanwhile")
            }
            // A follower may not have heard of it yet.
            None => {}
        }
        std::thread::sleep(LOOK_EVERY);
        status = client.get("/v1/cluster")?;
    }
    progress.finish_and_clear();
    Ok(status)
}

fn show(status: &Status) -> String {
    let row = |it: &NodeStatus| {
        let role = match it.role {
            Role::Leader => "leader",
            Role::Follower => "follower",
            Role::Learner => "learner",
        };
        let hash = it.head.as_deref().and_then(|head| head.split_once(':')?.1.get(..12));
        [
            it.node.to_string(),
            it.address.clone(),
            role.into(),
            it.sequence.map(|it| it.to_string()).unwrap_or_default(),
            hash.unwrap_or_default().into(),
            it.release.clone().unwrap_or_default(),
            it.versions
                .map(|[oldest, newest]| Versions { oldest, newest }.to_string())
                .unwrap_or_default(),
            it.problem.clone().unwrap_or_default(),
        ]
    };
    let columns = ["node", "address", "role", "sequence", "hash", "release", "speaks", "problem"];
    let columns =
        columns.map(|name| (name, if name == "sequence" { Align::Right } else { Align::Left }));
    let nodes = (!status.nodes.is_empty()).then(|| table(columns, status.nodes.iter().map(row)));
    let problem = status.problem.as_ref().map(|why| format!("No leader: {}", printable(why)));
    let version = nodes.is_some().then(|| format!("Version {} is in force.", status.version));
    nodes.into_iter().chain(version).chain(problem).collect::<Vec<_>>().join("\n")
}
