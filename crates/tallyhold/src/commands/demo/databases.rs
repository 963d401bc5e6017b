//! The demo's configuration, and the "existing" database that one of its sinks writes to.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

const SINKS: &str = r#"# A mirror, which makes and fills its own tables.
[sinks.books]
url = "sqlite:books.db"

# Rules, which write the bank's payments into tables that were there before.
[sinks.members]
url = "sqlite:members.db"
retries = 2
retry_delay = "20ms"
ignore = ["deposit", "withdraw", "transfer", "settle", "atomic"]

[[sinks.members.rules]]
on = "deposit"
when = { channel = "bank-a" }
sql = [
  "insert into payment (reference, member, cents) values (:reference, :account, :amount_minor)",
  "update member set paid_cents = paid_cents + :amount_minor where id = :account",
]

[[sinks.members.rules]]
on = "reverse"
when = { "of.op" = "deposit", "of.channel" = "bank-a" }
sql = [
  "update payment set reversed = 1 where reference = :of.reference",
  "update member set paid_cents = paid_cents - :amount_minor where id = :of.account",
]
"#;

/// Writes both into `folder`, and gives the path of the configuration.
pub fn prepare(folder: &Path) -> Result<PathBuf> {
    let config = folder.join("tallyhold.toml");
    std::fs::write(&config, if cfg!(feature = "sqlite") { SINKS } else { "" })
        .with_context(|| format!("cannot write {}", config.display()))?;
    #[cfg(feature = "sqlite")]
    make_members(&folder.join("members.db")).context("cannot make the demo's database")?;
    Ok(config)
}

/// It lacks the newest member, whose payment therefore becomes a case.
#[cfg(feature = "sqlite")]
fn make_members(path: &Path) -> rusqlite::Result<()> {
    let mut database = rusqlite::Connection::open(path)?;
    let tables = database.transaction()?;
    tables.execute_batch(
        "create table member (id text primary key, paid_cents integer not null default 0);
         create table payment (reference text primary key, member text not null,
                               cents integer not null, reversed integer not null default 0);",
    )?;
    for number in 1..super::bank::NEWEST_MEMBER {
        tables.execute("insert into member (id) values (?1)", [super::bank::member(number)])?;
    }
    tables.commit()
}
