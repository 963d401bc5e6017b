//! The awkward operations. Each is a function of its number.

use std::fmt::Write;

use anyhow::Result;
use fastrand::Rng;
use serde_json::json;

use crate::servers::Api;

pub const ACCOUNTS: u64 = 10_000;
const ATOMIC_STEPS: u64 = 1_000;
/// Ten years from 2016 on.
const PAST_SECONDS: std::ops::Range<i64> = 1_451_606_400..1_767_225_600;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Shape {
    /// plain transfers
    Plain,
    /// ids and accounts of 128 bytes
    LongIds,
    /// Chinese ids and accounts
    Chinese,
    /// 1 KiB of metadata
    Metadata,
    /// scale 18
    Scale18,
    /// skewed accounts
    Skewed,
    /// half are duplicates of old ids
    Duplicates,
    /// steps of 1,000-step atomics
    Atomics,
    /// backdated history rows
    Backdated,
    /// reversals of old transfers
    Reversals,
}

pub enum Operation {
    /// Its id, payer, payee and amount. The Redis protocol has a command for it.
    Transfer([String; 4]),
    Json(String),
}

impl Operation {
    pub fn json(self) -> String {
        match self {
            Self::Transfer([id, from, to, amount]) => format!(
                r#"{{"op":"transfer","id":"{id}","from":"{from}","to":"{to}","asset":"USD","amount":"{amount}"}}"#
            ),
            Self::Json(json) => json,
        }
    }
}

pub fn some_past_time(random: &mut Rng) -> jiff::Timestamp {
    jiff::Timestamp::from_second(random.i64(PAST_SECONDS)).expect("it is in range")
}

impl Shape {
    /// In steps, for atomics.
    pub fn large_count(self) -> u64 {
        match self {
            Self::Metadata => 400_000,
            Self::LongIds | Self::Reversals => 1_000_000,
            _ => 2_000_000,
        }
    }

    pub fn steps(self) -> u64 {
        if self == Self::Atomics { ATOMIC_STEPS } else { 1 }
    }

    pub fn account(self, number: u64) -> String {
        match self {
            Self::LongIds => format!("{:x<120}{number:08}", "urn:bank:account:"),
            Self::Chinese => format!("北京市海淀区参保人{number:06}"),
            _ => format!("account-{number}"),
        }
    }

    /// Opens and funds the accounts, and books the past that `count` operations will refer to.
    pub fn prepare(self, api: &Api, count: u64) -> Result<()> {
        let scale = if self == Self::Scale18 { 18 } else { 2 };
        api.apply_all([json!({"op": "define_asset", "asset": "USD", "scale": scale})])?;
        api.apply_all((0..ACCOUNTS).flat_map(|number| {
            let (account, id) = (self.account(number), format!("funds-{number}"));
            let funds = json!({"op": "deposit", "id": id, "account": account, "asset": "USD", "amount": 1e10});
            [json!({"op": "open_account", "account": account}), funds]
        }))?;
        let past = if matches!(self, Self::Duplicates | Self::Reversals) { count } else { 0 };
        api.apply_all((0..past).map(|number| Self::Plain.operation(number, count).json()))
    }

    /// One of a run of `count`.
    pub fn operation(self, number: u64, count: u64) -> Operation {
        let random = &mut Rng::with_seed(number);
        // A large prime visits each old operation once, in no order.
        let old = number * 1_000_000_007 % count;
        let json = match self {
            Self::Duplicates if number.is_multiple_of(2) => {
                return Self::Plain.operation(old, count);
            }
            Self::Duplicates => return Self::Plain.operation(count + number, count),
            Self::Reversals => format!(r#"{{"op":"reverse","id":"undo-{number}","of":"t-{old}"}}"#),
            Self::Metadata => {
                let mut json = Operation::Transfer(self.transfer(number, random)).json();
                json.pop();
                for field in 0..16 {
                    let start = if field == 0 { r#","metadata":{"# } else { "," };
                    let text: String = (0..50).map(|_| random.alphanumeric()).collect();
                    write!(json, r#"{start}"field_{field:02}":"{text}""#).expect("it is in memory");
                }
                json + "}}"
            }
            Self::Atomics => {
                let step = |_| {
                    let [_, from, to, amount] = self.transfer(number, random);
                    format!(
                        r#"{{"op":"transfer","from":"{from}","to":"{to}","asset":"USD","amount":"{amount}"}}"#
                    )
                };
                let steps: Vec<_> = (0..ATOMIC_STEPS).map(step).collect();
                format!(r#"{{"op":"atomic","id":"a-{number}","steps":[{}]}}"#, steps.join(","))
            }
            Self::Backdated => {
                let ([id, account, other, amount], at) =
                    (self.transfer(number, random), some_past_time(random));
                format!(
                    r#"{{"op":"record","id":"{id}","account":"{account}","asset":"USD","amount":"{amount}","at":"{at}","counterparty":"{other}"}}"#
                )
            }
            _ => return Operation::Transfer(self.transfer(number, random)),
        };
        Operation::Json(json)
    }

    fn transfer(self, number: u64, random: &mut Rng) -> [String; 4] {
        let mut account = || match self {
            // Each tenfold range of accounts gets as many as the one before.
            Self::Skewed => self.account((ACCOUNTS as f64).powf(random.f64()) as u64 - 1),
            _ => self.account(random.u64(..ACCOUNTS)),
        };
        let (from, to, cents) = (account(), account(), random.u64(1..100_000));
        let id = match self {
            Self::LongIds => format!("{:x<96}{:032x}", "urn:exchange:trade:", random.u128(..)),
            Self::Chinese => format!("养老保险缴费流水号{number}"),
            _ => format!("t-{number}"),
        };
        let amount = match self {
            Self::Scale18 => format!("{}.{:018}", cents / 100, random.u64(1..10_u64.pow(18))),
            _ => format!("{}.{:02}", cents / 100, cents % 100),
        };
        [id, from, to, amount]
    }
}
