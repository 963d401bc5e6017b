//! Compares all that can be read of the engine with the naive ledger.
//!
//! [`check_state`] covers what is in memory, and a [`Reader`] what is in the store. A query over the
//! store belongs in [`Reader::check`], beside those of history in [`pages`]:
//! [`postings::rows`] has the rows that it should be answered from.

mod pages;
mod postings;
mod state;

use std::ops::ControlFlow;

use fastrand::Rng;
use ledger::{Books, Ledger, Past};
use model::{HoldRecord, HoldState, Key, Receipt, Sequence};
pub use state::check_state;
use store::{Lookup, StoreError, View};
use tallyhold_engine::Machine;

use crate::naive::{Answer, Entry, Naive, Name};
use crate::workload::ACCOUNTS;

pub fn answer(receipt: &Receipt) -> Answer<'_> {
    Answer {
        outcome: receipt.outcome.as_ref().copied().map_err(|problem| problem.code),
        duplicate: receipt.duplicate,
        reversed_by: receipt.reversed_by.as_deref(),
    }
}

/// A view of the store, with what was true when it was taken.
pub struct Reader {
    view: View,
    sequence: Sequence,
    books: Vec<Books>,
    searches: Vec<Search>,
    page: pages::Asked,
}

/// One id, and what must be found under it.
struct Search {
    id: Name,
    lookup: Lookup,
    answer: Option<Answer<'static>>,
    ended_hold: Option<HoldRecord<'static>>,
}

impl Reader {
    pub fn new(machine: &Machine, naive: &Naive, rng: &mut Rng) -> Self {
        let books = ACCOUNTS.iter().filter_map(|account| machine.ledger().books(account));
        let books = Vec::from_iter(books.flatten());
        let ids = naive.entries.iter().filter_map(Entry::operation).map(|operation| operation.id);
        let ids = ids.chain(naive.state.holds.iter().map(|hold| hold.record.id));
        let search = |id| Search {
            id,
            lookup: machine.store().lookup(Key::Id(id)),
            answer: naive.owner(id).map(|owner| Answer {
                outcome: owner.outcome,
                duplicate: true,
                reversed_by: naive.reversed_by(owner),
            }),
            ended_hold: naive.state.hold(id).map(|hold| hold.record).filter(has_ended),
        };
        Self {
            view: machine.store().view(books.iter().map(|books| books.number)),
            sequence: naive.sequence(),
            searches: ids.filter(|id| !id.is_empty() && rng.u8(..4) == 0).map(search).collect(),
            books,
            page: pages::Asked::new(machine),
        }
    }

    /// The other arguments may have moved on since the view was taken.
    pub fn check(
        self,
        ledger: &Ledger,
        naive: &Naive,
        twin: &Machine,
        rng: &mut Rng,
    ) -> Result<(), StoreError> {
        assert_eq!(self.view.sequence(), self.sequence);
        let entries = &naive.entries[..self.sequence.0 as usize];
        self.check_events(entries, 0)?;
        self.check_events(entries, rng.usize(entries.len().saturating_sub(20)..=entries.len()))?;
        self.check_chain(&twin.store().view([]), rng)?;
        postings::check(&self.view, &self.books, ledger, postings::rows(entries, &naive.state))?;
        self.page.check(entries, &naive.state)?;
        self.searches.into_iter().try_for_each(|search| search.check(&self.view))
    }

    /// The events are the naive ledger's, no more and no fewer, so each operation is there once.
    fn check_events(&self, entries: &[Entry], after: usize) -> Result<(), StoreError> {
        let mut expected = entries[after..].iter();
        self.view.visit_events(Sequence(after as u64), |event| {
            let entry = expected.next().expect("the store has an event too many");
            assert_eq!(
                (
                    event.sequence,
                    event.booked_at,
                    event.sender,
                    &event.command,
                    &event.movements[..]
                ),
                (
                    entry.sequence,
                    entry.booked_at,
                    entry.sender,
                    &entry.command,
                    &entry.movements[..]
                ),
            );
            assert_eq!(answer(&event.outcome().into()).outcome, entry.outcome, "{event:?}");
            ControlFlow::Continue(())
        })?;
        assert_eq!(expected.len(), 0, "the store lacks events");
        Ok(())
    }

    fn check_chain(&self, twin: &View, rng: &mut Rng) -> Result<(), StoreError> {
        let last = self.sequence.0;
        let mut sequences = [0, rng.u64(..=last), rng.u64(..=last), last.saturating_sub(1), last];
        sequences.sort_unstable();
        let mut before = None;
        for sequence in sequences.map(Sequence) {
            let hash = self.view.chain(sequence)?.expect("every sequence so far has a hash");
            assert_eq!(Some(hash), twin.chain(sequence).unwrap(), "the chain at {sequence}");
            if let Some((earlier, its_hash)) = before.replace((sequence, hash)) {
                assert_eq!(earlier == sequence, its_hash == hash, "each event moves the chain on");
            }
        }
        assert_eq!(self.view.chain(self.sequence.next())?, None);
        Ok(())
    }
}

impl Search {
    fn check(self, view: &View) -> Result<(), StoreError> {
        let past = Past::new(self.id, view.recall(self.lookup, Key::Id(self.id))?);
        let receipt = past.owner().map(|owner| past.receipt(&owner));
        assert_eq!(receipt.as_ref().map(answer), self.answer, "the id {}", self.id);
        assert_eq!(past.hold().map(|(_, hold)| hold).filter(has_ended), self.ended_hold);
        Ok(())
    }
}

fn has_ended(hold: &HoldRecord<'_>) -> bool {
    hold.state != HoldState::Open
}
