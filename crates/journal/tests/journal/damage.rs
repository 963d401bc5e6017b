//! Bytes and files that change or vanish after they were written.

use std::path::Path;

use tallyhold_journal::sim::SimDisk;
use tallyhold_journal::{BLOCK_BYTES, Disk, JournalError, TornTail};

use crate::{BLOCK, log_of, open, read, segment};

/// Flips one bit of each byte of a file in turn, and calls `check` with the block that it is in.
fn flip_every_byte(disk: &SimDisk, name: &str, mut check: impl FnMut(u64)) {
    for at in 0..disk.contents()[name].len() {
        let flip = || disk.damage(name, |bytes| bytes[at] ^= 1 << (at % 8));
        flip();
        check((at / BLOCK_BYTES) as u64);
        flip();
    }
}

#[track_caller]
fn assert_damaged(disk: &SimDisk, name: &str, block: u64) {
    match read(disk, 0) {
        Err(JournalError::Damaged { file, offset }) => {
            assert_eq!((&*file, offset), (Path::new(name), block * BLOCK));
        }
        other => panic!("{:?}", other.map(|(recovery, _)| recovery)),
    }
}

#[test]
fn every_flipped_byte_of_a_sealed_log_is_reported_or_harmless() {
    let (disk, mut journal, mut records) = log_of(&[5000]);
    journal.seal().unwrap();
    for record in [vec![1; 9000], vec![]] {
        journal.append(&[&record]).unwrap();
        records.push(record);
    }
    journal.seal().unwrap();

    // For each block, the block at which its frame starts.
    let first = [0, 1, 1, 3, 4];
    let second = [0, 1, 1, 1, 4];
    let last_seal = 5;
    for (name, frames) in [(segment(1), first), (segment(2), second)] {
        flip_every_byte(&disk, &name, |block| match frames.get(block as usize) {
            Some(start) => assert_damaged(&disk, &name, *start),
            None => {
                let (recovery, found) = read(&disk, 0).unwrap();
                assert!(found == records);
                assert_eq!(recovery.torn_tail.is_some(), name == segment(2) && block == last_seal);
            }
        });
    }
}

#[test]
fn every_flipped_byte_of_an_unsealed_last_record_is_a_reported_torn_tail() {
    let (disk, _, records) = log_of(&[100, 5000]);
    let name = segment(1);
    flip_every_byte(&disk, &name, |block| match block {
        0 | 1 => assert_damaged(&disk, &name, block),
        2 | 3 => {
            let (recovery, found) = read(&disk, 0).unwrap();
            let torn = TornTail { file: (&name).into(), offset: 2 * BLOCK, set_aside: None };
            assert_eq!((recovery.torn_tail, &found[..]), (Some(torn), &records[..1]));
        }
        _ => assert!(read(&disk, 0).unwrap().1 == records),
    });
}

#[test]
fn a_torn_tail_is_left_by_inspect_and_set_aside_once_by_open() {
    let (disk, _, _) = log_of(&[100, 5000]);
    disk.damage(&segment(1), |bytes| bytes[2 * BLOCK_BYTES..][..512].fill(0));
    let before = disk.contents();
    read(&disk, 0).unwrap();
    assert!(disk.contents() == before);

    let torn = &before[&segment(1)][2 * BLOCK_BYTES..4 * BLOCK_BYTES];
    for seed in 0..20 {
        let disk = disk.fork();
        disk.reseed(seed);
        let copy = open(&disk, 0).unwrap().recovery.torn_tail.unwrap().set_aside.unwrap();
        disk.power_cut();
        assert!(disk.contents()[copy.to_str().unwrap()] == torn);
        assert_eq!(open(&disk, 0).unwrap().recovery.torn_tail, None);
    }
}

#[test]
fn open_changes_nothing_in_a_damaged_log() {
    let (disk, _, _) = log_of(&[100; 3]);
    disk.damage(&segment(1), |bytes| bytes[BLOCK_BYTES..3 * BLOCK_BYTES].fill(0));
    let before = disk.contents();
    assert!(matches!(open(&disk, 0), Err(JournalError::Damaged { offset: BLOCK, .. })));
    assert!(disk.contents() == before);
}

#[test]
fn a_file_cut_short_never_loses_a_record_in_silence() {
    let (disk, mut journal, records) = log_of(&[100, 100, 100, 100, 100, 5000, 100]);
    journal.seal().unwrap();
    for (name, bytes) in disk.contents() {
        for length in (0..bytes.len()).step_by(BLOCK_BYTES / 2) {
            let disk = disk.fork();
            disk.damage(&name, |bytes| bytes.truncate(length));
            match read(&disk, 0) {
                Ok((_, found)) => assert!(found == records, "{name} cut to {length}"),
                Err(error) => assert!(matches!(error, JournalError::Damaged { .. }), "{error}"),
            }
        }
    }
}

#[track_caller]
fn assert_gap(disk: &SimDisk, after: u64, index: u64) {
    let error = open(disk, after).err();
    assert!(
        matches!(error, Some(JournalError::Gap { missing, .. }) if missing == index),
        "{error:?}"
    );
}

#[test]
fn any_missing_segment_is_a_gap_even_the_newest() {
    let (disk, _, _) = log_of(&[100; 12]);
    for first in [1, 6, 11] {
        let disk = disk.fork();
        disk.remove(&segment(first)).unwrap();
        assert_gap(&disk, 0, first);
    }
}

#[test]
fn a_log_must_reach_the_checkpoint_from_both_sides() {
    let (disk, mut journal, _) = log_of(&[100; 7]);
    assert_gap(&disk, 8, 8);
    journal.release(5).unwrap();
    assert_gap(&disk, 4, 5);
    // A spare shows that there was a log here.
    disk.remove(&segment(6)).unwrap();
    assert_gap(&disk, 5, 6);
}

#[test]
fn a_payload_that_holds_a_log_is_not_taken_for_one() {
    let (other, _, _) = log_of(&[100; 4]);
    // Trimmed by the length of a mark, its frames land on the very offsets that they name.
    let payload = &other.contents()[&segment(1)][BLOCK_BYTES + 48..5 * BLOCK_BYTES];
    let (disk, mut journal, _) = log_of(&[]);
    journal.append(&[payload]).unwrap();
    assert!(disk.contents()[&segment(1)][BLOCK_BYTES + 48..].starts_with(payload));
    disk.damage(&segment(1), |bytes| bytes[BLOCK_BYTES] ^= 1);
    let opened = open(&disk, 0).unwrap();
    assert!(opened.records.is_empty() && opened.recovery.torn_tail.is_some());
}

#[test]
fn a_newer_format_is_refused_by_its_number() {
    let (disk, _, _) = log_of(&[100]);
    disk.damage(&segment(1), |bytes| {
        bytes[8] = 2;
        let (covered, checksum) = bytes[..BLOCK_BYTES].split_at_mut(BLOCK_BYTES - 8);
        checksum.copy_from_slice(&twox_hash::XxHash3_64::oneshot(covered).to_le_bytes());
    });
    assert!(matches!(open(&disk, 0), Err(JournalError::UnknownFormat { version: 2, .. })));
}
