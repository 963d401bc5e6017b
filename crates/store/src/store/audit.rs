//! Reading everything that has been flushed, to check it against the events.

use model::{Event, Posting, Stream};

use super::Store;
use crate::error::Result;
use crate::{ChainHash, StoreError};

impl Store {
    /// Reads every byte of the indexes and events against its checksum. Opening did the state's.
    pub fn check_files(&self) -> Result<()> {
        let names = self.shelves.names()?;
        let mut others = names.iter().filter(|name| *name != crate::mark::STATE);
        others.try_for_each(|name| self.shelves.open(name, false)?.check())
    }

    /// Hashes every event again, from the ledger's id on.
    pub fn check_chain(&self) -> Result<()> {
        self.events.check_chain(ChainHash::of(&self.identity.ledger.0), self.options.block_bytes)
    }

    /// Checks that each of the event's keys leads to it. An entry too many could do no harm, since
    /// every search confirms what it finds.
    pub fn check_keys(&self, event: &Event<'_>) -> Result<()> {
        let mut result = Ok(());
        event.visit_keys(|key| match self.lookup(key).candidates() {
            Ok(found) if found.contains(&event.sequence) => {}
            Ok(_) => {
                let what = format!("{key:?} does not lead to event {}", event.sequence);
                result = Err(StoreError::Damaged { path: self.shelves.path("*ids-*"), what });
            }
            Err(error) => result = Err(error),
        });
        result
    }

    /// Visits every flushed posting, checking the order and the summary of each run.
    pub fn visit_postings(&self, mut visit: impl FnMut(Stream, Posting)) -> Result<()> {
        self.segments.iter().try_for_each(|segment| segment.audit(&mut visit))
    }
}
