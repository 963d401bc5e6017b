//! `tallyhold resume`.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::Value;
use ureq::http::Method;

use crate::Output;
use crate::client::{Resend, ServerArgs};

const EXAMPLES: &str = "Examples:
  tallyhold resume --data /var/lib/tallyhold

First make sure that the ledger from which the backup was taken has stopped for good.";

/// Let a ledger that was restored from a backup write outside itself. It needs an admin's token.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let head: Value = args.server.connect()?.call(Method::POST, "/v1/resume", b"", Resend::Safe)?;
    output.print(&head, || "The ledger is not paused.")?;
    Ok(ExitCode::SUCCESS)
}
