//! The `tallyhold` command: the server, and the tools that talk to it.

mod client;
mod commands;
mod config;
mod environment;
mod intake;
mod logging;
mod memory;
mod output;
mod progress;
mod webhook;
mod wire;

use std::io;
use std::process::ExitCode;

use clap::Parser;

use commands::Command;
use output::Output;

/// The command could not do its work. 1 is left for "it did, and the answer is no".
const EXIT_FAILED: u8 = 2;

const EXAMPLES: &str = r#"Examples:
  tallyhold demo
  tallyhold serve
  tallyhold apply '{"op":"define_asset","asset":"USD","scale":2}'
  tallyhold apply payments.jsonl
  tallyhold balance ada

Commands find the server through TALLYHOLD_URL and TALLYHOLD_TOKEN, or ./tallyhold-data.
Exit status: 0 for success; 1 if something was refused or differs; 2 if the work could not be done."#;

/// An account ledger: balances, holds and payments, each on disk before its reply.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print JSON, for programs.
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

fn main() -> ExitCode {
    memory::delay_purging();
    let cli = Cli::parse();
    cli.command.run(Output { json: cli.json }).unwrap_or_else(|error| {
        // A reader such as `head` has seen enough, and wants no complaint.
        let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
        if kind != Some(io::ErrorKind::BrokenPipe) {
            eprintln!("error: {}", with_causes(&error));
        }
        ExitCode::from(EXIT_FAILED)
    })
}

/// The error and each of its causes, except a cause that the message so far already ends with.
fn with_causes(error: &anyhow::Error) -> String {
    let texts = error.chain().map(ToString::to_string);
    let join = |all: String, cause: String| {
        if all.ends_with(&cause) { all } else { format!("{all}: {cause}") }
    };
    texts.reduce(join).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_has_help_with_examples() {
        let cli = super::Cli::command();
        for command in cli.get_subcommands() {
            let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(command.get_about().is_some(), "{command} has no summary");
            assert!(examples.contains(&format!("tallyhold {command}")), "{command} has no example");
        }
        cli.debug_assert();
    }

    #[test]
    fn every_argument_is_explained() {
        let mut commands = vec![super::Cli::command()];
        while let Some(command) = commands.pop() {
            for argument in command.get_arguments() {
                assert!(
                    argument.get_help().is_some(),
                    "{command}: {} has no help",
                    argument.get_id()
                );
            }
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
