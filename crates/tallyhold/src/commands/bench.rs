//! `tallyhold bench`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use bench::Target;

use super::serve::Listening;
use super::throwaway::Throwaway;
use crate::environment::{TOKEN_VARIABLE, token_variable};
use crate::{Output, progress};

const EXAMPLES: &str = "Examples:
  tallyhold bench
  tallyhold bench --protocol resp --ids random
  tallyhold bench --protocol resp --workload freezes --connections 50 --batch 1 --seconds 10
  TALLYHOLD_TOKEN=... tallyhold bench --url http://test-host:7470 --resp 10.0.0.5:7471";

/// Time a server under load, then check every balance.
///
/// It starts a server of its own, in a new folder that it removes afterwards.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    load: bench::Args,
    /// Where to make the folder. It must be on the disk that you want to measure.
    #[arg(long, value_name = "DIR", default_value = ".", conflicts_with = "url")]
    scratch: PathBuf,
    /// Load this empty server instead. What is sent stays in it for ever.
    // Not from TALLYHOLD_URL, which is likely to name a ledger with real money in it.
    #[arg(long, requires = "resp")]
    url: Option<String>,
    /// That server's address for the Redis protocol.
    #[arg(long, value_name = "ADDRESS", requires = "url")]
    resp: Option<SocketAddr>,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    args.load.validate()?;
    let spinner = progress::spinner("Measuring");
    let report = match args.url.zip(args.resp) {
        Some((url, resp_address)) => {
            let token = token_variable()?.context("set TALLYHOLD_TOKEN to that server's token")?;
            bench::run(&args.load, &Target { url, resp_address, token })?
        }
        None => {
            let (_server, Listening { url, resp, data, .. }) =
                Throwaway::start(&args.scratch, |serve| {
                    serve.args(["--listen", "127.0.0.1:0", "--resp", "127.0.0.1:0"]);
                    serve.args(["--log", "warn"]).env_remove(TOKEN_VARIABLE)
                })?;
            let token = service::read_admin_token(&data)?;
            bench::run(&args.load, &Target { url, resp_address: resp, token })?
        }
    };
    drop(spinner);
    output.print(&report, || format!("{report}\nchecked  every balance"))?;
    Ok(ExitCode::SUCCESS)
}
