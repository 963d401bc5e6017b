//! Which `tallyhold` a benchmark times, and where its files go.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::servers::output;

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
