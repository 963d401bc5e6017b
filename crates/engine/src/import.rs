//! Reading an [`Export`](crate::Export) into a store, as drafts that count only once the mark moves.

use std::io::Read;
use std::path::Path;

use ledger::{Ledger, Restore};
use model::{Event, Sequence};
use store::{Checkpoint, Shelves, Store};

use crate::export::{FrameReader, Header, check_format};
use crate::machine::version_entry;
use crate::postings::Postings;
use crate::{BackupError, Head, Machine};

/// An export whose header has been read.
pub(crate) struct Import<R> {
    pub header: Header,
    input: FrameReader<R>,
}

/// An export whose events are in the store, past the mark.
pub(crate) struct Drafted {
    pub header: Header,
    pub state: Vec<(Vec<u8>, Vec<u8>)>,
}

impl<R: Read> Import<R> {
    pub fn open(export: R) -> Result<Self, BackupError> {
        let mut input = FrameReader::new(export);
        check_format(input.number()?)?;
        let header = postcard::from_bytes(input.frame()?)
            .map_err(|_| BackupError::Garbled("its header cannot be read"))?;
        let mut import = Self { header, input };
        import.check().map(|()| import)
    }

    /// Whether it goes on from the past that `store`, which is in `folder`, has.
    pub fn check_continues(&self, store: &Store, folder: &Path) -> Result<(), BackupError> {
        let (header, folder, sequence) = (&self.header, folder.into(), store.sequence());
        let (held, sent) = (store.ledger_id(), header.origin.identity.ledger);
        if held != sent {
            Err(BackupError::OtherLedger { folder, held, sent })
        } else if header.after > sequence {
            Err(BackupError::Garbled("it does not start where this copy ends"))
        } else if header.hash_after != store.view([]).chain(header.after)?
            || header.head.sequence < sequence
        {
            Err(BackupError::Diverged { folder, sequence })
        } else {
            Ok(())
        }
    }

    pub fn draft(
        mut self,
        store: &mut Store,
        shelves: &dyn Shelves,
        checkpoint_bytes: usize,
    ) -> Result<Drafted, BackupError> {
        let (mut state, mut restore) = (Vec::new(), Restore::default());
        while let frame @ [_, ..] = self.input.frame()? {
            let entry = postcard::from_bytes::<(&[u8], &[u8])>(frame).ok();
            let entry = entry.filter(|(key, value)| restore.load(key, value).is_some());
            let (key, value) = entry.ok_or(BackupError::Garbled("its state cannot be read"))?;
            state.push((key.to_vec(), value.to_vec()));
        }
        self.check()?;
        let ledger = restore.finish(self.header.head.sequence);
        self.append_events(store, &ledger, &shelves.names()?, checkpoint_bytes)?;
        self.check()?;
        if Head::of(&store.view([]))? != self.header.head {
            return Err(BackupError::Garbled("its events do not hash to its head"));
        }
        state.push(version_entry(self.header.version));
        Ok(Drafted { header: self.header, state })
    }

    fn append_events(
        &mut self,
        store: &mut Store,
        ledger: &Ledger,
        marked: &[String],
        checkpoint_bytes: usize,
    ) -> Result<(), BackupError> {
        // A replica may have applied more since it asked.
        let (Sequence(asked), Sequence(held)) = (self.header.after, store.sequence());
        (asked..held).try_for_each(|_| self.input.frame().map(drop))?;
        let mut postings = Postings::default();
        while store.sequence() < ledger.sequence() {
            let event = Event::decode(store.sequence().next(), self.input.frame()?)
                .map_err(|_| BackupError::Garbled("an event cannot be read"))?;
            let postings = postings.of(&event, ledger, store)?;
            store.append(&event, postings.ok_or(BackupError::Garbled("an event does not fit"))?);
            if store.unflushed_bytes() >= checkpoint_bytes {
                store.flush_draft(marked)?;
            }
        }
        // Even a small update leaves a segment, and a draft merges those.
        Ok(store.flush_draft(marked)?)
    }

    fn check(&mut self) -> Result<(), BackupError> {
        let is_whole = self.input.is_whole()?;
        is_whole.then_some(()).ok_or(BackupError::Garbled("its checksum does not hold"))
    }
}

impl Drafted {
    /// Moves the mark. The machine has the old state in memory, so it must be opened again.
    pub fn commit(self, mut machine: Machine) -> Result<(), BackupError> {
        // The copy has a log of its own, which this leaves as it is.
        let applied = machine.applied();
        let checkpoint = Checkpoint { time: self.header.applied.time.max(applied.time), ..applied };
        Ok(machine.store_mut().flush_replacing(checkpoint, self.state)?)
    }
}
