//! A child process that does not outlive its owner.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::programs::tail;

/// How long a server may take to start, or to stop.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct Process {
    child: Child,
    name: String,
    log: PathBuf,
    drop_signal: Signal,
}

impl Process {
    /// Starts `command` with its output in `folder`. Dropping the process sends `drop_signal`:
    /// `SIGKILL`, unless that would leave children or shared memory behind.
    pub fn spawn(command: &mut Command, folder: &Path, drop_signal: Signal) -> Result<Self> {
        let name = command.get_program().display().to_string();
        let log = folder.join("output.log");
        let file = File::options().create(true).append(true).open(&log)?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        let child = command.spawn().with_context(|| format!("cannot start {name}"))?;
        Ok(Self { child, name, log, drop_signal })
    }

    /// Waits until `is_ready`. Fails, quoting the log, as soon as the process ends.
    pub fn wait_until(&mut self, mut is_ready: impl FnMut() -> bool) -> Result<()> {
        let started = Instant::now();
        while !is_ready() {
            if let Some(status) = self.child.try_wait()? {
                bail!("{} ended while starting: {status}\n{}", self.name, self.log());
            }
            ensure!(started.elapsed() < PATIENCE, "{} is not ready\n{}", self.name, self.log());
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    pub fn signal(&mut self, signal: Signal) -> Result<()> {
        // Once a child has been waited for, its number may belong to another process.
        if self.child.try_wait()?.is_none() {
            kill(Pid::from_raw(self.child.id().try_into()?), signal)?;
        }
        Ok(())
    }

    /// Sends a signal and waits for the process to end. One that will not is killed.
    pub fn stop(&mut self, signal: Signal) -> Result<ExitStatus> {
        self.signal(signal)?;
        let started = Instant::now();
        while self.child.try_wait()?.is_none() {
            if started.elapsed() > PATIENCE {
                self.child.kill()?;
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(self.child.wait()?)
    }

    /// A size from Linux's `/proc/PID/status`, such as `VmHWM`.
    pub fn memory_bytes(&self, field: &str) -> Result<u64> {
        memory_bytes(self.child.id(), field)
    }

    /// The end of what the process has printed.
    pub fn log(&self) -> String {
        tail(&fs::read(&self.log).unwrap_or_default())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Err(error) = self.stop(self.drop_signal) {
            eprintln!("cannot stop {}: {error}", self.name);
        }
    }
}

/// As [`Process::memory_bytes`], for any process.
pub fn memory_bytes(process_id: u32, field: &str) -> Result<u64> {
    let path = format!("/proc/{process_id}/status");
    let status = fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
    let kib = status.lines().find_map(|line| {
        let value = line.strip_prefix(field)?.strip_prefix(':')?.strip_suffix("kB")?;
        value.trim().parse::<u64>().ok()
    });
    Ok(1024 * kib.with_context(|| format!("{path} has no {field}"))?)
}

/// Different loopback ports that were free a moment ago.
pub fn free_addresses<const COUNT: usize>() -> Result<[SocketAddr; COUNT]> {
    let mut addresses = [SocketAddr::from((Ipv4Addr::LOCALHOST, 0)); COUNT];
    let mut held = Vec::new();
    for address in &mut addresses {
        let listener = TcpListener::bind(*address)?;
        *address = listener.local_addr()?;
        held.push(listener);
    }
    Ok(addresses)
}

/// A new folder in `scratch`, removed when dropped.
pub fn new_folder(scratch: &Path, name: &str) -> Result<TempDir> {
    TempDir::with_prefix_in(format!("xtask-{name}-"), scratch)
        .with_context(|| format!("cannot make a folder in {}", scratch.display()))
}
