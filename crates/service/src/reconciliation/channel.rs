//! What a channel keeps between runs, and the sole right to change that.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::civil::Date;
use reconcile::plan::Memory;
use serde::{Deserialize, Serialize};

use super::{ReconcileError, Reconciler, Result, decode, encode};
use crate::blobs::{Blob, Blobs};
use crate::cases::CaseId;

pub(super) const PREFIX: &str = "reconcile/channel/";
const PATIENCE: Duration = Duration::from_secs(30);
/// Days before so many statements are closed.
const STATEMENTS_KEPT: usize = 400;
/// A blob is never removed, so decisions wait in the document for the next one, up to this many.
const DECISIONS_WAITING_MAX: usize = 100;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    memory: Option<Blob>,
    decisions: Vec<Decided>,
    /// The run whose memory is stored and whose operations may not all be.
    pub unfinished: Option<u64>,
    /// The stopped runs that no later file has replaced, by their last day.
    pub stopped: BTreeMap<Date, u64>,
    /// Cases whose cause has gone, but which could not be withdrawn because an action was waiting
    /// for the channel. That action must not be carried out.
    pub overtaken: BTreeSet<CaseId>,
    /// The last day whose statement has fallen due.
    pub due_through: Option<Date>,
}

/// What a person has decided, as later plans need to know it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Decided {
    Match { line: String, sequences: Vec<u64> },
    Dismiss { line: String },
    Keep { sequence: u64 },
}

/// A channel in one caller's hands, until this is dropped.
pub(super) struct Channel<'a> {
    reconciler: &'a Reconciler,
    pub name: String,
    pub state: State,
}

impl Reconciler {
    pub(super) fn is_held(&self, name: &str) -> bool {
        self.0.held.0.lock().expect("nothing panics while it holds this lock").contains(name)
    }

    /// Waits for the channel to be free.
    pub(super) fn take(&self, name: &str) -> Result<Channel<'_>> {
        let (held, freed) = &self.0.held;
        let held = held.lock().expect("nothing panics while it holds this lock");
        let waited = freed.wait_timeout_while(held, PATIENCE, |held| held.contains(name));
        if !waited.expect("nothing panics while it holds this lock").0.insert(name.into()) {
            return Err(ReconcileError::Busy(name.into()));
        }
        let mut channel = Channel { reconciler: self, name: name.into(), state: State::default() };
        channel.state = self.document(format!("{PREFIX}{name}"))?.unwrap_or_default();
        Ok(channel)
    }
}

impl State {
    pub fn memory(&self, blobs: &Blobs) -> Result<Memory> {
        let mut memory = match self.memory {
            Some(blob) => decode("a channel's memory", &blobs.read(blob)?)?,
            None => Memory::default(),
        };
        for decided in &self.decisions {
            match decided {
                Decided::Match { line, sequences } => memory.match_line(line, sequences.clone()),
                Decided::Dismiss { line } => memory.dismiss_line(line),
                Decided::Keep { sequence } => memory.keep_posting(*sequence),
            }
        }
        Ok(memory)
    }
}

impl Channel<'_> {
    pub fn memory(&self) -> Result<Memory> {
        self.state.memory(&self.reconciler.0.blobs)
    }

    /// `memory` must have come from [`Channel::memory`]. It counts once the document is written.
    pub fn set_memory(&mut self, mut memory: Memory) -> Result<()> {
        memory.keep_latest(STATEMENTS_KEPT);
        self.state.memory = Some(self.reconciler.0.blobs.put(encode(&memory).as_bytes())?);
        self.state.decisions.clear();
        Ok(())
    }

    pub fn decide(&mut self, by: &str, decided: impl IntoIterator<Item = Decided>) -> Result<()> {
        self.state.decisions.extend(decided);
        if self.state.decisions.len() > DECISIONS_WAITING_MAX {
            self.set_memory(self.memory()?)?;
        }
        self.reconciler.write(by, &[self.document()])
    }

    pub fn document(&self) -> (String, Option<String>) {
        (format!("{PREFIX}{}", self.name), Some(encode(&self.state)))
    }
}

impl Drop for Channel<'_> {
    fn drop(&mut self) {
        let (held, freed) = &self.reconciler.0.held;
        held.lock().expect("nothing panics while it holds this lock").remove(&self.name);
        freed.notify_all();
    }
}
