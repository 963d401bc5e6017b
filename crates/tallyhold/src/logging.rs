//! The server's log, on standard error.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::Output;

#[derive(clap::Args)]
pub struct LogArgs {
    /// How much to log: off, error, warn, info, debug or trace.
    #[arg(long, env = "TALLYHOLD_LOG", value_name = "LEVEL", default_value = "info")]
    log: LevelFilter,
}

impl LogArgs {
    /// Starts the log; with `--json`, as one object a line.
    pub fn start(&self, output: Output) {
        // Libraries are heard only when something is wrong: at lower levels some print whole
        // requests, tokens included.
        let libraries = self.log.min(LevelFilter::WARN);
        // Raft warns of every call to a node that is down. The node says once what matters.
        let raft =
            if self.log == LevelFilter::TRACE { LevelFilter::INFO } else { LevelFilter::OFF };
        let filter = Targets::new().with_target("tallyhold", self.log).with_default(libraries);
        let filter = filter.with_target("openraft", raft);
        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
        let log = tracing_subscriber::registry().with(filter);
        if output.json {
            log.with(lines.json().flatten_event(true)).init();
        } else {
            log.with(lines.with_target(false)).init();
        }
    }
}
