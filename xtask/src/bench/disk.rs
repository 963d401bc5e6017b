//! The disk with no server on it: how soon any log could answer a steady load.

use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

/// It is written over and over, as a log's files are.
const FILE_BYTES: usize = 16 << 20;

/// Requests of `bytes` each fall due `every` so often, and all that are waiting share one synced
/// write. Gives the time from each being due until it was on disk, shortest first.
pub fn waits(scratch: &Path, bytes: usize, every: Duration, count: u32) -> Result<Vec<Duration>> {
    let file = tempfile::tempfile_in(scratch)?;
    let mut content = vec![0; FILE_BYTES];
    fastrand::fill(&mut content);
    file.write_all_at(&content, 0)?;
    file.sync_all()?;
    let (started, mut waits, mut offset) = (Instant::now(), Vec::new(), 0);
    let due = |request: u32| started + every * request;
    while let first = waits.len() as u32
        && first < count
    {
        std::thread::sleep(due(first).saturating_duration_since(Instant::now()));
        let now = Instant::now();
        let waiting = (first..count).take_while(|&request| due(request) <= now);
        let waiting = waiting.take(FILE_BYTES / bytes).count();
        if offset + waiting * bytes > FILE_BYTES {
            offset = 0;
        }
        file.write_all_at(&content[offset..][..waiting * bytes], offset as u64)?;
        file.sync_data()?;
        offset += waiting * bytes;
        waits.extend((first..).take(waiting).map(|request| due(request).elapsed()));
    }
    waits.sort_unstable();
    Ok(waits)
}
