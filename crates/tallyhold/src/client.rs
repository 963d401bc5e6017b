//! The HTTP client that every command shares.

mod error;
mod files;
mod transport;

use std::cell::Cell;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
pub use error::ClientError;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use transport::agent;
use ureq::http::{Method, Request, Response, StatusCode, Uri, header};
use ureq::{Agent, Body};

use crate::environment::{DEFAULT_DATA, Token};

/// How long a request is tried again while the server is busy or restarting.
const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE_MIN: Duration = Duration::from_millis(50);
const PAUSE_MAX: Duration = Duration::from_secs(5);
const REPLY_BYTES_MAX: u64 = 1 << 30;

/// Which server to talk to. A command takes it with `#[command(flatten)]`.
#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct ServerArgs {
    /// The server's HTTP address.
    #[arg(
        long,
        global = true,
        env = "TALLYHOLD_URL",
        hide_env_values = true,
        default_value = "http://127.0.0.1:7470"
    )]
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
