//! A ledger for one test.

use std::path::Path;

use engine::{Engine, Options};
use model::wire::{Arena, read_json};
use model::{Commands, Sequence};
use serde_json::{Value, json};
use tallyhold_connect::{Sink, SyncState};
use tempfile::TempDir;

use crate::place::until;

/// Valid JSON that many parsers and databases cannot hold.
pub const ODD_METADATA: &str = r#"{"\ud800":1,"\u0000":2,"half":"\udc00","nul":"a\u0000","huge":1e999,"vast":1e99999,"plain":"x"}"#;

pub struct Book {
    pub engine: Engine,
    pub folder: TempDir,
}

pub fn open(folder: &Path) -> Engine {
    Engine::open(folder, Options { disk_reserve_bytes: 0, ..Options::default() }).unwrap()
}

/// A payment in through the channel `bank`.
pub fn payment(reference: impl ToString, account: &str, amount: &str) -> Value {
    json!({"op": "deposit", "channel": "bank", "reference": reference.to_string(),
           "account": account, "asset": "USD", "amount": amount})
}

pub fn transfer(id: &str, from: &str, to: &str, amount: &str) -> Value {
    json!({"op": "transfer", "id": id, "from": from, "to": to, "asset": "USD", "amount": amount})
}

impl Book {
    /// With USD, the channel `bank`, and accounts for ada, bo and cy: sequences 1 to 5.
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let book = Self { engine: open(folder.path()), folder };
        book.apply(json!([
            {"op": "define_asset", "asset": "USD", "scale": 2},
            {"op": "open_account", "account": "bank", "channel": true, "open_on_deposit": true},
            {"op": "open_account", "account": "ada"},
            {"op": "open_account", "account": "bo"},
            {"op": "open_account", "account": "cy"},
        ]));
        book
    }

    /// Sends one operation or a list, and gives how many were refused.
    pub fn send(&self, operations: impl ToString) -> usize {
        let (text, arena, mut commands) = (operations.to_string(), Arena::new(), Commands::new());
        read_json(&text, usize::MAX, |fields| {
            commands.push(&fields.operation(&arena).unwrap()).unwrap();
        })
        .unwrap();
        let answer = self.engine.submit(&"test".into(), commands).unwrap();
        answer.receipts.iter().filter(|receipt| receipt.outcome.is_err()).count()
    }

    /// Sends what must be applied, and gives the last sequence.
    #[track_caller]
    pub fn apply(&self, operations: Value) -> Sequence {
        assert_eq!(self.send(operations), 0, "an operation was refused");
        self.sequence()
    }

    /// Pays 1 to ada with [`ODD_METADATA`], which no `Value` can hold.
    pub fn pay_oddly(&self) {
        let mut operation = payment("odd", "ada", "1");
        operation["metadata"] = "?".into();
        assert_eq!(self.send(operation.to_string().replace(r#""?""#, ODD_METADATA)), 0);
    }

    /// Pays 1.25 for each reference, to ada, bo and cy in turn.
    pub fn pay(&self, references: std::ops::Range<usize>) -> Sequence {
        self.apply(references.map(|it| payment(it, ["ada", "bo", "cy"][it % 3], "1.25")).collect())
    }

    pub fn sequence(&self) -> Sequence {
        self.engine.view().unwrap().sequence()
    }

    /// Waits until the sink has written or parked everything so far.
    #[track_caller]
    pub fn drain(&self, sink: &Sink) {
        let last = self.sequence();
        until(sink, || sink.status().sequence >= Some(last));
    }

    pub fn state(&self, sink: &Sink, id: &str) -> SyncState {
        sink.state_of(self.engine.operation(id).unwrap().unwrap().event.sequence()).state
    }

    /// Runs `meanwhile` with the ledger closed.
    pub fn closed<T>(&mut self, meanwhile: impl FnOnce(&Path) -> T) -> T {
        self.engine.close().unwrap();
        let result = meanwhile(self.folder.path());
        self.engine = open(self.folder.path());
        result
    }

    /// Another ledger with the same id and the same history so far.
    pub fn backup(&mut self) -> Self {
        let folder = TempDir::new().unwrap();
        self.closed(|from| copy(from, folder.path()));
        Self { engine: open(folder.path()), folder }
    }
}

fn copy(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        if entry.file_type().unwrap().is_dir() {
            copy(&entry.path(), &to.join(entry.file_name()));
        } else {
            std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}
