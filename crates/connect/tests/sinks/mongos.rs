//! The mirror on a sharded MongoDB. Sharding a collection takes a while, so only the tests that
//! sharding bears on are run again.

use mongodb::bson::doc;

use crate::Place;
use crate::book::Book;
use crate::mongodb::run;

fn place() -> Place {
    Place::on_server("TALLYHOLD_TEST_MONGOS")
}

suite!(@each place(), #[ignore = "needs a sharded MongoDB: cargo xtask test-sinks"], audit:
    every_difference_in_a_mirror_is_listed_and_repaired
);

#[test]
#[ignore = "needs a sharded MongoDB: cargo xtask test-sinks"]
fn the_postings_of_an_account_are_on_one_shard() {
    let (place, book) = (place(), Book::new());
    let sink = place.sink("");
    let _running = sink.start(&book.engine);
    book.pay(0..9);
    book.drain(&sink);
    let shards = |filter| {
        let find = doc! { "find": "tallyhold_postings", "filter": filter, "sort": { "at": -1 } };
        let plan = run(&place, doc! { "explain": find, "verbosity": "queryPlanner" });
        let plan = plan.get_document("queryPlanner").unwrap().get_document("winningPlan").unwrap();
        plan.get_array("shards").unwrap().len()
    };
    assert_eq!((shards(doc! { "account": "ada" }), shards(doc! {})), (1, 2));
}
