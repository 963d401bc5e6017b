//! `cargo xtask bench-history-mongodb`: a history server on a sharded cluster, beside the plain
//! aggregation that would give the same totals from the same collection.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bson::{Bson, DateTime, Document, RawDocumentBuf, doc};
use clap::value_parser;
use serde_json::Value;

use super::super::table::{Goal, HEADER, Line, Unit, grouped};
use super::super::{build, catch_interrupts, existing};
use super::measure::{BATCH_ROWS, Database, ask_each, median_ms};
use super::ours::{self, ASSET, Http};
use super::set::{Answer, HEAVY, Set, YEARS_MS, account_number};
use crate::servers::{MongoClient, Mongos, Tallyhold};

const PEER: &str = "plain aggregation";
/// Each round has one plain aggregation and this many calls, so that both meet the same machine.
const ROUNDS: usize = 5;
const CALLS_A_ROUND: usize = 9;

#[derive(clap::Args)]
pub struct Options {
    /// The rows of `bench-history`'s set. The heavy account's tenth of them is loaded.
    #[arg(long, value_name = "COUNT", default_value_t = 5_000_000, value_parser = value_parser!(u64).range(10_000..=10_000_000_000))]
    rows: u64,
    /// How many rows of its 10,000 other accounts are loaded too.
    #[arg(long, value_name = "COUNT", default_value_t = 50_000, value_parser = value_parser!(u64).range(1..))]
    other_rows: u64,
    /// Time this `tallyhold` binary instead of building one.
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// Where the servers keep their data. It must be on a real disk.
    #[arg(long, value_name = "DIR", default_value = "/var/tmp")]
    scratch: PathBuf,
}

/// Cents in, cents out and the number of rows, by the key of their group.
type Sums = BTreeMap<String, [i64; 3]>;

/// Prints the table, each line as soon as it is known. A wrong answer is an error.
pub fn run(options: &Options) -> Result<()> {
    let scratch = existing(&options.scratch)?;
    let binary = options.binary.as_deref().map_or_else(build, existing)?;
    let interrupted = catch_interrupts()?;
    let cluster = Mongos::start(&scratch, 1)?;
    let server = ours::with_asset(Tallyhold::start_history(&binary, &scratch, &cluster.url())?)?;
    let (mut client, mut peer) = (server.connect()?, MongoClient::connect(cluster.address())?);
    let set = Set { rows: options.rows, accounts: 10_000 };

    println!("{HEADER}");
    let is_heavy = |number: &u64| set.row(*number).account == HEAVY.account;
    let others = (0..set.rows).filter(|it| !is_heavy(it)).take(options.other_rows.try_into()?);
    let heavy = (0..set.rows).filter(is_heavy);
    for (whose, numbers) in
        [("10,000 accounts", Vec::from_iter(others)), ("one account", Vec::from_iter(heavy))]
    {
        let began = Instant::now();
        for some in numbers.chunks(BATCH_ROWS.try_into()?) {
            ensure!(!interrupted.load(std::sync::atomic::Ordering::Relaxed), "interrupted");
            client.record(set, some.iter().copied())?;
        }
        let rate = numbers.len() as f64 / began.elapsed().as_secs_f64();
        let work = format!("load, {} rows of {whose}", grouped(numbers.len() as u64));
        println!("{}", Line::new(work, Unit::PerSecond, Goal::None, Some(rate)));
    }

    let [_, heavy, filtered] = set.questions();
    let Answer { cents_in, cents_out, count, .. } = heavy[0].1;
    for (work, goal, zone) in [
        ("ten-year totals", Goal::TimesLess(20.0), None),
        ("the same by month, in UTC", Goal::TimesLess(20.0), Some("UTC")),
        ("the same by month, in Shanghai", Goal::TimesLess(20.0), Some("Asia/Shanghai")),
    ] {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let (right, time) = aggregate(&mut peer, zone)?;
            let all =
                right.values().fold([0; 3], |all, sums| [0, 1, 2].map(|it| all[it] + sums[it]));
            ensure!(all == [cents_in, cents_out, count], "the aggregation gave {all:?}");
            theirs.push(time);
            for _ in 0..CALLS_A_ROUND {
                let (sums, time) = totals(&client, zone)?;
                ensure!(sums == right, "{work}: Tallyhold answered {sums:?}, not {right:?}");
                ours.push(time);
            }
        }
        let line = Line::new(work, Unit::Milliseconds, goal, Some(median_ms(ours)));
        println!("{}", line.against(PEER, Some(median_ms(theirs))));
    }
    for (work, question) in
        [("page of 20 and ten-year totals", heavy), ("with an amount range and a kind", filtered)]
    {
        let times =
            (0..ROUNDS).map(|_| ask_each(&mut client, &question)).collect::<Result<Vec<_>>>()?;
        println!(
            "{}",
            Line::new(work, Unit::Milliseconds, Goal::None, Some(median_ms(times.concat())))
        );
    }

    call(&mut peer, "admin", doc! {"fsync": 1})?;
    let stats = call(&mut peer, "test", doc! {"dbStats": 1})?;
    let bytes = super::mongodb::number(&stats, "totalSize")? as f64;
    let rows = super::mongodb::number(
        &call(&mut peer, "test", doc! {"count": "tallyhold_history"})?,
        "n",
    )?;
    println!("{}", Line::new("disk, a row", Unit::Bytes, Goal::None, Some(bytes / rows as f64)));
    Ok(())
}

fn call(client: &mut MongoClient, database: &str, mut command: Document) -> Result<Document> {
    command.insert("$db", database);
    client.call(&RawDocumentBuf::try_from(&command)?)
}

/// The heavy account's totals from its rows: by month in `zone`, or all together.
fn aggregate(client: &mut MongoClient, zone: Option<&str>) -> Result<(Sums, Duration)> {
    let [from, to] = [YEARS_MS.start, YEARS_MS.end].map(DateTime::from_millis);
    let rows = doc! {"account": account_number(HEAVY.account).to_string(), "at": {"$gte": from, "$lt": to}};
    let month = |zone| doc! {"$dateToString": {"date": "$at", "format": "%Y-%m", "timezone": zone}};
    let group = doc! {
        "_id": zone.map_or(Bson::from(""), |zone| month(zone).into()),
        "in": {"$sum": {"$max": ["$amount", 0]}},
        "out": {"$sum": {"$min": ["$amount", 0]}},
        "count": {"$sum": 1},
    };
    let cents = |field: &str, factor| doc! {"$toLong": {"$multiply": [field, factor]}};
    let in_cents = doc! {"in": cents("$in", 100), "out": cents("$out", -100)};
    let pipeline =
        [doc! {"$match": rows}, doc! {"$group": group}, doc! {"$set": in_cents}].to_vec();
    let began = Instant::now();
    let reply = call(
        client,
        "test",
        doc! {"aggregate": "tallyhold_history", "pipeline": pipeline, "cursor": {"batchSize": 1_000}},
    )?;
    let time = began.elapsed();
    let sums = super::mongodb::documents(&reply)?.map(|group| {
        let number = |key| super::mongodb::number(group, key);
        Ok((group.get_str("_id")?.into(), [number("in")?, number("out")?, number("count")?]))
    });
    Ok((sums.collect::<Result<_>>()?, time))
}

fn totals(client: &Http, zone: Option<&str>) -> Result<(Sums, Duration)> {
    let by = zone.map(|zone| format!("&by=month&tz={zone}")).unwrap_or_default();
    let (reply, time) = client.history(HEAVY.account, "/totals", &by)?;
    let sums = |group: &Value| {
        let totals = &group["totals"][ASSET];
        let cents = |key: &str| totals[key].as_str()?.replace('.', "").parse().ok();
        let key = group["key"].as_str().unwrap_or_default().to_owned();
        Some((key, [cents("in")?, cents("out")?, totals["count"].as_i64()?]))
    };
    let groups = reply["groups"].as_array().filter(|_| zone.is_some());
    let groups = groups.map_or(std::slice::from_ref(&reply), Vec::as_slice);
    let all = groups.iter().map(sums).collect::<Option<_>>();
    Ok((all.with_context(|| format!("Tallyhold answered {reply}"))?, time))
}
