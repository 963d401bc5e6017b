//! A history in MongoDB, held against a ledger's own.
//!
//! `cargo xtask test-sinks --only mongos,mongodb` starts the servers and runs these.

mod mongodb;
#[path = "../../../history/tests/history/story.rs"]
mod story;
mod twins;

mod mongos {
    mod alike;
    mod faults;
    mod shards;
}
