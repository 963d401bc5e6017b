//! Roll-ups: the sums of one account, asset and lane for one month in UTC.
//!
//! They are only ever changed by `$inc`, in the transaction that writes the rows. A Decimal128 has
//! the 34 digits of one amount and would round a sum, so each sum is kept in two parts, of minor
//! units above and below 10^17. That leaves room for 10^17 rows.

use std::collections::BTreeMap;
use std::ops::{AddAssign, SubAssign};

use ethnum::I256;
use history::{Calendar, Direction, Period, Sum, Total};
use jiff::tz::TimeZone;
use model::{Amount, Time};
use mongodb::bson::{DateTime, Decimal128, Document, doc};
use serde::Deserialize;

use crate::error::{Result, damaged};
use crate::layout::MONTHS;
use crate::row::{Lane, Row, date, decimal};

const PART: i128 = 10_i128.pow(17);

/// Money in, money out, which is positive too, and the number of rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Figures {
    pub money_in: I256,
    pub money_out: I256,
    pub rows: i64,
}

impl Figures {
    /// Freezes and releases are counted, but are neither in nor out.
    pub fn of_row(lane: Lane, Amount(amount): Amount) -> Self {
        let amount = if lane == Lane::Held { 0 } else { amount };
        Self { money_in: amount.max(0).into(), money_out: (-amount).max(0).into(), rows: 1 }
    }

    pub fn total(self, scale: u8) -> Result<Total> {
        let sum = |minor_units| Sum { minor_units, scale };
        let count = self.rows.try_into().map_err(|_| damaged(MONTHS, "it counts too few rows"))?;
        Ok(Total { money_in: sum(self.money_in), money_out: sum(self.money_out), count })
    }
}

impl AddAssign for Figures {
    fn add_assign(&mut self, other: Self) {
        self.money_in += other.money_in;
        self.money_out += other.money_out;
        self.rows += other.rows;
    }
}

impl SubAssign for Figures {
    fn sub_assign(&mut self, Self { money_in, money_out, rows }: Self) {
        *self += Self { money_in: -money_in, money_out: -money_out, rows: -rows };
    }
}

/// The month in UTC that `time` falls in.
pub fn month_of(time: Time) -> Period {
    Calendar::new(&TimeZone::UTC, true).period_of(time)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    account: String,
    asset: String,
    scale: u8,
    lane: Lane,
    month: Time,
}

struct Change {
    figures: Figures,
    rows_in: i64,
    rows_out: i64,
    has_balance: bool,
    first_tick: i64,
    last_tick: i64,
}

/// What one transaction does to the roll-ups.
#[derive(Default)]
pub struct Changes(BTreeMap<Key, Change>);

impl Changes {
    pub fn add(&mut self, row: &Row) -> Result<()> {
        self.count(row, row.tick, 1)
    }

    pub fn remove(&mut self, row: &Row, tick: i64) -> Result<()> {
        self.count(row, tick, -1)
    }

    /// Ticks only rise.
    fn count(&mut self, row: &Row, tick: i64, sign: i64) -> Result<()> {
        let Row { lane, scale, .. } = *row;
        if lane == Lane::Deleted {
            return Ok(());
        }
        let (account, asset, month) =
            (row.account.clone(), row.asset.clone(), month_of(row.time()).from);
        let change = self.0.entry(Key { account, asset, scale, lane, month }).or_insert(Change {
            figures: Figures::default(),
            rows_in: 0,
            rows_out: 0,
            has_balance: false,
            first_tick: tick,
            last_tick: tick,
        });
        let amount = row.amount()?.amount;
        match sign {
            1 => change.figures += Figures::of_row(lane, amount),
            _ => change.figures -= Figures::of_row(lane, amount),
        }
        change.rows_in += sign * i64::from(amount.0 > 0);
        change.rows_out += sign * i64::from(amount.0 < 0);
        change.has_balance |= row.balance.is_some();
        change.last_tick = tick;
        Ok(())
    }

    pub fn statements(self, is_sharded: bool) -> impl Iterator<Item = Document> {
        self.0.into_iter().map(move |(Key { account, asset, scale, lane, month }, change)| {
            let Figures { money_in, money_out, rows } = change.figures;
            let update = doc! {
                "$inc": {
                    "in_high": decimal(money_in / PART), "in_low": decimal(money_in % PART),
                    "out_high": decimal(money_out / PART), "out_low": decimal(money_out % PART),
                    "rows": rows, "rows_in": change.rows_in, "rows_out": change.rows_out,
                },
                "$max": { "last_tick": change.last_tick, "has_balance": change.has_balance },
                "$setOnInsert": { "account": &account, "scale": i32::from(scale), "first_tick": change.first_tick },
            };
            let id = doc! { "account": &account, "asset": asset, "lane": lane, "month": date(month) };
            if is_sharded {
                // `account` again, since a statement needs the shard key to find its shard.
                doc! { "q": { "_id": id, "account": account }, "u": update, "upsert": true, "hint": "_id_" }
            } else {
                // MongoDB plans no query for a bare `_id`, and planning is much of a statement's cost.
                doc! { "q": { "_id": id }, "u": update, "upsert": true }
            }
        })
    }
}

/// Some roll-ups of one asset and lane, added up.
#[derive(Debug, Deserialize)]
pub struct RollUp {
    #[serde(rename = "_id")]
    pub key: RollUpKey,
    in_high: Decimal128,
    in_low: Decimal128,
    out_high: Decimal128,
    out_low: Decimal128,
    pub rows: i64,
    rows_in: i64,
    rows_out: i64,
    /// Whether any row has ever had a `balance`.
    pub has_balance: bool,
    /// Since this tick it has been as it is.
    pub last_tick: i64,
}

#[derive(Debug, Deserialize)]
pub struct RollUpKey {
    pub asset: String,
    pub scale: u8,
    pub lane: Lane,
    /// Only the one that they were grouped by.
    pub month: Option<DateTime>,
    pub account: Option<String>,
}

impl RollUp {
    /// The stage that makes one for each `month`, or for each `account`.
    pub fn group_by(field: &str) -> Document {
        let key = doc! { "asset": "$_id.asset", "scale": "$scale", "lane": "$_id.lane", field: format!("$_id.{field}") };
        let mut group = doc! {
            "_id": key,
            "has_balance": { "$max": "$has_balance" },
            "last_tick": { "$max": "$last_tick" },
        };
        for sum in ["in_high", "in_low", "out_high", "out_low", "rows", "rows_in", "rows_out"] {
            group.insert(sum, doc! { "$sum": format!("${sum}") });
        }
        doc! { "$group": group }
    }

    pub fn figures(&self, direction: Option<Direction>) -> Result<Figures> {
        let whole =
            |part: Decimal128| part.to_string().parse::<i128>().map_err(|it| damaged(MONTHS, it));
        let sum = |high, low| -> Result<I256> { Ok(I256::new(whole(high)?) * PART + whole(low)?) };
        let (money_in, money_out) =
            (sum(self.in_high, self.in_low)?, sum(self.out_high, self.out_low)?);
        Ok(match direction {
            None => Figures { money_in, money_out, rows: self.rows },
            Some(Direction::In) => Figures { money_in, money_out: I256::ZERO, rows: self.rows_in },
            Some(Direction::Out) => {
                Figures { money_in: I256::ZERO, money_out, rows: self.rows_out }
            }
        })
    }
}
