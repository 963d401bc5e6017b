//! What `import` and `load` share: opening a table, sending its rows, and saying what came of them.

mod batch;
mod report;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
pub use batch::{Batch, Outcome};
use model::{Action, Operation, SCALE_MAX, check_name};
pub use report::Report;
use serde::Deserialize;
use tables::{Role, Row, RowError, Source, Table, TableOptions};

use crate::client::Client;

pub const ACCOUNT_HEADERS: &[&str] = &[
    "account no",
    "account number",
    "account id",
    "iban",
    "账号",
    "帐号",
    "账户",
    "卡号",
    "人员ID",
];
pub const ASSET_HEADERS: &[&str] = &["currency", "ccy", "币种", "货币", "资产"];

#[derive(clap::Args)]
pub struct AssetArgs {
    /// The asset of rows that name none [default: the ledger's only one]
    #[arg(long)]
    asset: Option<String>,
    /// Define each asset that the ledger lacks, with this many decimals. It can never be changed.
    #[arg(long, value_name = "DECIMALS", value_parser = clap::value_parser!(u8).range(..=i64::from(SCALE_MAX)))]
    scale: Option<u8>,
}

/// The ledger that the rows are for.
#[derive(Deserialize)]
pub struct Target {
    timezone: String,
    assets: BTreeMap<String, u8>,
    #[serde(skip)]
    default_asset: Option<String>,
    #[serde(skip)]
    new_scale: Option<u8>,
    /// Assets that rows have named and that are yet to be defined.
    #[serde(skip)]
    undefined: BTreeSet<String>,
}

impl Target {
    pub fn fetch(client: &Client, args: &AssetArgs) -> Result<Self> {
        let mut target: Self = client.get("/v1/ledger")?;
        let only = target.assets.keys().next().filter(|_| target.assets.len() == 1);
        target.default_asset = args.asset.as_ref().or(only).cloned();
        target.new_scale = args.scale;
        if let Some(asset) = &args.asset {
            target.scale(asset).map_err(anyhow::Error::msg)?;
        }
        Ok(target)
    }

    /// Opens a file, or standard input for `-`. Times with no offset are in the ledger's zone,
    /// unless the options name another.
    pub fn open(&self, path: &Path, roles: &[Role], options: &TableOptions) -> Result<Table> {
        let source =
            if path == "-" { Source::spool(std::io::stdin().lock()) } else { Source::path(path) };
        let source = source.with_context(|| format!("cannot open {}", path.display()))?;
        let timezone = options.timezone.clone().or_else(|| Some(self.timezone.clone()));
        let table = Table::open(&source, roles, &TableOptions { timezone, ..options.clone() });
        table.with_context(|| path.display().to_string())
    }

    /// Checks that the table's rows can be given an asset, from the column for `role` or otherwise.
    pub fn check_has_asset(&self, table: &Table, role: usize) -> Result<()> {
        ensure!(
            table.has(role) || self.default_asset.is_some(),
            "no column for asset; give --asset, or name the column with --column asset=HEADER"
        );
        Ok(())
    }

    /// A row's asset, and that asset's scale.
    #[inline]
    pub fn asset<'a>(&'a mut self, row: &Row<'a>, role: usize) -> Result<(&'a str, u8), RowError> {
        let given = row.text(role)?;
        if let Some(asset) = given.filter(|asset| !self.assets.contains_key(*asset)) {
            self.scale(asset).map_err(|reason| RowError::new(row.line(), reason))?;
        }
        let asset = given.or(self.default_asset.as_deref()).ok_or_else(|| row.missing(role))?;
        Ok((asset, self.assets[asset]))
    }

    fn scale(&mut self, asset: &str) -> Result<u8, String> {
        if let Some(&scale) = self.assets.get(asset) {
            return Ok(scale);
        }
        check_name("asset", asset).map_err(|problem| problem.to_string())?;
        let unknown = || format!("asset {asset:?} is not defined; define it, or give --scale");
        let scale = self.new_scale.ok_or_else(unknown)?;
        self.assets.insert(asset.into(), scale);
        self.undefined.insert(asset.into());
        Ok(scale)
    }

    /// Defines the new assets that have been met. It must come before their rows are sent.
    pub fn define_assets(&mut self, client: &Client) -> Result<()> {
        while let Some(asset) = &self.undefined.pop_first() {
            let mut batch = Batch::default();
            let scale = self.assets[asset];
            batch.push((), &Operation::new("", Action::DefineAsset { asset, scale }))?;
            if let Some(((), Outcome::Refused { message, .. })) = batch.send(client)?.next() {
                bail!("{message}");
            }
        }
        Ok(())
    }
}

/// Sends one operation for each item, in order and in as few requests as will do, and hands each
/// item back with its outcome.
pub fn send_each<T>(
    client: &Client,
    items: impl IntoIterator<Item = T>,
    push: impl Fn(&mut Batch<T>, T) -> Result<(), model::Problem>,
    mut done: impl FnMut(T, Outcome) -> Result<()>,
) -> Result<()> {
    let (mut batch, mut items) = (Batch::default(), items.into_iter().peekable());
    while let Some(item) = items.next() {
        push(&mut batch, item)?;
        if batch.is_full() || items.peek().is_none() {
            batch.send(client)?.try_for_each(|(item, outcome)| done(item, outcome))?;
        }
    }
    Ok(())
}
