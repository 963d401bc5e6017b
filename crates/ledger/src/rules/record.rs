//! Rows of another system's history. They move no money.

use model::{Action, Details, Lane, Posting, Problem, Record, Stream};

use super::Transaction;
use crate::Book;

impl<B: Book> Transaction<'_, B> {
    pub(super) fn record(
        &mut self,
        account: &str,
        row: Option<Record<'_>>,
        details: &Details<'_>,
    ) -> Result<(), Problem> {
        let replaced = self.replaced.clone();
        if let Some(replaced) = &replaced
            && let Some(old) = replaced.event().operation()
            && let Action::Record { row: Some(row), .. } = old.action
        {
            self.post_row(account, &row, &old.details, Lane::Retracted, replaced.sequence().0)?;
        }
        row.map_or(Ok(()), |row| self.post_row(account, &row, details, Lane::Recorded, 0))
    }

    #[inline]
    fn post_row(
        &mut self,
        account: &str,
        row: &Record<'_>,
        details: &Details<'_>,
        lane: Lane,
        leg: u64,
    ) -> Result<(), Problem> {
        let asset = self.ledger.known_asset(row.asset)?;
        let amount = self.minor_units("amount", row.amount, asset)?;
        if let Some(balance) = row.balance {
            self.minor_units("balance", balance, asset)?;
        }
        let accounts = &mut self.ledger.accounts;
        let account = accounts.intern(account);
        if row.balance.is_some() && !accounts.get(account).supplies_balances {
            accounts.get_mut(account).supplies_balances = true;
        }
        let stream = Stream::new(accounts.intern_balance(account, asset), lane);
        let posting = Posting {
            at: details.at.expect("a valid record has its time"),
            sequence: self.sequence,
            leg,
            kind: accounts.intern_optional(details.kind),
            counterparty: accounts.intern_optional(row.counterparty),
            amount,
        };
        self.ledger.scratch.postings.push((stream, posting));
        Ok(())
    }
}
