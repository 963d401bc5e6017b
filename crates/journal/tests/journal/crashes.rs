//! Random work against a model, stopped at every step by power cuts, failures and kills.

use fastrand::Rng;
use tallyhold_journal::sim::{Fault, SimDisk};
use tallyhold_journal::{Journal, JournalError};

use crate::{BLOCK, Records, open, random_bytes, read};

/// What the caller of the journal knows.
#[derive(Clone, Default)]
struct Model {
    acknowledged: Records,
    /// An append that failed, and so may or may not be in the log.
    in_doubt: Option<Vec<u8>>,
    checkpoint: u64,
}

impl Model {
    fn step(&mut self, journal: &mut Journal, rng: &mut Rng) -> Result<(), JournalError> {
        match rng.u8(..10) {
            0 | 1 => journal.seal(),
            2 | 3 => {
                let last = journal.last_index();
                self.checkpoint = if rng.bool() { last } else { rng.u64(self.checkpoint..=last) };
                match rng.u8(..4) {
                    0 => Ok(()),
                    1 => journal.shrink(self.checkpoint),
                    _ => journal.release(self.checkpoint),
                }
            }
            _ => {
                // Empty, small, either side of a block's capacity, and larger than a segment.
                let sizes = [0..1, 1..200, 1..200, 3990..3996, 4000..14_000, 14_000..40_000];
                let size = rng.choice(sizes).map(|sizes| rng.usize(sizes)).unwrap();
                let record = random_bytes(rng, size);
                let (front, back) = record.split_at(rng.usize(..=size));
                match journal.append(&[front, back]) {
                    Ok(index) => {
                        self.acknowledged.push(record);
                        assert_eq!(index, self.acknowledged.len() as u64);
                    }
                    Err(JournalError::Full) => {}
                    Err(error) => {
                        self.in_doubt = Some(record);
                        return Err(error);
                    }
                }
                Ok(())
            }
        }
    }

    /// Recovers and then works, until done or stopped by a fault. An error is a broken promise.
    fn run(&mut self, disk: &SimDisk, rng: &mut Rng, steps: usize) -> Result<(), String> {
        let mut opened = match open(disk, self.checkpoint) {
            Ok(opened) => opened,
            Err(JournalError::Io(_) | JournalError::Full) => return Ok(()),
            Err(error) => return Err(error.to_string()),
        };
        let in_doubt = self.in_doubt.take();
        if opened.recovery.last_index > self.acknowledged.len() as u64 {
            // Once replayed, it is as good as acknowledged.
            self.acknowledged.extend(in_doubt);
        }
        if opened.records != self.acknowledged[self.checkpoint as usize..] {
            return Err("the records differ from those acknowledged".into());
        }
        match (0..steps).try_for_each(|_| self.step(&mut opened.journal, rng)) {
            Ok(()) | Err(JournalError::Io(_)) => Ok(()),
            Err(error) => Err(error.to_string()),
        }
    }

    /// On a disk without faults, the log must recover and go on working.
    fn check(&mut self, disk: &SimDisk, rng: &mut Rng) -> Result<(), String> {
        let inspected = read(disk, self.checkpoint).map_err(|error| error.to_string())?;
        let opened = open(&disk.fork(), self.checkpoint).map_err(|error| error.to_string())?;
        assert!(inspected.1 == opened.records);
        assert_eq!(inspected.0.torn_tail.is_some(), opened.recovery.torn_tail.is_some());
        self.run(disk, rng, 3)?;
        disk.power_cut();
        self.run(disk, rng, 0)
    }
}

fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("TALLYHOLD_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

/// Calls `then` with the disk and model as left by `stop` at each call of a run.
fn stop_at_every_call(
    (disk, model): (&SimDisk, &Model),
    stop: fn(&SimDisk),
    seed: u64,
    steps: usize,
    mut then: impl FnMut(&SimDisk, &Model),
) {
    for nth in 1.. {
        let (disk, mut model) = (disk.fork(), model.clone());
        disk.reseed(seed << 32 | nth);
        disk.lose_power_at(nth);
        model.run(&disk, &mut Rng::with_seed(seed), steps).unwrap();
        if !disk.is_power_lost() {
            break;
        }
        stop(&disk);
        then(&disk, &model);
    }
}

#[test]
fn power_cuts_at_every_step_of_work_and_of_the_recovery_after() {
    for seed in seeds(4) {
        let mut rng = Rng::with_seed(seed);
        let cut = SimDisk::power_cut;
        stop_at_every_call(
            (&SimDisk::new(seed), &Model::default()),
            cut,
            seed,
            20,
            |disk, model| {
                stop_at_every_call((disk, model), cut, seed, 0, |disk, model| {
                    assert_eq!(model.clone().check(disk, &mut rng), Ok(()), "seed {seed}");
                });
            },
        );
    }
}

#[test]
fn what_is_replayed_or_appended_after_a_kill_survives_a_power_cut() {
    for seed in seeds(4) {
        let mut rng = Rng::with_seed(seed);
        stop_at_every_call(
            (&SimDisk::new(seed), &Model::default()),
            SimDisk::kill,
            seed,
            20,
            |disk, model| {
                for steps in 0..3 {
                    let (disk, mut model) = (disk.fork(), model.clone());
                    disk.reseed(rng.u64(..));
                    model.run(&disk, &mut rng, steps).unwrap();
                    disk.power_cut();
                    assert_eq!(model.check(&disk, &mut rng), Ok(()), "seed {seed}");
                }
            },
        );
    }
}

#[test]
fn a_power_cut_while_a_file_grows_is_not_taken_for_damage() {
    for (seed, nth) in (0..40).flat_map(|seed| (1..=4).map(move |nth| (seed, nth))) {
        let disk = SimDisk::new(seed);
        let mut journal = open(&disk, 0).unwrap().journal;
        disk.lose_power_at(nth);
        let record = vec![1; 50_000];
        let acknowledged = journal.append(&[&record]).is_ok();
        disk.power_cut();
        let found = open(&disk, 0).unwrap().records;
        assert!(found == [record] || (found.is_empty() && !acknowledged));
    }
}

/// A long life: each run ends in a power cut or in a kill, which leaves unsynced writes pending.
fn life(seed: u64, disk: &SimDisk) -> Result<(), String> {
    let (mut model, mut rng) = (Model::default(), Rng::with_seed(seed));
    for _ in 0..25 {
        let tight = rng.u8(..4) == 0;
        disk.set_capacity(tight.then(|| disk.used_bytes() + rng.u64(..12) * BLOCK));
        match rng.choice([Fault::Read, Fault::Write, Fault::Sync]).filter(|_| rng.bool()) {
            Some(fault) => disk.fail_at(fault, rng.u64(1..20)),
            None => disk.lose_power_at(rng.u64(1..80)),
        }
        model.run(disk, &mut rng, 30)?;
        if rng.bool() { disk.power_cut() } else { disk.kill() }
    }
    disk.power_cut();
    disk.set_capacity(None);
    model.check(disk, &mut rng)
}

#[test]
fn nothing_acknowledged_is_lost_through_any_mix_of_faults() {
    for seed in seeds(150) {
        assert_eq!(life(seed, &SimDisk::new(seed)), Ok(()), "seed {seed}");
    }
}

#[test]
fn the_same_test_fails_when_syncs_do_nothing() {
    for seed in 0..10 {
        let disk = SimDisk::new(seed);
        disk.ignore_syncs(true);
        assert!(life(seed, &disk).is_err(), "seed {seed}");
    }
}
