//! `cargo xtask bench-console`: the same rows, and the console's pages timed in Chromium.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::value_parser;

use super::measure::load;
use super::ours;
use super::set::{HEAVY, Set, account_number};
use crate::bench::{Setup, existing};

const ACCOUNTS: u32 = 10_000;

#[derive(clap::Args)]
pub struct Options {
    /// How many rows. One account has a tenth of them.
    #[arg(long, value_name = "COUNT", default_value_t = 5_000_000, value_parser = value_parser!(u64).range(1_000_000..=10_000_000_000))]
    rows: u64,
    #[command(flatten)]
    setup: Setup,
    /// The script that drives the browser. Run `npm ci` in its package first.
    #[arg(long, value_name = "PATH", default_value = "crates/console/browser/timings.js")]
    script: PathBuf,
}

/// Prints the table. A page that shows an error is an error.
pub fn run(options: &Options) -> Result<()> {
    let (scratch, script) = (existing(&options.setup.scratch)?, existing(&options.script)?);
    let binary = options.setup.binary()?;
    let server = ours::start(&binary, &scratch)?;
    load(&server, Set { rows: options.rows, accounts: ACCOUNTS })?;
    let accounts = [HEAVY.account, ACCOUNTS / 2].map(|it| account_number(it).to_string());
    let mut node = Command::new("node");
    node.arg(script).args(accounts);
    node.env("TALLYHOLD_URL", &server.target.url).env("TALLYHOLD_TOKEN", &server.target.token);
    let status = node.status().context("cannot run node")?;
    ensure!(status.success(), "the pages could not be timed: {status}");
    Ok(())
}
