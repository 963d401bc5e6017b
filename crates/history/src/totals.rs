//! Money in, money out and the number of rows: for a whole query, or by day, month or name.
//!
//! A retraction is a copy of the row that it takes off, so it falls in the same group and is simply
//! subtracted. That keeps summaries usable however many rows have been replaced.

use std::collections::BTreeMap;

use ethnum::I256;
use foldhash::HashMap;
use model::{Amount, Lane, Problem, Sequence, Time};
use serde::Serialize;
use store::{Rows, Summary};

use crate::calendar::Calendar;
use crate::entry::Facts;
use crate::error::{Result, check_group_count};
use crate::scope::{Row, Scope};
use crate::snapshot::Book;
use crate::walk::Opened;
use crate::{GroupBy, History, Sum};

/// The most groups in one answer, counted once for each asset.
pub const GROUPS_MAX: usize = 200_000;

/// By asset. An asset with no rows is left out.
pub type Totals = BTreeMap<String, Total>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = HistoryTotal))]
pub struct Total {
    #[serde(rename = "in")]
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub money_in: Sum,
    /// Positive, like `in`.
    #[serde(rename = "out")]
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub money_out: Sum,
    /// Freezes and releases are counted here, but are neither in nor out.
    pub count: u64,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = HistoryGroups))]
pub struct Groups {
    /// In the order of their keys. Empty if the query has no `by`.
    pub groups: Vec<Group>,
    #[cfg_attr(feature = "openapi", schema(value_type = BTreeMap<String, Total>))]
    pub totals: Totals,
    #[cfg_attr(feature = "openapi", schema(value_type = u64))]
    pub as_of: Sequence,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = HistoryGroup))]
pub struct Group {
    /// `2026-01-31`, `2026-01` or a name. Null for the rows with no kind or no counterparty.
    pub key: Option<String>,
    #[cfg_attr(feature = "openapi", schema(value_type = BTreeMap<String, Total>))]
    pub totals: Totals,
}

impl History {
    pub fn totals(&self) -> Result<Totals> {
        Ok(self.tally(None, |_| ())?.totals())
    }

    pub fn groups(&self) -> Result<Groups> {
        let tally = self.tally(self.query.by, |_| ())?;
        let groups = self.query.by.map(|by| self.name_groups(by, &tally)).transpose()?;
        Ok(Groups { groups: groups.unwrap_or_default(), totals: tally.totals(), as_of: self.as_of })
    }

    /// Under a text filter, `on_match` is shown the rows that count, a run at a time.
    pub(crate) fn tally<'a>(
        &'a self,
        by: Option<GroupBy>,
        mut on_match: impl FnMut(&Opened<'a>),
    ) -> Result<Tally<'a>> {
        let mut keys = match by {
            None => Keys::One,
            Some(GroupBy::Kind) => Keys::Kind,
            Some(GroupBy::Counterparty) => Keys::Counterparty,
            Some(by) => Keys::Time(Calendar::new(&self.query.zone, by == GroupBy::Month)),
        };
        let (scope, text) = (self.scope(), &self.query.filter.text);
        if text.is_empty() {
            return Tally::of_columns(scope, &mut keys);
        }
        let mut tally = Tally::default();
        scope.search(text, |opened| {
            on_match(opened);
            let Opened { book, lane, rows, picks } = opened;
            tally.add_picks(&mut keys, (*book, *lane), rows, picks, false)
        })?;
        Ok(tally)
    }

    fn name_groups(&self, by: GroupBy, tally: &Tally<'_>) -> Result<Vec<Group>> {
        let mut found: BTreeMap<i64, (Option<(Sequence, u64)>, Totals)> = BTreeMap::new();
        for (&(asset, scale), groups) in &tally.0 {
            for (&key, figures) in groups.iter().filter(|(_, figures)| figures.count > 0) {
                let (_, totals) = found.entry(key).or_insert((figures.example, Totals::new()));
                totals.insert(asset.into(), figures.total(scale));
            }
        }
        if let GroupBy::Day | GroupBy::Month = by {
            let calendar = Calendar::new(&self.query.zone, by == GroupBy::Month);
            let key = |start| Some(calendar.name(Time(start)));
            return Ok(found
                .into_iter()
                .map(|(start, (_, totals))| Group { key: key(start), totals })
                .collect());
        }
        // Only the writer has the table of names, and an event of each group spares it the work.
        let (examples, mut groups): (Vec<_>, Vec<_>) = found
            .into_values()
            .map(|(example, totals)| {
                (example.expect("names come from rows"), Group { key: None, totals })
            })
            .unzip();
        self.scope().read_events(
            examples.iter().map(|&(sequence, _)| sequence),
            |index, event| {
                let facts = Facts::of(event, examples[index].1);
                let name =
                    if by == GroupBy::Kind { facts.details.kind } else { facts.counterparty };
                groups[index].key = name.map(Into::into);
            },
        )?;
        groups.sort_unstable_by(|one, other| one.key.cmp(&other.key));
        Ok(groups)
    }
}

/// Tells the group of a row: by a name's number, or the start of a day or month.
enum Keys<'a> {
    One,
    Time(Calendar<'a>),
    Kind,
    Counterparty,
}

impl Keys<'_> {
    /// The group of all the run's rows, if its summary shows that they share one.
    fn of_run(&mut self, summary: &Summary) -> Option<i64> {
        match self {
            Self::One => Some(0),
            Self::Time(calendar) => {
                let period = calendar.period_of(summary.first_at);
                period.contains(summary.last_at).then_some(period.from.0)
            }
            Self::Kind | Self::Counterparty => None,
        }
    }

    #[inline]
    fn of_index(&mut self, rows: &Rows, index: usize) -> i64 {
        match self {
            Self::One => 0,
            Self::Time(calendar) => calendar.period_of(rows.at(index)).from.0,
            Self::Kind => rows.kind(index).0.into(),
            Self::Counterparty => rows.counterparty(index).0.into(),
        }
    }
}

/// Some rows of one span, whose sums fit.
#[derive(Clone, Copy, Default)]
struct Part {
    money_in: i128,
    net: i128,
    count: u32,
}

impl Part {
    #[inline]
    fn push(&mut self, Amount(amount): Amount) {
        self.money_in += amount.max(0);
        self.net += amount;
        self.count += 1;
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Figures {
    money_in: I256,
    pub net: I256,
    /// Below zero while retractions have been met before their rows.
    pub count: i64,
    /// The event and leg of one of the rows.
    example: Option<(Sequence, u64)>,
}

impl Figures {
    #[inline]
    fn add<'a>(&mut self, lane: Lane, part: Part, example: impl FnOnce() -> Option<Row<'a>>) {
        let Part { money_in, net, count } = part;
        let (money_in, net, count) = match lane {
            Lane::Booked | Lane::Recorded => (money_in, net, count.into()),
            Lane::Held => (0, 0, count.into()),
            Lane::Retracted => (-money_in, -net, -i64::from(count)),
        };
        self.money_in += money_in;
        self.net += net;
        self.count += count;
        if self.example.is_none() {
            self.example = example().map(|row| (row.described_by(), row.posting.leg));
        }
    }

    /// The figures of all the scope's rows together.
    pub fn of(scope: Scope<'_>) -> Result<Self> {
        let tally = Tally::of_columns(scope, &mut Keys::One)?;
        Ok(Self::sum(tally.0.values().flat_map(HashMap::values)))
    }

    fn sum<'a>(all: impl Iterator<Item = &'a Self>) -> Self {
        all.fold(Self::default(), |sum, figures| Self {
            money_in: sum.money_in + figures.money_in,
            net: sum.net + figures.net,
            count: sum.count + figures.count,
            example: None,
        })
    }

    fn total(&self, scale: u8) -> Total {
        Total {
            money_in: Sum { minor_units: self.money_in, scale },
            money_out: Sum { minor_units: self.money_in - self.net, scale },
            count: self.count.try_into().expect("every retraction has its row"),
        }
    }
}

/// Figures by asset and its scale, then by group.
#[derive(Default)]
pub(crate) struct Tally<'a>(BTreeMap<(&'a str, u8), HashMap<i64, Figures>>);

impl<'a> Tally<'a> {
    fn of_columns(scope: Scope<'a>, keys: &mut Keys<'_>) -> Result<Self> {
        let (mut tally, mut picks) = (Self::default(), Vec::new());
        for (book, lane, span) in scope.spans() {
            if tally.add_summary(scope, keys, (book, lane), &span.summary) {
                continue;
            }
            for run in scope.runs_of(book, span)? {
                if !tally.add_summary(scope, keys, (book, lane), &run.summary) {
                    let (rows, is_one_group) = (run.open()?, keys.of_run(&run.summary).is_some());
                    book.sieve.pick(&run.summary, &rows, scope.period, &mut picks);
                    tally.add_picks(keys, (book, lane), &rows, &picks, is_one_group)?;
                }
            }
        }
        Ok(tally)
    }

    /// False, with nothing added, unless all the summary's rows pass and are of one group.
    fn add_summary(
        &mut self,
        scope: Scope<'a>,
        keys: &mut Keys<'_>,
        (book, lane): (&'a Book, Lane),
        summary: &Summary,
    ) -> bool {
        let key = keys.of_run(summary).filter(|_| book.sieve.passes_all(summary, scope.period));
        let Some(key) = key else { return false };
        let Summary { money_in, money_out, count, .. } = *summary;
        let part = Part { money_in: money_in.0, net: (money_in - money_out).0, count };
        self.asset(book).entry(key).or_default().add(lane, part, || None);
        true
    }

    /// `is_one_group` spares it looking at each row's key.
    fn add_picks(
        &mut self,
        keys: &mut Keys<'_>,
        (book, lane): (&'a Book, Lane),
        rows: &Rows,
        picks: &[u32],
        is_one_group: bool,
    ) -> Result<()> {
        let (groups, mut rest) = (self.asset(book), picks);
        while let Some(&first) = rest.first() {
            let key = keys.of_index(rows, first as usize);
            let differs = |&index: &u32| keys.of_index(rows, index as usize) != key;
            let others = if is_one_group { None } else { rest[1..].iter().position(differs) };
            let alike;
            (alike, rest) = rest.split_at(others.map_or(rest.len(), |others| others + 1));
            let mut part = Part::default();
            alike.iter().for_each(|&index| part.push(rows.amount(index as usize)));
            let example = || Some(Row { book, lane, posting: rows.get(first as usize) });
            groups.entry(key).or_default().add(lane, part, example);
        }
        Ok(self.check_size()?)
    }

    fn asset(&mut self, book: &'a Book) -> &mut HashMap<i64, Figures> {
        self.0.entry((&book.names.asset, book.names.scale)).or_default()
    }

    fn check_size(&self) -> Result<(), Problem> {
        check_group_count(self.0.values().map(HashMap::len).sum())
    }

    pub fn totals(&self) -> Totals {
        let total = |(&(asset, scale), groups): (&(&str, u8), &HashMap<i64, Figures>)| {
            (asset.to_owned(), Figures::sum(groups.values()).total(scale))
        };
        self.0.iter().map(total).filter(|(_, total)| total.count > 0).collect()
    }
}
