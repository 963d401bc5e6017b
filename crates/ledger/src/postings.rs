//! The postings of a past event, from the event alone.
//!
//! The rules make postings as they go. These are made afterwards and without the rules, to index a
//! copy of the events and to check an index against them.

use model::{Action, BalanceNumber, Event, Lane, NameNumber, Note, Posting, Sequence, Stream};

use crate::Ledger;
use crate::state::AssetNumber;

impl Ledger {
    /// The number that postings use for a balance, if it has one.
    pub fn balance_number(&self, account: &str, asset: &str) -> Option<BalanceNumber> {
        let asset = AssetNumber(self.assets.find(asset)?);
        self.accounts.find_balance(self.accounts.find(account)?, asset)
    }

    /// The event whose `record` row `event` replaced.
    pub fn replaced_by(event: &Event<'_>) -> Option<Sequence> {
        event.notes.iter().find_map(|note| match note {
            Note::Replaces(sequence) => Some(*sequence),
            _ => None,
        })
    }

    /// Adds the postings of `event`, which is not later than this ledger. `replaced` is the event
    /// that [`Ledger::replaced_by`] names. `None` if the event names what this ledger does not know.
    pub fn postings_of(
        &self,
        event: &Event<'_>,
        replaced: Option<&Event<'_>>,
        postings: &mut Vec<(Stream, Posting)>,
    ) -> Option<()> {
        let (sequence, operation) = (event.sequence, event.operation());
        for (index, movement) in (0..).zip(&event.movements) {
            let kind = operation.and_then(|operation| operation.step_details(movement.step).kind);
            let (at, kind) = (event.at(movement.step), self.optional_number(kind)?);
            let mut post = |account, lane, leg, counterparty, amount| {
                let stream = Stream::new(self.balance_number(account, movement.asset)?, lane);
                let counterparty = self.optional_number(counterparty)?;
                postings.push((stream, Posting { at, sequence, leg, kind, counterparty, amount }));
                Some(())
            };
            let (payer, (total, frozen)) = (movement.from.account, movement.change_of_from());
            if let Some(to) = movement.to {
                post(payer, Lane::Booked, 2 * index, Some(to.account), total)?;
                post(to.account, Lane::Booked, 2 * index + 1, Some(payer), movement.amount)?;
            } else if !frozen.is_zero() {
                post(payer, Lane::Held, 2 * index, None, -frozen)?;
            }
        }

        if let Some(old) = replaced {
            self.post_row(old, Lane::Retracted, (sequence, old.sequence.0), postings)?;
        }
        self.post_row(event, Lane::Recorded, (sequence, 0), postings)
    }

    /// Adds the row that `source` recorded, if it recorded one.
    fn post_row(
        &self,
        source: &Event<'_>,
        lane: Lane,
        (sequence, leg): (Sequence, u64),
        postings: &mut Vec<(Stream, Posting)>,
    ) -> Option<()> {
        if let Some(operation) = source.operation().filter(|_| source.refusal.is_none())
            && let Action::Record { account, row: Some(row), .. } = operation.action
        {
            let scale = self.scale(AssetNumber(self.assets.find(row.asset)?));
            let posting = Posting {
                at: operation.details.at?,
                sequence,
                leg,
                kind: self.optional_number(operation.details.kind)?,
                counterparty: self.optional_number(row.counterparty)?,
                amount: row.amount.to_amount(scale).ok()?,
            };
            postings.push((Stream::new(self.balance_number(account, row.asset)?, lane), posting));
        }
        Some(())
    }

    fn optional_number(&self, name: Option<&str>) -> Option<NameNumber> {
        name.map_or(Some(NameNumber::NONE), |name| self.name_number(name))
    }
}
