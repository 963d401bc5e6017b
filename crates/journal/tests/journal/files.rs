//! Ordinary life: starting, sealing, recycling, and the real file system.

use std::sync::Arc;

use tallyhold_journal::sim::SimDisk;
use tallyhold_journal::{Disk, Options, OsDisk};

use crate::{TINY, log_of, open, open_with, random_bytes, read, segment};

#[test]
fn an_empty_folder_starts_a_log_after_the_checkpoint() {
    let disk = SimDisk::new(0);
    let mut opened = open(&disk, 41).unwrap();
    assert!(opened.recovery.fresh);
    assert_eq!(opened.journal.append(&[b"x"]).unwrap(), 42);
    let opened = open(&disk, 41).unwrap();
    assert!(!opened.recovery.fresh);
    assert_eq!(opened.records, [b"x"]);
}

#[test]
fn sealing_again_costs_nothing_even_after_a_restart() {
    let (disk, _, _) = log_of(&[100]);
    for expected_calls in [[2, 0], [0, 0]] {
        let mut journal = open(&disk, 0).unwrap().journal;
        let calls = [(); 2].map(|()| {
            let before = disk.calls();
            journal.seal().unwrap();
            disk.calls() - before
        });
        assert_eq!(calls, expected_calls);
    }
}

#[test]
fn released_space_is_reused_and_spares_are_bounded() {
    let (disk, mut journal, _) = log_of(&[100; 50]);
    journal.release(50).unwrap();
    let steady_bytes = TINY.spare_bytes_max + TINY.segment_bytes;
    assert!(journal.retained_bytes() <= TINY.segment_bytes);
    for round in 0..20 {
        let after = journal.last_index();
        for _ in 0..7 {
            journal.append(&[&[round]]).unwrap();
            assert_eq!(disk.used_bytes(), steady_bytes);
        }
        let (recovery, records) = read(&disk, after).unwrap();
        assert_eq!((recovery.torn_tail, records), (None, vec![vec![round]; 7]));
        journal.release(journal.last_index()).unwrap();
    }
}

#[test]
fn shrinking_gives_back_all_the_room_that_no_record_needs() {
    let (disk, mut journal, records) = log_of(&[100; 50]);
    journal.shrink(49).unwrap();
    assert_eq!(disk.used_bytes(), TINY.segment_bytes);
    assert_eq!(read(&disk, 49).unwrap().1, records[49..]);
    journal.shrink(50).unwrap();
    assert_eq!(disk.list().unwrap(), [segment(51)]);
    assert_eq!(journal.append(&[b"x"]).unwrap(), 51);
    assert_eq!(open(&disk, 50).unwrap().records, [b"x"]);
}

#[test]
fn a_real_folder_keeps_records_through_growth_recycling_and_restarts() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("not/yet/there");
    let options = Options { segment_bytes: 1 << 20, ..Options::default() };
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut after, mut unreleased) = (0, Vec::new());
    for _ in 0..3 {
        let disk = Arc::new(OsDisk::open(&path).unwrap());
        let mut opened = open_with(disk, options, after).unwrap();
        assert!(opened.records == unreleased);
        after = opened.journal.last_index();
        opened.journal.release(after).unwrap();

        let sizes = [100, 0, 100, 300_000, 100, 500_000, 2_000_000, 100];
        unreleased = sizes.map(|size| random_bytes(&mut rng, size)).into();
        for record in &unreleased {
            opened.journal.append(&[record]).unwrap();
        }
        opened.journal.seal().unwrap();
    }
    assert!(read(&OsDisk::read_only(&path).unwrap(), after).unwrap().1 == unreleased);
}
