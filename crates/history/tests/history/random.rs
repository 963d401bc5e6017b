//! Seeded random histories, asked in every way and compared with the naive scan.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use model::Amount;
use serde_json::{Value, json};
use tallyhold_history::Report;

use crate::books::Books;
use crate::naive::{self, Row};
use crate::story::Story;

/// A story, and the books that it is told to.
struct Told {
    story: Story,
    books: Books,
}

impl Told {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self { books: Books::new([4, 16, 48][rng.usize(..3)]), story: Story::new(rng) }
    }

    fn go_on(&mut self) {
        let operations: Vec<_> =
            (0..self.story.rng.u8(1..40)).map(|_| self.story.operation()).collect();
        self.books.now = self.books.now.after(Duration::from_secs(3600));
        self.books.offer(operations);
        match self.story.rng.u8(..6) {
            0..3 => self.books.flush(),
            3 => self.books.merge(),
            4 => self.books.restart(),
            _ => {}
        }
    }

    fn call(&mut self, chosen: u32) -> String {
        self.story.call(chosen, self.books.machine.ledger().sequence().0)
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
    let (mut told, mut oracle, mut answered) = (Told::new(1), Oracle::default(), 0);
    let mut combinations: Vec<u32> = (0..1 << 12).collect();
    told.story.rng.shuffle(&mut combinations);
    (0..8).for_each(|_| told.go_on());
    for combinations in combinations.chunks(512) {
        told.go_on();
        for &chosen in combinations {
            let (order, limit) = (told.story.pick(&["asc", "desc"]), told.story.rng.usize(1..20));
            let totals = told.story.pick(&["true", "true", "true", "false"]);
            let call = format!("{}&order={order}&limit={limit}&totals={totals}", told.call(chosen));
            let (rows, page) =
                (oracle.rows(&told.books, Report::Entries, &call), told.books.page(&call));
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
        let (mut told, mut oracle) = (Told::new(seed), Oracle::default());
        (0..10).for_each(|_| told.go_on());
        let chosen = told.story.rng.u32(..) & told.story.rng.u32(..) & told.story.rng.u32(..);
        let (call, order) = (told.call(chosen), told.story.pick(&["asc", "desc"]));
        let rows = oracle.rows(&told.books, Report::Entries, &call);
        let (mut found, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(text) = cursor {
            let limit = told.story.rng.usize(1..30);
            let page =
                told.books.page(&format!("{call}&order={order}&limit={limit}&cursor={text}"));
            assert_eq!(page["totals"], naive::totals(rows.iter().copied()), "seed {seed}: {call}");
            found.extend_from_slice(page["entries"].as_array().unwrap());
            cursor = page["next"].as_str().map(Into::into);
            told.go_on();
        }
        assert_eq!(found, entries(&rows, order), "seed {seed}: {call}");
    }
}

#[test]
fn groups_and_past_balances_agree_with_a_naive_scan() {
    for seed in 20..26 {
        let (mut told, mut oracle) = (Told::new(seed), Oracle::default());
        (0..15).for_each(|_| told.go_on());
        for by in ["day", "month", "kind", "counterparty"].repeat(8) {
            let chosen = told.story.rng.u32(..) & told.story.rng.u32(..) & told.story.rng.u32(..);
            let call = format!("{}&by={by}", told.call(chosen));
            let zone = told.books.ask(Report::Totals, &call).unwrap().query().zone.clone();
            let (rows, mut groups) =
                (oracle.rows(&told.books, Report::Totals, &call), BTreeMap::<_, Vec<&Row>>::new());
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
            let answer = told.books.groups(&call);
            assert_eq!(answer["groups"], Value::from_iter(groups), "seed {seed}: {call}");
            assert_eq!(answer["totals"], naive::totals(rows), "seed {seed}: {call}");

            let (at, subject) = (told.story.time(), told.story.pick(&["ada", "@lee", "world"]));
            let call = format!("{subject}?asset=USD&source=ledger");
            let rows = oracle.rows(&told.books, Report::Entries, &call);
            let total = rows.iter().filter(|row| row.at <= at).map(|row| row.amount.amount.0).sum();
            let balances = told.books.balances(&format!("{call}&at={at}"));
            assert_eq!(
                balances["USD"]["total"],
                json!(Amount(total).at_scale(2)),
                "seed {seed}: {call} at {at}"
            );
        }
    }
}
