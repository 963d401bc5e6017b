//! `[cluster]` in the configuration.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use jiff::SignedDuration;
use serde::Deserialize;

use crate::NodeId;

/// Whoever can reach a node's port can test guesses at the secret at leisure.
const SECRET_BYTES_MIN: usize = 16;
pub(crate) const NODES_MAX: usize = 9;
const ELECTION_TIMEOUT: SignedDuration = SignedDuration::from_millis(600);

#[derive(Clone, Deserialize)]
#[serde(try_from = "Written")]
pub struct Config {
    pub node: NodeId,
    pub(crate) secret: String,
    /// The nodes that form the cluster. After that, the cluster's own list counts.
    pub(crate) members: BTreeMap<NodeId, String>,
    pub(crate) listen: String,
    /// A leader is replaced once it has been silent for about twice this.
    pub(crate) election_timeout: Duration,
}

/// Shows no secret.
impl std::fmt::Debug for Config {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "node {} of {:?}", self.node, self.members)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    node: NodeId,
    secret: String,
    members: BTreeMap<String, String>,
    listen: Option<String>,
    election_timeout: Option<SignedDuration>,
}

impl TryFrom<Written> for Config {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let Written { node, secret, listen, election_timeout, .. } = written;
        let (mut members, mut is_local) = (BTreeMap::new(), true);
        for (name, address) in written.members {
            let id = name.parse().map_err(|_| format!("the member {name:?} is not a number"))?;
            is_local &= is_loopback(host_of(&address)?);
            if let Some((other, _)) = members.iter().find(|(_, other)| **other == address) {
                return Err(format!(
                    "the members {other} and {id} both have the address {address}"
                ));
            }
            members.insert(id, address);
        }
        let own = members.get(&node).ok_or(format!("`members` lacks this node, {node}"))?;
        let listen = listen.unwrap_or_else(|| own.clone());
        is_local &= is_loopback(host_of(&listen)?);
        let timeout = election_timeout.unwrap_or(ELECTION_TIMEOUT);
        if members.len() > NODES_MAX {
            Err(format!("a cluster has at most {NODES_MAX} nodes"))
        } else if secret.is_empty() || (secret.len() < SECRET_BYTES_MIN && !is_local) {
            Err(format!(
                "the cluster's secret needs at least {SECRET_BYTES_MIN} characters; make one with \
                 `openssl rand -hex 32`"
            ))
        } else if !(100..=60_000).contains(&timeout.as_millis()) {
            Err("election_timeout is between \"100ms\" and \"60s\"".into())
        } else {
            Ok(Self { node, secret, members, listen, election_timeout: timeout.unsigned_abs() })
        }
    }
}

pub(crate) fn host_of(address: &str) -> Result<&str, String> {
    let has_port = |(host, port): &(&str, &str)| {
        !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok_and(|port| port > 0)
    };
    let (host, _) = (address.rsplit_once(':').filter(has_port))
        .ok_or(format!("{address:?} is not a host and a port, such as \"a.example:7472\""))?;
    Ok(host)
}

fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn mistakes_name_their_cause() {
        let long = "0123456789abcdef";
        for (secret, members, expected) in [
            (long, json!({"2": "a:1"}), "lacks this node"),
            (long, json!({"1": "a:1", "2": "a:1"}), "both have the address a:1"),
            (long, json!({"1": "a.example"}), "is not a host and a port"),
            (long, json!({"1": "http://a:1"}), "is not a host and a port"),
            (long, json!({"one": "a:1"}), "is not a number"),
            ("short", json!({"1": "127.0.0.1:1", "2": "b:1"}), "at least 16 characters"),
            ("", json!({"1": "localhost:1"}), "at least 16 characters"),
        ] {
            let written = json!({"node": 1, "secret": secret, "members": members});
            let error = serde_json::from_value::<Config>(written).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
