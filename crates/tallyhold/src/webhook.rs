//! Posts new cases to an address that the operator has configured.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use engine::Unavailable;
use serde::Deserialize;
use serde_json::json;
use service::Service;
use service::cases::{Case, CaseError, News};
use ureq::Agent;
use ureq::http::{HeaderValue, Uri, header};

const LOOK_EVERY: Duration = Duration::from_millis(500);
const PAUSE_MAX: Duration = Duration::from_secs(300);
const DELIVERY_TIME_MAX: Duration = Duration::from_secs(30);

/// `[webhook]` in the configuration.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    url: String,
    /// Sent as a bearer token.
    token: Option<String>,
    /// A PEM file of certificates to trust in place of the public authorities.
    pub ca_cert: Option<std::path::PathBuf>,
}

/// Shows nothing, since the address of a webhook is often its secret.
impl std::fmt::Debug for Webhook {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Webhook")
    }
}

impl Webhook {
    /// An error comes with the key of its setting.
    pub fn check(&self) -> Result<(), (&'static str, anyhow::Error)> {
        let uri = self.uri().map_err(|error| ("url", error))?;
        self.bearer().map_err(|error| ("token", error))?;
        crate::client::agent(&uri, self.ca_cert.as_deref()).map_err(|error| ("ca_cert", error))?;
        Ok(())
    }

    fn uri(&self) -> Result<Uri> {
        let uri = self.url.parse::<Uri>().ok();
        let uri = uri.filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        uri.context("the webhook's url is not like https://host/path")
    }

    fn bearer(&self) -> Result<Option<HeaderValue>> {
        let bearer = self.token.as_ref().map(|it| HeaderValue::try_from(format!("Bearer {it}")));
        bearer.transpose().context("the webhook's token cannot go in a header")
    }

    /// Delivers from a thread of its own, until the ledger stops.
    pub fn start(self, service: &Service) -> Result<()> {
        let (uri, bearer) = (self.uri()?, self.bearer()?);
        let agent = crate::client::agent(&uri, self.ca_cert.as_deref())?;
        let (mut news, is_paused) = (News::open(service.cases())?, service.paused());
        std::thread::Builder::new().name("webhook".into()).spawn(move || {
            while *is_paused.borrow() {
                std::thread::sleep(LOOK_EVERY);
            }
            let mut pause = LOOK_EVERY;
            loop {
                match news.tell(|cases| deliver(&agent, &uri, bearer.as_ref(), cases)) {
                    Ok(true) => {
                        pause = LOOK_EVERY;
                        continue;
                    }
                    Ok(false) => pause = LOOK_EVERY,
                    Err(error) if has_stopped(&error) => return,
                    Err(error) => {
                        pause = PAUSE_MAX.min(2 * pause);
                        tracing::warn!(%error, ?pause, "the webhook will be tried again");
                    }
                }
                std::thread::sleep(pause);
            }
        })?;
        Ok(())
    }
}

fn has_stopped(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(CaseError::Unavailable(Unavailable::Stopped)))
}

fn deliver(agent: &Agent, uri: &Uri, bearer: Option<&HeaderValue>, cases: &[Case]) -> Result<()> {
    let outline = |Case { id, kind, state, summary, accounts, opened_at, .. }: &Case| {
        json!({
            "id": id, "kind": kind, "state": state, "summary": summary, "accounts": accounts,
            "opened_at": opened_at,
        })
    };
    let body = json!({"cases": cases.iter().map(outline).collect::<Vec<_>>()});
    let mut request = agent.post(uri).config().timeout_global(Some(DELIVERY_TIME_MAX)).build();
    if let Some(bearer) = bearer {
        request = request.header(header::AUTHORIZATION, bearer);
    }
    let status = request.content_type("application/json").send(body.to_string())?.status();
    ensure!(status.is_success(), "it answered {status}");
    Ok(())
}
