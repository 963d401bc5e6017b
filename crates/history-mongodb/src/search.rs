//! Finding accounts and customers by a part of their names.
//!
//! A whole name, or its beginning, is found in the index however many there are. For any other part
//! the names have to be looked through, which is done only so far.

use mongodb::bson::doc;
use service::Grant;
use service::search::{MATCHES_MAX, Matches, contains};

use crate::Archive;
use crate::directory::{Named, beginning};
use crate::error::Result;
use crate::layout::{ACCOUNTS, CUSTOMERS};
use crate::session::Session;

const NAMES_LOOKED_THROUGH: i64 = 50_000;

impl Archive {
    /// What `text` may mean, among the things that `grant` may read.
    pub fn search(&self, grant: &Grant, text: &str) -> Result<Matches> {
        let session = self.session()?;
        if let Some(customer) = grant.customer() {
            let mut accounts = session.accounts_of(customer, usize::MAX)?;
            accounts.retain(|account| contains(account, text));
            let customers = Vec::from_iter(contains(customer, text).then(|| customer.into()));
            return Ok(Matches { accounts, customers, ..Matches::default() });
        }
        let (accounts, more_accounts) = session.names(ACCOUNTS, text)?;
        let (customers, more_customers) = session.names(CUSTOMERS, text)?;
        Ok(Matches {
            accounts,
            customers,
            truncated: more_accounts || more_customers,
            ..Matches::default()
        })
    }
}

impl Session {
    /// The names that contain `text`, an exact match first, and whether there may be more.
    fn names(&self, collection: &'static str, text: &str) -> Result<(Vec<String>, bool)> {
        let begun = self.find_first::<Named>(
            collection,
            doc! { "_id": beginning(text) },
            "_id",
            MATCHES_MAX + 1,
        )?;
        let mut found: Vec<_> = begun.into_iter().map(|it| it.name).collect();
        let mut has_more = found.len() > MATCHES_MAX;
        if !has_more {
            let some = vec![
                doc! { "$sort": { "_id": 1 } },
                doc! { "$limit": NAMES_LOOKED_THROUGH },
                doc! { "$project": { "_id": 1 } },
            ];
            let names = self.aggregate::<Named>(collection, some, None)?;
            has_more = names.len() as i64 == NAMES_LOOKED_THROUGH;
            let names = names.into_iter().map(|it| it.name);
            found.extend(names.filter(|name| !name.starts_with(text) && contains(name, text)));
        }
        has_more |= found.len() > MATCHES_MAX;
        found.truncate(MATCHES_MAX);
        Ok((found, has_more))
    }
}
