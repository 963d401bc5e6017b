//! From a URL to a connection.

use std::time::Duration;

use async_trait::async_trait;
use mongodb::bson::{Document, doc};
use mongodb::error::{Error, ErrorKind};
use mongodb::options::{
    ClientOptions, ConnectionString, ReadConcern, ReadPreference, WriteConcern,
};
use mongodb::{Client, Database};
use tokio::sync::OnceCell;

use super::{Mongo, create_indexes, fault};
use crate::{Address, Connector, Fault, Mode, Quoting, Target};

/// Shorter than the sink's own patience, so that the driver gets to say what it saw.
const SELECTION_TIMEOUT: Duration = Duration::from_secs(5);

/// What `shardCollection` answers to a user without that right, and if it has another key already.
const LEFT_AS_IT_IS: [i32; 3] = [13, 20, 23];

/// A database that reads from the primary, and writes to a majority.
pub struct Connection {
    pub database: Database,
    pub is_sharded: bool,
    is_replica_set: bool,
    /// Set once the collections of files are known to be ready.
    pub(super) has_bucket: OnceCell<()>,
}

impl Connection {
    pub fn check_has_transactions(&self) -> Result<(), Fault> {
        if self.is_sharded || self.is_replica_set {
            return Ok(());
        }
        let why = "this MongoDB is not a replica set, so it has no transactions; start it with \
                   --replSet NAME and run rs.initiate(), for which one member is enough";
        Err(Fault::Rejected(why.into()))
    }

    /// On a sharded cluster, shards a collection, unless its owner has chosen otherwise.
    pub async fn shard(&self, collection: &str, key: Document) -> Result<(), Fault> {
        if !self.is_sharded {
            return Ok(());
        }
        let (name, admin) = (self.database.name(), self.database.client().database("admin"));
        let namespace = format!("{name}.{collection}");
        // This spares a change of the cluster's metadata at each connection. Not every user may ask.
        let sharded =
            self.database.client().database("config").collection::<Document>("collections");
        if let Ok(Some(_)) =
            sharded.find_one(doc! { "_id": &namespace, "unsplittable": { "$ne": true } }).await
        {
            return Ok(());
        }
        // A collection that has documents needs the index first.
        create_indexes(&self.database, collection, vec![doc! { "key": &key }]).await?;
        for command in
            [doc! { "enableSharding": name }, doc! { "shardCollection": namespace, "key": key }]
        {
            let Err(error) = admin.run_command(command).await else { continue };
            match &*error.kind {
                ErrorKind::Command(said) if LEFT_AS_IT_IS.contains(&said.code) => {
                    tracing::warn!(collection, why = said.message, "its sharding is left as it is");
                    break;
                }
                _ => return Err(fault(error).into_outage()),
            }
        }
        Ok(())
    }
}

pub struct Server {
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

    pub async fn open(&self) -> Result<Connection, Fault> {
        self.try_open().await.map_err(|error| fault(error).into_outage())
    }

    async fn try_open(&self) -> Result<Connection, Error> {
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
        let is_sharded = hello.get_str("msg").is_ok_and(|it| it == "isdbgrid");
        Ok(Connection {
            database,
            is_sharded,
            is_replica_set: hello.contains_key("setName"),
            has_bucket: OnceCell::new(),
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
        let connection = self.open().await?;
        let session = connection.database.client().start_session().await.map_err(fault)?;
        Ok(Box::new(Mongo { connection, session, open: false }))
    }
}
