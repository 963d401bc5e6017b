//! Which way the money went, in a table that may say so by a sign, a word or a column.

use model::Decimal;

use crate::{Role, Row, RowError, Table, TableOptions};

#[rustfmt::skip]
const MONEY_IN: &[&str] = &[
    "c", "cr", "crdt", "credit", "in", "deposit", "h", "haben", "bij", "+", "贷", "贷方", "收", "收入", "入账",
];
#[rustfmt::skip]
const MONEY_OUT: &[&str] = &[
    "d", "dr", "dbit", "debit", "out", "withdrawal", "withdraw", "s", "soll", "af", "-", "借", "借方", "支",
    "支出", "出账",
];

/// The positions of the four roles that can give an amount its sign.
#[derive(Clone, Copy)]
pub struct SigningRoles {
    pub amount: usize,
    pub credit: usize,
    pub debit: usize,
    pub direction: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Signed,
    Direction,
    TwoColumns,
}

/// Reads each row's amount, above zero for money in.
pub struct Signing {
    roles: SigningRoles,
    form: Form,
    /// Whether the money out so far, where a column already says that it is out, was negative.
    debits_negative: Option<bool>,
}

impl Signing {
    #[rustfmt::skip]
    pub const CREDIT: Role = Role::amount(
        "credit", &["credit amount", "收入", "收入金额", "存入金额", "贷方金额", "贷方发生额"],
    );
    #[rustfmt::skip]
    pub const DEBIT: Role = Role::amount(
        "debit", &["debit amount", "支出", "支出金额", "取出金额", "借方金额", "借方发生额"],
    );
    #[rustfmt::skip]
    pub const DIRECTION: Role = Role::text(
        "direction",
        &["debit/credit", "credit/debit", "d/c", "dr/cr", "cr/dr", "借贷", "借贷标志", "收/支", "方向"],
    );

    /// `None` if the table has neither a column of amounts nor ones of credits and debits.
    pub fn of(table: &Table, roles: SigningRoles, options: &TableOptions) -> Option<Self> {
        let has_sides = table.has(roles.credit) && table.has(roles.debit);
        let form = if options.names("credit")
            || options.names("debit")
            || (has_sides && !options.names("amount") && !table.has(roles.direction))
        {
            Form::TwoColumns
        } else if !table.has(roles.amount) {
            return None;
        } else if table.has(roles.direction) {
            Form::Direction
        } else {
            Form::Signed
        };
        Some(Self { roles, form, debits_negative: None })
    }

    /// Whether the sign in the amount's cell is all that there is to go by.
    pub fn is_by_sign(&self) -> bool {
        self.form == Form::Signed
    }

    #[inline]
    pub fn amount(&mut self, row: &Row<'_>) -> Result<Decimal, RowError> {
        let SigningRoles { amount, credit, debit, direction } = self.roles;
        let (role, value, is_out) = match self.form {
            Form::Signed => return row.required_amount(amount),
            Form::Direction => (amount, row.required_amount(amount)?, is_out(row, direction)?),
            Form::TwoColumns => match (row.amount(credit)?, row.amount(debit)?) {
                (None, None) => {
                    return Err(RowError::new(row.line(), "credit and debit are both empty"));
                }
                (value, None | Some(Decimal::ZERO)) => (credit, value.unwrap_or_default(), false),
                (None | Some(Decimal::ZERO), Some(value)) => (debit, value, true),
                _ => return Err(RowError::new(row.line(), "credit and debit are both filled")),
            },
        };
        // Some banks write all money out as negative; others mean a correction by a minus sign.
        let is_usual = value.is_zero()
            || value.is_negative()
                == (is_out && *self.debits_negative.get_or_insert(value.is_negative()));
        if !is_usual {
            let reason = "has a sign that leaves its direction in doubt; write a correction on the other side";
            return Err(row.error(role, reason));
        }
        Ok(if is_out { -value.abs() } else { value })
    }
}

fn is_out(row: &Row<'_>, role: usize) -> Result<bool, RowError> {
    let word = row.raw(role).split_whitespace().next().unwrap_or("");
    let is_among = |words: &[&str]| words.iter().any(|known| known.eq_ignore_ascii_case(word));
    if !is_among(MONEY_IN) && !is_among(MONEY_OUT) {
        let reason = "is not a word for money in or out, such as C, D, credit, debit, 贷 or 借";
        return Err(row.error(role, reason));
    }
    Ok(is_among(MONEY_OUT))
}

impl TableOptions {
    /// Whether the user has said which column plays `role`.
    pub fn names(&self, role: &str) -> bool {
        self.columns.iter().any(|column| column.split('=').next().map(str::trim) == Some(role))
    }
}
