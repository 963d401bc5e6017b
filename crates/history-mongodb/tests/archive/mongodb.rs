//! A history on a plain replica set, whose roll-ups are written without a shard key.

use history::Report;
use serde_json::json;

use crate::twins::{Twins, commands_of, setting};

const VARIABLE: &str = "TALLYHOLD_TEST_MONGODB";

#[test]
#[ignore = "needs MongoDB: cargo xtask test-sinks"]
fn a_history_keeps_up_over_several_pages_of_the_feed() {
    let twins = Twins::on(VARIABLE);
    twins.ledger.submit(&setting());
    for page in 0..3 {
        let deposit = |number: usize| {
            json!({"op": "deposit", "id": format!("{page}-{number}"), "account": (["ada", "bo"][number % 2]),
                   "asset": "USD", "amount": number + 1, "at": format!("2026-0{}-15T00:00Z", number % 3 + 1)})
        };
        twins.ledger.submit(&Vec::from_iter((0..12).map(deposit)));
        // Refusals fill a page and cost the database nothing.
        let refused =
            |number| json!({"op": "reverse", "id": format!("r{page}-{number}"), "of": "none"});
        twins.ledger.submit(&Vec::from_iter((0..15_000).map(refused)));
    }
    let sink = twins.sink();
    let _running = sink.start(&twins.ledger.engine);
    twins.ledger.drain(&sink);
    assert_eq!(twins.entries("@lee?").len(), 36);
    assert_eq!(twins.ask(Report::Totals, "@lee?by=month")["totals"]["USD"]["in"], "234.00");
}

#[test]
#[ignore = "needs MongoDB: cargo xtask test-sinks"]
fn metadata_is_kept_as_it_was_written() {
    let (twins, odd) = (Twins::on(VARIABLE), r#"{"\ud800":"\udc00","huge":1e999,"nul":"\u0000"}"#);
    twins.ledger.submit(&setting());
    let operations = [
        r#""op":"deposit","id":"d","account":"ada","asset":"USD","amount":1"#,
        r#""op":"update_account","id":"a","account":"ada""#,
        r#""op":"update_customer","id":"c","customer":"lee""#,
    ];
    for fields in operations {
        let commands = commands_of(&format!(r#"{{{fields},"metadata":{odd}}}"#));
        twins.ledger.engine.submit(&"test".into(), commands).unwrap();
    }
    let sink = twins.sink();
    let _running = sink.start(&twins.ledger.engine);
    twins.ledger.drain(&sink);
    let export = twins.ask(Report::Export, "ada?");
    assert!(export.as_str().unwrap().contains(&odd.replace('"', "\"\"")), "{export}");
}
