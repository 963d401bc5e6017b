//! `tallyhold import`.
//!
//! Nothing is kept between runs. Every row becomes an operation whose id follows from the file
//! alone, so the ledger itself knows what it has had, and a second run adds only what is missing.

mod customers;
mod files;
mod history;
mod lanes;
mod metadata;
mod rows;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use tables::TableOptions;

use crate::Output;
use crate::client::ServerArgs;
use crate::intake::{AssetArgs, Target};

const EXAMPLES: &str = r#"Examples:
  tallyhold import history.csv
  tallyhold import 2019.xlsx --asset CNY --column at=记账日 --column meta.branch=网点
  tallyhold import statement.csv --account 6222001 --date-format dmy
  tallyhold import --customers customers.csv

Roles for history: id, account, at, amount (or credit and debit, or with direction), asset, balance,
counterparty, kind, memo, metadata, revision, deleted, attachment, meta.KEY.
Roles for customers: customer, account, attachment, meta.KEY, meta.account.KEY.

Exit status: 0 if the ledger has every row; 1 if some are bad and it has all the others;
2 if it could not finish."#;

/// Bring in another system's history, or its customers. It moves no money, and is safe to run again.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A CSV, xlsx, xls or JSON Lines file, or - for standard input.
    file: PathBuf,
    /// The rows are customers and their accounts, not history.
    #[arg(long, conflicts_with_all = ["account", "asset", "scale"])]
    customers: bool,
    /// The account of rows that name none.
    #[arg(long)]
    account: Option<String>,
    #[command(flatten)]
    asset: AssetArgs,
    /// Leave out the columns that have no role, which are otherwise kept as metadata.
    #[arg(long)]
    drop_other_columns: bool,
    /// Goes into the ids that are made for rows with none, so that these rows count as other than
    /// the same rows under another label.
    #[arg(long, default_value = "", hide_default_value = true)]
    label: String,
    /// The folder that attachments' paths start at and must stay in [default: the file's]
    #[arg(long, value_name = "DIR")]
    attachments: Option<PathBuf>,
    /// Stop once more rows than this are bad.
    #[arg(long, value_name = "COUNT", default_value_t = 1000)]
    max_bad: usize,
    #[command(flatten, next_help_heading = "Table")]
    table: TableOptions,
    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let target = Target::fetch(&client, &args.asset)?;
    if args.customers {
        customers::import(&args, &client, &target, output)
    } else {
        history::import(&args, &client, target, output)
    }
}
