//! Seeded random histories, asked in every way and compared with the naive scan.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use model::{Amount, Time};
use serde_json::{Value, json};
use tallyhold_history::Report;

use crate::books::{Books, with};
use crate::naive::{self, Row};

const ACCOUNTS: [&str; 3] = ["ada", "bo", "world"];
const HOUR_MICROS: i64 = 3_600_000_000;

struct Story {
    books: Books,
    rng: Rng,
    operations: u32,
}

impl Story {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self { books: Books::new([4, 16, 48][rng.usize(..3)]), rng, operations: 0 }
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    /// There are few times, so many rows share one. They span a change of the clocks in New York.
    fn time(&mut self) -> Time {
        "2026-02-20T00:00Z"
            .parse()
            .map(|Time(start)| Time(start + self.rng.i64(..).rem_euclid(120) * 5 * HOUR_MICROS))
            .unwrap()
    }

    fn details(&mut self, mut operation: Value) -> Value {
        let fields = [
            ("at", json!(self.time().to_string())),
            ("kind", json!(self.pick(&["fee", "pay"]))),
            ("memo", json!(self.pick(&["Rent for March", "Café", "RENT"]))),
            (
                "metadata",
                json!({"branch": self.pick(&["north", "south"]), "till": self.rng.u8(..2)}),
            ),
        ];
        for (field, value) in fields {
            if self.rng.u8(..5) > 0 || (field == "at" && operation["op"] == "record") {
                operation[field] = value;
            }
        }
        operation
    }

    fn operation(&mut self) -> Value {
        self.operations += 1;
        let id = format!("o{}", self.operations);
        let earlier = format!("o{}", self.operations.saturating_sub(self.rng.u32(1..12)));
        let (account, to) = (self.pick(&ACCOUNTS[..2]), self.pick(&ACCOUNTS[..2]));
        let (asset, amount) = (self.pick(&["USD", "USD", "JPY"]), self.rng.i32(1..20));
        let money = json!({"asset": asset, "amount": amount});
        let transfer = with(json!({"op": "transfer", "from": account, "to": to}), money.clone());
        let key = json!({"op": "record", "account": account, "id": format!("r{}", self.rng.u32(..40)), "revision": self.operations});
        let operation = match self.rng.u8(..16) {
            0..3 => with(json!({"op": "deposit", "account": account}), money),
            3..5 => transfer,
            5..7 => with(json!({"op": "freeze", "account": account, "ttl_seconds": 9000}), money),
            7 => {
                json!({"op": "settle", "hold": earlier, "to": to, "amount": 1, "final": self.rng.bool()})
            }
            8 => json!({"op": "reverse", "of": earlier}),
            9 => json!({"op": "atomic", "steps": [self.details(transfer.clone()), transfer]}),
            10 => return with(key, json!({"deleted": true})),
            _ => {
                let mut row = with(key, json!({"asset": asset, "amount": self.rng.i32(-20..20)}));
                if self.rng.u8(..4) > 0 {
                    row["counterparty"] = self.pick(&["bo", "world", "grocer"]).into();
                }
                if self.rng.bool() {
                    row["balance"] = self.rng.i32(-99..99).into();
                }
                return self.details(row);
            }
        };
        self.details(with(operation, json!({"id": id})))
    }

    fn go_on(&mut self) {
        let operations: Vec<_> = (0..self.rng.u8(1..40)).map(|_| self.operation()).collect();
        self.books.now = self.books.now.after(Duration::from_secs(3600));
        self.books.offer(operations);
        match self.rng.u8(..6) {
            0..3 => self.books.flush(),
            3 => self.books.merge(),
            4 => self.books.restart(),
            _ => {}
        }
    }

    /// One value for each filter.
    fn filters(&mut self) -> [String; 12] {
        let (one, other) = (self.time(), self.time());
        let mut moment =
            |time: Time| time.to_string()[..if self.rng.bool() { 10 } else { 20 }].to_owned();
        let (from, to) =
            (moment(one.min(other)), moment(Time(one.max(other).0 + 30 * HOUR_MICROS)));
        let last = self.books.machine.ledger().sequence().0;
        [
            format!("asset={}", self.pick(&["USD", "USD", "JPY"])),
            format!("from={from}"),
            format!("to={to}"),
            format!("min={}", self.pick(&["0", "2", "2.995", "3.001"])),
            format!("max={}", self.pick(&["18", "15.5", "16.999", "12.001"])),
            format!("direction={}", self.pick(&["in", "out"])),
            format!("kind={}", self.pick(&["fee", "pay"])),
            format!("counterparty={}", self.pick(&["bo", "world", "grocer"])),
            format!("meta.{}", self.pick(&["branch=north", "till=1"])),
            format!("q={}", self.pick(&["rent", "CAFÉ", "r"])),
            format!("as_of={}", last - last / 4 * self.rng.u64(..4)),
            "holds=true".to_owned(),
        ]
    }

    fn call(&mut self, chosen: u32) -> String {
        let filters = self.filters().into_iter().enumerate();
        let filters: Vec<_> =
            filters.filter(|(bit, _)| chosen >> bit & 1 == 1).map(|(_, filter)| filter).collect();
        let subject = self.pick(&["ada", "@lee", "@lee", "world"]);
        let zone = self.pick(&["UTC", "America/New_York", "+08:00"]);
        let source = self.pick(&["", "", "", "", "ledger", "imported"]);
        format!("{subject}?tz={zone}&source={source}&{}", filters.join("&"))
    }
}

/// The naive rows at each sequence that has been asked for.
#[derive(Default)]
struct Oracle(BTreeMap<u64, Vec<Row>>);

impl Oracle {
    fn rows(&mut self, books: &Books, report: Report, call: &str) -> Vec<&Row> {
        let filter = books.ask(report, call).unwrap().query().filter.clone();
        let view = books.machine.store().view([]);
        let as_of = filter.as_of.unwrap_or(view.sequence()).0;
        let accounts = match call.split_once('?').unwrap().0 {
            "@lee" => vec!["ada", "bo"],
            account => vec![account],
        };
        let rows = self.0.entry(as_of).or_insert_with(|| naive::rows(&view, as_of)).iter();
        rows.filter(|row| {
            accounts.iter().any(|account| row.entry["account"] == *account) && row.passes(&filter)
        })
        .collect()
    }
}

fn entries(rows: &[&Row], order: &str) -> Vec<Value> {
    let entries = rows.iter().map(|row| row.entry.clone());
    if order == "asc" { entries.collect() } else { entries.rev().collect() }
}

#[test]
fn every_combination_of_filters_agrees_with_a_naive_scan() {
    let (mut story, mut oracle, mut answered) = (Story::new(1), Oracle::default(), 0);
    let mut combinations: Vec<u32> = (0..1 << 12).collect();
    story.rng.shuffle(&mut combinations);
    (0..8).for_each(|_| story.go_on());
    for combinations in combinations.chunks(512) {
        story.go_on();
        for &chosen in combinations {
            let (order, limit) = (story.pick(&["asc", "desc"]), story.rng.usize(1..20));
            let totals = story.pick(&["true", "true", "true", "false"]);
            let call =
                format!("{}&order={order}&limit={limit}&totals={totals}", story.call(chosen));
            let (rows, page) =
                (oracle.rows(&story.books, Report::Entries, &call), story.books.page(&call));
            assert_eq!(
                page["entries"],
                json!(entries(&rows, order)[..limit.min(rows.len())]),
                "{call}"
            );
            assert_eq!(page["next"].is_string(), rows.len() > limit, "{call}");
            if totals == "true" {
                assert_eq!(page["totals"], naive::totals(rows.iter().copied()), "{call}");
            }
            answered += usize::from(!rows.is_empty());
        }
    }
    assert!(answered > 2000, "only {answered} queries had rows");
}

#[test]
fn pages_keep_to_the_first_one_while_writes_go_on() {
    for seed in 0..12 {
        let (mut story, mut oracle) = (Story::new(seed), Oracle::default());
        (0..10).for_each(|_| story.go_on());
        let chosen = story.rng.u32(..) & story.rng.u32(..) & story.rng.u32(..);
        let (call, order) = (story.call(chosen), story.pick(&["asc", "desc"]));
        let rows = oracle.rows(&story.books, Report::Entries, &call);
        let (mut found, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(text) = cursor {
            let limit = story.rng.usize(1..30);
            let page =
                story.books.page(&format!("{call}&order={order}&limit={limit}&cursor={text}"));
            assert_eq!(page["totals"], naive::totals(rows.iter().copied()), "seed {seed}: {call}");
            found.extend_from_slice(page["entries"].as_array().unwrap());
            cursor = page["next"].as_str().map(Into::into);
            story.go_on();
        }
        assert_eq!(found, entries(&rows, order), "seed {seed}: {call}");
    }
}

#[test]
fn groups_and_past_balances_agree_with_a_naive_scan() {
    for seed in 20..26 {
        let (mut story, mut oracle) = (Story::new(seed), Oracle::default());
        (0..15).for_each(|_| story.go_on());
        for by in ["day", "month", "kind", "counterparty"].repeat(8) {
            let chosen = story.rng.u32(..) & story.rng.u32(..) & story.rng.u32(..);
            let call = format!("{}&by={by}", story.call(chosen));
            let zone = story.books.ask(Report::Totals, &call).unwrap().query().zone.clone();
            let (rows, mut groups) =
                (oracle.rows(&story.books, Report::Totals, &call), BTreeMap::<_, Vec<&Row>>::new());
            for &row in &rows {
                let day = zone.to_datetime(row.at.to_timestamp()).date().to_string();
                let key = match by {
                    "day" => Some(day),
                    "month" => Some(day[..7].into()),
                    field => row.entry[field].as_str().map(Into::into),
                };
                groups.entry(key).or_default().push(row);
            }
            let groups = groups
                .into_iter()
                .map(|(key, rows)| json!({"key": key, "totals": naive::totals(rows)}));
            let answer = story.books.groups(&call);
            assert_eq!(answer["groups"], Value::from_iter(groups), "seed {seed}: {call}");
            assert_eq!(answer["totals"], naive::totals(rows), "seed {seed}: {call}");

            let (at, subject) = (story.time(), story.pick(&["ada", "@lee", "world"]));
            let call = format!("{subject}?asset=USD&source=ledger");
            let rows = oracle.rows(&story.books, Report::Entries, &call);
            let total = rows.iter().filter(|row| row.at <= at).map(|row| row.amount.amount.0).sum();
            let balances = story.books.balances(&format!("{call}&at={at}"));
            assert_eq!(
                balances["USD"]["total"],
                json!(Amount(total).at_scale(2)),
                "seed {seed}: {call} at {at}"
            );
        }
    }
}
