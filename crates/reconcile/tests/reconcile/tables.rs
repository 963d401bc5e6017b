//! Plain tables.

use ::tables::{Cell, OutputFormat, TableWriter};

use crate::{check, check_error, profile};

const BOTH: &[&str] = &["2026-03-02 A 1234.5", "2026-03-02 B -20"];

#[test]
fn the_usual_headers_need_no_options() {
    for header in ["reference,account,amount,date", "交易号,人员ID,金额,日期"] {
        let (entries, _) = check(
            format!("{header}\nA,ada,1234.50,2026-03-02\nB,bo,-20,2026-03-02\n"),
            "--asset CNY",
            BOTH,
            None,
        );
        assert_eq!((entries[1].account.as_str(), entries[1].asset.as_str()), ("bo", "CNY"));
    }
}

#[test]
fn a_workbook_is_no_archive() {
    let mut book = TableWriter::new(
        Vec::new(),
        OutputFormat::Xlsx,
        &["reference", "amount", "date"],
        jiff::tz::TimeZone::UTC,
    )
    .unwrap();
    book.write_row(&[
        Cell::Text("A"),
        Cell::Decimal("1234.5".parse().unwrap()),
        Cell::Text("2026-03-02"),
    ])
    .unwrap();
    check(book.finish().unwrap(), "", &BOTH[..1], None);
}

#[test]
fn an_unquoted_comma_is_an_error_that_names_the_line() {
    check_error(
        "reference,account,amount,date\nA,ada,5.00,2026-03-02\nB,bo,1,234.50,2026-03-02\n",
        "",
        "line 3",
    );
}

#[test]
fn direction_comes_from_two_columns_or_a_word() {
    let sides =
        |debit| format!("Nr;Tag;Soll;Haben\nA;02.03.2026;;1.234,50\nB;02.03.2026;{debit};\n");
    let options = "--column reference=Nr --column date=Tag --column debit=Soll --column credit=Haben --date-format dmy";
    check(sides("20,00"), options, BOTH, None);
    check(sides("-20,00"), options, BOTH, None);
    check_error(
        sides("20,00") + "C;02.03.2026;-1,00;\n",
        options,
        "line 4: debit \"-1,00\" has a sign",
    );
    let words = "交易号,日期,借贷,金额\nA,2026-03-02,贷 Cr,1234.50\nB,2026-03-02,借 Dr,20\n";
    check(words, "", BOTH, None);
    check_error(words.replace("借 Dr", "?"), "", "line 3: direction");
}

#[test]
fn a_first_line_of_date_count_and_total_is_checked_in_yuan_or_fen() {
    let columns = "--column reference=1 --column account=2 --column amount=3";
    let dated = format!("{columns} --column date=4");
    check(
        "20260302|2|1214.50\nA|ada|1234.50|20260302\nB|bo|-20.00|20260302\n",
        &dated,
        BOTH,
        Some(true),
    );
    check("20260302|2|1214.50\nA|ada|1234.50|20260302\n", &dated, &BOTH[..1], Some(false));
    check(
        "20260302|2|125450\nA|ada|123450|x\nB|bo|-2000|x\n",
        &format!("{columns} --minor-units 2"),
        BOTH,
        Some(true),
    );
    check(
        "20260302|2|121450\nA|ada|123450\nB|bo|-2000\n",
        &format!("{columns} --minor-units 2"),
        BOTH,
        Some(true),
    );
    check("20260302|0|0.00\n", &dated, &[], Some(true));
}

#[test]
fn a_first_line_that_could_be_a_row_is_never_guessed_at() {
    let (file, columns) = (
        "20260302|1|5.00\n20260302|A|5.00\n",
        "--column date=1 --column reference=2 --column amount=3",
    );
    check_error(file, columns, "--skip-lines");
    check(file, &format!("{columns} --skip-lines 1"), &["2026-03-02 A 5"], Some(true));
    check(file, &format!("{columns} --skip-lines 0"), &["2026-03-02 1 5", "2026-03-02 A 5"], None);
}

#[test]
fn a_fixed_width_file_has_its_trailer_checked() {
    let options = "--column reference=1-4 --column date=5-12 --column amount=13-20 --minor-units 2 --control count=last:7-10 --control total=last:11-18";
    let rows = "A   2026030200123450\nB   20260302-0002000\n";
    check(format!("{rows}TOTAL:000200121450\n"), options, BOTH, Some(true));
    check(rows, options, BOTH, Some(false));
}

#[test]
fn total_lines_and_running_balances_are_checked() {
    let rows = "reference,date,amount\nA,2026-03-02,1234.50\nB,2026-03-02,-20\n";
    check(format!("{rows}Total,,1214.50\n"), "", BOTH, Some(true));
    check(format!("{rows}收入合计,,1234.50\n支出合计,,20\n"), "", BOTH, Some(true));
    check(format!("{rows}Total,,1314.50\n"), "", BOTH, Some(false));
    check(format!("Opening balance,10\n{rows}Closing balance,,1224.50\n"), "", BOTH, Some(true));
    let running = |first, second| {
        format!(
            "reference,date,amount,balance\nA,2026-03-02,1234.50,{first}\nB,2026-03-02,-20,{second}\n"
        )
    };
    check(running("1234.50", "1214.50"), "", BOTH, Some(true));
    check(running("1234.50", "0"), "", BOTH, Some(true));
    check(running("1234.50", "7"), "", BOTH, None);
    check(running("1234.50", "7"), "--column balance=balance", BOTH, Some(false));
}

#[test]
fn a_missing_column_names_the_option() {
    check_error("reference,date,Betrag\nA,2026-03-02,5\n", "", "--column ROLE=HEADER");
}

#[test]
fn a_saved_profile_fills_in_what_the_options_leave_out() {
    let saved = serde_json::to_string(&profile(
        "--asset EUR --cutoff 23:00 --fee-account fees --column amount=Betrag",
    ))
    .unwrap();
    let merged = profile("--asset USD").or(serde_json::from_str(&saved).unwrap());
    assert_eq!(
        merged,
        profile("--asset USD --cutoff 23:00 --fee-account fees --column amount=Betrag")
    );
}
