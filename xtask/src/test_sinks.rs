//! `cargo xtask test-sinks`: the sinks' shared suite, against real servers.
//!
//! For a database such as `postgres`, the tests in the module of that name find the server's URL in
//! `TALLYHOLD_TEST_POSTGRES`. A connection to the address in `TALLYHOLD_TEST_POSTGRES_RESTART` has
//! the server killed and started again or, for `mongos`, has the shards' primaries step down.

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;

use crate::servers::{MariaDb, MongoDb, Mongos, Postgres, find_program};

const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A running database, as the suite needs it.
pub trait Server {
    /// The ending of each variable's name, which is empty for the URL, and its value.
    fn variables(&self) -> Vec<(&'static str, String)>;

    /// Ends it with no chance to tidy up, and waits until it has recovered.
    fn crash(&mut self) -> Result<()>;
}

struct Database {
    /// Also the name of its module of tests.
    name: &'static str,
    install: fn() -> Result<()>,
    start: fn(&Path) -> Result<Box<dyn Server>>,
}

const DATABASES: &[Database] = &[
    Database {
        name: "postgres",
        install: || Postgres::find().map_or_else(|| apt_install(&["postgresql"]), |_| Ok(())),
        start: |scratch| {
            let mut server = Postgres::start(scratch, &[("max_connections", "400")])?;
            server.offer_tls()?;
            Ok(Box::new(server))
        },
    },
    Database {
        name: "mysql",
        install: || MariaDb::find().map_or_else(|| apt_install(&["mariadb-server"]), |_| Ok(())),
        start: |scratch| Ok(Box::new(MariaDb::start(scratch)?)),
    },
    Database {
        name: "mongodb",
        install: || MongoDb::find().map_or_else(MongoDb::install, |_| Ok(())),
        start: |scratch| {
            let standalone = MongoDb::start(scratch, false)?;
            Ok(Box::new(MongoDbs { replica_set: MongoDb::start(scratch, true)?, standalone }))
        },
    },
    Database {
        name: "mongos",
        install: || MongoDb::find().map_or_else(MongoDb::install, |_| Ok(())),
        start: |scratch| Ok(Box::new(Mongos::start(scratch, 2)?)),
    },
    Database {
        name: "oracle",
        install: || {
            H2::find()
                .map_or_else(|| apt_install(&["default-jre-headless", "libh2-java"]), |_| Ok(()))
        },
        start: |_| Ok(Box::new(H2::find().context("Java or H2 is not installed")?)),
    },
];

#[derive(clap::Args)]
pub struct Options {
    /// Test only these databases.
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(DATABASES.iter().map(|it| it.name)))]
    only: Vec<String>,
    /// First install the servers that are missing. It needs root, on Debian or Ubuntu.
    #[arg(long)]
    install: bool,
    /// Where the servers keep their data.
    #[arg(long, value_name = "DIR", default_value = "/var/tmp")]
    scratch: PathBuf,
    /// Run only the tests whose names begin with this.
    #[arg(default_value = "")]
    test: String,
}

pub fn run(options: &Options) -> Result<()> {
    let chosen = |it: &&Database| options.only.is_empty() || options.only.contains(&it.name.into());
    for database in DATABASES.iter().filter(chosen) {
        if options.install {
            (database.install)()?;
        }
        let name = database.name;
        let mut server = (database.start)(&options.scratch)
            .with_context(|| format!("cannot start {name}; --install installs what is missing"))?;
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(env!("CARGO_MANIFEST_DIR"));
        // With the whole workspace chosen, nothing is built again that `cargo test` has built.
        cargo.args(["test", "--workspace", "--test", "sinks"]);
        match name {
            "mongodb" => cargo.args(["--test", "archive"]),
            "mongos" => cargo.args(["--test", "archive", "--test", "e2e"]),
            _ => &mut cargo,
        };
        cargo.args(["--", "--ignored", &format!("{name}::{}", options.test)]);
        test(&mut cargo, &format!("TALLYHOLD_TEST_{}", name.to_uppercase()), &mut *server)?;
    }
    Ok(())
}

fn test(cargo: &mut Command, variable: &str, server: &mut dyn Server) -> Result<()> {
    let switch = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    switch.set_nonblocking(true)?;
    let restart = ("_RESTART", switch.local_addr()?.to_string());
    for (ending, value) in server.variables().into_iter().chain([restart]) {
        cargo.env(format!("{variable}{ending}"), value);
    }
    let mut tests = cargo.spawn()?;
    loop {
        if let Some(status) = tests.try_wait()? {
            ensure!(status.success(), "the tests failed");
            return Ok(());
        }
        if let Ok((mut asker, _)) = switch.accept() {
            let answer =
                server.crash().map_or_else(|it| format!("{it:#}"), |()| "restarted".into());
            asker.write_all(answer.as_bytes())?;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

fn apt_install(packages: &[&str]) -> Result<()> {
    let install = [&["install", "-y", "-qq", "--no-install-recommends"], packages].concat();
    for arguments in [&["update", "-qq"], &install[..]] {
        let mut apt = Command::new("apt-get");
        let status = apt.args(arguments).env("DEBIAN_FRONTEND", "noninteractive").status()?;
        ensure!(status.success(), "apt-get {}: {status}", arguments[0]);
    }
    Ok(())
}

impl Server for Postgres {
    fn variables(&self) -> Vec<(&'static str, String)> {
        vec![("", self.url()), ("_CERTIFICATE", self.certificate().display().to_string())]
    }

    fn crash(&mut self) -> Result<()> {
        self.restart()
    }
}

impl Server for MariaDb {
    fn variables(&self) -> Vec<(&'static str, String)> {
        vec![("", self.url()), ("_CERTIFICATE", self.certificate().display().to_string())]
    }

    fn crash(&mut self) -> Result<()> {
        self.restart()
    }
}

struct MongoDbs {
    replica_set: MongoDb,
    standalone: MongoDb,
}

impl Server for MongoDbs {
    fn variables(&self) -> Vec<(&'static str, String)> {
        vec![
            ("", self.replica_set.url()),
            ("_CERTIFICATE", self.replica_set.certificate().display().to_string()),
            ("_STANDALONE", self.standalone.url()),
        ]
    }

    fn crash(&mut self) -> Result<()> {
        self.replica_set.restart(nix::sys::signal::Signal::SIGKILL)
    }
}

impl Server for Mongos {
    fn variables(&self) -> Vec<(&'static str, String)> {
        vec![("", self.url())]
    }

    fn crash(&mut self) -> Result<()> {
        self.step_down()
    }
}

/// What stands in for Oracle. The test runs it by itself, from its jar.
struct H2;

impl H2 {
    const JAR: &str = "/usr/share/java/h2.jar";

    fn find() -> Option<Self> {
        find_program(&["java"]).filter(|_| Path::new(Self::JAR).exists()).map(|_| Self)
    }
}

impl Server for H2 {
    fn variables(&self) -> Vec<(&'static str, String)> {
        vec![("", Self::JAR.into())]
    }

    fn crash(&mut self) -> Result<()> {
        anyhow::bail!("H2 does not run as a server")
    }
}
