//! The one queue of what needs a person.
//!
//! Each case is a document, `case/ID`. Its id derives from its cause and the document is never
//! removed, so an owner that meets the same trouble again, as on a replay, opens nothing new.
//!
//! An owner builds a [`Case`], opens it with [`Cases::open`] or [`Cases::open_with`], and registers
//! a [`Handler`] for the actions that it offers. Every call here may block, so async code makes it
//! from a blocking thread.
//!
//! Listings come from an index in memory, which every write of a case passes through. The ledger's
//! writer is only ever asked to look up one page of documents.

mod action;
mod case;
mod index;
mod news;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

pub use action::{ACKNOWLEDGE, Decision, Handler, Outcome, Unfinished};
pub use case::{
    ACCOUNTS_MAX, Case, CaseId, DETAIL_BYTES_MAX, HISTORY_MAX, Offer, Progress, State, Step,
    TEXT_BYTES_MAX,
};
use engine::{Engine, Unavailable};
use index::Index;
use model::{Code, Commands, Problem, Put, Receipt, Sequence};
pub use news::News;

use crate::documents;

/// The most cases on one page, all of which are looked up in one turn on the writer's thread.
pub const PAGE_MAX: usize = 1000;
/// A page ends early once its cases take this much.
const PAGE_BYTES_MAX: usize = 8 << 20;
const RESUME_EVERY: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum CaseError {
    #[error(transparent)]
    Invalid(#[from] Problem),
    #[error("there is no case {0:?}")]
    Unknown(String),
    #[error("case {0} is already resolved; its history says by whom")]
    Resolved(CaseId),
    #[error("another action on case {0} is under way")]
    UnderWay(CaseId),
    #[error("case {0} has changed since it was read")]
    Changed(CaseId),
    #[error("nothing in this server's configuration handles cases of the kind {0:?}")]
    NoHandler(String),
    #[error("the document {0} is not a case")]
    Damaged(String),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

/// Which cases to list or count. The default is all.
#[derive(Clone, Copy, Debug, Default)]
pub struct Filter<'a> {
    pub state: Option<State>,
    pub kind: Option<&'a str>,
}

impl Filter<'_> {
    pub const OPEN: Self = Self { state: Some(State::Open), kind: None };

    fn admits(self, state: State, kind: &str) -> bool {
        self.state.is_none_or(|it| it == state) && self.kind.is_none_or(|it| it == kind)
    }
}

/// Some cases, oldest first. A page may be short and still have a `next`.
#[derive(Debug)]
pub struct Page {
    pub cases: Vec<Case>,
    pub next: Option<Sequence>,
}

/// What came of [`Cases::open_with`].
#[derive(Debug)]
pub struct Opened {
    /// One for each of the owner's commands.
    pub receipts: Vec<Receipt>,
    /// For each case, whether it is new.
    pub new: Vec<bool>,
}

/// Clones share everything.
#[derive(Clone)]
pub struct Cases(Arc<Shared>);

struct Shared {
    engine: Engine,
    index: Mutex<Index>,
    /// Held from a write until the index has it. The index thus grows in the order of sequence,
    /// and a cursor never passes a case that is yet to appear.
    writing: Mutex<()>,
    in_hand: Mutex<HashSet<CaseId>>,
    handlers: Mutex<HashMap<String, Arc<dyn Handler>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics while it holds a lock on the cases")
}

impl Cases {
    /// Reads the cases that the ledger has. Make one for each engine.
    pub fn load(engine: Engine) -> Result<Self, CaseError> {
        let mut index = Index::default();
        for found in documents::scan(&engine, case::PREFIX) {
            let (key, document) = found?;
            index.note(&Case::decode(&key, &document)?);
        }
        let index = Mutex::new(index);
        let (writing, in_hand, handlers) = Default::default();
        let cases = Self(Arc::new(Shared { engine, index, writing, in_hand, handlers }));
        let shared = Arc::downgrade(&cases.0);
        std::thread::spawn(move || keep_resuming(&shared));
        Ok(cases)
    }

    /// Opens a case, and returns whether it is new. One that was opened before is left as it is,
    /// even if it has been resolved. `by` names the job, as in `sink:books`.
    pub fn open(&self, by: &str, case: Case) -> Result<bool, CaseError> {
        Ok(self.open_with(by, Commands::new(), vec![case])?.new[0])
    }

    /// Opens cases in one submission with the owner's `commands`, so that a crash keeps all or
    /// none. The cases open whether or not a command is refused.
    pub fn open_with(
        &self,
        by: &str,
        commands: Commands,
        cases: Vec<Case>,
    ) -> Result<Opened, CaseError> {
        let (receipts, written) = self.write(by, commands, cases)?;
        Ok(Opened { receipts, new: written.iter().map(Option::is_some).collect() })
    }

    pub fn get(&self, id: CaseId) -> Result<Case, CaseError> {
        let document = documents::get(&self.0.engine, id.key())?;
        Case::decode(&id.key(), &document.ok_or_else(|| CaseError::Unknown(id.to_string()))?)
    }

    /// Whether each of these has ever been opened.
    pub fn exist(&self, ids: &[CaseId]) -> Result<Vec<bool>, CaseError> {
        let mut found = Vec::with_capacity(ids.len());
        for page in ids.chunks(PAGE_MAX) {
            let keys: Vec<_> = page.iter().map(|id| id.key()).collect();
            let exist = self.0.engine.read(move |ledger| {
                keys.iter().map(|key| ledger.document(key).is_some()).collect::<Vec<_>>()
            });
            found.extend(exist.wait()?);
        }
        Ok(found)
    }

    /// Up to `limit` cases, and at most [`PAGE_MAX`]. `after` is 0 or the last page's `next`.
    pub fn list(
        &self,
        filter: Filter<'_>,
        after: Sequence,
        limit: usize,
    ) -> Result<Page, CaseError> {
        let limit = limit.clamp(1, PAGE_MAX);
        let listed = lock(&self.0.index).page(filter, after, limit + 1);
        let keys: Vec<_> = listed.iter().take(limit).map(|(_, id)| id.key()).collect();
        let found = self.0.engine.read(|ledger| {
            let with_document = |key: String| (ledger.document(&key).cloned(), key);
            keys.into_iter().map(with_document).collect::<Vec<_>>()
        });
        let (mut cases, mut bytes) = (Vec::new(), 0);
        for (document, key) in found.wait()? {
            let document = document.ok_or_else(|| CaseError::Damaged(key.clone()))?;
            cases.push(Case::decode(&key, &document)?);
            bytes += document.body.len();
            if bytes >= PAGE_BYTES_MAX {
                break;
            }
        }
        let next = cases.last().filter(|_| cases.len() < listed.len()).map(|last| last.sequence);
        // One may have been resolved since the index was asked.
        cases.retain(|case| filter.admits(case.state, &case.kind));
        Ok(Page { cases, next })
    }

    /// Visits every case that `filter` admits, oldest first, holding one page at a time.
    pub(crate) fn for_each(
        &self,
        filter: Filter<'_>,
        mut visit: impl FnMut(&Case) -> Result<(), CaseError>,
    ) -> Result<(), CaseError> {
        let mut next = Some(Sequence(0));
        while let Some(after) = next {
            let page = self.list(filter, after, PAGE_MAX)?;
            page.cases.iter().try_for_each(&mut visit)?;
            next = page.next;
        }
        Ok(())
    }

    /// This call alone never waits for the ledger.
    pub fn count(&self, filter: Filter<'_>) -> usize {
        lock(&self.0.index).count(filter)
    }

    fn rewrite(&self, by: &str, case: Case, commands: Commands) -> Result<Case, CaseError> {
        let id = case.id;
        let (_, mut written) = self.write(by, commands, vec![case])?;
        written.remove(0).ok_or(CaseError::Changed(id))
    }

    /// Writes each case whose document is still at the case's version, and returns it as written.
    fn write(
        &self,
        by: &str,
        mut commands: Commands,
        cases: Vec<Case>,
    ) -> Result<(Vec<Receipt>, Vec<Option<Case>>), CaseError> {
        let own = commands.len();
        for case in &cases {
            let (key, body) = (case.id.key(), case.encode()?);
            commands.push_put(Put {
                key: &key,
                if_version: Some(case.version),
                body: Some(&body),
            })?;
        }
        if commands.as_bytes().len() > Engine::SUBMISSION_BYTES_MAX {
            let message = "these cases are too many for one submission";
            return Err(Problem::new(Code::TooLarge, message).into());
        }
        let _writing = lock(&self.0.writing);
        let mut receipts = self.0.engine.submit(&by.into(), commands)?.receipts;
        let written = cases.into_iter().zip(receipts.split_off(own)).map(|(case, receipt)| {
            let case = case.written_at(receipt.outcome.ok()?.sequence.0);
            lock(&self.0.index).note(&case);
            Some(case)
        });
        let written = written.collect();
        Ok((receipts, written))
    }
}

fn keep_resuming(shared: &Weak<Shared>) {
    loop {
        std::thread::sleep(RESUME_EVERY);
        match shared.upgrade().map(|shared| Cases(shared).resume()) {
            None | Some(Err(CaseError::Unavailable(Unavailable::Stopped))) => return,
            Some(Err(error)) => tracing::warn!(%error, "an action on a case could not be resumed"),
            Some(Ok(())) => {}
        }
    }
}
