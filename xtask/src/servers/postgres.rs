//! PostgreSQL.

use std::fs::Permissions;
use std::net::SocketAddr;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use nix::unistd::{Uid, User};
use tempfile::TempDir;

use super::{Process, find_program, free_addresses, new_folder, output};

pub struct Postgres {
    pub address: SocketAddr,
    password: String,
    programs: PathBuf,
    process: Process,
    command: Command,
    folder: TempDir,
}

impl Postgres {
    /// The folder of PostgreSQL's programs.
    pub fn find() -> Option<PathBuf> {
        Some(find_program(&["initdb"])?.parent()?.to_owned())
    }

    /// Starts an empty cluster. Each setting is a name and a value, as in `postgresql.conf`.
    ///
    /// PostgreSQL refuses to run as root. Root runs it as `nobody`, who must be able to reach
    /// both the programs and `scratch`.
    pub fn start(scratch: &Path, settings: &[(&str, &str)]) -> Result<Self> {
        let programs = Self::find().context("PostgreSQL's initdb is not installed")?;
        let folder = new_folder(scratch, "postgres")?;
        let password = format!("{:032x}", fastrand::u128(..));
        let password_file = folder.path().join("password");
        std::fs::write(&password_file, &password)?;
        let owner = unprivileged_user()?;
        if let Some(user) = &owner {
            for path in [folder.path(), &password_file] {
                std::os::unix::fs::chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
            }
        }
        let as_owner = |name: &str| {
            let mut command = Command::new(programs.join(name));
            command.current_dir(folder.path()).args(["-D", "data"]);
            if let Some(user) = &owner {
                command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
            }
            command
        };

        // `--no-sync` concerns only the files that initdb itself writes.
        let options = ["--username=postgres", "--encoding=UTF8", "--locale=C", "--no-sync"];
        output(as_owner("initdb").args(options).args(["--auth=md5", "--pwfile=password"]))?;

        let [address] = free_addresses()?;
        let mut command = as_owner("postgres");
        command.args(["-h", &address.ip().to_string(), "-p", &address.port().to_string()]);
        for (name, value) in [("unix_socket_directories", "")].iter().chain(settings) {
            command.arg("-c").arg(format!("{name}={value}"));
        }
        // SIGQUIT stops the backends too, and frees the shared memory, without a checkpoint.
        let process = Process::spawn(&mut command, folder.path(), Signal::SIGQUIT)?;
        let mut server = Self { address, password, programs, process, command, folder };
        server.wait_until_ready()?;
        Ok(server)
    }

    fn wait_until_ready(&mut self) -> Result<()> {
        let mut probe = self.client("pg_isready");
        self.process.wait_until(|| output(&mut probe).is_ok())
    }

    /// Stops it with no checkpoint, as a crash does, and starts it again on the same port.
    pub fn restart(&mut self) -> Result<()> {
        self.process.stop(Signal::SIGQUIT)?;
        self.process = Process::spawn(&mut self.command, self.folder.path(), Signal::SIGQUIT)?;
        self.wait_until_ready()
    }

    /// Lets clients use TLS, with a new [certificate](Self::certificate) that signs itself.
    pub fn offer_tls(&mut self) -> Result<()> {
        let made = rcgen::generate_simple_self_signed([self.address.ip().to_string()])?;
        let (key, owner) =
            (self.folder.path().join("data/server.key"), self.folder.path().metadata()?);
        std::fs::write(self.certificate(), made.cert.pem())?;
        std::fs::write(&key, made.signing_key.serialize_pem())?;
        std::fs::set_permissions(&key, Permissions::from_mode(0o600))?;
        std::os::unix::fs::chown(&key, Some(owner.uid()), Some(owner.gid()))?;
        self.command.args(["-c", "ssl=on"]);
        self.restart()
    }

    pub fn certificate(&self) -> PathBuf {
        self.folder.path().join("data/server.crt")
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres:{}@{}/postgres", self.password, self.address)
    }

    /// One of PostgreSQL's client programs, set to reach this server.
    pub fn client(&self, name: &str) -> Command {
        let mut command = Command::new(self.programs.join(name));
        // The caller's own PGSERVICE or PGHOSTADDR would lead to another database.
        let inherited = std::env::vars_os().map(|(name, _)| name);
        for name in inherited.filter(|name| name.as_encoded_bytes().starts_with(b"PG")) {
            command.env_remove(name);
        }
        command.env("PGHOST", self.address.ip().to_string());
        command.env("PGPORT", self.address.port().to_string());
        command.env("PGUSER", "postgres").env("PGPASSWORD", &self.password);
        command
    }

    /// Runs SQL, and gives the rows as lines with `|` between the columns.
    pub fn query(&self, sql: &str) -> Result<String> {
        let options = ["--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--command", sql];
        Ok(output(self.client("psql").args(options))?.trim_end().to_owned())
    }
}

/// Whom to run as, if not the current user.
fn unprivileged_user() -> Result<Option<User>> {
    if !Uid::effective().is_root() {
        return Ok(None);
    }
    User::from_name("nobody")?.context("there is no user `nobody` to run PostgreSQL as").map(Some)
}
