//! What stands in for `client` in a build without it: every source and sink is refused.

use std::sync::Arc;

use connect::{Outlet, SinkConfig};

use crate::source::Orders;
use crate::{Destination, Source, SourceConfig};

const LEFT_OUT: &str = "this build has no Kafka client; build it with `--features kafka`";

pub(crate) fn outlet(_: &SinkConfig) -> Result<Arc<dyn Outlet>, String> {
    Err(LEFT_OUT.into())
}

pub(crate) fn check(_: &str, _: &SourceConfig) -> Result<(), String> {
    Err(LEFT_OUT.into())
}

pub(crate) fn consume(_: &Source, _: &dyn Destination, _: Orders) {
    unreachable!("no source passes `check`")
}
