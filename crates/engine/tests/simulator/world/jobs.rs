//! Flushes and merges. Starting, running and finishing are separate steps, so batches, readers,
//! crashes and the other jobs all get to come between them.

use std::sync::atomic::AtomicBool;

use store::{Flush, Flushed, Index, Merge, Merged, StoreError};

use super::{Crash, Process, World};

#[derive(Default)]
pub struct Jobs {
    flush: Job<Flush, Flushed>,
    merges: [Job<Merge, Merged>; Index::ALL.len()],
}

#[derive(Default)]
enum Job<Work, Outcome> {
    #[default]
    Idle,
    Started(Work),
    Ran(Outcome),
}

impl World {
    pub(super) fn advance_flush(&mut self, process: &mut Process) -> Result<(), Crash> {
        process.jobs.flush = match std::mem::take(&mut process.jobs.flush) {
            Job::Idle => Job::Started(process.committer.machine.start_flush()),
            Job::Started(flush) => match flush.run() {
                Ok(flushed) => Job::Ran(flushed),
                Err(StoreError::Full) if self.is_full => {
                    self.count("flush_full");
                    Job::Started(flush)
                }
                Err(error) => return Err(self.excuse("flush_failed", error.into())),
            },
            Job::Ran(flushed) => {
                let released = process.committer.finish_flush(flushed);
                released.map_err(|error| self.excuse("log_failed", error))?;
                self.count("flush");
                Job::Idle
            }
        };
        Ok(())
    }

    pub(super) fn advance_merge(&mut self, process: &mut Process) -> Result<(), Crash> {
        let store = process.committer.machine.store_mut();
        let which = self.rng.usize(..Index::ALL.len());
        let (index, job) = (Index::ALL[which], &mut process.jobs.merges[which]);
        *job = match std::mem::take(job) {
            Job::Idle => store.start_merge(index).map_or(Job::Idle, Job::Started),
            Job::Started(merge) => match merge.run(&AtomicBool::new(self.rng.u8(..20) == 0)) {
                Ok(merged) => merged.map_or(Job::Idle, Job::Ran),
                Err(StoreError::Full) if self.is_full => {
                    self.count("merge_full");
                    Job::Idle
                }
                Err(error) => return Err(self.excuse("merge_failed", error.into())),
            },
            Job::Ran(merged) => {
                store.finish_merge(merged);
                self.count(if index == Index::Ids { "merge_ids" } else { "merge_postings" });
                Job::Idle
            }
        };
        Ok(())
    }

    pub(super) fn seal(&mut self, process: &mut Process) -> Result<(), Crash> {
        process
            .committer
            .journal
            .seal()
            .map_err(|error| self.excuse("log_failed", error.into()))?;
        self.count("seal");
        Ok(())
    }
}
