//! Real servers, started for one benchmark or test.
//!
//! Each listens on a free loopback port and keeps its files in a new folder under the `scratch`
//! folder that it is given. Dropping it stops it and removes that folder.
//!
//! To add a server: locate it with [`find_program`], start it as a [`Process`], and hold the
//! process *before* the folder in a struct, so that it stops before its files are removed.

mod api;
mod broker;
mod mariadb;
mod mongodb;
mod mongos;
mod postgres;
mod process;
mod programs;
mod tallyhold;
mod valkey;

pub use api::Api;
pub use broker::Broker;
pub use mariadb::MariaDb;
pub use mongodb::{MongoClient, MongoDb};
pub use mongos::Mongos;
pub use postgres::Postgres;
pub use process::{Process, free_addresses, memory_bytes, new_folder};
pub use programs::{find_program, output};
pub use tallyhold::Tallyhold;
pub use valkey::Valkey;
