//! Times durable appends on the file system that holds `target/`: `cargo bench -p tallyhold-journal`.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tallyhold_journal::{Journal, JournalError, Options, OsDisk};

fn main() -> Result<(), Box<dyn Error>> {
    for (record_bytes, count) in [(100, 12_000), (500_000, 120)] {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let open = || {
            let disk = Arc::new(OsDisk::open(folder.path())?);
            Journal::open(disk, Options::default(), 0, |_, _| Ok::<_, JournalError>(()))
        };
        let (opened, took) = timed(open);
        let (mut journal, _) = opened?;
        println!("{record_bytes} B records; a fresh log opens in {took:.0?}");

        let record = vec![7; record_bytes];
        for space in ["new", "recycled"] {
            let mut times = Vec::new();
            for _ in 0..count {
                let (appended, took) = timed(|| journal.append(&[&record]));
                appended?;
                times.push(took);
            }
            if space == "new" {
                drop(journal);
                let (opened, took) = timed(open);
                journal = opened?.0;
                println!("  recovery of {} MiB: {took:.0?}", journal.retained_bytes() >> 20);
            }
            let (released, release_took) = timed(|| journal.release(journal.last_index()));
            released?;

            times.sort();
            let mean = times.iter().sum::<Duration>() / count as u32;
            let [p50, p99, max] = [50, 99, 100].map(|percent| times[(count - 1) * percent / 100]);
            println!(
                "  {space} space: mean {mean:.1?}, p50 {p50:.1?}, p99 {p99:.1?}, max {max:.1?}; \
                 release {release_took:.0?}"
            );
        }
    }
    Ok(())
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (work(), start.elapsed())
}
