//! Measurements of Tallyhold, each on a fresh server.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use bench::{Args, Report};

use crate::servers::Tallyhold;

pub struct Ours {
    pub binary: PathBuf,
    pub scratch: PathBuf,
}

#[derive(Clone)]
pub struct Run {
    pub report: Report,
    /// The whole data folder after a clean stop, the setup included.
    pub disk_bytes: u64,
}

pub struct Crash {
    pub report: Report,
    pub peak_memory_bytes: u64,
    pub time_to_ready: Duration,
}

impl Ours {
    pub fn run(&self, args: &Args) -> Result<Run> {
        self.on_fresh_server(|server| {
            let report = bench::run(args, &server.target)?;
            eprintln!("Tallyhold\n{report}");
            server.stop()?;
            Ok(Run { report, disk_bytes: server.disk_bytes()? })
        })
    }

    /// Kills the server straight after its last reply, when it has most to recover, and checks
    /// the balances only once it is back.
    pub fn run_and_crash(&self, args: &Args) -> Result<Crash> {
        self.on_fresh_server(|server| {
            bench::prepare(args, &server.target)?;
            let report = bench::measure(args, &server.target)?;
            let peak_before_bytes = server.process.memory_bytes("VmHWM")?;
            let time_to_ready = server.restart()?;
            eprintln!("Tallyhold\n{report}");
            bench::verify(args, &server.target, &report).context("after kill -9")?;
            let peak_memory_bytes = server.process.memory_bytes("VmHWM")?.max(peak_before_bytes);
            Ok(Crash { report, peak_memory_bytes, time_to_ready })
        })
    }

    /// How much more memory a server needs for each further account with one balance.
    pub fn bytes_per_balance(&self, accounts: u32) -> Result<f64> {
        let few = accounts / 100;
        let growth = self.resting_bytes(accounts)? as f64 - self.resting_bytes(few)? as f64;
        Ok(growth / f64::from(accounts - few))
    }

    /// A restart sheds the buffers of the setup. Reading every balance then loads any that the
    /// server would rather leave on disk.
    fn resting_bytes(&self, accounts: u32) -> Result<u64> {
        let args = Args { accounts, operations: 1, ..Args::default() };
        self.on_fresh_server(|server| {
            let report = bench::run(&args, &server.target)?;
            server.stop()?;
            server.restart()?;
            bench::verify(&args, &server.target, &report).context("after a restart")?;
            server.process.memory_bytes("VmRSS")
        })
    }

    fn on_fresh_server<T>(&self, work: impl FnOnce(&mut Tallyhold) -> Result<T>) -> Result<T> {
        let mut server = Tallyhold::start(&self.binary, &self.scratch)?;
        work(&mut server).inspect_err(|_| eprintln!("The server's log:\n{}", server.process.log()))
    }
}
