//! MariaDB.

use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use nix::unistd::Uid;
use tempfile::TempDir;

use super::{Process, find_program, free_addresses, new_folder, output};

pub struct MariaDb {
    pub address: SocketAddr,
    password: String,
    process: Process,
    command: Command,
    folder: TempDir,
}

impl MariaDb {
    pub fn find() -> Option<PathBuf> {
        find_program(&["mariadbd"])
    }

    /// Starts an empty server. It offers TLS, with a [certificate](Self::certificate) that signs
    /// itself. Its packets are small and its zone is not UTC, so that tests meet both.
    pub fn start(scratch: &Path) -> Result<Self> {
        let program = Self::find().context("mariadbd is not installed")?;
        let installer = find_program(&["mariadb-install-db"]);
        let installer = installer.context("mariadb-install-db is not installed")?;
        let (folder, [address]) = (new_folder(scratch, "mariadb")?, free_addresses()?);
        let path = |name: &str| folder.path().join(name).display().to_string();
        // `--no-defaults` must come first. Without it, the machine's own settings would be read.
        let mut common = vec!["--no-defaults".into(), format!("--datadir={}", path("data"))];
        common.extend(Uid::effective().is_root().then(|| "--user=root".into()));
        common.push("--innodb-log-file-size=16M".into());
        output(
            Command::new(installer).args(&common).args(["--skip-test-db", "--skip-name-resolve"]),
        )?;

        let password = format!("{:032x}", fastrand::u128(..));
        let grant =
            format!("grant all on *.* to 'app'@'{}' identified by '{password}';", address.ip());
        std::fs::write(path("init.sql"), grant)?;
        let made = rcgen::generate_simple_self_signed([address.ip().to_string()])?;
        std::fs::write(path("server.crt"), made.cert.pem())?;
        std::fs::write(path("server.key"), made.signing_key.serialize_pem())?;

        let mut command = Command::new(program);
        command.args(common).args([
            format!("--bind-address={}", address.ip()),
            format!("--port={}", address.port()),
            format!("--socket={}", path("socket")),
            format!("--init-file={}", path("init.sql")),
            format!("--ssl-cert={}", path("server.crt")),
            format!("--ssl-key={}", path("server.key")),
        ]);
        command.args([
            "--skip-name-resolve",
            "--max-allowed-packet=1M",
            "--default-time-zone=+08:00",
        ]);
        let process = Process::spawn(&mut command, folder.path(), Signal::SIGKILL)?;
        let mut server = Self { address, password, process, command, folder };
        server.wait_until_ready()?;
        Ok(server)
    }

    /// It listens only once it has recovered, and answers only once it has run `init.sql`.
    fn wait_until_ready(&mut self) -> Result<()> {
        self.process.wait_until(|| TcpStream::connect(self.address).is_ok())
    }

    /// Kills it, and starts it again on the same port.
    pub fn restart(&mut self) -> Result<()> {
        self.process.stop(Signal::SIGKILL)?;
        self.process = Process::spawn(&mut self.command, self.folder.path(), Signal::SIGKILL)?;
        self.wait_until_ready()
    }

    pub fn certificate(&self) -> PathBuf {
        self.folder.path().join("server.crt")
    }

    pub fn url(&self) -> String {
        format!("mysql://app:{}@{}/mysql", self.password, self.address)
    }
}
