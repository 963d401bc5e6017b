//! From a URL to a connection.

use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, DriverError, Error, Opts, OptsBuilder, SslOpts};

use super::{MySql, fault};
use crate::dialect::provider;
use crate::dialect::tls::{self, Trust};
use crate::{Address, Connector, Fault, Mode, Quoting, Target};

/// Outside strict mode, a value that does not fit is cut down with a mere warning. `wait_timeout`
/// frees the cursor's row from a server that vanished without closing its socket.
const SESSION: [&str; 4] = [
    "set names utf8mb4",
    "set session transaction isolation level repeatable read",
    "set sql_mode = concat_ws(',', nullif(@@sql_mode, ''), 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION')",
    "set autocommit = 1, completion_type = 0, wait_timeout = 120, innodb_lock_wait_timeout = 30, \
     lock_wait_timeout = 30",
];
/// Enough for every length of insert into every table.
const STATEMENTS_KEPT: usize = 128;
const KEEPALIVE: Duration = Duration::from_secs(30);

pub(in crate::dialect) struct Server {
    options: Opts,
    /// Whether to do without TLS where the server offers none.
    plain_will_do: bool,
}

impl Server {
    /// `ssl-mode` and `ssl-ca` mean what they do to MySQL's own client, except that a certificate
    /// which is verified must always bear the server's name.
    pub fn new(address: &Address) -> Result<Self, String> {
        let mut address = address.clone();
        let (mode, roots) = (address.take_option("ssl-mode"), address.take_option("ssl-ca"));
        let rest = address.expose().split_once(':').map_or("", |(_, rest)| rest);
        let options =
            Opts::from_url(&format!("mysql:{rest}")).map_err(|error| format!("url: {error}"))?;
        if options.db_name().is_none_or(str::is_empty) {
            return Err("url names no database, as in mysql://app@db/books".into());
        }
        let mut verified = SslOpts::default();
        if let Some(path) = &roots {
            tls::client(Trust::File(path.as_ref())).map_err(|it| format!("ssl-ca: {it}"))?;
            verified = verified
                .with_root_certs(vec![PathBuf::from(path).into()])
                .with_disable_built_in_roots(true);
        }
        let unverified = SslOpts::default().with_danger_accept_invalid_certs(true);
        let (tls, plain_will_do) = match mode.map(|mode| mode.to_lowercase()).as_deref() {
            Some("disabled") => (None, true),
            Some("verify_ca" | "verify_identity") => (Some(verified), false),
            None | Some("preferred" | "required") if roots.is_some() => (Some(verified), false),
            Some("required") => (Some(unverified), false),
            // The driver's own `require_ssl`.
            None if options.ssl_opts().is_some() => (options.ssl_opts().cloned(), false),
            None | Some("preferred") => (Some(unverified), true),
            Some(other) => {
                return Err(format!(
                    "ssl-mode {other:?} is not disabled, preferred, required or verify_identity"
                ));
            }
        };
        provider::install()?;
        let options = OptsBuilder::from_opts(options)
            .ssl_opts(tls)
            // Else an update that matches a row and changes nothing would count as touching none.
            .client_found_rows(true)
            // Else the driver moves to the local socket of the same name as the server's.
            .prefer_socket(false)
            .stmt_cache_size(STATEMENTS_KEPT)
            .tcp_keepalive(Some(KEEPALIVE));
        Ok(Self { options: options.into(), plain_will_do })
    }

    async fn open(&self) -> Result<MySql, Error> {
        let mut connection = match Conn::new(self.options.clone()).await {
            Err(Error::Driver(DriverError::NoClientSslFlagFromServer)) if self.plain_will_do => {
                Conn::new(OptsBuilder::from_opts(self.options.clone()).ssl_opts(None)).await?
            }
            other => other?,
        };
        for statement in SESSION {
            connection.query_drop(statement).await?;
        }
        let packet_bytes_max = match self.options.max_allowed_packet() {
            Some(bytes) => bytes,
            None => connection.query_first("select @@max_allowed_packet").await?.unwrap_or(0),
        };
        Ok(MySql { connection, packet_bytes_max })
    }
}

#[async_trait(?Send)]
impl Connector for Server {
    fn product(&self) -> &'static str {
        "MySQL"
    }

    fn quoting(&self) -> Option<Quoting> {
        Some(Quoting { backslashes: true, ..Quoting::default() })
    }

    async fn connect(&self, _: Mode) -> Result<Box<dyn Target>, Fault> {
        Ok(Box::new(self.open().await.map_err(|error| fault(error).into_outage())?))
    }
}
