//! Ten years in the accounts of two households, one in dollars and one in yuan.

use std::ops::RangeInclusive;

use fastrand::Rng;
use jiff::ToSpan;
use jiff::civil::{Date, DateTime};
use serde_json::{Value, json};

use super::money;

pub const LEASE: &str = "Sample lease for flat 4B. The rent is due on the second of each month.\n";

const MONTHS: i64 = 120;
/// Pay and prices both rise by this much a year.
const RISE_PERCENT: i64 = 3;

struct Household {
    account: &'static str,
    customer: &'static str,
    name: &'static str,
    asset: &'static str,
    employer: &'static str,
    /// The first year's, in whole units, as are all the amounts here.
    pay: i64,
    /// The kind and memo of the pay, and of what is saved from it.
    labels: [(&'static str, &'static str); 2],
    habits: &'static [Habit],
}

/// Its kind, payee and memo, when it comes, and what it costs.
struct Habit(&'static str, &'static str, &'static str, When, RangeInclusive<i64>);

enum When {
    /// On this day of every month.
    Monthly(i8),
    /// Up to so many times a month, and at least half as many.
    Often(u8),
    /// Once a year, in this month.
    Yearly(i8),
}
use When::{Monthly, Often, Yearly};

const HOUSEHOLDS: [Household; 2] = [
    Household {
        account: "ada",
        customer: "C-1001",
        name: "Ada (sample)",
        asset: "USD",
        employer: "harbor-engineering",
        pay: 3_900,
        labels: [("salary", "Salary"), ("saving", "Monthly saving")],
        habits: &[
            Habit("rent", "elm-street-homes", "Rent, flat 4B", Monthly(2), 1_350..=1_350),
            Habit("utilities", "city-power", "Electricity and gas", Monthly(9), 70..=160),
            Habit("utilities", "fibre-net", "Internet and phone", Monthly(14), 65..=65),
            Habit("groceries", "green-grocer", "Groceries", Often(6), 45..=150),
            Habit("dining", "corner-cafe", "Lunch", Often(5), 9..=42),
            Habit("transport", "metro-transit", "Travel card top-up", Often(2), 40..=40),
            Habit("shopping", "page-and-pixel", "Books and electronics", Often(1), 20..=420),
            Habit("insurance", "mutual-cover", "Home and health cover", Yearly(3), 1_480..=1_480),
            Habit("travel", "blue-sky-travel", "Summer holiday", Yearly(7), 2_200..=4_600),
            Habit("shopping", "page-and-pixel", "Presents", Yearly(12), 500..=1_100),
        ],
    },
    Household {
        account: "li-wei",
        customer: "C-1002",
        name: "李伟（示例）",
        asset: "CNY",
        employer: "东湖科技",
        pay: 12_800,
        labels: [("工资", "本月工资"), ("储蓄", "每月定存")],
        habits: &[
            Habit("房租", "安居公寓", "房租", Monthly(2), 4_200..=4_200),
            Habit("水电", "城市供电", "电费", Monthly(11), 120..=380),
            Habit("购物", "惠民超市", "日用品和食材", Often(4), 150..=620),
            Habit("餐饮", "老街面馆", "聚餐", Often(3), 60..=360),
            Habit("交通", "城市地铁", "交通卡充值", Often(1), 200..=200),
            Habit("旅行", "远山旅行社", "春节回家", Yearly(2), 6_000..=11_000),
            Habit("旅行", "远山旅行社", "国庆旅行", Yearly(10), 4_000..=9_000),
        ],
    },
];

/// Both households' accounts and payments up to `now`, in UTC.
pub fn ten_years(now: DateTime) -> Vec<Value> {
    let mut random = Rng::with_seed(2);
    let first_month = now.date().first_of_month() - MONTHS.months();
    let mut all = Vec::new();
    for household in &HOUSEHOLDS {
        all.extend(household.accounts(first_month));
        for month in 0..=MONTHS {
            let payments = household.month(first_month + month.months(), month / 12, &mut random);
            all.extend(payments.into_iter().filter(|(at, _)| *at <= now).map(|(_, it)| it));
        }
    }
    all
}

impl Household {
    fn savings(&self) -> String {
        format!("{}-savings", self.account)
    }

    fn accounts(&self, since: Date) -> Vec<Value> {
        let Self { account, customer, asset, .. } = self;
        let own = [account.to_string(), self.savings()]
            .map(|account| json!({"op": "open_account", "account": account, "customer": customer}));
        let others = self.habits.iter().map(|habit| habit.1).chain([self.employer]);
        let others = others.map(|account| json!({"op": "open_account", "account": account}));
        let fund = |account: &str, months_of_pay: i64| {
            json!({
                "op": "deposit", "id": format!("opening-{account}"), "account": account,
                "asset": asset, "amount": self.pay * months_of_pay, "kind": "opening",
                "at": format!("{since}T00:00:00Z"),
            })
        };
        let details = json!({
            "op": "update_customer", "id": format!("details-{customer}"), "customer": customer,
            "metadata": {"name": self.name, "since": since},
        });
        let rest = [details, fund(account, 3), fund(self.employer, 2 * MONTHS)];
        own.into_iter().chain(others).chain(rest).collect()
    }

    /// One month's transfers in the order of their times, so that each row's balance follows on.
    fn month(&self, first: Date, years_on: i64, random: &mut Rng) -> Vec<(DateTime, Value)> {
        let risen = |cents: i64| cents * (100 + RISE_PERCENT * years_on) / 100;
        let on = |day: i8| first + i64::from(day - 1).days();
        let (pay, savings) = (risen(self.pay * 100), self.savings());
        let [(pay_kind, pay_memo), (saving_kind, saving_memo)] = self.labels;
        let mut payments = vec![
            (on(1).at(6, 0, 0, 0), self.employer, self.account, pay, pay_kind, pay_memo),
            (on(3).at(7, 0, 0, 0), self.account, &savings, pay / 5, saving_kind, saving_memo),
        ];
        for Habit(kind, payee, memo, when, cost) in self.habits {
            let times = match *when {
                Monthly(_) => 1,
                Often(most) => random.u8(most.div_ceil(2)..=most),
                Yearly(month) => u8::from(month == first.month()),
            };
            for _ in 0..times {
                let day = if let Monthly(day) = *when { day } else { random.i8(1..=28) };
                let at = on(day).at(random.i8(8..21), random.i8(0..60), random.i8(0..60), 0);
                let cents = risen(random.i64(cost.start() * 100..=cost.end() * 100));
                payments.push((at, self.account, payee, cents, kind, memo));
            }
        }
        payments.sort();
        let transfer = |(number, (at, from, to, cents, kind, memo))| {
            let id = format!("{}-{}-{number:02}", self.account, first.strftime("%Y%m"));
            let transfer = json!({
                "op": "transfer", "id": id, "from": from, "to": to, "asset": self.asset,
                "amount": money(cents), "at": format!("{at}Z"), "kind": kind, "memo": memo,
            });
            (at, transfer)
        };
        (1..).zip(payments).map(transfer).collect()
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    /// The story depends on the day on which it is told, and no telling may run out of money.
    #[test]
    fn nobody_is_overdrawn_whichever_month_the_demo_starts_in() {
        for month in 1..=12 {
            let mut cents = std::collections::HashMap::<String, i64>::new();
            for operation in ten_years(date(2028, month, 29).at(12, 0, 0, 0)) {
                let mut add = |field: &str, amount: i64| {
                    let balance = cents.entry(operation[field].to_string()).or_default();
                    *balance += amount;
                    assert!(*balance >= 0, "{operation}");
                };
                if let Some(amount) = operation["amount"].as_str() {
                    let amount: i64 = amount.replace('.', "").parse().unwrap();
                    add("from", -amount);
                    add("to", amount);
                } else if let Some(units) = operation["amount"].as_i64() {
                    add("account", 100 * units);
                }
            }
        }
    }
}
