//! A book that keeps every event in a list and searches it from the end.

use std::convert::Infallible;

use model::{EventBytes, Key, NewEvent, Posting, Stream};
use tallyhold_ledger::Book;

#[derive(Default)]
pub struct ListBook {
    events: Vec<EventBytes>,
    pub postings: Vec<(Stream, Posting)>,
}

impl Book for ListBook {
    type Error = Infallible;

    fn recall(&mut self, key: Key<'_>, limit: usize) -> Result<Vec<EventBytes>, Infallible> {
        let has_key = |stored: &&EventBytes| {
            let mut found = false;
            stored.event().visit_keys(|other| found |= other == key);
            found
        };
        Ok(self.events.iter().rev().filter(has_key).take(limit).cloned().collect())
    }

    fn append(&mut self, event: &NewEvent<'_>, postings: &[(Stream, Posting)]) {
        assert_eq!(event.sequence.0, self.events.len() as u64 + 1, "sequences have no gaps");
        self.events.push(EventBytes::of_new(event));
        self.postings.extend(postings);
    }
}
