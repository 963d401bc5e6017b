//! Any other table, read by the roles of its columns.

use jiff::civil::Date;
use model::Decimal;
use tables::{Item, Line, Role, Row, Source, Table, TableError, TableOptions};

use super::columns::{self, ALIAS, AMOUNT, DATE, FEE, OWN, REFERENCE, Rows, add_references, when};
use super::control::{Control, RunningBalance, TotalLines};
use super::entry::set;
use super::{Entry, Format, Output, ReadError, When};
use crate::Profile;

const CREDIT: usize = OWN;
const DEBIT: usize = OWN + 1;
const DIRECTION: usize = OWN + 2;
const BALANCE: usize = OWN + 3;

const ROLES: &[Role] = &[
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
    Role::amount(
        "credit",
        &["credit amount", "收入", "收入金额", "存入金额", "贷方金额", "贷方发生额"],
    ),
    Role::amount(
        "debit",
        &["debit amount", "支出", "支出金额", "取出金额", "借方金额", "借方发生额"],
    ),
    Role::text(
        "direction",
        &[
            "debit/credit",
            "credit/debit",
            "d/c",
            "dr/cr",
            "cr/dr",
            "借贷",
            "借贷标志",
            "收/支",
            "方向",
        ],
    ),
    Role::amount("balance", &["running balance", "solde", "saldo", "余额", "账户余额"]),
];

const MONEY_IN: &[&str] = &[
    "c", "cr", "crdt", "credit", "in", "deposit", "h", "haben", "bij", "+", "贷", "贷方", "收",
    "收入", "入账",
];
const MONEY_OUT: &[&str] = &[
    "d",
    "dr",
    "dbit",
    "debit",
    "out",
    "withdrawal",
    "withdraw",
    "s",
    "soll",
    "af",
    "-",
    "借",
    "借方",
    "支",
    "支出",
    "出账",
];

/// How a table shows which way the money went.
#[derive(Clone, Copy, PartialEq)]
enum Signing {
    Signed,
    Direction,
    TwoColumns,
}

struct Plain<'a> {
    profile: &'a Profile,
    signing: Signing,
    has_fee: bool,
    /// For a table with no column of dates.
    date: Option<Date>,
    /// Whether the money out so far, where a column already says that it is out, was negative.
    debits_negative: Option<bool>,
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
    let names_sides = profile.names_column("credit") || profile.names_column("debit");
    let has_sides = table.has(CREDIT) && table.has(DEBIT);
    let signing =
        if names_sides || (has_sides && !profile.names_column("amount") && !table.has(DIRECTION)) {
            Signing::TwoColumns
        } else if !table.has(AMOUNT) {
            return Err(no_column(&table, "amount, or for credit and debit"));
        } else if table.has(DIRECTION) {
            Signing::Direction
        } else {
            Signing::Signed
        };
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
        debits_negative: None,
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

impl Plain<'_> {
    fn amount(&mut self, row: &Row) -> Result<Decimal, ReadError> {
        let (role, value, is_out) = match self.signing {
            Signing::Signed => return Ok(row.required_amount(AMOUNT)?),
            Signing::Direction => (AMOUNT, row.required_amount(AMOUNT)?, is_out(row)?),
            Signing::TwoColumns => match (row.amount(CREDIT)?, row.amount(DEBIT)?) {
                (None, None) => {
                    return Err(ReadError::at(row.line(), "credit and debit are both empty"));
                }
                (credit, None | Some(Decimal::ZERO)) => (CREDIT, credit.unwrap_or_default(), false),
                (None | Some(Decimal::ZERO), Some(debit)) => (DEBIT, debit, true),
                _ => return Err(ReadError::at(row.line(), "credit and debit are both filled")),
            },
        };
        // Some banks write all money out as negative; others mean a correction by a minus sign.
        let is_usual = value.is_zero()
            || value.is_negative()
                == (is_out && *self.debits_negative.get_or_insert(value.is_negative()));
        if !is_usual {
            return Err(row.error(role, "has a sign that leaves its direction in doubt; write a correction on the other side").into());
        }
        Ok(if is_out { -value.abs() } else { value })
    }
}

fn is_out(row: &Row) -> Result<bool, ReadError> {
    let word = row.raw(DIRECTION).split_whitespace().next().unwrap_or("");
    let is_among = |words: &[&str]| words.iter().any(|known| known.eq_ignore_ascii_case(word));
    match (is_among(MONEY_IN), is_among(MONEY_OUT)) {
        (false, false) => Err(row
            .error(
                DIRECTION,
                "is not a word for money in or out, such as C, D, credit, debit, 贷 or 借",
            )
            .into()),
        (_, is_out) => Ok(is_out),
    }
}

impl Rows for Plain<'_> {
    fn row(&mut self, row: &Row, entry: &mut Entry) -> Result<(), ReadError> {
        add_references(row, [REFERENCE, ALIAS], entry, self.profile.customer_reference)?;
        if row.raw(DATE) != self.last_date.0 {
            self.last_date.1 = when(row, DATE)?.or(self.date.map(When::from));
            set(&mut self.last_date.0, row.raw(DATE));
        }
        entry.when = self.last_date.1.ok_or_else(|| row.missing(DATE))?;
        entry.amount = self.amount(row)?;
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
