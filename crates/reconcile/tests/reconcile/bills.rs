//! WeChat Pay's and Alipay's merchant bills.

use crate::archives::zip;
use crate::{check, check_error};

const COMMON: &str = "交易时间,公众账号ID,商户号,特约商户号,设备号,微信订单号,商户订单号,用户标识,交易类型,交易状态,付款银行,货币种类";
const PAYMENTS: &str = "应结订单金额,代金券金额,商品名称,商户数据包,手续费,费率,订单金额,费率备注";
const OLD: &str = "总金额,企业红包金额,微信退款单号,商户退款单号,退款金额,企业红包退款金额,退款类型,退款状态,商品名称,商户数据包,手续费,费率";
pub const ALL: &str = "应结订单金额,代金券金额,微信退款单号,商户退款单号,退款金额,充值券退款金额,退款类型,退款状态,商品名称,商户数据包,手续费,费率,订单金额,申请退款金额,费率备注";

/// A bill of rows that each have a reference and an amount, which is negative for a refund.
pub fn wechat(columns: &str, rows: &[(&str, &str)], totals: &str) -> String {
    let headers = format!("{COMMON},{columns}");
    let row = |&(reference, signed): &(&str, &str)| {
        let refund = signed.strip_prefix('-');
        let cell = |header| match (header, refund) {
            ("交易时间" | "退款申请时间", _) => "2026-03-02 23:59:59",
            ("交易状态", None) => "SUCCESS",
            ("交易状态", Some(_)) => "REFUND",
            ("微信订单号", None) | ("微信退款单号", Some(_)) => reference,
            ("微信订单号", Some(_)) => "W1",
            ("应结订单金额" | "总金额", None) => signed,
            ("退款金额", Some(size)) => size,
            ("货币种类", _) => "CNY",
            ("商户数据包", _) => "ada",
            ("商品名称", _) => "茶",
            _ => "0",
        };
        headers.split(',').map(|header| format!("`{}", cell(header))).collect::<Vec<_>>().join(",")
            + "\r\n"
    };
    format!(
        "{headers}\r\n{}总交易单数,应结订单总金额,退款总金额\r\n{totals}\r\n",
        rows.iter().map(row).collect::<String>()
    )
}

#[test]
fn wechat_bills_of_every_width_are_read_by_header() {
    let (payment, refund) = (("W1", "10.50"), ("R1", "-4.00"));
    let both = ["2026-03-02 W1 10.5", "2026-03-02 R1 -4"];
    let refunds = format!("退款申请时间,退款成功时间,{ALL}");
    for (columns, width, rows, totals, expected, partial) in [
        (PAYMENTS, 20, &[payment][..], "`1,`10.50,`0.00", &both[..1], true),
        (OLD, 24, &[payment, refund], "`2,`10.50,`4.00", &both, false),
        (ALL, 27, &[payment, refund], "`2,`10.50,`4.00", &both, false),
        (&refunds, 29, &[refund], "`1,`0.00,`4.00", &both[1..], true),
    ] {
        let file = wechat(columns, rows, totals);
        assert_eq!(file.lines().next().unwrap().split(',').count(), width);
        let (entries, summary) = check(file, "--column account=商户数据包", expected, Some(true));
        assert_eq!((entries[0].account.as_str(), summary.partial), ("ada", partial));
        assert_eq!(entries[0].when.time.unwrap().to_string(), "2026-03-02T15:59:59Z");
    }
}

#[test]
fn wechat_totals_are_checked_and_a_shifted_row_is_an_error() {
    let file = wechat(ALL, &[("W1", "10.50")], "`1,`10.51,`0.00");
    check(&file, "", &["2026-03-02 W1 10.5"], Some(false));
    check_error(file.replace('茶', "茶,点"), "", "line 2");
}

pub fn alipay(rows: &str, totals: &str) -> String {
    format!(
        "#支付宝业务明细查询\n#账号：[20880001]\n#起始日期：[2026年03月02日 00:00:00]   终止日期：[2026年03月03日 00:00:00]\n#-----业务明细列表-----\n\
         支付宝交易号,商户订单号,业务类型,商品名称,完成时间,订单金额（元）,商家实收（元）,退款批次号/请求号,服务费（元）,备注\n\
         {rows}#-----业务明细列表结束-----\n{totals}#导出时间：[2026年03月03日 05:00:00]\n"
    )
}

#[test]
fn alipay_refund_has_a_reference_of_its_own_and_the_summary_is_passed_over() {
    let rows = "T1\t,O1\t,交易\t,茶,2026-03-02 09:00:00,100.00,100.00,\t,-0.60,\nT1\t,O1\t,退款\t,茶,2026-03-02 10:00:00,-20.00,-20.00,B7\t,0.12,\n";
    let totals = "#交易合计：1笔，商家实收共100.00元，商家优惠共0.00元\n#退款合计：1笔，商家实收退款共-20.00元，商家优惠退款共0.00元\n";
    let gbk = |text: &str| encoding_rs::GBK.encode(text).0.into_owned();
    let archive = zip(&[
        ("业务明细(汇总).csv", &gbk("#支付宝业务汇总查询\n")),
        ("业务明细.csv", &gbk(&alipay(rows, totals))),
    ]);
    let expected = ["2026-03-02 T1 100", "2026-03-02 T1:B7 -20"];
    let (entries, _) = check(archive, "", &expected, Some(true));
    assert_eq!(
        entries.iter().map(|entry| entry.fee.to_string()).collect::<Vec<_>>(),
        ["0.6", "-0.12"]
    );
    assert_eq!(entries[0].bank_account, "20880001");
    check(alipay(rows, &totals.replace("共100", "共101")), "", &expected, Some(false));
}

#[test]
fn alipay_empty_bill_still_names_its_day() {
    let (_, summary) = check(alipay("", "#交易合计：0笔，商家实收共0.00元\n"), "", &[], Some(true));
    assert_eq!(summary.day.unwrap().to_string(), "2026-03-02");
}

#[test]
fn alipay_account_bill_books_a_payment_under_its_trade_and_knows_a_fee() {
    let file = "#支付宝账务明细查询\n账务流水号,业务流水号,商户订单号,发生时间,收入金额（+元）,支出金额（-元）,账户余额（元）,业务类型\n\
                L1\t,T1\t,O1\t,2026-03-02 09:00:00,100.00,0.00,100.00,在线支付\nL2\t,T1\t,O1\t,2026-03-02 09:00:00,0.00,-0.60,99.40,收费\n\
                #支出合计：1笔，共-0.60元\n#收入合计：1笔，共100.00元\n";
    let (entries, _) = check(file, "", &["2026-03-02 T1 100", "2026-03-02 L2 -0.6"], Some(true));
    assert_eq!([entries[0].is_charge, entries[1].is_charge], [false, true]);
}
