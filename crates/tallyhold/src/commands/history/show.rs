//! The server's answers about history, as tables.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use crate::output::Align::{Left, Right};
use crate::output::table;

pub const NOTHING: &str = "No rows match.";

/// By asset.
pub type Totals = BTreeMap<String, Total>;

#[derive(Deserialize)]
pub struct Total {
    r#in: String,
    out: String,
    count: u64,
}

#[derive(Deserialize)]
pub struct Page {
    pub entries: Vec<Entry>,
    pub totals: Option<Totals>,
    pub next: Option<String>,
}

#[derive(Deserialize)]
pub struct Entry {
    id: String,
    op: String,
    at: Timestamp,
    account: String,
    asset: String,
    amount: String,
    balance: Option<String>,
    counterparty: Option<String>,
    kind: Option<String>,
    memo: Option<String>,
}

#[derive(Deserialize)]
pub struct Groups {
    groups: Vec<Group>,
    totals: Totals,
}

#[derive(Deserialize)]
struct Group {
    key: Option<String>,
    totals: Totals,
}

#[derive(Deserialize)]
pub struct Balances {
    balances: BTreeMap<String, Balance>,
}

#[derive(Deserialize)]
struct Balance {
    total: Option<String>,
    imported: Option<String>,
    imported_basis: Option<String>,
}

fn or_blank(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or("")
}

pub fn entries(entries: &[Entry]) -> String {
    let columns = [
        "at (UTC)",
        "account",
        "amount",
        "asset",
        "balance",
        "op",
        "id",
        "counterparty",
        "kind",
        "memo",
    ]
    .map(|name| (name, if matches!(name, "amount" | "balance") { Right } else { Left }));
    let row = |entry: &Entry| {
        let at = entry.at.strftime("%F %T").to_string();
        let Entry { id, op, account, asset, amount, .. } = entry;
        let [balance, counterparty, kind, memo] =
            [&entry.balance, &entry.counterparty, &entry.kind, &entry.memo].map(or_blank);
        [&*at, account, amount, asset, balance, op, id, counterparty, kind, memo].map(String::from)
    };
    table(columns, entries.iter().map(row))
}

fn total_cells((asset, total): (&String, &Total)) -> [String; 4] {
    [asset.clone(), total.r#in.clone(), total.out.clone(), total.count.to_string()]
}

pub fn totals(totals: &Totals) -> String {
    table(
        [("asset", Left), ("in", Right), ("out", Right), ("rows", Right)],
        totals.iter().map(total_cells),
    )
}

pub fn groups(by: &str, reply: &Groups) -> String {
    if reply.totals.is_empty() {
        return NOTHING.into();
    }
    let rows = reply.groups.iter().flat_map(|group| {
        group.totals.iter().map(total_cells).map(|[asset, money_in, money_out, count]| {
            [group.key.as_deref().unwrap_or("(none)").into(), asset, money_in, money_out, count]
        })
    });
    let columns = [(by, Left), ("asset", Left), ("in", Right), ("out", Right), ("rows", Right)];
    format!("{}\n\n{}", table(columns, rows), totals(&reply.totals))
}

pub fn balances(reply: &Balances) -> String {
    if reply.balances.is_empty() {
        return NOTHING.into();
    }
    let row = |(asset, balance): (&String, &Balance)| {
        let note =
            if or_blank(&balance.imported_basis) == "sum" { "counted from zero" } else { "" };
        [asset, or_blank(&balance.total), or_blank(&balance.imported), note].map(String::from)
    };
    let columns = [("asset", Left), ("total", Right), ("imported", Right), ("", Left)];
    table(columns, reply.balances.iter().map(row))
}
