//! The real binary, as its users meet it: over sockets, from a shell, and when it is killed.

mod apply;
mod backup;
mod cases;
mod clients;
mod cluster;
mod config;
mod crashes;
#[cfg(feature = "sqlite")]
mod demo;
mod examples;
mod harness;
mod history;
mod import;
#[cfg(feature = "kafka")]
mod kafka;
mod load;
mod manual;
#[cfg(feature = "mongodb")]
mod mongos;
mod races;
mod reconcile;
mod redis;
mod redis_limits;
mod serve;
#[cfg(feature = "sqlite")]
mod sinks;
mod split;
mod tools;
