//! `tallyhold balance`.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Result;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::Output;
use crate::client::{ServerArgs, escape};
use crate::output::{Align, printable, table};

const EXAMPLES: &str = "Examples:
  tallyhold balance ada
  tallyhold balance ada USD
  tallyhold balance ada --json | jq -r .balances.USD.available";

/// Show what an account holds.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The account's name.
    account: String,
    /// Show only this asset.
    asset: Option<String>,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(Deserialize)]
struct Balance {
    total: String,
    available: String,
    frozen: String,
    overdraft: String,
    version: u64,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    // Values stay as the server wrote them, so that no number in the metadata loses a digit.
    type Object = BTreeMap<String, Box<RawValue>>;
    let path = format!("/v1/accounts/{}", escape(&args.account));
    let mut account: Object = args.server.connect()?.get(&path)?;
    let field = |name| account.get(name).map_or("null", |value| value.get());
    let status: String = serde_json::from_str(field("status"))?;
    let mut balances: Object = serde_json::from_str(field("balances"))?;
    balances.retain(|asset, _| args.asset.as_ref().is_none_or(|wanted| asset == wanted));
    account.insert("balances".into(), serde_json::value::to_raw_value(&balances)?);

    let row = |(asset, balance): (String, Box<RawValue>)| {
        let Balance { total, available, frozen, overdraft, version } =
            serde_json::from_str(balance.get())?;
        Ok([asset, total, available, frozen, overdraft, version.to_string()])
    };
    let rows = balances.into_iter().map(row).collect::<Result<Vec<_>>>()?;
    output.print(&account, || {
        let heading = format!("{} is {status}", printable(&args.account));
        if rows.is_empty() {
            let asset = printable(args.asset.as_deref().unwrap_or("balance"));
            return format!("{heading}, and has never had any {asset}");
        }
        let columns = ["asset", "total", "available", "frozen", "overdraft", "version"]
            .map(|name| (name, if name == "asset" { Align::Left } else { Align::Right }));
        format!("{heading}\n{}", table(columns, rows))
    })?;
    Ok(ExitCode::SUCCESS)
}
