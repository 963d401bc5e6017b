//! Log first, apply second.

use std::sync::Arc;

use journal::{Disk, Journal, JournalError, Recovery};
use model::Receipt;
use store::Flushed;

use crate::{Batch, EngineError, Machine};

/// A [`Machine`] behind a local log.
pub struct Committer {
    pub machine: Machine,
    pub journal: Journal,
}

impl Committer {
    /// Brings `machine` up to date from the log on `disk`.
    pub fn open(
        mut machine: Machine,
        disk: Arc<dyn Disk>,
        options: journal::Options,
    ) -> Result<(Self, Recovery), EngineError> {
        let checkpoint = machine.applied().index;
        // Starting a new log here would drop, in silence, whatever came after the checkpoint.
        if checkpoint > 0
            && !disk.list().map_err(JournalError::Io)?.iter().any(|name| name.ends_with(".log"))
        {
            return Err(EngineError::Missing(disk.path("*.log")));
        }
        let (mut journal, recovery) = Journal::open(disk, options, checkpoint, |index, record| {
            let batch = Batch::decode(record).ok_or(EngineError::BadBatch { index })?;
            machine.apply(index, &batch, |_, _| {})
        })?;
        journal.release(checkpoint)?;
        Ok((Self { machine, journal }, recovery))
    }

    /// Makes the batch durable and applies it. `answer` is called after each part.
    ///
    /// After [`JournalError::Full`] nothing has happened. After any other error the outcome is
    /// unknown until the ledger is opened again.
    pub fn commit(
        &mut self,
        batch: &Batch<'_>,
        answer: impl FnMut(&Machine, Vec<Receipt>),
    ) -> Result<(), EngineError> {
        let index = batch.append_to(&mut self.journal)?;
        self.machine.apply(index, batch, answer)
    }

    /// Takes in a flush that [`Machine::start_flush`] began, and drops the log that it replaces.
    pub fn finish_flush(&mut self, flushed: Flushed) -> Result<(), EngineError> {
        let index = flushed.checkpoint.index;
        self.machine.store_mut().finish_flush(flushed);
        Ok(self.journal.release(index)?)
    }
}
