//! `cargo xtask bench-history`: ten years of rows in Tallyhold and in MongoDB, one after the other.
//!
//! Every answer that is timed is also compared with one worked out from the rows' generator.

pub mod console;
mod import;
mod measure;
mod mongodb;
mod ours;
mod set;
pub mod sharded;

use std::sync::atomic::Ordering;

use anyhow::{Result, ensure};
use clap::value_parser;

use super::table::{Goal, HEADER, Line, Unit, grouped};
use super::{Setup, catch_interrupts, existing};
use crate::servers::MongoDb;
use measure::{Figures, measure};
use set::Set;

const PEER: &str = "MongoDB";
/// The lines of [`Set::questions`], with how many times faster than the peer each should be.
const QUESTIONS: [(&str, f64); 3] = [
    ("page of 20 and ten-year totals, ordinary account", 10.0),
    ("page of 20 and ten-year totals, heavy account", 1000.0),
    ("with an amount range and a kind, heavy account", 100.0),
];

#[derive(clap::Args)]
pub struct Options {
    /// How many rows. One account has a tenth of them.
    #[arg(long, value_name = "COUNT", default_value_t = 5_000_000, value_parser = value_parser!(u64).range(10_000..=10_000_000_000))]
    rows: u64,
    /// How many accounts.
    #[arg(long, value_name = "COUNT", default_value_t = 10_000, value_parser = value_parser!(u32).range(2..))]
    accounts: u32,
    /// Time Tallyhold again with this many rows.
    #[arg(long, value_name = "COUNT", num_args = 0..=1, default_missing_value = "50000000", value_parser = value_parser!(u64).range(10_000..=10_000_000_000))]
    more_rows: Option<u64>,
    /// Time Tallyhold again with this many accounts.
    #[arg(long, value_name = "COUNT", num_args = 0..=1, default_missing_value = "1000000", value_parser = value_parser!(u32).range(2..))]
    more_accounts: Option<u32>,
    /// Also time each query after a restart, with the data dropped from the page cache.
    #[arg(long)]
    cold: bool,
    /// Also time this many transfers a second, alone and beside heavy queries.
    #[arg(long, value_name = "RATE", num_args = 0..=1, default_missing_value = "10000", value_parser = value_parser!(u64).range(1..=1_000_000))]
    writes: Option<u64>,
    /// Also time `tallyhold import` of this many rows as CSV, JSON Lines and xlsx.
    #[arg(long, value_name = "COUNT", num_args = 0..=1, default_missing_value = "1000000", value_parser = value_parser!(u64).range(10_000..=1_000_000))]
    import: Option<u64>,
    /// Leave MongoDB out.
    #[arg(long)]
    no_peer: bool,
    #[command(flatten)]
    setup: Setup,
}

/// Prints the table, each line as soon as it is known. A wrong answer is an error.
pub fn run(options: &Options) -> Result<()> {
    let scratch = existing(&options.setup.scratch)?;
    let binary = options.setup.binary()?;
    let interrupted = catch_interrupts()?;
    let begin = |database: &str, Set { rows, accounts }| {
        ensure!(!interrupted.load(Ordering::Relaxed), "interrupted");
        eprintln!("== {database}: {} rows, {} accounts", grouped(rows), grouped(accounts.into()));
        Ok(())
    };
    let print = |lines: Vec<Line>| lines.iter().for_each(|line| println!("{line}"));

    let set = Set { rows: options.rows, accounts: options.accounts };
    begin("Tallyhold", set)?;
    let mut server = ours::start(&binary, &scratch)?;
    let base = measure(&mut server, set, options.cold)?;
    let writes = options.writes.map(|rate| ours::write_p99_ms(&server, set, rate)).transpose()?;
    drop(server);
    let mut peer = None;
    if !options.no_peer && MongoDb::find().is_some() {
        begin(PEER, set)?;
        peer = Some(measure(&mut mongodb::start(&scratch)?, set, options.cold)?);
    }
    println!("{HEADER}");
    print(against_peer(&base, peer.as_ref()));
    if let Some([alone, beside]) = writes {
        let (work, goal) = ("write p99 beside heavy queries", Goal::RatioAtMost(2.0));
        print(vec![
            Line::new(work, Unit::Milliseconds, goal, Some(beside)).against("alone", Some(alone)),
        ]);
    }

    if let Some(rows) = options.import {
        begin("tallyhold import", Set { rows, ..set })?;
        print(import::lines(&binary, &scratch, Set { rows, ..set })?);
    }

    let more_rows =
        options.more_rows.map(|rows| (Set { rows, ..set }, format!("{} rows", grouped(rows))));
    let more_accounts = options.more_accounts.map(|accounts| {
        (Set { accounts, ..set }, format!("{} accounts", grouped(accounts.into())))
    });
    for (larger, name) in more_rows.into_iter().chain(more_accounts) {
        begin("Tallyhold", larger)?;
        let figures = measure(&mut ours::start(&binary, &scratch)?, larger, options.cold)?;
        print(against_base(&name, &figures, &base));
    }
    Ok(())
}

/// What each line of the table is, in its order, with the goal beside the peer.
fn lines(figures: &Figures) -> Vec<Line> {
    let time = |work: String, goal, ms| Line::new(work, Unit::Milliseconds, goal, Some(ms));
    let warm = QUESTIONS.iter().zip(figures.warm_ms);
    let cold = QUESTIONS.iter().zip(figures.cold_ms.into_iter().flatten());
    warm.map(|(&(work, times), ms)| time(work.into(), Goal::TimesLess(times), ms))
        .chain([
            Line::new(
                "load",
                Unit::PerSecond,
                Goal::RatioAtLeast(10.0),
                Some(figures.rows_per_second),
            ),
            Line::new(
                "disk, a row",
                Unit::Bytes,
                Goal::TimesLess(2.0),
                Some(figures.bytes_per_row),
            ),
        ])
        .chain(cold.map(|((work, _), ms)| time(format!("cold: {work}"), Goal::None, ms)))
        .collect()
}

fn against_peer(ours: &Figures, peer: Option<&Figures>) -> Vec<Line> {
    let mut theirs = peer.into_iter().flat_map(lines).map(|line| line.ours);
    lines(ours).into_iter().map(|line| line.against(PEER, theirs.next().flatten())).collect()
}

/// Only the two unfiltered queries should keep their time: a filter has to look at every row.
fn against_base(name: &str, larger: &Figures, base: &Figures) -> Vec<Line> {
    let goals = [Goal::RatioAtMost(2.0); 2].into_iter().chain(std::iter::repeat(Goal::None));
    let compare = |((line, base), goal): ((Line, Line), Goal)| {
        Line { work: format!("{name}: {}", line.work), goal, ..line }
            .against("first set", base.ours)
    };
    lines(larger).into_iter().zip(lines(base)).zip(goals).map(compare).collect()
}
