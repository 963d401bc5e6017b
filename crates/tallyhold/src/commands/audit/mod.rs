//! `tallyhold audit`.

mod ledgers;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow};
use connect::{Difference, Report};
use jiff::civil::Date;
use serde::Deserialize;
use serde_json::json;

use crate::client::{Resend, ServerArgs, escape};
use crate::output::{Align, printable, table};
use crate::{Output, progress};

const EXAMPLES: &str = "Examples:
  tallyhold audit books
  tallyhold audit books --repair
  tallyhold audit core --date 2026-03-01 --json
  tallyhold audit
  tallyhold audit --settled 60

The exit status is 1 if a difference remains. A sink's audit needs an admin's token.";

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Compare a sink's database with the ledger, or split ledgers with each other.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The sink's name in the server's configuration. Without it, the ledgers of a split are audited.
    sink: Option<String>,
    /// For split ledgers: wait up to this long until nothing is on its way and every trade has both
    /// its sides, and fail otherwise.
    #[arg(long, value_name = "SECONDS", conflicts_with = "sink")]
    settled: Option<u32>,
    /// Mend a mirror's tables.
    #[arg(long, requires = "sink")]
    repair: bool,
    /// Whose payments to compare, for a sink with such a query. Yesterday by default.
    #[arg(long, value_name = "DAY", requires = "sink")]
    date: Option<Date>,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(Deserialize)]
struct Audit {
    report: Option<Report>,
    error: Option<String>,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let Some(sink) = &args.sink else { return ledgers::run(&client, args.settled, output) };
    let path = format!("/v1/sinks/{}/audit", escape(sink));
    let request = json!({"repair": args.repair, "date": args.date});
    let mut audit: Audit = client.post(&path, &request, Resend::Never)?;
    let spinner = progress::spinner("Comparing");
    let report = loop {
        match audit {
            Audit { report: Some(report), .. } => break report,
            Audit { error: Some(error), .. } => return Err(anyhow!("{}", printable(&error))),
            _ => std::thread::sleep(POLL_INTERVAL),
        }
        audit = client.get(&path)?;
    };
    drop(spinner);
    output.print(&report, || text(&report))?;
    Ok(if report.repaired == report.different { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn text(report: &Report) -> String {
    let Report { sequence, rows, parked, different, repaired, differences } = report;
    let mut lines = Vec::new();
    if !differences.is_empty() {
        let row = |Difference { table, key, ledger, database, .. }| {
            let [ledger, database] = [ledger, database].map(|it| it.unwrap_or("(no row)".into()));
            [table, key, ledger, database]
        };
        let headings = ["table", "key", "ledger", "database"].map(|name| (name, Align::Left));
        lines.extend([table(headings, differences.iter().cloned().map(row)), String::new()]);
    }
    lines.push(format!(
        "At sequence {sequence}: {rows} rows read, {different} different, {repaired} repaired."
    ));
    if *different > differences.len() as u64 {
        lines.push(format!("Only the first {} are listed.", differences.len()));
    }
    if repaired < different {
        lines.push("For a mirror, --repair rewrites what differs.".into());
    }
    if *parked > 0 {
        lines.push(format!("Parked operations left out: {parked}."));
    }
    lines.join("\n")
}
