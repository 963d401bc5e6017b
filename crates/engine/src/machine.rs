//! The ledger joined to its store: what a log is applied to.

use std::sync::Arc;

use ledger::{Book, Ledger, Restore, WARM_COMMANDS};
use model::{Command, EventBytes, Key, NewEvent, Posting, Receipt, Stream, Time, decode_some};
use store::{Checkpoint, Flush, Identity, Shelves, Store, StoreError};

use crate::{Batch, EngineError, Part, Versions};

/// How many holds expire at the start of one batch, so that a crowd of them delays nobody for long.
/// It is part of the rules: replay must expire the same ones.
const EXPIRIES_PER_BATCH: usize = 4096;

/// It sorts after every key of the ledger's state.
pub(crate) const PLACE_KEY: &[u8] = b"\xfeplace";
/// The version in force. A state without it has the first.
const VERSION_KEY: &[u8] = b"\xfeversion";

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
    /// The version in force, and that of the last checkpoint.
    version: u16,
    saved_version: u16,
}

pub(crate) fn version_entry(version: u16) -> (Vec<u8>, Vec<u8>) {
    (VERSION_KEY.into(), version.to_le_bytes().into())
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
        let (mut restore, mut place, mut version) = (Restore::default(), Vec::new(), 1);
        let (store, applied) = Store::open(shelves, options, identity, |key, value| {
            match key {
                PLACE_KEY => place = value.to_vec(),
                VERSION_KEY => version = u16::from_le_bytes(value.try_into().ok()?),
                _ => restore.load(key, value)?,
            }
            Some(())
        })?;
        let (ledger, has_saved_place) = (restore.finish(store.sequence()), !place.is_empty());
        Ok(Self { ledger, store, applied, place, has_saved_place, version, saved_version: version })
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

    /// The version in force.
    pub fn version(&self) -> u16 {
        self.version
    }

    /// The version in force never falls.
    pub(crate) fn raise_version(&mut self, version: u16) {
        self.version = self.version.max(version);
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
        if Versions::own().check(batch.version).is_err() {
            return Err(EngineError::OtherRules { index, found: batch.version });
        }
        assert!(batch.version >= self.version, "the version in force never falls");
        self.version = batch.version;
        self.applied = Checkpoint { index, time: batch.time };
        self.ledger.expire(&mut StoreBook(&mut self.store), batch.time, EXPIRIES_PER_BATCH);
        Ok(())
    }

    pub(crate) fn apply_part(&mut self, part: Part<'_>) -> Result<Vec<Receipt>, EngineError> {
        #[cfg(debug_assertions)]
        let part = crate::version::pretence::under_rules(self.version, part);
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
        if std::mem::replace(&mut self.saved_version, self.version) != self.version {
            let (key, value) = version_entry(self.version);
            changes.push((key, Some(value)));
        }
        self.store.start_flush(self.applied, changes)
    }
}
