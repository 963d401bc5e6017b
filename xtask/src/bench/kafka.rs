//! `cargo xtask bench-kafka`: sources and the sink, beside bare librdkafka clients on the same broker.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bench::Args;
use serde_json::{Value, json};

use super::setup::{Rows, Stage};
use super::table::{self, Goal, Line, Unit, grouped};
use crate::servers::{Broker, Tallyhold};

const TRADERS: u64 = 10_000;
const PATIENCE: Duration = Duration::from_secs(120);
const GOAL: Goal = Goal::RatioAtLeast(0.5);

const FILL_RULE: &str = r#"
[[sources.in.rules]]
[sources.in.rules.operation]
op = "atomic"
id = "trade-{trade}"
steps = [
  { op = "settle", hold = "{buy_order}", to = "{seller}", amount = "{round(price * quantity, 2, 'half_even')}" },
  { op = "settle", hold = "{buy_order}", to = "fees", amount = "{buy_fee}" },
  { op = "settle", hold = "{sell_order}", to = "{buyer}", amount = "{quantity}" },
  { op = "transfer", from = "{seller}", to = "fees", asset = "USD", amount = "{sell_fee}" },
]"#;

#[derive(clap::Args)]
pub struct Options {
    /// Give the median of this many runs of each side.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    #[command(flatten)]
    rows: Rows<Row>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Row {
    Settles,
    Fills,
    Publish,
    Down,
}

struct Session<'a> {
    options: &'a Options,
    stage: &'a Stage<'a>,
}

pub fn run(options: &Options) -> Result<()> {
    options.rows.print(|stage, row| {
        let session = Session { options, stage };
        Ok(match row {
            Row::Settles => vec![session.consume("settles", 1_000_000, "", settle, 1)?],
            Row::Fills => {
                vec![session.consume("fills of four steps", 500_000, FILL_RULE, fill, 2)?]
            }
            Row::Publish => vec![session.publish()?],
            Row::Down => session.down()?,
        })
    })
}

fn settle(number: u64, [buyer, _]: [u64; 2]) -> String {
    format!(
        r#"{{"op":"settle","id":"fill-{number}","hold":"buy-{buyer}","to":"fees","amount":"0.01"}}"#
    )
}

fn fill(number: u64, [buyer, seller]: [u64; 2]) -> String {
    let fill = json!({
        "trade": number, "price": "9.9557", "quantity": 20, "buy_fee": "0.01", "sell_fee": "0.01",
        "buy_order": format!("buy-{buyer}"), "buyer": format!("trader-{buyer}"),
        "sell_order": format!("sell-{seller}"), "seller": format!("trader-{seller}"),
    });
    fill.to_string()
}

/// How fast the figure at `pointer` in the reply from `path` rises to `end`, from the first look.
fn rate(server: &Tallyhold, path: &str, pointer: &str, end: u64) -> Result<f64> {
    let api = server.api();
    let look = || anyhow::Ok(api.get(path)?.pointer(pointer).and_then(Value::as_u64).unwrap_or(0));
    let (first, started) = (look()?, Instant::now());
    while look()? < end {
        ensure!(started.elapsed() < PATIENCE, "it is stuck: {}", api.get(path)?);
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok((end - first) as f64 / started.elapsed().as_secs_f64())
}

/// Gives each trader an open buy and an open sell, too large for a run to fill.
fn open_orders(server: &Tallyhold) -> Result<()> {
    let mut operations = vec![
        json!({"op": "define_asset", "asset": "USD", "scale": 2}),
        json!({"op": "define_asset", "asset": "ACME", "scale": 0}),
        json!({"op": "open_account", "account": "fees"}),
    ];
    for trader in 0..TRADERS {
        let account = format!("trader-{trader}");
        operations.push(json!({"op": "open_account", "account": account}));
        for (side, asset) in [("buy", "USD"), ("sell", "ACME")] {
            for (op, id) in
                [("deposit", format!("{asset}-{trader}")), ("freeze", format!("{side}-{trader}"))]
            {
                operations.push(json!({"op": op, "id": id, "account": account, "asset": asset, "amount": 1_000_000}));
            }
        }
    }
    server.api().apply_all(operations)
}

impl Session<'_> {
    /// The median of each of a run's figures.
    fn medians<const COUNT: usize>(
        &self,
        run: impl Fn() -> Result<[f64; COUNT]>,
    ) -> Result<[Option<f64>; COUNT]> {
        let runs: Vec<_> = (0..self.options.runs).map(|_| run()).collect::<Result<_>>()?;
        Ok(std::array::from_fn(|index| table::median(runs.iter().map(|run| run[index]).collect())))
    }

    /// Each message pays `cents` to the account `fees`, which shows that all were booked.
    fn consume(
        &self,
        what: &str,
        count: u64,
        rules: &str,
        write: fn(u64, [u64; 2]) -> String,
        cents: u64,
    ) -> Result<Line> {
        let (broker, mut random) = (Broker::start()?, fastrand::Rng::with_seed(1));
        let message = |number: u64| {
            let traders = [random.u64(..TRADERS), random.u64(..TRADERS)];
            (traders[0].to_string().into(), write(number, traders).into())
        };
        broker.produce((0..count).map(message).collect::<Vec<_>>().iter())?;
        let [ours, bare] = self.medians(|| {
            let mut server = self.stage.server()?;
            open_orders(&server)?;
            server.configure(&(broker.source() + rules))?;
            let ours = rate(&server, "/v1/sources", "/sources/0/messages", count)?;
            let fees = server.api().get("/v1/accounts/fees")?["balances"]["USD"]["total"].take();
            ensure!(fees == format!("{}.00", count * cents / 100), "the fees come to {fees}");
            drop(server);
            Ok([ours, broker.consume(count, |_, _| {})?])
        })?;
        let work = format!("consume and book {} {what}", grouped(count));
        Ok(Line::new(work, Unit::PerSecond, GOAL, ours).against("bare consumer", bare))
    }

    fn publish(&self) -> Result<Line> {
        let args = Args { operations: 1_000_000, accounts: TRADERS as u32, ..Args::default() };
        let [ours, bare] = self.medians(|| {
            let (broker, mut server) = (Broker::start()?, self.stage.server()?);
            bench::run(&args, &server.target)?;
            server.configure(&broker.sink())?;
            let events = 1 + 2 * TRADERS + args.operations;
            let events_per_second = rate(&server, "/v1/sinks", "/sinks/0/sequence", events)?;
            drop(server);
            let (count, mut sample) = (broker.count()?, Vec::new());
            ensure!(count == 2 * (TRADERS + args.operations), "{count} changes were published");
            broker.consume(100_000, |key, value| sample.push((key.to_vec(), value.to_vec())))?;
            // The sample is of whole batches, so each account's messages lie close together.
            fastrand::Rng::with_seed(1).shuffle(&mut sample);
            drop(broker);
            let bare = Broker::start()?
                .produce((0..count as usize).map(|index| &sample[index % sample.len()]))?;
            Ok([events_per_second * count as f64 / events as f64, bare])
        })?;
        let work = format!("publish the changes of {} transfers", grouped(args.operations));
        Ok(Line::new(work, Unit::PerSecond, GOAL, ours).against("bare producer", bare))
    }

    fn down(&self) -> Result<Vec<Line>> {
        let args = Args { operations: 3_000_000, accounts: TRADERS as u32, ..Args::default() };
        let [rate, peak, rate_alone, peak_alone] = self.medians(|| {
            let measure = |server: &Tallyhold| {
                let rate = bench::measure(&args, &server.target)?.operations_per_second;
                anyhow::Ok((
                    rate,
                    server.process.memory_bytes("VmHWM")? as f64 / f64::from(1 << 20),
                ))
            };
            let (input, output, mut server) =
                (Broker::start()?, Broker::start()?, self.stage.server()?);
            server.configure(&(input.source() + &output.sink()))?;
            bench::prepare(&args, &server.target)?;
            rate(&server, "/v1/sinks", "/sinks/0/sequence", 1 + 2 * TRADERS)?;
            [&input, &output].iter().try_for_each(|broker| broker.0.broker_down(1))?;
            let with = measure(&server)?;
            output.0.broker_up(1)?;
            // Offsets and bookmarks take sequences too.
            let last = server.api().get("/v1/balances?limit=1")?["sequence"].as_u64();
            rate(&server, "/v1/sinks", "/sinks/0/sequence", last.context("no sequence")?)?;
            ensure!(output.count()? >= 2 * (TRADERS + args.operations), "changes are missing");
            server = self.stage.server()?;
            bench::prepare(&args, &server.target)?;
            let without = measure(&server)?;
            Ok([with.0, with.1, without.0, without.1])
        })?;
        let line = |work, unit, with, without| {
            Line::new(work, unit, Goal::None, with).against("no Kafka", without)
        };
        Ok(vec![
            line("transfers with the brokers down", Unit::PerSecond, rate, rate_alone),
            line("peak memory with the brokers down", Unit::Mebibytes, peak, peak_alone),
        ])
    }
}
