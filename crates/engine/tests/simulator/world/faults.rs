//! Breaking the disks, crashing, and starting again.

use std::sync::Arc;

use journal::JournalError;
use journal::sim::Fault;
use store::StoreError;
use store::sim::Failure;
use tallyhold_engine::{Committer, EngineError, Machine};

use super::{Crash, Process, World};

impl World {
    pub(super) fn set_fault(&mut self, _: &mut Process) -> Result<(), Crash> {
        self.fail_soon();
        Ok(())
    }

    /// Makes one of the next few dozen calls to a disk fail, whichever job makes it.
    fn fail_soon(&mut self) {
        let within = 1 << self.rng.u8(1..7);
        let calls = self.rng.u64(..within);
        match self.rng.u8(..9) {
            0 | 1 => self.disk.lose_power_at(calls + 1),
            2 => self.disk.fail_at(Fault::Read, calls + 1),
            3 => self.disk.fail_at(Fault::Write, calls + 1),
            4 => self.disk.fail_at(Fault::Sync, calls + 1),
            5 | 6 => self.shelves.fail_after(calls, Failure::Before),
            _ => self.shelves.fail_after(calls, Failure::After),
        }
        self.fault_is_set = true;
    }

    /// Lets the store be read to the end. The log's faults stay set.
    pub(super) fn call_off_faults(&mut self) {
        self.shelves.clear_failure();
        self.fault_is_set = false;
    }

    pub(super) fn fill_or_free_disk(&mut self, _: &mut Process) -> Result<(), Crash> {
        let is_full = !self.is_full && self.rng.u8(..3) == 0;
        self.set_full(is_full);
        Ok(())
    }

    fn set_full(&mut self, is_full: bool) {
        self.is_full = is_full;
        self.disk.set_capacity(is_full.then(|| self.disk.used_bytes() + self.rng.u64(..20_000)));
        match is_full {
            true => self.shelves.fill_after(self.rng.u64(..6)),
            false => self.shelves.set_full(false),
        }
    }

    /// Checks that an error is one that the simulator caused. No crash may ever look like damage.
    pub(super) fn excuse(&mut self, what: &'static str, error: EngineError) -> Crash {
        let excused = match error {
            EngineError::Journal(JournalError::Io(_))
            | EngineError::Store(StoreError::Io { .. }) => self.fault_is_set,
            EngineError::Journal(JournalError::Full) | EngineError::Store(StoreError::Full) => {
                self.is_full && what == "recovery_failed"
            }
            _ => false,
        };
        assert!(excused, "{what}: {error}");
        self.count(what);
        Crash
    }

    pub(super) fn crash(&mut self, process: Option<Process>) {
        // Everything fails from here on, so that nothing can tidy up while it is dropped.
        self.disk.lose_power_at(1);
        drop(process);
        if self.rng.bool() {
            self.disk.power_cut();
            self.count("power_cut");
        } else {
            self.disk.kill();
            self.count("kill");
        }
        self.call_off_faults();
    }

    /// Starts the engine, as many times as it takes, since recovery can crash too.
    pub(super) fn recover(&mut self) -> Process {
        let committer = loop {
            if self.rng.u8(..3) == 0 {
                self.fail_soon();
            }
            match self.open() {
                Ok(committer) => break committer,
                Err(error) => {
                    let Crash = self.excuse("recovery_failed", error);
                    self.crash(None);
                    self.set_full(false);
                }
            }
        };
        let (recovered, acknowledged) = (committer.machine.applied(), self.twin.applied());
        assert!(
            recovered.index >= acknowledged.index,
            "an acknowledged batch was lost: {acknowledged:?}"
        );
        match self.in_doubt.take() {
            Some(submission) if recovered.index > acknowledged.index => {
                self.accept(&submission);
                self.count("doubt_kept");
            }
            Some(_) => self.count("doubt_lost"),
            None => {}
        }
        assert_eq!(recovered, self.twin.applied(), "a batch came back that was never logged");
        self.timeline.restart(recovered.time);
        self.audit(&committer.machine);
        Process { committer, jobs: Default::default(), reader: None }
    }

    fn open(&mut self) -> Result<Committer, EngineError> {
        let machine =
            Machine::open(Arc::new(self.shelves.clone()), self.store_options, self.identity)?;
        let (committer, recovery) =
            Committer::open(machine, Arc::new(self.disk.clone()), self.journal_options())?;
        if recovery.torn_tail.is_some() {
            self.count("torn_tail");
        }
        Ok(committer)
    }
}
