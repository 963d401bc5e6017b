//! A day at a small exchange. README.md beside this file says how to run it.

mod day;
mod stage;

use anyhow::{Context, Result, ensure};

fn main() -> Result<()> {
    // Cargo puts examples in a folder beside the programs.
    let example = std::env::current_exe()?;
    let tallyhold = example.parent().context("it is in a folder")?.with_file_name("tallyhold");
    ensure!(tallyhold.exists(), "build the server first: cargo build -p tallyhold");
    day::run(&tallyhold, &mut std::io::stdout())
}
