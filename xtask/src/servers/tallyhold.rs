//! `tallyhold serve`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bench::Target;
use nix::sys::signal::Signal;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::{Process, free_addresses, new_folder};

pub struct Tallyhold {
    pub target: Target,
    pub process: Process,
    command: Command,
    folder: TempDir,
}

impl Tallyhold {
    /// Starts `binary` on an empty data folder, and waits until it takes writes.
    pub fn start(binary: &Path, scratch: &Path) -> Result<Self> {
        let folder = new_folder(scratch, "tallyhold")?;
        let [http_address, resp_address] = free_addresses()?;
        let token = format!("{:032x}", fastrand::u128(..));
        let mut command = Command::new(binary);
        command.arg("serve").arg("--data").arg(folder.path().join("data"));
        command.args(["--listen", &http_address.to_string(), "--resp", &resp_address.to_string()]);
        command.env("TALLYHOLD_TOKEN", &token);
        let target = Target { url: format!("http://{http_address}"), resp_address, token };
        let process = serve(&mut command, &folder, &target)?;
        Ok(Self { target, process, command, folder })
    }

    /// Stops the server with SIGTERM, and fails unless it ends cleanly.
    pub fn stop(&mut self) -> Result<()> {
        let status = self.process.stop(Signal::SIGTERM)?;
        ensure!(status.success(), "tallyhold stopped badly: {status}\n{}", self.process.log());
        Ok(())
    }

    /// Starts again on the same folder, after a `kill -9` if it is still running.
    /// Gives the time from the kill until it takes writes.
    pub fn restart(&mut self) -> Result<Duration> {
        let killed = Instant::now();
        self.process.stop(Signal::SIGKILL)?;
        self.process = serve(&mut self.command, &self.folder, &self.target)?;
        Ok(killed.elapsed())
    }

    /// Stops cleanly, and starts again with this configuration file.
    pub fn configure(&mut self, toml: &str) -> Result<()> {
        let path = self.folder.path().join("tallyhold.toml");
        std::fs::write(&path, toml)?;
        self.command.env("TALLYHOLD_CONFIG", path);
        self.stop()?;
        self.restart().map(drop)
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// The space allocated to the data folder.
    pub fn disk_bytes(&self) -> Result<u64> {
        let entries = WalkDir::new(self.data()).into_iter();
        entries.map(|entry| Ok(512 * entry?.metadata()?.blocks())).sum()
    }
}

fn serve(command: &mut Command, folder: &TempDir, target: &Target) -> Result<Process> {
    let mut process = Process::spawn(command, folder.path(), Signal::SIGKILL)?;
    process.wait_until(|| bench::is_ready(target))?;
    Ok(process)
}
