//! Where the rows go, and what an account's queries cost.

use history::Report;
use mongodb::bson::{Bson, Document, doc};
use serde_json::json;

use crate::twins::{CLUSTER, Twins, run, setting};

/// Has each shard note what it does in this database.
struct Profiler(Vec<String>);

impl Profiler {
    fn start(twins: &Twins) -> Self {
        let router = twins.url.rsplit_once('/').unwrap().0;
        let shards = run(&format!("{router}/admin"), doc! { "listShards": 1 });
        let url = |shard: &Bson| {
            let (set, hosts) =
                shard.as_document().unwrap().get_str("host").unwrap().split_once('/').unwrap();
            format!("mongodb://{hosts}/{}?replicaSet={set}", twins.archive.name())
        };
        let profiler = Self(shards.get_array("shards").unwrap().iter().map(url).collect());
        profiler.0.iter().for_each(|url| drop(run(url, doc! { "profile": 2 })));
        profiler
    }

    /// For each shard, its reads of the rows and the roll-ups.
    fn reads(&self) -> Vec<Vec<Document>> {
        let filter = doc! { "ns": { "$regex": "\\.tallyhold_history(_months)?$" }, "docsExamined": { "$exists": true } };
        let read = |url: &String| {
            let reply =
                run(url, doc! { "find": "system.profile", "filter": &filter, "batchSize": 1000 });
            let found = reply.get_document("cursor").unwrap().get_array("firstBatch").unwrap();
            found.iter().map(|it| it.as_document().unwrap().clone()).collect()
        };
        self.0.iter().map(read).collect()
    }
}

#[test]
#[ignore = "needs a sharded MongoDB: cargo xtask test-sinks"]
fn accounts_are_spread_and_each_is_read_from_one_shard() {
    let _shared = CLUSTER.read();
    let twins = Twins::new();
    let record = |account: String, id: i64| {
        let at = model::Time(id * 6 * 3_600_000_000).to_string();
        json!({"op": "record", "account": account, "id": id.to_string(), "asset": "USD", "at": at, "amount": 1})
    };
    twins.submit_to_both(&setting());
    let others = (0..40).map(|number| record(format!("other-{number}"), 0));
    // Four rows a day, for two years.
    twins.submit_to_both(&Vec::from_iter(
        (0..2_920).map(|id| record("ada".into(), id)).chain(others),
    ));

    let explain = |filter| {
        let find = doc! { "find": "tallyhold_history", "filter": filter };
        let reply = twins.run(doc! { "explain": find, "verbosity": "executionStats" });
        let stages =
            reply.get_document("executionStats").unwrap().get_document("executionStages").unwrap();
        let returned = |shard: &Bson| shard.as_document().unwrap().get_i32("nReturned").unwrap();
        Vec::from_iter(stages.get_array("shards").unwrap().iter().map(returned))
    };
    assert_eq!(explain(doc! { "account": "ada" }), [2_920]);
    let spread = explain(doc! { "account": { "$ne": "ada" } });
    assert!(spread.len() == 2 && spread.iter().all(|&rows| rows >= 10), "{spread:?}");

    // The same for the very commands that a query sends.
    let (profiler, mut seen) = (Profiler::start(&twins), 0);
    let cursor =
        twins.ledger.ask(Report::Entries, "ada?limit=1000")["next"].as_str().unwrap().to_owned();
    for (report, call, documents_max) in [
        (Report::Entries, "ada?limit=20".to_owned(), 21 + 24),
        (Report::Entries, format!("ada?limit=20&cursor={cursor}"), 21 + 24),
        (Report::Totals, "ada?by=month".into(), 24),
        (Report::Totals, "ada?by=month&tz=Asia/Shanghai".into(), 24 + 24),
        (Report::Totals, "ada?from=1970-02-03&to=1971-11-28".into(), 24 + 16),
        (Report::Balance, "ada?at=1971-06-01".into(), 2 * 24 + 4),
    ] {
        twins.ask(report, &call);
        let mut reads = profiler.reads();
        reads.retain(|reads| !reads.is_empty());
        let [reads] = &reads[..] else { panic!("{call} asked {} shards", reads.len()) };
        for field in ["docsExamined", "keysExamined"] {
            let examined: i32 = reads[seen..].iter().map(|read| read.get_i32(field).unwrap()).sum();
            let limit = if field == "docsExamined" { documents_max } else { 3 * documents_max };
            assert!((1..=limit).contains(&examined), "{call}: {field} is {examined}");
        }
        seen = reads.len();
    }
}
