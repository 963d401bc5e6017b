//! Statements against a real ledger. Days are those of March 2026.

mod cases;
mod days;
mod folder;
mod runs;

use serde_json::{Value, json};

use crate::harness::{Ran, Server, run};

/// A server with the channel `bank` and the accounts `ada` and `bo`.
struct Bank(Server);

impl std::ops::Deref for Bank {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.0
    }
}

/// A table of lines such as `A ada 10`. A dash leaves a cell empty.
fn table(day: u8, lines: &[impl AsRef<str>]) -> String {
    let row = |line: &str| {
        let cells: Vec<_> = line.split(' ').map(|it| if it == "-" { "" } else { it }).collect();
        format!("{},2026-03-{day:02}\n", cells.join(","))
    };
    let rows: String = lines.iter().map(|line| row(line.as_ref())).collect();
    format!("reference,account,amount,date\n{rows}")
}

const NOTHING: &[&str] = &[];

/// The counts that are not zero.
fn counts(report: &Value) -> String {
    let names = ["matched", "backfilled", "carried", "reversed", "manual", "fees", "loaded"];
    let some = names.iter().filter(|name| report[name] != 0);
    some.map(|name| format!("{} {name}", report[name])).collect::<Vec<_>>().join(", ")
}

/// The operation for a payment such as `A ada 10`, at a time such as `02T12:00:00Z`.
fn payment(when: &str, text: &str) -> Value {
    let [reference, account, amount] = text.split(' ').collect::<Vec<_>>()[..] else {
        panic!("{text}")
    };
    let op = if amount.starts_with('-') { "withdraw" } else { "deposit" };
    json!({"op": op, "channel": "bank", "reference": reference, "account": account, "asset": "USD",
        "amount": amount.trim_start_matches('-'), "at": format!("2026-03-{when}")})
}

impl Bank {
    fn new() -> Self {
        Self::with_config("")
    }

    fn with_config(toml: &str) -> Self {
        let server = Server::with_config(toml).funded(&[("ada", 0), ("bo", 0)]);
        server.apply(json!({"op": "open_account", "account": "bank", "channel": true}));
        Self(server)
    }

    /// Books payments at noon of a day.
    fn notify(&self, day: u8, payments: &[impl AsRef<str>]) {
        let when = format!("{day:02}T12:00:00Z");
        let all: Vec<_> = payments.iter().map(|it| payment(&when, it.as_ref())).collect();
        let (_, results) = self.post("/v1/operations", &json!(all));
        assert!(
            results.as_array().unwrap().iter().all(|it| it["status"] == "applied"),
            "{results}"
        );
    }

    fn reconcile(&self, file: &str, options: &str) -> Ran {
        let mut command = self.command();
        run(
            command.args(["reconcile", "-", "--channel", "bank"]).args(options.split_whitespace()),
            file,
        )
    }

    /// Applies the statement of a day, and checks its counts.
    #[track_caller]
    fn run(&self, day: u8, lines: &[impl AsRef<str>], expected: &str) -> Value {
        let ran =
            self.reconcile(&table(day, lines), &format!("--apply --json --date 2026-03-{day:02}"));
        let report = serde_json::from_str(ran.success()).unwrap();
        assert_eq!(counts(&report), expected, "{report}");
        report
    }

    fn total(&self, account: &str) -> String {
        self.usd(account).split(' ').next().unwrap().into()
    }

    fn open_cases(&self) -> Vec<Value> {
        self.get("/v1/cases?state=open").1["cases"].as_array().unwrap().clone()
    }

    /// The one open case, which must have this cause.
    #[track_caller]
    fn case(&self, cause: &str) -> Value {
        let cases = self.open_cases();
        assert_eq!(cases.iter().map(|case| &case["detail"]["cause"]).collect::<Vec<_>>(), [cause]);
        cases[0].clone()
    }

    /// Takes an action, and gives its progress and its result.
    #[track_caller]
    fn act(&self, case: &Value, action: &str, input: Value) -> String {
        let path = format!("/v1/cases/{}", case["id"].as_str().unwrap());
        let (_, reply) =
            self.post(&path, &json!({"action": action, "note": "asked the bank", "input": input}));
        let (_, case) = self.get(&path);
        let step = case["history"].as_array().unwrap().last().unwrap_or_else(|| panic!("{reply}"));
        format!("{}: {}", step["progress"].as_str().unwrap(), step["result"].as_str().unwrap())
    }
}
