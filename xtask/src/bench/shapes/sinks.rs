//! The scene of the sinks: each catches up alone, and then all follow the ledger at once.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bson::rawdoc;

use super::PATIENCE;
use super::operations::Shape;
use super::play::Play;
use crate::servers::{Broker, MariaDb, MongoClient, MongoDb, Postgres};

struct Sink {
    title: &'static str,
    name: &'static str,
    config: String,
}

impl Sink {
    fn mirror(title: &'static str, name: &'static str, url: &str, more: &str) -> Self {
        Self { title, name, config: format!("[sinks.{name}]\nurl = '{url}'\n{more}\n") }
    }
}

pub fn play(play: &mut Play, scratch: &Path) -> Result<()> {
    let (postgres, mariadb) = (Postgres::start(scratch, &[])?, MariaDb::start(scratch)?);
    let (mongodb, broker) = (MongoDb::start(scratch, true)?, Broker::start()?);
    // MongoDB's default. The tests have less, which would cut a large transaction off.
    let patient =
        rawdoc! {"setParameter": 1, "transactionLifetimeLimitSeconds": 60, "$db": "admin"};
    MongoClient::connect(mongodb.address)?.call(&patient)?;
    let other_database = mongodb.url().replace("/test?", "/mirror?");
    let sinks = [
        Sink { title: "Kafka", name: "out", config: broker.sink() },
        Sink::mirror("SQLite", "sqlite", "sqlite:books.db", ""),
        Sink::mirror("PostgreSQL", "postgres", &postgres.url(), ""),
        Sink::mirror("MariaDB", "mariadb", &mariadb.url(), ""),
        Sink::mirror("MongoDB", "mongodb", &mongodb.url(), ""),
        Sink::mirror("MongoDB with `history = false`", "bare", &other_database, "history = false"),
    ];
    let (count, together) = (play.count, &sinks[..sinks.len() - 1]);
    start(play, &sinks)?;

    start(play, &[])?;
    play.api.apply_all(transfers(0..count))?;
    for sink in &sinks {
        let times = start(play, std::slice::from_ref(sink))?;
        play.note_rate(&format!("{}, alone", sink.title), times[0]);
    }

    start(play, together)?;
    let (transfers, began) = (transfers(count..2 * count), Instant::now());
    play.rate("booking with all five on", |play| play.api.apply_all(&transfers))?;
    for (sink, time) in together.iter().zip(catch_up(play, together, began)?) {
        play.note_rate(&format!("{}, among the five", sink.title), time);
    }
    play.crash()
}

fn transfers(numbers: Range<u64>) -> Vec<String> {
    numbers.clone().map(|number| Shape::Plain.operation(number, numbers.end).json()).collect()
}

/// Restarts the server with only these sinks, and gives the time that each takes to catch up.
fn start(play: &mut Play, sinks: &[Sink]) -> Result<Vec<Duration>> {
    play.server.configure(&sinks.iter().map(|sink| &*sink.config).collect::<String>())?;
    play.api = play.server.api();
    catch_up(play, sinks, Instant::now())
}

fn catch_up(play: &Play, sinks: &[Sink], began: Instant) -> Result<Vec<Duration>> {
    let mut times = vec![None; sinks.len()];
    while times.contains(&None) {
        let reply = play.api.get("/v1/sinks")?;
        ensure!(began.elapsed() < PATIENCE, "a sink is stuck: {reply}");
        let shown = reply["sinks"].as_array().context("there are no sinks")?;
        for (sink, time) in sinks.iter().zip(&mut times) {
            let status = shown.iter().find(|it| it["name"] == sink.name).context(sink.title)?;
            if status["state"] == "running" && status["lag"] == 0 {
                time.get_or_insert(began.elapsed());
            }
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(times.into_iter().flatten().collect())
}
