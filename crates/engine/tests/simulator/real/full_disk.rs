//! A file system that really is full.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::Command;

use model::Commands;
use tallyhold_engine::{Engine, Options, Series, Unavailable, verify};
use tempfile::TempDir;

use super::{eventually, sample};

struct SmallDisk(TempDir);

impl SmallDisk {
    fn mount() -> Self {
        let folder = TempDir::new().unwrap();
        let mut mount = Command::new("mount");
        let mounted = mount.args(["-t", "tmpfs", "-o", "size=8m", "tmpfs"]).arg(folder.path());
        assert!(mounted.status().unwrap().success(), "mounting needs root");
        Self(folder)
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        Command::new("umount").arg("--lazy").arg(self.0.path()).status().unwrap();
    }
}

/// Takes all the room but `left_bytes`.
fn fill(ballast: &Path, left_bytes: u64) {
    let mut file = File::options().create(true).append(true).open(ballast).unwrap();
    let error = std::iter::repeat_with(|| file.write_all(&[0; 4096])).find_map(Result::err);
    assert_eq!(error.unwrap().kind(), ErrorKind::StorageFull);
    file.set_len(file.metadata().unwrap().len() - left_bytes).unwrap();
}

fn fills_and_recovers(disk_reserve_bytes: u64) {
    let disk = SmallDisk::mount();
    let (data, ballast) = (disk.0.path().join("data"), disk.0.path().join("ballast"));
    let open = || Engine::open(&data, Options { disk_reserve_bytes, ..sample::tiny() }).unwrap();
    let (mut engine, mut next, mut heads) = (open(), 2, Vec::new());
    sample::run(&engine, 0..next);

    // Each round leaves other room, so that another write is the first to find none.
    for round in 0..24 {
        fill(&ballast, round * 4096);
        let refusal = loop {
            match sample::submit(&engine, next) {
                Ok(_) => next += 1,
                Err(refusal) => break refusal,
            }
        };
        assert_eq!(refusal, Unavailable::DiskFull, "{:?}", engine.close());
        assert_eq!(sample::ada(&engine), sample::ada_before(next));
        heads.push(engine.head().unwrap());
        if round % 2 == 0 {
            let answers = sample::everything(&engine).unwrap();
            fill(&ballast, 0);
            engine.close().unwrap();
            fill(&ballast, 0);
            verify(&data, &heads).unwrap();
            engine = open();
            assert!(sample::everything(&engine).unwrap() == answers);
        }

        fs::remove_file(&ballast).unwrap();
        eventually("writes to resume", || sample::submit(&engine, next).is_ok());
        next += 1;
        eventually("health", || engine.health().is_ok());
    }
    assert_eq!(sample::ada(&engine), sample::ada_before(next));
    engine.close().unwrap();
    assert_eq!(verify(&data, &heads).unwrap().events_in_log, 0);
}

#[test]
#[ignore = "mounts a file system, which needs root"]
fn below_its_reserve_it_refuses_writes_serves_reads_restarts_and_resumes() {
    fills_and_recovers(1 << 20);
}

#[test]
#[ignore = "mounts a file system, which needs root"]
fn with_no_reserve_the_log_and_flushes_fail_and_nothing_is_lost() {
    fills_and_recovers(0);
}

#[test]
#[ignore = "mounts a file system, which needs root"]
fn nothing_in_a_series_is_booked_after_a_part_that_found_no_room() {
    let disk = SmallDisk::mount();
    let (data, ballast) = (disk.0.path().join("data"), disk.0.path().join("ballast"));
    let options = Options { disk_reserve_bytes: 1 << 20, ..sample::tiny() };
    let (engine, sender) = (Engine::open(&data, options).unwrap(), "test".into());
    let put = |series: &Series| {
        let mut commands = Commands::new();
        commands.push_put(model::Put { key: "k", if_version: None, body: Some("{}") }).unwrap();
        pollster::block_on(engine.enqueue_in(Some(series), &sender, commands)).wait().map(drop)
    };
    let (broken, whole) = (Series::default(), Series::default());
    assert_eq!((put(&broken), put(&whole)), (Ok(()), Ok(())));
    fill(&ballast, 512 << 10);
    eventually("the disk to be full", || engine.health().is_err());
    assert_eq!(put(&broken), Err(Unavailable::DiskFull));

    fs::remove_file(&ballast).unwrap();
    eventually("health", || engine.health().is_ok());
    let before = engine.head().unwrap();
    assert_eq!(put(&broken), Err(Unavailable::DiskFull));
    assert_eq!(engine.head().unwrap(), before);
    assert_eq!(put(&whole), Ok(()));
}
