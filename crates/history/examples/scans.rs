//! Times queries on one busy account, with no server in the way:
//! `cargo run --release -p tallyhold-history --example scans`.

use std::error::Error;
use std::time::{Duration, Instant};

use engine::{Engine, Options};
use jiff::tz::TimeZone;
use model::{Action, Commands, Decimal, Details, Operation, Record, Time};
use tallyhold_history::{History, Query, Report, Subject};

const ROWS: i64 = 500_000;
const TEN_YEARS_MICROS: i64 = 3653 * 86_400_000_000;
const ACCOUNT: &str = "busy";

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    fill(Engine::open(folder.path(), Options::default())?)?;
    let engine = Engine::open(folder.path(), Options::default())?;
    for (report, parameters) in [
        (Report::Entries, "limit=20"),
        (Report::Entries, "limit=20&kind=k1&min=100&max=500"),
        (Report::Entries, "limit=20&min=100&max=500"),
        (Report::Entries, "limit=20&direction=in"),
        (Report::Totals, "by=month"),
        (Report::Totals, "by=day"),
        (Report::Totals, "by=kind"),
        (Report::Totals, "by=counterparty"),
        (Report::Entries, "limit=20&q=rent"),
        (Report::Entries, "limit=20&meta.till=7"),
    ] {
        let mut best = Duration::MAX;
        for _ in 0..4 {
            let pairs = parameters.split('&').filter_map(|pair| pair.split_once('='));
            let query =
                Query::parse(report, Subject::Account(ACCOUNT.into()), pairs, &TimeZone::UTC)?;
            let began = Instant::now();
            let history = History::of(&engine, query)?;
            if report == Report::Entries {
                history.page().map(drop)
            } else {
                history.groups().map(drop)
            }?;
            best = best.min(began.elapsed());
        }
        let ns_per_row = best.as_secs_f64() * 1e9 / ROWS as f64;
        println!("{parameters:36} {best:>10.3?} {ns_per_row:>7.1} ns a row");
    }
    Ok(())
}

fn fill(engine: Engine) -> Result<(), Box<dyn Error>> {
    let (mut rng, mut commands, asset) = (fastrand::Rng::with_seed(1), Commands::new(), "USD");
    commands.push(&Operation::new("", Action::DefineAsset { asset, scale: 2 }))?;
    for number in 1..=ROWS {
        let (id, kind) = (number.to_string(), format!("k{}", rng.u8(..8)));
        let (shop, metadata) =
            (format!("shop-{}", rng.u16(..5000)), format!("{{\"till\":{}}}", rng.u8(..)));
        let amount = Decimal::new(rng.i128(-100_000..100_000), 2)?;
        let row = Some(Record { asset, amount, counterparty: Some(&shop), balance: None });
        let details = Details {
            at: Some(Time(TEN_YEARS_MICROS / ROWS * number)),
            kind: Some(&kind),
            memo: Some(["Monthly rent", "Groceries", "Online order"][rng.usize(..3)]),
            metadata: Some(&metadata),
        };
        let action = Action::Record { account: ACCOUNT, revision: 0, row };
        commands.push(&Operation { id: &id, action, details })?;
        if number % 10_000 == 0 {
            engine.submit(&"example".into(), std::mem::take(&mut commands))?;
        }
    }
    Ok(engine.close()?)
}
