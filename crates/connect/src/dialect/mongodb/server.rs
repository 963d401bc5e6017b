//! From a URL to a connection.

use std::time::Duration;

use async_trait::async_trait;
use mongodb::Client;
use mongodb::bson::doc;
use mongodb::error::Error;
use mongodb::options::{
    ClientOptions, ConnectionString, ReadConcern, ReadPreference, WriteConcern,
};

use super::{Mongo, fault};
use crate::{Address, Connector, Fault, Mode, Quoting, Target};

/// Shorter than the sink's own patience, so that the driver gets to say what it saw.
const SELECTION_TIMEOUT: Duration = Duration::from_secs(5);

pub(in crate::dialect) struct Server {
    url: ConnectionString,
    database: String,
}

impl Server {
    pub fn new(address: &Address) -> Result<Self, String> {
        if address.scheme().contains('+') {
            return Err("SRV records are not looked up; list the members, as in \
                        mongodb://a,b,c/books?replicaSet=NAME&tls=true"
                .into());
        }
        let url = ConnectionString::parse(address.expose())
            .map_err(|error| format!("url: {}", error.kind))?;
        let database = url.default_database.clone();
        Ok(Self {
            url,
            database: database.ok_or("url names no database, as in mongodb://db/books")?,
        })
    }

    async fn open(&self) -> Result<Mongo, Error> {
        let mut options = ClientOptions::parse(self.url.clone()).await?;
        options.app_name.get_or_insert_with(|| "tallyhold".into());
        options.server_selection_timeout.get_or_insert(SELECTION_TIMEOUT);
        // Whatever the URL says: with less, an election could undo what is reported as synced.
        options.write_concern = Some(WriteConcern::majority());
        // Any other level would take the place of a snapshot session's own.
        options.read_concern = Some(ReadConcern::snapshot());
        options.selection_criteria = Some(ReadPreference::Primary.into());
        let client = Client::with_options(options)?;
        let database = client.database(&self.database);
        let hello = database.run_command(doc! { "hello": 1 }).await?;
        let is_router = hello.get_str("msg").is_ok_and(|it| it == "isdbgrid");
        let has_transactions = is_router || hello.contains_key("setName");
        Ok(Mongo {
            database,
            has_transactions,
            session: client.start_session().await?,
            open: false,
        })
    }
}

#[async_trait(?Send)]
impl Connector for Server {
    fn product(&self) -> &'static str {
        "MongoDB"
    }

    fn quoting(&self) -> Option<Quoting> {
        None
    }

    fn keeps_files(&self) -> bool {
        true
    }

    async fn connect(&self, _: Mode) -> Result<Box<dyn Target>, Fault> {
        Ok(Box::new(self.open().await.map_err(|error| fault(error).into_outage())?))
    }
}
