//! Writing the next batch to the log while the writer applies this one.
//!
//! A small batch is quicker without the two thread switches, so the writer logs those itself.

use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread::JoinHandle;

use journal::{Journal, JournalError};
use model::Time;

use crate::queue::Round;

/// A round, and what came of writing its batch to the log.
pub(crate) struct Logged {
    pub round: Round,
    pub time: Time,
    pub index: Result<u64, JournalError>,
}

type Rounds = mpsc::Sender<(Round, Time)>;

pub(crate) struct Logger {
    /// Never contended: the writer keeps off it between `start` and `finish`.
    journal: Arc<Mutex<Journal>>,
    thread: Option<(Rounds, JoinHandle<()>)>,
    logged: mpsc::Receiver<Logged>,
    is_busy: bool,
}

fn lock(journal: &Mutex<Journal>) -> MutexGuard<'_, Journal> {
    journal.lock().expect("no thread has panicked while it wrote to the log")
}

fn log(journal: &Mutex<Journal>, round: Round, time: Time) -> Logged {
    let index = round.batch(time).append_to(&mut lock(journal));
    Logged { round, time, index }
}

impl Logger {
    pub fn new(journal: Journal) -> Self {
        let journal = Arc::new(Mutex::new(journal));
        let ((rounds, inbox), (outbox, logged)) = (mpsc::channel(), mpsc::channel());
        let shared = journal.clone();
        let serve = move || {
            inbox.iter().for_each(|(round, time)| drop(outbox.send(log(&shared, round, time))))
        };
        let thread = std::thread::Builder::new().name("log".into()).spawn(serve);
        let thread = Some((rounds, thread.expect("the system can start a thread")));
        Self { journal, thread, logged, is_busy: false }
    }

    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        assert!(!self.is_busy, "the log has one user at a time");
        lock(&self.journal)
    }

    pub fn is_busy(&self) -> bool {
        self.is_busy
    }

    /// Logs a round on this thread.
    pub fn log(&mut self, round: Round, time: Time) -> Logged {
        assert!(!self.is_busy, "batches are logged in order");
        log(&self.journal, round, time)
    }

    /// Starts to log a round on the other thread.
    pub fn start(&mut self, round: Round, time: Time) {
        assert!(!std::mem::replace(&mut self.is_busy, true), "batches are logged in order");
        let sent =
            self.thread.as_ref().is_some_and(|(rounds, _)| rounds.send((round, time)).is_ok());
        assert!(sent, "the log's thread lives as long as the writer");
    }

    /// Waits for the round that was started, if there is one.
    pub fn finish(&mut self) -> Option<Logged> {
        std::mem::take(&mut self.is_busy)
            .then(|| self.logged.recv().expect("the log's thread answers"))
    }
}

impl Drop for Logger {
    /// No thread may still be writing to the folder once it is unlocked.
    fn drop(&mut self) {
        if let Some((rounds, thread)) = self.thread.take() {
            drop(rounds);
            drop(thread.join());
        }
    }
}
