//! Any other table, read by the roles of its columns.

use jiff::civil::Date;
use tables::{
    Item, Line, Role, Row, Signing, SigningRoles, Source, Table, TableError, TableOptions,
};

use super::columns::{self, ALIAS, AMOUNT, DATE, FEE, OWN, REFERENCE, Rows, add_references, when};
use super::control::{Control, RunningBalance, TotalLines};
use super::entry::set;
use super::{Entry, Format, Output, ReadError, When};
use crate::Profile;

const CREDIT: usize = OWN;
const DEBIT: usize = OWN + 1;
const DIRECTION: usize = OWN + 2;
const BALANCE: usize = OWN + 3;

pub(crate) const ROLES: &[Role] = &[
    Role::text("reference", &["交易号", "交易流水号", "流水号", "transaction id", "ref"]),
    Role::text("other_reference", &[]),
    Role::text("account", &["人员ID"]),
    Role::time(
        "date",
        &["日期", "交易日期", "记账日期", "交易时间", "booking date", "transaction date"],
    ),
    Role::text("asset", &["currency", "币种", "记账币种"]),
    Role::text("text", &["description", "memo", "摘要", "备注"]),
    Role::text("bank_account", &[]),
    Role::amount("amount", &["金额", "交易金额"]),
    Role::amount("fee", &[]),
    Signing::CREDIT,
    Signing::DEBIT,
    Signing::DIRECTION,
    Role::amount("balance", &["running balance", "solde", "saldo", "余额", "账户余额"]),
];

struct Plain<'a> {
    profile: &'a Profile,
    signing: Signing,
    has_fee: bool,
    /// For a table with no column of dates.
    date: Option<Date>,
    balance: Option<RunningBalance>,
    totals: TotalLines,
    last_note: Option<Line>,
    /// The last date as it was written and read. Most rows have that of the row before.
    last_date: (String, Option<When>),
}

pub(super) fn read(source: &Source, out: &mut Output) -> Result<(), ReadError> {
    let profile = out.profile;
    out.summary.format = Format::Table;
    let (mut table, control) = open(source, profile)?;
    let roles = SigningRoles { amount: AMOUNT, credit: CREDIT, debit: DEBIT, direction: DIRECTION };
    let signing = Signing::of(&table, roles, &profile.table)
        .ok_or_else(|| no_column(&table, "amount, or for credit and debit"))?;
    let date = control.date(profile, None).filter(|_| !table.has(DATE));
    if !table.has(DATE) && date.is_none() {
        return Err(no_column(&table, "date"));
    }
    let mut totals = TotalLines::default();
    totals.sides = table.column_of(CREDIT).zip(table.column_of(DEBIT)).map(Into::into);
    for line in table.preamble() {
        totals.note_above(line);
    }
    let mut plain = Plain {
        profile,
        signing,
        has_fee: profile.names_column("fee"),
        date,
        balance: table.has(BALANCE).then(RunningBalance::default),
        totals,
        last_note: None,
        last_date: (String::new(), date.map(When::from)),
    };
    columns::read_rows(&mut table, &mut plain, Entry::default(), out)?;
    if let Some(balance) = plain.balance {
        balance.check(profile.names_column("balance"), &mut out.summary);
    }
    control.check(&plain.totals.all, plain.last_note.as_ref(), out)
}

/// Where there is no header, a control line may have passed for the first row.
fn open(source: &Source, profile: &Profile) -> Result<(Table, Control), ReadError> {
    let mut table = Table::open(source, ROLES, &profile.table)?;
    if table.headers().is_empty()
        && table.preamble().is_empty()
        && profile.table.skip_lines.is_none()
    {
        let options = TableOptions { skip_lines: Some(1), ..profile.table.clone() };
        if let Ok(rest) = Table::open(source, ROLES, &options)
            && let control = Control::new(profile, rest.preamble())?
            && control.is_on_first_line()
        {
            if profile.control.is_empty()
                && table.has(DATE)
                && matches!(table.next_item()?, Some(Item::Row(_)))
            {
                return Err(ReadError::at(
                    1,
                    "may be a row, or a date, a count and a total; give --skip-lines 0 for a row, or 1",
                ));
            }
            return Ok((rest, control));
        }
    }
    let control = Control::new(profile, table.preamble())?;
    Ok((table, control))
}

fn no_column(table: &Table, role: &str) -> ReadError {
    let headers = table.headers().join(", ");
    let headers = headers[..headers.floor_char_boundary(600)].escape_debug();
    TableError::Columns(format!(
        "no column for {role} among the headers ({headers}); name it with --column ROLE=HEADER"
    ))
    .into()
}

impl Rows for Plain<'_> {
    fn row(&mut self, row: &Row, entry: &mut Entry) -> Result<(), ReadError> {
        add_references(row, [REFERENCE, ALIAS], entry, self.profile.customer_reference)?;
        if row.raw(DATE) != self.last_date.0 {
            self.last_date.1 = when(row, DATE)?.or(self.date.map(When::from));
            set(&mut self.last_date.0, row.raw(DATE));
        }
        entry.when = self.last_date.1.ok_or_else(|| row.missing(DATE))?;
        entry.amount = self.signing.amount(row)?;
        if self.has_fee {
            let fee = row.amount(FEE)?.unwrap_or_default();
            entry.fee = if self.profile.negative_fees { -fee } else { fee };
            if entry.fee.is_negative() && !entry.amount.is_negative() {
                return Err(row
                    .error(FEE, "would be a fee given back on money in; see --negative-fees")
                    .into());
            }
        }
        if let Some(running) = &mut self.balance {
            match row.amount(BALANCE) {
                Ok(balance) => {
                    running.row(row.line(), entry.amount.checked_add(-entry.fee)?, balance)?
                }
                Err(error) if self.profile.names_column("balance") => return Err(error.into()),
                // Some exports mask their balances.
                Err(_) => self.balance = None,
            }
        }
        self.totals.all.add(entry.amount);
        self.totals.recent.add(entry.amount);
        Ok(())
    }

    fn note(&mut self, line: Line, out: &mut Output) -> Result<(), ReadError> {
        self.totals.note(&line, out)?;
        self.last_note = Some(line);
        Ok(())
    }
}
