//! The HTTP client that every command shares.

mod files;

use std::cell::Cell;
use std::io::ErrorKind;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ureq::http::{Method, Request, Response, StatusCode, Uri, header};
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::{Agent, Body};

use crate::environment::{DEFAULT_DATA, Token};
use crate::output::printable;

/// How long a request is tried again while the server is busy or restarting.
const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE_MIN: Duration = Duration::from_millis(50);
const PAUSE_MAX: Duration = Duration::from_secs(5);
const CONNECT_TIME_MAX: Duration = Duration::from_secs(10);
const REPLY_TIME_MAX: Duration = Duration::from_secs(300);
const REPLY_BYTES_MAX: u64 = 1 << 30;

/// Which server to talk to. A command takes it with `#[command(flatten)]`.
#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct ServerArgs {
    /// The server's HTTP address.
    #[arg(long, global = true, env = "TALLYHOLD_URL", default_value = "http://127.0.0.1:7470")]
    pub url: String,
    /// The folder whose admin.token to use, unless TALLYHOLD_TOKEN is set.
    #[arg(long, global = true, env = "TALLYHOLD_DATA", value_name = "DIR", default_value = DEFAULT_DATA)]
    pub data: PathBuf,
    /// Trust the certificates in this PEM file, in place of the public authorities.
    #[arg(long, global = true, env = "TALLYHOLD_CA_CERT", value_name = "FILE")]
    pub ca_cert: Option<PathBuf>,
}

impl ServerArgs {
    pub fn connect(&self) -> Result<Client> {
        let scheme = if self.url.contains("://") { "" } else { "http://" };
        let url = format!("{scheme}{}", self.url.trim_end_matches('/'));
        let uri = url
            .parse::<Uri>()
            .ok()
            .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let uri = uri.with_context(|| format!("{:?} is not like http://host:7470", self.url))?;
        let agent = agent(&uri, self.ca_cert.as_deref())?;
        Ok(Client { agent, url, token: Token::find(&self.data)?, has_reached: Cell::new(false) })
    }
}

/// What sends requests to `uri`.
pub fn agent(uri: &Uri, ca_cert: Option<&Path>) -> Result<Agent> {
    let mut config = Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_connect(Some(CONNECT_TIME_MAX))
        .timeout_per_read(Some(REPLY_TIME_MAX))
        .timeout_per_write(Some(REPLY_TIME_MAX))
        .tls_config(tls(ca_cert)?);
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
        // A proxy from the environment would be shown the token, and reach the wrong machine.
        config = config.proxy(None);
    }
    Ok(config.build().new_agent())
}

fn tls(ca_cert: Option<&Path>) -> Result<TlsConfig> {
    #[expect(deprecated, reason = "ring is the one provider in the binary, as on the server")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
    let Some(path) = ca_cert else { return Ok(config.build()) };
    let pem = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let certificate = |item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    };
    let certificates: Vec<_> = parse_pem(&pem).filter_map(certificate).collect();
    ensure!(!certificates.is_empty(), "{} holds no PEM certificate", path.display());
    Ok(config.root_certs(RootCerts::new_with_certs(&certificates)).build())
}

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(
        "cannot reach {url}: {cause}. Start a server with `tallyhold serve`, or set TALLYHOLD_URL"
    )]
    Unreachable { url: String, cause: ureq::Error },
    #[error("the request to {url} failed, and may or may not have taken effect: {cause}")]
    Lost { url: String, cause: ureq::Error },
    #[error(
        "{url} does not accept the token in {origin}. Set TALLYHOLD_TOKEN to one of its tokens, \
         or name its folder with --data"
    )]
    Unauthorized { url: String, origin: String },
    #[error("the server is busy or has no leader; try again later ({message})")]
    Busy { message: String, retry_after: Duration },
    #[error("{} ({}){}", printable(message), printable(code), advice(code))]
    Refused { status: StatusCode, code: String, message: String },
    #[error("{url} answered {status}, but not as Tallyhold does: {detail}. Check TALLYHOLD_URL")]
    Strange { url: String, status: StatusCode, detail: String },
}

/// What to do about a refusal, where that is a command which the server's message cannot name.
fn advice(code: &str) -> &'static str {
    match code {
        "forbidden" => {
            ". Set TALLYHOLD_TOKEN to a token that may; an admin makes one with `tallyhold token create`"
        }
        "unknown_account" => {
            ". Names are compared exactly; `tallyhold apply` opens one with open_account"
        }
        "wrong_ledger" => ". Set TALLYHOLD_URL to that address, with a token of that ledger",
        "unknown_case" => ". `tallyhold cases list --state all` lists them",
        "unknown_customer" => ". For an account, leave out --customer",
        "unknown_profile" => ". `tallyhold profile list` lists them",
        "unknown_run" => ". `tallyhold runs` lists them",
        "unknown_sink" => ". `tallyhold sinks` lists them",
        "unknown_token" => ". `tallyhold token list` lists them",
        _ => "",
    }
}

/// Whether a request whose reply was lost may be sent again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resend {
    /// Twice is the same as once, as with reads and with operations, which have ids.
    Safe,
    Never,
}

pub struct Client {
    agent: Agent,
    url: String,
    token: Token,
    /// A server that has been reached and now cannot be is probably restarting.
    has_reached: Cell<bool>,
}

/// A user's text as one segment of a path, or as a value in a query.
pub fn escape(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, NON_ALPHANUMERIC)
}

impl Client {
    /// A client of the same server that sends another token.
    pub fn with_token(&self, token: Token) -> Self {
        let (agent, url) = (self.agent.clone(), self.url.clone());
        Self { agent, url, token, has_reached: self.has_reached.clone() }
    }

    /// `path` starts with `/`, and users' text in it has been through [`escape`].
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ClientError> {
        self.call(Method::GET, path, b"", Resend::Safe)
    }

    pub fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &(impl Serialize + ?Sized),
        resend: Resend,
    ) -> Result<T, ClientError> {
        let body = serde_json::to_vec(body).expect("a request's body is always JSON");
        self.call(Method::POST, path, &body, resend)
    }

    /// Sends a request and reads its reply as JSON; an empty reply is `null`.
    pub fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &[u8],
        resend: Resend,
    ) -> Result<T, ClientError> {
        let mut reply = self.send(method, path, body, resend)?;
        if reply.body().is_empty() {
            reply.body_mut().extend(b"null");
        }
        serde_json::from_slice(reply.body()).map_err(|error| self.strange(reply.status(), error))
    }

    /// Sends a request until it succeeds, or fails in a way that waiting will not mend.
    pub fn send(
        &self,
        method: Method,
        path: &str,
        body: &[u8],
        resend: Resend,
    ) -> Result<Response<Vec<u8>>, ClientError> {
        self.patiently(resend, || self.send_once(method.clone(), path, body))
    }

    fn patiently<T>(
        &self,
        resend: Resend,
        attempt: impl Fn() -> Result<T, ClientError>,
    ) -> Result<T, ClientError> {
        let (mut pause, mut first_failure) = (PAUSE_MIN, None);
        loop {
            let error = match attempt() {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let wait = match &error {
                ClientError::Busy { retry_after, .. } => pause.max(*retry_after),
                ClientError::Unreachable { .. } if self.has_reached.get() => pause,
                ClientError::Lost { cause, .. } if resend == Resend::Safe && is_cut(cause) => pause,
                _ => return Err(error),
            };
            let since = first_failure.get_or_insert_with(|| {
                eprintln!("{} did not answer; trying for up to {PATIENCE:?}", self.url);
                Instant::now()
            });
            if since.elapsed().saturating_add(wait) > PATIENCE {
                return Err(error);
            }
            self.has_reached.set(true);
            std::thread::sleep(wait);
            pause = PAUSE_MAX.min(2 * pause);
        }
    }

    /// Reads a reply of any length as it arrives. It is asked for only once.
    pub fn download(&self, path: &str) -> Result<impl std::io::Read + use<>, ClientError> {
        Ok(self.begin(Method::GET, path, b"")?.into_body().into_reader())
    }

    fn send_once(
        &self,
        method: Method,
        path: &str,
        body: &[u8],
    ) -> Result<Response<Vec<u8>>, ClientError> {
        self.read_whole(self.begin(method, path, body)?)
    }

    /// Sends a request, and gives its reply unread if that is a success.
    fn begin(
        &self,
        method: Method,
        path: &str,
        body: &[u8],
    ) -> Result<Response<Body>, ClientError> {
        let request = self.request(method, path);
        let exchange = || match body {
            [] => self.agent.run(request.body(())?),
            _ => {
                self.agent.run(request.header(header::CONTENT_TYPE, "application/json").body(body)?)
            }
        };
        self.success(exchange())
    }

    fn request(&self, method: Method, path: &str) -> ureq::http::request::Builder {
        Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url))
            .header(header::AUTHORIZATION, format!("Bearer {}", self.token.secret))
    }

    fn success(
        &self,
        sent: Result<Response<Body>, ureq::Error>,
    ) -> Result<Response<Body>, ClientError> {
        let reply = sent.map_err(|cause| self.failure(cause))?;
        self.has_reached.set(true);
        if reply.status().is_success() {
            Ok(reply)
        } else {
            Err(self.refusal(&self.read_whole(reply)?))
        }
    }

    fn read_whole(&self, reply: Response<Body>) -> Result<Response<Vec<u8>>, ClientError> {
        let (head, body) = reply.into_parts();
        let body = body.into_with_config().limit(REPLY_BYTES_MAX).read_to_vec();
        Ok(Response::from_parts(head, body.map_err(|cause| self.failure(cause))?))
    }

    fn failure(&self, cause: ureq::Error) -> ClientError {
        match self.url.clone() {
            url if was_never_sent(&cause) => ClientError::Unreachable { url, cause },
            url => ClientError::Lost { url, cause },
        }
    }

    fn refusal(&self, reply: &Response<Vec<u8>>) -> ClientError {
        #[derive(Deserialize)]
        struct Problem {
            code: String,
            message: String,
        }
        match (reply.status(), serde_json::from_slice::<Problem>(reply.body())) {
            (StatusCode::UNAUTHORIZED, _) => ClientError::Unauthorized {
                url: self.url.clone(),
                origin: self.token.source.clone(),
            },
            (status @ StatusCode::SERVICE_UNAVAILABLE, problem) => {
                let header = reply.headers().get(header::RETRY_AFTER);
                let seconds = header.and_then(|value| value.to_str().ok()?.parse().ok());
                let message = problem.map_or(status.to_string(), |problem| problem.message);
                ClientError::Busy {
                    message,
                    retry_after: Duration::from_secs(seconds.unwrap_or(0)),
                }
            }
            (status, Ok(Problem { code, message })) => {
                ClientError::Refused { status, code, message }
            }
            (status, Err(error)) => self.strange(status, error),
        }
    }

    fn strange(&self, status: StatusCode, error: serde_json::Error) -> ClientError {
        ClientError::Strange { url: self.url.clone(), status, detail: error.to_string() }
    }
}

fn was_never_sent(error: &ureq::Error) -> bool {
    use ErrorKind::{ConnectionRefused, HostUnreachable, NetworkUnreachable};
    use ureq::Error::{ConnectionFailed, HostNotFound, Io, Timeout};
    match error {
        Io(error) => {
            matches!(error.kind(), ConnectionRefused | HostUnreachable | NetworkUnreachable)
        }
        other => matches!(other, HostNotFound | ConnectionFailed | Timeout(ureq::Timeout::Connect)),
    }
}

/// Whether the connection broke, as against a fault such as a bad certificate, which would recur.
fn is_cut(error: &ureq::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    matches!(error, ureq::Error::Io(error)
        if matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof))
}
