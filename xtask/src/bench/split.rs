//! `cargo xtask bench-split`: what the map costs, and how fast payments pass between two ledgers.

use std::fmt::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Setup;
use super::table::{self, Goal, Line, Unit, grouped};
use crate::servers::{Api, Tallyhold};

const ACCOUNTS: usize = 10_000;
const FUNDS: i64 = 1_000_000_000;
const LIST: usize = 5_000;
const CONNECTIONS: usize = 2;
const SINGLES: usize = 200;

#[derive(clap::Args)]
pub struct Options {
    /// How many transfers each row sends.
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(20_000..=20_000_000))]
    transfers: u32,
    #[command(flatten)]
    setup: Setup,
}

/// A server, and the accounts that it has.
struct Ledger {
    /// Dropping it stops it.
    _server: Tallyhold,
    api: Api,
    accounts: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    let binary = options.setup.binary()?;
    let (start, count) =
        (|| Tallyhold::start(&binary, &options.setup.scratch), options.transfers as usize);
    let rate = |seconds: f64| Some(count as f64 / seconds);

    let whole = Ledger::open(start()?)?;
    let alone = whole.pay("alone", &whole, count)?;
    drop(whole);

    let mut servers = [start()?, start()?];
    let mut map = String::from("partitions = 2\n");
    for (index, server) in servers.iter().enumerate() {
        let (url, token) = (&server.target.url, fastrand::u128(..));
        let fields = format!("partitions = {index}, url = {url:?}, token = '{token:032x}'");
        writeln!(map, "ledgers.l{index} = {{ {fields} }}")?;
    }
    for (index, server) in servers.iter_mut().enumerate() {
        server.configure(&format!("[split]\nledger = 'l{index}'\n{map}"))?;
    }
    let [east, west] = servers.map(Ledger::open);
    let (east, west) = (east?, west?);
    let within = east.pay("within", &east, count)?;
    east.settle()?;

    let before = west.owed()?;
    let (accepted, last_reply) = (east.pay("across", &west, count)?, Instant::now());
    west.await_owed(before + count as i64, Duration::from_millis(10))?;
    let across = accepted + last_reply.elapsed().as_secs_f64();
    east.settle()?;

    let mut times = Vec::new();
    for id in 0..SINGLES {
        // Apart, so that none finds the courier still awake from the one before.
        std::thread::sleep(Duration::from_millis(10));
        let (body, started) = (east.list("single", &west, id..id + 1), Instant::now());
        east.send(&body)?;
        west.await_owed(before + (count + id + 1) as i64, Duration::ZERO)?;
        times.push(started.elapsed().as_secs_f64() * 1e3);
    }
    times.sort_by(f64::total_cmp);

    let beside_alone = |work: &str, seconds| {
        let work = format!("{} {work}", grouped(count as u64));
        Line::new(work, Unit::PerSecond, Goal::None, rate(seconds))
            .against("not split", rate(alone))
    };
    let single = |name, share| {
        let work = format!("one payment, from sending until it has arrived, {name}");
        Line::new(work, Unit::Milliseconds, Goal::None, Some(times[SINGLES * share / 100]))
    };
    println!("{}", table::HEADER);
    for line in [
        beside_alone("transfers within one ledger of two", within),
        beside_alone("payments to the other ledger, until accepted", accepted),
        beside_alone("payments to the other ledger, until all have arrived", across),
        single("p50", 50),
        single("p99", 99),
    ] {
        println!("{line}");
    }
    Ok(())
}

impl Ledger {
    /// Offers it accounts, and keeps the first that it takes as its own.
    fn open(server: Tallyhold) -> Result<Self> {
        let mut ledger = Self { api: server.api(), _server: server, accounts: Vec::new() };
        ledger.send(r#"[{"op":"define_asset","asset":"PTS","scale":0}]"#)?;
        let mut names = (0..).map(|number| format!("user-{number:08}"));
        while ledger.accounts.len() < ACCOUNTS {
            let names: Vec<_> = names.by_ref().take(ACCOUNTS - ledger.accounts.len()).collect();
            let open = names.iter().map(|name| json!({"op": "open_account", "account": name}));
            let results: Vec<Value> =
                serde_json::from_str(&ledger.post(&Value::from_iter(open).to_string())?)?;
            let taken = names.into_iter().zip(results).filter(|(_, it)| it["status"] == "applied");
            ledger.accounts.extend(taken.map(|(name, _)| name));
        }
        let fund = |name| json!({"op": "deposit", "id": name, "account": name, "asset": "PTS", "amount": FUNDS});
        ledger.send(&Value::from_iter(ledger.accounts.iter().map(fund)).to_string())?;
        Ok(ledger)
    }

    fn post(&self, operations: &str) -> Result<String> {
        Ok(String::from_utf8(self.api.call("POST", "/v1/operations", operations.as_bytes())?)?)
    }

    /// Sends operations that must all be applied, and be new.
    fn send(&self, operations: &str) -> Result<()> {
        let results = self.post(operations)?;
        ensure!(!results.contains("\"code\"") && !results.contains("duplicate"), "{results:.500}");
        Ok(())
    }

    /// Transfers of 1 from random accounts here to random accounts of `payees`.
    fn list(&self, row: &str, payees: &Self, ids: std::ops::Range<usize>) -> String {
        let transfers = ids.map(|id| {
            let [from, to] = [self, payees].map(|it| &it.accounts[fastrand::usize(..ACCOUNTS)]);
            let rest = format_args!(r#""from":"{from}","to":"{to}","asset":"PTS","amount":"1""#);
            format!(r#"{{"op":"transfer","id":"{row}-{id:09}",{rest}}}"#)
        });
        format!("[{}]", transfers.collect::<Vec<_>>().join(","))
    }

    /// Returns the seconds until the last reply. The requests are written beforehand.
    fn pay(&self, row: &str, payees: &Self, count: usize) -> Result<f64> {
        let list = |first| self.list(row, payees, first..count.min(first + LIST));
        let lists: Vec<_> = (0..count).step_by(LIST).map(list).collect();
        let started = Instant::now();
        std::thread::scope(|scope| {
            let shares = lists.chunks(lists.len().div_ceil(CONNECTIONS));
            let send = |share: &[String]| share.iter().try_for_each(|list| self.send(list));
            let senders: Vec<_> = shares.map(|share| scope.spawn(move || send(share))).collect();
            senders.into_iter().try_for_each(|sender| sender.join().expect("a sender ends"))
        })?;
        Ok(started.elapsed().as_secs_f64())
    }

    /// How much has arrived here from the first ledger.
    fn owed(&self) -> Result<i64> {
        let channel = self.api.get("/v1/accounts/ledger%3Al0")?;
        Ok(-channel["balances"]["PTS"]["total"].as_str().unwrap_or("0").parse::<i64>()?)
    }

    fn await_owed(&self, amount: i64, pause: Duration) -> Result<()> {
        wait(pause, || Ok(self.owed()? == amount)).context("the payments did not arrive")
    }

    fn settle(&self) -> Result<()> {
        let is_settled = || Ok(self.api.get("/v1/split/audit")?["settled"] == true);
        wait(Duration::from_millis(50), is_settled).context("the ledgers do not net to zero")
    }
}

fn wait(pause: Duration, is_done: impl Fn() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !is_done()? {
        ensure!(started.elapsed() < Duration::from_secs(300), "five minutes have passed");
        std::thread::sleep(pause);
    }
    Ok(())
}
