//! Spreadsheets, read and written.

use jiff::tz::TimeZone;
use model::Amount;
use rust_xlsxwriter::{Format, Workbook};
use tallyhold_tables::{Cell, Item, OutputFormat, TableWriter};

use crate::{check, open};

/// Each sheet has a name and rows of an id and an amount, under a header at B3.
fn workbook(sheets: &[(&str, &[(f64, f64)])]) -> Vec<u8> {
    let mut book = Workbook::new();
    book.add_worksheet().write(0, 0, "Read me first").unwrap();
    let date = Format::new().set_num_format("dd/mm/yyyy");
    for &(name, rows) in sheets {
        let sheet = book.add_worksheet().set_name(name).unwrap();
        sheet.write_row(2, 1, ["id", "amount", "date"]).unwrap();
        for (row, &(id, amount)) in (3..).zip(rows) {
            sheet.write_row(row, 1, [id, amount]).unwrap();
            sheet.write_with_format(row, 3, 45323, &date).unwrap();
        }
    }
    book.save_to_buffer().unwrap()
}

#[test]
fn numbers_are_what_the_spreadsheet_shows() {
    let rows = [
        (1.0, 0.1 + 0.2),
        (999999999999999.0, 1.234),
        (6222020200112233445.0, 1.0),
        (1.0, 12345678901234.56),
    ];
    check(
        workbook(&[("May", &rows)]),
        "--decimal comma --date-format mdy",
        &[
            "4: 1 0.3 2024-02-01",
            "5: 999999999999999 1.234 2024-02-01",
            "line 6: id …rounded…",
            "line 7: amount …rounded…",
        ],
    );
}

#[test]
fn no_sheet_is_left_out_in_silence() {
    let file = workbook(&[("May", &[(1.0, 5.0)]), ("June", &[(2.0, 6.0)])]);
    check(&file, "", &["refused: --sheet: the sheets \"May\", \"June\" each hold a table…"]);
    check(&file, "--sheet june", &["4: 2 6 2024-02-01"]);
    check(&file, "--sheet 2", &["4: 1 5 2024-02-01"]);
    check(&file, "--sheet July", &["refused: --sheet: \"July\" is not one of …"]);
}

#[test]
fn an_archive_that_inflates_too_far_is_refused() {
    let mut file = workbook(&[]);
    let entry = file.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    let mut state_size = |size: u32| {
        file[entry + 24..entry + 28].copy_from_slice(&size.to_le_bytes());
        file.clone()
    };
    check(state_size(1 << 30), "", &["refused: …more than 512 MiB…"]);
    check(state_size(1), "", &["refused: the file is not a readable xlsx…"]);
}

#[test]
fn csv_cells_are_guarded_against_a_spreadsheet() {
    let money = |minor, scale| Cell::Money(Amount(minor).at_scale(scale));
    for (cell, written) in [
        (Cell::Text("=1+1"), "'=1+1"),
        (Cell::Text("@SUM(A1)"), "'@SUM(A1)"),
        (Cell::Text("\t=1"), "\"=\"\"\t=1\"\"\""),
        (Cell::Text("6222020200112233445"), r#""=""6222020200112233445""""#),
        (Cell::Text("007"), r#""=""007""""#),
        (Cell::Text("42"), "42"),
        (money(-2050, 2), "-20.50"),
        (money(1234, 3), "1.2340"),
        (money(9007199254740993, 2), r#""=""90071992547409.93""""#),
    ] {
        let mut writer =
            TableWriter::new(Vec::new(), OutputFormat::Csv, &["a", "b"], TimeZone::UTC).unwrap();
        writer.write_row(&[cell]).unwrap();
        assert!(writer.write_row(&[cell; 3]).is_err());
        let file = String::from_utf8(writer.finish().unwrap()).unwrap();
        assert_eq!(file, format!("\u{feff}a,b\r\n{written},\r\n"));
    }
}

#[test]
fn rows_past_a_full_sheet_go_on_in_the_next() {
    let mut writer =
        TableWriter::new(Vec::new(), OutputFormat::Xlsx, &["amount"], TimeZone::UTC).unwrap();
    let last_of_first = (1 << 20) - 1;
    for count in 1..=last_of_first + 1 {
        // Blank rows keep the test quick.
        let filled = [Cell::Count(count)];
        writer.write_row(if count < last_of_first { &[] } else { &filled }).unwrap();
    }
    let mut table = open(writer.finish().unwrap(), "").unwrap();
    for count in [last_of_first, last_of_first + 1] {
        let Some(Item::Row(row)) = table.next_item().unwrap() else { panic!("no row {count}") };
        assert_eq!(row.raw(1), count.to_string());
    }
    assert!(table.next_item().unwrap().is_none());
}
