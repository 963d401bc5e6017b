//! A channel's postings, out of the store.
//!
//! The channel's runs of postings say which events count, and the events give ids and accounts.
//! Reading those events in order costs far less than looking each one up.

use std::ops::ControlFlow;

use engine::{Engine, View};
use foldhash::HashSet;
use model::{Amount, Decimal, Event, LOAD_KIND, Lane, NameNumber, Payment, Sequence, Stream};
use reconcile::plan::{LedgerError, Name, Ours, Posting, Scope};

/// Past so many events that do not count, starting afresh is quicker than reading on.
const GAP_EVENTS_MAX: u64 = 64;

/// The postings in `scope`, as the ledger has them now.
pub(super) fn read(engine: &Engine, channel: &str, scope: &Scope) -> Result<Ours, LedgerError> {
    let name = channel.to_owned();
    let opened = engine.inspect(move |machine| {
        let books = machine.ledger().books(&name).unwrap_or_default();
        let balances: Vec<_> = books.iter().map(|books| books.number).collect();
        (machine.store().view(balances.iter().copied()), balances)
    });
    let (view, balances) = opened.wait()?;
    let mut chosen = Chosen::default();
    for balance in balances {
        chosen.add_stream(&view, Stream::new(balance, Lane::Booked), scope)?;
    }

    let (mut ours, mut reversed) = (Ours::with_capacity(chosen.count), HashSet::default());
    let mut take = |sequence: Sequence, stored: &[u8]| -> Result<(), LedgerError> {
        let mut push = |posting: &Posting<&str>| {
            if scope.contains(posting.at, posting.sequence) { ours.push(posting) } else { Ok(()) }
        };
        // It has a posting on the channel, so it was applied.
        if let Some(Payment { channel: through, reference, account, asset, amount, at, kind }) =
            Payment::peek(stored)
            && through == channel
            && account != channel
        {
            let (sequence, name, loaded) =
                (sequence.0, Name::Reference(reference), kind == Some(LOAD_KIND));
            return Ok(push(&Posting {
                sequence,
                name,
                account,
                asset,
                amount,
                at,
                reversed: false,
                loaded,
            })?);
        }
        let event = Event::decode(sequence, stored)?;
        reversed.extend(event.reverses().map(String::from));
        Ok(of_event(&event, channel).try_for_each(|posting| push(&posting))?)
    };
    let (mut next, mut failure) = (chosen.after(0), None);
    while let Some(start) = next {
        view.visit_stored_events(Sequence(start - 1), |sequence, stored| {
            if next == Some(sequence.0) {
                next = chosen.after(sequence.0);
                if let Err(error) = take(sequence, stored) {
                    (next, failure) = (None, Some(error));
                }
            }
            match next {
                Some(next) if next - sequence.0 <= GAP_EVENTS_MAX => ControlFlow::Continue(()),
                _ => ControlFlow::Break(()),
            }
        })?;
    }
    failure.map_or(Ok(()), Err)?;
    ours.finish(channel, &reversed);
    Ok(ours)
}

/// What an event moved between `channel` and other accounts. A reversal has no postings of its own.
pub(super) fn of_event<'a>(
    event: &'a Event<'_>,
    channel: &'a str,
) -> impl Iterator<Item = Posting<&'a str>> {
    let operation = event.operation().filter(|_| event.reverses().is_none());
    event.movements.iter().filter_map(move |movement| {
        let (operation, payer, payee) = (operation?, movement.from.account, movement.to?.account);
        let (account, amount) = match (payer == channel, payee == channel) {
            (true, false) => (payee, movement.amount),
            (false, true) => (payer, -movement.amount),
            _ => return None,
        };
        let details = operation.step_details(movement.step);
        Some(Posting {
            sequence: event.sequence.0,
            name: match operation.payment() {
                Some((through, reference)) if through == channel => Name::Reference(reference),
                _ => Name::Id(operation.id),
            },
            account,
            asset: movement.asset,
            amount: Decimal::new(amount.0, movement.scale).expect("a booked amount is a decimal"),
            at: details.at.unwrap_or(event.booked_at),
            reversed: false,
            loaded: details.kind == Some(LOAD_KIND),
        })
    })
}

/// The events to read, as one bit for each, in pages so that far-apart events take little room.
#[derive(Default)]
struct Chosen {
    pages: Vec<Option<Box<[u64; Self::PAGE_WORDS]>>>,
    count: usize,
}

impl Chosen {
    const PAGE_WORDS: usize = 4096;

    /// Chooses the postings in `scope`, and any other that may be the reversal of one. A reversal
    /// may have any date, but it comes later and has the opposite amount for the same account.
    fn add_stream(
        &mut self,
        view: &View,
        stream: Stream,
        scope: &Scope,
    ) -> Result<(), LedgerError> {
        let runs = view.runs(stream)?;
        let in_scope = || {
            let (first, last) =
                (|it: &store::Run| it.summary.first_at, |it: &store::Run| it.summary.last_at);
            runs.iter()
                .filter(move |run| scope.touches(first(run), last(run), run.summary.sequence_max.0))
        };
        // The first sequence of money out of the channel's balance, and of money into it.
        let mut firsts = [u64::MAX; 2];
        for run in in_scope() {
            let rows = run.open()?;
            for row in 0..rows.len() {
                let sequence = rows.sequence(row).0;
                if scope.contains(rows.at(row), sequence) {
                    self.insert(sequence);
                    let first = &mut firsts[usize::from(rows.amount(row) > Amount::ZERO)];
                    *first = sequence.min(*first);
                }
            }
        }

        let mut undoable: Option<HashSet<u64>> = None;
        for run in &runs {
            let (summary, last) = (&run.summary, run.summary.sequence_max.0);
            let may_undo = (last > firsts[0] && !summary.money_in.is_zero())
                || (last > firsts[1] && !summary.money_out.is_zero());
            if !may_undo {
                continue;
            }
            let rows = run.open()?;
            for row in 0..rows.len() {
                let sequence = rows.sequence(row).0;
                if scope.contains(rows.at(row), sequence)
                    || sequence < firsts[usize::from(rows.amount(row) < Amount::ZERO)]
                {
                    continue;
                }
                let undoable = match &mut undoable {
                    Some(undoable) => undoable,
                    None => undoable.insert(marks(in_scope())?),
                };
                if undoable.contains(&mark(rows.counterparty(row), -rows.amount(row))) {
                    self.insert(sequence);
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn insert(&mut self, sequence: u64) {
        let word = (sequence / 64) as usize;
        if word / Self::PAGE_WORDS >= self.pages.len() {
            self.pages.resize(word / Self::PAGE_WORDS + 1, None);
        }
        let page = self.pages[word / Self::PAGE_WORDS].get_or_insert_with(|| Box::new([0; _]));
        page[word % Self::PAGE_WORDS] |= 1 << (sequence % 64);
        self.count += 1;
    }

    /// The first that is chosen after `sequence`.
    #[inline]
    fn after(&self, sequence: u64) -> Option<u64> {
        const PAGE_BITS: u64 = 64 * Chosen::PAGE_WORDS as u64;
        let mut from = sequence + 1;
        loop {
            let Some(page) = self.pages.get((from / PAGE_BITS) as usize)? else {
                from = (from + 1).next_multiple_of(PAGE_BITS);
                continue;
            };
            match page[(from % PAGE_BITS / 64) as usize] >> (from % 64) {
                0 => from = (from + 1).next_multiple_of(64),
                bits => return Some(from + u64::from(bits.trailing_zeros())),
            }
        }
    }
}

/// Two that collide only cost the reading of an event.
fn mark(account: NameNumber, amount: Amount) -> u64 {
    (amount.0 as u64).rotate_left(32) ^ u64::from(account.0)
}

fn marks<'a>(runs: impl Iterator<Item = &'a store::Run>) -> Result<HashSet<u64>, LedgerError> {
    let mut marks = HashSet::default();
    for run in runs {
        marks.extend(run.open()?.iter().map(|row| mark(row.counterparty, row.amount)));
    }
    Ok(marks)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn chosen_events_come_back_in_order_across_words_and_pages() {
        let sequences = BTreeSet::from([1, 63, 64, 65, 200, 262_143, 262_144, 9_000_000]);
        let mut chosen = super::Chosen::default();
        sequences.iter().rev().for_each(|sequence| chosen.insert(*sequence));
        let found = std::iter::successors(chosen.after(0), |last| chosen.after(*last));
        assert!(found.eq(sequences));
    }
}
