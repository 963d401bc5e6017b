//! One simulation. It plays the engine's threads, a step at a time and in any order.

mod faults;
mod jobs;

use std::sync::Arc;

use fastrand::Rng;
use journal::sim::SimDisk;
use journal::{BLOCK_BYTES, JournalError};
use model::{Command, Commands, Receipt, Time};
use store::sim::SimShelves;
use store::{Identity, LedgerId};
use tallyhold_engine::{Batch, Committer, EngineError, Machine, Part};

use self::jobs::Jobs;
use crate::Tally;
use crate::audit::{self, Reader};
use crate::naive::{Answer, Naive, Name};
use crate::time::Timeline;
use crate::workload::Workload;

pub struct World {
    rng: Rng,
    workload: Workload,
    timeline: Timeline,
    identity: Identity,
    store_options: store::Options,
    disk: SimDisk,
    shelves: SimShelves,
    /// A fault has been set since the last crash. Without one, every error is a bug.
    fault_is_set: bool,
    is_full: bool,
    /// The batch that was being committed when the engine stopped. It may or may not be in the log.
    in_doubt: Option<Submission>,
    naive: Naive,
    /// Gets the same batches and never flushes or crashes, to show that neither changes an event.
    twin: Machine,
    tally: Tally,
}

/// All that a crash destroys.
struct Process {
    committer: Committer,
    jobs: Jobs,
    /// Has taken its view, and reads it at some later step.
    reader: Option<Reader>,
}

/// A batch, with each part's sender and commands.
struct Submission {
    time: Time,
    parts: Vec<(Name, Vec<Command<'static>>, Commands)>,
}

/// The process has ended.
struct Crash;

type Step = fn(&mut World, &mut Process) -> Result<(), Crash>;

/// What can happen next, and how likely it usually is.
const STEPS: &[(usize, Step)] = &[
    (10, World::submit),
    (8, World::advance_flush),
    (8, World::advance_merge),
    (1, World::advance_reader),
    (1, World::seal),
    (1, World::jump_clock),
    (1, World::set_fault),
    (1, World::fill_or_free_disk),
];

impl World {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut random = || rng.u128(..).to_le_bytes();
        let identity = Identity { ledger: LedgerId(random()), secret: random() };
        let store_options = store::Options {
            block_bytes: 1 << rng.u8(6..12),
            generation_ids: 1 << rng.u8(0..7),
            filter_bytes_max: 1 << rng.u8(4..12),
            run_rows: 1 << rng.u8(1..7),
            merge_generations: rng.usize(2..5),
            merge_segments: rng.usize(2..5),
        };
        Self {
            workload: Workload::new(rng.fork()),
            timeline: Timeline::new(),
            identity,
            store_options,
            disk: SimDisk::new(rng.u64(..)),
            shelves: SimShelves::default(),
            fault_is_set: false,
            is_full: false,
            in_doubt: None,
            naive: Naive::new(),
            twin: Machine::open(Arc::new(SimShelves::default()), store_options, identity).unwrap(),
            tally: Tally::new(),
            rng,
        }
    }

    /// As if the code never called `fsync`.
    pub fn without_syncs(self) -> Self {
        self.disk.ignore_syncs(true);
        self
    }

    pub fn run(mut self) -> Tally {
        // Each seed has its own mix, so that some never flush and some do little else.
        let mut steps: Vec<Step> = vec![Self::submit; 4];
        for &(weight, step) in STEPS {
            steps.extend(std::iter::repeat_n(step, weight * self.rng.usize(0..4)));
        }
        let mut process = self.recover();
        for _ in 0..self.rng.usize(20..160) {
            self.timeline.pass(&mut self.rng);
            let step = steps[self.rng.usize(..steps.len())];
            if step(&mut self, &mut process).is_err() || self.rng.u8(..100) == 0 {
                self.crash(Some(process));
                process = self.recover();
            }
        }
        self.call_off_faults();
        self.audit(&process.committer.machine);
        self.crash(Some(process));
        let process = self.recover();
        self.call_off_faults();
        self.audit(&process.committer.machine);
        self.tally
    }

    fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }

    fn journal_options(&mut self) -> journal::Options {
        let mut blocks = |range| self.rng.u64(range) * BLOCK_BYTES as u64;
        journal::Options { segment_bytes: blocks(4..16), spare_bytes_max: blocks(0..32) }
    }

    fn submission(&mut self) -> Submission {
        let time = self.timeline.now();
        if self.naive.entries.is_empty() {
            return Submission::new(time, vec![("admin", self.workload.opening())]);
        }
        // With no parts it is a tick.
        let parts = (0..self.rng.u8(..4)).map(|_| {
            let commands = (0..self.rng.u8(..5)).map(|_| self.workload.command(&self.naive, time));
            (if self.rng.bool() { "shop" } else { "bank" }, commands.collect())
        });
        Submission::new(time, parts.collect())
    }

    fn submit(&mut self, process: &mut Process) -> Result<(), Crash> {
        let (submission, mut receipts) = (self.submission(), Vec::new());
        match process.committer.commit(&submission.batch(), |_, part| receipts.extend(part)) {
            Ok(()) => {
                assert_eq!(receipts, self.accept(&submission));
                Ok(())
            }
            Err(EngineError::Journal(JournalError::Full)) => {
                assert!(self.is_full && receipts.is_empty());
                self.count("log_full");
                Ok(())
            }
            Err(error) => {
                self.in_doubt = Some(submission);
                let is_store = matches!(error, EngineError::Store(_));
                Err(self.excuse(if is_store { "apply_failed" } else { "log_failed" }, error))
            }
        }
    }

    /// Applies a batch that is in the log to the twin and the naive ledger, which must agree.
    fn accept(&mut self, submission: &Submission) -> Vec<Receipt> {
        let (index, mut receipts) = (self.twin.applied().index + 1, Vec::new());
        self.twin.apply(index, &submission.batch(), |_, part| receipts.extend(part)).unwrap();
        let before = self.naive.entries.len();
        self.naive.expire(submission.time);
        (before..self.naive.entries.len()).for_each(|_| self.count("expiry"));
        let mut unchecked = receipts.iter();
        for (sender, commands, _) in &submission.parts {
            for command in commands {
                let receipt = unchecked.next().expect("every command has a receipt");
                let expected = self.naive.apply(submission.time, sender, command);
                assert_eq!(audit::answer(receipt), expected, "{command:?} got {receipt:?}");
                self.count_answer(command, &expected);
            }
        }
        assert_eq!(unchecked.next(), None);
        receipts
    }

    fn count_answer(&mut self, command: &Command<'_>, answer: &Answer<'_>) {
        self.count(match (answer.outcome, command) {
            _ if answer.reversed_by.is_some() => "reversed_by",
            _ if answer.duplicate => "duplicate",
            (Err(code), _) => code.name(),
            (Ok(applied), _) if applied.hold_unknown => "hold_unknown",
            (Ok(_), Command::Operation(operation)) => operation.action.name(),
            (Ok(_), Command::Retry(_)) => "retry",
            (Ok(_), Command::Put(_)) => "put",
        });
    }

    fn jump_clock(&mut self, _: &mut Process) -> Result<(), Crash> {
        self.timeline.jump(&mut self.rng);
        self.count("clock_jump");
        Ok(())
    }

    /// Takes a view, or reads the one taken some steps ago, which must not have changed.
    fn advance_reader(&mut self, process: &mut Process) -> Result<(), Crash> {
        let machine = &process.committer.machine;
        match process.reader.take() {
            None => process.reader = Some(Reader::new(machine, &self.naive, &mut self.rng)),
            Some(reader) => self.read(reader, machine),
        }
        Ok(())
    }

    fn audit(&mut self, machine: &Machine) {
        let reader = Reader::new(machine, &self.naive, &mut self.rng);
        self.read(reader, machine);
    }

    fn read(&mut self, reader: Reader, machine: &Machine) {
        audit::check_state(machine.ledger(), &self.naive);
        if let Err(error) = reader.check(machine.ledger(), &self.naive, &self.twin, &mut self.rng) {
            // A reader's failure is its own, and the engine carries on.
            let Crash = self.excuse("read_failed", error.into());
        }
    }
}

pub fn push(commands: &mut Commands, command: &Command<'_>) {
    match command {
        Command::Operation(operation) => commands.push(operation),
        Command::Retry(operation) => commands.push_retry(operation),
        Command::Put(put) => commands.push_put(*put),
    }
    .unwrap_or_else(|problem| panic!("{command:?} is invalid: {problem}"));
}

impl Submission {
    fn new(time: Time, parts: Vec<(Name, Vec<Command<'static>>)>) -> Self {
        let encode = |(sender, commands): (Name, Vec<Command<'static>>)| {
            let mut encoded = Commands::new();
            commands.iter().for_each(|command| push(&mut encoded, command));
            (sender, commands, encoded)
        };
        Self { time, parts: parts.into_iter().map(encode).collect() }
    }

    fn batch(&self) -> Batch<'_> {
        let parts = self
            .parts
            .iter()
            .map(|(sender, _, encoded)| Part { sender, commands: encoded.as_bytes() });
        Batch::new(self.time, parts.collect())
    }
}
