//! A week of members' payments through two channels, and each day's statement. Yesterday's from
//! `bank-a` has one of each difference that a day commonly brings.

use std::fmt::Write;

use fastrand::Rng;
use jiff::ToSpan;
use jiff::civil::{Date, DateTime, Time, time};
use serde_json::{Value, json};

use super::money;

/// Members up to this number pay on ordinary days. Each later one has a part in a difference.
const REGULARS: u32 = 40;
/// Has an account in the ledger, and no row yet in the members' database.
pub const NEWEST_MEMBER: u32 = 50;
const BANK: &str = "bank-a";
const WALLET: &str = "wallet-b";

pub fn member(number: u32) -> String {
    format!("member-{number:03}")
}

pub fn accounts() -> Vec<Value> {
    let channels =
        [BANK, WALLET].map(|name| json!({"op": "open_account", "account": name, "channel": true}));
    let members =
        (1..=NEWEST_MEMBER).map(|it| json!({"op": "open_account", "account": member(it)}));
    channels.into_iter().chain(members).collect()
}

/// One day of one channel.
pub struct Day {
    pub channel: &'static str,
    pub date: Date,
    /// What the channel told us as it happened.
    pub booked: Vec<Value>,
    /// Sent after those, for the ledger to refuse.
    pub refused: Vec<Value>,
    lines: Vec<Payment>,
    is_over: bool,
    payments_made: u32,
}

#[derive(Clone)]
struct Payment {
    reference: String,
    account: String,
    cents: i64,
    at: DateTime,
}

/// The last seven days and today so far, oldest first, in UTC.
pub fn week(now: DateTime) -> Vec<Day> {
    let (mut random, mut days) = (Rng::with_seed(3), Vec::new());
    for days_ago in (0..=7).rev() {
        let date = now.date() - days_ago.days();
        let count = if days_ago == 1 { 120 } else { random.u32(25..45) };
        let mut bank = Day::ordinary(BANK, date, count, now, &mut random);
        match days_ago {
            2 => bank.add_payments_that_never_arrive(),
            1 => bank.add_differences(),
            _ => {}
        }
        days.extend([bank, Day::ordinary(WALLET, date, count / 3, now, &mut random)]);
    }
    days
}

impl Day {
    fn ordinary(
        channel: &'static str,
        date: Date,
        count: u32,
        now: DateTime,
        random: &mut Rng,
    ) -> Self {
        let (booked, refused, lines) = Default::default();
        let is_over = date < now.date();
        let mut day = Self { channel, date, booked, refused, lines, is_over, payments_made: 0 };
        let mut times: Vec<_> = (0..count)
            .map(|_| time(random.i8(7..22), random.i8(0..60), random.i8(0..60), 0))
            .collect();
        times.sort();
        for at in times.into_iter().filter(|&at| date.to_datetime(at) <= now) {
            // Round amounts, so that none is taken for one of the odd ones below.
            let payment = day.payment(random.u32(1..=REGULARS), 500 * random.i64(4..=90), at);
            day.book_and_list(payment);
        }
        day
    }

    /// Both are carried today. Tomorrow one is reversed, and the other has been spent.
    fn add_payments_that_never_arrive(&mut self) {
        let ghost = self.payment(41, 7_531, time(10, 12, 40, 0));
        let spent = self.payment(42, 21_017, time(15, 3, 9, 0));
        self.booked.extend([self.operation(&ghost), self.operation(&spent)]);
        self.booked.push(json!({
            "op": "transfer", "id": "gift-1", "from": spent.account, "to": member(1), "asset": "USD",
            "amount": "200", "at": format!("{}Z", spent.at + 1.hour()), "kind": "gift",
        }));
    }

    fn add_differences(&mut self) {
        // Its notification was lost, so it is backfilled.
        let lost = self.payment(43, 12_840, time(9, 41, 5, 0));
        self.lines.push(lost);

        // It will be on the next statement, so it is carried.
        let late = self.payment(44, 6_025, time(23, 59, 59, 0));
        self.booked.push(self.operation(&late));

        let mistyped = self.payment(45, 18_950, time(11, 20, 31, 0));
        self.booked.push(self.operation(&mistyped));
        self.lines.push(Payment { cents: 19_850, ..mistyped });

        let twice = self.payment(46, 9_999, time(12, 5, 18, 0));
        self.lines.push(twice.clone());
        self.book_and_list(twice);

        let stranger = self.payment(977, 31_208, time(13, 47, 2, 0));
        let nameless = self.payment(47, 4_471, time(14, 15, 56, 0));
        self.lines.extend([stranger, Payment { reference: String::new(), ..nameless }]);

        // The bank paid out what the ledger had refused.
        let overdrawn = self.payment(48, -50_033, time(16, 30, 12, 0));
        self.refused.push(self.operation(&overdrawn));
        self.lines.push(overdrawn);

        let recalled = self.payment(49, 27_560, time(17, 8, 44, 0));
        let reversal = json!({
            "op": "reverse", "id": "recall-1", "of": format!("{BANK}:{}", recalled.reference),
            "at": format!("{}Z", recalled.at + 20.minutes()), "memo": "Recalled by the payer",
        });
        self.book_and_list(recalled);
        self.booked.push(reversal);

        // The statement agrees with this one. It is the members' database that rejects it.
        let newcomer = self.payment(NEWEST_MEMBER, 15_000, time(18, 22, 7, 0));
        self.book_and_list(newcomer);
    }

    fn payment(&mut self, payer: u32, cents: i64, at: Time) -> Payment {
        self.payments_made += 1;
        let reference = format!("{}{:04}", self.date.strftime("T%y%m%d"), self.payments_made);
        Payment { reference, account: member(payer), cents, at: self.date.to_datetime(at) }
    }

    fn book_and_list(&mut self, payment: Payment) {
        self.booked.push(self.operation(&payment));
        self.lines.push(payment);
    }

    fn asset_and_memo(&self, cents: i64) -> (&'static str, &'static str) {
        match self.channel {
            WALLET => ("CNY", "会费"),
            _ => ("USD", if cents < 0 { "Payout" } else { "Contribution" }),
        }
    }

    fn operation(&self, Payment { reference, account, cents, at }: &Payment) -> Value {
        let (asset, memo) = self.asset_and_memo(*cents);
        json!({
            "op": if *cents < 0 { "withdraw" } else { "deposit" }, "channel": self.channel,
            "reference": reference, "account": account, "asset": asset,
            "amount": money(cents.abs()), "at": format!("{at}Z"), "kind": "payment", "memo": memo,
        })
    }

    /// The channel's file, once the day is over.
    pub fn statement(&self) -> Option<String> {
        let mut lines: Vec<_> = self.is_over.then_some(&self.lines)?.iter().collect();
        lines.sort_by_key(|line| line.at);
        let mut csv = "reference,account,amount,currency,date,description\n".to_owned();
        for Payment { reference, account, cents, at } in lines {
            let (amount, (asset, memo)) = (money(*cents), self.asset_and_memo(*cents));
            writeln!(csv, "{reference},{account},{amount},{asset},{at}Z,{memo}").expect("a String");
        }
        Some(csv)
    }
}
