//! What is no longer needed leaves the disk while the store runs, and nothing else does.

use std::fs;
use std::path::Path;

use tallyhold_store::{DiskShelves, Shelves};

fn files(folder: &Path) -> usize {
    let count = |path: &Path| if path.is_dir() { files(path) } else { 1 };
    fs::read_dir(folder).unwrap().map(|entry| count(&entry.unwrap().path())).sum()
}

fn put(shelves: &DiskShelves, name: &str, value: u8) {
    let shelf = shelves.open(name, false).unwrap();
    shelf.load(&mut |fill| fill(b"key", Some([value; 100][..].into()))).unwrap();
}

fn get(shelves: &DiskShelves, name: &str) -> Option<u8> {
    shelves.open(name, false).unwrap().get(b"key").unwrap().map(|value| value[0])
}

#[test]
fn old_tables_manifests_and_shelves_are_freed() {
    let folder = tempfile::tempdir().unwrap();
    let shelves = DiskShelves::open(folder.path(), 1 << 20).unwrap();
    for round in 1..=60 {
        put(&shelves, "state", round);
        put(&shelves, &format!("segment-{round}"), round);
        shelves.remove(&format!("segment-{}", round - 1)).unwrap();
    }
    assert_eq!(get(&shelves, "state"), Some(60));
    assert!(files(folder.path()) < 20, "{} files", files(folder.path()));
}

#[test]
fn many_small_appends_do_not_leave_a_file_each() {
    let folder = tempfile::tempdir().unwrap();
    let open = || DiskShelves::open(folder.path(), 0).unwrap().open("events", true).unwrap();
    let shelf = open();
    // Replay after a crash writes some keys again.
    for number in (0..50).chain(45..100_u8) {
        shelf.load(&mut |fill| fill(&[number], Some([number; 100][..].into()))).unwrap();
    }
    assert!(files(folder.path()) < 25, "{} files", files(folder.path()));
    drop(shelf);
    let shelf = open();
    shelf.check().unwrap();
    (0..100).for_each(|number| assert_eq!(*shelf.get(&[number]).unwrap().unwrap(), [number; 100]));
}

#[test]
fn a_removed_shelf_stays_until_its_last_reader_has_gone() {
    let folder = tempfile::tempdir().unwrap();
    let shelves = DiskShelves::open(folder.path(), 0).unwrap();
    let before = files(folder.path());
    put(&shelves, "segment", 7);
    let reader = shelves.open("segment", false).unwrap();
    shelves.remove("segment").unwrap();
    assert!(shelves.names().unwrap().is_empty());
    assert_eq!(reader.get(b"key").unwrap().unwrap()[0], 7);
    drop(reader);
    assert_eq!(files(folder.path()), before);
}

/// Recovery removes what a crash left, and a later flush takes the same name.
#[test]
fn a_shelf_made_in_place_of_a_removed_one_survives_restarts() {
    let folder = tempfile::tempdir().unwrap();
    let open = || DiskShelves::open(folder.path(), 0).unwrap();
    put(&open(), "state", 1);
    put(&open(), "segment", 2);
    open().remove("segment").unwrap();
    let shelves = open();
    for name in ["segment", "second", "third", "fourth"] {
        put(&shelves, name, 3);
    }
    drop(shelves);
    assert_eq!(get(&open(), "segment"), Some(3));
}
