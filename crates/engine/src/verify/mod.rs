//! Checking a whole data folder without changing it.
//!
//! Each step reads its part once, in order. Memory holds the ledger's state twice, once as stored
//! and once as the events imply it, and nothing that grows with the number of events.

mod books;

use std::hash::{BuildHasher, RandomState};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use journal::{OsDisk, TornTail};
use ledger::Ledger;
use model::{Event, Posting, Sequence, Stream};
use store::{DiskShelves, LedgerId, Store, StoreError};

use crate::folder::{Folder, io_error};
use crate::postings::Postings;
use crate::{Batch, EngineError, Head, Machine, Options};
use books::Books;

/// What a folder that passed holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verified {
    pub ledger_id: LedgerId,
    pub head: Head,
    /// How many of the events are only in the log so far.
    pub events_in_log: u64,
    pub balances: u64,
    pub open_holds: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum VerifyError {
    /// Every checksum holds, and still the parts contradict one another.
    #[error("{} does not add up: {what}", folder.display())]
    Inconsistent { folder: PathBuf, what: String },
    #[error(
        "{} ends in a write that is not whole, at offset {}. A power cut leaves one, which was never \
         acknowledged, and the next start sets it aside; after a clean stop it is damage",
        .0.file.display(), .0.offset
    )]
    Torn(TornTail),
    #[error("the ledger ends at event {last}, before the head {expected}: events have been lost")]
    EndsEarly { expected: Head, last: Sequence },
    #[error(
        "the ledger has {found} where {expected} was noted: its past has changed, or it is another ledger"
    )]
    OtherHistory { expected: Head, found: Head },
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Checks the log and the store in `path`, which no server may have open, and that the ledger once
/// had each of the heads `expected`.
pub fn verify(path: &Path, expected: &[Head]) -> Result<Verified, VerifyError> {
    verify_with(path, expected, |_| ()).map(|(verified, ())| verified)
}

/// Like [`verify`], and if all is well runs a further check on the ledger, with the folder still locked.
pub fn verify_with<T>(
    path: &Path,
    expected: &[Head],
    check: impl FnOnce(&Ledger) -> T,
) -> Result<(Verified, T), VerifyError> {
    let (folder, options) = (Folder::read_only(path)?, Options::default());
    let shelves = Arc::new(DiskShelves::read_only(&folder.store(), options.cache_bytes)?);
    let origin = Store::origin_on(&*shelves)?.ok_or(EngineError::Missing(folder.store()))?;
    let mut machine = Machine::open(shelves, options.store, origin.identity)?;
    machine.store().check_files()?;

    let mut audit = Audit { path, books: Books::default(), checked: Sequence(0) };
    audit.check_flushed(&machine)?;
    let flushed = audit.checked;

    let log = OsDisk::read_only(folder.log()).map_err(io_error(&folder.log()))?;
    let recovery = journal::inspect(&log, machine.applied().index, |index, record| {
        let batch = Batch::decode(record).ok_or(EngineError::BadBatch { index })?;
        machine.apply(index, &batch, |_, _| {})
    })?;
    if let Some(torn) = recovery.torn_tail {
        return Err(VerifyError::Torn(torn));
    }
    let balances = audit.check_events(&machine, |_| Ok(()))?;
    machine.store().check_chain()?;

    let view = machine.store().view([]);
    for &expected in expected {
        let hash = view.chain(expected.sequence)?;
        let hash = hash.ok_or(VerifyError::EndsEarly { expected, last: view.sequence() })?;
        if hash != expected.hash {
            return Err(VerifyError::OtherHistory { expected, found: Head { hash, ..expected } });
        }
    }
    let verified = Verified {
        ledger_id: origin.identity.ledger,
        head: Head::of(&view)?,
        events_in_log: view.sequence().0 - flushed.0,
        balances,
        open_holds: machine.ledger().open_hold_count() as u64,
    };
    Ok((verified, check(machine.ledger())))
}

struct Audit<'a> {
    path: &'a Path,
    books: Books,
    /// The last event that is in `books`.
    checked: Sequence,
}

fn inconsistent(folder: &Path, what: String) -> VerifyError {
    VerifyError::Inconsistent { folder: folder.into(), what }
}

impl Audit<'_> {
    /// Checks the stored state and indexes against the stored events.
    fn check_flushed(&mut self, machine: &Machine) -> Result<(), VerifyError> {
        let (path, ledger, store) = (self.path, machine.ledger(), machine.store());
        let (mut postings, key) = (Postings::default(), RandomState::new());
        let (mut implied, mut stored) = (Tally::default(), Tally::default());
        self.check_events(machine, |event| {
            store.check_keys(event)?;
            let Some(postings) = postings.of(event, ledger, store)? else {
                let what = format!("event {} names what the state does not have", event.sequence);
                return Err(inconsistent(path, what));
            };
            postings.iter().for_each(|&(stream, posting)| implied.add(&key, stream, posting));
            Ok(())
        })?;
        store.visit_postings(|stream, posting| stored.add(&key, stream, posting))?;
        if stored != implied {
            let (stored, implied) = (stored.count, implied.count);
            let what = format!("its {stored} postings are not the {implied} that the events imply");
            return Err(inconsistent(path, what));
        }
        Ok(())
    }

    /// Books the events that have not been seen yet, and compares the result with the machine's
    /// state. Returns the number of balances.
    fn check_events(
        &mut self,
        machine: &Machine,
        mut also: impl FnMut(&Event<'_>) -> Result<(), VerifyError>,
    ) -> Result<u64, VerifyError> {
        let (ledger, mut result) = (machine.ledger(), Ok(()));
        machine.store().view([]).visit_events(self.checked, |event| {
            let wrong = |what| inconsistent(self.path, format!("event {}: {what}", event.sequence));
            result = self.books.book(event, ledger).map_err(wrong).and_then(|()| also(event));
            if result.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        result?;
        self.checked = ledger.sequence();
        self.books.compare(ledger).map_err(|what| inconsistent(self.path, what))
    }
}

/// Stands for a set of postings in any order. The hash has a fresh key, so no change can be made
/// to cancel another.
#[derive(Default, PartialEq, Eq)]
struct Tally {
    count: u64,
    sum: u64,
}

impl Tally {
    fn add(&mut self, key: &RandomState, stream: Stream, posting: Posting) {
        let Posting { at, sequence, leg, kind, counterparty, amount } = posting;
        let hash = key.hash_one((stream, at.0, sequence, leg, kind, counterparty, amount.0));
        (self.count, self.sum) = (self.count + 1, self.sum.wrapping_add(hash));
    }
}
