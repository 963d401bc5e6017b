//! Operations that come straight to the archive, with no ledger's disk in between.
//!
//! The ledger's own rules decide them. Each transaction makes an empty ledger in memory, tells it
//! the little that bears on its operations, and writes the events that come out. So a duplicate, a
//! conflict and an older revision get the very answers that a ledger gives.

use std::convert::Infallible;
use std::time::Duration;

use foldhash::HashMap;
use ledger::{Book, Ledger};
use model::{
    Action, Code, Command, Commands, Details, Event, EventBytes, Key, NewEvent, Operation, Posting,
    Problem, Receipt, Record, Sequence, Stream, Time, WORLD, decode_some,
};

use super::batch::Batch;
use super::profiles::key_text;
use super::{BATCH_BYTES_MAX, BATCH_ROWS_MAX};
use crate::Archive;
use crate::error::{Result, damaged};
use crate::layout::{Head, IDS};
use crate::row::{Lane, Row};
use crate::session::Session;

/// How long a write waits for its turn, or for a new primary.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Refuses an operation that only a ledger can decide.
pub fn check_operation(operation: &Operation<'_>) -> Result<(), Problem> {
    let what = match operation.action {
        Action::UpdateAccount { status: Some(_), .. } => "a change of status",
        Action::OpenAccount { channel: true, .. } => "opening a channel",
        Action::Record { .. }
        | Action::DefineAsset { .. }
        | Action::OpenAccount { .. }
        | Action::UpdateAccount { .. }
        | Action::UpdateCustomer { .. } => return Ok(()),
        _ => operation.action.name(),
    };
    let message = format!("this server keeps only history; {what} needs the ledger");
    Err(Problem::new(Code::Forbidden, message))
}

impl Archive {
    /// Applies operations in order, each standing or falling alone.
    ///
    /// A long list takes several transactions, so after an error its start may have been kept.
    /// Sending it all again is safe.
    pub fn submit(&self, sender: &str, commands: &Commands) -> Result<Vec<Receipt>> {
        let (mut rest, mut receipts) = (commands.as_bytes(), Vec::with_capacity(commands.len()));
        while !rest.is_empty() {
            let (mut some, bytes) = (Vec::new(), rest.len());
            while !rest.is_empty()
                && some.len() < BATCH_ROWS_MAX
                && bytes - rest.len() < BATCH_BYTES_MAX
            {
                decode_some(&mut rest, 1, &mut some).expect("commands decode");
            }
            receipts.extend(
                self.transact(PATIENCE, |session, head| decide(session, head, sender, &some))?,
            );
        }
        Ok(receipts)
    }
}

/// Applies commands within a transaction.
pub fn decide(
    session: &Session,
    head: &mut Head,
    sender: &str,
    commands: &[Command<'_>],
) -> Result<Vec<Receipt>> {
    let operations: Vec<_> = commands.iter().filter_map(Command::operation).collect();
    let mut batch = Batch::new(session, &operations, &[])?;
    let (mut ledger, now) = (ledger_for(&batch), Time::from(jiff::Timestamp::now()));
    let mut past = Past::known_to(&batch, head.last())?;
    let mut apply = |command: &Command<'_>| {
        let no_operation = || Problem::new(Code::Forbidden, "a history keeps no documents");
        if let Err(problem) = command.operation().ok_or_else(no_operation).and_then(check_operation)
        {
            return Err(problem).into();
        }
        let Ok(mut receipt) = ledger.apply(&mut past, now, sender, command);
        if let (Ok(applied), false) = (&mut receipt.outcome, receipt.duplicate) {
            applied.sequence = past.last;
        }
        receipt
    };
    let receipts = commands.iter().map(&mut apply).collect();
    for event in &past.new {
        head.tick = event.sequence().0.cast_signed();
        batch.add(&event.event(), head.tick)?;
    }
    batch.write(head)?;
    Ok(receipts)
}

/// A ledger with every asset, and with those of the batch's accounts that are open.
fn ledger_for(batch: &Batch<'_>) -> Ledger {
    let (mut ledger, mut forgotten) = (Ledger::new(), Past::default());
    let assets =
        batch.profiles.assets.iter().map(|(asset, &scale)| Action::DefineAsset { asset, scale });
    let open =
        batch.profiles.accounts.values().filter(|it| it.status.is_some() && it.name != WORLD);
    let accounts = open.map(|it| Action::OpenAccount {
        account: &it.name,
        customers: Vec::new(),
        channel: it.channel,
        open_on_deposit: it.open_on_deposit,
    });
    for action in assets.chain(accounts) {
        let Ok(receipt) = ledger.apply(
            &mut forgotten,
            Time(0),
            "",
            &Command::Operation(Operation::new("", action)),
        );
        receipt.outcome.expect("each is set up once, in an empty ledger");
    }
    ledger
}

/// The events that the rules may ask for. New ones are numbered on from the archive's last tick.
#[derive(Default)]
struct Past {
    latest: HashMap<String, EventBytes>,
    new: Vec<EventBytes>,
    last: Sequence,
}

impl Past {
    fn known_to(batch: &Batch<'_>, last: Sequence) -> Result<Self> {
        let mut latest = HashMap::default();
        for (key, first) in &batch.profiles.remembered {
            let event = Event::decode(Sequence(first.sequence.cast_unsigned()), &first.event.bytes);
            latest.insert(key.clone(), EventBytes::of(&event.map_err(|it| damaged(IDS, it))?));
        }
        for ((account, id), row) in &batch.stored {
            latest.insert(key_text(Key::Record { account, id }), event_of(row)?);
        }
        Ok(Self { latest, new: Vec::new(), last })
    }
}

impl Book for Past {
    type Error = Infallible;

    fn recall(&mut self, key: Key<'_>, _: usize) -> Result<Vec<EventBytes>, Infallible> {
        Ok(Vec::from_iter(self.latest.get(&key_text(key)).cloned()))
    }

    fn append(&mut self, event: &NewEvent<'_>, _: &[(Stream, Posting)]) {
        self.last = self.last.next();
        let stored = EventBytes::of_new(&Event { sequence: self.last, ..event.clone() });
        event.visit_keys(|key| drop(self.latest.insert(key_text(key), stored.clone())));
        self.new.push(stored);
    }
}

/// The event that wrote a record's row, as far as the rules look at it.
fn event_of(row: &Row) -> Result<EventBytes> {
    let value = |money: model::Money| {
        model::Decimal::new(money.amount.0, money.scale).expect("an amount fits")
    };
    let (amount, balance) = (value(row.amount()?), row.balance()?.map(value));
    let record =
        Record { asset: &row.asset, amount, counterparty: row.counterparty.as_deref(), balance };
    let details = Details {
        at: Some(row.time()),
        kind: row.kind.as_deref(),
        memo: row.memo.as_deref(),
        metadata: row.metadata.as_deref(),
    };
    let (record, details) = (row.lane != Lane::Deleted).then_some((record, details)).unzip();
    let action = Action::Record { account: &row.account, revision: row.revision(), row: record };
    let operation = Operation { id: &row.id, action, details: details.unwrap_or_default() };
    Ok(EventBytes::of(&Event {
        sequence: Sequence(row.sequence.cast_unsigned()),
        booked_at: row.time(),
        sender: "",
        command: Some(Command::Operation(operation)),
        refusal: None,
        movements: Default::default(),
        notes: Vec::new(),
    }))
}
