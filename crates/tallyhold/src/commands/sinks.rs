//! `tallyhold sinks`.

use std::process::ExitCode;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use crate::Output;
use crate::client::ServerArgs;
use crate::output::Align::{Left, Right};
use crate::output::table;

const EXAMPLES: &str = "Examples:
  tallyhold sinks
  tallyhold sinks --json | jq '.sinks[] | {name, lag}'";

/// Show how far behind the ledger each database is, and what holds it up.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(Deserialize)]
struct Sink {
    name: String,
    database: String,
    mode: String,
    state: String,
    lag: u64,
    parked: u64,
    manual: u64,
    error: Option<String>,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let reply: Value = args.server.connect()?.get("/v1/sinks")?;
    let sinks = Vec::<Sink>::deserialize(&reply["sinks"])?;
    output.print(&reply, || listing(sinks))?;
    Ok(ExitCode::SUCCESS)
}

fn listing(sinks: Vec<Sink>) -> String {
    if sinks.is_empty() {
        return "no sinks; add [sinks.NAME] to the server's configuration".into();
    }
    let columns = [
        ("name", Left),
        ("database", Left),
        ("mode", Left),
        ("state", Left),
        ("lag", Right),
        ("parked", Right),
        ("manual", Right),
        ("error", Left),
    ];
    let row = |Sink { name, database, mode, state, lag, parked, manual, error }| {
        let [lag, parked, manual] = [lag, parked, manual].map(|count| count.to_string());
        [name, database, mode, state, lag, parked, manual, error.unwrap_or_default()]
    };
    table(columns, sinks.into_iter().map(row))
}
