//! Questions that may need the disk.
//!
//! Each asks the writer for a view and does the rest on the caller's thread, which it blocks.

use std::fmt;
use std::str::FromStr;

use ledger::{BalanceView, HoldView, Past};
use model::{BalanceNumber, Code, EventBytes, Key, Lane, Problem, Receipt, Sequence, Stream};
use store::{StoreError, View};

use crate::{Engine, QueryError};

/// An operation that the ledger remembers.
#[derive(Clone, Debug)]
pub struct Found {
    pub event: EventBytes,
    pub receipt: Receipt,
}

/// Balances as they all stood at one sequence. A page may be short and still have a `next`.
#[derive(Clone, Debug)]
pub struct BalancesPage {
    pub sequence: Sequence,
    pub balances: Vec<BalanceView>,
    pub next: Option<BalancesCursor>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BalancesCursor {
    sequence: Sequence,
    start: BalanceNumber,
}

impl BalancesCursor {
    /// The first page of the balances as they stood at `sequence`.
    pub fn at(sequence: Sequence) -> Self {
        Self { sequence, start: BalanceNumber(0) }
    }
}

impl fmt::Display for BalancesCursor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}-{}", self.sequence, self.start.0)
    }
}

impl FromStr for BalancesCursor {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let parse = |(sequence, start): (&str, &str)| {
            Some(Self {
                sequence: Sequence(sequence.parse().ok()?),
                start: BalanceNumber(start.parse().ok()?),
            })
        };
        text.split_once('-').and_then(parse).ok_or_else(foreign_cursor)
    }
}

fn foreign_cursor() -> Problem {
    Problem::new(Code::InvalidField, "cursor is not one that this ledger gave out")
}

impl Engine {
    /// Every event so far.
    pub fn view(&self) -> Result<View, QueryError> {
        Ok(self.inspect(|machine| machine.store().view([])).wait()?)
    }

    /// Everything that has happened under an id.
    pub fn past<'a>(&self, id: &'a str) -> Result<Past<'a>, QueryError> {
        let owned = id.to_owned();
        let search = self.inspect(move |machine| {
            (machine.store().view([]), machine.store().lookup(Key::Id(&owned)))
        });
        let (view, lookup) = search.wait()?;
        Ok(Past::new(id, view.recall(lookup, Key::Id(id))?))
    }

    /// The operation that has `id`, with its latest result.
    pub fn operation(&self, id: &str) -> Result<Option<Found>, QueryError> {
        let past = self.past(id)?;
        Ok(past.owner().map(|event| Found {
            event: EventBytes::of(&event),
            receipt: Receipt { duplicate: false, ..past.receipt(&event) },
        }))
    }

    /// A hold, open or not.
    pub fn hold(&self, id: &str) -> Result<Option<HoldView>, QueryError> {
        let owned = id.to_owned();
        let search = self.inspect(move |machine| {
            let ended =
                || Box::new((machine.store().view([]), machine.store().lookup(Key::Id(&owned))));
            machine.ledger().open_hold(&owned).ok_or_else(ended)
        });
        let (view, lookup) = match search.wait()? {
            Ok(open) => return Ok(Some(open)),
            Err(ended) => *ended,
        };
        let past = Past::new(id, view.recall(lookup, Key::Id(id))?);
        Ok(past
            .hold()
            .map(|(last, hold)| HoldView::new(&hold, last.from.account, last.asset, last.scale)))
    }

    /// Up to `limit` balances. Later pages show the amounts of the first page's sequence, however
    /// much has been booked since.
    pub fn balances(
        &self,
        cursor: Option<BalancesCursor>,
        limit: usize,
    ) -> Result<BalancesPage, QueryError> {
        let page = self.inspect(move |machine| {
            let cursor = cursor.unwrap_or(BalancesCursor::at(machine.ledger().sequence()));
            let (balances, next) = machine.ledger().balances(cursor.start, limit);
            let changed =
                balances.iter().filter(|(_, balance)| balance.changed_by > cursor.sequence);
            let view = machine.store().view(changed.map(|(number, _)| *number));
            (cursor.sequence, balances, next, view)
        });
        let (sequence, current, next, view) = page.wait()?;
        if sequence > view.sequence() {
            return Err(foreign_cursor().into());
        }
        let then = current
            .into_iter()
            .map(|(number, balance)| wind_back(&view, number, balance, sequence));
        let balances = then.filter_map(Result::transpose).collect::<Result<_, _>>()?;
        Ok(BalancesPage {
            sequence,
            balances,
            next: next.map(|start| BalancesCursor { sequence, start }),
        })
    }
}

/// The balance as it stood at `sequence`, or `None` if nothing had reached it by then.
fn wind_back(
    view: &View,
    number: BalanceNumber,
    now: BalanceView,
    sequence: Sequence,
) -> Result<Option<BalanceView>, StoreError> {
    if now.changed_by <= sequence {
        return Ok(Some(now));
    }
    let mut last = None;
    for lane in [Lane::Booked, Lane::Held] {
        for run in view.runs(Stream::new(number, lane))? {
            if run.summary.sequence_max <= sequence {
                last = last.max(Some(run.summary.sequence_max));
            } else if run.summary.sequence_min <= sequence {
                last = last.max(
                    run.open()?.iter().map(|row| row.sequence).filter(|&row| row <= sequence).max(),
                );
            }
        }
    }
    let Some(changed_by) = last else { return Ok(None) };
    view.read_event(changed_by, |event| {
        let in_asset = event.movements.iter().filter(|movement| movement.asset == now.asset);
        let mut positions =
            in_asset.flat_map(|movement| [Some(movement.from), movement.to]).flatten();
        let position = positions.rfind(|position| position.account == now.account)?;
        let scale = now.total.scale;
        Some(BalanceView {
            total: position.total.at_scale(scale),
            available: position.available().at_scale(scale),
            frozen: position.frozen.at_scale(scale),
            version: position.version,
            changed_by,
            ..now.clone()
        })
    })
}
