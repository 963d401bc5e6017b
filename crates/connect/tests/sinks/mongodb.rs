//! MongoDB: the shared suite, and what is its own.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use futures_util::AsyncReadExt;
use model::{Commands, Put, Time};
use mongodb::bson::{Bson, Document, doc};
use mongodb::options::GridFsBucketOptions;
use mongodb::{Client, Database};
use serde_json::json;
use tallyhold_connect::mirror::{OPERATIONS, POSTINGS};
use tallyhold_connect::{CURSOR, Decision, File, Phase, Sink};

use crate::Place;
use crate::audit::audit;
use crate::book::{Book, payment};
use crate::place::until;

fn place() -> Place {
    Place::on_server("TALLYHOLD_TEST_MONGODB")
}

suite!(place(), #[ignore = "needs MongoDB: cargo xtask test-sinks"], mirror, server);

/// The database as a user's own program sees it.
fn as_user<T>(place: &Place, work: impl AsyncFnOnce(Database) -> T) -> T {
    place.block_on(async {
        work(Client::with_uri_str(&place.url).await.unwrap().default_database().unwrap()).await
    })
}

pub fn run(place: &Place, command: Document) -> Document {
    as_user(place, async |database| database.run_command(command).await.unwrap())
}

fn find(place: &Place, collection: &str, filter: Document) -> Vec<Document> {
    let reply = run(place, doc! { "find": collection, "filter": filter, "sort": { "_id": 1 } });
    let found = reply.get_document("cursor").unwrap().get_array("firstBatch").unwrap();
    found.iter().map(|it| it.as_document().unwrap().clone()).collect()
}

fn decimal(text: &str) -> Bson {
    Bson::Decimal128(text.parse().unwrap())
}

#[test]
#[ignore = "needs MongoDB: cargo xtask test-sinks"]
fn a_customer_lists_the_accounts_that_are_theirs_now() {
    let (place, book) = (place(), Book::new());
    let sink = place.sink("");
    let _running = sink.start(&book.engine);
    let own = |account, owners: &[&str]| {
        let id = book.sequence().to_string();
        book.apply(
            json!({"op": "update_account", "id": id, "account": account, "customer": owners}),
        );
        book.drain(&sink);
    };
    let customers = || -> Vec<_> {
        let all = find(&place, "tallyhold_customers", doc! {});
        let show =
            |it: &Document| format!("{} {}", it.get("_id").unwrap(), it.get("accounts").unwrap());
        all.iter().map(show).collect()
    };
    own("bo", &["$c", "d"]);
    own("ada", &["$c"]);
    book.apply(
        json!({"op": "update_customer", "id": "u", "customer": "$c", "metadata": {"name": "C"}}),
    );
    book.drain(&sink);
    assert_eq!(customers(), [r#""$c" ["ada", "bo"]"#, r#""d" ["bo"]"#]);
    own("bo", &["d"]);
    assert_eq!(customers(), [r#""$c" ["ada"]"#, r#""d" ["bo"]"#]);
}

#[test]
#[ignore = "needs MongoDB: cargo xtask test-sinks"]
fn history_is_typed_and_indexed_and_users_keys_stay_data() {
    let (place, book) = (place(), Book::new());
    let metadata = json!({"$set": {"$numberLong": "x"}, "a.b": "$amount", "n\u{0}": 1.5});
    let row = json!({"op": "record", "id": "$id", "account": "$old", "asset": "USD", "amount": "-3.5",
                     "at": "1969-12-31T23:59:59.999999Z", "memo": "$$ROOT", "metadata": metadata});
    book.apply(json!([row, payment(1, "ada", "2")]));
    let sink = place.sink("");
    let _running = sink.start(&book.engine);
    book.drain(&sink);

    let filter = doc! { "attributes": { "$elemMatch": { "k": "a.b", "v": "$amount" } } };
    let [found] = &find(&place, "tallyhold_records", filter)[..] else { panic!("not one record") };
    assert_eq!(
        (found.get("amount"), found.get_str("memo").ok()),
        (Some(&decimal("-3.50")), Some("$$ROOT"))
    );
    assert_eq!(found.get_datetime("at").unwrap().timestamp_millis(), -1);
    let attributes = [
        doc! { "k": "$set", "v": r#"{"$numberLong":"x"}"# },
        doc! { "k": "a.b", "v": "$amount" },
        doc! { "k": "n\u{0}", "v": decimal("1.5") },
    ];
    assert_eq!(found.get_array("attributes").unwrap(), &attributes.map(Bson::Document));
    assert_eq!(audit(&place, &book, &sink, false).differences, []);

    for collection in ["tallyhold_postings", "tallyhold_records"] {
        let filter = doc! { "account": "ada", "amount": { "$gte": decimal("1") } };
        let query = doc! { "find": collection, "filter": filter, "sort": { "at": -1 } };
        let plan = run(&place, doc! { "explain": query, "verbosity": "queryPlanner" }).to_string();
        assert!(plan.contains("account_1_at_-1_amount_1") && !plan.contains("\"SORT\""), "{plan}");
    }
}

#[test]
#[ignore = "needs MongoDB: cargo xtask test-sinks"]
fn a_repair_removes_a_document_that_a_person_added() {
    let (place, book) = (place(), Book::new());
    let sink = place.sink("");
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    let stray = doc! { "account": "eve", "asset": "USD", "total": 5, "sequence": 1 };
    run(
        &place,
        doc! { "insert": "tallyhold_balances", "documents": [stray], "writeConcern": { "w": "majority" } },
    );
    assert_eq!(audit(&place, &book, &sink, true).repaired, 1);
    assert_eq!(find(&place, "tallyhold_balances", doc! {}), []);
}

#[test]
#[ignore = "needs MongoDB: cargo xtask test-sinks"]
fn a_batch_is_cut_to_fit_the_limit_on_a_command() {
    let (place, book) = (place(), Book::new());
    for reference in 0..80 {
        let mut payment = payment(reference, "ada", "1");
        payment["metadata"] = json!({"note": "x".repeat(60_000)});
        book.apply(payment);
    }
    let sink = place.sink("");
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    assert_eq!((place.rows(&POSTINGS).len(), sink.status().parked), (160, 0));
}

#[test]
#[ignore = "needs MongoDB: cargo xtask test-sinks"]
fn a_server_outside_a_replica_set_stops_the_sink() {
    let place = Place::on_server("TALLYHOLD_TEST_MONGODB_STANDALONE");
    let (book, sink) = (Book::new(), place.sink(""));
    let _running = sink.start(&book.engine);
    until(&sink, || sink.status().phase == Phase::Stopped);
    assert!(sink.status().error.unwrap().contains("not a replica set"));
}

#[test]
#[ignore = "needs MongoDB: cargo xtask test-sinks"]
fn a_certificate_is_verified() {
    let (place, book) = (place(), Book::new());
    let roots = std::env::var("TALLYHOLD_TEST_MONGODB_CERTIFICATE").unwrap();
    let with = |more: &str| Place::at(format!("{}&tls=true&{more}", place.url)).sink("");
    let (trusting, wary) =
        (with(&format!("tlsCAFile={roots}")), with("serverSelectionTimeoutMS=500"));
    let _running = [trusting.start(&book.engine), wary.start(&book.engine)];
    book.drain(&trusting);
    until(&wary, || wary.status().error.is_some_and(|error| error.contains("UnknownIssuer")));
}

#[test]
fn a_setting_that_mongodb_cannot_serve_is_named() {
    for (url, more, expected) in [
        ("mongodb://127.0.0.1", "", "names no database"),
        ("mongodb+srv://db.example/books", "", "list the members"),
        ("mongodb://127.0.0.1/books", "[[rules]]\non = 'deposit'\nsql = 'x'", "runs no SQL"),
    ] {
        let error = Sink::new("books", Place::at(url.into()).config(more)).err().unwrap();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

/// Fails at the end, as a damaged blob does.
struct Ending(bool);

impl Read for Ending {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        if self.0 { Err(io::Error::other("damaged")) } else { Ok(0) }
    }
}

#[test]
#[ignore = "needs MongoDB: cargo xtask test-sinks"]
fn an_attachment_reaches_gridfs_whole_and_once() {
    let (place, book) = (place(), Book::new());
    let content = || -> Vec<u8> { (0..600_000_u32).map(|it| (it % 251) as u8).collect() };
    let (sink, damaged) = (place.sink("retries = 1"), Arc::new(AtomicBool::new(true)));
    let is_damaged = damaged.clone();
    sink.copy_files(Arc::new(move |put| {
        let damaged = is_damaged.clone();
        Some(File {
            id: put.key.strip_prefix("file/")?.into(),
            name: "收据.pdf".into(),
            attached_at: Time(0),
            labels: vec![("account", "ada".into())],
            content: Box::new(move || {
                Ok(Box::new(Read::chain(io::Cursor::new(content()), Ending(damaged.load(SeqCst)))))
            }),
        })
    }));
    let _running = sink.start(&book.engine);
    book.drain(&sink);
    let earlier = place.rows(&CURSOR);
    let mut commands = Commands::new();
    for key in ["note", "file/1"] {
        commands.push_put(Put { key, if_version: None, body: Some("{}") }).unwrap();
    }
    book.engine.submit(&"test".into(), commands).unwrap();

    // The first try leaves chunks behind, and nothing that a reader would take for the file.
    until(&sink, || sink.status().manual == 1);
    let files = || find(&place, "tallyhold_attachments.files", doc! { "metadata.account": "ada" });
    assert_eq!((&*sink.stuck()[0].error, files().len()), ("收据.pdf: damaged", 0));
    damaged.store(false, SeqCst);
    place.block_on(sink.decide(book.sequence(), Decision::Retry)).unwrap();
    // As after a crash between the file and the cursor.
    let written = sink.status().written;
    place.edit(&[(&CURSOR, place.rows(&CURSOR), earlier)]);
    until(&sink, || sink.status().written > written);

    let downloaded = as_user(&place, async |database| {
        let options =
            GridFsBucketOptions::builder().bucket_name("tallyhold_attachments".to_owned());
        let (bucket, mut bytes) = (database.gridfs_bucket(options.build()), Vec::new());
        let mut stream = bucket.open_download_stream("1".into()).await.unwrap();
        stream.read_to_end(&mut bytes).await.map(|_| bytes).unwrap()
    });
    assert!(downloaded == content());
    assert_eq!(
        (files().len(), find(&place, "tallyhold_attachments.chunks", doc! {}).len()),
        (1, 3)
    );
    assert_eq!(place.rows(&OPERATIONS).len(), 5);
}
