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
    pub table: TableOptions,
    /// The asset of entries that name none
    #[arg(long)]
    pub asset: Option<String>,
    /// Take the account from an entry's text: the word after this marker
    #[arg(long, value_name = "MARKER")]
    pub account_after: Option<String>,
    /// Book under the customer's reference where an entry has the bank's too
    #[arg(long)]
    pub customer_reference: bool,
    /// In the fee column, a charge is below zero
    #[arg(long)]
    pub negative_fees: bool,
    /// Where a table's first or last line has its date, count or total: a cell's number from 1,
    /// or a range of characters, as in count=2 or total=last:11-22
    #[arg(long, value_name = "FIGURE=PLACE")]
    pub control: Vec<String>,
    #[command(flatten)]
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
        self.table
            .columns
            .iter()
            .any(|column| column.split('=').next().map(str::trim) == Some(role))
    }
}
