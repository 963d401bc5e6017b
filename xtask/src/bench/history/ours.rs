//! The same rows as `record` operations, over HTTP.

use std::fmt::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bench::{Args, IdOrder, Protocol};
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use serde_json::{Value, json};

use super::measure::{Client, Database, ask_each};
use super::set::{
    Answer, FILTER_CENTS, FILTER_KIND, PAGE_ROWS, Question, Set, YEARS_MS, account_number,
};
use crate::servers::{Api, Tallyhold};

pub const ASSET: &str = "CNY";
/// A little more than a row takes.
const ROW_JSON_BYTES: usize = 200;
const WRITE_SECONDS: u64 = 10;
/// Enough to keep both cores of a small machine busy.
const HEAVY_READERS: usize = 2;

pub struct Http(Api);

pub fn start(binary: &Path, scratch: &Path) -> Result<Tallyhold> {
    with_asset(Tallyhold::start(binary, scratch)?)
}

pub fn with_asset(server: Tallyhold) -> Result<Tallyhold> {
    server.api().apply_all([json!({"op": "define_asset", "asset": ASSET, "scale": 2})])?;
    Ok(server)
}

impl Database for Tallyhold {
    type Client = Http;

    fn connect(&self) -> Result<Http> {
        Ok(Http(self.api()))
    }

    fn restart(&mut self) -> Result<()> {
        self.stop()?;
        self.restart().map(drop)
    }

    fn disk_bytes(&mut self) -> Result<u64> {
        self.stop()?;
        let bytes = Tallyhold::disk_bytes(self)?;
        self.restart().map(|_| bytes)
    }

    fn data(&self) -> impl AsRef<Path> {
        self.data()
    }
}

impl Http {
    /// Returns when the rows are on disk.
    pub fn record(&self, set: Set, numbers: impl Iterator<Item = u64> + Clone) -> Result<()> {
        let count = numbers.clone().count();
        let mut json = String::with_capacity(count * ROW_JSON_BYTES);
        // The client shares the server's cores, and `write!` would take a quarter of their time.
        let mut digits = itoa::Buffer::new();
        for row in numbers.map(|number| set.row(number)) {
            json.push(if json.is_empty() { '[' } else { ',' });
            json += r#"{"op":"record","id":""#;
            json += digits.format(row.number);
            json += r#"","account":""#;
            json += digits.format(account_number(row.account));
            json += r#"","asset":""#;
            json += ASSET;
            json += if row.cents < 0 { r#"","amount":"-"# } else { r#"","amount":""# };
            json += digits.format(row.cents.abs() / 100);
            json += ".";
            json += &digits.format(100 + row.cents.abs() % 100)[1..];
            json += r#"","at":""#;
            let at = Timestamp::from_millisecond(row.at_ms)?;
            DateTimePrinter::new().print_timestamp(&at, &mut json)?;
            json += r#"","kind":""#;
            json += row.kind;
            json += r#"","counterparty":"shop-"#;
            json += digits.format(row.counterparty);
            json += r#"","memo":""#;
            json += row.memo;
            json += r#""}"#;
        }
        self.0.apply((json + "]").as_bytes(), count)
    }

    /// A report on an account's ten years, and the time that it took.
    pub fn history(&self, account: u32, report: &str, more: &str) -> Result<(Value, Duration)> {
        let [from, to] = [YEARS_MS.start, YEARS_MS.end].map(Timestamp::from_millisecond);
        let (account, from, to) = (account_number(account), from?, to?);
        let path = format!("/v1/accounts/{account}/history{report}?from={from}&to={to}{more}");
        let began = Instant::now();
        Ok((self.0.get(&path)?, began.elapsed()))
    }
}

impl Client for Http {
    fn insert(&mut self, set: Set, numbers: Range<u64>) -> Result<()> {
        self.record(set, numbers)
    }

    fn ask(&mut self, question: Question) -> Result<(Answer, Duration)> {
        let mut more = format!("&limit={PAGE_ROWS}");
        if question.filtered {
            let (min, max) = FILTER_CENTS.into_inner();
            write!(more, "&min={}&max={}&kind={FILTER_KIND}", min / 100, max / 100)?;
        }
        let (reply, time) = self.history(question.account, "", &more)?;
        Ok((answer(&reply).with_context(|| format!("Tallyhold answered {reply}"))?, time))
    }
}

fn answer(reply: &Value) -> Option<Answer> {
    let totals = &reply["totals"][ASSET];
    let cents = |key: &str| totals[key].as_str()?.replace('.', "").parse().ok();
    let page = reply["entries"].as_array()?.iter().map(|entry| entry["id"].as_str()?.parse().ok());
    let (cents_in, cents_out, count) = (cents("in")?, cents("out")?, totals["count"].as_i64()?);
    Some(Answer { page: page.collect::<Option<_>>()?, cents_in, cents_out, count })
}

/// The p99 of single transfers at `rate` a second: alone, then beside readers that never rest.
pub fn write_p99_ms(server: &Tallyhold, set: Set, rate: u64) -> Result<[f64; 2]> {
    let [_, _, scan] = &set.questions();
    let args = |seed, operations| Args {
        protocol: Protocol::Resp,
        operations,
        ids: IdOrder::Random,
        connections: 50,
        batch: Some(1),
        rate: Some(rate),
        seed,
        ..Args::default()
    };
    let (operations, target) = (rate * WRITE_SECONDS, &server.target);
    bench::prepare(&args(0, 2 * operations), target)?;
    let alone = bench::measure(&args(1, operations), target)?;
    let readers = (0..HEAVY_READERS).map(|_| server.connect()).collect::<Result<Vec<_>>>()?;
    let is_writing = &AtomicBool::new(true);
    let read = |mut client: Http| {
        let turns = (0..).take_while(|_: &u64| is_writing.load(Ordering::Relaxed));
        turns.map(|_| Ok(ask_each(&mut client, scan)?.len())).sum::<Result<usize>>()
    };
    let (beside, scans) = std::thread::scope(|scope| {
        let readers = Vec::from_iter(readers.into_iter().map(|it| scope.spawn(move || read(it))));
        let beside = bench::measure(&args(2, operations), target);
        is_writing.store(false, Ordering::Relaxed);
        let scans = readers.into_iter().map(|reader| reader.join().expect("a reader panicked"));
        anyhow::Ok((beside?, scans.sum::<Result<usize>>()?))
    })?;
    eprintln!("Writes alone\n{alone}\nWrites beside {scans} heavy queries\n{beside}");
    Ok([alone.latency.p99_ms, beside.latency.p99_ms])
}
