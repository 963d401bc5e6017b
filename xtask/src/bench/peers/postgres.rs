//! Freezes on one hot account in PostgreSQL, driven by its own `pgbench`.

use std::path::Path;

use anyhow::{Result, ensure};

use super::figure_after;
use crate::servers::{Postgres, new_folder, output};

const OPENING_BALANCE: u64 = 1_000_000_000_000_000;

/// Commits are synced, and no checkpoint falls within a run.
const SETTINGS: &[(&str, &str)] = &[
    ("fsync", "on"),
    ("synchronous_commit", "on"),
    ("shared_buffers", "512MB"),
    ("max_wal_size", "4GB"),
    ("wal_level", "minimal"),
    ("max_wal_senders", "0"),
];

#[derive(Clone, Copy)]
pub enum Locking {
    RowLock,
    VersionCheck,
}

impl Locking {
    fn function(self) -> &'static str {
        match self {
            Self::RowLock => "freeze_with_row_lock",
            Self::VersionCheck => "freeze_with_version_check",
        }
    }
}

/// Freezes a second, with one in flight on each connection.
pub fn freeze_rate(
    locking: Locking,
    connections: u32,
    seconds: u64,
    scratch: &Path,
) -> Result<Option<f64>> {
    if Postgres::find().is_none() {
        eprintln!("PostgreSQL is not run: its initdb is not installed");
        return Ok(None);
    }
    let server = start(scratch)?;
    let folder = new_folder(scratch, "pgbench")?;
    let (script, function) = (folder.path().join("freeze.sql"), locking.function());
    let lines = [
        r"\set count :count + 1",
        &format!(r"\set id :count * {connections} + :client_id"),
        r"\set amount random(4, 99999)",
        &format!("select {function}(:id, 'hot', 'USD', :amount);"),
    ];
    std::fs::write(&script, lines.join("\n"))?;
    let printed = output(
        server
            .client("pgbench")
            .args(["--no-vacuum", "--protocol=prepared", "--define=count=0"])
            .args([format!("--client={connections}"), format!("--time={seconds}")])
            .arg("--file")
            .arg(script),
    )?;

    let acknowledged: u64 = figure_after("number of transactions actually processed: ", &printed)?;
    let books = server.query(
        "select (select count(*) from holds), available + frozen,
                frozen - (select sum(amount) from holds) from balances",
    )?;
    let expected = format!("{acknowledged}|{OPENING_BALANCE}|0");
    ensure!(books == expected, "holds, total and stray frozen are {books}, expected {expected}");
    let rate: f64 = figure_after("tps = ", &printed)?;
    eprintln!("PostgreSQL {}, {function}: {rate:.0}/s", server.query("show server_version")?);
    Ok(Some(rate))
}

fn start(scratch: &Path) -> Result<Postgres> {
    let server = Postgres::start(scratch, SETTINGS)?;
    server.query(include_str!("ledger.sql"))?;
    server.query(&format!("insert into balances values ('hot', 'USD', {OPENING_BALANCE})"))?;
    Ok(server)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn both_functions_refuse_repeats_and_overdrafts() {
        let server = start(&std::env::temp_dir()).unwrap();
        for function in [Locking::RowLock, Locking::VersionCheck].map(Locking::function) {
            let freeze = |id: &str, amount: u64| {
                server
                    .query(&format!("select {function}('{function}{id}', 'hot', 'USD', {amount})"))
            };
            freeze("a", 60).unwrap();
            assert!(freeze("a", 60).unwrap_err().to_string().contains("holds_pkey"));
            assert!(freeze("b", OPENING_BALANCE).unwrap_err().to_string().contains("insufficient"));
        }
        assert_eq!(server.query("select frozen from balances").unwrap(), "120");
    }
}
