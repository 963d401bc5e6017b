//! Sends the demo's operations and statements, each part under a token of its own.

use std::fs::{self, File};
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError::Timeout};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use service::reconciliation::Reported;
use ureq::http::Method;

use super::exchange::Exchange;
use super::{bank, households};
use crate::client::{Client, Resend};
use crate::environment::Token;

const BATCH: usize = 2_000;
const TRADE_EVERY: Duration = Duration::from_secs(1);
/// A demo that is forgotten must not fill the disk.
const TRADING_TIME_MAX: Duration = Duration::from_secs(8 * 3600);
const SINKS_WAIT_MAX: Duration = Duration::from_secs(30);
const SINKS_LOOK_EVERY: Duration = Duration::from_millis(20);

/// The exchange, and the client that it trades through.
pub struct Market {
    exchange: Exchange,
    client: Client,
}

impl Market {
    /// Goes on until the bell's sender is dropped, the time is up or its token is revoked. Visitors
    /// may block or drain a trader's account, so refusals are no reason to stop.
    pub fn trade_until(mut self, bell: &Receiver<()>) {
        let started = Instant::now();
        while started.elapsed() < TRADING_TIME_MAX && bell.recv_timeout(TRADE_EVERY) == Err(Timeout)
        {
            let trade = self.exchange.trade(Timestamp::now());
            if self.client.post::<Value>("/v1/operations", &trade, Resend::Never).is_err() {
                return;
            }
        }
    }
}

pub fn fill(admin: &Client, folder: &Path) -> Result<Market> {
    let now = Timestamp::now();
    let clock = TimeZone::UTC.to_datetime(now);
    let sender = |name: &str| {
        let secret = new_token(admin, name, "operate")?;
        anyhow::Ok(admin.with_token(Token { secret, source: format!("the token {name}") }))
    };
    let assets = [("USD", 2), ("CNY", 2), ("ACME", 0)];
    let define = |(asset, scale)| json!({"op": "define_asset", "asset": asset, "scale": scale});
    apply(admin, &assets.map(define))?;

    let core = sender("core-banking")?;
    apply(&core, &households::ten_years(clock))?;
    let lease = "/v1/attachments?account=ada&name=lease.txt";
    core.send(Method::POST, lease, households::LEASE.as_bytes(), Resend::Safe)?;

    let (mut exchange, client) = (Exchange::new(), sender("matching-engine")?);
    apply(&client, &exchange.morning(now))?;

    let (gateway, finance) = (sender("bank-gateway")?, sender("finance")?);
    apply(&gateway, &bank::accounts())?;
    for day in bank::week(clock) {
        apply(&gateway, &day.booked)?;
        let results: Vec<Value> = gateway.post("/v1/operations", &day.refused, Resend::Safe)?;
        ensure!(results.iter().all(|it| it["status"] == "refused"), "not refused: {results:?}");
        if let Some(statement) = day.statement() {
            let name = format!("{}-{}.csv", day.channel, day.date);
            fs::write(folder.join(&name), statement)?;
            let path =
                format!("/v1/reconciliations?channel={}&apply=true&file_name={name}", day.channel);
            let file = File::open(folder.join(&name))?;
            let run: Reported = finance.upload(&path, &file, Resend::Never)?;
            ensure!(run.report.stops.is_empty(), "{run}");
        }
    }
    wait_for_sinks(admin)?;
    Ok(Market { exchange, client })
}

pub fn new_token(admin: &Client, name: &str, role: &str) -> Result<String> {
    let made: Value =
        admin.post("/v1/tokens", &json!({"name": name, "role": role}), Resend::Never)?;
    Ok(made["token"].as_str().context("the server made no token")?.into())
}

fn apply(client: &Client, operations: &[Value]) -> Result<()> {
    for batch in operations.chunks(BATCH) {
        let results: Vec<Value> = client.post("/v1/operations", batch, Resend::Safe)?;
        for result in results {
            ensure!(result["status"] == "applied", "an operation was not applied: {result}");
        }
    }
    Ok(())
}

/// Lets the first look find the databases in step. A sink that is slower than this is shown so.
fn wait_for_sinks(admin: &Client) -> Result<()> {
    let started = Instant::now();
    while started.elapsed() < SINKS_WAIT_MAX {
        let status: Value = admin.get("/v1/sinks")?;
        let mut sinks = status["sinks"].as_array().into_iter().flatten();
        if sinks.all(|sink| sink["lag"] == 0 && sink["parked"] == sink["manual"]) {
            break;
        }
        std::thread::sleep(SINKS_LOOK_EVERY);
    }
    Ok(())
}
