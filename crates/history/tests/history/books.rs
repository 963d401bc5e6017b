//! A ledger whose flushes, merges and restarts happen when a test says so.

use std::sync::Arc;

use engine::{Batch, LedgerId, Machine, Part};
use jiff::tz::TimeZone;
use model::wire::{Arena, read_json};
use model::{Commands, Receipt, Time};
use serde_json::{Value, json};
use store::Identity;
use store::sim::SimShelves;
use tallyhold_history::{History, HistoryError, Query, Report, Snapshot, Subject};

pub use crate::story::with;

pub struct Books {
    pub shelves: SimShelves,
    options: store::Options,
    pub machine: Machine,
    pub now: Time,
}

impl Books {
    /// It has USD at scale 2 and JPY at 0, and the accounts `ada` and `bo` of the customer `lee`.
    pub fn new(run_rows: usize) -> Self {
        let shelves = SimShelves::default();
        let options =
            store::Options { block_bytes: 1024, run_rows, merge_segments: 3, ..Default::default() };
        let machine = open(&shelves, options);
        let mut books =
            Self { shelves, options, machine, now: "2026-03-01T00:00Z".parse().unwrap() };
        books.apply([
            json!({"op": "define_asset", "asset": "USD", "scale": 2}),
            json!({"op": "define_asset", "asset": "JPY", "scale": 0}),
            json!({"op": "open_account", "account": "ada", "customer": "lee"}),
            json!({"op": "open_account", "account": "bo", "customer": "lee"}),
        ]);
        books
    }

    /// Some of the operations may be refused.
    pub fn offer(&mut self, operations: impl IntoIterator<Item = Value>) -> Vec<Receipt> {
        let json = Value::from_iter(operations).to_string();
        let (arena, mut commands, mut receipts) = (Arena::new(), Commands::new(), Vec::new());
        read_json(&json, usize::MAX, |fields| {
            commands.push(&fields.operation(&arena).unwrap()).unwrap()
        })
        .unwrap();
        let batch =
            Batch::new(self.now, vec![Part { sender: "test", commands: commands.as_bytes() }]);
        let index = self.machine.applied().index + 1;
        self.machine.apply(index, &batch, |_, given| receipts = given).unwrap();
        receipts
    }

    pub fn apply(&mut self, operations: impl IntoIterator<Item = Value>) {
        for receipt in self.offer(operations) {
            receipt.outcome.unwrap();
        }
    }

    pub fn flush(&mut self) {
        let flushed = self.machine.start_flush().run().unwrap();
        self.machine.store_mut().finish_flush(flushed);
    }

    pub fn merge(&mut self) {
        self.machine.store_mut().merge_all().unwrap();
    }

    pub fn restart(&mut self) {
        self.flush();
        self.machine = open(&self.shelves, self.options);
    }

    /// `call` is an account, or `@` and a customer, then perhaps `?` and parameters.
    pub fn ask(&self, report: Report, call: &str) -> Result<History, HistoryError> {
        let (name, parameters) = call.split_once('?').unwrap_or((call, ""));
        let subject = match name.strip_prefix('@') {
            Some(customer) => Subject::Customer(customer.into()),
            None => Subject::Account(name.into()),
        };
        let pairs = parameters.split('&').filter_map(|pair| pair.split_once('='));
        Snapshot::take(&self.machine, Query::parse(report, subject, pairs, &TimeZone::UTC)?)?.open()
    }

    pub fn page(&self, call: &str) -> Value {
        json!(self.ask(Report::Entries, call).unwrap().page().unwrap())
    }

    /// The entries of every page.
    pub fn entries(&self, call: &str) -> Vec<Value> {
        let (mut entries, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = self.page(&format!("{call}&cursor={cursor}"));
            entries.extend_from_slice(page["entries"].as_array().unwrap());
            match page["next"].as_str() {
                Some(next) => cursor = next.into(),
                None => return entries,
            }
        }
    }

    pub fn groups(&self, call: &str) -> Value {
        json!(self.ask(Report::Totals, call).unwrap().groups().unwrap())
    }

    pub fn balances(&self, call: &str) -> Value {
        json!(self.ask(Report::Balance, call).unwrap().balances().unwrap().balances)
    }
}

fn open(shelves: &SimShelves, options: store::Options) -> Machine {
    let identity = Identity { ledger: LedgerId([1; 16]), secret: [2; 16] };
    Machine::open(Arc::new(shelves.clone()), options, identity).unwrap()
}

/// A `record` for `ada` in USD, with `more` fields added or changed.
pub fn record(id: impl ToString, at: &str, amount: &str, more: Value) -> Value {
    let row = json!({
        "op": "record", "id": id.to_string(), "account": "ada", "asset": "USD", "at": at, "amount": amount,
    });
    with(row, more)
}

/// A deposit to `ada` in USD, with `more` fields added or changed.
pub fn deposit(id: &str, at: &str, amount: &str, more: Value) -> Value {
    with(record(id, at, amount, json!({"op": "deposit"})), more)
}

/// One text field of each entry.
pub fn column<'a>(entries: &'a [Value], field: &str) -> Vec<&'a str> {
    entries.iter().map(|entry| entry[field].as_str().unwrap_or("")).collect()
}
