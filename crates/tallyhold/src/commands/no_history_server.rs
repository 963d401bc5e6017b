//! What takes the place of `history_server` in a build with no driver for MongoDB.

use std::path::Path;

use anyhow::{Result, bail};
use connect::{Address, Sink};
use server::Listen;
use tokio::runtime::Runtime;

use crate::Output;
use crate::config::Config;

/// No sink of this build writes to MongoDB.
pub fn keep_history(_: &Sink) {}

pub fn run(
    _: &Address,
    _: &Path,
    _: Config,
    _: Listen,
    _: &Runtime,
    _: impl Future<Output = ()>,
    _: Output,
) -> Result<()> {
    bail!("this build has no driver for MongoDB; build it with `--features mongodb`")
}
