//! What is timed, in the same way for both databases.

use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use walkdir::WalkDir;

use super::set::{Answer, Question, Set};

pub const BATCH_ROWS: u64 = 8_000;
/// With two, one batch is being made while the other is being stored.
const LOAD_CONNECTIONS: usize = 2;
/// Warm questions are asked until there are this many times, or the time is up.
const SAMPLES: usize = 1_000;
const SAMPLES_MIN: usize = 3;
const SAMPLING_TIME: Duration = Duration::from_secs(5);

pub trait Database {
    type Client: Client + Send;
    fn connect(&self) -> Result<Self::Client>;
    /// Stops cleanly and starts again, with the database's own cache empty.
    fn restart(&mut self) -> Result<()>;
    fn disk_bytes(&mut self) -> Result<u64>;
    fn data(&self) -> impl AsRef<Path>;
}

pub trait Client {
    /// Returns when the rows are on disk.
    fn insert(&mut self, set: Set, numbers: Range<u64>) -> Result<()>;
    /// Also gives the time that the calls took.
    fn ask(&mut self, question: Question) -> Result<(Answer, Duration)>;
}

pub struct Figures {
    pub rows_per_second: f64,
    pub bytes_per_row: f64,
    /// Medians, in the order of [`Set::questions`].
    pub warm_ms: [f64; 3],
    pub cold_ms: Option<[f64; 3]>,
}

pub fn measure(database: &mut impl Database, set: Set, cold: bool) -> Result<Figures> {
    let rows_per_second = set.rows as f64 / load(database, set)?.as_secs_f64();
    let bytes_per_row = database.disk_bytes()? as f64 / set.rows as f64;
    let (mut warm_ms, mut cold_ms) = ([0.0; 3], [0.0; 3]);
    for (line, questions) in set.questions().iter().enumerate() {
        if cold {
            database.restart()?;
            evict(database.data().as_ref())?;
        }
        let mut client = database.connect()?;
        cold_ms[line] = median_ms(ask_each(&mut client, questions)?);
        let (began, mut times) = (Instant::now(), Vec::new());
        while times.len() < SAMPLES_MIN
            || (times.len() < SAMPLES && began.elapsed() < SAMPLING_TIME)
        {
            times.extend(ask_each(&mut client, questions)?);
        }
        warm_ms[line] = median_ms(times);
    }
    Ok(Figures { rows_per_second, bytes_per_row, warm_ms, cold_ms: cold.then_some(cold_ms) })
}

pub fn load(database: &impl Database, set: Set) -> Result<Duration> {
    let clients = (0..LOAD_CONNECTIONS).map(|_| database.connect()).collect::<Result<Vec<_>>>()?;
    let (next, began) = (&AtomicU64::new(0), Instant::now());
    std::thread::scope(|scope| {
        let loaders = Vec::from_iter(clients.into_iter().map(|mut client| {
            scope.spawn(move || {
                let starts =
                    std::iter::repeat_with(|| next.fetch_add(BATCH_ROWS, Ordering::Relaxed));
                let mut starts = starts.take_while(|&start| start < set.rows);
                starts.try_for_each(|start| {
                    client.insert(set, start..set.rows.min(start + BATCH_ROWS))
                })
            })
        }));
        loaders.into_iter().try_for_each(|loader| loader.join().expect("a loader panicked"))
    })?;
    Ok(began.elapsed())
}

pub fn ask_each(
    client: &mut impl Client,
    questions: &[(Question, Answer)],
) -> Result<Vec<Duration>> {
    ensure!(!questions.is_empty(), "there are too few rows for so many accounts");
    let ask = |(question, right): &(Question, Answer)| {
        let (answer, time) = client.ask(*question)?;
        ensure!(answer == *right, "{question:?} was answered {answer:?}, not {right:?}");
        Ok(time)
    };
    questions.iter().map(ask).collect()
}

pub fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort_unstable();
    times[times.len() / 2].as_secs_f64() * 1e3
}

/// Drops one folder's files from the page cache, which needs no privileges and spares other files.
fn evict(folder: &Path) -> Result<()> {
    // The server is running, and may remove a file at any moment.
    let entries =
        WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    for file in entries.flat_map(|entry| File::open(entry.path())) {
        file.sync_all()?;
        posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED)?;
    }
    Ok(())
}
