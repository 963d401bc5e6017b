//! MongoDB.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use tempfile::TempDir;

use super::{Process, find_program, free_addresses, new_folder, output};

/// Debian has no MongoDB, so conda-forge's goes here.
const PREFIX: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/mongodb");

pub struct MongoDb {
    pub address: SocketAddr,
    replicated: bool,
    process: Process,
    command: Command,
    folder: TempDir,
}

impl MongoDb {
    pub fn find() -> Option<PathBuf> {
        let installed = Path::new(PREFIX).join("bin/mongod");
        find_program(&["mongod"]).or(installed.is_file().then_some(installed))
    }

    pub fn install() -> Result<()> {
        let conda = find_program(&["micromamba", "mamba", "conda"]);
        let conda = conda.context("put mongod on PATH, or micromamba to install it with")?;
        let create = ["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix", PREFIX];
        output(Command::new(conda).args(create).arg("mongodb")).map(drop)
    }

    /// Starts an empty server, on its own or as a replica set of one. It asks for no password, and
    /// offers TLS with a [certificate](Self::certificate) that signs itself.
    pub fn start(scratch: &Path, replicated: bool) -> Result<Self> {
        let program = Self::find().context("mongod is not installed")?;
        let (folder, [address]) = (new_folder(scratch, "mongodb")?, free_addresses()?);
        let made = rcgen::generate_simple_self_signed([address.ip().to_string()])?;
        std::fs::write(folder.path().join("server.crt"), made.cert.pem())?;
        let both = made.cert.pem() + &made.signing_key.serialize_pem();
        std::fs::write(folder.path().join("server.pem"), both)?;

        let mut command = Command::new(program);
        command.current_dir(folder.path()).args(["--dbpath=.", "--nounixsocket", "--quiet"]);
        command.args([format!("--bind_ip={}", address.ip()), format!("--port={}", address.port())]);
        command.args(["--tlsMode=allowTLS", "--tlsAllowConnectionsWithoutCertificates"]);
        command.args(["--tlsCertificateKeyFile=server.pem", "--tlsCAFile=server.crt"]);
        command.arg("--wiredTigerCacheSizeGB=0.5");
        if replicated {
            // A killed client's transaction holds its documents for this long.
            command.args(["--replSet=test", "--setParameter=transactionLifetimeLimitSeconds=6"]);
        }
        let process = Process::spawn(&mut command, folder.path(), Signal::SIGKILL)?;
        let mut server = Self { address, replicated, process, command, folder };
        server.wait_until_ready()?;
        Ok(server)
    }

    fn wait_until_ready(&mut self) -> Result<()> {
        let says = |field: &[u8]| {
            let reply = ask(self.address, "hello").unwrap_or_default();
            reply.windows(field.len()).any(|it| it == field)
        };
        self.process.wait_until(|| {
            // Only a member that has no set yet says this.
            if self.replicated && says(b"isreplicaset\0\x01") {
                drop(ask(self.address, "replSetInitiate"));
            }
            says(b"isWritablePrimary\0\x01")
        })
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

    /// With a direct connection, so that a test can put a proxy in between.
    pub fn url(&self) -> String {
        format!("mongodb://{}/test?directConnection=true", self.address)
    }
}

/// Sends `{COMMAND: 1, $db: "admin"}` in an `OP_MSG`, and gives the bytes of the reply. The server
/// comes without a shell, and the driver would add minutes to every build of these commands.
fn ask(address: SocketAddr, command: &str) -> Result<Vec<u8>> {
    const OP_MSG: u32 = 2013;
    let sized = |body: Vec<u8>| [(body.len() as u32 + 4).to_le_bytes().into(), body].concat();
    let rest = b"\0\x01\0\0\0\x02$db\0\x06\0\0\0admin\0\0";
    let document = sized([b"\x10", command.as_bytes(), rest].concat());
    // The request's number, the one that it answers, the operation and its flags.
    let header = [1, 0, OP_MSG, 0].map(u32::to_le_bytes).concat();
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(Duration::from_secs(30)))?;
    stream.write_all(&sized([header, vec![0], document].concat()))?;
    let (mut length, mut reply) = ([0; 4], Vec::new());
    stream.read_exact(&mut length)?;
    stream.take(u32::from_le_bytes(length).saturating_sub(4).into()).read_to_end(&mut reply)?;
    Ok(reply)
}
