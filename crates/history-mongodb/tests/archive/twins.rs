//! A ledger and an archive that are meant to have the same history.

use std::io;
use std::net::TcpStream;
use std::sync::RwLock;
use std::time::{Duration, Instant};

use connect::{Sink, SinkConfig, SyncState};
use engine::{Engine, Options};
use history::{History, HistoryError, Query, Report, Subject};
use jiff::tz::TimeZone;
use model::wire::{Arena, read_json};
use model::{Commands, Receipt, Sequence};
use mongodb::bson::Document;
use serde_json::{Value, json};
use service::{Grant, Keyring};
use tallyhold_history_mongodb::{Archive, keep_history};
use tempfile::TempDir;

const VARIABLE: &str = "TALLYHOLD_TEST_MONGOS";

/// Held for writing by a test that has primaries step down, and for reading by all others.
pub static CLUSTER: RwLock<()> = RwLock::new(());

pub fn step_down() {
    let switch = std::env::var(format!("{VARIABLE}_RESTART")).unwrap();
    assert_eq!(io::read_to_string(TcpStream::connect(switch).unwrap()).unwrap(), "restarted");
}

pub fn commands(operations: &[Value]) -> Commands {
    commands_of(&json!(operations).to_string())
}

pub fn commands_of(text: &str) -> Commands {
    let (arena, mut commands) = (Arena::new(), Commands::new());
    read_json(text, usize::MAX, |fields| {
        commands.push(&fields.operation(&arena).unwrap()).unwrap()
    })
    .unwrap();
    commands
}

/// What the stories need.
pub fn setting() -> Vec<Value> {
    vec![
        json!({"op": "define_asset", "asset": "USD", "scale": 2}),
        json!({"op": "define_asset", "asset": "JPY", "scale": 0}),
        json!({"op": "open_account", "account": "ada", "customer": "lee"}),
        json!({"op": "open_account", "account": "bo", "customer": "lee"}),
    ]
}

#[track_caller]
pub fn until(sink: &Sink, mut done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !done() {
        assert!(started.elapsed() < Duration::from_secs(180), "stuck at {:?}", sink.status());
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// What either back end makes of a report, as JSON or as a statement's text.
macro_rules! answer {
    ($report:expr, $history:expr) => {{
        let answer = || -> Result<Value, HistoryError> {
            let history = $history;
            Ok(match $report {
                Report::Entries => json!(history.page()?),
                Report::Totals => json!(history.groups()?),
                Report::Balance => json!(history.balances()?),
                Report::Export => json!(String::from_utf8(history.export(Vec::new())?).unwrap()),
                Report::Statement => json!(String::from_utf8(history.statement(Vec::new())?).unwrap()),
            })
        };
        answer().unwrap_or_else(|error| json!({"error": error.to_string()}))
    }};
}

/// `call` is an account, or `@` and a customer, then `?` and parameters.
fn query(report: Report, call: &str) -> Query {
    let (name, parameters) = call.split_once('?').unwrap();
    let subject = match name.strip_prefix('@') {
        Some(customer) => Subject::Customer(customer.into()),
        None => Subject::Account(name.into()),
    };
    let pairs = parameters.split('&').filter_map(|pair| pair.split_once('='));
    Query::parse(report, subject, pairs, &TimeZone::UTC).unwrap_or_else(|it| panic!("{call}: {it}"))
}

pub struct Ledger {
    pub engine: Engine,
    _folder: TempDir,
}

impl Ledger {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let options = Options { disk_reserve_bytes: 0, ..Options::default() };
        Self { engine: Engine::open(folder.path(), options).unwrap(), _folder: folder }
    }

    pub fn submit(&self, operations: &[Value]) -> Vec<Receipt> {
        self.engine.submit(&"test".into(), commands(operations)).unwrap().receipts
    }

    pub fn ask(&self, report: Report, call: &str) -> Value {
        answer!(report, History::of(&self.engine, query(report, call))?)
    }

    pub fn last(&self) -> Sequence {
        self.engine.view().unwrap().sequence()
    }

    /// Waits until the sink has everything. It adds an operation, so that the last event is one
    /// that is copied.
    pub fn drain(&self, sink: &Sink) {
        let id = format!("end-{}", self.last());
        self.submit(&[
            json!({"op": "update_customer", "id": id, "customer": "end", "metadata": {}}),
        ]);
        let last = self.last();
        until(sink, || sink.state_of(last).state == SyncState::Synced);
    }
}

pub struct Twins {
    pub url: String,
    pub ledger: Ledger,
    pub archive: Archive,
    admin: Grant,
}

impl Twins {
    /// Both are empty.
    pub fn new() -> Self {
        Self::on(VARIABLE)
    }

    /// With a new database on the server that `variable` names.
    pub fn on(variable: &str) -> Self {
        let url = std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set"));
        let (path, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let url = format!("{path}_{:x}{query}", fastrand::u64(..));
        let admin = Keyring::new("admin").unwrap().authenticate("admin").unwrap();
        Self {
            archive: Archive::open(&url.clone().into()).unwrap(),
            url,
            ledger: Ledger::new(),
            admin,
        }
    }

    pub fn sink(&self) -> Sink {
        let config: SinkConfig = serde_json::from_value(json!({"url": self.url})).unwrap();
        let sink = Sink::new("books", config).unwrap();
        keep_history(&sink);
        sink
    }

    /// Sends operations to each directly, and checks that they get the same results.
    #[track_caller]
    pub fn submit_to_both(&self, operations: &[Value]) -> Vec<Receipt> {
        let theirs = self.archive.submit("test", &commands(operations)).unwrap();
        let ours = self.ledger.submit(operations);
        assert_eq!(theirs.len(), ours.len());
        for ((theirs, ours), operation) in theirs.iter().zip(&ours).zip(operations) {
            assert_eq!(theirs, ours, "{operation}");
        }
        theirs
    }

    pub fn ask_archive(&self, report: Report, call: &str) -> Value {
        answer!(report, self.archive.read(&self.admin, query(report, call))?)
    }

    /// The answer, which must be the same from both.
    #[track_caller]
    pub fn ask(&self, report: Report, call: &str) -> Value {
        let answer = self.ask_archive(report, call);
        assert_eq!(answer, self.ledger.ask(report, call), "{report:?} of {call}");
        answer
    }

    /// Every page, each from both. The cursors are the same too, so either takes the other's.
    #[track_caller]
    pub fn entries(&self, call: &str) -> Vec<Value> {
        let (mut entries, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(text) = cursor {
            let page = self.ask(Report::Entries, &format!("{call}&cursor={text}"));
            entries
                .extend_from_slice(page["entries"].as_array().unwrap_or_else(|| panic!("{page}")));
            cursor = page["next"].as_str().map(Into::into);
        }
        entries
    }

    pub fn run(&self, command: Document) -> Document {
        run(&self.url, command)
    }
}

/// Runs a command in the database that `url` names, as a user's own program would.
pub fn run(url: &str, command: Document) -> Document {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let client = mongodb::Client::with_uri_str(url).await.unwrap();
        client.default_database().unwrap().run_command(command).await.unwrap()
    })
}
