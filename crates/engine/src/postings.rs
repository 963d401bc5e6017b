//! Making past events' postings again.

use ledger::Ledger;
use model::{Event, EventBytes, Posting, Stream};
use store::{Store, StoreError};

#[derive(Default)]
pub(crate) struct Postings(Vec<(Stream, Posting)>);

impl Postings {
    /// `store` has the events before this one, and `ledger` is not older than it. `None` if the
    /// event cannot be one of theirs.
    pub fn of(
        &mut self,
        event: &Event<'_>,
        ledger: &Ledger,
        store: &Store,
    ) -> Result<Option<&[(Stream, Posting)]>, StoreError> {
        let replaced = match Ledger::replaced_by(event) {
            Some(old) if old.0 == 0 || old >= event.sequence => return Ok(None),
            Some(old) => Some(store.view([]).read_event(old, EventBytes::of)?),
            None => None,
        };
        self.0.clear();
        let replaced = replaced.as_ref().map(EventBytes::event);
        Ok(ledger.postings_of(event, replaced.as_ref(), &mut self.0).map(|()| &self.0[..]))
    }
}
