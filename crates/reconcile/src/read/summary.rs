//! What a file says about itself, and whether its entries agree.

use std::collections::BTreeSet;
use std::fmt::Display;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

/// A damaged file can fail on every row; the first few say enough.
const PROBLEMS_MAX: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Mt940,
    Camt052,
    Camt053,
    Camt054,
    Bai2,
    Wechat,
    AlipayTrades,
    AlipayAccount,
    #[default]
    Table,
}

/// What is known once a whole file has been read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub format: Format,
    /// Whether the entries agree with the file's balances and totals; `None` if it has neither.
    pub balanced: Option<bool>,
    /// The first checks that failed.
    pub problems: Vec<String>,
    pub bank_accounts: BTreeSet<String>,
    /// The last day that the file says it covers.
    pub day: Option<Date>,
    /// Whether the file is, by its kind, only part of a day: a notification, an interim report,
    /// some pages of several, or a bill of payments without the refunds.
    pub partial: bool,
}

impl Summary {
    pub(crate) fn pass(&mut self) {
        self.balanced.get_or_insert(true);
    }

    pub(crate) fn fail(&mut self, problem: String) {
        self.balanced = Some(false);
        if self.problems.len() < PROBLEMS_MAX {
            self.problems.push(problem);
        }
    }

    /// Compares a figure that the file states with the one that its entries give.
    pub(crate) fn check<T: PartialEq + Display>(
        &mut self,
        what: impl Display,
        stated: T,
        found: T,
    ) {
        if stated == found {
            self.pass();
        } else {
            self.fail(format!("{what} is {stated}, but the entries give {found}"));
        }
    }

    pub(crate) fn covers(&mut self, day: Date) {
        self.day = self.day.max(Some(day));
    }

    pub(crate) fn is_about(&mut self, bank_account: &str) {
        if !bank_account.is_empty() && !self.bank_accounts.contains(bank_account) {
            self.bank_accounts.insert(bank_account.to_owned());
        }
    }
}
