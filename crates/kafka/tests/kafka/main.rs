//! What readers make of messages, booked in a real ledger. The brokers' side is tested with the
//! `tallyhold` binary.

mod debezium;
mod details;
mod encodings;
mod expressions;
mod fills;
mod operations;
mod remade;

use engine::{Engine, Options};
use jiff::tz::TimeZone;
use model::wire::{Field, Value as Shown, visit_fields};
use model::{Commands, Problem};
use serde_json::Value;
use tallyhold_kafka::{Message, Reader, SourceConfig};
use tempfile::TempDir;

/// The reader of a source with these further settings, on a server in Shanghai.
fn try_reader(settings: &str) -> Result<Reader, String> {
    let config = format!("brokers = 'b'\ntopics = ['t']\n{settings}");
    let config: SourceConfig = toml::from_str(&config).map_err(|error| error.to_string())?;
    Reader::new(&config, &TimeZone::get("Asia/Shanghai").unwrap()).map_err(|(_, problem)| problem)
}

#[track_caller]
fn reader(settings: &str) -> Reader {
    try_reader(settings).unwrap()
}

fn message(offset: i64, payload: &(impl AsRef<[u8]> + ?Sized)) -> Message<'_> {
    let payload = Some(payload.as_ref());
    Message { topic: "t", partition: 0, offset, timestamp_ms: Some(1000), key: None, payload }
}

/// One field of the message's last operation, or its first problem.
fn field(reader: &mut Reader, payload: &str, wanted: Field) -> Result<String, String> {
    let mut found = String::new();
    let problems = reader.read(&message(0, payload), &mut |operation| {
        visit_fields(operation, |field, value| match value {
            _ if field != wanted => {}
            Shown::Text(text) | Shown::Json(text) => found = text.into(),
            Shown::Decimal(amount) => found = amount.to_string(),
            Shown::Time(time) => found = time.to_string(),
            _ => unreachable!(),
        });
        operation.check()
    });
    problems.first().map_or(Ok(found), |problem| Err(problem.to_string()))
}

#[track_caller]
fn fails<T>(result: Result<T, String>, cause: &str) {
    let error = result.err().unwrap_or_else(|| panic!("no {cause:?}"));
    assert!(error.contains(cause), "no {cause:?} in {error:?}");
}

/// A ledger with USD at scale 2, behind a reader.
struct Book {
    engine: Engine,
    reader: Reader,
    offset: i64,
    _folder: TempDir,
}

impl Book {
    fn new(reader: Reader) -> Self {
        let folder = TempDir::new().unwrap();
        let engine = Engine::open(folder.path(), Options::default()).unwrap();
        let book = Self { engine, reader, offset: 0, _folder: folder };
        book.apply(&serde_json::json!({"op": "define_asset", "asset": "USD", "scale": 2}));
        book
    }

    /// Books messages as one batch.
    fn submit(
        engine: &Engine,
        reader: &mut Reader,
        messages: &[Message<'_>],
    ) -> Result<(), String> {
        let (mut commands, mut problems) = (Commands::new(), Vec::new());
        let mut memory = reader.recall(engine, messages.iter().copied());
        for message in messages {
            problems.extend(reader.read_with(message, &mut memory, &mut |it| commands.push(it)));
        }
        memory.check().unwrap();
        let receipts = engine.submit(&"test".into(), commands).unwrap().receipts;
        problems.extend(receipts.into_iter().filter_map(|receipt| receipt.outcome.err()));
        problems.first().map(Problem::to_string).map_or(Ok(()), Err)
    }

    /// Books operations directly.
    #[track_caller]
    fn apply(&self, operations: &Value) {
        Self::submit(&self.engine, &mut reader(""), &[message(-1, &operations.to_string())])
            .unwrap();
    }

    /// Books the topic's next message.
    fn take(&mut self, event: &Value) -> Result<(), String> {
        self.take_keyed(None, event)
    }

    fn take_keyed(&mut self, key: Option<&str>, event: &Value) -> Result<(), String> {
        self.take_all(key, [event])
    }

    /// Books the next messages together.
    fn take_all<'e>(
        &mut self,
        key: Option<&str>,
        events: impl IntoIterator<Item = &'e Value>,
    ) -> Result<(), String> {
        let payloads = Vec::from_iter(events.into_iter().map(Value::to_string));
        let messages = Vec::from_iter(payloads.iter().map(|payload| {
            self.offset += 1;
            Message { key: key.map(str::as_bytes), ..message(self.offset, payload) }
        }));
        Self::submit(&self.engine, &mut self.reader, &messages)
    }

    /// Such as `10.00 (2.00 frozen)`.
    fn balance(&self, account: &str, asset: &'static str) -> String {
        let account = account.to_owned();
        let found = self.engine.read(move |ledger| ledger.balance(&account, asset)).wait();
        let balance = found.unwrap().unwrap();
        format!("{} ({} frozen)", balance.total, balance.frozen)
    }
}
