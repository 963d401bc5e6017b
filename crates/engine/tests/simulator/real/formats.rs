//! Folders that earlier releases left must open, and those of later ones must be refused.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tallyhold_engine::{Backup, Engine, FORMAT_VERSION, Head, verify};
use zip::write::SimpleFileOptions;

use super::{assert_fails, kills, read_files, sample, scratch};

/// It holds the last step that was acknowledged, and the head after it.
const KNOWN: &str = "known";

fn check_fixture(archive: &Path, was_killed: bool) {
    let folder = scratch();
    zip::ZipArchive::new(File::open(archive).unwrap()).unwrap().extract(folder.path()).unwrap();
    let known = fs::read_to_string(folder.path().join(KNOWN)).unwrap();
    let (last, head) = known.split_once(' ').unwrap();
    let (last, head): (u64, Head) = (last.parse().unwrap(), head.parse().unwrap());
    assert_eq!(verify(folder.path(), &[head]).unwrap().events_in_log > 0, was_killed);

    let engine = Engine::open(folder.path(), sample::tiny()).unwrap();
    assert_eq!(engine.head().unwrap(), head);
    assert_eq!(sample::ada(&engine), sample::ada_before(last + 1));
    assert_eq!(engine.hold("hold-1").unwrap().unwrap().remaining.to_string(), "2.00");
    for step in [1, last] {
        let receipts = sample::submit(&engine, step).unwrap().receipts;
        assert!(receipts[..5].iter().all(|receipt| receipt.duplicate));
        assert_eq!(receipts[3].outcome.as_ref().unwrap_err().code, model::Code::InsufficientFunds);
    }
    sample::run(&engine, last + 1..last + 5);
    engine.close().unwrap();
    verify(folder.path(), &[head]).unwrap();
}

fn check_fixtures(folder: &Path, format: u32) {
    check_fixture(&folder.join(format!("format-{format}-closed.zip")), false);
    check_fixture(&folder.join(format!("format-{format}-killed.zip")), true);
}

#[test]
fn a_folder_of_every_format_opens_with_its_known_answers() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    (1..=FORMAT_VERSION).for_each(|format| check_fixtures(&fixtures, format));
}

/// Makes this format's fixtures, and keeps them if `FIXTURES_OUT` names a folder:
///
/// ```text
/// FIXTURES_OUT=tests/fixtures cargo test -p tallyhold-engine --test simulator fixtures -- --ignored
/// ```
#[test]
#[ignore = "needed only when the format changes"]
fn make_fixtures() {
    let (folder, (last, head)) = std::iter::repeat_with(|| {
        let folder = scratch();
        let said = kills::run_until_killed(folder.path(), 0, 30, Duration::ZERO);
        (folder, *said.last().unwrap())
    })
    // A step that was booked and never acknowledged would make the answers uncertain.
    .find(|(folder, (_, head))| {
        verify(folder.path(), &[]).is_ok_and(|it| it.head == *head && it.events_in_log > 0)
    })
    .unwrap();
    fs::write(folder.path().join(KNOWN), format!("{last} {head}\n")).unwrap();

    let unkept = scratch();
    let out = std::env::var_os("FIXTURES_OUT").map_or(unkept.path().into(), PathBuf::from);
    let pack = |how| {
        let archive = File::create(out.join(format!("format-{FORMAT_VERSION}-{how}.zip")));
        let mut archive = zip::ZipWriter::new(archive.unwrap());
        for (name, bytes) in read_files(folder.path()) {
            archive.start_file_from_path(name, SimpleFileOptions::default()).unwrap();
            archive.write_all(&bytes).unwrap();
        }
        archive.finish().unwrap();
    };
    pack("killed");
    Engine::open(folder.path(), sample::tiny()).unwrap().close().unwrap();
    pack("closed");
    check_fixtures(&out, FORMAT_VERSION);
}

#[test]
fn a_newer_format_is_refused_by_name_and_left_alone() {
    let (folder, newer) = (scratch(), FORMAT_VERSION + 1);
    drop(sample::make(folder.path()));
    fs::write(folder.path().join("FORMAT"), format!("tallyhold data format {newer}\n")).unwrap();
    let (before, cause) = (read_files(folder.path()), format!("has data format {newer}"));
    assert_fails(Engine::open(folder.path(), sample::tiny()), &cause);
    assert_fails(Backup::open(folder.path(), sample::tiny()), &cause);
    assert_fails(verify(folder.path(), &[]), &cause);
    assert!(read_files(folder.path()) == before);
}
