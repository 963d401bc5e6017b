//! `cargo xtask bench`: Tallyhold and the designs that it replaces, timed in one run.
//!
//! Rates differ from machine to machine and from hour to hour, so the targets are ratios to a
//! peer timed beside ours. `rows` says what is compared, `ours` and `peers` measure, and `table`
//! judges and prints.

pub mod cluster;
pub mod history;
pub mod kafka;
mod ours;
mod peers;
pub mod reconcile;
mod rows;
pub mod shapes;
pub mod sinks;
pub mod split;
mod table;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use signal_hook::consts::TERM_SIGNALS;

use crate::servers::output;
use rows::{Row, Session};

#[derive(clap::Args)]
pub struct Options {
    /// A TigerBeetle binary. Without one, that peer is not run.
    #[arg(long, value_name = "PATH")]
    tigerbeetle: Option<PathBuf>,
    /// Time this `tallyhold` binary instead of building one.
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// Time only the peers.
    #[arg(long, conflicts_with = "binary")]
    peers_only: bool,
    /// Run only these rows.
    #[arg(long, value_name = "ROW", value_enum, value_delimiter = ',')]
    only: Vec<Row>,
    /// Do a tenth of the work.
    #[arg(long)]
    quick: bool,
    /// Where the servers keep their data. It must be on a real disk, or syncing costs nothing.
    #[arg(long, value_name = "DIR", default_value = "/var/tmp")]
    scratch: PathBuf,
}

/// Prints the table. A missed target is a result; a row that could not be measured is an error.
pub fn run(options: &Options) -> Result<()> {
    let scratch = existing(&options.scratch)?;
    let tigerbeetle = options.tigerbeetle.as_ref().map(existing).transpose()?;
    let binary = match &options.binary {
        Some(path) => Some(existing(path)?),
        None if options.peers_only => None,
        None => Some(build()?),
    };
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

fn existing(path: impl AsRef<Path>) -> Result<PathBuf> {
    let path = path.as_ref();
    path.canonicalize().with_context(|| format!("cannot find {}", path.display()))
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

/// Builds the release `tallyhold`, and asks Cargo where it is.
fn build() -> Result<PathBuf> {
    let messages = output(
        Command::new(env!("CARGO"))
            .args(["build", "--release", "--package", "tallyhold"])
            .arg("--message-format=json-render-diagnostics")
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .stderr(Stdio::inherit()),
    )?;
    let executable = messages.lines().find_map(|line| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        Some(message["executable"].as_str()?.into())
    });
    executable.context("Cargo built no executable")
}
