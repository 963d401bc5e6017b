//! A backup is the same ledger, and whatever goes wrong leaves the backup before it.

use std::path::Path;

use fastrand::Rng;
use model::{Commands, Sequence, Time};
use tallyhold_engine::{
    Backup, BackupError, Batch, Engine, Export, Head, PAUSED_FILE, Part, verify,
};

use super::sample::{self, contents, tiny};
use super::{assert_fails, folder_of, read_files, scratch};
use crate::naive::Naive;
use crate::workload::Workload;

fn bytes_of(export: Export, after: Sequence) -> Vec<u8> {
    let mut bytes = Vec::new();
    export.write(after, &mut bytes).unwrap();
    bytes
}

fn take(export: Export, path: &Path) -> Result<Head, BackupError> {
    let backup = Backup::open(path, tiny())?;
    let bytes = bytes_of(export, backup.sequence());
    backup.receive(&bytes[..])?.commit()
}

fn back_up(engine: &Engine, path: &Path) -> Result<Head, BackupError> {
    take(engine.export().unwrap(), path)
}

#[test]
fn each_update_gives_the_same_answers_as_the_original() {
    let (original, copy) = (scratch(), scratch());
    let engine = Engine::open(original.path(), tiny()).unwrap();
    for steps in [0..0, 0..9, 9..9, 9..10, 10..30] {
        sample::run(&engine, steps);
        let head = back_up(&engine, copy.path()).unwrap();
        assert_eq!(head, engine.head().unwrap());
        assert_eq!(verify(copy.path(), &[head]).unwrap().ledger_id, engine.ledger_id());
        assert!(copy.path().join(PAUSED_FILE).exists());
        assert!(contents(copy.path()).unwrap() == sample::everything(&engine).unwrap());
    }
    let size = |after| bytes_of(engine.export().unwrap(), after).len();
    assert!(size(engine.head().unwrap().sequence) < size(Sequence(0)) / 5, "old events are sent");

    let restored = Engine::open(copy.path(), tiny()).unwrap();
    assert!(sample::submit(&restored, 3).unwrap().receipts[0].duplicate);
    sample::run(&restored, 30..35);
    assert_eq!(sample::ada(&restored), sample::ada_before(35));
}

/// The simulator's commands reach every sort of event, so this shows too that `verify` accepts
/// them all, and that postings made from events are those that the rules made.
#[test]
fn random_ledgers_and_their_backups_verify() {
    for seed in 0..6 {
        let (original, copy) = (scratch(), scratch());
        let mut committer = sample::by_hand(original.path());
        let (mut workload, mut naive) = (Workload::new(Rng::with_seed(seed)), Naive::new());
        for round in 1..=120 {
            let now = Time(1_700_000_000_000_000 + round * 300_000);
            let batch = match round {
                1 => workload.opening(),
                _ => (0..4).map(|_| workload.command(&naive, now)).collect(),
            };
            let mut commands = Commands::new();
            naive.expire(now);
            for command in batch {
                crate::world::push(&mut commands, &command);
                naive.apply(now, "test", &command);
            }
            let parts = vec![Part { sender: "test", commands: commands.as_bytes() }];
            committer.commit(&Batch::new(now, parts), |_, _| {}).unwrap();
            if round % 25 == 0 {
                sample::flush_and_merge(&mut committer);
            }
            if round % 60 == 0 {
                take(Export::of(&committer.machine), copy.path()).unwrap();
            }
        }
        let [original, copy] = [&original, &copy].map(|it| verify(it.path(), &[]).unwrap().head);
        assert_eq!(original, copy, "seed {seed}");
    }
}

#[test]
fn an_export_that_is_cut_or_garbled_leaves_the_backup_before() {
    let (original, copy) = (scratch(), scratch());
    let engine = Engine::open(original.path(), tiny()).unwrap();
    sample::run(&engine, 0..5);
    let before = back_up(&engine, copy.path()).unwrap();
    sample::run(&engine, 5..15);
    let whole = bytes_of(engine.export().unwrap(), before.sequence);
    for at in (0..whole.len()).step_by(whole.len() / 15).chain([whole.len() - 1]) {
        let mut garbled = whole.clone();
        garbled[at] ^= 4;
        for bytes in [&whole[..at], &garbled] {
            assert!(Backup::open(copy.path(), tiny()).unwrap().receive(bytes).is_err());
            assert_eq!(verify(copy.path(), &[]).unwrap().head, before);
        }
    }
    back_up(&engine, copy.path()).unwrap();
    assert!(contents(copy.path()).unwrap() == sample::everything(&engine).unwrap());
}

#[test]
fn a_copy_restored_after_an_unfinished_update_has_none_of_its_events() {
    let (original, copy) = (scratch(), scratch());
    let engine = Engine::open(original.path(), tiny()).unwrap();
    sample::run(&engine, 0..3);
    let before = back_up(&engine, copy.path()).unwrap();
    sample::run(&engine, 3..12);
    let bytes = bytes_of(engine.export().unwrap(), before.sequence);
    drop(Backup::open(copy.path(), tiny()).unwrap().receive(&bytes[..]).unwrap());

    let restored = Engine::open(copy.path(), tiny()).unwrap();
    // Events of other lengths end their blocks in other places.
    (100..112).for_each(|n| drop(restored.submit(&"a longer name".into(), sample::step(n))));
    restored.close().unwrap();
    verify(copy.path(), &[before]).unwrap();
}

#[test]
fn an_unfinished_first_backup_is_no_ledger_until_it_is_taken_again() {
    let (original, copy) = (scratch(), scratch());
    let engine = Engine::open(original.path(), tiny()).unwrap();
    sample::run(&engine, 0..5);
    let bytes = bytes_of(engine.export().unwrap(), Sequence(0));
    drop(Backup::open(copy.path(), tiny()).unwrap().receive(&bytes[..]).unwrap());
    assert_fails(Engine::open(copy.path(), tiny()), "never finished");
    assert_fails(verify(copy.path(), &[]), "never finished");
    let head = back_up(&engine, copy.path()).unwrap();
    verify(copy.path(), &[head]).unwrap();
}

#[test]
fn another_ledger_and_one_that_has_diverged_are_refused() {
    let (original, other, copy) = (scratch(), scratch(), scratch());
    let engine = Engine::open(original.path(), tiny()).unwrap();
    sample::run(&engine, 0..3);
    Engine::open(other.path(), tiny()).unwrap().close().unwrap();
    assert_fails(back_up(&engine, other.path()), "holds another ledger");
    assert!(!other.path().join(PAUSED_FILE).exists());
    assert_fails(back_up(&engine, original.path()), "in use by another");

    back_up(&engine, copy.path()).unwrap();
    let twin = folder_of(&read_files(copy.path()));
    sample::run(&Engine::open(twin.path(), tiny()).unwrap(), 50..52);
    let head = verify(twin.path(), &[]).unwrap().head;
    for steps in [3..3, 3..9] {
        sample::run(&engine, steps);
        assert_fails(back_up(&engine, twin.path()), "has diverged");
        assert_eq!(verify(twin.path(), &[]).unwrap().head, head);
    }
}
