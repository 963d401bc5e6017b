//! The operations of a run, and the balances that they must leave.
//!
//! A run is a numbered series of *orders*. An order is one transfer, one freeze, or the four steps
//! of the mix. Its accounts and amount depend only on the seed and its number, and every account
//! is rich enough for all of them, so the final balances do not depend on how connections race.

use std::ops::Range;

use crate::text::{Format, random};
use crate::{Args, Result, Workload};

/// In minor units. The least amount still leaves something for each step of the mix.
const AMOUNTS: Range<u64> = 4..100_000;

/// Accounts, ids and holds are numbers here, and amounts are minor units.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Operation {
    DefineAsset,
    OpenAccount { account: u32 },
    Deposit { account: u32, amount: u64 },
    Transfer { id: u64, from: u32, to: u32, amount: u64 },
    Freeze { id: u64, account: u32, amount: u64 },
    Settle { id: u64, hold: u64, to: u32, amount: u64 },
    Unfreeze { id: u64, hold: u64 },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Balance {
    pub total: u64,
    pub frozen: u64,
}

/// One request: the same step of several orders. A hold of the mix therefore stays open over
/// three round trips, and is not closed in the batch that made it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wave {
    pub first_order: u64,
    pub orders: u32,
    pub step: u64,
}

struct Order {
    payer: u32,
    payee: u32,
    amount: u64,
}

impl Order {
    fn fills(&self) -> [u64; 2] {
        [self.amount / 2, self.amount / 4]
    }
}

pub(crate) struct Plan {
    pub format: Format,
    pub orders: u64,
    pub steps_per_order: u64,
    workload: Workload,
    payers: u32,
    key: u64,
}

impl Plan {
    pub fn new(args: &Args) -> Result<Self> {
        args.validate()?;
        let steps_per_order = if args.workload == Workload::Mix { 4 } else { 1 };
        Ok(Self {
            format: Format::new(args),
            orders: args.operations.div_ceil(steps_per_order),
            steps_per_order,
            workload: args.workload,
            payers: args.accounts,
            key: random(args.seed, 0),
        })
    }

    /// A lone hot account still needs another to pay.
    pub fn accounts(&self) -> u32 {
        self.payers.max(2)
    }

    pub fn deposits(&self) -> impl Iterator<Item = Operation> {
        let amount = self.opening_balance();
        (0..self.accounts()).map(move |account| Operation::Deposit { account, amount })
    }

    pub fn operations(&self, wave: Wave) -> impl Iterator<Item = Operation> {
        let orders = u64::from(wave.orders);
        (0..orders).map(move |index| {
            let order = self.order(wave.first_order + index);
            let Order { payer, payee: to, amount } = order;
            let hold = wave.first_order * self.steps_per_order + index;
            let id = hold + wave.step * orders;
            match (self.workload, wave.step) {
                (Workload::Transfers, _) => Operation::Transfer { id, from: payer, to, amount },
                (_, 0) => Operation::Freeze { id, account: payer, amount },
                (_, 1) => Operation::Settle { id, hold, to, amount: order.fills()[0] },
                (_, 2) => Operation::Settle { id, hold, to, amount: order.fills()[1] },
                _ => Operation::Unfreeze { id, hold },
            }
        })
    }

    /// Every account's balance once the first `operations` are applied.
    pub fn balances_after(&self, operations: u64) -> Vec<Balance> {
        let opening = Balance { total: self.opening_balance(), frozen: 0 };
        let mut balances = vec![opening; self.accounts() as usize];
        for order in (0..operations / self.steps_per_order).map(|number| self.order(number)) {
            let (paid, frozen) = match self.workload {
                Workload::Transfers => (order.amount, 0),
                Workload::Freezes => (0, order.amount),
                Workload::Mix => (order.fills().iter().sum(), 0),
            };
            balances[order.payer as usize].frozen += frozen;
            balances[order.payer as usize].total -= paid;
            balances[order.payee as usize].total += paid;
        }
        balances
    }

    fn opening_balance(&self) -> u64 {
        self.orders * AMOUNTS.end
    }

    #[inline]
    fn order(&self, number: u64) -> Order {
        // Multiplying scales 32 random bits to a range without a division.
        let below = |bits: u64, end: u64| ((bits & 0xffff_ffff) * end) >> 32;
        let (parties, size) = (random(self.key, 2 * number), random(self.key, 2 * number + 1));
        let payer = below(parties, self.payers.into()) as u32;
        let other = below(parties >> 32, (self.accounts() - 1).into()) as u32;
        Order {
            payer,
            payee: other + u32::from(other >= payer),
            amount: AMOUNTS.start + below(size, AMOUNTS.end - AMOUNTS.start),
        }
    }
}
