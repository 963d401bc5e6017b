//! `tallyhold serve --history`: a server with no ledger, whose history is in MongoDB.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use connect::Address;
pub use history_mongodb::keep_history;
use history_mongodb::{Archive, Tokens};
use serde::Serialize;
use server::{HistoryServer, HistorySettings, Listen};
use service::Keyring;
use service::blobs::{Blobs, RESERVE_BYTES};
use service::sources::Sources;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::Output;
use crate::config::Config;
use crate::environment::{TOKEN_VARIABLE, Token};

const STOP_PATIENCE: Duration = Duration::from_secs(5);

/// What is printed once the server listens.
#[derive(Serialize)]
struct Listening<'a> {
    url: String,
    /// The database's name.
    history: &'a str,
}

/// Only an admin token is taken from `data`.
pub fn run(
    url: &Address,
    data: &Path,
    config: Config,
    listen: Listen,
    runtime: &Runtime,
    stop: impl Future<Output = ()>,
    output: Output,
) -> Result<()> {
    let is_mongodb = url.scheme().to_lowercase().starts_with("mongodb");
    ensure!(is_mongodb, "--history takes a URL such as mongodb://db:27017/books");
    check_sections(&config)?;
    // One made here would differ from server to server, and be lost with this machine.
    let token = Token::find(data).ok().with_context(|| {
        format!("a history server has no folder to keep an admin token in: set {TOKEN_VARIABLE}, to the same long secret on each")
    })?;
    let keyring = Keyring::new(&token.secret)?;
    let timezone = config.timezone.unwrap_or(jiff::tz::TimeZone::UTC);
    let source = |(name, source): (String, _)| kafka::Source::new(&name, source, &timezone);
    let sources = Sources::of(config.sources.into_iter().map(source).collect::<Result<_, _>>()?);
    let archive = Archive::open(url).context("cannot open the history")?;
    let uploads = TempDir::with_prefix("tallyhold-").context("cannot make a folder for uploads")?;
    let settings = HistorySettings {
        tokens: Tokens::load(&archive, keyring).context("cannot read the tokens")?,
        archive: archive.clone(),
        timezone,
        sources: sources.clone(),
        uploads: Blobs::open(uploads.path(), RESERVE_BYTES)?,
    };
    let scheme = if listen.tls.is_some() { "https" } else { "http" };
    let served = runtime.block_on(async {
        let server = HistoryServer::bind(settings, listen).await?;
        let listening = Listening { url: format!("{scheme}://{}", server.http_address()), history: archive.name() };
        tracing::info!(url = listening.url, history = listening.history, "listening");
        output.print(&listening, || {
            let (Listening { url, history }, source) = (&listening, &token.source);
            format!("HTTP and console  {url}\nHistory           in the MongoDB database {history}\nAdmin token       in {source}")
        })?;
        let reading = archive.read_sources(&sources);
        server.run(stop).await;
        anyhow::Ok(reading)
    });
    // The sources get a moment to finish and to pass their leases on, but no outage holds this up.
    let closing = archive.clone();
    std::thread::spawn(move || {
        std::thread::sleep(STOP_PATIENCE);
        closing.close();
    });
    let served = served.map(drop);
    archive.close();
    served
}

/// A section that was silently left idle would look as if it were at work.
fn check_sections(config: &Config) -> Result<()> {
    for (section, is_given) in [
        ("sinks", !config.sinks.is_empty()),
        ("channels", !config.channels.is_empty()),
        ("webhook", config.webhook.is_some()),
        ("cluster", config.cluster.is_some()),
        ("split", config.split.is_some()),
    ] {
        ensure!(
            !is_given,
            "[{section}] needs a ledger, and a history server has none; give it a configuration of its own"
        );
    }
    Ok(())
}
