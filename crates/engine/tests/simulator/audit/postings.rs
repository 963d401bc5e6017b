//! The rows of every account's history.

use std::collections::BTreeMap;

use ledger::{Books, Ledger};
use model::{Action, Effect, Lane, Operation, Posting, Sequence, Stream, Time};
use store::{StoreError, Summary, View};

use crate::naive::{Entry, Name, State, record_key};

/// A posting with names in place of numbers. An absent kind or counterparty is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row<'a> {
    pub at: Time,
    pub sequence: Sequence,
    pub leg: u64,
    pub kind: &'a str,
    pub counterparty: &'a str,
    pub amount: i128,
}

/// Sorted rows, by account, asset and lane.
pub type Streams<'a> = BTreeMap<(&'a str, &'a str, Lane), Vec<Row<'a>>>;

/// The rows that `entries` should have left. `state` gives the assets' scales.
pub fn rows(entries: &[Entry], state: &State) -> Streams<'static> {
    let mut streams = Streams::new();
    let mut add =
        |account, asset, lane, row| streams.entry((account, asset, lane)).or_default().push(row);
    let mut standing: BTreeMap<_, (Name, Row<'_>)> = BTreeMap::new();
    for entry in entries {
        let sequence = entry.sequence;
        for (leg, moved) in (0..).step_by(2).zip(&entry.movements) {
            let (at, kind) =
                entry.operation().map(|whole| time_and_kind(whole, moved.step)).unwrap_or_default();
            let (at, kind) = (at.unwrap_or(entry.booked_at), kind.unwrap_or(""));
            let row =
                |leg, counterparty, amount| Row { at, sequence, leg, kind, counterparty, amount };
            let (from, asset, amount) = (moved.from.account, moved.asset, moved.amount.0);
            if let Some(to) = moved.to {
                add(from, asset, Lane::Booked, row(leg, to.account, -amount));
                add(to.account, asset, Lane::Booked, row(leg + 1, from, amount));
            } else if amount != 0 {
                let sign = if moved.effect == Effect::Release { 1 } else { -1 };
                add(from, asset, Lane::Held, row(leg, "", sign * amount));
            }
        }
        let Some(operation) = entry.operation() else { continue };
        let Some((key @ (account, _), _)) = record_key(operation) else { continue };
        if let Some((asset, old)) = standing.remove(&key) {
            add(account, asset, Lane::Retracted, Row { sequence, leg: old.sequence.0, ..old });
        }
        if let Action::Record { row: Some(record), .. } = operation.action {
            let row = Row {
                at: operation.details.at.unwrap(),
                sequence,
                leg: 0,
                kind: operation.details.kind.unwrap_or(""),
                counterparty: record.counterparty.unwrap_or(""),
                amount: state.minor_units(record.amount, record.asset).unwrap(),
            };
            add(account, record.asset, Lane::Recorded, row);
            standing.insert(key, (record.asset, row));
        }
    }
    streams.values_mut().for_each(|rows| rows.sort_unstable());
    streams
}

fn time_and_kind(whole: &Operation<'static>, step: u16) -> (Option<Time>, Option<Name>) {
    let own = match &whole.action {
        Action::Atomic { steps } => steps[usize::from(step)].details,
        _ => whole.details,
    };
    (own.at.or(whole.details.at), own.kind.or(whole.details.kind))
}

pub fn check(
    view: &View,
    books: &[Books],
    ledger: &Ledger,
    expected: Streams<'_>,
) -> Result<(), StoreError> {
    let mut real = Streams::new();
    for (books, lane) in books.iter().flat_map(|books| Lane::ALL.map(|lane| (books, lane))) {
        for run in view.runs(Stream::new(books.number, lane))? {
            let postings = Vec::from_iter(run.open()?.iter());
            check_run(&postings, run.summary);
            let named = postings.iter().map(
                |&Posting { at, sequence, leg, kind, counterparty, amount }| {
                    let (kind, counterparty) = (ledger.name(kind), ledger.name(counterparty));
                    Row { at, sequence, leg, kind, counterparty, amount: amount.0 }
                },
            );
            real.entry((&books.account, &books.asset, lane)).or_default().extend(named);
        }
    }
    real.values_mut().for_each(|rows| rows.sort_unstable());
    assert_eq!(Vec::from_iter(real.keys()), Vec::from_iter(expected.keys()));
    for (stream, rows) in &real {
        assert_eq!(rows, &expected[stream], "{stream:?}");
    }
    Ok(())
}

/// Queries trust a run's summary without opening it.
fn check_run(rows: &[Posting], summary: Summary) {
    assert!(rows.is_sorted());
    assert_eq!(summary.count as usize, rows.len());
    assert_eq!((summary.first_at, summary.last_at), (rows[0].at, rows[rows.len() - 1].at));
    let sequences = || rows.iter().map(|row| row.sequence);
    assert_eq!(
        Some((summary.sequence_min, summary.sequence_max)),
        sequences().min().zip(sequences().max())
    );
    let sum = |sign: i128| rows.iter().map(|row| (sign * row.amount.0).max(0)).sum::<i128>();
    assert_eq!((summary.money_in.0, summary.money_out.0), (sum(1), sum(-1)));
}
