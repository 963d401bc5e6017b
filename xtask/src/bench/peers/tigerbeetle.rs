//! `tigerbeetle benchmark`, which starts a replica of its own on loopback and loads it.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use bench::{Args, IdOrder};

use super::figure_after;
use crate::servers::{new_folder, output};

#[derive(Clone, Copy)]
pub struct Run {
    pub transfers_per_second: f64,
    /// How much the data file grew beyond its empty size.
    pub growth_bytes: u64,
}

/// Runs as many transfers as `args`, among as many accounts, with ids in the same order.
pub fn run(binary: &Path, args: &Args, scratch: &Path) -> Result<Run> {
    let (transfers, accounts) = (args.operations, args.accounts);
    let counts = [format!("--transfer-count={transfers}"), format!("--account-count={accounts}")];
    let mut options = vec![
        "benchmark",
        "--no-history",
        "--clients=4",
        "--query-count=0",
        &counts[0],
        &counts[1],
        match args.ids {
            IdOrder::Rising => "--id-order=sequential",
            IdOrder::Random => "--id-order=random",
        },
    ];
    // These runs read back what they wrote, so they get caches larger than the defaults.
    if args.ids == IdOrder::Random || accounts > Args::default().accounts {
        options.extend(["--cache-grid=4GiB", "--cache-accounts=256MiB"]);
    }
    // It keeps its data file in the current folder.
    let folder = new_folder(scratch, "tigerbeetle")?;
    let printed = output(Command::new(binary).args(&options).current_dir(folder.path()))?;
    let transfers_per_second = figure_after("load accepted = ", &printed)?;
    let empty_bytes: u64 = figure_after("datafile empty = ", &printed)?;
    let full_bytes: u64 = figure_after("datafile = ", &printed)?;
    eprintln!("tigerbeetle {}: {transfers_per_second}/s", options.join(" "));
    Ok(Run { transfers_per_second, growth_bytes: full_bytes.saturating_sub(empty_bytes) })
}
