//! `cargo xtask bench-cluster`: three nodes on this machine, beside one node and three replicas
//! of TigerBeetle.

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bench::{Args, Protocol, Report, RespClient, Workload};
use clap::ValueEnum;
use nix::sys::signal::Signal;

use super::catch_interrupts;
use super::ours::Ours;
use super::peers::tigerbeetle;
use super::setup::{Setup, existing};
use super::table::{Goal, HEADER, Line, Unit, grouped, median};
use crate::servers::{Api, Tallyhold, output};

const FAILOVERS: usize = 7;
const RESUME_SECONDS_MAX: f64 = 2.0;
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Options {
    /// A TigerBeetle binary. Without one, that peer is not run.
    #[arg(long, value_name = "PATH")]
    tigerbeetle: Option<PathBuf>,
    #[command(flatten)]
    setup: Setup,
    /// Run only these rows.
    #[arg(long, value_name = "ROW", value_enum, value_delimiter = ',')]
    only: Vec<Row>,
    /// How many transfers go in batches. TigerBeetle's three files need 5 GB for each million.
    #[arg(long, value_name = "COUNT", default_value_t = 2_000_000)]
    transfers: u64,
}

#[derive(ValueEnum, Clone, Copy, PartialEq, Eq)]
enum Row {
    /// Transfers in batches, against a single node and TigerBeetle.
    Batches,
    /// Freezes one at a time, and on 50 connections with one in flight each.
    Latency,
    /// The time from killing or pausing the leader until a write is answered.
    Failover,
}

/// Where calls are sent.
#[derive(Clone, Copy)]
enum Via {
    Leader,
    Follower,
}

pub fn run(options: &Options) -> Result<()> {
    let ours = Ours { binary: options.setup.binary()?, scratch: existing(&options.setup.scratch)? };
    let (interrupted, mut lines) = (catch_interrupts()?, Vec::new());
    let chosen = |row: &&Row| options.only.is_empty() || options.only.contains(row);
    for row in Row::value_variants().iter().filter(chosen) {
        lines.extend(match row {
            Row::Batches => batches(&ours, options)?,
            Row::Latency => latency(&ours)?,
            Row::Failover => failover(&ours)?,
        });
        ensure!(!interrupted.load(Ordering::Relaxed), "interrupted");
    }
    println!("{HEADER}");
    lines.iter().for_each(|line| println!("{line}"));
    Ok(())
}

fn batches(ours: &Ours, options: &Options) -> Result<Vec<Line>> {
    let args = Args { operations: options.transfers, ..Args::default() };
    let [alone, leader, follower] = compare(ours, &args)?.map(|it| Some(it.operations_per_second));
    let peer = |binary| tigerbeetle::run_on_three(&existing(binary)?, &args, &ours.scratch);
    let peer = options.tigerbeetle.as_ref().map(peer).transpose()?;
    let work = format!("{} transfers in batches", grouped(args.operations));
    let line = |min| Line::new(&work, Unit::PerSecond, Goal::RatioAtLeast(min), leader);
    Ok(vec![
        line(0.25).against("one node", alone),
        line(2.0).against("TigerBeetle, three replicas", peer),
        Line::new("the same through a follower", Unit::PerSecond, Goal::None, follower)
            .against("the leader", leader),
    ])
}

fn latency(ours: &Ours) -> Result<Vec<Line>> {
    let measure = |work, connections, unit, read: fn(Report) -> f64| {
        let (workload, protocol, seconds) = (Workload::Freezes, Protocol::Resp, Some(3));
        let args =
            Args { workload, protocol, seconds, connections, batch: Some(1), ..Args::default() };
        let [alone, leader, follower] = compare(ours, &args)?.map(|report| Some(read(report)));
        anyhow::Ok([
            Line::new(work, unit, Goal::None, leader).against("one node", alone),
            Line::new("the same through a follower", unit, Goal::None, follower)
                .against("the leader", leader),
        ])
    };
    let serial =
        measure("freezes one at a time, p50", 1, Unit::Milliseconds, |it| it.latency.p50_ms)?;
    let work = "freezes, 50 connections with one in flight";
    let crowd = measure(work, 50, Unit::PerSecond, |it| it.operations_per_second)?;
    Ok(serial.into_iter().chain(crowd).collect())
}

/// The same load on a single node, on a leader and through a follower, each on fresh servers.
fn compare(ours: &Ours, args: &Args) -> Result<[Report; 3]> {
    let on_cluster = |via| {
        output(&mut Command::new("sync"))?;
        let nodes = Tallyhold::start_cluster(&ours.binary, &ours.scratch)?;
        let node = &nodes[find(&nodes, via)?];
        let report = bench::run(args, &node.target).with_context(|| node.process.log())?;
        eprintln!("Three nodes\n{report}");
        find(&nodes, via).map(|_| report)
    };
    output(&mut Command::new("sync"))?;
    Ok([ours.run(args)?.report, on_cluster(Via::Leader)?, on_cluster(Via::Follower)?])
}

/// Waits until all nodes have the same ledger and a leader, and gives the index of one.
fn find(nodes: &[Tallyhold], via: Via) -> Result<usize> {
    let (api, began) = (Api::new(&nodes[0].target), Instant::now());
    loop {
        let status = api.get("/v1/cluster")?;
        let head = |index: usize| status["nodes"][index]["head"].as_str();
        let is_level = |index| head(index).is_some() && head(index) == head(0);
        if let Some(leader) = status["leader"].as_u64().filter(|_| (0..nodes.len()).all(is_level)) {
            return Ok(match via {
                Via::Leader => leader as usize - 1,
                Via::Follower => leader as usize % nodes.len(),
            });
        }
        ensure!(began.elapsed() < PATIENCE, "the nodes do not agree: {status}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn failover(ours: &Ours) -> Result<Vec<Line>> {
    let mut nodes = Tallyhold::start_cluster(&ours.binary, &ours.scratch)?;
    let mut lines = Vec::new();
    bench::run(&Args { operations: 500_000, ..Args::default() }, &nodes[0].target)?;
    for (what, signal) in [("`kill -9` of", Signal::SIGKILL), ("pausing", Signal::SIGSTOP)] {
        let seconds = (0..FAILOVERS).map(|_| resume_seconds(&mut nodes, signal));
        let seconds = seconds.collect::<Result<Vec<_>>>()?;
        eprintln!("{signal}: {seconds:.2?}");
        let work = format!("writes resume after {what} the leader, slowest of {FAILOVERS}");
        let slowest = seconds.iter().copied().reduce(f64::max);
        lines.push(Line::new(work, Unit::Seconds, Goal::AtMost(RESUME_SECONDS_MAX), slowest));
        lines.push(Line::new("their median", Unit::Seconds, Goal::None, median(seconds)));
    }
    Ok(lines)
}

/// A client of a follower writes as soon as the leader has its signal, and retries until answered.
fn resume_seconds(nodes: &mut [Tallyhold], signal: Signal) -> Result<f64> {
    let leader = find(nodes, Via::Leader)?;
    let target = nodes[(leader + 1) % nodes.len()].target.clone();
    let connect = || RespClient::connect(target.resp_address, Some(&target.token));
    let write = |client: &mut RespClient, account: u64| {
        client.call(&["APPLY", &format!(r#"{{"op":"open_account","account":"{account}"}}"#)])
    };
    let mut client = connect()?;
    write(&mut client, fastrand::u64(..))?;

    let (account, lost) = (fastrand::u64(..), Instant::now());
    nodes[leader].process.signal(signal)?;
    // A signal takes a moment to reach every thread.
    std::thread::sleep(Duration::from_millis(20));
    let mut result = write(&mut client, account);
    while let Err(error) = result {
        ensure!(lost.elapsed() < PATIENCE, "writes have not resumed: {error}");
        result = connect().and_then(|mut client| write(&mut client, account));
    }
    let seconds = lost.elapsed().as_secs_f64();
    nodes[leader].restart().map(|_| seconds)
}
