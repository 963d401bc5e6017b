//! Adding rows up, in the cheapest way that is exact: from roll-ups, by MongoDB, or one by one.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use history::{Calendar, GROUPS_MAX, Group, GroupBy, Order, Period, Totals, check_group_count};
use model::Time;
use mongodb::bson::{Bson, Decimal128, Document, doc};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::plan::Plan;
use super::scope::{BATCH_ROWS, MERGED_ACCOUNTS_MAX, Scope, Span};
use crate::ArchiveError;
use crate::error::Result;
use crate::layout::{MONTHS, ROWS, by_place};
use crate::month::{Figures, RollUp, month_of};
use crate::row::{Lane, Place, date, decimal, money};

/// How many slices of time one aggregation adds up.
const SLICES_MAX: usize = 128;

/// An asset and its scale.
type Asset = (String, u8);
type ByAsset = BTreeMap<Asset, Figures>;

/// Figures by the key of their group, which is `None` if there are no groups.
#[derive(Default)]
pub struct Tally(BTreeMap<(Option<String>, Asset), Figures>);

impl Tally {
    fn add(&mut self, key: Option<String>, asset: Asset, figures: Figures) -> Result<()> {
        if figures.rows != 0 {
            *self.0.entry((key, asset)).or_default() += figures;
        }
        Ok(check_group_count(self.0.len())?)
    }

    pub fn by_asset(&self) -> ByAsset {
        let mut all = ByAsset::new();
        for ((_, asset), figures) in &self.0 {
            *all.entry(asset.clone()).or_default() += *figures;
        }
        all
    }

    pub fn totals(&self) -> Result<Totals> {
        let total =
            |((asset, scale), figures): (Asset, Figures)| Ok((asset, figures.total(scale)?));
        self.by_asset().into_iter().map(total).collect()
    }

    pub fn groups(&self) -> Result<Vec<Group>> {
        let mut groups = BTreeMap::<_, Totals>::new();
        for ((key, (asset, scale)), figures) in &self.0 {
            groups.entry(key).or_default().insert(asset.clone(), figures.total(*scale)?);
        }
        Ok(groups.into_iter().map(|(key, totals)| Group { key: key.clone(), totals }).collect())
    }
}

/// What MongoDB makes of the rows that share a key, an asset and a lane.
#[derive(Deserialize)]
struct Summed<K> {
    #[serde(rename = "_id")]
    key: SummedKey<K>,
    positive: Decimal128,
    negative: Decimal128,
    rows: i64,
}

#[derive(Deserialize)]
struct SummedKey<K> {
    group: Option<K>,
    asset: String,
    scale: u8,
    lane: Lane,
}

/// Why MongoDB gave no sums.
enum Unsummed {
    /// One has more than 34 digits, so it has been rounded.
    Inexact,
    Failed(ArchiveError),
}

impl From<ArchiveError> for Unsummed {
    fn from(error: ArchiveError) -> Self {
        Self::Failed(error)
    }
}

impl Scope<'_> {
    pub fn tally(&self, by: Option<GroupBy>) -> Result<Tally> {
        let summed = match by {
            _ if !self.filter.text.metadata.is_empty() => return self.tally_rows(by),
            Some(GroupBy::Kind) => self.tally_by("$kind".into()),
            Some(GroupBy::Counterparty) => self.tally_by("$counterparty".into()),
            None if !self.has_roll_ups() => self.tally_by(Bson::Null),
            _ => self.tally_months(self.calendar(by)),
        };
        match summed {
            Ok(tally) => Ok(tally),
            Err(Unsummed::Inexact) => self.tally_rows(by),
            Err(Unsummed::Failed(error)) => Err(error),
        }
    }

    fn calendar(&self, by: Option<GroupBy>) -> Option<Calendar<'_>> {
        let by = by.filter(|by| matches!(by, GroupBy::Day | GroupBy::Month))?;
        Some(Calendar::new(&self.reader.query.zone, by == GroupBy::Month))
    }

    fn tally_rows(&self, by: Option<GroupBy>) -> Result<Tally> {
        let (mut tally, calendar) = (Tally::default(), self.calendar(by));
        for accounts in self.accounts.chunks(MERGED_ACCOUNTS_MAX) {
            let (some, span) = (Scope { accounts, ..self.clone() }, Span::of(self.filter.period));
            some.walk(span, Order::OldestFirst, BATCH_ROWS, |row| {
                let (figures, time) = (Figures::of_row(row.lane, row.amount()?.amount), row.time());
                let key = match by {
                    Some(GroupBy::Kind) => row.kind,
                    Some(GroupBy::Counterparty) => row.counterparty,
                    _ => calendar.as_ref().map(|calendar| calendar.name(time)),
                };
                tally.add(key, (row.asset, row.scale), figures).map(ControlFlow::Continue)
            })?;
        }
        Ok(tally)
    }

    fn tally_by(&self, key: Bson) -> Result<Tally, Unsummed> {
        let mut tally = Tally::default();
        for (key, asset, figures) in self.sum(self.conditions(Span::of(self.filter.period)), key)? {
            tally.add(key, asset, figures)?;
        }
        Ok(tally)
    }

    /// The roll-ups of the months that reach into the period, added up by `field`.
    pub fn roll_ups(&self, field: &str) -> Result<Vec<RollUp>> {
        let Period { from, to } = self.filter.period;
        let first = month_of(from.clamp(Time::MIN, Time::MAX)).from;
        let mut conditions = doc! {
            "account": { "$in": self.accounts },
            "_id.lane": { "$in": self.lanes() },
            "_id.month": { "$gte": date(first), "$lte": date(Time(to.0.saturating_sub(1))) },
            "first_tick": { "$lte": self.as_of() },
        };
        conditions
            .extend(self.filter.asset.as_ref().map(|asset| ("_id.asset".into(), asset.into())));
        let pipeline = vec![doc! { "$match": conditions }, RollUp::group_by(field)];
        self.reader.session.aggregate(MONTHS, pipeline, None)
    }

    /// Even where roll-ups cannot give the figures, they tell which months have any rows.
    fn tally_months(&self, mut calendar: Option<Calendar<'_>>) -> Result<Tally, Unsummed> {
        let period = self.filter.period;
        // `None` for a month whose roll-ups do not answer this query.
        let mut months = BTreeMap::<Time, Option<ByAsset>>::new();
        for roll_up in self.roll_ups("month")? {
            let start = Time(roll_up.key.month.map_or(0, |month| month.timestamp_millis() * 1_000));
            let month =
                months.entry(start).or_insert_with(|| self.has_roll_ups().then(ByAsset::new));
            let figures = roll_up.figures(self.filter.direction)?;
            match month {
                Some(sums) if roll_up.last_tick <= self.as_of() => {
                    *sums.entry((roll_up.key.asset, roll_up.key.scale)).or_default() += figures;
                }
                _ => *month = None,
            }
        }
        let plan = |(&start, sums): (&Time, &Option<ByAsset>)| {
            Plan::new(month_of(start), period, calendar.as_mut(), sums.is_some())
        };
        let plans: Vec<Plan> = months.iter().map(plan).collect();
        let slices: Vec<Period> = plans.iter().flat_map(|plan| &plan.scanned).copied().collect();
        let mut scanned = self.sum_slices(&slices)?.into_iter();

        let mut tally = Tally::default();
        let mut add = |slice: Period, sums: ByAsset| {
            let key = calendar.as_ref().map(|calendar| calendar.name(slice.from));
            let mut sums = sums.into_iter().filter(|_| period.contains(slice.from));
            sums.try_for_each(|(asset, figures)| tally.add(key.clone(), asset, figures))
        };
        for (plan, rest) in plans.into_iter().zip(months.into_values()) {
            let mut rest = rest.unwrap_or_default();
            for (slice, sums) in plan.scanned.into_iter().zip(&mut scanned) {
                for (asset, figures) in &sums {
                    *rest.entry(asset.clone()).or_default() -= *figures;
                }
                add(slice, sums)?;
            }
            if let Some(slice) = plan.derived {
                add(slice, rest)?;
            }
        }
        Ok(tally)
    }

    /// The figures of each of `slices`, which are in order.
    fn sum_slices(&self, slices: &[Period]) -> Result<Vec<ByAsset>, Unsummed> {
        let (mut all, mut groups) = (vec![ByAsset::new(); slices.len()], 0);
        for (slices, sums) in slices.chunks(SLICES_MAX).zip(all.chunks_mut(SLICES_MAX)) {
            let joined =
                |run: &[Period]| Span::of(Period { from: run[0].from, to: run[run.len() - 1].to });
            let mut conditions = self.conditions(joined(slices));
            let runs = slices.chunk_by(|one, next| one.to == next.from);
            conditions.remove("_id");
            conditions
                .insert("$or", Vec::from_iter(runs.map(|run| doc! { "_id": joined(run).range() })));
            for (index, asset, figures) in self.sum::<usize>(conditions, slice_of_row(slices, 0))? {
                *sums[index.unwrap_or(0)].entry(asset).or_default() += figures;
            }
            groups += sums.iter().map(ByAsset::len).sum::<usize>();
            // A group has up to two slices.
            check_group_count(groups / 2).map_err(ArchiveError::from)?;
        }
        Ok(all)
    }

    /// Has MongoDB add up the rows that meet `conditions`, by the expression `key`.
    fn sum<K: DeserializeOwned>(
        &self,
        conditions: Document,
        key: Bson,
    ) -> Result<Vec<(Option<K>, Asset, Figures)>, Unsummed> {
        let group = doc! {
            "_id": { "group": key, "asset": "$asset", "scale": "$scale", "lane": "$lane" },
            "positive": { "$sum": { "$max": ["$amount", decimal(0)] } },
            "negative": { "$sum": { "$min": ["$amount", decimal(0)] } },
            "rows": { "$sum": 1_i64 },
        };
        // With this many, there are too many groups even if each is in all three lanes.
        let limit = 3 * GROUPS_MAX as i64 + 1;
        let pipeline =
            vec![doc! { "$match": conditions }, doc! { "$group": group }, doc! { "$limit": limit }];
        let exact = |summed: Summed<K>| {
            let SummedKey { group, asset, scale, lane } = summed.key;
            // Each sum has one sign, so if it fits at the end, it did all along.
            let sum = |sum| {
                money(sum, scale)
                    .map(|sum| Figures::of_row(lane, sum.amount))
                    .ok_or(Unsummed::Inexact)
            };
            let mut figures = sum(summed.positive)?;
            figures += sum(summed.negative)?;
            Ok((group, (asset, scale), Figures { rows: summed.rows, ..figures }))
        };
        self.reader
            .session
            .aggregate(ROWS, pipeline, Some(by_place()))?
            .into_iter()
            .map(exact)
            .collect()
    }
}

/// An expression for the index, from `first`, of the slice that a row lies in. The days are then
/// those of our own calendar, whatever MongoDB knows of time zones.
fn slice_of_row(slices: &[Period], first: i32) -> Bson {
    let (early, late) = slices.split_at(slices.len() / 2);
    if early.is_empty() {
        return doc! { "$literal": first }.into();
    }
    let is_early = doc! { "$lt": ["$_id", Place::before(late[0].from)] };
    doc! { "$cond": [is_early, slice_of_row(early, first), slice_of_row(late, first + early.len() as i32)] }.into()
}
