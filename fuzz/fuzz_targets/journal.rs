//! However a log is overwritten or cut, recovery gives its first records unchanged, or an error.

#![no_main]

use std::sync::Arc;

use journal::sim::SimDisk;
use journal::{Journal, JournalError, Options};

/// Which file, where in it, and what to write there; or, with nothing to write, where to cut it.
type Harm<'a> = (u8, u16, &'a [u8]);

libfuzzer_sys::fuzz_target!(|input: (Vec<u16>, Vec<Harm<'_>>)| {
    let (lengths, harms) = input;
    let record = |(fill, length): (u8, u16)| vec![fill; usize::from(length) % 9000];
    let written: Vec<_> = (1..8).zip(lengths).map(record).collect();
    let (disk, options) =
        (SimDisk::new(0), Options { segment_bytes: 32 << 10, spare_bytes_max: 0 });
    let open = || {
        let mut replayed = Vec::new();
        let opened = Journal::open(Arc::new(disk.clone()), options, 0, |_, record| {
            replayed.push(record.to_vec());
            Ok::<_, JournalError>(())
        });
        assert!(written.starts_with(&replayed));
        opened.ok().map(|(journal, _)| (journal, replayed.len()))
    };

    let (mut journal, _) = open().unwrap();
    for record in &written {
        journal.append(&[record]).unwrap();
    }
    journal.seal().unwrap();
    drop(journal);

    let names: Vec<_> = disk.contents().into_keys().collect();
    for (file, offset, bytes) in harms {
        disk.damage(&names[usize::from(file) % names.len()], |file| {
            let start = usize::from(offset).min(file.len());
            file[start..].iter_mut().zip(bytes).for_each(|(old, new)| *old = *new);
            if bytes.is_empty() {
                file.truncate(start);
            }
        });
    }
    if let Some((journal, count)) = open() {
        drop(journal);
        assert_eq!(open().map(|(_, count)| count), Some(count), "a second recovery agrees");
    }
});
