//! Headers, titles, trailers and damaged rows.

use tallyhold_tables::{Item, Role, Source, Table};

use crate::{check, open, options};

#[test]
fn titles_and_totals_are_handed_over() {
    let file = "\"Acme\" Bank\n\nAccount:,42\n ID ,AMOUNT (USD),Date\na,1,2024-01-01\n,,\n\
                Subtotal,1,\nid,Amount (USD),date\nb,2,2024-01-02\nTotal fees,3,\nPrinted by Acme";
    check(
        file,
        "",
        &[
            "1 above \"Acme\" Bank",
            "3 above Account:|42",
            "5: a 1 2024-01-01",
            "7 note Subtotal|1",
            "9: b 2 2024-01-02",
            "10 note Total fees|3",
            "11 note Printed by Acme",
        ],
    );
}

#[test]
fn merchant_bills_keep_their_trailers() {
    let file = "日期,交易号,状态,金额\n`2024-01-01,`42,`OK,`0.01\n总交易单数,总金额\n`1,`0.01\n";
    check(file, "", &["2: 42 0.01 2024-01-01", "3 note 总交易单数|总金额", "4 note 1|0.01"]);
    let file = "#明细\n交易号,日期,金额（元）\n42\t,2024-01-01,5\n#----结束----\n#合计：1笔，共5元\n#导出时间：[2024年01月02日]";
    check(
        file,
        "",
        &["1 above #明细", "3: 42 5 2024-01-01", "4 note #--…", "5 note #合计…", "6 note #导出…"],
    );
}

#[test]
fn an_unquoted_comma_is_an_error_and_never_an_amount() {
    for file in [
        "id,amount\na,1,234.50\nb,2\n",
        "id,amount,memo\na,1,234.50,\nb,2,\n",
        "id,amount\na,1,234.50,\nb,2,\n",
        "id,amount,\na,1,234.50\nb,2,\n",
        "id,amount,memo\na,12,5,\nb,2,\n",
        "id,memo,amount\n#a,x, y,5\nb,,2\n",
    ] {
        check(file, "", &["line 2: has …", "3: b 2"]);
    }
    check("id,amount,memo\na,1,234.50,\n", "", &["line 2: has 4 cells where the table has 3…"]);
    check("id,amount,other\na,1,234,\nb,2.5,x,\n", "", &["2: a 1", "3: b 2.5"]);
}

#[test]
fn a_damaged_last_row_is_not_a_trailer() {
    for last in
        ["b", "b2\n", "b,2", "bank:7,", "#1001,2", "2024-01-05 10:0", "b,two,soon\n", "b,2,soon\n"]
    {
        check(format!("id,amount,date\na,1,2024-01-01\n{last}"), "", &["2: a 1…", "line 3: …"]);
    }
    let file = "id,amount,date\nOpening balance,5,\na,1,2024-13-45\n";
    check(file, "", &["2 note Opening balance|5", "line 3: date …"]);
}

#[test]
fn a_customer_called_total_is_a_row() {
    check("id,amount,date\nTotal,1,2024-01-01\n", "", &["2: Total 1 2024-01-01"]);
    let roles = [Role::text("name", &[]), Role::text("account", &[])];
    let file = Source::bytes("name,account\nTotal,7\nLi Wei,\n");
    let mut table = Table::open(&file, &roles, &options("")).unwrap();
    for name in ["Total", "Li Wei"] {
        assert!(matches!(table.next_item().unwrap(), Some(Item::Row(row)) if row.raw(0) == name));
    }
}

#[test]
fn a_stray_quote_costs_one_row() {
    let file = "id,amount,memo\na,1,\"open\nb,2, \"two\r\nlines, \"\"ok\"\"\" \nc,3,5\" nail\n";
    check(file, "", &["line 2: has a quote…", "3: b 2 two\r\nlines, \"ok\"", "5: c 3 5\" nail"]);
}

#[test]
fn columns_are_chosen_by_header_or_number() {
    let file = "Ref,Sum,Sum,Branch\na,1,2,north\n";
    check(file, "", &["refused: no column for amount: line 1 has \"Ref\", …--column ROLE=HEADER…"]);
    check(
        file,
        "--column amount=sum",
        &["refused: line 1: columns 2 and 3 …--column amount=NUMBER"],
    );
    check(file, "--column amount=3 --column id=ref --column meta.at=Branch", &["2: a 2 at=north"]);
    check(file, "--column amonut=3", &["refused: --column: \"amonut\" is not one of id, amount…"]);
    check("amount (cents)\n5\n", "", &["refused: no column for amount…"]);
    check("MONTANT RE\u{301}GLE\u{301}\n5\n", "", &["2: 5"]);
}

#[test]
fn a_file_with_no_header_is_read_by_number() {
    let columns = "--column id=1 --column amount=3 --column date=4 --minor-units 2";
    let file = "20240101|2|300\na|x|100|20240101\nb|memo|200|20240101\nEND|2\n";
    check(
        file,
        columns,
        &["1 above 20240101|2|300", "2: a 1 2024-01-01", "3: b 2 2024-01-01", "4 note END|2"],
    );
    check("20240101|1|5\na|x|5\n", "--column amount=3 --skip-lines 1", &["1 above …", "2: 5"]);
}

#[test]
fn unmapped_columns_and_progress_are_available() {
    let file = "amount,Trade State\n1, OK \n";
    let mut table = open(file, "").unwrap();
    assert_eq!(table.unmapped().collect::<Vec<_>>(), [(1, "Trade State")]);
    let state = table.column("trade_state").unwrap();
    assert_eq!(table.progress().read_bytes, 0);
    assert!(matches!(table.next_item().unwrap(), Some(Item::Row(row)) if row.cell(state) == "OK"));
    assert_eq!(table.progress().read_bytes, file.len() as u64);
}
