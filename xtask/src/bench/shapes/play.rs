//! One server in one scene, and the ways of timing it.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde_json::json;

use super::PATIENCE;
use super::operations::{ACCOUNTS, Shape};
use crate::bench::table::grouped;
use crate::servers::{Api, Tallyhold, output};

/// What was timed, and its figure.
pub type Figures = Vec<(String, String)>;

pub struct Play {
    pub server: Tallyhold,
    pub api: Api,
    pub count: u64,
    pub figures: Figures,
}

pub fn milliseconds(time: Duration) -> String {
    let ms = time.as_secs_f64() * 1e3;
    if ms < 10.0 { format!("{ms:.2} ms") } else { format!("{} ms", grouped(ms.round() as u64)) }
}

pub fn quietly(command: &mut Command) -> Result<()> {
    output(command.stdout(Stdio::null())).map(drop)
}

impl Play {
    /// Notes the median time of up to 100 calls, or of a second's worth.
    pub fn median(
        &mut self,
        work: &str,
        call: impl Fn(&Self, &mut Rng) -> Result<()>,
    ) -> Result<()> {
        let (mut times, began, mut random) = (Vec::new(), Instant::now(), Rng::with_seed(1));
        while times.is_empty() || (times.len() < 100 && began.elapsed() < Duration::from_secs(1)) {
            let began = Instant::now();
            call(self, &mut random).context(work.to_owned())?;
            times.push(began.elapsed());
        }
        times.sort();
        self.figures.push((work.into(), milliseconds(times[times.len() / 2])));
        Ok(())
    }

    /// Times a `GET`, in whose path `{account}` and `{number}` are drawn afresh for each call.
    pub fn read(&mut self, work: &str, path: &str) -> Result<()> {
        self.median(work, |play, random| {
            let path = path.replace("{account}", &Shape::Plain.account(random.u64(..ACCOUNTS)));
            let path = path.replace("{number}", &random.u64(..play.count).to_string());
            play.api.call("GET", &path, b"").map(drop)
        })
    }

    pub fn command(&mut self, work: &str, words: &[&str]) -> Result<()> {
        self.median(work, |play, _| quietly(play.server.cli().args(words)))
    }

    /// Notes how many of the scene's things a second `all` gets through.
    pub fn rate(&mut self, work: &str, all: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let began = Instant::now();
        all(self).context(work.to_owned())?;
        self.note_rate(work, began.elapsed());
        Ok(())
    }

    pub fn note_rate(&mut self, work: &str, time: Duration) {
        let rate = self.count as f64 / time.as_secs_f64();
        self.figures.push((work.into(), format!("{}/s", grouped(rate as u64))));
    }

    pub fn crash(&mut self) -> Result<()> {
        let peak = self.server.process.memory_bytes("VmHWM")? >> 20;
        self.figures.push(("peak memory".into(), format!("{} MiB", grouped(peak))));
        self.figures.push(("ready after `kill -9`".into(), milliseconds(self.server.restart()?)));
        self.api = self.server.api();
        Ok(())
    }

    /// Makes one deposit after another until `is_over`, and gives the longest that one took.
    pub fn slowest_payment(&self, is_over: impl Fn() -> Result<bool>) -> Result<Duration> {
        let (mut slowest, began) = (Duration::ZERO, Instant::now());
        while !is_over()? {
            ensure!(began.elapsed() < PATIENCE, "it does not end");
            let (sent, id) = (Instant::now(), format!("beside-{}", fastrand::u64(..)));
            let deposit = json!({"op": "deposit", "id": id, "account": "account-1", "asset": "USD", "amount": 1});
            self.api.apply_all([deposit])?;
            slowest = slowest.max(sent.elapsed());
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(slowest)
    }
}
