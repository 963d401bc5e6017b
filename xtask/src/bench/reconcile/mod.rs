//! `cargo xtask bench-reconcile`: reading and matching statements, beside DuckDB and `mt-940`.
//!
//! Every result is checked against what the files were made to hold, on both sides.

mod files;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bench::RespClient;
use serde_json::Value;

use super::Setup;
use super::table::{Goal, HEADER, Line, Unit, grouped};
use crate::servers::{Tallyhold, memory_bytes, new_folder, output};
use files::{CHANNEL, Side};

const PEERS: &str = include_str!("../peers/statements.py");
const MEBIBYTE: f64 = (1 << 20) as f64;
/// Each side's best of so many counts.
const TRIES: usize = 3;
const PAUSE_BETWEEN_PAYMENTS: Duration = Duration::from_millis(1);

#[derive(clap::Args)]
pub struct Options {
    /// A Python that has the packages `duckdb` and `mt-940`. A peer that it lacks is not run.
    #[arg(long, value_name = "PATH", default_value = "python3")]
    python: PathBuf,
    /// Payments on each side. MT940 gets a twenty-fifth as many entries, and camt a fifth.
    #[arg(long, value_name = "COUNT", default_value_t = 5_000_000, value_parser = clap::value_parser!(u64).range(1_000..))]
    lines: u64,
    #[command(flatten)]
    setup: Setup,
}

struct Session<'a> {
    options: &'a Options,
    binary: PathBuf,
    folder: &'a Path,
}

/// Prints the table. A missed target is a result; a wrong count is an error.
pub fn run(options: &Options) -> Result<()> {
    let binary = options.setup.binary()?;
    let folder = new_folder(&super::existing(&options.setup.scratch)?, "statements")?;
    let (session, interrupted) =
        (Session { options, binary, folder: folder.path() }, super::catch_interrupts()?);
    let mut lines = Vec::new();
    for measure in [Session::matching, Session::reading, Session::refusing] {
        lines.extend(measure(&session)?.iter().map(Line::to_string));
        ensure!(!interrupted.load(Ordering::Relaxed), "interrupted");
    }
    println!("{HEADER}\n{}", lines.join("\n"));
    Ok(())
}

impl Session<'_> {
    fn matching(&self) -> Result<Vec<Line>> {
        let count = self.options.lines;
        eprintln!("== booking {} payments", grouped(count));
        let [operations, bank, ours] =
            ["ours.jsonl", "bank.csv", "ours.csv"].map(|name| self.folder.join(name));
        files::write_operations(&operations, count)?;
        files::write_csv(&bank, count, Side::Bank)?;
        files::write_csv(&ours, count, Side::Ours)?;
        let mut server = Tallyhold::start(&self.binary, self.folder)?;
        output(self.command(&server).arg("apply").arg(&operations))?;
        // Our side then comes from the disk, and the peak of memory is not that of the booking.
        server.stop()?;
        server.restart()?;
        let resting_bytes = server.process.memory_bytes("VmRSS")?;

        eprintln!("== matching");
        let expected = files::expected(count);
        let (mut plan_seconds, mut command_seconds) = (f64::MAX, f64::MAX);
        let ((), payments) = while_paying(&server, "ours", || {
            for _ in 0..TRIES {
                let began = Instant::now();
                let mut command = self.command(&server);
                let report = output(command.arg("reconcile").arg(&bank).args([
                    "--channel",
                    CHANNEL,
                    "--json",
                ]))?;
                command_seconds = command_seconds.min(began.elapsed().as_secs_f64());
                let report: Value = serde_json::from_str(&report)?;
                let counts =
                    ["matched", "backfilled", "carried", "manual"].map(|it| report[it].as_u64());
                ensure!(counts == expected.map(Some), "the plan has {counts:?}, not {expected:?}");
                plan_seconds =
                    plan_seconds.min(report["plan_seconds"].as_f64().context("no plan_seconds")?);
            }
            Ok(())
        })?;
        let peak_bytes = server.process.memory_bytes("VmHWM")?;
        let (duckdb, _) = while_paying(&server, "peer", || {
            self.peer("duckdb", &[&bank, &ours], &expected, TRIES)
        })?;

        let rate = |seconds: f64| count as f64 / seconds;
        let against_duckdb = |work: &str, goal, seconds| {
            Line::new(work, Unit::PerSecond, goal, Some(rate(seconds)))
                .against("DuckDB", duckdb.map(rate))
        };
        let memory = |work: &str, goal, bytes| {
            Line::new(work, Unit::Mebibytes, goal, Some(bytes as f64 / MEBIBYTE))
        };
        Ok(vec![
            against_duckdb(
                &format!("{} CSV lines, file to plan", grouped(count)),
                Goal::RatioAtLeast(1.0),
                plan_seconds,
            ),
            against_duckdb("the whole command, upload included", Goal::None, command_seconds),
            memory(
                "memory that a run adds",
                Goal::AtMost(1024.0),
                peak_bytes.saturating_sub(resting_bytes),
            ),
            memory("the whole server's peak", Goal::None, peak_bytes),
            Line::new(
                "payments meanwhile, one at a time",
                Unit::PerSecond,
                Goal::None,
                Some(payments.per_second),
            ),
            Line::new(
                "the slowest of them",
                Unit::Milliseconds,
                Goal::None,
                Some(payments.slowest.as_secs_f64() * 1e3),
            ),
        ])
    }

    fn reading(&self) -> Result<Vec<Line>> {
        eprintln!("== reading");
        let (mt940, mt940_count) = (self.folder.join("day.sta"), self.options.lines / 25);
        let (camt, camt_count) = (self.folder.join("day.xml"), self.options.lines / 5);
        files::write_mt940(&mt940, mt940_count)?;
        files::write_camt(&camt, camt_count)?;
        let (mt940_seconds, mt940_bytes) = self.statement(&mt940, mt940_count)?;
        let (camt_seconds, camt_bytes) = self.statement(&camt, camt_count)?;
        let peer = self
            .peer("mt940", &[&mt940], &[mt940_count], 1)?
            .map(|seconds| mt940_count as f64 / seconds);
        let entries = |format, count: u64, goal, seconds: f64| {
            Line::new(
                format!("{} {format} entries", grouped(count)),
                Unit::PerSecond,
                goal,
                Some(count as f64 / seconds),
            )
        };
        let peak = mt940_bytes.max(camt_bytes) as f64 / MEBIBYTE;
        Ok(vec![
            entries("MT940", mt940_count, Goal::RatioAtLeast(10.0), mt940_seconds)
                .against("mt-940", peer),
            entries("camt.053", camt_count, Goal::None, camt_seconds),
            Line::new("peak memory in reading either", Unit::Mebibytes, Goal::None, Some(peak)),
        ])
    }

    fn refusing(&self) -> Result<Vec<Line>> {
        let (gzip, xml) = (self.folder.join("bloated.gz"), self.folder.join("deep.xml"));
        let mebibytes = (self.options.lines / 5_000).max(40) as usize;
        let bloated = format!("refusing gzip that unpacks to {mebibytes} MiB");
        files::write_bloated_gzip(&gzip, mebibytes)?;
        files::write_deep_xml(&xml)?;
        let refuse = |(work, file): (&str, PathBuf)| {
            let began = Instant::now();
            let ran = Command::new(&self.binary).arg("statement").arg(file).output()?;
            let said = String::from_utf8_lossy(&ran.stderr);
            ensure!(!ran.status.success() && said.contains("past the limit"), "{work}: {said}");
            Ok(Line::new(work, Unit::Seconds, Goal::None, Some(began.elapsed().as_secs_f64())))
        };
        let files = [(&*bloated, gzip), ("refusing XML a million levels deep", xml)];
        files.into_iter().map(refuse).collect()
    }

    /// The seconds that `tallyhold statement --json` takes, and its peak of memory in bytes.
    fn statement(&self, file: &Path, count: u64) -> Result<(f64, u64)> {
        let (listing, began, mut peak_bytes) =
            (self.folder.join("listing.json"), Instant::now(), 0);
        let mut command = Command::new(&self.binary);
        command.arg("statement").arg(file).arg("--json").stdin(Stdio::null());
        let mut child = command.stdout(std::fs::File::create(&listing)?).spawn()?;
        let status = loop {
            // It has none once it has ended.
            peak_bytes = memory_bytes(child.id(), "VmHWM").unwrap_or(peak_bytes);
            match child.try_wait()? {
                Some(status) => break status,
                None => std::thread::sleep(Duration::from_millis(2)),
            }
        };
        let (seconds, listing) = (began.elapsed().as_secs_f64(), std::fs::read_to_string(listing)?);
        let is_right = listing.contains(r#""balanced":true"#)
            && listing.contains(&format!(r#""count":{count},"#));
        ensure!(status.success() && is_right, "{} was not read as it was written", file.display());
        Ok((seconds, peak_bytes))
    }

    /// The peer's best time in seconds, or `None` if it is not installed.
    fn peer(
        &self,
        module: &str,
        files: &[&Path],
        expected: &[u64],
        tries: usize,
    ) -> Result<Option<f64>> {
        let python = || Command::new(&self.options.python);
        if output(python().args(["-c", &format!("import {module}")])).is_err() {
            eprintln!("{} cannot import {module}", self.options.python.display());
            return Ok(None);
        }
        let mut best = f64::MAX;
        for _ in 0..tries {
            let result: Value =
                serde_json::from_str(&output(python().args(["-c", PEERS, module]).args(files))?)?;
            ensure!(
                result["counts"] == Value::from(expected),
                "{module} found {result}, not {expected:?}"
            );
            best = best.min(result["seconds"].as_f64().context("the peer gave no time")?);
        }
        Ok(Some(best))
    }

    fn command(&self, server: &Tallyhold) -> Command {
        let mut command = Command::new(&self.binary);
        command
            .env("TALLYHOLD_URL", &server.target.url)
            .env("TALLYHOLD_TOKEN", &server.target.token);
        command
    }
}

struct Payments {
    per_second: f64,
    slowest: Duration,
}

/// Does `work` while deposits, with references that begin with `prefix`, go through the channel.
fn while_paying<T>(
    server: &Tallyhold,
    prefix: &str,
    work: impl FnOnce() -> Result<T>,
) -> Result<(T, Payments)> {
    let mut client = RespClient::connect(server.target.resp_address, Some(&server.target.token))?;
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let payer = scope.spawn(|| -> Result<Payments> {
            let (began, mut count, mut slowest) = (Instant::now(), 0_u32, Duration::ZERO);
            while !is_done.load(Ordering::Relaxed) {
                let (sent, reference) = (Instant::now(), format!("{prefix}-{count}"));
                let reply = client
                    .call(&["DEPOSIT", &reference, "a0000001", "USD", "1", "CHANNEL", CHANNEL])?;
                ensure!(reply == "OK", "a payment got {reply}");
                (count, slowest) = (count + 1, slowest.max(sent.elapsed()));
                std::thread::sleep(PAUSE_BETWEEN_PAYMENTS);
            }
            Ok(Payments { per_second: f64::from(count) / began.elapsed().as_secs_f64(), slowest })
        });
        let done = work();
        is_done.store(true, Ordering::Relaxed);
        Ok((done?, payer.join().expect("paying does not panic")?))
    })
}
