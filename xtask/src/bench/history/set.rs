//! The rows, the questions and their right answers. Each row is a function of its number.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use fastrand::Rng;

pub const PAGE_ROWS: usize = 20;
/// The ten years from 2016 to 2025, in milliseconds, which is as fine as MongoDB's dates are.
pub const YEARS_MS: Range<i64> = 1_451_606_400_000..1_767_225_600_000;
pub const FILTER_CENTS: RangeInclusive<i64> = 10_000..=50_000;
pub const FILTER_KIND: &str = KINDS[0];

const HEAVY_ACCOUNT: u32 = 0;
/// How many ordinary accounts are asked about.
const ORDINARY_ACCOUNTS: u32 = 200;
const KINDS: [&str; 8] =
    ["card", "transfer", "salary", "fee", "cash", "bill", "refund", "interest"];
const MEMOS: [&str; 4] = ["Groceries", "Monthly rent", "Online order", "Travel and fuel"];
const COUNTERPARTIES: u32 = 5_000;

#[derive(Clone, Copy)]
pub struct Set {
    pub rows: u64,
    pub accounts: u32,
}

pub struct Row {
    /// Its id too.
    pub number: u64,
    pub account: u32,
    pub at_ms: i64,
    pub cents: i64,
    pub kind: &'static str,
    pub counterparty: u32,
    pub memo: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct Question {
    pub account: u32,
    /// With [`FILTER_CENTS`] and [`FILTER_KIND`].
    pub filtered: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    /// The numbers of the newest rows, newest first.
    pub page: Vec<u64>,
    pub cents_in: i64,
    pub cents_out: i64,
    pub count: i64,
}

pub const HEAVY: Question = Question { account: HEAVY_ACCOUNT, filtered: false };
pub const FILTERED: Question = Question { account: HEAVY_ACCOUNT, filtered: true };

/// Sixteen digits, like a card's.
pub fn account_number(account: u32) -> u64 {
    6_222_000_000_000_000 + u64::from(account)
}

impl Set {
    pub fn row(self, number: u64) -> Row {
        // Seeds that follow one another would give related streams.
        let mut rng = Rng::with_seed(Rng::with_seed(number).u64(..));
        let step_ms = (YEARS_MS.end - YEARS_MS.start) / self.rows as i64;
        Row {
            number,
            account: if number.is_multiple_of(10) {
                HEAVY_ACCOUNT
            } else {
                rng.u32(1..self.accounts)
            },
            at_ms: YEARS_MS.start + number as i64 * step_ms + rng.i64(0..step_ms),
            cents: rng.i64(1..100_000) * if rng.bool() { 1 } else { -1 },
            kind: KINDS[rng.usize(..KINDS.len())],
            counterparty: rng.u32(..COUNTERPARTIES),
            memo: MEMOS[rng.usize(..MEMOS.len())],
        }
    }

    /// The questions of each line of the table: ordinary accounts, the heavy one, and it filtered.
    pub fn questions(self) -> [Vec<(Question, Answer)>; 3] {
        let (mut answers, stride) =
            (BTreeMap::<_, Answer>::new(), self.accounts.div_ceil(ORDINARY_ACCOUNTS));
        let rows = (0..self.rows).rev().map(|number| self.row(number));
        for row in rows.filter(|row| row.account.is_multiple_of(stride)) {
            let passes = row.kind == FILTER_KIND && FILTER_CENTS.contains(&row.cents.abs());
            let filtered = (row.account == HEAVY_ACCOUNT && passes).then_some(FILTERED);
            for question in
                filtered.into_iter().chain([Question { account: row.account, filtered: false }])
            {
                let answer = answers.entry(question).or_default();
                answer.page.extend((answer.page.len() < PAGE_ROWS).then_some(row.number));
                answer.cents_in += row.cents.max(0);
                answer.cents_out -= row.cents.min(0);
                answer.count += 1;
            }
        }
        let [heavy, filtered] = [HEAVY, FILTERED]
            .map(|question| vec![(question, answers.remove(&question).unwrap_or_default())]);
        [answers.into_iter().collect(), heavy, filtered]
    }
}
