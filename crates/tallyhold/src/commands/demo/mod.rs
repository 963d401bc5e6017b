//! `tallyhold demo`: a throwaway server, filled through its HTTP interface as any client would.
//!
//! Each part of the story has a module that only makes up operations: [`households`] for history,
//! [`exchange`] for holds, and [`bank`] for payments and statements. [`fill`] sends them.

mod bank;
mod databases;
mod exchange;
mod fill;
mod households;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;
use server::Listen;
use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};

use super::serve::Listening;
use super::throwaway::Throwaway;
use crate::Output;
use crate::client::ServerArgs;
use crate::progress::spinner;

const EXAMPLES: &str = "Examples:
  tallyhold demo
  tallyhold demo --listen 127.0.0.1:0 --resp 127.0.0.1:0 --still --json

Everything is kept in a temporary folder, which is removed at Ctrl-C.";

const ANY_PORTS: &str = "--listen 127.0.0.1:0 --resp 127.0.0.1:0";
const WATCH_EVERY: Duration = Duration::from_millis(250);

/// Start a throwaway ledger with sample data, and print a link to its console.
///
/// It has a small exchange, a week of bank payments that are synced to SQLite and reconciled, ten
/// years of history, and open cases.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The address for HTTP and the console. Port 0 takes any free port.
    #[arg(long, value_name = "ADDRESS", default_value_t = Listen::default().http.to_string())]
    listen: String,
    /// The address for the Redis protocol.
    #[arg(long, value_name = "ADDRESS", default_value_t = Listen::default().resp.to_string())]
    resp: String,
    /// Listen beyond this machine, although the demo has no TLS.
    #[arg(long)]
    allow_plain_text: bool,
    /// Stop the exchange once the data is in. Otherwise it makes a trade each second.
    #[arg(long)]
    still: bool,
}

/// What is printed once the data is in.
#[derive(Serialize)]
struct Ready {
    link: String,
    url: String,
    resp: SocketAddr,
    token: String,
    /// Holds the statements, the SQLite databases and the configuration.
    folder: PathBuf,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // Caught before there is anything to remove.
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
    let [interrupt, terminate, hangup] = runtime.block_on(async { kinds.map(signal) });
    let (mut interrupt, mut terminate, mut hangup) = (interrupt?, terminate?, hangup?);

    let folder =
        TempDir::with_prefix("tallyhold-demo-").context("cannot make a folder; set TMPDIR")?;
    let config = databases::prepare(folder.path())?;
    let (mut server, listening) = Throwaway::start(folder.path(), |serve| {
        serve.args(["--listen", &args.listen, "--resp", &args.resp, "--log", "error"]);
        serve.args(args.allow_plain_text.then_some("--allow-plain-text"));
        serve.arg("--config").arg(config)
    })
    .map_err(|error| anyhow!("{error:#}. If a port is taken, add {ANY_PORTS}"))?;

    let (path, (trading, closing_bell)) = (folder.path().to_owned(), mpsc::channel());
    let play = runtime.spawn_blocking(move || {
        let market = open(listening, &path, output)?;
        if !args.still {
            market.trade_until(&closing_bell);
        }
        anyhow::Ok(())
    });
    let outcome = runtime.block_on(async {
        let work = async {
            play.await??;
            std::future::pending().await
        };
        let watch = async {
            loop {
                tokio::time::sleep(WATCH_EVERY).await;
                ensure!(!server.has_ended(), "the demo's server has stopped");
            }
        };
        tokio::select! {
            _ = interrupt.recv() => Ok(ExitCode::SUCCESS),
            _ = terminate.recv() => Ok(ExitCode::SUCCESS),
            _ = hangup.recv() => Ok(ExitCode::SUCCESS),
            failed = work => failed,
            failed = watch => failed,
        }
    });
    drop(trading);
    // Filling may be under way, and is not worth finishing.
    runtime.shutdown_background();
    drop(server);
    outcome
}

/// Fills the ledger, and says how to reach it.
fn open(listening: Listening, folder: &Path, output: Output) -> Result<fill::Market> {
    let Listening { url, resp, data, .. } = listening;
    let admin = ServerArgs { url: url.clone(), data, ca_cert: None }.connect()?;
    let progress = spinner("Making up ten years of business");
    let market = fill::fill(&admin, folder).context("cannot fill the demo's ledger")?;
    // The admin token may be the user's own, from the environment, and so is never printed.
    let token = fill::new_token(&admin, "demo", "admin")?;
    drop(progress);

    let link = format!("{url}/#token={token}");
    let ready = Ready { link, url, resp, token, folder: folder.into() };
    output.print(&ready, || welcome(&ready))?;
    Ok(market)
}

fn welcome(Ready { link, url, resp, token, folder }: &Ready) -> String {
    let folder = folder.display();
    format!(
        "The demo is ready. This link signs in to its console:

  {link}

Or, in another terminal:

  export TALLYHOLD_URL={url} TALLYHOLD_TOKEN={token}
  tallyhold balance trader-1          # an exchange's open orders, as holds
  tallyhold history ada --by kind     # ten years of a household
  tallyhold runs                      # a week of bank statements
  tallyhold cases                     # what needs a person

The Redis protocol is on {resp}, with the token as its password.
The statements and the SQLite databases are in {folder}.
Ctrl-C stops the demo and removes everything."
    )
}

/// An amount of an asset that has two decimals.
fn money(cents: i64) -> String {
    let sign = if cents < 0 { "-" } else { "" };
    format!("{sign}{}.{:02}", cents.abs() / 100, cents.abs() % 100)
}
