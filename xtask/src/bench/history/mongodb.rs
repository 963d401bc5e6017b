//! The usual design: one document a row, with an index on account, date and amount.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bson::{Bson, DateTime, Document, RawArrayBuf, RawDocumentBuf, doc, rawdoc};

use super::measure::{Client, Database};
use super::set::{
    Answer, FILTER_CENTS, FILTER_KIND, PAGE_ROWS, Question, Set, YEARS_MS, account_number,
};
use crate::servers::{MongoClient, MongoDb};

const DATABASE: &str = "bank";
const COLLECTION: &str = "history";

pub fn start(scratch: &Path) -> Result<MongoDb> {
    let server = MongoDb::start(scratch, false)?;
    let index = doc! {"name": "account", "key": {"account_no": 1, "tx_date": -1, "tx_amount": 1}};
    call(&mut server.connect()?, doc! {"createIndexes": COLLECTION, "indexes": [index]})?;
    Ok(server)
}

fn call(client: &mut MongoClient, mut command: Document) -> Result<Document> {
    command.insert("$db", DATABASE);
    client.call(&RawDocumentBuf::try_from(&command)?)
}

/// MongoDB gives a number in whichever type holds it.
pub fn number(document: &Document, key: &str) -> Result<i64> {
    let whole = |value: &Bson| value.as_i64().or(value.as_i32().map(Into::into));
    let number =
        document.get(key).and_then(|value| whole(value).or(value.as_f64().map(|it| it as i64)));
    number.with_context(|| format!("{document} has no number {key}"))
}

pub fn documents(reply: &Document) -> Result<impl Iterator<Item = &Document>> {
    Ok(reply.get_document("cursor")?.get_array("firstBatch")?.iter().filter_map(Bson::as_document))
}

impl Database for MongoDb {
    type Client = MongoClient;

    fn connect(&self) -> Result<MongoClient> {
        MongoClient::connect(self.address)
    }

    fn restart(&mut self) -> Result<()> {
        self.restart(nix::sys::signal::Signal::SIGTERM)
    }

    /// The collection and its indexes, without the journal.
    fn disk_bytes(&mut self) -> Result<u64> {
        Database::restart(self)?;
        Ok(number(&call(&mut self.connect()?, doc! {"dbStats": 1})?, "totalSize")?.try_into()?)
    }

    fn data(&self) -> impl AsRef<Path> {
        self.data()
    }
}

impl Client for MongoClient {
    fn insert(&mut self, set: Set, numbers: Range<u64>) -> Result<()> {
        let [mut id, mut account, mut shop] = [itoa::Buffer::new(); 3];
        let documents = RawArrayBuf::from_iter(numbers.map(|number| set.row(number)).map(|row| {
            rawdoc! {
                "_id": id.format(row.number),
                "account_no": account.format(account_number(row.account)),
                "tx_date": DateTime::from_millis(row.at_ms),
                "tx_amount": row.cents,
                "kind": row.kind,
                "counterparty": String::from("shop-") + shop.format(row.counterparty),
                "memo": row.memo,
            }
        }));
        let insert = rawdoc! {
            "insert": COLLECTION, "documents": documents, "ordered": false,
            "writeConcern": {"j": true}, "$db": DATABASE,
        };
        self.call(&insert).map(drop)
    }

    fn ask(&mut self, question: Question) -> Result<(Answer, Duration)> {
        let [from, to] = [YEARS_MS.start, YEARS_MS.end].map(DateTime::from_millis);
        let mut filter = doc! {
            "account_no": account_number(question.account).to_string(),
            "tx_date": {"$gte": from, "$lt": to},
        };
        if question.filtered {
            let (min, max) = FILTER_CENTS.into_inner();
            let sizes = [(min, max), (-max, -min)]
                .map(|(min, max)| doc! {"tx_amount": {"$gte": min, "$lte": max}});
            filter.extend(doc! {"kind": FILTER_KIND, "$or": sizes.to_vec()});
        }
        let find = doc! {
            "find": COLLECTION, "filter": filter.clone(), "sort": {"tx_date": -1},
            "limit": PAGE_ROWS as i64, "singleBatch": true,
        };
        let group = doc! {
            "_id": null,
            "in": {"$sum": {"$max": ["$tx_amount", 0]}},
            "out": {"$sum": {"$min": ["$tx_amount", 0]}},
            "count": {"$sum": 1},
        };
        let aggregate = doc! {
            "aggregate": COLLECTION, "pipeline": [{"$match": filter}, {"$group": group}], "cursor": {},
        };
        let began = Instant::now();
        let (page, totals) = (call(self, find)?, call(self, aggregate)?);
        let time = began.elapsed();

        let totals = documents(&totals)?.next().context("no row matched")?;
        let page =
            documents(&page)?.map(|row| Ok(row.get_str("_id")?.parse()?)).collect::<Result<_>>()?;
        let (cents_in, cents_out) = (number(totals, "in")?, -number(totals, "out")?);
        Ok((Answer { page, cents_in, cents_out, count: number(totals, "count")? }, time))
    }
}
