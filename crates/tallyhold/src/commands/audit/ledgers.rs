//! `tallyhold audit` without a sink: the ledgers of a split.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use service::split::{Audit, Pair, Underway};

use super::POLL_INTERVAL;
use crate::Output;
use crate::client::{Client, ClientError};
use crate::output::Align::{Left, Right};
use crate::output::table;

/// Text shows this many of the payments that are on their way.
const SHOWN_MAX: usize = 20;

pub fn run(client: &Client, settled_seconds: Option<u32>, output: Output) -> Result<ExitCode> {
    let deadline = Instant::now() + Duration::from_secs(settled_seconds.unwrap_or(0).into());
    let audit = loop {
        let may_wait = Instant::now() < deadline;
        match client.get::<Audit>("/v1/split/audit") {
            Err(ClientError::Refused { code, .. }) if code == "not_split" => {
                bail!(
                    "this ledger is not split, so name a sink to audit; `tallyhold sinks` lists them"
                )
            }
            Err(ClientError::Refused { code, .. }) if code == "ledger_down" && may_wait => {}
            Ok(audit) if !audit.settled && may_wait => {}
            last => break last?,
        }
        std::thread::sleep(POLL_INTERVAL);
    };
    output.print(&audit, || text(&audit))?;
    let has_passed = if settled_seconds.is_some() { audit.settled } else { audit.balanced };
    Ok(if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn text(audit: &Audit) -> String {
    let mut parts = Vec::new();
    if !audit.channels.is_empty() {
        let columns = [
            ("ledgers", Left),
            ("asset", Left),
            ("first's channel", Right),
            ("second's channel", Right),
            ("on its way", Right),
            ("difference", Right),
        ];
        let row =
            |Pair { ledgers, asset, balances: [one, other], on_the_way, difference }: &Pair| {
                [&ledgers.join(", "), asset, one, other, on_the_way, difference].map(String::clone)
            };
        parts.push(table(columns, audit.channels.iter().map(row)));
    }
    if !audit.trades.is_empty() {
        let rows = audit.trades.iter().map(|(asset, net)| [asset.clone(), net.clone()]);
        parts.push(table([("asset", Left), ("net of trades in clearing", Right)], rows));
    }
    if !audit.payments.is_empty() {
        let names = ["since", "ledger", "id", "state", "from", "to", "asset", "amount"];
        let columns = names.map(|name| (name, if name == "amount" { Right } else { Left }));
        let row =
            |Underway { ledger, id, booked_at, state, from, to, asset, amount }: &Underway| {
                let (since, state) = (format!("{booked_at:.0}"), state.name().to_owned());
                [&since, ledger, id, &state, from, to, asset, amount].map(String::clone)
            };
        parts.push(table(columns, audit.payments.iter().take(SHOWN_MAX).map(row)));
    }
    let verdict = match audit {
        Audit { settled: true, .. } => "The clearing channels net to zero.",
        Audit { balanced: false, .. } => {
            "The ledgers DIFFER: payments on their way do not explain their channels."
        }
        Audit { count: 0, .. } => {
            "Every payment is accounted for. Some trades have only one side so far."
        }
        _ => "Every payment is accounted for.",
    };
    let more = if audit.count > SHOWN_MAX as u64 { ", of which the oldest are listed" } else { "" };
    parts.push(format!("{verdict} Payments on their way: {}{more}.", audit.count));
    parts.join("\n\n")
}
