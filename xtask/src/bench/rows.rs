//! What is compared with what, and the targets.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use bench::{Args, IdOrder, Protocol, Report, Workload};

use super::disk;
use super::ours::{Ours, Run};
use super::peers::postgres::Locking;
use super::peers::{lua, postgres, tigerbeetle};
use super::table::{Goal, Line, Unit, grouped};

const TRANSFERS: u64 = 5_000_000;
const MANY_ACCOUNTS: u32 = 1_000_000;
/// The most time that a side of a freeze row gets.
const FREEZE_SECONDS: u64 = 10;
const STEADY_SECONDS: u64 = 600;
const STEADY_BATCH: u32 = 400;
/// About what such a batch takes in the log.
const STEADY_BATCH_BYTES: usize = 24 << 10;

#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
pub enum Row {
    /// Transfers in batches over HTTP, against TigerBeetle.
    Http,
    /// The same over the Redis protocol.
    Resp,
    /// Transfers with random ids.
    Random,
    /// Transfers among a million accounts.
    Accounts,
    /// Freezes on 8 connections with 100 in flight each, against Lua.
    Pipelined,
    /// Freezes on 50 connections with one in flight each.
    Concurrent,
    /// Freezes one at a time.
    Serial,
    /// Freezes on one hot account, against PostgreSQL.
    Hot,
    /// Disk per transfer.
    Disk,
    /// A freeze, two partial settles and an unfreeze.
    Mix,
    /// 50 million transfers: rate, peak memory, and time to ready after kill -9.
    Long,
    /// Memory per balance.
    Memory,
    /// Half the top rate for ten minutes, on a fixed schedule.
    Steady,
}

/// Several rows rest on the same run, which is made once.
pub struct Session {
    ours: Option<Ours>,
    tigerbeetle: Option<PathBuf>,
    scratch: PathBuf,
    divisor: u32,
    our_runs: Vec<(Args, Run)>,
    tigerbeetle_runs: Vec<(Args, tigerbeetle::Run)>,
}

impl Session {
    pub fn new(
        binary: Option<PathBuf>,
        tigerbeetle: Option<PathBuf>,
        scratch: PathBuf,
        quick: bool,
    ) -> Self {
        let ours = binary.map(|binary| Ours { binary, scratch: scratch.clone() });
        let divisor = if quick { 10 } else { 1 };
        Self { ours, tigerbeetle, scratch, divisor, our_runs: vec![], tigerbeetle_runs: vec![] }
    }

    pub fn measure(&mut self, row: Row) -> Result<Vec<Line>> {
        let usual = self.transfers();
        match row {
            Row::Http => self.against_tigerbeetle(&usual, 2.0),
            Row::Resp => self.against_tigerbeetle(&Args { protocol: Protocol::Resp, ..usual }, 2.0),
            Row::Random => self.against_tigerbeetle(&Args { ids: IdOrder::Random, ..usual }, 4.0),
            Row::Accounts => {
                let accounts = MANY_ACCOUNTS / self.divisor;
                self.against_tigerbeetle(&Args { accounts, ..usual }, 3.0)
            }
            Row::Pipelined => self.against_lua(
                &self.freezes(1_000_000, 8, 100),
                &[("", Unit::PerSecond, Goal::RatioAtLeast(6.0), rate)],
            ),
            Row::Concurrent => self.against_lua(
                &self.freezes(250_000, 50, 1),
                &[
                    ("", Unit::PerSecond, Goal::RatioAtLeast(1.3), rate),
                    (": p99", Unit::Milliseconds, Goal::RatioAtMost(1.0), |it| it.latency.p99_ms),
                ],
            ),
            Row::Serial => self.against_lua(
                &self.freezes(15_000, 1, 1),
                &[(": p50", Unit::Milliseconds, Goal::RatioAtMost(1.0), |it| it.latency.p50_ms)],
            ),
            Row::Hot => self.hot_account(),
            Row::Disk => self.disk(),
            Row::Mix => self.mix(),
            Row::Long => self.long_run(),
            Row::Memory => self.memory(),
            Row::Steady => self.steady(),
        }
    }

    fn transfers(&self) -> Args {
        Args { operations: TRANSFERS / u64::from(self.divisor), ..Args::default() }
    }

    fn freezes(&self, operations: u64, connections: u32, in_flight: u32) -> Args {
        Args {
            workload: Workload::Freezes,
            protocol: Protocol::Resp,
            operations: operations / u64::from(self.divisor),
            seconds: Some(FREEZE_SECONDS / u64::from(self.divisor)),
            connections,
            batch: Some(in_flight),
            ..Args::default()
        }
    }

    fn against_tigerbeetle(&mut self, args: &Args, ratio: f64) -> Result<Vec<Line>> {
        let work = format!(
            "{} transfers in batches, {} accounts, {} ids, {}",
            grouped(args.operations),
            grouped(args.accounts.into()),
            if args.ids == IdOrder::Rising { "rising" } else { "random" },
            if args.protocol == Protocol::Resp { "Redis protocol" } else { "HTTP" },
        );
        let line = Line::new(work, Unit::PerSecond, Goal::RatioAtLeast(ratio), self.rate(args)?);
        let peer = self.run_tigerbeetle(args)?.map(|run| run.transfers_per_second);
        Ok(vec![line.against("TigerBeetle", peer)])
    }

    fn against_lua(&mut self, args: &Args, figures: &[Figure]) -> Result<Vec<Line>> {
        let ours = self.run_ours(args)?.map(|run| run.report);
        let peer = lua::run(args, &self.scratch)?;
        let lines = figures.iter().map(|&(suffix, unit, goal, read)| {
            Line::new(describe_freezes(args) + suffix, unit, goal, ours.as_ref().map(read))
                .against("Lua", peer.as_ref().map(read))
        });
        Ok(lines.collect())
    }

    fn hot_account(&mut self) -> Result<Vec<Line>> {
        let args = Args { accounts: 1, ..self.freezes(250_000, 50, 1) };
        let ours = self.rate(&args)?;
        let seconds = (FREEZE_SECONDS / 2).div_ceil(self.divisor.into());
        let peers = [
            ("PostgreSQL, row lock", Locking::RowLock, Goal::RatioAtLeast(30.0)),
            ("PostgreSQL, version check", Locking::VersionCheck, Goal::None),
        ];
        let lines = peers.into_iter().map(|(name, locking, goal)| {
            let peer = postgres::freeze_rate(locking, args.connections, seconds, &self.scratch)?;
            let work = describe_freezes(&args) + ", one hot account";
            Ok(Line::new(work, Unit::PerSecond, goal, ours).against(name, peer))
        });
        lines.collect()
    }

    fn disk(&mut self) -> Result<Vec<Line>> {
        let args = self.transfers();
        let each = |bytes: u64| bytes as f64 / args.operations as f64;
        let ours = self.run_ours(&args)?.map(|run| each(run.disk_bytes));
        let peer = self.run_tigerbeetle(&args)?.map(|run| each(run.growth_bytes));
        let work = "disk per transfer, history included";
        let line = Line::new(work, Unit::Bytes, Goal::AtMost(150.0), ours);
        Ok(vec![line.against("TigerBeetle, no history", peer)])
    }

    fn mix(&mut self) -> Result<Vec<Line>> {
        let transfers = self.transfers();
        let ours = self.rate(&Args { workload: Workload::Mix, ..self.transfers() })?;
        let work = "freeze, two partial settles and unfreeze, in batches";
        let line = Line::new(work, Unit::PerSecond, Goal::RatioAtLeast(0.5), ours);
        Ok(vec![line.against("own transfers", self.rate(&transfers)?)])
    }

    fn long_run(&mut self) -> Result<Vec<Line>> {
        let short = self.transfers();
        let args = Args { operations: 10 * short.operations, ..self.transfers() };
        let short_rate = self.rate(&short)?;
        let crash = self.ours.as_ref().map(|ours| ours.run_and_crash(&args)).transpose()?;
        let long_rate = crash.as_ref().map(|it| rate(&it.report));
        let peak_mib = crash.as_ref().map(|it| it.peak_memory_bytes as f64 / f64::from(1 << 20));
        let ready_seconds = crash.as_ref().map(|it| it.time_to_ready.as_secs_f64());
        let work = |suffix| format!("{} transfers{suffix}", grouped(args.operations));
        Ok(vec![
            Line::new(work(""), Unit::PerSecond, Goal::RatioAtLeast(0.7), long_rate)
                .against("own rate at a tenth", short_rate),
            Line::new(work(": peak memory"), Unit::Mebibytes, Goal::AtMost(1536.0), peak_mib),
            Line::new(
                work(": ready after `kill -9`"),
                Unit::Seconds,
                Goal::AtMost(3.0),
                ready_seconds,
            ),
        ])
    }

    fn memory(&self) -> Result<Vec<Line>> {
        let accounts = MANY_ACCOUNTS / self.divisor;
        let ours = self.ours.as_ref().map(|ours| ours.bytes_per_balance(accounts)).transpose()?;
        let work = format!("memory per balance, {} accounts", grouped(accounts.into()));
        Ok(vec![Line::new(work, Unit::Bytes, Goal::AtMost(250.0), ours)])
    }

    fn steady(&mut self) -> Result<Vec<Line>> {
        let Some(top) = self.rate(&self.transfers())? else { return Ok(Vec::new()) };
        let (half, seconds) = (top as u64 / 2, STEADY_SECONDS / u64::from(self.divisor));
        let every = Duration::from_secs(STEADY_BATCH.into()) / half as u32;
        // It goes first, since removing the ledger's files keeps the disk busy for a while.
        let requests = (half * seconds / 10 / u64::from(STEADY_BATCH)) as u32;
        let waits = disk::waits(&self.scratch, STEADY_BATCH_BYTES, every, requests)?;
        let args = Args {
            operations: half * seconds,
            rate: Some(half),
            batch: Some(STEADY_BATCH),
            connections: 8,
            ..Args::default()
        };
        let ours = self.run_ours(&args)?.map(|run| run.report);
        let work = format!("{} transfers a second for {seconds} s", grouped(half));
        let wait = |name, thousandths: usize, goal, read: fn(&Report) -> f64| {
            let alone = waits[(waits.len() - 1) * thousandths / 1000].as_secs_f64() * 1e3;
            Line::new(format!("{work}: {name}"), Unit::Milliseconds, goal, ours.as_ref().map(read))
                .against("the disk alone", Some(alone))
        };
        Ok(vec![
            Line::new(&work, Unit::PerSecond, Goal::None, ours.as_ref().map(rate)),
            wait("p50", 500, Goal::None, |it| it.latency.p50_ms),
            wait("p99", 990, Goal::None, |it| it.latency.p99_ms),
            wait("p99.9", 999, Goal::AtMost(10.0), |it| it.latency.p999_ms),
            wait("the slowest", 1000, Goal::None, |it| it.latency.max_ms),
        ])
    }

    fn rate(&mut self, args: &Args) -> Result<Option<f64>> {
        Ok(self.run_ours(args)?.map(|run| rate(&run.report)))
    }

    fn run_ours(&mut self, args: &Args) -> Result<Option<Run>> {
        let Some(ours) = &self.ours else { return Ok(None) };
        once(&mut self.our_runs, args, || ours.run(args)).map(Some)
    }

    fn run_tigerbeetle(&mut self, args: &Args) -> Result<Option<tigerbeetle::Run>> {
        let Some(binary) = &self.tigerbeetle else { return Ok(None) };
        // It has a protocol of its own, so one run serves both of ours.
        let args = Args { protocol: Protocol::Http, ..args.clone() };
        let run = || tigerbeetle::run(binary, &args, &self.scratch);
        once(&mut self.tigerbeetle_runs, &args, run).map(Some)
    }
}

/// One line drawn from a pair of reports: the end of its name, its unit, target and value.
type Figure = (&'static str, Unit, Goal, fn(&Report) -> f64);

fn rate(report: &Report) -> f64 {
    report.operations_per_second
}

fn describe_freezes(args: &Args) -> String {
    match args.connections {
        1 => format!("freezes, one connection with {} in flight", args.batch()),
        count => format!("freezes, {count} connections with {} in flight each", args.batch()),
    }
}

fn once<T: Clone>(
    done: &mut Vec<(Args, T)>,
    args: &Args,
    run: impl FnOnce() -> Result<T>,
) -> Result<T> {
    if let Some((_, result)) = done.iter().find(|(earlier, _)| earlier == args) {
        return Ok(result.clone());
    }
    let result = run()?;
    done.push((args.clone(), result.clone()));
    Ok(result)
}
