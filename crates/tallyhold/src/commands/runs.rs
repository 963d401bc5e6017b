//! `tallyhold runs`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use service::reconciliation::{Brief, Reported, RunsPage};
use ureq::http::Method;

use super::reconcile::{show, table_format};
use crate::client::{Resend, ServerArgs, escape};
use crate::output::Align::{Left, Right};
use crate::output::table;
use crate::{Output, progress};

const EXAMPLES: &str = "Examples:
  tallyhold runs --channel bank-a
  tallyhold runs 17 --report march-02.xlsx --statement march-02.sta
  tallyhold runs 18 --approve";

/// List the reconciliation runs that are kept, show one, or approve one that stopped.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run's number.
    run: Option<u64>,
    /// List only this channel's.
    #[arg(long, value_name = "NAME", conflicts_with = "run")]
    channel: Option<String>,
    /// List so many, newest first.
    #[arg(long, value_name = "COUNT", default_value_t = 30, conflicts_with = "run")]
    limit: usize,
    /// Apply it in spite of what stopped it.
    #[arg(long, requires = "run")]
    approve: bool,
    /// Save every line and posting with its outcome, as .csv or .xlsx.
    #[arg(long, value_name = "FILE", requires = "run")]
    report: Option<PathBuf>,
    /// Save the bank's file, as it came.
    #[arg(long, value_name = "FILE", requires = "run")]
    statement: Option<PathBuf>,
    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let Some(run) = args.run else {
        let channel = args.channel.map(|name| format!("&channel={}", escape(&name)));
        let path =
            format!("/v1/reconciliations?limit={}{}", args.limit, channel.unwrap_or_default());
        let page: RunsPage = client.get(&path)?;
        output.print(&page, || listing(&page.runs))?;
        return Ok(ExitCode::SUCCESS);
    };
    let path = format!("/v1/reconciliations/{run}");
    let format = args.report.as_deref().map(table_format).transpose()?;
    if let Some(to) = &args.statement {
        client.save(&format!("{path}/file"), None, to)?;
    }
    let reported: Reported = if args.approve {
        let path = format!("{path}/approve");
        progress::during("Reconciling", || client.call(Method::POST, &path, b"", Resend::Safe))?
    } else {
        client.get(&path)?
    };
    let code = show(&reported, output)?;
    if let Some((to, format)) = args.report.zip(format) {
        client.save(&format!("{path}?format={format}"), None, &to)?;
    }
    Ok(if args.approve { code } else { ExitCode::SUCCESS })
}

fn listing(runs: &[Brief]) -> String {
    if runs.is_empty() {
        return "no runs; `tallyhold reconcile FILE --channel NAME --apply` makes one".into();
    }
    let columns = [
        ("run", Right),
        ("channel", Left),
        ("day", Left),
        ("state", Left),
        ("matched", Right),
        ("backfilled", Right),
        ("carried", Right),
        ("reversed", Right),
        ("manual", Right),
        ("file", Left),
    ];
    let row = |Brief { counts, channel, days, details }: &Brief| {
        [
            details.run.unwrap_or_default().to_string(),
            channel.clone(),
            days.to_string(),
            format!("{:?}", details.state).to_lowercase(),
            counts.matched.to_string(),
            counts.backfilled.to_string(),
            counts.carried.to_string(),
            counts.reversed.to_string(),
            counts.manual.to_string(),
            details.file_name.clone(),
        ]
    };
    table(columns, runs.iter().map(row))
}
