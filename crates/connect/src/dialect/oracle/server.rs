//! From a URL to a connection.

use std::time::Duration;

use async_trait::async_trait;
use oracledb::{Config, Error};
use percent_encoding::percent_decode_str;

use super::connection::{Oracle, fault};
use crate::dialect::provider;
use crate::{Address, Connector, Fault, Mode, Quoting, Target};

/// The driver blocks, so these are the only limits on a silent database.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const CALL_TIMEOUT: Duration = Duration::from_secs(100);

pub(in crate::dialect) struct Server(Config);

impl Server {
    /// What follows the `@` is an Easy Connect string.
    pub fn new(address: &Address) -> Result<Self, String> {
        let mut address = address.clone();
        let mut config = Config::default().set_transport_connect_timeout(Some(CONNECT_TIMEOUT));
        let wallet = address.take_option("wallet_location");
        if let Some(password) = address.take_option("wallet_password") {
            config = config.set_wallet_password(&password);
        }
        let protocol = match address.take_option("protocol").as_deref() {
            None if wallet.is_none() => "tcp",
            None | Some("tcps") => "tcps",
            Some("tcp") => "tcp",
            Some(other) => return Err(format!("protocol {other:?} is not tcp or tcps")),
        };
        if let Some(folder) = wallet {
            config = config.set_wallet_location(folder);
        }
        let parts = || {
            let (login, place) = address.expose().split_once("://")?.1.split_once('@')?;
            Some((login.split_once(':')?, place)).filter(|_| place.contains('/'))
        };
        let ((user, password), place) =
            parts().ok_or("url must have the form oracle://USER:PASSWORD@HOST:PORT/SERVICE")?;
        let [user, password] =
            [user, password].map(|it| percent_decode_str(it).decode_utf8_lossy());
        let config = config.set_connect_string(&format!("{protocol}://{place}"));
        provider::install()?;
        Ok(Self(config.map_err(|error| format!("url: {error}"))?.set_credentials(&user, &password)))
    }

    fn open(&self) -> Result<Oracle, Error> {
        let connection = oracledb::connect(self.0.clone())?;
        connection.set_call_timeout(Some(CALL_TIMEOUT))?;
        // A logon trigger may have made comparisons ignore case.
        connection.execute("alter session set nls_comp = binary", &[])?;
        Ok(Oracle(connection))
    }
}

#[async_trait(?Send)]
impl Connector for Server {
    fn product(&self) -> &'static str {
        "Oracle"
    }

    fn quoting(&self) -> Option<Quoting> {
        Some(Quoting::default())
    }

    async fn connect(&self, _: Mode) -> Result<Box<dyn Target>, Fault> {
        Ok(Box::new(self.open().map_err(|error| fault(error).into_outage())?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_becomes_a_connect_descriptor() {
        let server = |url: &str| Server::new(&url.to_owned().into());
        let Server(config) = server("oracle://app:p@ss@db:2484/books?protocol=tcps").unwrap();
        let descriptor = config.get_connect_descriptor();
        for part in ["(PROTOCOL=tcps)", "(HOST=db)", "(PORT=2484)", "(SERVICE_NAME=books)"] {
            assert!(descriptor.contains(part), "{descriptor}");
        }
        assert_eq!(config.user(), Some("app"));
        assert!(server("oracle://db/books").is_err_and(|error| error.contains("USER:PASSWORD")));
    }
}
