//! Finding whatever a person may mean by a piece of text.
//!
//! Ids and references are looked up exactly, in their indexes. Names and open cases have no index
//! for parts of them, so they are looked through, a short turn on the writer's thread at a time and
//! only so far.

use engine::{Engine, QueryError, Unavailable};
use ledger::{Ledger, Listed};
use model::Sequence;

use crate::cases::{Case, CaseError, Filter, PAGE_MAX};
use crate::{Grant, Service};

/// The most accounts, customers or cases that one search gives of each.
pub const MATCHES_MAX: usize = 20;
/// A turn looks at 65,536 names, so parts of names are found among the first two million.
const TURNS_MAX: usize = 32;
const CASE_PAGES_MAX: usize = 10;

#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    #[error(transparent)]
    Query(#[from] QueryError),
    #[error(transparent)]
    Case(#[from] CaseError),
}

impl From<Unavailable> for SearchError {
    fn from(cause: Unavailable) -> Self {
        Self::Query(cause.into())
    }
}

/// Of each sort, an exact match comes first.
#[derive(Default)]
pub struct Matches {
    pub accounts: Vec<String>,
    pub customers: Vec<String>,
    /// Ids. A bank's reference is found as `channel:reference`.
    pub operations: Vec<String>,
    pub holds: Vec<String>,
    pub cases: Vec<Case>,
    /// Whether there may be names or cases that match and are not listed.
    pub truncated: bool,
}

impl Service {
    /// What `text` may mean, among the things that `grant` may read. It blocks.
    pub fn search(&self, grant: &Grant, text: &str) -> Result<Matches, SearchError> {
        let (engine, mut found) = (self.engine(), Matches::default());
        let hold = engine.hold(text)?;
        if let Some(customer) = grant.customer() {
            let own = customer.to_owned();
            let own = engine.read(move |ledger| ledger.customer(&own)).wait()?;
            let accounts = own.map(|it| it.accounts).unwrap_or_default();
            let named = accounts.iter().filter(|it| contains(it, text));
            found.accounts = named.map(ToString::to_string).collect();
            found.customers.extend(contains(customer, text).then(|| customer.into()));
            found
                .holds
                .extend(hold.filter(|it| accounts.contains(&it.account)).map(|it| it.id.into()));
            return Ok(found);
        }
        found.holds.extend(hold.map(|it| it.id.into()));
        let references = channels(engine)?.into_iter().map(|channel| format!("{channel}:{text}"));
        for id in [text.to_owned()].into_iter().chain(references) {
            found.operations.extend(engine.operation(&id)?.map(|_| id));
        }
        let (accounts, more_accounts) = names(engine, Listed::Accounts, text)?;
        let (customers, more_customers) = names(engine, Listed::Customers, text)?;
        // A line that could not be booked is nowhere but in its case.
        let (mut cases, more_cases) = self.open_cases_with("reference", text)?;
        if let Ok(case) = text.parse().and_then(|id| self.cases().get(id)) {
            cases.insert(0, case);
        }
        let truncated = more_accounts || more_customers || more_cases;
        Ok(Matches { accounts, customers, cases, truncated, ..found })
    }

    /// The open cases whose detail has a `field` of this `value`, at any depth, and whether there
    /// may be more.
    pub fn open_cases_with(
        &self,
        field: &str,
        value: &str,
    ) -> Result<(Vec<Case>, bool), CaseError> {
        // Details are written without spaces, and a quote inside a string is escaped.
        let pair = format!("\"{field}\":{}", serde_json::Value::from(value));
        let (mut found, mut next) = (Vec::new(), Some(Sequence(0)));
        for _ in 0..CASE_PAGES_MAX {
            let Some(after) = next.filter(|_| found.len() <= MATCHES_MAX) else { break };
            let page = self.cases().list(Filter::OPEN, after, PAGE_MAX)?;
            found.extend(page.cases.into_iter().filter(|case| case.detail.get().contains(&pair)));
            next = page.next;
        }
        let has_more = next.is_some() || found.len() > MATCHES_MAX;
        found.truncate(MATCHES_MAX);
        Ok((found, has_more))
    }
}

/// The names of all channels, in the order in which they were first met.
pub(crate) fn channels(engine: &Engine) -> Result<Vec<String>, Unavailable> {
    let (mut all, mut next) = (Vec::new(), Some(0));
    while let Some(start) = next {
        let page = move |it: &Ledger| it.names(Listed::Channels, start, usize::MAX, |_| true);
        let (names, after) = engine.read(page).wait()?;
        all.extend(names.into_iter().map(String::from));
        next = after;
    }
    Ok(all)
}

/// The names that contain `text`, and whether there may be more.
fn names(engine: &Engine, of: Listed, text: &str) -> Result<(Vec<String>, bool), Unavailable> {
    let name = text.to_owned();
    let exact = engine.read(move |ledger| match of {
        Listed::Customers => ledger.customer(&name).map(|_| name),
        Listed::Accounts | Listed::Channels => ledger.books(&name).map(|_| name),
    });
    let (mut found, mut next) = (Vec::from_iter(exact.wait()?), Some(0));
    for _ in 0..TURNS_MAX {
        let Some(start) = next.filter(|_| found.len() < MATCHES_MAX) else { break };
        let (text, room) = (text.to_owned(), MATCHES_MAX - found.len());
        let page = move |ledger: &Ledger| {
            ledger.names(of, start, room, |name| name != text && contains(name, &text))
        };
        let (names, after) = engine.read(page).wait()?;
        found.extend(names.into_iter().map(String::from));
        next = after;
    }
    Ok((found, next.is_some()))
}

/// Without regard to the case of ASCII letters.
pub fn contains(name: &str, part: &str) -> bool {
    let mut windows = name.as_bytes().windows(part.len().max(1));
    windows.any(|window| window.eq_ignore_ascii_case(part.as_bytes()))
}
