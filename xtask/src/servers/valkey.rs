//! Valkey, or else Redis.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use bench::RespClient;
use nix::sys::signal::Signal;
use tempfile::TempDir;

use super::{Process, find_program, free_addresses, new_folder};

pub struct Valkey {
    pub address: SocketAddr,
    _process: Process,
    _folder: TempDir,
}

impl Valkey {
    pub fn find() -> Option<PathBuf> {
        find_program(&["valkey-server", "redis-server"])
    }

    /// Starts an empty server. Each setting is a name and a value, as in its configuration file.
    pub fn start(scratch: &Path, settings: &[(&str, &str)]) -> Result<Self> {
        let program =
            Self::find().context("neither valkey-server nor redis-server is installed")?;
        let folder = new_folder(scratch, "valkey")?;
        let [address] = free_addresses()?;
        let mut command = Command::new(program);
        command.args(["--bind", &address.ip().to_string(), "--port", &address.port().to_string()]);
        command.arg("--dir").arg(folder.path());
        for (name, value) in settings {
            command.arg(format!("--{name}")).arg(value);
        }
        let mut process = Process::spawn(&mut command, folder.path(), Signal::SIGKILL)?;
        process.wait_until(|| call(address, &["PING"]).is_ok())?;
        Ok(Self { address, _process: process, _folder: folder })
    }

    /// Sends one command, and gives its reply as text.
    pub fn call(&self, words: &[&str]) -> Result<String> {
        call(self.address, words)
    }
}

fn call(address: SocketAddr, words: &[&str]) -> Result<String> {
    Ok(RespClient::connect(address, None)?.call(words)?)
}
