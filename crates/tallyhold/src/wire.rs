//! Calls to the other ledgers of a split, over their HTTP ports.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use serde::Deserialize;
use service::split::{
    CALLS_PATH, ConfigError, LedgerConfig, Map, SplitConfig, SplitError, SplitSettings, Wire,
};
use ureq::Agent;
use ureq::http::{StatusCode, Uri, header};

struct Http(BTreeMap<String, Ledger>);

struct Ledger {
    /// Any node of a cluster passes a call to its leader.
    nodes: Vec<(Uri, Agent)>,
    /// The node that answered last.
    favourite: AtomicUsize,
    bearer: String,
}

/// Checks `[split]`. Nothing is contacted.
pub fn settings(config: &SplitConfig) -> Result<SplitSettings, ConfigError> {
    let map = Arc::new(Map::new(config)?);
    let ledgers =
        config.ledgers.iter().map(|(name, it)| Ok((name.clone(), Ledger::new(name, it)?)));
    Ok(SplitSettings { map, wire: Arc::new(Http(ledgers.collect::<Result<_, _>>()?)) })
}

impl Ledger {
    fn new(name: &str, config: &LedgerConfig) -> Result<Self, ConfigError> {
        let mistake = |key, problem: String| ConfigError::new(&["ledgers", name, key], problem);
        let node = |url: &String| {
            let uri = format!("{}{CALLS_PATH}", url.trim_end_matches('/')).parse::<Uri>().ok();
            // Refusals show the address to every client, so it cannot hold a password.
            let uri = uri.filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
            let uri = uri.filter(|_| !url.contains(['@', '?', '#']));
            let uri =
                uri.ok_or_else(|| mistake("url", "a url is like https://host:7470".into()))?;
            let agent = crate::client::agent(&uri, config.ca_cert.as_deref());
            Ok((uri, agent.map_err(|error| mistake("ca_cert", crate::with_causes(&error)))?))
        };
        let nodes = config.url.iter().map(node).collect::<Result<_, _>>()?;
        Ok(Self {
            nodes,
            favourite: AtomicUsize::new(0),
            bearer: format!("Bearer {}", config.token),
        })
    }

    fn post(
        &self,
        node: usize,
        body: &[u8],
        patience: Duration,
    ) -> Result<(StatusCode, Vec<u8>), ureq::Error> {
        let (uri, agent) = &self.nodes[node];
        let request = agent.post(uri).config().timeout_global(Some(patience)).build();
        let request = request.header(header::AUTHORIZATION, &self.bearer);
        let mut reply = request.content_type("application/json").send(body)?;
        Ok((reply.status(), reply.body_mut().read_to_vec()?))
    }
}

impl Wire for Http {
    fn call(&self, name: &str, body: &[u8], patience: Duration) -> Result<Vec<u8>, SplitError> {
        let (ledger, mut why) = (&self.0[name], String::new());
        let (first, count) = (ledger.favourite.load(Relaxed), ledger.nodes.len());
        for node in (first..first + count).map(|node| node % count) {
            let host = ledger.nodes[node].0.authority().map_or("", |it| it.as_str());
            why = match ledger.post(node, body, patience) {
                Ok((StatusCode::OK, reply)) => {
                    ledger.favourite.store(node, Relaxed);
                    return Ok(reply);
                }
                Ok((status, reply)) => {
                    let why = format!("{name} at {host} answers: {}", explain(status, &reply));
                    if !status.is_server_error() && status != StatusCode::REQUEST_TIMEOUT {
                        return Err(SplitError::Unfit(why));
                    }
                    why
                }
                Err(error) => format!("cannot reach the ledger {name} at {host}: {error}"),
            };
        }
        Err(SplitError::Down(why))
    }
}

fn explain(status: StatusCode, reply: &[u8]) -> String {
    #[derive(Deserialize)]
    struct Problem {
        message: String,
    }
    match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            "its own [split] does not give it this token".into()
        }
        _ => serde_json::from_slice(reply).map_or(status.to_string(), |it: Problem| it.message),
    }
}
