//! All that a user may say about a channel's statements, on the command line or saved.

use serde::{Deserialize, Serialize};
use tables::TableOptions;

use crate::plan::Rules;

// Not a doc comment, which clap would show as the description of a command.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// Its `timezone` is the bank's. A server fills in its own where none is given.
    #[command(flatten)]
    #[serde(flatten)]
    pub table: TableOptions,
    /// The asset of entries that name none
    #[arg(long)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asset: Option<String>,
    /// Take the account from an entry's text: the word after this marker
    #[arg(long, value_name = "MARKER")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account_after: Option<String>,
    /// Book under the customer's reference where an entry has the bank's too
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub customer_reference: bool,
    /// In the fee column, a charge is below zero
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub negative_fees: bool,
    /// Where a table's first or last line has its date, count or total: a cell's number from 1,
    /// or a range of characters, as in count=2 or total=last:11-22
    #[arg(long, value_name = "FIGURE=PLACE")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub control: Vec<String>,
    #[command(flatten)]
    #[serde(flatten)]
    pub rules: Rules,
}

impl Profile {
    /// These options, with `saved` supplying whatever they leave out.
    pub fn or(self, saved: Self) -> Self {
        Self {
            table: self.table.or(saved.table),
            asset: self.asset.or(saved.asset),
            account_after: self.account_after.or(saved.account_after),
            customer_reference: self.customer_reference || saved.customer_reference,
            negative_fees: self.negative_fees || saved.negative_fees,
            control: if self.control.is_empty() { saved.control } else { self.control },
            rules: self.rules.or(saved.rules),
        }
    }

    /// Whether the user named a column for `role`, as against its header being recognised.
    pub(crate) fn names_column(&self, role: &str) -> bool {
        self.table.names(role)
    }
}
