//! Amounts, dates and ids, as people and spreadsheets spell them.

use crate::{check, options};

fn column(header: &str, cells: &[&str]) -> String {
    let rows =
        cells.iter().map(|cell| format!("{cell};{}\n", if header == "amount" { "" } else { "1" }));
    format!(
        "{header};{}\n{}",
        if header == "amount" { "other" } else { "amount" },
        rows.collect::<String>()
    )
}

#[test]
fn amounts_in_many_spellings_are_exact() {
    for cell in [
        "-1234.5",
        "-1,234.50",
        "-1.234,50",
        "-1 234,50",
        "-1'234.50",
        "(1,234.50)",
        "1234.50-",
        "-$1,234.50",
        "$-1234.5",
        "($1,234.50)",
        "−1\u{202f}234,5 €",
        "EUR -1234,5",
        "1,234.50 DR",
        "－１２３４．５元",
        "`-1234.50",
        "-1.2345E+3",
        "-1 234,50 Kč",
    ] {
        check(column("amount", &[cell]), "", &["2: -1234.5"]);
    }
    check(
        column("amount", &["12,34,567.5", ".5", "-", "+7", "5 IDR"]),
        "",
        &["2: 1234567.5", "3: 0.5", "4: ", "5: 7", "6: 5"],
    );
}

#[test]
fn what_is_not_quite_an_amount_is_refused() {
    for cell in [
        "1.2.3", "12,34.5", "5k", "5万", "5 MIO", "5%", "--5", "(-5)", "1 2", "NaN", "1e99",
        ".-5e1",
    ] {
        check(column("amount", &[cell, "1"]), "", &["line 2: amount …", "3: 1"]);
    }
    check(column("amount", &["1.23457E+11"]), "", &["line 2: …rounded by a spreadsheet…"]);
}

#[test]
fn an_ambiguous_amount_names_the_option_that_settles_it() {
    let file = column("amount", &["1.234"]);
    check(&file, "", &["line 2: amount \"1.234\" …--decimal point or --decimal comma"]);
    check(&file, "--decimal point", &["2: 1.234"]);
    check(&file, "--decimal ,", &["2: 1234"]);
    check(column("amount", &["1.5"]), "--decimal comma", &["line 2: …does not fit --decimal"]);
}

#[test]
fn the_last_row_of_a_long_file_settles_the_first() {
    let file =
        format!("amount;date\n1.234;01/02/2024\n{}0,5;01/13/2024\n", "7;03/03/2024\n".repeat(3000));
    assert_eq!(crate::read(&file, "")[0], "2: 1234 2024-01-02");
    // The first rows agree on the point, but the file does not.
    let file = format!("amount;id\n1.234;a\n{}0,5;a\n", "7.5;a\n".repeat(3000));
    let said = crate::read(&file, "");
    assert!(said[0].contains("more than one way"), "{}", said[0]);
    assert_eq!(said[1], "3: a 7.5");
    assert!(said[3001].contains("not written as the rest of its column"), "{}", said[3001]);
}

#[test]
fn minor_units_are_whole() {
    let file = column("amount", &["000000012345", "-5", "1.5"]);
    check(file, "--minor-units 2", &["2: 123.45", "3: -0.05", "line 4: …--minor-units…"]);
}

#[test]
fn dates_in_many_spellings_are_one_day() {
    for cell in [
        "2024-01-31",
        "2024/1/31",
        "31/01/2024",
        "1/31/24",
        "31.01.2024",
        "31. 1. 2024",
        "20240131",
        "31 Jan 2024",
        "31-JAN-24",
        "31JAN2024",
        "January 31st, 2024",
        "Wed, 31 Jan 2024 00:00:00 GMT",
        "2024年1月31日",
        "45322",
        "1706659200",
        "1706659200000",
        "20240131000000",
        "1/31/2024 12:00 AM",
        "2024-01-31T08:00:00+08:00",
        "2024-01-30 19:00 -0500",
        "２０２４-０１-３１",
    ] {
        check(column("date", &[cell]), "", &["2: 1 2024-01-31"]);
    }
    check(
        column("date", &["45322.75", "2024-01-31 1:02:03.0000049 pm"]),
        "",
        &["2: 1 2024-01-31T18:00:00Z", "3: 1 2024-01-31T13:02:03.000004Z"],
    );
    for cell in [
        "2023-02-29",
        "2024-01-31 25:00",
        "2024-01-31 10:00 CST",
        "2024-01-311234",
        "31/01",
        "12",
        "2024-01-31 10:00+08:99",
    ] {
        check(column("date", &[cell]), "", &["line 2: date …--date-format"]);
    }
}

#[test]
fn an_ambiguous_date_names_the_option_that_settles_it() {
    let file = column("date", &["01/02/2024"]);
    check(&file, "", &["line 2: date \"01/02/2024\" …--date-format dmy or --date-format mdy"]);
    check(&file, "--date-format dmy", &["2: 1 2024-02-01"]);
    check(&file, "--date-format MM/DD/YYYY", &["2: 1 2024-01-02"]);
    check(&file, "--date-format %d/%m/%Y --timezone +08:00", &["2: 1 2024-01-31T16:00:00Z"]);
    check(&file, "--date-format soon", &["refused: --date-format: …"]);
    check(column("date", &["310124"]), "--date-format dmy", &["2: 1 2024-01-31"]);
    check(
        column("date", &["31/01/24"]),
        "--date-format %d/%m/%Y",
        &["line 2: …does not fit --date-format"],
    );
}

#[test]
fn a_time_zone_applies_only_where_no_offset_is_written() {
    let file = column("date", &["2024-07-01 12:00", "2024-01-01 12:00", "2024-07-01 12:00Z"]);
    check(
        &file,
        "--timezone Europe/Berlin",
        &["2: 1 2024-07-01T10:00:00Z", "3: 1 2024-01-01T11:00:00Z", "4: 1 2024-07-01T12:00:00Z"],
    );
    check(&file, "--timezone Mars", &["refused: --timezone: …"]);
}

#[test]
fn ids_lose_their_guards_and_keep_their_digits() {
    for cell in ["`007", "007\t", "\t007", "=\"007\"", "\"=\"\"007\"\"\"", "'007", " 007\0\0"] {
        check(column("id", &[cell]), "", &["2: 007 1"]);
    }
    check(
        column("id", &["1.23E+17", "'t Hooft"]),
        "",
        &["line 2: id \"1.23E+17\" was rounded…", "3: 't Hooft 1"],
    );
}

#[test]
fn the_command_line_overrides_a_profile_role_by_role() {
    let saved = options("--column id=A --column amount=B --decimal comma --sheet 2");
    let profile = serde_json::from_str(&serde_json::to_string(&saved).unwrap()).unwrap();
    assert_eq!(
        options("--column amount=C --sheet 1").or(profile),
        options("--column amount=C --column id=A --decimal comma --sheet 1")
    );
}
