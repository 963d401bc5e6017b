//! Awkward states of a ledger, and the calls that people make in them.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Stage;
use super::operations::{ACCOUNTS, Shape, some_past_time};
use super::play::{Figures, Play, milliseconds, quietly};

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
    /// transfers into sinks
    Sinks,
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
            Self::Sinks => super::sinks::play(&mut play, &stage.scratch),
        }?;
        Ok(play.figures)
    }
}

fn freeze(number: u64, account: u64, more: &str) -> String {
    format!(
        r#"{{"op":"freeze","id":"h-{number}","account":"account-{account}","asset":"USD","amount":"1"{more}}}"#
    )
}

impl Play {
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
        self.figures.push(("the slowest payment meanwhile".into(), milliseconds(slowest)));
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
