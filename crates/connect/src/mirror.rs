//! Mirror mode: the tables that a sink keeps for itself, and the rows that each event gives them.

use engine::ledger::Ledger;
use foldhash::HashMap;
use model::wire::OperationJson;
use model::{Action, Decimal, Event, Movement, Note, Operation, Position, Sequence};

use crate::table::{columns, row};
use crate::{Fault, Row, Table, Target, Value};

/// Every applied operation and expiry. `operation` is the JSON that would send it again.
pub static OPERATIONS: Table = Table {
    name: "tallyhold_operations",
    columns: columns![
        sequence: Integer, id: Name, op: Name, at: Time, booked_at: Time, sender: Text,
        operation: Json,
    ],
    key_length: 1,
    indexes: &[&["id"]],
    changes: false,
};

/// Every change of a total, signed, with the total that it left.
pub static POSTINGS: Table = Table {
    name: "tallyhold_postings",
    columns: columns![
        sequence: Integer, leg: Integer, id: Name, op: Name, at: Time, account: Name, asset: Name,
        amount: Amount, balance: Amount, counterparty: Name, kind: Text, memo: Text, metadata: Json,
    ],
    key_length: 2,
    indexes: &[&["account", "at"]],
    changes: false,
};

pub static BALANCES: Table = Table {
    name: "tallyhold_balances",
    columns: columns![
        account: Name, asset: Name, total: Amount, available: Amount, frozen: Amount,
        version: Integer, sequence: Integer,
    ],
    key_length: 2,
    indexes: &[],
    changes: true,
};

pub static HOLDS: Table = Table {
    name: "tallyhold_holds",
    columns: columns![
        id: Name, account: Name, asset: Name, amount: Amount, remaining: Amount, settled: Amount,
        released: Amount, state: Name, expires_at: Time, sequence: Integer,
    ],
    key_length: 1,
    indexes: &[&["account"]],
    changes: true,
};

/// Other systems' history. A deleted row keeps its key, so that no older revision can come back.
pub static RECORDS: Table = Table {
    name: "tallyhold_records",
    columns: columns![
        account: Name, id: Name, revision: Amount, deleted: Flag, at: Time, asset: Name,
        amount: Amount, balance: Amount, counterparty: Name, kind: Text, memo: Text, metadata: Json,
        sequence: Integer,
    ],
    key_length: 2,
    indexes: &[&["account", "at"]],
    changes: true,
};

/// `customers` is a JSON array of all the account's owners.
pub static ACCOUNTS: Table = Table {
    name: "tallyhold_accounts",
    columns: columns![
        account: Name, status: Name, channel: Flag, customers: Json, metadata: Json,
        sequence: Integer,
    ],
    key_length: 1,
    indexes: &[],
    changes: true,
};

pub static CUSTOMERS: Table = Table {
    name: "tallyhold_customers",
    columns: columns![customer: Name, metadata: Json, sequence: Integer],
    key_length: 1,
    indexes: &[],
    changes: true,
};

/// In the order in which a transaction writes them.
pub static TABLES: [&Table; 7] =
    [&OPERATIONS, &POSTINGS, &BALANCES, &HOLDS, &RECORDS, &CUSTOMERS, &ACCOUNTS];

pub type Rows = Vec<(&'static Table, Row)>;

/// The rows that follow from an event alone: those of all tables but accounts and customers.
pub fn rows(event: &Event<'_>) -> Rows {
    let operation = event.operation();
    let mut rows = Vec::with_capacity(1 + 4 * event.movements.len());
    let (id, op) = id_and_op(event);
    let json = OperationJson::of(event)
        .map(|json| serde_json::to_string(&json).expect("a stored operation prints"));
    let at = operation.and_then(|operation| operation.details.at).unwrap_or(event.booked_at);
    let sender = Value::prose(Some(event.sender));
    rows.push((&OPERATIONS, row![event.sequence, id, op, at, event.booked_at, sender, json]));
    for (index, movement) in (0..).zip(&event.movements) {
        moved(event, index, movement, &mut rows);
    }
    rows.extend(operation.and_then(|operation| recorded(event, operation)));
    rows
}

/// An expiry goes by the id of its hold.
pub fn id_and_op<'a>(event: &Event<'a>) -> (Option<&'a str>, &'static str) {
    match event.operation() {
        Some(operation) => {
            (Some(operation.id).filter(|id| !id.is_empty()), operation.action.name())
        }
        None => (event.movements.first().and_then(|movement| Some(movement.hold?.id)), "expire"),
    }
}

fn moved(event: &Event<'_>, index: u64, movement: &Movement<'_>, rows: &mut Rows) {
    let Movement { asset, from, .. } = *movement;
    let money = |amount: model::Amount| amount.at_scale(movement.scale);
    let sequence = event.sequence;
    if let (Some(to), Some(operation)) = (movement.to, event.operation()) {
        let (details, at) = (operation.step_details(movement.step), event.at(movement.step));
        let posting = |leg: u64, own: Position<'_>, other: Position<'_>, amount| {
            let (id, op) = (operation.id, operation.action.name());
            let (kind, memo) = (Value::prose(details.kind), Value::prose(details.memo));
            let (amount, balance) = (money(amount), money(own.total));
            #[rustfmt::skip]
            let row = row![
                sequence, leg, id, op, at, own.account, asset, amount, balance, other.account,
                kind, memo, details.metadata,
            ];
            (&POSTINGS, row)
        };
        rows.push(posting(2 * index, from, to, -movement.amount));
        rows.push(posting(2 * index + 1, to, from, movement.amount));
    }
    // Moving only a deadline changes no balance.
    for own in [Some(from), movement.to].into_iter().flatten() {
        if !movement.amount.is_zero() {
            let [total, available, frozen] = [own.total, own.available(), own.frozen].map(money);
            let row = row![own.account, asset, total, available, frozen, own.version, sequence];
            rows.push((&BALANCES, row));
        }
    }
    if let Some(hold) = movement.hold {
        let [amount, remaining, settled, released] =
            [hold.amount, hold.remaining(), hold.settled, hold.released].map(money);
        #[rustfmt::skip]
        let row = row![
            hold.id, from.account, asset, amount, remaining, settled, released, hold.state.name(),
            hold.expires_at, sequence,
        ];
        rows.push((&HOLDS, row));
    }
}

fn recorded(event: &Event<'_>, operation: &Operation<'_>) -> Option<(&'static Table, Row)> {
    let Action::Record { account, revision, row: record } = operation.action else { return None };
    let money = |decimal: Decimal| {
        let scale = event.scale(0).unwrap_or(decimal.scale());
        Some(decimal.to_amount(scale).ok()?.at_scale(scale))
    };
    let details = record.map(|_| operation.details).unwrap_or_default();
    let row = row![
        account,
        operation.id,
        // A revision may use all 64 bits, which no signed integer holds.
        model::Amount(revision.into()).at_scale(0),
        record.is_none(),
        record.map(|_| event.at(0)),
        record.map(|record| record.asset),
        record.and_then(|record| money(record.amount)),
        record.and_then(|record| money(record.balance?)),
        record.and_then(|record| record.counterparty),
        Value::prose(details.kind),
        Value::prose(details.memo),
        details.metadata,
        event.sequence,
    ];
    Some((&RECORDS, row))
}

/// An account or customer whose details an event changed. The event holds only the change, so the
/// row comes from the ledger as it is now.
pub(crate) enum Profile {
    Account(String),
    Customer(String),
}

impl Profile {
    pub fn changed_by(event: &Event<'_>) -> Vec<Self> {
        let opened = event.notes.iter().filter_map(|note| match note {
            Note::Opened(account) => Some(Self::Account((*account).into())),
            _ => None,
        });
        let named = event.operation().and_then(|operation| match operation.action {
            Action::OpenAccount { account, .. } | Action::UpdateAccount { account, .. } => {
                Some(Self::Account(account.into()))
            }
            Action::UpdateCustomer { customer } => Some(Self::Customer(customer.into())),
            _ => None,
        });
        opened.chain(named).collect()
    }

    pub fn row(&self, ledger: &Ledger, sequence: Sequence) -> Option<(&'static Table, Row)> {
        Some(match self {
            Self::Account(name) => {
                let account = ledger.account(name)?;
                let owners: Vec<&str> = account.customers.iter().map(|it| it.as_str()).collect();
                let owners = serde_json::to_string(&owners).expect("strings print");
                let (status, metadata) = (account.status.name(), account.metadata.as_deref());
                (&ACCOUNTS, row![&**name, status, account.channel, owners, metadata, sequence])
            }
            Self::Customer(name) => {
                (&CUSTOMERS, row![&**name, ledger.customer(name)?.metadata.as_deref(), sequence])
            }
        })
    }
}

/// The rows of one table, with only the last of those that share a key.
pub(crate) fn of_table<'a>(
    table: &Table,
    rows: impl DoubleEndedIterator<Item = &'a (&'static Table, Row)>,
) -> Vec<&'a Row> {
    let rows = rows.filter(|(owner, _)| std::ptr::eq(*owner, table)).map(|(_, row)| row);
    if !table.changes {
        return rows.collect();
    }
    let mut last = HashMap::default();
    for row in rows.rev() {
        last.entry((row[0].as_text(), row[table.key_length - 1].as_text())).or_insert(row);
    }
    // In the order of the key, which is kinder to the database's index.
    let mut last: Vec<_> = last.into_iter().collect();
    last.sort_unstable_by_key(|(key, _)| *key);
    last.into_iter().map(|(_, row)| row).collect()
}

pub(crate) async fn write<'a>(
    target: &mut dyn Target,
    rows: impl DoubleEndedIterator<Item = &'a (&'static Table, Row)> + Clone,
) -> Result<(), Fault> {
    for table in TABLES {
        let written = match &of_table(table, rows.clone())[..] {
            [] => Ok(()),
            rows if table.changes => target.upsert(table, rows).await,
            rows => target.insert(table, rows).await,
        };
        written.map_err(|fault| fault.within(table.name))?;
    }
    Ok(())
}
