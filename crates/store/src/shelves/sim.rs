//! Shelves in memory. Like real ones they take a load whole or not at all, and they fail on request.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use super::{Bytes, Fill, Shelf, Shelves, Visit};
use crate::StoreError;
use crate::error::Result;

/// How a call fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// It does nothing, and reports that the disk failed.
    Before,
    /// It does its work, and still reports that the disk failed, as a crash just after it would.
    After,
}

/// Clones share their contents.
#[derive(Clone, Default)]
pub struct SimShelves(Arc<Mutex<State>>);

type Entries = Arc<Mutex<BTreeMap<Vec<u8>, Bytes>>>;

#[derive(Default)]
struct State {
    shelves: BTreeMap<String, Entries>,
    calls: u64,
    failure: Option<(u64, Failure)>,
    /// How many more loads there is room for, if that is limited.
    loads_left: Option<u64>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no simulation carries on after a panic")
}

impl SimShelves {
    /// Fails the call that comes after `calls` more.
    pub fn fail_after(&self, calls: u64, failure: Failure) {
        let mut state = lock(&self.0);
        state.failure = Some((state.calls + calls, failure));
    }

    pub fn clear_failure(&self) {
        lock(&self.0).failure = None;
    }

    /// While full, every load is refused.
    pub fn set_full(&self, full: bool) {
        lock(&self.0).loads_left = full.then_some(0);
    }

    /// Becomes full after `loads` more loads, which can be in the middle of a flush.
    pub fn fill_after(&self, loads: u64) {
        lock(&self.0).loads_left = Some(loads);
    }

    /// How many calls there have been.
    pub fn calls(&self) -> u64 {
        lock(&self.0).calls
    }

    fn call<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let failure = {
            let mut state = lock(&self.0);
            let call = state.calls;
            state.calls += 1;
            state.failure.take_if(|(at, _)| *at == call)
        };
        let failed = || StoreError::Io { path: "sim".into(), source: io::Error::other("injected") };
        match failure {
            None => work(),
            Some((_, Failure::Before)) => Err(failed()),
            Some((_, Failure::After)) => work().and_then(|_| Err(failed())),
        }
    }
}

impl Shelves for SimShelves {
    fn names(&self) -> Result<Vec<String>> {
        self.call(|| Ok(lock(&self.0).shelves.keys().cloned().collect()))
    }

    fn open(&self, name: &str, _compress: bool) -> Result<Arc<dyn Shelf>> {
        self.call(|| {
            let entries = lock(&self.0).shelves.entry(name.into()).or_default().clone();
            Ok(Arc::new(SimShelf { shelves: self.clone(), name: name.into(), entries }) as _)
        })
    }

    fn remove(&self, name: &str) -> Result<Option<Arc<dyn Shelf>>> {
        self.call(|| {
            lock(&self.0).shelves.remove(name);
            Ok(None)
        })
    }
}

struct SimShelf {
    shelves: SimShelves,
    name: String,
    entries: Entries,
}

impl Shelf for SimShelf {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        self.shelves.call(|| Ok(lock(&self.entries).get(key).cloned()))
    }

    fn scan(&self, start: &[u8], visit: &mut Visit<'_>) -> Result<()> {
        self.shelves.call(|| {
            let mut start = start.to_vec();
            loop {
                let next = lock(&self.entries)
                    .range(start..)
                    .next()
                    .map(|(key, value)| (key.clone(), value.clone()));
                let Some((key, value)) = next else { return Ok(()) };
                if visit(&key, value)?.is_break() {
                    return Ok(());
                }
                start = [&key[..], &[0]].concat();
            }
        })
    }

    fn load(&self, write: &mut dyn FnMut(&mut Fill<'_>) -> Result<()>) -> Result<()> {
        self.shelves.call(|| {
            if let Some(left) = &mut lock(&self.shelves.0).loads_left {
                *left = left.checked_sub(1).ok_or(StoreError::Full)?;
            }
            let mut written: Vec<(Vec<u8>, Option<Bytes>)> = Vec::new();
            write(&mut |key, value| {
                assert!(written.last().is_none_or(|(last, _)| **last < *key), "keys must rise");
                written.push((key.to_vec(), value));
                Ok(())
            })?;
            let mut entries = lock(&self.entries);
            for (key, value) in written {
                match value {
                    Some(value) => entries.insert(key, value),
                    None => entries.remove(&key),
                };
            }
            Ok(())
        })
    }

    fn path(&self) -> PathBuf {
        self.name.clone().into()
    }
}
