//! `tallyhold load`.
//!
//! `read` gathers the tables into one `Balance` for each account and asset, and checks that it adds
//! up. `send` asks the ledger whether anything stands in a balance's way, and only then sends the
//! operations that `plan` makes of it, because a refusal would use up an order's or a payment's id.

mod plan;
mod read;
mod send;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use tables::TableOptions;

use crate::client::{Client, ServerArgs};
use crate::intake::{AssetArgs, Report, Target};
use crate::{Output, progress};

const EXAMPLES: &str = "Examples:
  tallyhold load balances.csv --scale 16 --holds orders.csv --check
  tallyhold load balances.csv --payments payments.csv --channel icbc
  psql -c '\\copy balance to stdout csv header' | tallyhold load - --column account=uid

Roles for balances: account, asset, total, available, frozen, overdraft.
Roles for holds: hold, account, asset, remaining, expires_at.
Roles for payments: reference, account, asset, amount (or credit and debit, or with direction),
channel, date.

Exit status: 0 if the ledger has every balance; 1 if some are bad and it has all the others;
2 if it could not finish.";

/// Start the ledger from another system's balances, open orders and recent payments.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A table of balances: CSV, xlsx, xls or JSON Lines, or - for standard input.
    file: PathBuf,
    /// A table of open orders. What remains of each becomes a hold under the order's id.
    #[arg(long, value_name = "FILE")]
    holds: Option<PathBuf>,
    /// As --column, for the holds.
    #[arg(long, value_name = "ROLE=HEADER", requires = "holds")]
    hold_column: Vec<String>,
    /// A table of recent payments that the balances include, so that none is booked again.
    #[arg(long, value_name = "FILE")]
    payments: Option<PathBuf>,
    /// As --column, for the payments.
    #[arg(long, value_name = "ROLE=HEADER", requires = "payments")]
    payment_column: Vec<String>,
    /// The channel of payments that name none. It must be open.
    #[arg(long, requires = "payments")]
    channel: Option<String>,
    #[command(flatten)]
    asset: AssetArgs,
    /// Say what would be loaded and what is bad, and change nothing.
    #[arg(long)]
    check: bool,
    #[command(flatten, next_help_heading = "Table")]
    table: TableOptions,
    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let (mut target, mut report) = (Target::fetch(&client, &args.asset)?, Report::default());
    let ending = progress::during("Reading", || read::balances(&args, &mut target, &mut report))
        .and_then(|balances| own_share(&client, balances))
        .and_then(|balances| send::send(&args, &client, &mut target, &balances, &mut report));
    report.finish(ending, if args.check { "balances, checked only" } else { "balances" }, output)
}

/// One table can be given to every ledger of a split. Local accounts go by their hash here like any
/// other, or each ledger would load the house's money.
fn own_share(client: &Client, mut balances: Vec<plan::Balance>) -> Result<Vec<plan::Balance>> {
    let Some(split) = super::split::Split::fetch(client)? else { return Ok(balances) };
    let all = balances.len();
    balances.retain(|balance| split.hashes_here(&balance.account));
    if balances.len() < all {
        eprintln!(
            "balances left to the other ledgers: {}; load the table there too",
            all - balances.len()
        );
    }
    Ok(balances)
}
