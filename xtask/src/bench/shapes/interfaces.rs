//! Each way of sending operations. Requests are made ready before the clock starts.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use engine::Engine;
use model::Commands;
use model::wire::{Arena, Fields};

use super::Stage;
use super::operations::{Operation, Shape};
use crate::servers::{Broker, Tallyhold, output};

/// A batch ends at whichever of these it reaches first.
const BATCH_STEPS: u64 = 8_000;
const BATCH_BYTES: usize = 2 << 20;
const BATCH_CONNECTIONS: usize = 4;
const SINGLE_CONNECTIONS: usize = 16;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Interface {
    /// HTTP batches
    Batch,
    /// HTTP singly
    Single,
    /// Redis protocol
    Resp,
    /// library
    Library,
    /// `apply`
    Cli,
    /// Kafka
    Kafka,
}

impl Interface {
    /// How much of a run it takes. Single calls are slow, and the mock broker keeps little.
    pub fn share_of(self, count: u64) -> u64 {
        match self {
            Self::Single => count / 20,
            Self::Kafka => count / 8,
            _ => count,
        }
    }

    /// Steps a second, on a fresh ledger.
    pub fn rate(self, stage: &Stage, shape: Shape, steps: u64) -> Result<f64> {
        let (mut server, count) = (stage.server()?, steps.div_ceil(shape.steps()));
        shape.prepare(&server.api(), count)?;
        if matches!(shape, Shape::Duplicates | Shape::Reversals) {
            // Old operations are on the disk, not in the server's memory.
            server.stop()?;
            server.restart()?;
        }
        let operations = (0..count).map(|number| shape.operation(number, count));
        let per_batch = (BATCH_STEPS / shape.steps()) as usize;
        let time = match self {
            Self::Batch => http(&server, operations, per_batch, BATCH_CONNECTIONS),
            Self::Single => http(&server, operations, 1, SINGLE_CONNECTIONS),
            Self::Resp => resp(&server, operations, per_batch),
            Self::Library => library(&mut server, operations, per_batch),
            Self::Cli => cli(&server, operations),
            Self::Kafka => kafka(&mut server, operations),
        };
        Ok((count * shape.steps()) as f64 / time?.as_secs_f64())
    }
}

fn batches(
    texts: impl Iterator<Item = String>,
    count_max: usize,
) -> impl Iterator<Item = Vec<String>> {
    let mut texts = texts.peekable();
    std::iter::from_fn(move || {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while let Some(text) = texts.next_if(|_| batch.len() < count_max && bytes < BATCH_BYTES) {
            bytes += text.len();
            batch.push(text);
        }
        (!batch.is_empty()).then_some(batch)
    })
}

/// Times `senders`, each on a thread, as they share out the requests.
fn race<R: Sync>(
    requests: &[R],
    senders: Vec<impl FnMut(&R) -> Result<()> + Send>,
) -> Result<Duration> {
    let (next, began) = (&AtomicUsize::new(0), Instant::now());
    std::thread::scope(|scope| {
        let spawn = |mut send: _| {
            let taken = std::iter::from_fn(|| requests.get(next.fetch_add(1, Relaxed)));
            scope.spawn(move || { taken }.try_for_each(&mut send))
        };
        let threads: Vec<_> = senders.into_iter().map(spawn).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("a sender panicked"))
    })?;
    Ok(began.elapsed())
}

fn http(
    server: &Tallyhold,
    operations: impl Iterator<Item = Operation>,
    per_batch: usize,
    connections: usize,
) -> Result<Duration> {
    let request = |batch: Vec<String>| match per_batch {
        1 => (batch.concat(), 1),
        _ => (format!("[{}]", batch.join(",")), batch.len()),
    };
    let requests: Vec<_> =
        batches(operations.map(Operation::json), per_batch).map(request).collect();
    let sender = |_| {
        let api = server.api();
        move |(json, count): &(String, usize)| api.apply(json.as_bytes(), *count)
    };
    race(&requests, (0..connections).map(sender).collect())
}

fn command(words: &[&str]) -> String {
    let bulk = |word: &&str| format!("${}\r\n{word}\r\n", word.len());
    format!("*{}\r\n{}", words.len(), words.iter().map(bulk).collect::<String>())
}

fn resp(
    server: &Tallyhold,
    operations: impl Iterator<Item = Operation>,
    per_batch: usize,
) -> Result<Duration> {
    let commands = operations.map(|operation| match operation {
        Operation::Transfer([id, from, to, amount]) => {
            command(&["TRANSFER", &id, &from, &to, "USD", &amount])
        }
        Operation::Json(json) => command(&["APPLY", &json]),
    });
    let requests: Vec<_> = batches(commands, per_batch).map(|it| (it.concat(), it.len())).collect();
    let sender = |_| {
        let mut stream = BufReader::new(TcpStream::connect(server.target.resp_address)?);
        stream.get_ref().set_nodelay(true)?;
        let mut send = move |(commands, count): &(String, usize)| {
            stream.get_mut().write_all(commands.as_bytes())?;
            let mut line = Vec::new();
            for _ in 0..*count {
                line.clear();
                stream.read_until(b'\n', &mut line)?;
                ensure!(
                    line.starts_with(b"+"),
                    "the reply is {:?}",
                    String::from_utf8_lossy(&line)
                );
            }
            Ok(())
        };
        send(&(command(&["AUTH", &server.target.token]), 1)).map(|()| send)
    };
    race(&requests, (0..BATCH_CONNECTIONS).map(sender).collect::<Result<_>>()?)
}

fn library(
    server: &mut Tallyhold,
    operations: impl Iterator<Item = Operation>,
    per_batch: usize,
) -> Result<Duration> {
    let stored = |batch: Vec<String>| {
        let mut commands = Commands::new();
        for json in &batch {
            let mut fields = Fields::new();
            fields.read_json(json)?;
            commands.push(&fields.operation(&Arena::new())?)?;
        }
        anyhow::Ok(commands)
    };
    let requests: Vec<_> =
        batches(operations.map(Operation::json), per_batch).map(stored).collect::<Result<_>>()?;
    server.stop()?;
    let (engine, name) = (Engine::open(&server.data(), Default::default())?, Arc::from("bench"));
    let submit = |commands: &Commands| {
        let receipts = engine.submit(&name, commands.clone())?.receipts;
        receipts.into_iter().try_for_each(|it| it.outcome.map(drop).map_err(|it| anyhow!(it)))
    };
    race(&requests, vec![submit; BATCH_CONNECTIONS])
}

fn cli(server: &Tallyhold, operations: impl Iterator<Item = Operation>) -> Result<Duration> {
    let path = server.beside("operations.jsonl");
    let lines: String = operations.map(|operation| operation.json() + "\n").collect();
    std::fs::File::create(&path)
        .and_then(|mut file| file.write_all(lines.as_bytes()).and(file.sync_all()))?;
    let began = Instant::now();
    output(server.cli().arg("apply").arg(path).stdout(Stdio::null()))?;
    Ok(began.elapsed())
}

/// From the server's start, so the time includes its connecting to the broker.
fn kafka(server: &mut Tallyhold, operations: impl Iterator<Item = Operation>) -> Result<Duration> {
    let keyed =
        |(key, operation): (u64, Operation)| (key.to_string().into(), operation.json().into());
    let (broker, messages): (_, Vec<_>) =
        (Broker::start()?, (0..).zip(operations).map(keyed).collect());
    broker.produce(messages.iter())?;
    server.configure(&broker.source())?;
    let (api, began) = (server.api(), Instant::now());
    loop {
        let source = api.get("/v1/sources")?["sources"][0].take();
        ensure!(
            source["cases"] == 0 && began.elapsed() < super::PATIENCE,
            "it has failed: {source}"
        );
        if source["messages"] == messages.len() {
            return Ok(began.elapsed());
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}
