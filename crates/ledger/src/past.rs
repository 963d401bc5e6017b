//! What is known of an id. Closed holds and reversals need no tables: their events say it all.

use model::{
    Event, EventBytes, HoldRecord, Key, Movement, NewEvent, Note, Operation, Posting, Receipt,
    Stream,
};

/// Where events go, and where they are found again.
pub trait Book {
    /// A failed read. It stops the ledger and never becomes a refusal.
    type Error;

    /// The latest `limit` events that have `key` among their keys, newest first.
    fn recall(&mut self, key: Key<'_>, limit: usize) -> Result<Vec<EventBytes>, Self::Error>;

    /// Keeps an event. The very next [`Book::recall`] must find it.
    fn append(&mut self, event: &NewEvent<'_>, postings: &[(Stream, Posting)]);
}

/// The events that one id leads to.
#[derive(Debug)]
pub struct Past<'a> {
    id: &'a str,
    newest_first: Vec<EventBytes>,
}

impl<'a> Past<'a> {
    pub fn new(id: &'a str, newest_first: Vec<EventBytes>) -> Self {
        Self { id, newest_first }
    }

    #[inline]
    pub(crate) fn recall<B: Book>(book: &mut B, id: &'a str) -> Result<Self, B::Error> {
        Ok(Self::new(id, book.recall(Key::Id(id), usize::MAX)?))
    }

    pub fn is_empty(&self) -> bool {
        self.newest_first.is_empty()
    }

    fn events(&self) -> impl Iterator<Item = Event<'_>> {
        self.newest_first.iter().map(EventBytes::event)
    }

    /// The operation that has this id, with its latest result.
    ///
    /// An id such as `bank:7` may have been used before `bank` became a channel. Money that arrives
    /// under it must still be bookable, so the two stand side by side, and the id means the payment.
    pub fn owner(&self) -> Option<Event<'_>> {
        self.owner_among(true).or_else(|| self.owner_among(false))
    }

    pub(crate) fn owner_among(&self, payments: bool) -> Option<Event<'_>> {
        let owns = |operation: &Operation<'_>| {
            operation.id == self.id && operation.payment().is_some() == payments
        };
        self.events().find(|event| event.operation().is_some_and(owns))
    }

    /// The event that undid `owner`.
    pub fn reversal_of(&self, owner: &Event<'_>) -> Option<Event<'_>> {
        let meant = self.owner().is_some_and(|meant| meant.sequence == owner.sequence);
        let undoes = |event: &Event<'_>| event.reverses() == Some(self.id);
        self.events().find(|event| meant && event.sequence > owner.sequence && undoes(event))
    }

    /// The result of `owner` as it would be repeated now.
    pub fn receipt(&self, owner: &Event<'_>) -> Receipt {
        let reversal = self.reversal_of(owner);
        let reversed_by = reversal.and_then(|event| Some(event.operation()?.id.into()));
        Receipt { outcome: owner.outcome(), duplicate: true, reversed_by }
    }

    /// The hold of this id, as the movement that opened or ended it left it.
    pub fn hold(&self) -> Option<(Movement<'_>, HoldRecord<'_>)> {
        self.events().find_map(|event| {
            event.movements.iter().rev().find_map(|movement| {
                Some((*movement, movement.hold.filter(|hold| hold.id == self.id)?))
            })
        })
    }

    /// Whether a cancel came before any freeze.
    pub(crate) fn is_cancelled(&self) -> bool {
        self.events().any(|event| event.notes.contains(&Note::HoldUnknown(self.id)))
    }
}
