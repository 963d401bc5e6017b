//! `tallyhold completions`.

use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, Output};

const EXAMPLES: &str = "Examples:
  tallyhold completions bash > ~/.local/share/bash-completion/completions/tallyhold
  tallyhold completions zsh > /usr/local/share/zsh/site-functions/_tallyhold
  tallyhold completions fish > ~/.config/fish/completions/tallyhold.fish";

/// Print a script that completes these commands in a shell.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell that is to read the script.
    shell: Shell,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "tallyhold", &mut script);
    let script = String::from_utf8(script)?;
    output.print(&serde_json::json!({ "script": script }), || script.trim_end())?;
    Ok(ExitCode::SUCCESS)
}
