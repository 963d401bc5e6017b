//! `cargo xtask bench`: Tallyhold and the designs that it replaces, timed in one run.
//!
//! Rates differ from machine to machine and from hour to hour, so the targets are ratios to a
//! peer timed beside ours. `rows` says what is compared, `ours` and `peers` measure, and `table`
//! judges and prints.

pub mod cluster;
mod disk;
pub mod history;
pub mod kafka;
mod ours;
mod peers;
pub mod reconcile;
mod rows;
mod setup;
pub mod shapes;
pub mod sinks;
pub mod split;
mod table;

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use signal_hook::consts::TERM_SIGNALS;

use crate::servers::output;
use rows::{Row, Session};
use setup::{Setup, build, existing};

#[derive(clap::Args)]
pub struct Options {
    /// A TigerBeetle binary. Without one, that peer is not run.
    #[arg(long, value_name = "PATH")]
    tigerbeetle: Option<PathBuf>,
    /// Time only the peers.
    #[arg(long, conflicts_with = "binary")]
    peers_only: bool,
    /// Run only these rows.
    #[arg(long, value_name = "ROW", value_enum, value_delimiter = ',')]
    only: Vec<Row>,
    /// Do a tenth of the work.
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    setup: Setup,
}

/// Prints the table. A missed target is a result; a row that could not be measured is an error.
pub fn run(options: &Options) -> Result<()> {
    let scratch = existing(&options.setup.scratch)?;
    let tigerbeetle = options.tigerbeetle.as_ref().map(existing).transpose()?;
    let binary = if options.peers_only { None } else { Some(options.setup.binary()?) };
    let mut session = Session::new(binary, tigerbeetle, scratch, options.quick);
    let interrupted = catch_interrupts()?;

    let (mut lines, mut failures) = (Vec::new(), 0);
    let chosen = |row: &&Row| options.only.is_empty() || options.only.contains(row);
    for &row in Row::value_variants().iter().filter(chosen) {
        let name = row.to_possible_value().expect("no row is hidden").get_name().to_owned();
        eprintln!("== {name}");
        // Otherwise this row would pay for freeing the files of the last.
        output(&mut Command::new("sync"))?;
        match session.measure(row) {
            Ok(measured) => lines.extend(measured.iter().map(table::Line::to_string)),
            Err(error) => {
                eprintln!("{name} failed: {error:#}");
                lines.push(format!("| {name} | | | | | failed |"));
                failures += 1;
            }
        }
        ensure!(!interrupted.load(Ordering::Relaxed), "interrupted");
    }
    println!("{}\n{}", table::HEADER, lines.join("\n"));
    if options.quick {
        println!("\nA quick run does a tenth of the work that the targets are set for.");
    }
    ensure!(failures == 0, "{failures} of the rows failed; their errors are above");
    Ok(())
}

/// Dying of a signal would leave gigabytes of data behind. Ctrl-C reaches the servers too, which
/// ends the row at once; a signal to this process alone takes effect after the row.
fn catch_interrupts() -> Result<Arc<AtomicBool>> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for &signal in TERM_SIGNALS {
        signal_hook::flag::register(signal, Arc::clone(&interrupted))?;
    }
    Ok(interrupted)
}
