//! The journal's promises, tested through its public interface.

mod crashes;
mod damage;
mod faults;
mod files;

use std::sync::Arc;

use tallyhold_journal::sim::SimDisk;
use tallyhold_journal::{BLOCK_BYTES, Disk, Journal, JournalError, Options, Recovery, inspect};

const BLOCK: u64 = BLOCK_BYTES as u64;
/// A segment holds five small records.
const TINY: Options = Options { segment_bytes: 8 * BLOCK, spare_bytes_max: 24 * BLOCK };

type Records = Vec<Vec<u8>>;

struct Opened {
    journal: Journal,
    recovery: Recovery,
    records: Records,
}

/// Collects records, checking that they are numbered on from `after`.
fn collect(
    after: u64,
    records: &mut Records,
) -> impl FnMut(u64, &[u8]) -> Result<(), JournalError> {
    move |index, record| {
        records.push(record.to_vec());
        assert_eq!(index, after + records.len() as u64);
        Ok(())
    }
}

fn open_with(disk: Arc<dyn Disk>, options: Options, after: u64) -> Result<Opened, JournalError> {
    let mut records = Records::new();
    let (journal, recovery) = Journal::open(disk, options, after, collect(after, &mut records))?;
    assert_eq!(journal.last_index(), after + records.len() as u64);
    assert_eq!(journal.last_index(), recovery.last_index);
    Ok(Opened { journal, recovery, records })
}

fn open(disk: &SimDisk, after: u64) -> Result<Opened, JournalError> {
    open_with(Arc::new(disk.clone()), TINY, after)
}

fn read(disk: &dyn Disk, after: u64) -> Result<(Recovery, Records), JournalError> {
    let mut records = Records::new();
    Ok((inspect(disk, after, collect(after, &mut records))?, records))
}

fn random_bytes(rng: &mut fastrand::Rng, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    rng.fill(&mut bytes);
    bytes
}

/// A new log with records of these sizes.
fn log_of(sizes: &[usize]) -> (SimDisk, Journal, Records) {
    let disk = SimDisk::new(0);
    let mut journal = open(&disk, 0).unwrap().journal;
    let mut rng = fastrand::Rng::with_seed(0);
    let records: Records = sizes.iter().map(|size| random_bytes(&mut rng, *size)).collect();
    for record in &records {
        journal.append(&[record]).unwrap();
    }
    (disk, journal, records)
}

fn segment(first: u64) -> String {
    format!("{first:020}.log")
}
