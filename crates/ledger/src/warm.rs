//! Fetching into the processor's cache what the next commands will need.
//!
//! Applying a command is a chain of look-ups, each waiting for the last one's cache miss. Here the
//! same look-ups are made for many commands, one link of the chain at a time, so the misses overlap.
//! Nothing is changed, and a wrong guess costs only time.

use std::hint::black_box;

use model::{Action, BalanceNumber, Command, NameNumber, Operation};
use smallvec::SmallVec;

use crate::Ledger;
use crate::state::HoldSlot;

/// How many commands to warm at once: enough to overlap, few enough to stay in the nearest cache.
pub const WARM_COMMANDS: usize = 32;

/// What more steps fetched would push the first ones out again.
const WARM_STEPS_MAX: usize = 8 * WARM_COMMANDS;

pub(crate) type Numbers = SmallVec<[u32; 2 * WARM_COMMANDS]>;

impl Ledger {
    /// Visits the balances that `commands` will probably change.
    pub fn warm(&self, commands: &[Command<'_>], mut visit: impl FnMut(BalanceNumber)) {
        let (names, holds) = (self.accounts.names.index(), self.holds.index_by_id());
        let (mut accounts, mut slots) = (Numbers::new(), Numbers::new());
        let steps = commands.iter().filter_map(Command::operation).flat_map(Operation::steps);
        for operation in steps.take(WARM_STEPS_MAX) {
            match operation.action {
                Action::Transfer { from, to, .. } => {
                    accounts.push(names.hash(from));
                    accounts.push(names.hash(to));
                }
                Action::Deposit { account, .. }
                | Action::Withdraw { account, .. }
                | Action::Record { account, .. } => accounts.push(names.hash(account)),
                Action::Freeze { account, .. } => {
                    accounts.push(names.hash(account));
                    slots.push(holds.hash(operation.id));
                }
                Action::Settle { hold, to, .. } => {
                    accounts.push(names.hash(to));
                    slots.push(holds.hash(hold));
                }
                Action::Extend { hold, .. } | Action::Unfreeze { hold, .. } => {
                    slots.push(holds.hash(hold))
                }
                _ => {}
            }
        }
        let changes_holds = !slots.is_empty();
        names.guess(&mut accounts);
        holds.guess(&mut slots);
        if changes_holds {
            black_box(
                accounts
                    .iter()
                    .fold(0, |sum, &account| sum ^ self.holds.touch_queue(NameNumber(account))),
            );
        }
        advance(&mut accounts, |account| {
            black_box(self.accounts.name(NameNumber(account)).len());
            Some(self.accounts.first_balance(NameNumber(account))?.0)
        });
        advance(&mut slots, |slot| {
            let hold = self.holds.get(HoldSlot(slot));
            black_box((hold.id.len(), hold.figures.amount));
            Some(hold.balance.0)
        });
        for &number in accounts.iter().chain(&slots) {
            let balance = self.accounts.balance(BalanceNumber(number));
            black_box(
                balance.figures.total.0 as u64
                    ^ balance.overdraft.0 as u64
                    ^ u64::from(balance.account.0),
            );
            visit(BalanceNumber(number));
        }
    }
}

/// Replaces each number by the next in its chain, and drops those that have none.
#[inline(always)]
pub(crate) fn advance(numbers: &mut Numbers, next: impl Fn(u32) -> Option<u32>) {
    let (all, mut kept) = (numbers.as_mut_slice(), 0);
    for index in 0..all.len() {
        if let Some(number) = next(all[index]) {
            all[kept] = number;
            kept += 1;
        }
    }
    numbers.truncate(kept);
}
