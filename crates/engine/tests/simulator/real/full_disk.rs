//! A file system that really is full.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::Command;

use tallyhold_engine::{Engine, Options, Unavailable, verify};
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
