//! `tallyhold serve`.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use cluster::Running;
use engine::Engine;
use serde::{Deserialize, Serialize};
use server::{Listen, NodeServer, Server};
use service::{ADMIN_TOKEN_FILE, Service, Settings};
use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};

use super::history_server;
use crate::Output;
use crate::config::Config;
use crate::environment::{DEFAULT_DATA, TOKEN_VARIABLE, token_variable};
use crate::logging::LogArgs;
use crate::webhook::Webhook;

const EXAMPLES: &str = "Examples:
  tallyhold serve
  tallyhold serve --data /var/lib/tallyhold --config /etc/tallyhold.toml --listen 0.0.0.0:7470
  tallyhold serve --listen 127.0.0.1:0 --resp 127.0.0.1:0 --json
  tallyhold serve --history mongodb://router:27017/books

The admin token is TALLYHOLD_TOKEN if that is set. Otherwise it is made on the first start and kept
in DATA/admin.token.";

/// Run the ledger, until SIGTERM or Ctrl-C.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The folder that holds the ledger. It is made if it does not exist.
    #[arg(long, env = "TALLYHOLD_DATA", value_name = "DIR", default_value = DEFAULT_DATA)]
    data: PathBuf,
    /// The address for HTTP. Port 0 takes any free port.
    #[arg(long, value_name = "ADDRESS", default_value_t = Listen::default().http, value_parser = address)]
    listen: SocketAddr,
    /// The address for the Redis protocol.
    #[arg(long, value_name = "ADDRESS", default_value_t = Listen::default().resp, value_parser = address)]
    resp: SocketAddr,
    /// Run no ledger, and serve only the history that this MongoDB database keeps.
    #[arg(
        long,
        env = "TALLYHOLD_HISTORY",
        hide_env_values = true,
        value_name = "URL",
        conflicts_with = "resp"
    )]
    history: Option<String>,
    /// A TOML file of settings.
    #[arg(long, env = "TALLYHOLD_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Listen beyond this machine without TLS, as behind a proxy that adds it.
    #[arg(long)]
    allow_plain_text: bool,
    /// Take the system clock as right at this start, even if that expires holds.
    #[arg(long)]
    trust_clock: bool,
    #[command(flatten)]
    log: LogArgs,
    /// For `bench`: keep the ledger in a new folder inside this one, stop when standard input
    /// closes, and remove that folder.
    #[arg(long, hide = true, value_name = "DIR")]
    throwaway_in: Option<PathBuf>,
}

/// What is printed once the server listens. One that stands alone then takes writes.
#[derive(Serialize, Deserialize)]
pub struct Listening {
    pub url: String,
    pub resp: SocketAddr,
    pub data: PathBuf,
}

pub fn run(mut args: Args, output: Output) -> Result<ExitCode> {
    args.log.start(output);
    let mut config = args.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
    let throwaway =
        args.throwaway_in.as_ref().map(|dir| TempDir::with_prefix_in("tallyhold-", dir));
    let throwaway = throwaway.transpose().context("cannot make a folder for the ledger")?;
    if let Some(folder) = &throwaway {
        args.data = folder.path().into();
    }
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(network_threads())
        .thread_name("network")
        .enable_all()
        .build()?;
    // Signals are caught from here on, so one that comes during recovery still ends it cleanly.
    let stop = runtime.block_on(async { stop_request(throwaway.is_some()) })?;

    if let Some(url) = args.history.take() {
        let listen = listen(&args, &config);
        history_server::run(&url.into(), &args.data, config, listen, &runtime, stop, output)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut options = engine::Options { trust_clock: args.trust_clock, ..Default::default() };
    if let Some(bytes) = config.storage.checkpoint_bytes {
        options.checkpoint_bytes = bytes.get();
    }
    let cluster = config.cluster.take();
    let (plan, listen) = plan(&args, config)?;
    let cannot_open = || format!("cannot open the ledger in {}", args.data.display());
    let scheme = if listen.tls.is_some() { "https" } else { "http" };
    let announce = |http, resp| announce(&args, format!("{scheme}://{http}"), resp, output);
    match cluster {
        None => {
            let engine = Engine::open(&args.data, options).with_context(cannot_open)?;
            crate::memory::purge();
            let served = plan
                .start(engine.clone())
                .and_then(|service| runtime.block_on(serve_alone(service, listen, announce, stop)));
            served.and(engine.close().context("the ledger stopped"))?;
        }
        Some(cluster) => {
            let token = plan.settings.admin_token();
            // One that cannot be used is better noticed now than when this node is elected.
            if token.exists() {
                token.get()?;
            }
            let (running, forwarded) =
                Running::start(&args.data, cluster, options, token).with_context(cannot_open)?;
            crate::memory::purge();
            let mut plan = plan;
            plan.settings.blobs = Some(running.node.blobs());
            let served = runtime.block_on(async {
                let server = NodeServer::bind(running.node.clone(), listen).await?;
                announce(server.http_address(), server.resp_address())?;
                server.run(forwarded, move |engine| plan.start(engine), stop).await
            });
            running.close().context("the node stopped").and(served)?;
        }
    }
    tracing::info!("stopped");
    Ok(ExitCode::SUCCESS)
}

/// What runs on an engine: once on a single node, and in a cluster each time that this node leads.
struct Plan {
    settings: Settings,
    webhook: Option<Webhook>,
}

impl Plan {
    fn start(&self, engine: Engine) -> Result<Service> {
        let service = Service::start(engine, self.settings.clone())?;
        self.webhook.clone().map(|webhook| webhook.start(&service)).transpose()?;
        Ok(service)
    }
}

fn plan(args: &Args, config: Config) -> Result<(Plan, Listen)> {
    let (mut settings, listen) = (Settings::new(&args.data), listen(args, &config));
    settings.admin_token = token_variable()?;
    settings.timezone = config.timezone.unwrap_or(settings.timezone);
    settings.channels = config.channels;
    settings.split = config.split.as_ref().map(crate::wire::settings).transpose()?;
    for (name, sink) in config.sinks {
        settings.sinks.push(kafka::sink(&name, sink).inspect(history_server::keep_history)?);
    }
    for (name, source) in config.sources {
        settings.sources.push(kafka::Source::new(&name, source, &settings.timezone)?);
    }
    Ok((Plan { settings, webhook: config.webhook }, listen))
}

fn listen(args: &Args, config: &Config) -> Listen {
    Listen {
        http: args.listen,
        resp: args.resp,
        tls: config.tls.clone(),
        allow_plain_text: args.allow_plain_text,
        limits: config.limits.clone(),
    }
}

fn announce(args: &Args, url: String, resp: SocketAddr, output: Output) -> Result<()> {
    let listening = Listening { url, resp, data: args.data.clone() };
    tracing::info!(url = listening.url, resp = %listening.resp, "listening");
    let token = match token_variable()? {
        Some(_) => TOKEN_VARIABLE.to_owned(),
        None => args.data.join(ADMIN_TOKEN_FILE).display().to_string(),
    };
    output.print(&listening, || {
        let (Listening { url, resp, .. }, data) = (&listening, args.data.display());
        format!("HTTP            {url}\nRedis protocol  {resp}\nData            {data}\nAdmin token     in {token}")
    })?;
    Ok(())
}

async fn serve_alone(
    service: Service,
    listen: Listen,
    announce: impl FnOnce(SocketAddr, SocketAddr) -> Result<()>,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let server = Server::bind(service.clone(), listen).await?;
    announce(server.http_address(), server.resp_address())?;
    let shutdown = async {
        tokio::select! {
            () = stop => {}
            // Closing the engine gives the cause.
            _ = service.engine().stopped() => {}
            never = service.run_sinks() => match never {},
        }
    };
    server.run(shutdown).await;
    Ok(())
}

/// The engine's own threads need cores too, and a second network thread that has no core to
/// itself only adds wake-ups to each request.
fn network_threads() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2))
}

/// Ends at SIGTERM or SIGINT, or if `watch_stdin`, when standard input closes.
fn stop_request(watch_stdin: bool) -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let (closing, closed) = tokio::sync::oneshot::channel();
    if watch_stdin {
        std::thread::spawn(move || closing.send(io::copy(&mut io::stdin(), &mut io::sink())));
    }
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            Ok(_) = closed => {}
        }
        tracing::info!("answering what has been accepted, then stopping");
    })
}

/// An address to listen on, whose host may be a name such as `localhost`.
fn address(text: &str) -> Result<SocketAddr, String> {
    let found = std::net::ToSocketAddrs::to_socket_addrs(text).map(|all| all.min());
    found.ok().flatten().ok_or_else(|| "give a host and a port, such as 127.0.0.1:7470".into())
}
