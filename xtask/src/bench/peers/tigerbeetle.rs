//! `tigerbeetle benchmark`, which loads a replica of its own on loopback, or a cluster of three.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use bench::{Args, IdOrder};
use nix::sys::signal::Signal;

use super::figure_after;
use crate::servers::{Process, free_addresses, new_folder, output};

#[derive(Clone, Copy)]
pub struct Run {
    pub transfers_per_second: f64,
    /// How much the data file grew beyond its empty size.
    pub growth_bytes: u64,
}

/// Runs as many transfers as `args`, among as many accounts, with ids in the same order.
pub fn run(binary: &Path, args: &Args, scratch: &Path) -> Result<Run> {
    // It keeps its data file in the current folder.
    let folder = new_folder(scratch, "tigerbeetle")?;
    let (transfers_per_second, printed) =
        load(benchmark(binary, args).args(caches(args)).current_dir(folder.path()))?;
    let empty_bytes: u64 = figure_after("datafile empty = ", &printed)?;
    let full_bytes: u64 = figure_after("datafile = ", &printed)?;
    Ok(Run { transfers_per_second, growth_bytes: full_bytes.saturating_sub(empty_bytes) })
}

/// The same on three replicas, each formatted and started as the benchmark does its own one.
/// Gives the transfers per second.
pub fn run_on_three(binary: &Path, args: &Args, scratch: &Path) -> Result<f64> {
    let addresses = free_addresses::<3>()?.map(|address| address.to_string());
    let addresses = format!("--addresses={}", addresses.join(","));
    let start = |replica| {
        let folder = new_folder(scratch, "tigerbeetle")?;
        let (file, replica) = (folder.path().join("data"), format!("--replica={replica}"));
        let format = ["format", "--cluster=0", &replica, "--replica-count=3"];
        output(Command::new(binary).args(format).arg(&file))?;
        let mut command = Command::new(binary);
        command.args(["start", &addresses]).args(caches(args));
        command.args((!caches(args).is_empty()).then_some("--experimental")).arg(&file);
        Ok((Process::spawn(&mut command, folder.path(), Signal::SIGKILL)?, folder))
    };
    let mut replicas = (0..3).map(start).collect::<Result<Vec<_>>>()?;
    for (process, folder) in &mut replicas {
        let log = || std::fs::read_to_string(folder.path().join("output.log")).unwrap_or_default();
        process.wait_until(|| log().contains("listening on"))?;
    }
    Ok(load(benchmark(binary, args).arg(addresses))?.0)
}

fn benchmark(binary: &Path, args: &Args) -> Command {
    let mut command = Command::new(binary);
    command.args(["benchmark", "--no-history", "--clients=4", "--query-count=0"]);
    command.arg(format!("--transfer-count={}", args.operations));
    command.arg(format!("--account-count={}", args.accounts));
    command.arg(match args.ids {
        IdOrder::Rising => "--id-order=sequential",
        IdOrder::Random => "--id-order=random",
    });
    command
}

/// Runs that read back what they wrote get caches larger than the defaults.
fn caches(args: &Args) -> &'static [&'static str] {
    let reads_back = args.ids == IdOrder::Random || args.accounts > Args::default().accounts;
    if reads_back { &["--cache-grid=4GiB", "--cache-accounts=256MiB"] } else { &[] }
}

/// The transfers per second, and all that was printed.
fn load(benchmark: &mut Command) -> Result<(f64, String)> {
    let printed = output(benchmark)?;
    let transfers_per_second = figure_after("load accepted = ", &printed)?;
    eprintln!("{benchmark:?}: {transfers_per_second}/s");
    Ok((transfers_per_second, printed))
}
