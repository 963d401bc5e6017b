//! `tallyhold check-config`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use crate::Output;
use crate::config::Config;

const EXAMPLES: &str = "Examples:
  tallyhold check-config /etc/tallyhold/tallyhold.toml && systemctl restart tallyhold

Give it the server's environment, if the file uses ${NAME}. No database is contacted.";

/// Check a configuration file as `serve` would, and name the line of the first mistake.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A TOML file of settings.
    #[arg(env = "TALLYHOLD_CONFIG")]
    file: PathBuf,
}

pub fn run(Args { file }: Args, output: Output) -> Result<ExitCode> {
    Config::read(&file)?;
    output.print(&json!({"ok": true}), || format!("{} is in order", file.display()))?;
    Ok(ExitCode::SUCCESS)
}
