//! `tallyhold serve`.

use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bench::Target;
use nix::sys::signal::Signal;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::{Api, Process, free_addresses, new_folder};

const CONFIG_FILE: &str = "tallyhold.toml";

pub struct Tallyhold {
    pub target: Target,
    pub process: Process,
    command: Command,
    folder: TempDir,
}

impl Tallyhold {
    /// Starts `binary` on an empty data folder, and waits until it takes writes.
    pub fn start(binary: &Path, scratch: &Path) -> Result<Self> {
        let mut server = Self::spawn(binary, scratch, free_addresses()?, new_secret(), "", None)?;
        server.await_ready().map(|()| server)
    }

    /// A history server on the MongoDB at `url`, likewise.
    pub fn start_history(binary: &Path, scratch: &Path, url: &str) -> Result<Self> {
        let ports = free_addresses()?;
        let mut server = Self::spawn(binary, scratch, ports, new_secret(), "", Some(url))?;
        server.await_ready().map(|()| server)
    }

    /// The nodes 1, 2 and 3 of a new cluster, likewise.
    pub fn start_cluster(binary: &Path, scratch: &Path) -> Result<Vec<Self>> {
        let ([one, two, three, ports @ ..], token) = (free_addresses::<9>()?, new_secret());
        let members = format!("members = {{ 1 = '{one}', 2 = '{two}', 3 = '{three}' }}");
        let spawn = |(node, &ports)| {
            let config = format!("[cluster]\nnode = {node}\nsecret = '{token}'\n{members}");
            Self::spawn(binary, scratch, ports, token.clone(), &config, None)
        };
        let mut nodes = (1..).zip(ports.as_chunks().0).map(spawn).collect::<Result<Vec<_>>>()?;
        nodes.iter_mut().try_for_each(Self::await_ready).map(|()| nodes)
    }

    fn spawn(
        binary: &Path,
        scratch: &Path,
        [http_address, resp_address]: [SocketAddr; 2],
        token: String,
        toml: &str,
        history: Option<&str>,
    ) -> Result<Self> {
        let folder = new_folder(scratch, "tallyhold")?;
        let config = folder.path().join(CONFIG_FILE);
        std::fs::write(&config, toml)?;
        let mut command = Command::new(binary);
        command.arg("serve").arg("--data").arg(folder.path().join("data"));
        command.args(["--listen", &http_address.to_string()]);
        match history {
            Some(url) => command.args(["--history", url]).env("TMPDIR", folder.path()),
            None => command.args(["--resp", &resp_address.to_string()]),
        };
        command.env("TALLYHOLD_TOKEN", &token).env("TALLYHOLD_CONFIG", config);
        let target = Target { url: format!("http://{http_address}"), resp_address, token };
        let process = Process::spawn(&mut command, folder.path(), Signal::SIGKILL)?;
        Ok(Self { target, process, command, folder })
    }

    fn await_ready(&mut self) -> Result<()> {
        self.process.wait_until(|| bench::is_ready(&self.target))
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
        self.process = Process::spawn(&mut self.command, self.folder.path(), Signal::SIGKILL)?;
        self.await_ready()?;
        Ok(killed.elapsed())
    }

    /// Stops cleanly, and starts again with this configuration file.
    pub fn configure(&mut self, toml: &str) -> Result<()> {
        std::fs::write(self.folder.path().join(CONFIG_FILE), toml)?;
        self.stop()?;
        self.restart().map(drop)
    }

    pub fn api(&self) -> Api {
        Api::new(&self.target)
    }

    /// A command of the same binary, which talks to this server.
    pub fn cli(&self) -> Command {
        let mut command = Command::new(self.command.get_program());
        self.api().direct(&mut command).current_dir(self.folder.path());
        command
    }

    /// A path beside the data folder, which is removed with it.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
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

fn new_secret() -> String {
    format!("{:032x}", fastrand::u128(..))
}
