//! `tallyhold token`.

use std::process::ExitCode;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use service::Need;
use ureq::http::Method;

use crate::Output;
use crate::client::{Client, Resend, ServerArgs, escape};
use crate::output::{Align, cell, printable, table};

const EXAMPLES: &str = "Examples:
  tallyhold token create orders --role operate
  tallyhold token create bank-a --channel bank-a
  tallyhold token list
  tallyhold token revoke orders";

/// Make, list and revoke tokens. It needs an admin's.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a token and print it. It cannot be shown again.
    #[command(after_help = EXAMPLES)]
    Create(New),
    /// List the tokens, revoked ones too.
    #[command(after_help = EXAMPLES)]
    List,
    /// Revoke a token, at once and for good.
    #[command(after_help = EXAMPLES)]
    Revoke {
        /// As `tallyhold token list` shows it.
        name: String,
    },
}

#[derive(clap::Args)]
struct New {
    /// Recorded as the sender of its operations. A name is never used twice.
    name: String,
    /// What it may do.
    #[arg(long, value_parser = Need::Token.roles().to_vec())]
    #[arg(required_unless_present_any = ["channel", "customer"])]
    role: Option<String>,
    /// It may only deposit, through this channel.
    #[arg(long, conflicts_with = "customer")]
    channel: Option<String>,
    /// It may only read this customer's accounts.
    #[arg(long)]
    customer: Option<String>,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    match args.action {
        Action::Create(New { name, role, channel, customer }) => {
            let implied = if channel.is_some() { "deposit" } else { "customer" };
            let role = role.as_deref().unwrap_or(implied);
            let new = json!({"name": name, "role": role, "channel": channel, "customer": customer});
            let token: Value = client.post("/v1/tokens", &new, Resend::Never)?;
            output.print(&token, || cell(&token, "token"))?;
            if !output.json {
                eprintln!("Keep this token now: it cannot be shown again.");
            }
        }
        Action::List => {
            let tokens = list(&client)?;
            let columns = ["name", "role", "channel", "customer", "created_at", "revoked_at"];
            let rows = tokens.iter().map(|token| columns.map(|field| cell(token, field)));
            let headings = columns.map(|name| (name, Align::Left));
            output.print(&json!({ "tokens": tokens }), || table(headings, rows))?;
        }
        Action::Revoke { name } => {
            let path = format!("/v1/tokens/{}", escape(&name));
            let token: Value = client.call(Method::DELETE, &path, b"", Resend::Safe)?;
            output.print(&token, || format!("{} is revoked", printable(&name)))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn list(client: &Client) -> Result<Vec<Value>> {
    #[derive(Deserialize)]
    struct Page {
        tokens: Vec<Value>,
        next: Option<String>,
    }
    let mut all: Page = client.get("/v1/tokens")?;
    while let Some(cursor) = all.next {
        let page: Page = client.get(&format!("/v1/tokens?cursor={}", escape(&cursor)))?;
        all.tokens.extend(page.tokens);
        all.next = page.next;
    }
    Ok(all.tokens)
}
