//! The databases, each behind a Cargo feature so that a build need not compile every driver.

#[cfg(feature = "mongodb")]
pub mod mongodb;
#[cfg(feature = "mysql")]
mod mysql;
pub mod oracle;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(any(feature = "mysql", feature = "oracle"))]
mod provider;
pub mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(feature = "tls")]
pub mod tls;

use std::sync::Arc;

use crate::{Address, Connector};

/// The connector for a URL, or what is wrong with the URL. Nothing is contacted.
pub fn connector(address: &Address) -> Result<Arc<dyn Connector>, String> {
    match &*address.scheme().to_lowercase() {
        #[cfg(feature = "mongodb")]
        "mongodb" | "mongodb+srv" => Ok(Arc::new(mongodb::Server::new(address)?)),
        #[cfg(feature = "mysql")]
        "mysql" | "mariadb" => Ok(Arc::new(mysql::Server::new(address)?)),
        #[cfg(feature = "oracle")]
        "oracle" => Ok(Arc::new(oracle::Server::new(address)?)),
        #[cfg(feature = "postgres")]
        "postgres" | "postgresql" => Ok(Arc::new(postgres::Server::new(address)?)),
        #[cfg(feature = "sqlite")]
        "sqlite" => Ok(Arc::new(sqlite::File::new(address)?)),
        other => Err(left_out(other)),
    }
}

fn left_out(scheme: &str) -> String {
    let feature = match scheme {
        "postgres" | "postgresql" => "postgres",
        "mysql" | "mariadb" => "mysql",
        "mongodb" | "mongodb+srv" => "mongodb",
        "sqlite" | "oracle" => scheme,
        _ => {
            return "url must begin with postgres:, mysql:, sqlite:, oracle:, mongodb: or kafka:"
                .into();
        }
    };
    format!("this build has no driver for {scheme}: URLs; build it with `--features {feature}`")
}
