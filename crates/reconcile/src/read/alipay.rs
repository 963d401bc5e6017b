//! Alipay's merchant bills: of trades (业务明细) and of the account (账务明细).
//!
//! Lines that start with `#` name the account above the table, and give counts and totals below:
//! `#交易合计：6笔，商家实收共0.06元`. A refund repeats its trade's number.

use model::Decimal;
use tables::{Line, Role, Row, Source};

use super::columns::{self, ALIAS, AMOUNT, DATE, FEE, OWN, REFERENCE, Rows, add_references, when};
use super::control::check_any;
use super::{Entry, Format, Output, ReadError};
use crate::sum::Sum;

const KIND: usize = OWN;
const REMARK: usize = OWN + 1;
const REFUND_BATCH: usize = OWN + 2;
const DEBIT: usize = OWN + 2;
const TRADE: usize = OWN + 3;

const TRADE_ROLES: &[Role] = &[
    Role::text("reference", &["支付宝交易号"]).required(),
    Role::text("other_reference", &["商户订单号", "商家订单号"]),
    Role::text("account", &[]),
    Role::time("date", &["完成时间"]).required(),
    Role::text("asset", &[]),
    Role::text("text", &["商品名称"]),
    Role::text("bank_account", &[]),
    Role::amount("amount", &["商家实收", "订单金额"]).required(),
    Role::amount("fee", &["服务费"]),
    Role::text("kind", &["业务类型"]).required(),
    Role::text("remark", &["备注"]),
    Role::text("refund_reference", &["退款批次号/请求号", "退款批次号"]),
];

const ACCOUNT_ROLES: &[Role] = &[
    Role::text("reference", &["账务流水号"]).required(),
    Role::text("other_reference", &["商户订单号", "商家订单号"]),
    Role::text("account", &[]),
    Role::time("date", &["发生时间"]).required(),
    Role::text("asset", &[]),
    Role::text("text", &["商品名称"]),
    Role::text("bank_account", &[]),
    Role::amount("credit", &["收入金额（+元）", "收入金额"]).required(),
    Role::amount("fee", &[]),
    Role::text("kind", &["业务类型"]),
    Role::text("remark", &["备注"]),
    Role::amount("debit", &["支出金额（-元）", "支出金额"]).required(),
    Role::text("trade_reference", &["业务流水号"]),
];

#[derive(Default)]
struct Bill {
    is_of_trades: bool,
    customer_first: bool,
    money_in: Sum,
    money_out: Sum,
    has_end: bool,
}

pub(super) fn read_trades(source: &Source, out: &mut Output) -> Result<(), ReadError> {
    out.summary.format = Format::AlipayTrades;
    read(source, TRADE_ROLES, out)
}

pub(super) fn read_account(source: &Source, out: &mut Output) -> Result<(), ReadError> {
    out.summary.format = Format::AlipayAccount;
    read(source, ACCOUNT_ROLES, out)
}

fn read(source: &Source, roles: &[Role], out: &mut Output) -> Result<(), ReadError> {
    let mut table = columns::open_bill(source, roles, out)?;
    let above: String =
        table.preamble().iter().flat_map(|line| &line.cells).map(String::as_str).collect();
    let bracketed = |label| Some(above.split_once(label)?.1.split_once('[')?.1.split_once(']')?.0);
    let bank_account = bracketed("#账号").unwrap_or("").to_owned();
    out.summary.is_about(&bank_account);
    let is_of_trades = out.summary.format == Format::AlipayTrades;
    let mut bill =
        Bill { is_of_trades, customer_first: out.profile.customer_reference, ..Bill::default() };
    columns::read_rows(
        &mut table,
        &mut bill,
        Entry { asset: "CNY".into(), bank_account, ..Entry::default() },
        out,
    )?;
    if bill.money_in.count + bill.money_out.count == 0
        && let Some(day) =
            bracketed("起始日期").and_then(|start| tables::date_in(start, &out.profile.table))
    {
        out.summary.covers(day);
    }
    if !bill.has_end {
        out.summary.fail("the file ends before its closing lines (#…合计)".into());
    }
    Ok(())
}

impl Bill {
    fn trade(&mut self, row: &Row, entry: &mut Entry) -> Result<(), ReadError> {
        let amount = row.required_amount(AMOUNT)?;
        entry.fee = -row.amount(FEE)?.unwrap_or_default();
        match row.raw(KIND) {
            "交易" => {
                entry.amount = amount;
                self.money_in.add(amount);
                add_references(row, [REFERENCE, ALIAS], entry, self.customer_first)
            }
            "退款" => {
                entry.amount = -amount.abs();
                self.money_out.add(amount.abs());
                // A batch number is the merchant's, and unique only within its trade.
                let batch = row.text(REFUND_BATCH)?.unwrap_or("");
                let order = if self.customer_first { row.text(ALIAS)? } else { None };
                entry.add_reference(&format!(
                    "{}:{batch}",
                    order.unwrap_or(row.required_text(REFERENCE)?)
                ));
                entry.add_reference(batch);
                Ok(())
            }
            _ => Err(row.error(KIND, "is not 交易 or 退款").into()),
        }
    }

    fn movement(&mut self, row: &Row, entry: &mut Entry) -> Result<(), ReadError> {
        let (credit, debit) =
            (row.amount(AMOUNT)?.unwrap_or_default(), row.amount(DEBIT)?.unwrap_or_default().abs());
        entry.amount = credit.checked_add(-debit)?;
        entry.is_charge =
            ["收费", "退费", "服务费"].iter().any(|kind| row.raw(KIND).contains(kind));
        if debit.is_zero() {
            self.money_in.add(credit)
        } else {
            self.money_out.add(debit)
        }
        // A payment's notification carries the trade's number, which its fee and refunds share.
        if debit.is_zero() && !entry.is_charge {
            add_references(row, [TRADE, ALIAS], entry, self.customer_first)?;
        }
        entry.add_reference(row.required_text(REFERENCE)?);
        if !debit.is_zero() && !entry.is_charge {
            add_references(row, [TRADE, ALIAS], entry, false)?;
        }
        Ok(())
    }
}

impl Rows for Bill {
    fn row(&mut self, row: &Row, entry: &mut Entry) -> Result<(), ReadError> {
        entry.when = when(row, DATE)?.ok_or_else(|| row.missing(DATE))?;
        entry.add_text(row.raw(REMARK));
        if self.is_of_trades { self.trade(row, entry) } else { self.movement(row, entry) }
    }

    fn note(&mut self, line: Line, out: &mut Output) -> Result<(), ReadError> {
        let text = line.cells.join(",");
        self.has_end |= text.contains("列表结束") || text.contains("导出时间");
        let Some((label, figures)) = text.split_once("合计") else { return Ok(()) };
        let sum = match label {
            "#交易" | "#收入" => self.money_in,
            "#退款" | "#支出" => self.money_out,
            _ => return Ok(()),
        };
        self.has_end = true;
        let before = |unit| {
            let (start, _) = figures.split_once(unit)?;
            Some(
                start
                    .rsplit(|c: char| !c.is_ascii_digit() && !".,".contains(c))
                    .next()?
                    .trim_start_matches(','),
            )
        };
        let number = line.number;
        let count = Decimal::new(sum.count.into(), 0)?;
        check_any(
            out,
            format_args!("line {number}: the count of {label}合计"),
            before('笔').unwrap_or(""),
            &[count],
        );
        if let Some(total) = before('元') {
            check_any(out, format_args!("line {number}: {label}合计"), total, &[sum.value()?]);
        }
        Ok(())
    }
}
