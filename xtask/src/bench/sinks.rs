//! `cargo xtask bench-sinks`: how fast a sink writes to PostgreSQL, and what a dead one costs.

use std::net::{Ipv4Addr, TcpListener};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bench::Args;

use super::setup::{Rows, Stage};
use super::table::{self, Goal, Line, Unit, grouped};
use crate::servers::{Postgres, Tallyhold, new_folder, output};

const RATE: u64 = 5_000;
const MIRROR_TABLES: [&str; 4] = ["operations", "postings", "balances", "accounts"];
const STATEMENTS: [&str; 2] = [
    "insert into payment (txn_no, person_id, amount) values (:id, :account, :amount)",
    "update person set balance = balance + :amount where person_id = :account",
];

#[derive(clap::Args)]
pub struct Options {
    /// Do only this share of the work that the targets are set for.
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..=1000))]
    percent: u64,
    #[command(flatten)]
    rows: Rows<Row>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Row {
    Latency,
    CatchUp,
    Rules,
    Dead,
}

struct Session<'a> {
    options: &'a Options,
    stage: &'a Stage<'a>,
}

pub fn run(options: &Options) -> Result<()> {
    options.rows.print(|stage, row| {
        let session = Session { options, stage };
        Ok(match row {
            Row::Latency => vec![session.latency()?],
            Row::CatchUp => vec![session.catch_up()?],
            Row::Rules => vec![session.rules()?],
            Row::Dead => session.dead()?,
        })
    })
}

/// Waits, inside the database, until the cursor reaches `sequence`, and notes in the table `seen`
/// when another session could first see each position.
fn watch(postgres: &Postgres, sequence: u64) -> Result<()> {
    postgres.query(&format!(
        "set statement_timeout = '20min';
         create unlogged table if not exists seen (after bigint, upto bigint, at timestamptz);
         do $$ declare before bigint := 0; now bigint; begin
           -- to_regclass would keep its first answer for the whole transaction.
           while not exists (select from pg_tables where tablename = 'tallyhold_cursor') loop
             perform pg_sleep(0.005);
           end loop;
           while before < {sequence} loop
             perform pg_sleep(0.005);
             select sequence into now from tallyhold_cursor;
             if now > before then
               insert into seen values (before, now, clock_timestamp());
               before := now;
             end if;
           end loop;
         end $$"
    ))?;
    Ok(())
}

/// The last sequence after [`bench::prepare`]: an asset, and each account's opening and deposit.
fn prepared(args: &Args) -> u64 {
    1 + 2 * u64::from(args.accounts)
}

fn mirror(url: &str) -> String {
    format!("[sinks.books]\nurl = {url:?}\n")
}

fn expect_count(postgres: &Postgres, rows: &str, expected: u64) -> Result<()> {
    let found = postgres.query(&format!("select count(*) from {rows}"))?;
    ensure!(found == expected.to_string(), "{rows} has {found} rows, not {expected}");
    Ok(())
}

impl Session<'_> {
    fn share(&self, full: u64) -> u64 {
        full * self.options.percent / 100
    }

    fn transfers(&self, full: u64) -> Args {
        Args {
            operations: self.share(full),
            accounts: self.share(10_000) as u32,
            ..Args::default()
        }
    }

    fn servers(&self) -> Result<(Tallyhold, Postgres)> {
        let settings = [("shared_buffers", "512MB"), ("max_wal_size", "8GB")];
        let postgres = Postgres::start(self.stage.scratch, &settings)?;
        Ok((self.stage.server()?, postgres))
    }

    fn latency(&self) -> Result<Line> {
        let (mut server, postgres) = self.servers()?;
        let args = Args { rate: Some(RATE), batch: Some(10), ..self.transfers(20 * RATE) };
        server.configure(&mirror(&postgres.url()))?;
        bench::prepare(&args, &server.target)?;
        watch(&postgres, prepared(&args))?;
        let report = std::thread::scope(|scope| {
            let load = scope.spawn(|| bench::measure(&args, &server.target));
            watch(&postgres, prepared(&args) + args.operations)?;
            anyhow::Ok(load.join().expect("the load ends")?)
        })?;
        let p99 = postgres.query(
            "select percentile_disc(0.99) within group (order by 1000 * extract(epoch from
             seen.at - booked_at)) from seen join tallyhold_operations
             on sequence > after and sequence <= upto where op = 'transfer'",
        )?;
        let rate = grouped(report.operations_per_second.round() as u64);
        let work = format!("from booking to a mirror at {rate}/s, p99");
        Ok(Line::new(work, Unit::Milliseconds, Goal::AtMost(1_000.0), Some(p99.parse()?)))
    }

    /// Gives a sink to a ledger that has `last` events, and times it until it has written them.
    fn seconds_to_write(
        server: &mut Tallyhold,
        postgres: &Postgres,
        sink: &str,
        last: u64,
    ) -> Result<f64> {
        postgres.query("checkpoint")?;
        server.configure(sink)?;
        let started = Instant::now();
        watch(postgres, last).with_context(|| server.process.log())?;
        let seconds = started.elapsed().as_secs_f64();
        server.stop()?;
        expect_count(postgres, "tallyhold_parked", 0)?;
        Ok(seconds)
    }

    fn catch_up(&self) -> Result<Line> {
        let (mut server, postgres) = self.servers()?;
        let args = self.transfers(500_000);
        bench::run(&args, &server.target)?;
        let events = prepared(&args) + args.operations;
        let ours =
            Self::seconds_to_write(&mut server, &postgres, &mirror(&postgres.url()), events)?;
        expect_count(&postgres, "tallyhold_operations", events)?;

        let folder = new_folder(self.stage.scratch, "copy")?;
        let psql = |command: fn(&str) -> String| {
            let mut psql = postgres.client("psql");
            psql.current_dir(folder.path()).args(["-Xq1", "--set=ON_ERROR_STOP=1"]);
            output(psql.args(MIRROR_TABLES.map(|table| format!("--command={}", command(table)))))
        };
        psql(|table| format!("\\copy tallyhold_{table} to '{table}' binary"))?;
        psql(|table| format!("create table {table} (like tallyhold_{table} including all)"))?;
        postgres.query("checkpoint")?;
        let started = Instant::now();
        psql(|table| format!("\\copy {table} from '{table}' binary"))?;
        let bare = started.elapsed().as_secs_f64();
        expect_count(&postgres, "operations", events)?;
        let work = format!("a mirror catches up on {} operations", grouped(events));
        let line =
            Line::new(work, Unit::PerSecond, Goal::RatioAtLeast(0.5), Some(events as f64 / ours));
        Ok(line.against("bare COPY", Some(events as f64 / bare)))
    }

    fn rules(&self) -> Result<Line> {
        let (mut server, postgres) = self.servers()?;
        let people = self.share(100_000);
        let args = Args { accounts: people as u32, ..Args::default() };
        let reset = format!(
            "drop table if exists person, payment;
             create table person (person_id text primary key, balance numeric(32, 2) not null);
             create table payment (txn_no text primary key, person_id text, amount numeric(32, 2));
             insert into person select 'user-' || lpad(n::text, 8, '0'), 0
             from generate_series(0, {people} - 1) n; analyze person"
        );
        postgres.query(&reset)?;
        bench::prepare(&args, &server.target)?;
        let sink = format!(
            "{}[[sinks.books.rules]]\non = 'deposit'\nsql = {STATEMENTS:?}",
            mirror(&postgres.url())
        );
        let ours = Self::seconds_to_write(&mut server, &postgres, &sink, prepared(&args))?;
        expect_count(
            &postgres,
            "payment join person using (person_id) where balance = amount",
            people,
        )?;

        postgres.query(&reset)?;
        postgres.query("checkpoint")?;
        let folder = new_folder(self.stage.scratch, "pgbench")?;
        let body = STATEMENTS.join(";\n").replace(":account", "'user-' || lpad(:id, 8, '0')");
        let script = folder.path().join("payment.sql");
        std::fs::write(&script, format!("begin;\n{body};\ncommit;\n\\set id :id + 1\n"))?;
        let (count, mut pgbench) = (people / 5, postgres.client("pgbench"));
        pgbench.args(["-n", "-Mprepared", "-Did=0", "-Damount=25", &format!("-t{count}"), "-f"]);
        let printed = output(pgbench.arg(script))?;
        let tps = printed.lines().find_map(|it| it.strip_prefix("tps = ")?.split(' ').next());
        let tps = tps.context("pgbench printed no rate")?.parse()?;
        expect_count(&postgres, "person where balance = 25", count)?;
        let work = format!("rules write {} payments", grouped(people));
        let line =
            Line::new(work, Unit::PerSecond, Goal::RatioAtLeast(5.0), Some(people as f64 / ours));
        Ok(line.against("one transaction each", Some(tps)))
    }

    fn dead(&self) -> Result<Vec<Line>> {
        // A database that hangs up on everyone.
        let dead = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let sink = mirror(&format!("postgres://app@{}/books", dead.local_addr()?));
        std::thread::spawn(move || dead.incoming().for_each(drop));
        let args = self.transfers(5_000_000);
        let (mut rates, mut peaks) = ([vec![], vec![]], [vec![], vec![]]);
        // In turns, so that a slow minute falls on both sides.
        for side in [0, 1, 1, 0, 0, 1, 1, 0, 0, 1] {
            let mut server = self.stage.server()?;
            server.configure([&sink, ""][side])?;
            rates[side].push(bench::run(&args, &server.target)?.operations_per_second);
            peaks[side].push(server.process.memory_bytes("VmHWM")? as f64 / f64::from(1 << 20));
        }
        let line = |work, unit, goal, sides: [Vec<f64>; 2]| {
            let [with, without] = sides.map(table::median);
            Line::new(work, unit, goal, with).against("no sink", without)
        };
        Ok(vec![
            line("transfers with a dead sink", Unit::PerSecond, Goal::RatioAtLeast(0.95), rates),
            line("peak memory with a dead sink", Unit::Mebibytes, Goal::RatioAtMost(1.1), peaks),
        ])
    }
}
