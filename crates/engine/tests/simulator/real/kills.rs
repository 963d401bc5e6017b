//! `kill -9` at random moments of a process that does little but flush, seal and merge.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use tallyhold_engine::{Engine, Head, verify};

use super::{sample, scratch};

const FOLDER: &str = "KILLED_FOLDER";
const FIRST_STEP: &str = "KILLED_FIRST_STEP";

/// Runs the steps from `first` on in another process, which is killed `delay` after it has said
/// `lines` things. Returns each step that it acknowledged, with the head after it.
pub fn run_until_killed(
    path: &Path,
    first: u64,
    lines: usize,
    delay: Duration,
) -> Vec<(u64, Head)> {
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "real::kills::kills_lose_nothing", "--nocapture"])
        .env(FOLDER, path)
        .env(FIRST_STEP, first.to_string())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut output = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let mut said: Vec<String> = output.by_ref().take(lines).collect();
    std::thread::sleep(delay);
    child.kill().unwrap();
    said.extend(output);
    assert_eq!(child.wait().unwrap().code(), None, "it ended by itself: {said:?}");
    let parse = |line: &String| {
        let (step, head) = line.split_once(' ')?;
        Some((step.parse().ok()?, head.parse().ok()?))
    };
    said.iter().filter_map(parse).collect()
}

fn be_killed(path: &Path) {
    let first: u64 = std::env::var(FIRST_STEP).unwrap().parse().unwrap();
    eprintln!("opening");
    let engine = Engine::open(path, sample::tiny()).unwrap();
    // It ends by itself at last, in case whoever should kill it has gone.
    for n in first..first + 100_000 {
        sample::submit(&engine, n).unwrap();
        let line = format!("{n} {}\n", engine.head().unwrap());
        eprint!("{line}");
    }
}

/// `KILLS=1000` runs more of them.
#[test]
fn kills_lose_nothing() {
    if let Some(path) = std::env::var_os(FOLDER) {
        return be_killed(path.as_ref());
    }
    let kills: u32 = std::env::var("KILLS").map_or(16, |text| text.parse().unwrap());
    let (folder, mut rng) = (scratch(), fastrand::Rng::with_seed(1));
    let (mut next, mut heads, mut replays) = (0, Vec::new(), 0);
    let has_merged = || !folder.path().join("store/postings-1").exists();
    for kill in (0..kills + 6).take_while(|&kill| kill < kills || !has_merged()) {
        // Some kills fall in recovery, and the rest a few steps after it.
        let lines = match kill {
            // A merge gets only spare time, which on a busy machine takes longer lives.
            _ if kill >= kills => 32 << (kill - kills),
            _ if kill % 4 == 3 => 1,
            _ => rng.usize(2..16),
        };
        let delay = Duration::from_micros(rng.u64(..10_000));
        if let Some(&(step, head)) = run_until_killed(folder.path(), next, lines, delay).last() {
            next = step + 1;
            heads.push(head);
        }
        let verified = verify(folder.path(), &heads);
        // A kill can cut a write short between its pages. The next start sets that aside.
        if !matches!(verified, Err(tallyhold_engine::VerifyError::Torn(_))) {
            replays += u32::from(verified.unwrap().events_in_log > 0);
        }
    }
    assert!(replays > 0 && has_merged(), "nothing was merged");
    let engine = Engine::open(folder.path(), sample::tiny()).unwrap();
    // The step that was under way may or may not have been booked. Sent again, it is booked once.
    sample::submit(&engine, next).unwrap();
    assert_eq!(sample::ada(&engine), sample::ada_before(next + 1));
    engine.close().unwrap();
    verify(folder.path(), &heads).unwrap();
}

#[test]
fn a_kill_while_the_folder_is_first_made_leaves_one_that_opens() {
    let mut unfinished = 0;
    for attempt in 0..20 {
        let folder = scratch();
        let delay = Duration::from_micros(attempt * attempt * 30);
        let said = run_until_killed(folder.path(), 0, 1, delay);
        let format = std::fs::read(folder.path().join("FORMAT"));
        unfinished += u32::from(format.is_ok_and(|text| text.is_empty()));
        let engine = Engine::open(folder.path(), sample::tiny()).unwrap();
        sample::run(&engine, 0..2);
        engine.close().unwrap();
        verify(folder.path(), &Vec::from_iter(said.into_iter().map(|(_, head)| head))).unwrap();
    }
    println!("{unfinished} kills fell within the making");
}
