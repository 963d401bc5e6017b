//! `tallyhold history`. Options go to the server as they are. Where there are few values they are
//! listed here too, for the help and for completion.

mod show;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use serde_json::json;
use serde_json::value::RawValue;

use crate::client::{Client, ServerArgs, escape};
use crate::{Output, progress};

const EXAMPLES: &str = "Examples:
  tallyhold history ada
  tallyhold history ada --from 2026-01-01 --to 2026-01-31 --direction out --min 100
  tallyhold history lee --customer --search rent --all --json
  tallyhold history ada --by month --tz Asia/Shanghai
  tallyhold history ada --balance-at 2025-12-31
  tallyhold history ada --from 2026-01-01 --to 2026-03-31 --statement q1.xlsx";

/// The largest page that the server gives.
const ALL_PAGE_ROWS: u32 = 1000;
const PAGE_ROWS: u32 = 20;

/// Show an account's or a customer's history, totals or past balance, or save a statement.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The account, or with --customer the customer.
    name: String,
    /// Merge all the accounts of the customer NAME.
    #[arg(long)]
    customer: bool,
    /// Show totals in these groups.
    #[arg(long, value_name = "GROUP", group = "report")]
    #[arg(value_parser = ["day", "month", "kind", "counterparty"])]
    by: Option<String>,
    /// Show the balances at a time, or at the end of a date.
    #[arg(long, value_name = "WHEN", group = "report")]
    balance_at: Option<String>,
    /// Save the period's statement as a .csv or .xlsx file; "-" prints CSV.
    #[arg(long, value_name = "FILE", group = "report")]
    statement: Option<PathBuf>,
    /// Show every page. With --json, each is one line.
    #[arg(long, group = "report")]
    all: bool,
    /// Entries on a page [default: 20, or 1000 with --all]
    #[arg(long, value_name = "COUNT", conflicts_with_all = ["by", "balance_at", "statement"])]
    limit: Option<u32>,
    /// Go on from an earlier page.
    #[arg(long, allow_hyphen_values = true)]
    cursor: Option<String>,
    /// Oldest or newest first [default: desc]
    #[arg(long, value_parser = ["asc", "desc"])]
    order: Option<String>,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
struct Filters {
    /// Only this asset.
    #[arg(long)]
    asset: Option<String>,
    /// A date or an RFC 3339 time, included.
    #[arg(long, value_name = "WHEN")]
    from: Option<String>,
    /// A date, included, or an RFC 3339 time, not included.
    #[arg(long, value_name = "WHEN")]
    to: Option<String>,
    /// Where days begin [default: the server's timezone]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    tz: Option<String>,
    /// The least size of amount.
    #[arg(long, value_name = "AMOUNT", allow_negative_numbers = true)]
    min: Option<String>,
    /// The greatest size of amount.
    #[arg(long, value_name = "AMOUNT", allow_negative_numbers = true)]
    max: Option<String>,
    /// Only money in, or money out.
    #[arg(long, value_parser = ["in", "out"])]
    direction: Option<String>,
    /// Only this kind.
    #[arg(long)]
    kind: Option<String>,
    /// Only this counterparty.
    #[arg(long, value_name = "NAME")]
    counterparty: Option<String>,
    /// Text in the memo.
    #[arg(long, short = 'q', visible_alias = "q", value_name = "TEXT")]
    search: Option<String>,
    /// A value in the metadata. May be repeated.
    #[arg(long, value_name = "KEY=VALUE")]
    meta: Vec<String>,
    /// Only this ledger's own rows, or those from another system.
    #[arg(long, value_parser = ["ledger", "imported"])]
    source: Option<String>,
    /// Add freezes and releases.
    #[arg(long)]
    holds: bool,
    /// Ignore what was booked after this sequence.
    #[arg(long, value_name = "SEQUENCE")]
    as_of: Option<String>,
}

impl Args {
    /// The path of a report, with every option that was given. It ends in `?` or `&`.
    fn path(&self, report: &str) -> Result<String> {
        let subjects = if self.customer { "customers" } else { "accounts" };
        let mut path = format!("/v1/{subjects}/{}/history{report}?", escape(&self.name));
        let filters = &self.filters;
        for (name, value) in [
            ("by", &self.by),
            ("at", &self.balance_at),
            ("order", &self.order),
            ("asset", &filters.asset),
            ("from", &filters.from),
            ("to", &filters.to),
            ("tz", &filters.tz),
            ("min", &filters.min),
            ("max", &filters.max),
            ("direction", &filters.direction),
            ("kind", &filters.kind),
            ("counterparty", &filters.counterparty),
            ("q", &filters.search),
            ("source", &filters.source),
            ("holds", &filters.holds.then(|| "true".into())),
            ("as_of", &filters.as_of),
            ("cursor", &self.cursor.clone().filter(|_| !report.is_empty())),
        ] {
            path.extend(value.iter().map(|value| format!("{name}={}&", escape(value))));
        }
        for pair in &filters.meta {
            let (key, value) = pair
                .split_once('=')
                .with_context(|| format!("--meta {pair:?} is not KEY=VALUE"))?;
            path += &format!("meta.{}={}&", escape(key), escape(value));
        }
        Ok(path)
    }
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    if let Some(file) = &args.statement {
        save_statement(&client, &args.path("/statement")?, file, output)?;
    } else if let Some(by) = &args.by {
        print(&client, &args.path("/totals")?, output, |groups| show::groups(by, groups))?;
    } else if args.balance_at.is_some() {
        print(&client, &args.path("/balance")?, output, show::balances)?;
    } else {
        list(&client, &args, output)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// JSON is printed as the server wrote it, so that no number in the metadata loses a digit.
fn print<T: serde::de::DeserializeOwned>(
    client: &Client,
    path: &str,
    output: Output,
    text: impl FnOnce(&T) -> String,
) -> Result<T> {
    let raw: Box<RawValue> = client.get(path)?;
    let reply = serde_json::from_str(raw.get())?;
    output.print(&raw, || text(&reply))?;
    Ok(reply)
}

fn list(client: &Client, args: &Args, output: Output) -> Result<()> {
    let limit = args.limit.unwrap_or(if args.all { ALL_PAGE_ROWS } else { PAGE_ROWS });
    let path = format!("{}limit={limit}", args.path("")?);
    let (mut cursor, mut totals) = (args.cursor.clone().unwrap_or_default(), None);
    loop {
        // Totals cover the whole query, so the first page's serve for all.
        let path = format!("{path}&cursor={}&totals={}", escape(&cursor), totals.is_none());
        let page = print(client, &path, output, |page: &show::Page| {
            let entries = show::entries(&page.entries);
            let totals =
                totals.as_ref().or(page.totals.as_ref()).map(show::totals).unwrap_or_default();
            match &page.next {
                None if page.entries.is_empty() => show::NOTHING.into(),
                None => format!("{entries}\n\n{totals}"),
                Some(_) if args.all => entries,
                Some(next) => {
                    format!("{entries}\n\n{totals}\n\nFor more, add --all or --cursor {next}")
                }
            }
        })?;
        let Some(next) = page.next.filter(|_| args.all) else { return Ok(()) };
        (cursor, totals) = (next, totals.or(page.totals));
    }
}

fn save_statement(client: &Client, path: &str, file: &Path, output: Output) -> Result<()> {
    const CUT_SHORT: &str = "the statement was cut short";
    if file == "-" {
        io::copy(&mut client.download(path)?, &mut io::stdout()).context(CUT_SHORT)?;
        return Ok(());
    }
    let format = file.extension().unwrap_or_default().to_ascii_lowercase();
    let Some(format @ ("csv" | "xlsx")) = format.to_str() else {
        bail!("{} must end in .csv or .xlsx", file.display());
    };
    // Only a whole statement gets the name, so a broken download cannot pass for one.
    let cannot_write = || format!("cannot write {}", file.display());
    let folder = file.parent().unwrap_or(Path::new("."));
    let mut partial = tempfile::NamedTempFile::new_in(folder).with_context(cannot_write)?;
    let download = client.download(&format!("{path}format={format}"))?;
    let bytes = io::copy(&mut progress::bytes("Saving").wrap_read(download), &mut partial);
    let bytes = bytes.context(CUT_SHORT)?;
    partial.persist(file).with_context(cannot_write)?;
    let name = file.display().to_string();
    Ok(output.print(&json!({"file": name, "bytes": bytes}), || format!("Saved {name}"))?)
}
