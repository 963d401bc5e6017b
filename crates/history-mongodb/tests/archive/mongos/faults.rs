//! Nothing is lost or repeated, and the roll-ups stay right, whatever happens to the writers.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use connect::Phase;
use fastrand::Rng;
use history::Report;
use mongodb::bson::doc;
use serde_json::{Value, json};
use tallyhold_history_mongodb::{Archive, ArchiveError};

use crate::story::Story;
use crate::twins::{CLUSTER, Ledger, Twins, commands, setting, step_down, until};

const ACCOUNTS: usize = 12;

/// The `revision`-th state of each of some records. It moves them between months, and deletes some.
fn revision(revision: usize) -> Vec<Value> {
    let record = |id: usize| {
        let key = json!({"op": "record", "account": format!("core-{}", id % ACCOUNTS), "id": id.to_string(), "revision": revision});
        let at = format!("2025-{:02}-05T00:00:00.{id:06}Z", (id + revision) % 12 + 1);
        let row = json!({"asset": "USD", "at": at, "amount": (id * revision % 90) as i64 - 40});
        crate::story::with(
            key,
            if (id + revision).is_multiple_of(7) { json!({"deleted": true}) } else { row },
        )
    };
    (0..120).map(record).collect()
}

/// Writers take their turns in any order, so only what does not show the order is compared.
fn assert_same_rows(twins: &Twins, of: &Ledger, subject: &str) {
    let query = format!("{subject}?holds=true&limit=1000&order=asc");
    let without_order = |mut answer: Value| {
        let fields = answer.as_object_mut().unwrap();
        assert!(fields.remove("as_of").is_some(), "{subject}: {fields:?}");
        fields.remove("next");
        for entry in fields.get_mut("entries").into_iter().flat_map(|it| it.as_array_mut().unwrap())
        {
            entry
                .as_object_mut()
                .unwrap()
                .retain(|field, _| subject == "@lee" || field != "sequence");
        }
        answer
    };
    // With `min`, totals come from the rows and not from the roll-ups.
    let by_month = format!("{subject}?holds=true&by=month");
    for (report, call) in [
        (Report::Entries, query),
        (Report::Totals, format!("{by_month}&min=0")),
        (Report::Totals, by_month),
    ] {
        assert_eq!(
            without_order(twins.ask_archive(report, &call)),
            without_order(of.ask(report, &call)),
            "{call}"
        );
    }
}

#[test]
#[ignore = "needs a sharded MongoDB: cargo xtask test-sinks"]
fn primaries_step_down_while_two_sinks_and_two_importers_write() {
    let _alone = CLUSTER.write();
    let (twins, mut story) = (Twins::new(), Story::new(Rng::with_seed(3)));
    twins.ledger.submit(&setting());
    let sinks = [twins.sink(), twins.sink()];
    let _running = sinks.each_ref().map(|sink| sink.start(&twins.ledger.engine));
    twins.ledger.drain(&sinks[0]);

    let is_over = AtomicBool::new(false);
    // Both send every revision, as two servers that read one topic would.
    let import = || {
        let (archive, mut revisions) = (Archive::open(&twins.url.clone().into()).unwrap(), 0);
        while !is_over.load(SeqCst) || revisions < 3 {
            match archive.submit("test", &commands(&revision(revisions + 1))) {
                Ok(receipts) => {
                    assert!(receipts.iter().all(|receipt| receipt.outcome.is_ok()));
                    revisions += 1;
                }
                Err(ArchiveError::Outage(_)) => {}
                Err(error) => panic!("{error}"),
            }
        }
        revisions
    };
    let revisions = std::thread::scope(|scope| {
        let importers = [scope.spawn(import), scope.spawn(import)];
        twins.ledger.submit(&Vec::from_iter((0..2_000).map(|_| story.operation())));
        let stepping_down = scope.spawn(step_down);
        let is_behind = sinks.iter().all(|sink| sink.status().sequence < Some(twins.ledger.last()));
        let stepped_down = stepping_down.join();
        twins.ledger.submit(&Vec::from_iter((0..100).map(|_| story.operation())));
        is_over.store(true, SeqCst);
        assert!(stepped_down.is_ok() && is_behind);
        importers.map(|importer| importer.join().unwrap()).into_iter().max().unwrap()
    });
    twins.ledger.drain(&sinks[1]);

    assert_same_rows(&twins, &twins.ledger, "@lee");
    let core = Ledger::new();
    core.submit(&setting());
    (1..=revisions).for_each(|number| drop(core.submit(&revision(number))));
    (0..ACCOUNTS).for_each(|account| assert_same_rows(&twins, &core, &format!("core-{account}")));
    let count = |collection: &str, query| {
        twins.run(doc! { "count": collection, "query": query }).get_i32("n").unwrap()
    };
    let direct = count("tallyhold_history", doc! { "account": { "$regex": "^core" } });
    assert_eq!(direct as usize, 120 * revisions, "each revision is written once");
    assert_eq!(
        count("tallyhold_postings", doc! { "leg": { "$gte": 0 } }),
        count("tallyhold_history", doc! { "lane": "booked" })
    );
}

#[test]
#[ignore = "needs a sharded MongoDB: cargo xtask test-sinks"]
fn a_history_is_filled_late_and_belongs_to_one_ledger() {
    let _shared = CLUSTER.read();
    let (twins, mut story) = (Twins::new(), Story::new(Rng::with_seed(4)));
    twins.ledger.submit(&setting());
    twins.ledger.submit(&Vec::from_iter((0..100).map(|_| story.operation())));
    let config = serde_json::from_value(json!({"url": twins.url, "history": false})).unwrap();
    let mirror_only = connect::Sink::new("books", config).unwrap();
    tallyhold_history_mongodb::keep_history(&mirror_only);
    let running = mirror_only.start(&twins.ledger.engine);
    twins.ledger.drain(&mirror_only);
    drop(running);
    assert_eq!(twins.archive.last().unwrap().0, 0);

    let sink = twins.sink();
    let running = sink.start(&twins.ledger.engine);
    until(&sink, || twins.archive.last().unwrap() == twins.ledger.last());
    assert!(twins.entries("@lee?holds=true").len() > 50);
    drop(running);

    // With the mirror's cursor gone, only the history can tell that this is another ledger.
    for collection in ["tallyhold_cursor", "tallyhold_operations"] {
        twins.run(doc! { "delete": collection, "deletes": [{ "q": {}, "limit": 0 }] });
    }
    let (stranger, sink) = (Ledger::new(), twins.sink());
    let _running = sink.start(&stranger.engine);
    until(&sink, || sink.status().phase == Phase::Stopped);
    assert!(sink.status().error.unwrap().contains("the history belongs to another ledger"));

    twins.run(doc! { "drop": "tallyhold_history_head" });
    let refusal = Archive::open(&twins.url.clone().into()).err().unwrap().to_string();
    assert!(refusal.contains("tallyhold_history has documents"), "{refusal}");
}
