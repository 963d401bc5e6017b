//! `tallyhold sources`.

use std::process::ExitCode;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Output;
use crate::client::{Resend, ServerArgs, escape};
use crate::output::Align::{Left, Right};
use crate::output::table;

const EXAMPLES: &str = "Examples:
  tallyhold sources
  tallyhold sources --json | jq '.sources[].partitions'
  tallyhold sources replay fills --topic trades --partition 3 --offset 1200";

/// Show how far behind its Kafka topics each source is, or read them again.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Read a source's topics again. Nothing is booked twice.
    #[command(after_help = EXAMPLES)]
    Replay {
        /// Its name in the server's configuration.
        source: String,
        /// Only this topic.
        #[arg(long)]
        topic: Option<String>,
        /// Only this partition.
        #[arg(long, value_name = "NUMBER")]
        partition: Option<u32>,
        /// The first offset to read again.
        #[arg(long, default_value_t = 0)]
        offset: u64,
    },
}

#[derive(Deserialize)]
struct Source {
    name: String,
    state: String,
    lag: u64,
    messages: u64,
    cases: u64,
    error: Option<String>,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    if let Some(Action::Replay { source, topic, partition, offset }) = args.action {
        let replay = json!({"topic": topic, "partition": partition, "offset": offset});
        let reply: Value = client.post(
            &format!("/v1/sources/{}/replay", escape(&source)),
            &replay,
            Resend::Safe,
        )?;
        output.print(&reply, || {
            format!("partitions put back to offset {offset}: {}", reply["partitions"])
        })?;
    } else {
        let reply: Value = client.get("/v1/sources")?;
        let sources = Vec::<Source>::deserialize(&reply["sources"])?;
        output.print(&reply, || listing(sources))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn listing(sources: Vec<Source>) -> String {
    if sources.is_empty() {
        return "no sources; add [sources.NAME] to the server's configuration".into();
    }
    let columns = [
        ("name", Left),
        ("state", Left),
        ("lag", Right),
        ("messages", Right),
        ("cases", Right),
        ("error", Left),
    ];
    let row = |Source { name, state, lag, messages, cases, error }| {
        let [lag, messages, cases] = [lag, messages, cases].map(|count| count.to_string());
        [name, state, lag, messages, cases, error.unwrap_or_default()]
    };
    table(columns, sources.into_iter().map(row))
}
