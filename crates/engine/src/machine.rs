//! The ledger joined to its store: what a log is applied to.

use std::sync::Arc;

use ledger::{Book, Ledger, Restore, WARM_COMMANDS};
use model::{Command, EventBytes, Key, NewEvent, Posting, Receipt, Stream, Time, decode_some};
use store::{Checkpoint, Flush, Identity, Shelves, Store, StoreError};

use crate::{Batch, EngineError, Part};

/// How many holds expire at the start of one batch, so that a crowd of them delays nobody for long.
/// It is part of the rules: replay must expire the same ones.
const EXPIRIES_PER_BATCH: usize = 4096;

/// It sorts after every key of the ledger's state.
pub(crate) const PLACE_KEY: &[u8] = b"\xfeplace";

const USUAL_COMMAND_BYTES: usize = 40;

/// It has no threads, clock or settings that bear on results: the same batches give the same events.
pub struct Machine {
    ledger: Ledger,
    store: Store,
    applied: Checkpoint,
    /// How far a cluster's log has been applied, in the cluster's own words. It is saved with each
    /// checkpoint, and is empty in a ledger that stands alone.
    pub(crate) place: Vec<u8>,
    /// Whether the last checkpoint has a place.
    has_saved_place: bool,
}

struct StoreBook<'a>(&'a mut Store);

impl Book for StoreBook<'_> {
    type Error = StoreError;

    #[inline]
    fn recall(&mut self, key: Key<'_>, limit: usize) -> Result<Vec<EventBytes>, StoreError> {
        self.0.recall(key, limit)
    }

    #[inline]
    fn append(&mut self, event: &NewEvent<'_>, postings: &[(Stream, Posting)]) {
        self.0.append(event, postings);
    }
}

impl Machine {
    /// The machine as of its last checkpoint. `identity` is used only if the shelves are empty.
    pub fn open(
        shelves: Arc<dyn Shelves>,
        options: store::Options,
        identity: Identity,
    ) -> Result<Self, StoreError> {
        let (mut restore, mut place) = (Restore::default(), Vec::new());
        let (store, applied) = Store::open(shelves, options, identity, |key, value| {
            if key != PLACE_KEY {
                return restore.load(key, value);
            }
            place = value.to_vec();
            Some(())
        })?;
        let (ledger, has_saved_place) = (restore.finish(store.sequence()), !place.is_empty());
        Ok(Self { ledger, store, applied, place, has_saved_place })
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// For finishing flushes and for merges.
    pub fn store_mut(&mut self) -> &mut Store {
        &mut self.store
    }

    /// The index and time of the last batch.
    pub fn applied(&self) -> Checkpoint {
        self.applied
    }

    /// Whether a tick at `now` would release a hold.
    pub fn has_due(&self, now: Time) -> bool {
        self.ledger.next_deadline().is_some_and(|deadline| deadline <= now)
    }

    /// Applies the next batch, which must be durable. `answer` is called after each part, with its
    /// receipts. After an error the machine must not be used again.
    pub fn apply(
        &mut self,
        index: u64,
        batch: &Batch<'_>,
        mut answer: impl FnMut(&Self, Vec<Receipt>),
    ) -> Result<(), EngineError> {
        self.begin(index, batch)?;
        for &part in &batch.parts {
            let receipts = self.apply_part(part)?;
            answer(self, receipts);
        }
        Ok(())
    }

    /// The start of [`Machine::apply`], for a driver that goes on to apply each part itself.
    pub(crate) fn begin(&mut self, index: u64, batch: &Batch<'_>) -> Result<(), EngineError> {
        assert_eq!(index, self.applied.index + 1, "batches are applied once, in order");
        self.begin_at(index, batch)
    }

    /// Likewise for a batch of a cluster's log. The folder's own log stays where it was.
    pub(crate) fn begin_replicated(&mut self, batch: &Batch<'_>) -> Result<(), EngineError> {
        self.begin_at(self.applied.index, batch)
    }

    fn begin_at(&mut self, index: u64, batch: &Batch<'_>) -> Result<(), EngineError> {
        assert!(batch.time >= self.applied.time, "booking time never goes back");
        if batch.rules != ledger::RULES_VERSION {
            return Err(EngineError::OtherRules { index, found: batch.rules });
        }
        self.applied = Checkpoint { index, time: batch.time };
        self.ledger.expire(&mut StoreBook(&mut self.store), batch.time, EXPIRIES_PER_BATCH);
        Ok(())
    }

    pub(crate) fn apply_part(&mut self, part: Part<'_>) -> Result<Vec<Receipt>, EngineError> {
        let (Checkpoint { index, time }, mut rest) = (self.applied, part.commands);
        let expected = rest.len() / USUAL_COMMAND_BYTES + 1;
        let mut receipts = Vec::with_capacity(expected);
        let mut commands = Vec::with_capacity(expected.min(WARM_COMMANDS));
        while !rest.is_empty() {
            decode_some(&mut rest, WARM_COMMANDS, &mut commands)
                .map_err(|_| EngineError::BadBatch { index })?;
            if commands.len() > 1 {
                let operations = commands.iter().filter_map(Command::operation);
                self.store.warm_keys(operations.filter_map(|operation| operation.keys().next()));
                self.ledger.warm(&commands, |balance| self.store.warm_balance(balance));
            }
            let book = &mut StoreBook(&mut self.store);
            for command in &commands {
                receipts.push(self.ledger.apply(book, time, part.sender, command)?);
            }
            commands.clear();
        }
        Ok(receipts)
    }

    /// Takes everything applied so far for a checkpoint.
    pub fn start_flush(&mut self) -> Flush {
        let (mut changes, has_place) = (self.ledger.take_changes(), !self.place.is_empty());
        if std::mem::replace(&mut self.has_saved_place, has_place) || has_place {
            changes.push((PLACE_KEY.into(), has_place.then(|| self.place.clone())));
        }
        self.store.start_flush(self.applied, changes)
    }
}
