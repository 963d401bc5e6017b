//! A full disk, and calls that fail.

use tallyhold_journal::sim::Fault;
use tallyhold_journal::{JournalError, RECORD_BYTES_MAX};

use crate::{log_of, open, read};

#[test]
fn a_full_disk_refuses_appends_but_seals_reopens_and_resumes() {
    let (disk, mut journal, mut records) = log_of(&[100; 5]);
    disk.set_capacity(Some(disk.used_bytes()));
    for _ in 0..2 {
        assert!(matches!(journal.append(&[b"refused"]), Err(JournalError::Full)));
    }
    journal.seal().unwrap();
    assert_eq!(open(&disk.fork(), 0).unwrap().records, records);

    disk.set_capacity(None);
    assert_eq!(journal.append(&[b"taken"]).unwrap(), 6);
    records.push(b"taken".to_vec());
    disk.power_cut();
    assert_eq!(open(&disk, 0).unwrap().records, records);
}

#[test]
fn spares_are_given_up_before_an_append_is_refused() {
    let (disk, mut journal, _) = log_of(&[100; 16]);
    journal.release(15).unwrap();
    disk.set_capacity(Some(disk.used_bytes()));
    // Larger than any one spare.
    let record = vec![1; 70_000];
    journal.append(&[&record]).unwrap();
    assert_eq!(read(&disk, 16).unwrap().1, [record]);
}

#[test]
fn any_failed_write_or_sync_is_final() {
    for fault in [Fault::Write, Fault::Sync] {
        // Far enough to take in the move to a new segment.
        for nth in 1..12 {
            let (disk, mut journal, _) = log_of(&[100; 3]);
            disk.fail_at(fault, nth);
            let error = (0..12).find_map(|_| journal.append(&[b"x"]).err());
            assert!(matches!(error, Some(JournalError::Io(_))));

            let calls = disk.calls();
            for result in [journal.append(&[b"x"]).map(drop), journal.seal(), journal.release(3)] {
                assert!(matches!(result, Err(JournalError::Poisoned)));
            }
            assert_eq!(disk.calls(), calls);
        }
    }
}

#[test]
fn a_failed_read_is_never_taken_for_the_end_of_the_log() {
    let (disk, _, records) = log_of(&[100; 12]);
    let failures = (1..).take_while(|nth| {
        disk.fail_at(Fault::Read, *nth);
        match open(&disk, 0) {
            Ok(opened) => assert_eq!(opened.records, records),
            Err(JournalError::Io(_)) => return true,
            Err(error) => panic!("{error}"),
        }
        false
    });
    assert!(failures.count() > 9, "each segment is opened, measured and read");
}

#[test]
fn an_oversized_record_is_refused_and_harms_nothing() {
    let (_, mut journal, _) = log_of(&[]);
    let part = vec![0; 1 << 20];
    let parts = vec![&part[..]; RECORD_BYTES_MAX / part.len() + 1];
    assert!(matches!(journal.append(&parts), Err(JournalError::TooLarge { .. })));
    assert_eq!(journal.append(&[b"x"]).unwrap(), 1);
}
