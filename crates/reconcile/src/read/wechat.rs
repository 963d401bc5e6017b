//! WeChat Pay's merchant trade bills.
//!
//! The bill of all trades, of payments and of refunds differ in their columns, and each has an
//! older form, so columns are found by header. A refund repeats its order's number and has a
//! positive amount. The last two lines are the totals' headers and the totals.

use model::Decimal;
use tables::{Line, Role, Row, Source};

use super::columns::{self, ALIAS, AMOUNT, DATE, FEE, OWN, REFERENCE, Rows, add_references, when};
use super::control::check_any;
use super::{Entry, Format, Output, ReadError};
use crate::sum::Sum;

const STATUS: usize = OWN;
const REFUND: usize = OWN + 1;
const REFUND_REFERENCE: usize = OWN + 2;
const REFUND_ALIAS: usize = OWN + 3;
const REFUND_DATE: usize = OWN + 4;
const ATTACHMENT: usize = OWN + 5;

const ROLES: &[Role] = &[
    Role::text("reference", &["微信订单号"]).required(),
    Role::text("other_reference", &["商户订单号"]),
    Role::text("account", &[]),
    Role::time("date", &["交易时间"]).required(),
    Role::text("asset", &["货币种类"]),
    Role::text("text", &["商品名称"]),
    Role::text("bank_account", &["商户号"]),
    Role::amount("amount", &["应结订单金额", "总金额", "订单金额"]).required(),
    Role::amount("fee", &["手续费"]),
    Role::text("status", &["交易状态"]).required(),
    Role::amount("refund", &["退款金额"]),
    Role::text("refund_reference", &["微信退款单号"]),
    Role::text("other_refund_reference", &["商户退款单号"]),
    Role::time("refund_date", &["退款申请时间"]),
    Role::text("attachment", &["商户数据包"]),
];

#[derive(Default)]
struct Bill {
    customer_first: bool,
    payments: Sum,
    /// The amount column whole: a bill of refunds has each order's amount there.
    orders: Sum,
    refunds: Sum,
    fees: Sum,
    total_headers: Vec<String>,
    has_totals: bool,
}

pub(super) fn read(source: &Source, out: &mut Output) -> Result<(), ReadError> {
    let mut table = columns::open_bill(source, ROLES, out)?;
    out.summary.format = Format::Wechat;
    out.summary.partial |= !table.has(REFUND) || table.has(REFUND_DATE);
    let mut bill = Bill { customer_first: out.profile.customer_reference, ..Bill::default() };
    columns::read_rows(
        &mut table,
        &mut bill,
        Entry { asset: "CNY".into(), ..Entry::default() },
        out,
    )?;
    if !bill.has_totals {
        out.summary.fail("the file ends before its totals (总交易单数)".into());
    }
    Ok(())
}

impl Rows for Bill {
    fn row(&mut self, row: &Row, entry: &mut Entry) -> Result<(), ReadError> {
        let (references, date) = match row.raw(STATUS) {
            "SUCCESS" => {
                entry.amount = row.required_amount(AMOUNT)?;
                self.payments.add(entry.amount);
                ([REFERENCE, ALIAS], None)
            }
            "REFUND" | "REVOKED" => {
                entry.amount = -row.required_amount(REFUND)?.abs();
                self.refunds.add(-entry.amount);
                ([REFUND_REFERENCE, REFUND_ALIAS], when(row, REFUND_DATE)?)
            }
            _ => return Err(row.error(STATUS, "is not SUCCESS, REFUND or REVOKED").into()),
        };
        add_references(row, references, entry, self.customer_first)?;
        entry.when = date.or(when(row, DATE)?).ok_or_else(|| row.missing(DATE))?;
        entry.fee = row.amount(FEE)?.unwrap_or_default();
        entry.add_text(row.raw(ATTACHMENT));
        self.orders.add(row.amount(AMOUNT)?.unwrap_or_default());
        self.fees.add(entry.fee);
        Ok(())
    }

    fn note(&mut self, line: Line, out: &mut Output) -> Result<(), ReadError> {
        if line.cells.iter().any(|cell| cell == "总交易单数") {
            self.total_headers = line.cells;
            return Ok(());
        }
        let headers = std::mem::take(&mut self.total_headers);
        self.has_totals |= !headers.is_empty();
        for (column, header) in headers.iter().enumerate() {
            let found = match header.as_str() {
                "总交易单数" => vec![Decimal::new(self.orders.count.into(), 0)?],
                "应结订单总金额" | "总交易额" | "总交易金额" => {
                    vec![self.payments.value()?, self.orders.value()?]
                }
                "退款总金额" | "总退款金额" => vec![self.refunds.value()?],
                "手续费总金额" => vec![self.fees.value()?],
                _ => continue,
            };
            let stated = line.cells.get(column).map_or("", String::as_str);
            check_any(out, format_args!("line {}: {header}", line.number), stated, &found);
        }
        Ok(())
    }
}
