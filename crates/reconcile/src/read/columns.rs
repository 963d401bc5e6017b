//! What every kind of table shares: the first roles of its list, and the loop over its rows.

use tables::{Item, Line, Role, Row, Source, Table, TableOptions};

use super::entry::set;
use super::{Entry, Output, ReadError, When};

pub(super) const REFERENCE: usize = 0;
pub(super) const ALIAS: usize = 1;
pub(super) const ACCOUNT: usize = 2;
pub(super) const DATE: usize = 3;
pub(super) const ASSET: usize = 4;
pub(super) const TEXT: usize = 5;
pub(super) const BANK_ACCOUNT: usize = 6;
pub(super) const AMOUNT: usize = 7;
pub(super) const FEE: usize = 8;
/// The first role that is a format's own.
pub(super) const OWN: usize = 9;

/// Opens a bill of WeChat Pay or Alipay, whose times are Beijing's wherever the merchant is.
pub(super) fn open_bill(source: &Source, roles: &[Role], out: &Output) -> Result<Table, ReadError> {
    let options = TableOptions { timezone: Some("+08:00".into()), ..out.profile.table.clone() };
    Ok(Table::open(source, roles, &options)?)
}

pub(super) fn when(row: &Row, role: usize) -> Result<Option<When>, ReadError> {
    Ok(row
        .stamp(role)?
        .map(|stamp| When { date: stamp.date, time: stamp.has_clock.then_some(stamp.time) }))
}

/// A kind of table.
pub(super) trait Rows {
    /// Fills in the entry's references, time, amount and fee.
    fn row(&mut self, row: &Row, entry: &mut Entry) -> Result<(), ReadError>;
    fn note(&mut self, line: Line, out: &mut Output) -> Result<(), ReadError>;
}

/// Delivers every row. `entry` holds the asset and bank account of a table without such columns.
pub(super) fn read_rows(
    table: &mut Table,
    rows: &mut impl Rows,
    mut entry: Entry,
    out: &mut Output,
) -> Result<(), ReadError> {
    let (has_asset, has_bank_account) = (table.has(ASSET), table.has(BANK_ACCOUNT));
    while let Some(item) = table.next_item()? {
        let row = match item {
            Item::Row(row) => row,
            Item::Bad(error) => return Err(error.into()),
            Item::Note(line) => {
                rows.note(line, out)?;
                continue;
            }
        };
        entry.begin(row.line());
        entry.account.push_str(row.text(ACCOUNT)?.unwrap_or(""));
        entry.text.push_str(row.raw(TEXT));
        for (key, value) in row.meta() {
            entry.metadata.push((key.to_owned(), value.to_owned()));
        }
        if has_asset {
            let asset = row.raw(ASSET);
            set(
                &mut entry.asset,
                if matches!(asset, "人民币" | "人民币元" | "RMB") { "CNY" } else { asset },
            );
        }
        if has_bank_account {
            set(&mut entry.bank_account, row.text(BANK_ACCOUNT)?.unwrap_or(""));
            out.summary.is_about(&entry.bank_account);
        }
        rows.row(&row, &mut entry)?;
        out.emit(&mut entry)?;
    }
    Ok(())
}

/// Adds the references in these roles, in this order.
pub(super) fn add_references(
    row: &Row,
    roles: [usize; 2],
    entry: &mut Entry,
    customer_first: bool,
) -> Result<(), ReadError> {
    for role in if customer_first { [roles[1], roles[0]] } else { roles } {
        if let Some(reference) = row.text(role)? {
            entry.add_reference(reference);
        }
    }
    Ok(())
}
