//! Lending the machine to readers while the writer has nothing to do.
//!
//! Waking an idle writer for a view, and being woken by it, takes as long as a short query does. A
//! busy writer lends nothing, and neither does a cluster's, whose reads must pass its leader's check.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard};

use crate::Machine;

/// Holds the machine while the writer waits for requests. All that was logged is applied by then.
#[derive(Default)]
pub(crate) struct Counter(Mutex<Option<Box<Machine>>>);

impl Counter {
    fn lock(&self) -> MutexGuard<'_, Option<Box<Machine>>> {
        // A reader that panicked has changed nothing.
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    /// Runs `read` if the machine is there and free, and otherwise hands it back. It never waits.
    pub fn read<T, F: FnOnce(&Machine) -> T>(&self, read: F) -> Result<T, F> {
        match self.0.try_lock().as_deref() {
            Ok(Some(machine)) => Ok(read(machine)),
            _ => Err(read),
        }
    }
}

/// The writer's machine.
pub(crate) struct Lendable(Option<Box<Machine>>);

const IS_BACK: &str = "it is lent only within `lend`";

impl Lendable {
    pub fn new(machine: Machine) -> Self {
        Self(Some(Box::new(machine)))
    }

    /// Leaves the machine on `counter` until `wait` and any reader have ended.
    pub fn lend<T>(&mut self, counter: &Counter, wait: impl FnOnce() -> T) -> T {
        *counter.lock() = self.0.take();
        let waited = wait();
        self.0 = counter.lock().take();
        waited
    }
}

impl Deref for Lendable {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        self.0.as_ref().expect(IS_BACK)
    }
}

impl DerefMut for Lendable {
    fn deref_mut(&mut self) -> &mut Machine {
        self.0.as_mut().expect(IS_BACK)
    }
}
