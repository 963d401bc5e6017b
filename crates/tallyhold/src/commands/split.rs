//! `tallyhold split`.

use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use service::split::{Payment, partition_of};

use crate::Output;
use crate::client::{Client, ClientError, Resend, ServerArgs, escape};
use crate::output::Align::{Left, Right};
use crate::output::{cell, table};

const EXAMPLES: &str = "Examples:
  tallyhold split
  tallyhold split owner ada bo
  tallyhold split payment rent-03
  tallyhold split rewind east

`tallyhold audit` adds up the ledgers' clearing channels.";

/// Show the ledgers that share out the accounts, and the payments between them.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Say which ledger has each of these accounts, whether or not it has been opened.
    Owner {
        /// The accounts' names.
        #[arg(required = true, value_name = "ACCOUNT")]
        accounts: Vec<String>,
    },
    /// Say where an operation's payments to other ledgers have got to. Ask the payer's ledger.
    Payment {
        /// The operation's id.
        id: String,
    },
    /// Accept that another ledger has been restored from a backup. It needs an admin's token.
    Rewind {
        /// The ledger that was restored.
        ledger: String,
    },
}

#[derive(Deserialize)]
pub struct Split {
    ledger: String,
    partitions: std::num::NonZeroU32,
    local: Vec<String>,
    ledgers: Vec<Ledger>,
}

#[derive(Deserialize)]
struct Ledger {
    name: String,
    partitions: Vec<u32>,
    urls: Vec<String>,
    delivery: Option<Delivery>,
}

#[derive(Deserialize)]
struct Delivery {
    state: String,
    lag: u64,
    delivered: u64,
    error: Option<String>,
}

impl Split {
    /// `None` from a ledger that has all the accounts.
    pub fn fetch(client: &Client) -> Result<Option<Self>, ClientError> {
        match client.get("/v1/split") {
            Err(ClientError::Refused { status, .. }) if status == 404 => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// Whether the account's partition is this ledger's.
    pub fn hashes_here(&self, account: &str) -> bool {
        let partition = partition_of(account, self.partitions.get());
        self.ledgers.iter().any(|it| it.name == self.ledger && it.partitions.contains(&partition))
    }
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    match args.action {
        None => {
            let reply: Value = client.get("/v1/split")?;
            let split = Split::deserialize(&reply)?;
            output.print(&reply, || listing(split.ledgers))?;
        }
        Some(Action::Owner { accounts }) => owners(&client, &accounts, output)?,
        Some(Action::Payment { id }) => {
            let reply: Value = client.get(&format!("/v1/split/payments/{}", escape(&id)))?;
            let payments = Vec::<Payment>::deserialize(&reply["payments"])?;
            output.print(&reply, || progress(payments))?;
        }
        Some(Action::Rewind { ledger }) => {
            let path = format!("/v1/split/ledgers/{}/rewind", escape(&ledger));
            client.post::<()>(&path, &json!({}), Resend::Safe)?;
            output.print(&json!({"rewound": ledger}), || {
                format!("{ledger} will deliver its payments again; `tallyhold audit` then shows what it lost")
            })?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn listing(ledgers: Vec<Ledger>) -> String {
    let names = ["ledger", "partitions", "url", "state", "lag", "delivered", "error"];
    let columns =
        names.map(|it| (it, if matches!(it, "lag" | "delivered") { Right } else { Left }));
    let row = |Ledger { name, partitions, urls, delivery }| {
        let [state, lag, delivered, error] = match delivery {
            Some(Delivery { state, lag, delivered, error }) => {
                [state, lag.to_string(), delivered.to_string(), error.unwrap_or_default()]
            }
            None => ["this one", "", "", ""].map(String::from),
        };
        [name, ranges(&partitions), urls.join(" "), state, lag, delivered, error]
    };
    table(columns, ledgers.into_iter().map(row))
}

/// Sorted numbers as the configuration has them: `0-2,8`.
fn ranges(numbers: &[u32]) -> String {
    let runs = numbers.chunk_by(|one, next| one + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        only => only[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

fn owners(client: &Client, accounts: &[String], output: Output) -> Result<()> {
    let split: Split = client.get("/v1/split")?;
    let owner = |account: &String| {
        let partition = partition_of(account, split.partitions.get());
        let is_local = split.local.contains(account);
        let has_it = |it: &&Ledger| match is_local {
            true => it.name == split.ledger,
            false => it.partitions.contains(&partition),
        };
        let owner = split.ledgers.iter().find(has_it).context("no ledger has the partition")?;
        Ok(json!({
            "account": account, "partition": partition, "local": is_local, "ledger": owner.name,
            "url": owner.urls.first(),
        }))
    };
    let owners: Vec<Value> = accounts.iter().map(owner).collect::<Result<_>>()?;
    let row = |it: &Value| match it["local"] == true {
        true => [cell(it, "account"), String::new(), "each has its own".into(), String::new()],
        false => {
            [cell(it, "account"), it["partition"].to_string(), cell(it, "ledger"), cell(it, "url")]
        }
    };
    let columns = [("account", Left), ("partition", Right), ("ledger", Left), ("url", Left)];
    Ok(output.print(&json!({"owners": owners}), || table(columns, owners.iter().map(row)))?)
}

fn progress(payments: Vec<Payment>) -> String {
    if payments.is_empty() {
        return "that operation paid no account of another ledger".into();
    }
    let names = ["state", "from", "to", "ledger", "asset", "amount", "reason"];
    let columns = names.map(|name| (name, if name == "amount" { Right } else { Left }));
    let row = |Payment { state, from, to, ledger, asset, amount, reason }| {
        [state.name().into(), from, to, ledger, asset, amount, reason.unwrap_or_default()]
    };
    table(columns, payments.into_iter().map(row))
}
