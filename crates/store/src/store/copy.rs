//! Bringing a copy of a store up to date, all at once or not at all.
//!
//! The new events are appended as usual, but flushed as *drafts*, which write no mark. So until the
//! last flush, which replaces the whole state, the copy still opens as it was.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::Store;
use crate::error::Result;
use crate::flush::write_state;
use crate::mark::{MARK_KEY, Mark, STATE};
use crate::{Checkpoint, Identity, Shelves};

/// What two stores must share for the same events to give the same hashes.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Origin {
    pub identity: Identity,
    pub block_bytes: usize,
}

impl Store {
    pub fn origin(&self) -> Origin {
        Origin { identity: self.identity, block_bytes: self.options.block_bytes }
    }

    /// The origin of the store on `shelves`, unless none has been started there.
    pub fn origin_on(shelves: &dyn Shelves) -> Result<Option<Origin>> {
        if !shelves.names()?.iter().any(|name| name == STATE) {
            return Ok(None);
        }
        let mark = Mark::read(&*shelves.open(STATE, true)?)?;
        Ok(mark.map(|Mark { identity, block_bytes, .. }| Origin { identity, block_bytes }))
    }

    /// Makes the store on `shelves`, whose mark has no events, an empty one of another ledger.
    pub fn adopt_origin(shelves: &dyn Shelves, origin: Origin) -> Result<()> {
        let state = shelves.open(STATE, true)?;
        let has_events = Mark::read(&*state)?.is_some_and(|mark| mark.sequence.0 > 0);
        assert!(!has_events, "a ledger with events keeps its identity");
        write_state(&*state, &[], &Mark::first(origin.identity, origin.block_bytes))
    }

    /// Removes the events that drafts left past the mark. Those that a log left there come again
    /// just as they were, but a copy may go on to book others in their place.
    pub fn discard_drafts(&self) -> Result<()> {
        self.events.discard_unmarked()
    }

    /// Frees memory without moving the mark. `marked` are the shelves that the mark may need.
    pub fn flush_draft(&mut self, marked: &[String]) -> Result<()> {
        let mut flush = self.start_flush(Checkpoint::default(), Vec::new());
        flush.is_draft = true;
        // Once the mark has moved, opening the store removes these.
        flush.retired.retain(|name| !marked.contains(name));
        self.finish_flush(flush.run()?);
        self.merge_all()
    }

    /// Moves the mark to the last event, with `state` as the ledger's whole state.
    pub fn flush_replacing(
        &mut self,
        checkpoint: Checkpoint,
        state: Vec<(Vec<u8>, Vec<u8>)>,
    ) -> Result<()> {
        let mut changes: BTreeMap<_, _> =
            state.into_iter().map(|(key, value)| (key, Some(value))).collect();
        self.state.scan(&[], &mut |key, old| {
            match changes.get(key) {
                Some(Some(new)) if **new == *old => drop(changes.remove(key)),
                None if key != MARK_KEY => drop(changes.insert(key.into(), None)),
                _ => {}
            }
            Ok(ControlFlow::Continue(()))
        })?;
        let flushed = self.start_flush(checkpoint, changes.into_iter().collect()).run()?;
        self.finish_flush(flushed);
        Ok(())
    }
}
