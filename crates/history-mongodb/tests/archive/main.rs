//! A history in a sharded MongoDB, held against a ledger's own.
//!
//! `cargo xtask test-sinks --only mongos` starts the cluster and runs these.

#[path = "../../../history/tests/history/story.rs"]
mod story;
mod twins;

mod mongos {
    mod alike;
    mod faults;
    mod shards;
}
