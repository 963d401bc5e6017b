//! MongoDB, and just enough of its wire protocol to send it commands.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bson::{Document, RawDocument, RawDocumentBuf, rawdoc};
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
        if replicated {
            command.arg("--wiredTigerCacheSizeGB=0.5");
            // A killed client's transaction holds its documents for this long.
            command.args(["--replSet=test", "--setParameter=transactionLifetimeLimitSeconds=6"]);
        }
        let process = Process::spawn(&mut command, folder.path(), Signal::SIGKILL)?;
        let mut server = Self { address, replicated, process, command, folder };
        server.wait_until_ready()?;
        Ok(server)
    }

    fn wait_until_ready(&mut self) -> Result<()> {
        let ask = |command: RawDocumentBuf| MongoClient::connect(self.address)?.call(&command);
        let says = |field| {
            ask(rawdoc! {"hello": 1, "$db": "admin"})
                .is_ok_and(|reply| reply.get_bool(field).unwrap_or(false))
        };
        self.process.wait_until(|| {
            // Only a member that has no set yet says this.
            if self.replicated && says("isreplicaset") {
                drop(ask(rawdoc! {"replSetInitiate": 1, "$db": "admin"}));
            }
            says("isWritablePrimary")
        })
    }

    /// Stops it with `signal`, and starts it again on the same folder and port.
    pub fn restart(&mut self, signal: Signal) -> Result<()> {
        self.process.stop(signal)?;
        self.process = Process::spawn(&mut self.command, self.folder.path(), Signal::SIGKILL)?;
        self.wait_until_ready()
    }

    pub fn data(&self) -> &Path {
        self.folder.path()
    }

    pub fn certificate(&self) -> PathBuf {
        self.folder.path().join("server.crt")
    }

    /// With a direct connection, so that a test can put a proxy in between.
    pub fn url(&self) -> String {
        format!("mongodb://{}/test?directConnection=true", self.address)
    }
}

/// Each message is an `OP_MSG`: length, two ids, the opcode, flags, a zero byte and one document.
pub struct MongoClient(TcpStream);

impl MongoClient {
    const OP_MSG: u32 = 2013;
    const HEADER_BYTES: usize = 5 * 4 + 1;

    pub fn connect(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        Ok(Self(stream))
    }

    /// Sends a command, which names its database in `$db`. A reply with any error is an error.
    pub fn call(&mut self, command: &RawDocument) -> Result<Document> {
        let length = u32::try_from(Self::HEADER_BYTES + command.as_bytes().len())?;
        let header = [length, 0, 0, Self::OP_MSG, 0].map(u32::to_le_bytes);
        self.0.write_all(&[header.as_flattened(), &[0], command.as_bytes()].concat())?;
        self.0.read_exact(&mut [0; Self::HEADER_BYTES])?;
        let reply = Document::from_reader(&mut self.0)?;
        let has_failed =
            ["writeErrors", "writeConcernError"].iter().any(|key| reply.contains_key(key));
        ensure!(reply.get_f64("ok")? == 1.0 && !has_failed, "MongoDB answered {reply}");
        Ok(reply)
    }
}
