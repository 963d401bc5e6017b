//! Answering a query.

mod plan;
mod scope;
mod tally;
mod track;

use std::io::Write;
use std::ops::ControlFlow;

use history::{
    Balances, Export, Groups, HistoryError, Page, Query, Subject, check_account_count,
    write_statement,
};
use model::Sequence;
use scope::{Scope, Span};
use service::Grant;

use crate::Archive;
use crate::row::Place;
use crate::session::Session;

type Result<T> = std::result::Result<T, HistoryError>;

/// A query, with the moment and the accounts that it is about.
pub struct Reader {
    session: Session,
    query: Query,
    as_of: Sequence,
    accounts: Vec<String>,
}

impl Archive {
    /// The answer shows every write that has been acknowledged. `grant` is checked at the same
    /// moment, so an account that changes hands shows nothing new.
    pub fn read(&self, grant: &Grant, query: Query) -> Result<Reader> {
        let session = self.session()?;
        let last = session.head()?.last();
        session.hold_still()?;
        let accounts = match &query.subject {
            Subject::Account(name) => {
                let account = session.account(name)?;
                grant.check_owners(account.iter().flat_map(|account| &account.customers))?;
                account.ok_or_else(|| HistoryError::UnknownAccount(name.clone()))?;
                vec![name.clone()]
            }
            Subject::Customer(name) => {
                grant.check_customer(name)?;
                let unknown = || HistoryError::UnknownCustomer(name.clone());
                session.customer(name)?.ok_or_else(unknown)?;
                let accounts = session.accounts_of(name, history::ACCOUNTS_MAX + 1)?;
                check_account_count(name, accounts.len())?;
                accounts
            }
        };
        Ok(Reader { as_of: query.as_of(last)?, session, query, accounts })
    }
}

impl Reader {
    pub fn query(&self) -> &Query {
        &self.query
    }

    /// Whether MongoDB may have to look at every row of the period.
    pub fn is_heavy(&self) -> bool {
        !self.scope().has_roll_ups()
            || self.query.by.is_some_and(|by| by != history::GroupBy::Month)
            || self.accounts.len() > scope::MERGED_ACCOUNTS_MAX
    }

    pub fn page(&self) -> Result<Page> {
        let (query, scope, mut found) = (&self.query, self.scope(), Vec::new());
        let mut span = Span::of(query.filter.period);
        if let Some(cursor) = query.cursor {
            span.pass(Place(cursor.after), query.order);
        }
        scope.walk(span, query.order, query.limit + 1, |row| {
            found.push((row.place.0, row.into_entry()?));
            let is_full = found.len() > query.limit;
            Result::Ok(if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        let totals = query.with_totals.then(|| scope.tally(None)?.totals()).transpose()?;
        Ok(Page::of(query, self.as_of, found, totals))
    }

    pub fn groups(&self) -> Result<Groups> {
        let tally = self.scope().tally(self.query.by)?;
        let groups = if self.query.by.is_some() { tally.groups()? } else { Vec::new() };
        Ok(Groups { groups, totals: tally.totals()?, as_of: self.as_of })
    }

    pub fn balances(&self) -> Result<Balances> {
        Balances::of(&self.query, self.as_of, &self.tracks()?)
    }

    /// Writes the statement as its rows are read, and gives `out` back.
    pub fn statement<W: Write>(&self, out: W) -> Result<W> {
        write_statement(&self.query, &self.tracks()?, out)
    }

    /// Writes every entry as it is read, and gives `out` back.
    pub fn export<W: Write>(&self, out: W) -> Result<W> {
        let (query, mut export) = (&self.query, Export::new(&self.query, out)?);
        let span = Span::of(query.filter.period);
        self.scope()
            .walk(span, query.order, history::LIMIT_MAX, |row| export.push(&row.into_entry()?))?;
        export.finish()
    }

    fn scope(&self) -> Scope<'_> {
        Scope { reader: self, accounts: &self.accounts, filter: self.query.filter.clone() }
    }
}
