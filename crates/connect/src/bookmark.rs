//! What a sink remembers, all of it in the target: its cursor and its parked operations.

use model::{Sequence, Time};

use crate::error::Result;
use crate::table::{columns, row};
use crate::{Mode, Row, SinkError, Table, Target, Value};

/// One row for each mode. Were it keyed by the sink's name, renaming a sink would apply every
/// operation a second time.
pub static CURSOR: Table = Table {
    name: "tallyhold_cursor",
    columns: columns![
        job: Name, sink: Name, ledger: Name, sequence: Integer, chain: Name, stamp: Integer,
    ],
    key_length: 1,
    indexes: &[],
    changes: true,
};

/// The operations before the cursor that have not been written.
pub static PARKED: Table = Table {
    name: "tallyhold_parked",
    columns: columns![
        job: Name, sequence: Integer, id: Name, op: Name, state: Name, tries: Integer,
        tried_at: Time, error: Text,
    ],
    key_length: 2,
    indexes: &[],
    changes: true,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Cursor {
    pub sink: String,
    pub ledger: String,
    pub sequence: Sequence,
    /// The ledger's chain hash at `sequence`.
    pub chain: String,
    /// Random, and new with every transaction, since trying a parked operation leaves the sequence
    /// as it is. A counter could come round again after the database is restored.
    pub stamp: i64,
}

#[derive(Clone, Debug)]
pub(crate) struct Parked {
    pub sequence: Sequence,
    pub id: Option<String>,
    pub op: String,
    pub stage: Stage,
    pub tries: u32,
    pub tried_at: Option<Time>,
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// Behind an earlier operation on one of its accounts.
    Waiting,
    Retrying,
    Manual,
    /// By a person. It holds nothing up, and stays as the record of why the row is missing.
    Skipped,
}

impl Stage {
    const ALL: [Self; 4] = [Self::Waiting, Self::Retrying, Self::Manual, Self::Skipped];

    fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Retrying => "retrying",
            Self::Manual => "manual",
            Self::Skipped => "skipped",
        }
    }
}

impl Cursor {
    pub fn new_stamp() -> i64 {
        fastrand::i64(0..)
    }

    pub fn row(&self, mode: Mode) -> Row {
        let stamp = Value::Integer(self.stamp);
        row![mode.name(), &*self.sink, &*self.ledger, self.sequence, &*self.chain, stamp]
    }

    pub async fn read(target: &mut dyn Target, mode: Mode) -> Result<Option<Self>> {
        let parse = |row: &[Value]| {
            let [_, sink, ledger, sequence, chain, stamp] = row else { return None };
            Some(Self {
                sink: sink.as_text()?.into(),
                ledger: ledger.as_text()?.into(),
                sequence: Sequence(sequence.as_integer()?.try_into().ok()?),
                chain: chain.as_text()?.into(),
                stamp: stamp.as_integer()?,
            })
        };
        Ok(read(target, &CURSOR, mode, parse).await?.pop())
    }
}

impl Parked {
    pub fn row(&self, mode: Mode) -> Row {
        let (id, stage, tries) = (self.id.as_deref(), self.stage.name(), u64::from(self.tries));
        let error = Value::prose(self.error.as_deref());
        row![mode.name(), self.sequence, id, &*self.op, stage, tries, self.tried_at, error]
    }

    pub async fn read(target: &mut dyn Target, mode: Mode) -> Result<Vec<Self>> {
        let parse = |row: &[Value]| {
            let [_, sequence, id, op, stage, tries, tried_at, error] = row else { return None };
            Some(Self {
                sequence: Sequence(sequence.as_integer()?.try_into().ok()?),
                id: id.as_text().map(Into::into),
                op: op.as_text()?.into(),
                stage: Stage::ALL.into_iter().find(|it| stage.as_text() == Some(it.name()))?,
                tries: tries.as_integer()?.try_into().ok()?,
                tried_at: if let Value::Time(time) = tried_at { Some(*time) } else { None },
                error: error.as_text().map(Into::into),
            })
        };
        let mut parked = read(target, &PARKED, mode, parse).await?;
        parked.sort_by_key(|parked| parked.sequence);
        Ok(parked)
    }
}

async fn read<T>(
    target: &mut dyn Target,
    table: &Table,
    mode: Mode,
    parse: impl Fn(&[Value]) -> Option<T>,
) -> Result<Vec<T>> {
    let mut rows = Vec::new();
    let mut keep = |row: Row| {
        if row[0].as_text() == Some(mode.name()) {
            rows.push(parse(&row));
        }
    };
    let selected = target.select(table, i64::MIN..=i64::MAX, &mut keep).await;
    selected.map_err(|fault| fault.within(table.name))?;
    let damaged = || SinkError::Unfit(format!("{} has a row that no sink wrote", table.name));
    rows.into_iter().collect::<Option<_>>().ok_or_else(damaged)
}
