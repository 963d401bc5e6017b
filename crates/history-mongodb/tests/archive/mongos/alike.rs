//! Both back ends give the same answers, whichever way the rows came.

use fastrand::Rng;
use history::Report;
use model::Code;
use serde_json::{Value, json};

use crate::story::{Story, with};
use crate::twins::{CLUSTER, Twins, commands, setting};

/// Asks random questions of every sort, and gives how many found rows.
fn ask_at_random(twins: &Twins, story: &mut Story, rounds: usize) -> usize {
    let (last, mut answered) = (twins.ledger.last().0, 0);
    for _ in 0..rounds {
        let chosen = story.rng.u32(..) & story.rng.u32(..);
        let (call, order) = (story.call(chosen, last), story.pick(&["asc", "desc"]));
        let limit = story.rng.usize(10..90);
        answered +=
            usize::from(!twins.entries(&format!("{call}&order={order}&limit={limit}")).is_empty());
        // Often with only the filters that roll-ups answer: asset, period, direction, as_of, holds.
        let chosen = story.rng.u32(..) & if story.rng.bool() { 0b1100_0010_0111 } else { chosen };
        let by = story.pick(&["", "day", "month", "month", "kind", "counterparty"]);
        twins.ask(Report::Totals, &format!("{}&by={by}", story.call(chosen, last)));
        let chosen = story.rng.u32(..);
        let at = story.time();
        twins.ask(
            Report::Balance,
            &format!("{}&at={at}", story.call(chosen & 0b0100_0000_0001, last)),
        );
        twins.ask(Report::Statement, &story.call(chosen & 0b0100_0000_0111, last));
    }
    answered
}

#[test]
#[ignore = "needs a sharded MongoDB: cargo xtask test-sinks"]
fn a_ledgers_history_is_the_same_through_its_sink() {
    let _shared = CLUSTER.read();
    let (twins, mut story) = (Twins::new(), Story::new(Rng::with_seed(1)));
    let sink = twins.sink();
    let _running = sink.start(&twins.ledger.engine);
    twins.ledger.submit(&setting());
    let mut answered = 0;
    for _ in 0..4 {
        for _ in 0..4 {
            twins.ledger.submit(&Vec::from_iter((0..25).map(|_| story.operation())));
            twins.ledger.drain(&sink);
        }
        answered += ask_at_random(&twins, &mut story, 12);
    }
    assert!(answered > 24, "only {answered} queries had rows");
    for call in ["nobody?", "@nobody?", "ada?as_of=99999"] {
        assert!(twins.ask(Report::Entries, call)["error"].is_string());
    }

    // A cursor keeps to its first page, whatever is replaced meanwhile.
    let next = twins.ask(Report::Entries, "@lee?limit=5")["next"].clone();
    let call = format!("@lee?limit=1000&cursor={}", next.as_str().unwrap());
    let before = twins.ask(Report::Entries, &call);
    twins.ledger.submit(&Vec::from_iter((0..80).map(|_| story.operation())));
    twins.ledger.drain(&sink);
    assert_eq!(twins.ask(Report::Entries, &call), before);
}

#[test]
#[ignore = "needs a sharded MongoDB: cargo xtask test-sinks"]
fn what_is_written_directly_gets_a_ledgers_results_and_answers() {
    let _shared = CLUSTER.read();
    let twins = Twins::new();
    twins.submit_to_both(&setting());
    revisions_in_any_order(&twins);
    accounts_and_customers(&twins);
    awkward_text(&twins);
    extreme_amounts_and_times(&twins);
    a_customer_with_many_accounts(&twins);

    let deposit =
        json!({"op": "deposit", "id": "d", "account": "ada", "asset": "USD", "amount": 1});
    let receipts = twins.archive.submit("test", &commands(&[deposit])).unwrap();
    assert_eq!(receipts[0].outcome.as_ref().unwrap_err().code, Code::Forbidden);
}

fn record(account: &str, id: impl ToString, at: &str, amount: &str) -> Value {
    json!({"op": "record", "account": account, "id": id.to_string(), "asset": "USD", "at": at, "amount": amount})
}

fn revisions_in_any_order(twins: &Twins) {
    let (mut story, mut sent, mut outcomes) = (Story::new(Rng::with_seed(2)), Vec::new(), [0; 3]);
    for _ in 0..8 {
        let mut batch: Vec<_> =
            (0..120).map(|_| story.operation()).filter(|it| it["op"] == "record").collect();
        for record in &mut batch {
            // So few that many are older than the row that stands, or conflict with it.
            record["revision"] = story.rng.u64(..sent.len() as u64 / 40 + 2).into();
        }
        sent.extend(batch.clone());
        batch.extend(story.rng.choose_multiple(sent.iter().cloned(), 15));
        for receipt in twins.submit_to_both(&batch) {
            outcomes[if receipt.outcome.is_err() { 2 } else { usize::from(receipt.duplicate) }] +=
                1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 30), "{outcomes:?}");
    assert!(ask_at_random(twins, &mut story, 20) > 5);
}

fn accounts_and_customers(twins: &Twins) {
    let row = record("cy", "r", "2026-01-01T00:00Z", "1");
    let operations = [
        json!({"op": "define_asset", "asset": "USD", "scale": 3}),
        with(row.clone(), json!({"asset": "EUR"})),
        with(row.clone(), json!({"amount": "0.001"})),
        with(row, json!({"revision": u64::MAX})),
        json!({"op": "update_account", "id": "early", "account": "cy", "customer": "kim"}),
        json!({"op": "open_account", "account": "cy", "customer": ["kim", "max"]}),
        json!({"op": "open_account", "account": "cy", "customer": "other"}),
        json!({"op": "open_account", "account": "world"}),
        json!({"op": "update_account", "id": "u", "account": "cy", "customer": "max"}),
        json!({"op": "update_customer", "id": "u", "customer": "max", "metadata": {}}),
    ];
    // Together, and then again with each in a transaction of its own.
    twins.submit_to_both(&operations);
    operations.chunks(1).for_each(|one| drop(twins.submit_to_both(one)));
    assert_eq!([twins.entries("@kim?").len(), twins.entries("@max?").len()], [0, 1]);
}

fn awkward_text(twins: &Twins) {
    let memos = ["", "a\u{0}b", "$memo", "ΟΔΟΣ", "İstanbul 房租", ".*"];
    let metadata = [
        r#"{"n": 1.50, "$set": "$amount", "card": {"last4": "0042"}}"#,
        r#"{"n": "1.5", "a.b": true, "quote": "say \"hi\"", "": "x", "empty": ""}"#,
        r#"{"n": 100, "a": {"b": true}, "zero": -0.0}"#,
    ];
    let rows = memos.iter().zip(metadata.iter().cycle()).enumerate().map(|(id, (memo, metadata))| {
        let more = json!({"memo": memo, "kind": "$kind", "metadata": metadata.parse::<Value>().unwrap()});
        with(record("$odd", id, "2026-01-01T00:00Z", "0"), more)
    });
    twins.submit_to_both(&Vec::from_iter(rows));
    let filters = [
        "kind=$kind",
        "q=\u{0}",
        "q=$memo",
        "q=δοσ",
        "q=房",
        "q=.*",
        "meta.n=1.500",
        "meta.n=1.5",
        "meta.n=100.0",
        "meta.$set=$amount",
        "meta.card.last4=0042",
        "meta.a.b=true",
        "meta.quote=say \"hi\"",
        "meta.empty=",
        "meta.zero=0",
        "max=0",
    ];
    for filter in filters {
        assert!(!twins.entries(&format!("$odd?{filter}")).is_empty(), "{filter}");
        twins.ask(Report::Totals, &format!("$odd?{filter}&by=kind"));
    }
    for filter in ["meta.card.last4=42", "meta.n=15", "direction=in", "q=x"] {
        assert_eq!(twins.entries(&format!("$odd?{filter}")).len(), 0, "{filter}");
    }
}

fn extreme_amounts_and_times(twins: &Twins) {
    let largest = "9".repeat(32) + ".99";
    let times = [
        "0001-01-01T00:00Z",
        "1969-12-31T23:59:59.999999Z",
        "1970-01-01T00:00:00.000001Z",
        "9999-12-30T00:00Z",
    ];
    let amounts = [&largest, &largest, &largest, "0.01", &format!("-{largest}")];
    let rows = (0..20).map(|id| record("big", id, times[id % 4], amounts[id % 5]));
    let mut rows = Vec::from_iter(rows);
    rows.push(json!({"op": "define_asset", "asset": "WEI", "scale": 18}));
    rows.push(with(
        record("big", "w", times[1], "0.000000000000000001"),
        json!({"asset": "WEI", "balance": 0}),
    ));
    assert!(twins.submit_to_both(&rows).iter().all(|receipt| receipt.outcome.is_ok()));
    for filter in [
        "",
        "min=0.001",
        "direction=out",
        "to=1970-01-01T00:00:00.000001Z",
        "from=1970-01-01&tz=-05:00",
        "to=9999-12-31&tz=+14:00",
    ] {
        assert!(!twins.entries(&format!("big?{filter}&limit=7")).is_empty(), "{filter}");
        for by in ["day", "month", "kind"] {
            twins.ask(Report::Totals, &format!("big?{filter}&by={by}"));
        }
    }
    twins.ask(Report::Statement, "big?");
    twins.ask(Report::Export, "big?direction=in");
    twins.ask(Report::Balance, "big?at=1969-12-31T23:59:59.999999Z");
    // More than a Decimal128 holds.
    let total = &twins.ask(Report::Totals, "big?")["totals"]["USD"]["in"];
    assert_eq!(total, &format!("11{}.92", "9".repeat(32)));
}

fn a_customer_with_many_accounts(twins: &Twins) {
    let of_account = |number: usize| {
        let account = format!("a{number}");
        let at = format!("20{:02}-{:02}-01T03:00Z", number * 7 % 20, number % 12 + 1);
        [
            json!({"op": "open_account", "account": account, "customer": "firm"}),
            record(&account, 1, &at, "2.5"),
        ]
    };
    twins.submit_to_both(&Vec::from_iter((0..230).flat_map(of_account)));
    assert_eq!(twins.entries("@firm?limit=100").len(), 230);
    for by in ["day", "month"] {
        twins.ask(Report::Totals, &format!("@firm?by={by}&tz=America/New_York&from=2003-02-10"));
    }
}
