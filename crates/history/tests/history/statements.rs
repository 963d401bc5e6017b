//! Past balances and statements.

use serde_json::json;
use tables::{Item, Role, Source, Table, TableOptions};
use tallyhold_history::Report;

use crate::books::{Books, deposit, record};

fn day(day: u8) -> String {
    format!("2026-01-{day:02}T12:00:00Z")
}

fn statement(books: &Books, call: &str) -> Vec<u8> {
    books.ask(Report::Statement, call).unwrap().statement(Vec::new()).unwrap()
}

/// The line, source, amount and balance of each line of the CSV.
fn figures(books: &Books, call: &str) -> Vec<String> {
    let csv = String::from_utf8(statement(books, call)).unwrap();
    let figures = |line: &str| {
        let cells: Vec<_> = line.split(',').collect();
        [0, 3, 5, 6].map(|index| cells[index]).join(" ")
    };
    csv.lines().skip(1).map(figures).collect()
}

#[test]
fn the_running_balance_follows_dates_and_keeps_imported_rows_apart() {
    let mut books = Books::new(16);
    books.apply([
        deposit("c", &day(20), "30", json!({})),
        deposit("d", &day(25), "1", json!({})),
        deposit("b", &day(10), "5", json!({"op": "withdraw"})),
        deposit("a", &day(1), "100", json!({})),
        record("w", &day(2), "7", json!({})),
        record("x", &day(11), "-20", json!({})),
        record("y", &day(12), "50", json!({"balance": "1030"})),
        record("z", &day(13), "-1", json!({})),
    ]);
    let lines = [
        "opening imported  1000.00",
        "entry imported -20.00 980.00",
        "entry imported 50.00 1030.00",
        "entry imported -1.00 1029.00",
        "closing imported  1029.00",
        "opening ledger  100.00",
        "entry ledger -5.00 95.00",
        "entry ledger 30.00 125.00",
        "closing ledger  125.00",
    ];
    assert_eq!(figures(&books, "ada?from=2026-01-05&to=2026-01-20"), lines);
    let quiet = ["opening imported  1029.00", "closing imported  1029.00"];
    assert_eq!(figures(&books, "ada?from=2026-02-01&source=imported"), quiet);

    for (at, total, imported) in [
        ("2025-12-31", "0.00", "993.00"),
        ("2026-01-10T11:59:59.999999Z", "100.00", "1000.00"),
        ("2026-01-10T12:00:00Z", "95.00", "1000.00"),
        ("2026-01-13", "95.00", "1029.00"),
        ("", "126.00", "1029.00"),
    ] {
        let expected =
            json!({"USD": {"total": total, "imported": imported, "imported_basis": "supplied"}});
        assert_eq!(books.balances(&format!("ada?at={at}")), expected, "{at}");
    }
}

#[test]
fn missing_imported_rows_show_as_a_gap_and_missing_balances_are_told() {
    let mut books = Books::new(16);
    books.apply([
        record("a", &day(1), "10", json!({"balance": "110"})),
        record("c", &day(3), "5", json!({"balance": "100"})),
        record("a", &day(1), "4", json!({"account": "bo"})),
    ]);
    let lines = [
        "opening imported  100.00",
        "entry imported 10.00 110.00",
        "gap imported -15.00 95.00",
        "entry imported 5.00 100.00",
        "closing imported  100.00",
    ];
    assert_eq!(figures(&books, "ada"), lines);
    assert!(String::from_utf8(statement(&books, "bo")).unwrap().contains("counted from zero"));
    let expected = json!({"USD": {"total": null, "imported": "104.00", "imported_basis": "sum"}});
    assert_eq!(books.balances("@lee"), expected);
}

#[test]
fn formulas_and_long_numbers_stay_text() {
    const ROLES: &[Role] = &[Role::text("account", &[]), Role::text("memo", &[])];
    let (mut books, account) = (Books::new(16), "06222020200112233445");
    books.apply([record(
        "a",
        &day(1),
        "1",
        json!({"account": account, "memo": "=1+1", "balance": 1}),
    )]);
    assert!(!String::from_utf8(statement(&books, account)).unwrap().contains(",=1+1"));
    for format in ["csv", "xlsx"] {
        let source = Source::bytes(statement(&books, &format!("{account}?format={format}")));
        let mut table = Table::open(&source, ROLES, &TableOptions::default()).unwrap();
        let mut memos = Vec::new();
        while let Some(item) = table.next_item().unwrap() {
            if let Item::Row(row) = item
                && let Some(memo) = row.text(1).unwrap()
            {
                memos.push((row.required_text(0).unwrap().to_owned(), memo.to_owned()));
            }
        }
        assert_eq!(memos, [(account.into(), "=1+1".into())], "{format}");
    }
}

#[test]
fn an_export_has_the_entries_that_pass_its_filters_and_keeps_formulas_as_text() {
    let mut books = Books::new(16);
    books.apply([
        deposit("a", &day(1), "100", json!({"memo": "=RENT()"})),
        deposit("b", &day(2), "5", json!({"memo": "lunch"})),
        record("c", &day(3), "7", json!({"memo": "rent", "metadata": {"n": 1}})),
        record("d", &day(4), "-7", json!({"memo": "rent"})),
    ]);
    let export = books.ask(Report::Export, "ada?q=rent&direction=in&order=asc").unwrap();
    let csv = String::from_utf8(export.export(Vec::new()).unwrap()).unwrap();
    let [_, first, second] = csv.lines().collect::<Vec<_>>()[..] else { panic!("{csv}") };
    assert!(first.starts_with("2026-01-01T12:00:00Z,ada,USD,100.00,100.00,'=RENT(),"), "{first}");
    assert!(second.ends_with(r#",imported,,,"{""n"":1}""#), "{second}");
}
