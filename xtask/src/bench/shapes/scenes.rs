//! Awkward states of a ledger, and the calls that people make in them.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::operations::{ACCOUNTS, Shape, some_past_time};
use super::{PATIENCE, Stage};
use crate::bench::table::grouped;
use crate::servers::{Api, Broker, MariaDb, MongoDb, Postgres, Tallyhold, output};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Scene {
    /// transfers
    Usual,
    /// holds that expire together
    Expiry,
    /// open holds of one account
    Holds,
    /// backdated rows of a customer with 500 accounts
    Customer,
    /// open cases
    Cases,
    /// transfers, with every sink on
    Sinks,
}

/// What was timed, and its figure.
type Figures = Vec<(&'static str, String)>;

struct Play {
    server: Tallyhold,
    api: Api,
    count: u64,
    figures: Figures,
}

impl Scene {
    pub fn large_count(self) -> u64 {
        match self {
            Self::Usual | Self::Expiry => 5_000_000,
            Self::Holds => 1_000_000,
            Self::Customer => 2_000_000,
            Self::Cases | Self::Sinks => 100_000,
        }
    }

    pub fn play(self, stage: &Stage, count: u64) -> Result<Figures> {
        let server = stage.server()?;
        let mut play = Play { api: server.api(), server, count, figures: Vec::new() };
        Shape::Plain.prepare(&play.api, 0)?;
        match self {
            Self::Usual => play.usual(),
            Self::Expiry => play.expiry(),
            Self::Holds => play.holds(),
            Self::Customer => play.customer(),
            Self::Cases => play.cases(),
            Self::Sinks => play.sinks(stage),
        }?;
        Ok(play.figures)
    }
}

fn milliseconds(time: Duration) -> String {
    let ms = time.as_secs_f64() * 1e3;
    if ms < 10.0 { format!("{ms:.2} ms") } else { format!("{} ms", grouped(ms.round() as u64)) }
}

fn quietly(command: &mut Command) -> Result<()> {
    output(command.stdout(Stdio::null())).map(drop)
}

fn freeze(number: u64, account: u64, more: &str) -> String {
    format!(
        r#"{{"op":"freeze","id":"h-{number}","account":"account-{account}","asset":"USD","amount":"1"{more}}}"#
    )
}

impl Play {
    /// Notes the median time of up to 100 calls, or of a second's worth.
    fn median(
        &mut self,
        work: &'static str,
        call: impl Fn(&Self, &mut Rng) -> Result<()>,
    ) -> Result<()> {
        let (mut times, began, mut random) = (Vec::new(), Instant::now(), Rng::with_seed(1));
        while times.is_empty() || (times.len() < 100 && began.elapsed() < Duration::from_secs(1)) {
            let began = Instant::now();
            call(self, &mut random).context(work)?;
            times.push(began.elapsed());
        }
        times.sort();
        self.figures.push((work, milliseconds(times[times.len() / 2])));
        Ok(())
    }

    /// Times a `GET`, in whose path `{account}` and `{number}` are drawn afresh for each call.
    fn read(&mut self, work: &'static str, path: &str) -> Result<()> {
        self.median(work, |play, random| {
            let path = path.replace("{account}", &Shape::Plain.account(random.u64(..ACCOUNTS)));
            let path = path.replace("{number}", &random.u64(..play.count).to_string());
            play.api.call("GET", &path, b"").map(drop)
        })
    }

    fn command(&mut self, work: &'static str, words: &[&str]) -> Result<()> {
        self.median(work, |play, _| quietly(play.server.cli().args(words)))
    }

    /// Notes how many of the scene's things a second `all` gets through.
    fn rate(&mut self, work: &'static str, all: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let began = Instant::now();
        all(self).context(work)?;
        let rate = self.count as f64 / began.elapsed().as_secs_f64();
        self.figures.push((work, format!("{}/s", grouped(rate as u64))));
        Ok(())
    }

    fn crash(&mut self) -> Result<()> {
        let peak = self.server.process.memory_bytes("VmHWM")? >> 20;
        self.figures.push(("peak memory", format!("{} MiB", grouped(peak))));
        self.figures.push(("ready after `kill -9`", milliseconds(self.server.restart()?)));
        self.api = self.server.api();
        Ok(())
    }

    /// Makes one deposit after another until `is_over`, and gives the longest that one took.
    fn slowest_payment(&self, is_over: impl Fn() -> Result<bool>) -> Result<Duration> {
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

    fn usual(&mut self) -> Result<()> {
        let count = self.count;
        self.api
            .apply_all((0..count).map(|number| Shape::Plain.operation(number, count).json()))?;
        self.crash()?;
        self.read("an account", "/v1/accounts/{account}")?;
        self.read("an operation", "/v1/operations/t-{number}")?;
        self.read("1,000 balances", "/v1/balances?limit=1000")?;
        self.read("1,000 events of the feed", "/v1/feed?after={number}&limit=1000")?;
        self.read("a page of history", "/v1/accounts/{account}/history?limit=20")?;
        self.read("a channel's history", "/v1/accounts/world/history?limit=20")?;
        self.read("the chain hash", "/v1/head")?;
        self.read("the metrics", "/metrics")?;
        self.command("`balance`", &["balance", "account-7"])?;
        self.command("`history`", &["history", "account-7"])?;
        self.rate("`backup`", |play| quietly(play.server.cli().args(["backup", "copy"])))?;
        self.command("`backup` again", &["backup", "copy"])?;
        self.rate("`verify`", |play| quietly(play.server.cli().args(["verify", "--data", "copy"])))
    }

    fn expiry(&mut self) -> Result<()> {
        // The deadline must not come before the last freeze, even on a slow machine.
        let deadline = Timestamp::now() + Duration::from_millis(1_000 + self.count / 200);
        let more = format!(r#","expires_at":"{deadline}""#);
        let freezes = (0..self.count).map(|number| freeze(number, number % ACCOUNTS, &more));
        self.api.apply_all(freezes)?;
        self.read("a page of them", "/v1/holds?limit=100")?;
        let wait = Duration::try_from(Timestamp::now().duration_until(deadline));
        std::thread::sleep(wait.context("the freezes took too long")?);
        let is_over = |play: &Self| {
            let metrics = String::from_utf8(play.api.call("GET", "/metrics", b"")?)?;
            Ok(metrics.lines().any(|line| line == "tallyhold_open_holds 0"))
        };
        let mut slowest = Duration::ZERO;
        self.rate("releasing them", |play| {
            play.slowest_payment(|| is_over(play)).map(|time| slowest = time)
        })?;
        self.figures.push(("the slowest payment meanwhile", milliseconds(slowest)));
        self.crash()
    }

    fn holds(&mut self) -> Result<()> {
        let count = self.count;
        let freezes: Vec<_> = (0..count).map(|number| freeze(number, 0, "")).collect();
        self.rate("freezing, on one connection", |play| play.api.apply_all(&freezes))?;
        self.crash()?;
        self.read("the account", "/v1/accounts/account-0")?;
        self.read("a hold", "/v1/holds/h-{number}")?;
        self.read("a page of its holds", "/v1/holds?account=account-0&limit=100")?;
        self.read(
            "its holds from before a time: none",
            "/v1/holds?account=account-0&before=2020-01-01T00:00:00Z",
        )?;
        self.read(
            "a page of its history, with holds",
            "/v1/accounts/account-0/history?limit=20&holds=true",
        )?;
        let settle = |number: u64| {
            let hold = number * 1_000_000_007 % count;
            format!(
                r#"{{"op":"settle","id":"s-{number}","hold":"h-{hold}","to":"account-1","amount":"0.5","final":true}}"#
            )
        };
        let settles: Vec<_> = (0..count).map(settle).collect();
        self.rate("settling in no order, on one connection", |play| play.api.apply_all(&settles))?;
        self.read("a closed hold", "/v1/holds/h-{number}")
    }

    fn customer(&mut self) -> Result<()> {
        let open = |number| json!({"op": "open_account", "account": format!("c-{number}"), "customer": "firm"});
        self.api.apply_all((0..500).map(open))?;
        let mut random = Rng::with_seed(1);
        self.api.apply_all((0..self.count).map(|number| {
            let (account, at, cents) = (random.u32(..500), some_past_time(&mut random), random.i32(1..99_999) - 50_000);
            let (shop, memo) = (random.u32(..5_000), random.u32(..1_000));
            format!(
                r#"{{"op":"record","id":"{number}","account":"c-{account}","asset":"USD","amount":"{cents}.01","at":"{at}","counterparty":"shop-{shop}","memo":"invoice {memo}.","metadata":{{"desk":"{memo}"}}}}"#
            )
        }))?;
        self.crash()?;
        self.read("the customer", "/v1/customers/firm")?;
        self.read("one account's page and totals", "/v1/accounts/c-7/history?limit=20")?;
        for (work, query) in [
            ("a page and totals", "?limit=20"),
            ("the same for one year", "?limit=20&from=2020-01-01&to=2020-12-31"),
            ("the same for one counterparty", "?limit=20&counterparty=shop-7"),
            ("the same for words in the memo", "?limit=20&q=invoice%20777."),
            ("the same for a field of the metadata", "?limit=20&meta.desk=777"),
            ("totals by month", "/totals?by=month"),
            ("a past balance", "/balance?at=2021-06-30"),
        ] {
            self.read(work, &format!("/v1/customers/firm/history{query}"))?;
        }
        let statement = "/v1/customers/firm/history/statement?from=2016-01-01&to=2025-12-31";
        self.rate("a statement as CSV", |play| play.api.call("GET", statement, b"").map(drop))
    }

    fn sinks(&mut self, Stage { scratch, .. }: &Stage) -> Result<()> {
        let (postgres, mariadb) = (Postgres::start(scratch, &[])?, MariaDb::start(scratch)?);
        let (mongodb, broker) = (MongoDb::start(scratch, true)?, Broker::start()?);
        let urls = [postgres.url(), mariadb.url(), mongodb.url(), "sqlite:books.db".into()];
        let mirrors =
            (0..).zip(urls).map(|(number, url)| format!("[sinks.s{number}]\nurl = '{url}'\n"));
        self.server.configure(&(mirrors.collect::<String>() + &broker.sink()))?;
        self.api = self.server.api();
        let have_caught_up = |play: &Self| {
            let sinks = play.api.get("/v1/sinks")?["sinks"].take();
            let is_level = |sink: &Value| sink["state"] == "running" && sink["lag"] == 0;
            anyhow::Ok(sinks.as_array().context("there are no sinks")?.iter().all(is_level))
        };
        let catch_up = |play: &Self| {
            let began = Instant::now();
            while !have_caught_up(play)? {
                ensure!(
                    began.elapsed() < PATIENCE,
                    "a sink is stuck: {}",
                    play.api.get("/v1/sinks")?
                );
                std::thread::sleep(Duration::from_millis(20));
            }
            Ok(())
        };
        catch_up(self)?;
        let count = self.count;
        let transfers: Vec<_> =
            (0..count).map(|it| Shape::Plain.operation(it, count).json()).collect();
        self.rate("booking, on one connection", |play| play.api.apply_all(&transfers))?;
        self.rate("the rest, into the slowest of the five", catch_up)?;
        self.crash()
    }

    fn cases(&mut self) -> Result<()> {
        self.api.apply_all([json!({"op": "open_account", "account": "bank", "channel": true})])?;
        // A run stops rather than open 100,000 cases, so they come in the statements of two days.
        let (count, today) = (self.count, Timestamp::now().in_tz("UTC")?.date());
        let days = [today.yesterday()?.yesterday()?, today.yesterday()?];
        for (half, day) in (0..).zip(days) {
            let lines = (half * count / 2..(half + 1) * count / 2)
                .map(|it| format!("r-{it},nobody-{it},1.00,{day}\n"));
            let lines = ["reference,account,amount,date\n".into()].into_iter().chain(lines);
            fs::write(self.server.beside(&format!("{day}.csv")), lines.collect::<String>())?;
        }
        self.rate("opening them, by `reconcile`", |play| {
            days.iter().try_for_each(|day| {
                let (file, day) = (format!("{day}.csv"), day.to_string());
                let words = ["reconcile", &file, "--channel", "bank", "--date", &day, "--apply"];
                // Its status says that cases were opened, which is checked below.
                play.server.cli().args(words).output().map(drop).map_err(Into::into)
            })
        })?;
        self.crash()?;
        let page = self.api.get("/v1/cases?state=open&limit=100")?;
        ensure!(page["count"] == count, "{} cases are open, not {count}", page["count"]);
        self.read("a page of 100", "/v1/cases?state=open&limit=100")?;
        self.read("a page of another kind: none", "/v1/cases?kind=sink")?;
        self.read("the metrics", "/metrics")?;
        self.command("`cases`", &["cases"])?;
        self.median("finding the first and dismissing it", |play, _| {
            let first: Value =
                play.api.get("/v1/cases?state=open&limit=1")?["cases"][0]["id"].take();
            let path = format!("/v1/cases/{}", first.as_str().context("none is open")?);
            play.api.post(&path, &json!({"action": "dismiss", "note": "timed"})).map(drop)
        })
    }
}
