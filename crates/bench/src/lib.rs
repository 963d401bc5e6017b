//! The load generator behind `tallyhold bench`.
//!
//! A [`run`] needs a fresh server, and has three parts:
//!
//! 1. [`prepare`] defines an asset, opens the accounts and funds them.
//! 2. [`measure`] sends the workload and checks every reply. Only this part is timed.
//! 3. [`verify`] compares every balance with what the workload must have left.
//!
//! The client usually shares its cores with the server, so whatever it spends is taken from the
//! result. It is one thread that writes requests straight into reused buffers. Each operation is
//! a function of its number, so the expected balances are worked out after the clock has stopped.
//!
//! [`run_peer`] drives another server that speaks the Redis protocol with the very same code.

mod args;
mod client;
mod drive;
mod error;
mod report;
mod text;
mod wire;
mod workload;

use std::net::SocketAddr;

pub use args::{Args, IdOrder, Protocol, Workload};
pub use client::RespClient;
pub use error::{Error, Result};
pub use report::{Latency, Report};

use client::Client;
use wire::{Http, Resp, Wire};
use workload::{Operation, Plan};

/// The server under load.
#[derive(Clone)]
pub struct Target {
    /// Such as `http://127.0.0.1:7470`.
    pub url: String,
    pub resp_address: SocketAddr,
    pub token: String,
}

/// Another server that takes `DEPOSIT`, `BALANCE` and the workload's commands over the Redis
/// protocol, with amounts in minor units, and needs no accounts opened.
pub struct Peer {
    pub address: SocketAddr,
    /// Words sent before every command, such as `EVALSHA`, a digest and `0`.
    pub command_prefix: Vec<String>,
}

/// Prepares a fresh server, times the workload and checks the balances.
pub fn run(args: &Args, target: &Target) -> Result<Report> {
    prepare(args, target)?;
    let report = measure(args, target)?;
    verify(args, target, &report)?;
    Ok(report)
}

/// Defines the asset, and opens and funds the accounts so that nothing can be refused.
pub fn prepare(args: &Args, target: &Target) -> Result<()> {
    let plan = Plan::new(args)?;
    let wire = Http::batches(target, plan.format)?;
    let accounts = (0..plan.accounts()).map(|account| Operation::OpenAccount { account });
    let operations = [Operation::DefineAsset].into_iter().chain(accounts).chain(plan.deposits());
    Client::new(wire.connect()?).apply(&wire, operations)
}

/// Times the workload on a prepared server. Any reply but "applied" is an error.
pub fn measure(args: &Args, target: &Target) -> Result<Report> {
    let plan = Plan::new(args)?;
    match args.protocol {
        Protocol::Http => drive::drive(&Http::batches(target, plan.format)?, &plan, args),
        Protocol::HttpSingle => drive::drive(&Http::single(target, plan.format)?, &plan, args),
        Protocol::Resp => drive::drive(&Resp::tallyhold(target, plan.format), &plan, args),
    }
}

/// Checks every balance against the operations that `report` counts as acknowledged.
pub fn verify(args: &Args, target: &Target, report: &Report) -> Result<()> {
    let plan = Plan::new(args)?;
    Resp::tallyhold(target, plan.format).check_balances(&plan.balances_after(report.operations))
}

/// The same as [`run`], on a peer.
pub fn run_peer(args: &Args, peer: &Peer) -> Result<Report> {
    if args.protocol != Protocol::Resp || args.metadata_bytes > 0 {
        return Err(Error::Options("a peer takes only --protocol resp, without metadata".into()));
    }
    let plan = Plan::new(args)?;
    let wire = Resp::peer(peer, plan.format);
    Client::new(wire.connect()?).apply(&wire, plan.deposits())?;
    let report = drive::drive(&wire, &plan, args)?;
    wire.check_balances(&plan.balances_after(report.operations))?;
    Ok(report)
}

/// Whether the server answers `GET /healthz` with 200, and so takes writes.
pub fn is_ready(target: &Target) -> bool {
    wire::health_status(&target.url).is_ok_and(|status| status == 200)
}
