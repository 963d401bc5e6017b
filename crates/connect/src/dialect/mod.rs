//! The databases, each behind a Cargo feature so that a build need not compile every driver.

#[cfg(feature = "postgres")]
mod postgres;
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
        _ => return "url must begin with postgres:, mysql:, sqlite:, oracle: or mongodb:".into(),
    };
    format!("this build has no driver for {scheme}: URLs; build it with `--features {feature}`")
}
