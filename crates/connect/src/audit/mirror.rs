//! Auditing a mirror: the events are made into rows again, and those are compared with its tables.
//!
//! Only the tables whose rows change need the snapshot. Operations and postings up to the cursor
//! stay as they are, so they are compared afterwards, a range at a time.

use std::ops::{ControlFlow, RangeInclusive};

use compact_str::CompactString;
use foldhash::HashMap;
use model::Sequence;

use super::{Auditor, Difference};
use crate::error::Result;
use crate::mirror::{self, BALANCES, HOLDS, OPERATIONS, POSTINGS, RECORDS, Rows};
use crate::{Row, Table, Value, feed, pump};

/// How many rows are compared, or mended, at a time.
const ROWS_PER_ROUND: usize = 20_000;

type Key = [CompactString; 2];

/// What is known of one key.
#[derive(Default)]
struct Pair {
    /// The database's row, packed to save memory.
    found: Option<Box<str>>,
    expected: Expected,
}

#[derive(Default)]
enum Expected {
    #[default]
    Nothing,
    AsFound,
    Other(Row),
}

struct Comparison {
    table: &'static Table,
    pairs: HashMap<Key, Pair>,
}

/// Each value as text that is the same however the database keeps it.
fn texts(row: &[Value]) -> Vec<Option<String>> {
    let text = |value: &Value| match value.as_decimal() {
        Some(decimal) => Some(decimal.to_string()),
        None => (*value != Value::Null).then(|| value.to_string()),
    };
    row.iter().map(text).collect()
}

fn pack(row: &[Value]) -> Box<str> {
    serde_json::to_string(&texts(row)).expect("strings print").into()
}

impl Comparison {
    fn new(table: &'static Table) -> Self {
        Self { table, pairs: HashMap::default() }
    }

    fn pair(&mut self, row: &Row) -> &mut Pair {
        let key =
            [0, self.table.key_length - 1].map(|at| compact_str::format_compact!("{}", row[at]));
        self.pairs.entry(key).or_default()
    }

    fn expect(&mut self, rows: &Rows) {
        for row in mirror::of_table(self.table, rows.iter()) {
            let pair = self.pair(row);
            let same = pair.found.as_ref().is_some_and(|found| *found == pack(row));
            pair.expected = if same { Expected::AsFound } else { Expected::Other(row.clone()) };
        }
    }

    /// The ledger's row and the database's, wherever they differ, in the order of their keys.
    fn differences(self) -> impl Iterator<Item = (Option<Row>, Option<Row>)> {
        let mut pairs: Vec<_> = self
            .pairs
            .into_iter()
            .filter(|it| !matches!(it.1.expected, Expected::AsFound))
            .collect();
        pairs.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        let unpack = move |packed: Box<str>| {
            let texts: Vec<Option<String>> = serde_json::from_str(&packed).expect("it was packed");
            let columns = self.table.columns.iter().zip(texts);
            columns
                .map(|(it, text)| text.map_or(Value::Null, |text| Value::parse(it.kind, &text)))
                .collect()
        };
        pairs.into_iter().map(move |(_, Pair { found, expected })| {
            let expected = if let Expected::Other(row) = expected { Some(row) } else { None };
            (expected, found.map(unpack))
        })
    }
}

/// Shows only the columns that differ.
fn describe(table: &Table, ours: Option<&Row>, theirs: Option<&Row>) -> Difference {
    let either = ours.or(theirs).expect("one side has the row");
    let (left, right) = (ours.map(|row| texts(row)), theirs.map(|row| texts(row)));
    let differs = |at: &usize| match (&left, &right) {
        (Some(left), Some(right)) => left[*at] != right[*at],
        _ => either[*at] != Value::Null,
    };
    let show = |row: &Row, columns: &mut dyn Iterator<Item = usize>| {
        let shown = columns.map(|at| format!("{}={}", table.columns[at].name, row[at]));
        shown.collect::<Vec<_>>().join(" ")
    };
    let rest = |row: &Row| show(row, &mut (table.key_length..row.len()).filter(differs));
    let account = table.columns.iter().position(|column| column.name == "account");
    Difference {
        table: table.name.into(),
        key: show(either, &mut (0..table.key_length)),
        account: account.map(|at| either[at].to_string()),
        ledger: ours.map(rest),
        database: theirs.map(rest),
        drift: None,
    }
}

impl Auditor {
    pub(super) async fn mirror(&mut self, repair: bool) -> Result<()> {
        let end = self.report.sequence;
        let mut whole = [&BALANCES, &HOLDS, &RECORDS].map(Comparison::new);
        for comparison in &mut whole {
            self.read(comparison, i64::MIN..=i64::MAX).await?;
        }
        let mut outside = [&OPERATIONS, &POSTINGS].map(Comparison::new);
        for comparison in &mut outside {
            self.read(comparison, i64::MIN..=0).await?;
            self.read(comparison, end.0 as i64 + 1..=i64::MAX).await?;
        }
        self.target.rollback().await?;

        let mut after = Sequence(0);
        while after < end {
            let (rows, last) = self.replay(after).await?;
            whole.iter_mut().for_each(|comparison| comparison.expect(&rows));
            for mut comparison in [&OPERATIONS, &POSTINGS].map(Comparison::new) {
                self.target.snapshot().await?;
                self.read(&mut comparison, after.0 as i64 + 1..=last.0 as i64).await?;
                self.target.rollback().await?;
                comparison.expect(&rows);
                self.conclude(comparison, repair).await?;
            }
            after = last;
        }
        for comparison in outside.into_iter().chain(whole) {
            self.conclude(comparison, repair).await?;
        }
        Ok(())
    }

    async fn read(&mut self, into: &mut Comparison, sequences: RangeInclusive<i64>) -> Result<()> {
        let (table, parked, count) = (into.table, &self.parked, &mut self.report.rows);
        let mut keep = |row: Row| {
            // A parked operation may have been written since the snapshot.
            let sequence = row[0].as_integer().filter(|_| !table.changes);
            if !sequence.is_some_and(|sequence| parked.contains(&Sequence(sequence as u64))) {
                *count += 1;
                into.pair(&row).found = Some(pack(&row));
            }
        };
        let selected = self.target.select(table, sequences, &mut keep).await;
        Ok(selected.map_err(|fault| fault.within(table.name))?)
    }

    /// The rows of the next events, and the last sequence that they cover.
    async fn replay(&self, after: Sequence) -> Result<(Rows, Sequence)> {
        let (parked, end) = (self.parked.clone(), self.report.sequence);
        let replay = self.feed.spawn(move |_, view| {
            let (mut rows, mut last) = (Vec::new(), after);
            view.visit_events(after, |event| {
                last = event.sequence;
                if feed::is_applied(event) && !parked.contains(&last) {
                    rows.extend(mirror::rows(event));
                }
                let enough = last == end || rows.len() >= ROWS_PER_ROUND;
                if enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
            Ok((rows, last))
        });
        replay.finish().await
    }

    async fn conclude(&mut self, comparison: Comparison, repair: bool) -> Result<()> {
        let (table, mut differences) = (comparison.table, comparison.differences().peekable());
        while differences.peek().is_some() {
            let some: Vec<_> = differences.by_ref().take(ROWS_PER_ROUND).collect();
            for (ours, theirs) in &some {
                self.report.extend(Some(describe(table, ours.as_ref(), theirs.as_ref())));
            }
            if repair {
                pump::patiently(self.mend(table, &some)).await?;
                self.report.repaired += some.len() as u64;
            }
        }
        Ok(())
    }

    /// A row that the sink has written since the snapshot has a higher sequence, so neither the
    /// delete nor the upsert touches it.
    async fn mend(&mut self, table: &Table, pairs: &[(Option<Row>, Option<Row>)]) -> Result<()> {
        let right: Vec<_> = pairs.iter().filter_map(|pair| pair.0.as_ref()).collect();
        let wrong: Vec<_> = pairs.iter().filter_map(|pair| pair.1.as_ref()).collect();
        self.target.begin().await?;
        if !wrong.is_empty() {
            self.target.delete(table, &wrong).await?;
        }
        match &right[..] {
            [] => {}
            rows if table.changes => self.target.upsert(table, rows).await?,
            rows => self.target.insert(table, rows).await?,
        }
        Ok(self.target.commit().await?)
    }
}
