//! The open holds, found by id, by account and by deadline.

use std::collections::BTreeMap;

use compact_str::CompactString;
use model::{Amount, BalanceNumber, HoldRecord, HoldState, NameNumber, Time};
use serde::{Deserialize, Serialize};

use super::Paged;
use super::named::Index;

/// A hold's place in memory. It is used again once the hold has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct HoldSlot(pub u32);

#[derive(Serialize, Deserialize)]
pub(crate) struct Hold {
    pub id: CompactString,
    pub account: NameNumber,
    pub balance: BalanceNumber,
    pub opened_at: Time,
    /// Rises with each new hold, and unlike the slot is the same on every replica and replay.
    pub order: u64,
    pub figures: HoldFigures,
}

/// The part of a hold that operations change.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct HoldFigures {
    pub amount: Amount,
    pub settled: Amount,
    pub released: Amount,
    /// [`HoldFigures::NEVER`] if it has none; an `Option` would make every hold larger.
    pub deadline: Time,
    pub state: HoldState,
}

impl HoldFigures {
    pub const NEVER: Time = Time(i64::MAX);
    pub const EMPTY: Self = Self {
        amount: Amount::ZERO,
        settled: Amount::ZERO,
        released: Amount::ZERO,
        deadline: Self::NEVER,
        state: HoldState::Open,
    };

    #[inline]
    pub fn remaining(&self) -> Amount {
        self.amount - self.settled - self.released
    }

    #[inline]
    pub fn record<'a>(&self, id: &'a str) -> HoldRecord<'a> {
        let Self { amount, settled, released, deadline, state } = *self;
        let expires_at = (deadline != Self::NEVER).then_some(deadline);
        HoldRecord { id, amount, settled, released, expires_at, state }
    }
}

/// One account's holds, oldest first. Ended holds stay in it until they outnumber the open ones.
#[derive(Default)]
struct Queue {
    entries: Vec<(u64, HoldSlot)>,
    open: usize,
}

#[derive(Default)]
pub(crate) struct Holds {
    pub slots: Paged<Option<Hold>>,
    free: Vec<HoldSlot>,
    by_id: Index,
    /// By the account's number, as far as the last that has had a hold.
    by_account: Vec<Queue>,
    by_deadline: BTreeMap<(Time, u64), HoldSlot>,
}

fn still_there(slots: &Paged<Option<Hold>>, (order, slot): (u64, HoldSlot)) -> Option<&Hold> {
    slots.get(slot.0).as_ref().filter(|hold| hold.order == order)
}

impl Holds {
    pub fn index_by_id(&self) -> &Index {
        &self.by_id
    }

    /// Reads where the account's next hold will be listed. The result means nothing.
    #[inline]
    pub fn touch_queue(&self, account: NameNumber) -> u64 {
        let last = self.by_account.get(account.0 as usize).and_then(|queue| queue.entries.last());
        last.map_or(0, |entry| entry.0)
    }

    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    #[inline]
    pub fn find(&self, id: &str) -> Option<HoldSlot> {
        self.by_id.find(id, |slot| &self.get(HoldSlot(slot)).id).map(HoldSlot)
    }

    #[inline]
    pub fn get(&self, slot: HoldSlot) -> &Hold {
        self.slots.get(slot.0).as_ref().expect("the slot holds a hold")
    }

    pub fn insert(&mut self, hold: Hold) -> HoldSlot {
        let slot = self.free.pop().unwrap_or_else(|| HoldSlot(self.slots.push(None)));
        *self.slots.get_mut(slot.0) = Some(hold);
        self.index(slot);
        slot
    }

    fn index(&mut self, slot: HoldSlot) {
        let hold = self.slots.get(slot.0).as_ref().expect("the slot holds a hold");
        self.by_id.insert(&hold.id, slot.0);
        let account = hold.account.0 as usize;
        if account >= self.by_account.len() {
            self.by_account.resize_with(account + 1, Queue::default);
        }
        let queue = &mut self.by_account[account];
        queue.entries.push((hold.order, slot));
        queue.open += 1;
        if hold.figures.deadline != HoldFigures::NEVER {
            self.by_deadline.insert((hold.figures.deadline, hold.order), slot);
        }
    }

    #[inline]
    pub fn set(&mut self, slot: HoldSlot, figures: HoldFigures) {
        let hold = self.slots.get_mut(slot.0).as_mut().expect("the slot holds a hold");
        let before = std::mem::replace(&mut hold.figures, figures).deadline;
        if before != figures.deadline {
            self.by_deadline.remove(&(before, hold.order));
            if figures.deadline != HoldFigures::NEVER {
                self.by_deadline.insert((figures.deadline, hold.order), slot);
            }
        }
    }

    pub fn remove(&mut self, slot: HoldSlot) {
        let hold = self.slots.get_mut(slot.0).take().expect("the slot holds a hold");
        self.free.push(slot);
        self.by_id.remove(&hold.id, slot.0);
        if hold.figures.deadline != HoldFigures::NEVER {
            self.by_deadline.remove(&(hold.figures.deadline, hold.order));
        }
        let queue = &mut self.by_account[hold.account.0 as usize];
        queue.open -= 1;
        // The order of a hold that was rolled back is given out again, so its entry must go now.
        queue.entries.pop_if(|entry| *entry == (hold.order, slot));
        if queue.open == 0 {
            *queue = Queue::default();
        } else if queue.entries.len() > 2 * queue.open + 8 {
            queue.entries.retain(|&entry| still_there(&self.slots, entry).is_some());
        }
    }

    /// The hold whose deadline comes first.
    pub fn next_due(&self) -> Option<(Time, HoldSlot)> {
        self.by_deadline.first_key_value().map(|(&(deadline, _), &slot)| (deadline, slot))
    }

    /// An account's holds from `order` on, oldest first.
    pub fn of_account(&self, account: NameNumber, order: u64) -> impl Iterator<Item = &Hold> {
        let entries =
            self.by_account.get(account.0 as usize).map_or(&[][..], |queue| &queue.entries);
        let rest = &entries[entries.partition_point(|entry| entry.0 < order)..];
        rest.iter().filter_map(|&entry| still_there(&self.slots, entry))
    }

    /// Indexes what was loaded from a checkpoint.
    pub fn reindex(&mut self) {
        self.by_id.reserve(self.slots.len());
        for slot in (0..self.slots.len()).rev().map(HoldSlot) {
            match self.slots.get(slot.0) {
                Some(_) => self.index(slot),
                None => self.free.push(slot),
            }
        }
        for queue in &mut self.by_account {
            queue.entries.sort_unstable_by_key(|entry| entry.0);
        }
    }
}
