//! Keeping a bulk load out of the way of the log.
//!
//! Left alone, a load hands the disk all its megabytes in one sync, behind which the log's own sync
//! waits, and with it every caller. It also takes a whole core in one burst, and a machine or
//! container with a processor quota then pauses every thread. So a load is written in small steps,
//! and unless it is urgent, rests after each.

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

const STEP_BYTES: usize = 512 << 10;
/// A rest is this many times as long as the step before it, up to a limit.
const REST_PER_STEP: u32 = 2;
const REST_MAX: Duration = Duration::from_millis(100);

thread_local! {
    static IS_GENTLE: RefCell<Arc<AtomicBool>> = RefCell::default();
}

/// From now on, this thread's loads and deletions rest between steps whenever `flag` is set.
pub fn be_gentle_while(flag: Arc<AtomicBool>) {
    IS_GENTLE.set(flag);
}

pub(super) fn rest_after_step(began: Instant) {
    if IS_GENTLE.with_borrow(|flag| flag.load(Relaxed)) {
        std::thread::sleep((REST_PER_STEP * began.elapsed()).min(REST_MAX));
    }
}

pub(super) struct Pace {
    step_began: Instant,
    step_bytes: usize,
    /// How much of the table's file the disk has been asked to write.
    written_back: u64,
}

impl Pace {
    pub fn start() -> Self {
        Self { step_began: Instant::now(), step_bytes: 0, written_back: 0 }
    }

    /// Notes that `bytes` more have gone into the table whose file is `table`.
    pub fn wrote(&mut self, bytes: usize, table: impl FnOnce() -> PathBuf) {
        self.step_bytes += bytes;
        if self.step_bytes >= STEP_BYTES {
            // It is only advice, and the sync at the end of the load reports any failure.
            let _ = self.start_write_back(table());
            rest_after_step(self.step_began);
            (self.step_began, self.step_bytes) = (Instant::now(), 0);
        }
    }

    fn start_write_back(&mut self, table: PathBuf) -> std::io::Result<()> {
        let file = std::fs::File::open(table)?;
        let size = file.metadata()?.len();
        // A file that is shorter than the last is the load's next table.
        let start = Some(std::mem::replace(&mut self.written_back, size))
            .filter(|&start| start <= size)
            .unwrap_or(0);
        // Linux starts to write the dirty pages of the range, and keeps them since they are dirty.
        #[cfg(target_os = "linux")]
        if let Some(length) = std::num::NonZero::new(size - start) {
            rustix::fs::fadvise(&file, start, Some(length), rustix::fs::Advice::DontNeed)?;
        }
        Ok(())
    }
}
