//! A server of its own for `bench` and `demo`.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use super::serve::Listening;

/// A child server. It stops and removes its folder when its standard input closes, so nothing is
/// left behind even if this process is killed.
pub struct Throwaway(Child);

impl Throwaway {
    /// Starts `serve` on a new folder inside `scratch`, with the options that `set_up` adds.
    pub fn start(
        scratch: &Path,
        set_up: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<(Self, Listening)> {
        let mut serve = Command::new(std::env::current_exe()?);
        serve.args(["serve", "--json", "--throwaway-in"]).arg(scratch);
        // In a group of its own, it outlives a terminal that hangs up for long enough to clean up.
        serve.env_remove("TALLYHOLD_CONFIG").env_remove("TALLYHOLD_HISTORY").process_group(0);
        serve.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = set_up(&mut serve).spawn().context("cannot start a server")?;
        let stdout = BufReader::new(child.stdout.take().expect("it is piped"));
        let server = Self(child);
        let line = stdout.lines().next().context("the server did not start")??;
        Ok((server, serde_json::from_str(&line)?))
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.0.try_wait(), Ok(None))
    }
}

impl Drop for Throwaway {
    fn drop(&mut self) {
        // Waiting closes its standard input first. It reports its own errors.
        let _ = self.0.wait();
    }
}
