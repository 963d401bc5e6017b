//! `tallyhold bench`.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};

use anyhow::{Context, Result};
use bench::Target;

use super::serve::Listening;
use crate::Output;
use crate::environment::{TOKEN_VARIABLE, token_variable};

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
    let report = match args.url.zip(args.resp) {
        Some((url, resp_address)) => {
            let token = token_variable()?.context("set TALLYHOLD_TOKEN to that server's token")?;
            bench::run(&args.load, &Target { url, resp_address, token })?
        }
        None => {
            let (_server, target) = Throwaway::start(&args.scratch)?;
            bench::run(&args.load, &target)?
        }
    };
    output.print(&report, || format!("{report}\nchecked  every balance"))?;
    Ok(ExitCode::SUCCESS)
}

/// A child server. It stops and removes its folder when its standard input closes, so nothing is
/// left behind even if this process is killed.
struct Throwaway(Child);

impl Throwaway {
    fn start(scratch: &Path) -> Result<(Self, Target)> {
        let mut child = Command::new(std::env::current_exe()?)
            .args(["serve", "--listen", "127.0.0.1:0", "--resp", "127.0.0.1:0"])
            .args(["--json", "--log", "warn", "--throwaway-in"])
            .arg(scratch)
            .env_remove(TOKEN_VARIABLE)
            .env_remove("TALLYHOLD_CONFIG")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start a server")?;
        let stdout = BufReader::new(child.stdout.take().expect("it is piped"));
        let server = Self(child);
        let line = stdout.lines().next().context("the server did not start")??;
        let Listening { url, resp, data, .. } = serde_json::from_str(&line)?;
        Ok((server, Target { url, resp_address: resp, token: service::read_admin_token(&data)? }))
    }
}

impl Drop for Throwaway {
    fn drop(&mut self) {
        // Waiting closes its standard input first. It reports its own errors.
        let _ = self.0.wait();
    }
}
