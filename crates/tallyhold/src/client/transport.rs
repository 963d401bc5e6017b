//! Timeouts, proxies and TLS, for every request that this program sends.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

const CONNECT_TIME_MAX: Duration = Duration::from_secs(10);
const REPLY_TIME_MAX: Duration = Duration::from_secs(300);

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
