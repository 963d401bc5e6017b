//! Which `tallyhold` a benchmark times, and where its files go.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use clap::ValueEnum;

use super::table::{HEADER, Line};
use crate::servers::{Tallyhold, output};

#[derive(clap::Args)]
pub struct Setup {
    /// Time this `tallyhold` binary instead of building one.
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// Where the servers keep their data. It must be on a real disk, or syncing costs nothing.
    #[arg(long, value_name = "DIR", default_value = "/var/tmp")]
    pub scratch: PathBuf,
}

impl Setup {
    /// The binary that was named, or else one that is built now.
    pub fn binary(&self) -> Result<PathBuf> {
        self.binary.as_deref().map_or_else(build, existing)
    }
}

/// The options of a benchmark whose rows each start their own servers.
#[derive(clap::Args)]
pub struct Rows<Row: ValueEnum + Send + Sync + 'static> {
    /// Run only these rows.
    #[arg(long, value_name = "ROW", value_enum, value_delimiter = ',')]
    only: Vec<Row>,
    #[command(flatten)]
    setup: Setup,
}

/// What a row starts its servers with.
pub struct Stage<'a> {
    binary: PathBuf,
    pub scratch: &'a Path,
}

impl<Row: ValueEnum + PartialEq + Send + Sync + 'static> Rows<Row> {
    /// Prints the table, each chosen row as soon as it is measured.
    pub fn print(&self, measure: impl Fn(&Stage<'_>, &Row) -> Result<Vec<Line>>) -> Result<()> {
        let stage = Stage { binary: self.setup.binary()?, scratch: &self.setup.scratch };
        println!("{HEADER}");
        let is_chosen = |row: &&Row| self.only.is_empty() || self.only.contains(row);
        for row in Row::value_variants().iter().filter(is_chosen) {
            measure(&stage, row)?.iter().for_each(|line| println!("{line}"));
        }
        Ok(())
    }
}

impl Stage<'_> {
    pub fn server(&self) -> Result<Tallyhold> {
        Tallyhold::start(&self.binary, self.scratch)
    }
}

pub fn existing(path: impl AsRef<Path>) -> Result<PathBuf> {
    let path = path.as_ref();
    path.canonicalize().with_context(|| format!("cannot find {}", path.display()))
}

/// Builds the release `tallyhold`, and asks Cargo where it is.
pub fn build() -> Result<PathBuf> {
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
