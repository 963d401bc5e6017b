//! From a URL to a connection.

use std::time::Duration;

use async_trait::async_trait;
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Postgres, fault};
use crate::dialect::tls::{self, Trust};
use crate::{Address, Connector, Fault, Mode, Quoting, Target};

pub(in crate::dialect) struct Server {
    config: Config,
    tls: MakeRustlsConnect,
}

impl Server {
    /// `sslmode` and `sslrootcert` mean what they do in libpq, except that a certificate which is
    /// verified must always bear the server's name.
    pub fn new(address: &Address) -> Result<Self, String> {
        let mut address = address.clone();
        let (mode, roots) = (address.take_option("sslmode"), address.take_option("sslrootcert"));
        let verify = matches!(mode.as_deref(), Some("verify-ca" | "verify-full"));
        let trust = match roots.as_deref() {
            None if !verify => Trust::Anyone,
            None | Some("system") => Trust::PublicAuthorities,
            Some(path) => Trust::File(path.as_ref()),
        };
        let mut config: Config =
            address.expose().parse().map_err(|error| format!("url: {}", Fault::outage(&error)))?;
        config.ssl_mode(match mode.as_deref() {
            Some("disable") => SslMode::Disable,
            None if roots.is_some() => SslMode::Require,
            None | Some("prefer" | "allow") => SslMode::Prefer,
            Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(other) => {
                return Err(format!(
                    "sslmode {other:?} is not disable, prefer, require or verify-full"
                ));
            }
        });
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err("url names no host".into());
        }
        if config.get_application_name().is_none() {
            config.application_name("tallyhold");
        }
        // By default a dead peer is noticed after two hours, and an audit has no other time limit.
        config.keepalives_idle(config.get_keepalives_idle().min(Duration::from_secs(30)));
        let tls = tls::client(trust).map_err(|problem| format!("sslrootcert: {problem}"))?;
        Ok(Self { config, tls: MakeRustlsConnect::new(tls) })
    }
}

#[async_trait(?Send)]
impl Connector for Server {
    fn product(&self) -> &'static str {
        "PostgreSQL"
    }

    fn quoting(&self) -> Option<Quoting> {
        Some(Quoting { dollars: true, ..Quoting::default() })
    }

    async fn connect(&self, _: Mode) -> Result<Box<dyn Target>, Fault> {
        let connected = self.config.connect(self.tls.clone()).await;
        let (client, connection) = connected.map_err(|error| fault(error).into_outage())?;
        let socket = tokio::spawn(connection).abort_handle();
        Ok(Box::new(Postgres {
            client,
            socket,
            in_transaction: false,
            prepared: Default::default(),
        }))
    }
}
