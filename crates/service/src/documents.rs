//! Naming and reading the ledger's documents from a thread that may block.

use engine::{Engine, Unavailable};
use jiff::Timestamp;
use ledger::Document;
use model::Time;

pub const DIGEST_DIGITS: usize = 24;
/// How many documents one turn on the writer's thread copies.
const SCAN_PAGE: usize = 1000;

pub fn get(engine: &Engine, key: String) -> Result<Option<Document>, Unavailable> {
    engine.read(move |ledger| ledger.document(&key).cloned()).wait()
}

/// Up to `limit` documents whose keys begin with `prefix` and sort after `after`.
pub fn page(
    engine: &Engine,
    prefix: &str,
    after: &str,
    limit: usize,
) -> Result<Vec<(String, Document)>, Unavailable> {
    let (prefix, after) = (prefix.to_owned(), after.to_owned());
    let page = engine.read(move |ledger| {
        let documents = ledger.documents(&prefix, &after).take(limit);
        documents.map(|(key, document)| (key.to_owned(), document.clone())).collect()
    });
    page.wait()
}

/// Every document whose key begins with `prefix`, a page at a time, so that writes go on between.
pub fn scan<'a>(
    engine: &'a Engine,
    prefix: &'a str,
) -> impl Iterator<Item = Result<(String, Document), Unavailable>> + 'a {
    let mut after = Some(String::new());
    let pages = std::iter::from_fn(move || match page(engine, prefix, &after.take()?, SCAN_PAGE) {
        Ok(page) => {
            after = page.last().map(|(key, _)| key.clone());
            Some(page.into_iter().map(Ok).collect())
        }
        Err(error) => Some(vec![Err(error)]),
    });
    pages.flatten()
}

/// 24 hexadecimal digits that stand for `parts`, for a key that is short whatever users have named.
pub fn digest(parts: &[&str]) -> String {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
    }
    hasher.finalize().to_hex()[..DIGEST_DIGITS].into()
}

/// The time to write in a document, which is as fine as the ledger's own.
pub fn now() -> Timestamp {
    Time::from(Timestamp::now()).to_timestamp()
}
