//! Runs a story. Any operation is a command, with its fields as `key=value`. Besides those:
//!
//! | command | does |
//! |---|---|
//! | `start ada=100 bo=0` | a new ledger on 2026-01-01, with the asset `USD` and these accounts |
//! | `atomic id=a`, `step OP ...`, `end` | an atomic |
//! | `retry: OP ...` | the operation, as a person retries it from a case |
//! | `wait SECONDS`, `sweep` | lets time pass; releases the holds that are due |
//! | `restart` | rebuilds the ledger from its checkpoint |
//! | `balance`, `account`, `customer`, `hold`, `history` | show each name that follows |

use std::collections::BTreeMap;
use std::error::Error;
use std::time::Duration;

use goldenscript::{Argument, Context};
use model::wire::{Arena, Fields};
use model::{Amount, BalanceNumber, Command, Key, Lane, Problem, Receipt, Stream, Time};
use serde_json::{Value, json};
use tallyhold_ledger::{BalanceView, Book, HoldView, Ledger, Past, Restore};

use crate::book::ListBook;

#[derive(Default)]
pub struct Runner {
    ledger: Ledger,
    book: ListBook,
    checkpoint: BTreeMap<Vec<u8>, Vec<u8>>,
    now: Time,
    /// The atomic whose steps are being listed.
    atomic: Value,
    always_restart: bool,
}

impl goldenscript::Runner for Runner {
    type Command = goldenscript::Command;

    fn run(
        &mut self,
        command: &Self::Command,
        context: &Context,
    ) -> Result<String, Box<dyn Error>> {
        let (mut names, mut fields) = (Vec::new(), json!({}));
        for argument in &command.args {
            match argument {
                Argument::Positional(name) => names.push(name.as_str()),
                Argument::KeyValue(key, json) if json.starts_with(['{', '[']) => {
                    fields[key] = json.parse()?;
                }
                Argument::KeyValue(key, text) => fields[key] = json!(text),
                _ => return Err(format!("cannot use {argument}").into()),
            }
        }
        let operation = |op: &str| {
            let mut operation = fields.clone();
            operation["op"] = json!(op);
            operation
        };
        let retry = context.prefix.as_deref() == Some("retry");
        let mut lines = Vec::new();
        match command.name.as_str() {
            "start" => self.start(&fields),
            "atomic" => (self.atomic, self.atomic["steps"]) = (operation("atomic"), json!([])),
            "step" => {
                self.atomic["steps"].as_array_mut().ok_or("no atomic")?.push(operation(names[0]))
            }
            "end" => lines.push(self.send(&self.atomic.clone(), retry)),
            "wait" => self.now = self.now.after(Duration::from_secs(names[0].parse()?)),
            "sweep" => self.ledger.expire(&mut self.book, self.now, usize::MAX),
            "restart" => self.restart(),
            "balance" | "account" | "customer" | "hold" | "history" => {
                for name in names {
                    let shown = self.show(&command.name, name).unwrap_or(vec!["unknown".into()]);
                    let shown = if shown.is_empty() { vec!["nothing".into()] } else { shown };
                    lines.extend(shown.iter().map(|line| format!("{name}: {line}")));
                }
            }
            op => lines.push(self.send(&operation(op), retry)),
        }
        if self.always_restart {
            self.restart();
        }
        self.check_invariants();
        Ok(lines.join("\n"))
    }
}

impl Runner {
    pub fn restarting() -> Self {
        Self { always_restart: true, ..Self::default() }
    }

    fn start(&mut self, accounts: &Value) {
        let now = "2026-01-01T00:00:00Z".parse().unwrap();
        *self = Self { now, always_restart: self.always_restart, ..Self::default() };
        let mut set_up =
            |json| assert!(self.apply(&json, false).unwrap().outcome.is_ok(), "{json}");
        set_up(json!({"op": "define_asset", "asset": "USD", "scale": 2}));
        for (account, amount) in accounts.as_object().unwrap() {
            set_up(json!({"op": "open_account", "account": account}));
            if amount != "0" {
                let id = format!("start-{account}");
                set_up(
                    json!({"op": "deposit", "id": id, "account": account, "asset": "USD", "amount": amount}),
                );
            }
        }
    }

    fn apply(&mut self, json: &Value, retry: bool) -> Result<Receipt, Problem> {
        let (json, arena) = (json.to_string(), Arena::new());
        let mut fields = Fields::new();
        fields.read_json(&json)?;
        let operation = fields.operation(&arena)?;
        operation.check()?;
        let command = if retry { Command::Retry(operation) } else { Command::Operation(operation) };
        let Ok(receipt) = self.ledger.apply(&mut self.book, self.now, "story", &command);
        Ok(receipt)
    }

    fn send(&mut self, json: &Value, retry: bool) -> String {
        let label =
            ["id", "reference", "account", "asset"].iter().find_map(|key| json[key].as_str());
        let label = label.unwrap_or_default();
        let receipt = match self.apply(json, retry) {
            Ok(receipt) => receipt,
            Err(problem) => return format!("{label} invalid {}: {problem}", problem.code.name()),
        };
        let outcome = match receipt.outcome {
            Ok(applied) if applied.hold_unknown => {
                format!("applied #{} hold_unknown", applied.sequence)
            }
            Ok(applied) => format!("applied #{}", applied.sequence),
            Err(problem) => format!("refused {}: {problem}", problem.code.name()),
        };
        let duplicate = if receipt.duplicate { " (duplicate)" } else { "" };
        let reversed = receipt.reversed_by.map(|id| format!(" (reversed by {id})"));
        format!("{label} {outcome}{duplicate}{}", reversed.unwrap_or_default())
    }

    fn restart(&mut self) {
        for (key, value) in self.ledger.take_changes() {
            match value {
                Some(value) => self.checkpoint.insert(key, value),
                None => self.checkpoint.remove(&key),
            };
        }
        let mut restore = Restore::default();
        for (key, value) in &self.checkpoint {
            restore.load(key, value).expect("a checkpoint loads");
        }
        self.ledger = restore.finish(self.ledger.sequence());
    }

    fn show(&mut self, what: &str, name: &str) -> Option<Vec<String>> {
        let metadata = |json: Option<Box<str>>| json.unwrap_or("none".into());
        Some(match what {
            "balance" => self.ledger.account(name)?.balances.iter().map(show_balance).collect(),
            "account" => {
                let account = self.ledger.account(name)?;
                let (status, customers) = (account.status.name(), account.customers);
                vec![format!(
                    "{status} customers={customers:?} metadata={}",
                    metadata(account.metadata)
                )]
            }
            "customer" => {
                let customer = self.ledger.customer(name)?;
                vec![format!(
                    "accounts={:?} metadata={}",
                    customer.accounts,
                    metadata(customer.metadata)
                )]
            }
            "hold" => vec![show_hold(&self.hold(name)?)],
            _ => self.history(name)?,
        })
    }

    fn hold(&mut self, id: &str) -> Option<HoldView> {
        let Ok(events) = self.book.recall(Key::Id(id), usize::MAX);
        let past = Past::new(id, events);
        let (movement, hold) = past.hold()?;
        let ended = HoldView::new(&hold, movement.from.account, movement.asset, movement.scale);
        Some(self.ledger.open_hold(id).unwrap_or(ended))
    }

    fn history(&self, account: &str) -> Option<Vec<String>> {
        let mut lines = Vec::new();
        for books in self.ledger.books(account)? {
            let is_ours = |stream: Stream| stream == Stream::new(books.number, stream.lane());
            for (stream, row) in self.book.postings.iter().filter(|(stream, _)| is_ours(*stream)) {
                let (lane, amount) = (stream.lane(), row.amount.at_scale(books.scale));
                let mut line =
                    format!("#{} {} {lane:?} {amount} {}", row.sequence, row.at, books.asset);
                for (field, name) in [("counterparty", row.counterparty), ("kind", row.kind)] {
                    if !self.ledger.name(name).is_empty() {
                        line += &format!(" {field}={}", self.ledger.name(name));
                    }
                }
                lines.push(line);
            }
        }
        Some(lines)
    }

    fn check_invariants(&self) {
        let holds = self.ledger.open_holds(None, None, 0, usize::MAX).unwrap().holds;
        let mut sums = BTreeMap::<_, Amount>::new();
        for (number, balance) in self.ledger.balances(BalanceNumber(0), usize::MAX).0 {
            let BalanceView { account, asset, total, available, frozen, .. } = balance;
            let own = holds.iter().filter(|hold| hold.account == account && hold.asset == asset);
            let booked =
                self.book.postings.iter().filter(|row| row.0 == Stream::new(number, Lane::Booked));
            assert_eq!(total.amount, available.amount + frozen.amount);
            assert_eq!(frozen.amount.0, own.map(|hold| hold.remaining.amount.0).sum::<i128>());
            assert_eq!(total.amount.0, booked.map(|(_, row)| row.amount.0).sum::<i128>());
            *sums.entry(asset).or_default() += total.amount;
        }
        assert!(sums.values().all(|sum| sum.is_zero()), "money was made or lost: {sums:?}");
    }
}

fn show_balance(balance: &BalanceView) -> String {
    let BalanceView { asset, total, available, frozen, overdraft, version, .. } = balance;
    let overdraft = (!overdraft.amount.is_zero()).then(|| format!(" overdraft={overdraft}"));
    let overdraft = overdraft.unwrap_or_default();
    format!(
        "{asset} total={total} available={available} frozen={frozen}{overdraft} version={version}"
    )
}

fn show_hold(hold: &HoldView) -> String {
    let HoldView { amount, remaining, settled, released, .. } = hold;
    let until = hold.expires_at.map(|time| format!(" expires_at={time}")).unwrap_or_default();
    let state = hold.state.name();
    format!(
        "{state} amount={amount} remaining={remaining} settled={settled} released={released}{until}"
    )
}
