//! Moving what is in memory to the shelves, in an order that a crash cannot spoil.

use std::sync::Arc;

use model::Sequence;

use crate::error::Result;
use crate::events::Unflushed;
use crate::ids::{Generation, Growing, IdsFlush};
use crate::mark::{Label, MARK_KEY, Mark, recent_ids_name};
use crate::postings::{Recent, Segment};
use crate::{Checkpoint, Options, Shelf, Shelves};

/// A key of the ledger's state with its new value, or `None` to remove it.
pub type Change = (Vec<u8>, Option<Vec<u8>>);

/// Work for another thread. If it fails, it can be run again.
pub struct Flush {
    pub(crate) shelves: Arc<dyn Shelves>,
    pub(crate) options: Options,
    pub(crate) events: (Arc<dyn Shelf>, Arc<Unflushed>),
    pub(crate) ids: IdsFlush,
    pub(crate) postings: Arc<Recent>,
    /// That of the parts which it adds to the indexes.
    pub(crate) number: u64,
    pub(crate) state: (Arc<dyn Shelf>, Vec<Change>),
    /// The sequence of the mark before.
    pub(crate) after: Sequence,
    /// The new mark, less what this flush itself adds.
    pub(crate) mark: Mark,
    /// Shelves that only earlier marks need.
    pub(crate) retired: Vec<String>,
    /// It leaves the state and the mark as they are.
    pub(crate) is_draft: bool,
}

/// A finished [`Flush`], for [`Store::finish_flush`](crate::Store::finish_flush).
pub struct Flushed {
    pub(crate) segment: Option<Segment>,
    pub(crate) generation: Option<Generation>,
    /// Shelves that are no longer needed. Dropping them deletes their files, which can take long.
    pub removed: Vec<Arc<dyn Shelf>>,
    /// The log up to here is no longer needed.
    pub checkpoint: Checkpoint,
}

impl Flush {
    /// How much of the ledger's state it writes.
    pub fn state_bytes(&self) -> usize {
        self.state.1.iter().flat_map(|(_, value)| value).map(Vec::len).sum()
    }

    pub fn run(&self) -> Result<Flushed> {
        let mut mark = self.mark.clone();
        self.events.1.write_to(&*self.events.0)?;

        let mut generation = None;
        match &self.ids {
            IdsFlush::Seal(full) => {
                let label = Label { number: self.number, rows: full.len() as u64 };
                let bytes_max = self.options.filter_bytes_max;
                generation =
                    Some(Generation::seal(&*self.shelves, label, bytes_max, full.sorted())?);
                mark.generations.push(label);
            }
            IdsFlush::Recent(after, entries) if self.after < mark.sequence => {
                let shelf = self.shelves.open(&recent_ids_name(*after), false)?;
                Growing::save(&*shelf, self.after, mark.sequence, entries)?;
            }
            IdsFlush::Recent(..) => {}
        }

        let label = Label { number: self.number, rows: self.postings.len().into() };
        let mut segment = None;
        if label.rows > 0 {
            segment = Some(self.postings.write(&*self.shelves, label, &self.options)?);
            mark.segments.push(label);
        }

        // Until this load ends, recovery starts from the mark before and ignores all of the above.
        if !self.is_draft {
            write_state(&*self.state.0, &self.state.1, &mark)?;
        }

        let removed = self.retired.iter().filter_map(|name| self.shelves.remove(name).transpose());
        let removed = removed.collect::<Result<_>>()?;
        Ok(Flushed { segment, generation, removed, checkpoint: mark.checkpoint })
    }
}

pub(crate) fn write_state(shelf: &dyn Shelf, changes: &[Change], mark: &Mark) -> Result<()> {
    let mut bytes = Vec::new();
    model::encode(mark, &mut bytes);
    shelf.load(&mut |fill| {
        changes.iter().try_for_each(|(key, value)| fill(key, value.as_deref().map(Into::into)))?;
        fill(MARK_KEY, Some(bytes[..].into()))
    })
}
