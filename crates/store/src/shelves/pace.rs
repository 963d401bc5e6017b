//! Keeping a bulk load out of the way of the log.
//!
//! Left alone, a load hands the disk all its megabytes in one sync, behind which the log's own sync
//! waits, and with it every caller.

use std::path::PathBuf;

const WRITE_BACK_EVERY_BYTES: usize = 512 << 10;

#[derive(Default)]
pub(super) struct Pace {
    since_write_back: usize,
    /// How much of the table's file the disk has been asked to write.
    written_back: u64,
}

impl Pace {
    /// Notes that `bytes` more have gone into the table whose file is `table`.
    pub fn wrote(&mut self, bytes: usize, table: impl FnOnce() -> PathBuf) {
        self.since_write_back += bytes;
        if self.since_write_back >= WRITE_BACK_EVERY_BYTES {
            self.since_write_back = 0;
            // It is only advice, and the sync at the end of the load reports any failure.
            let _ = self.start_write_back(table());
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
