//! `tallyhold history`.

use serde_json::json;

use crate::harness::Server;

const NAME: &str = "客户/a&b";

fn with_rows() -> Server {
    let server = Server::start().funded(&[("other", 1)]);
    server.apply(json!({"op": "open_account", "account": NAME, "customer": "lee"}));
    for (id, op, amount, memo) in [("1", "deposit", 100, "pay"), ("2", "withdraw", 30, "=rent+1")] {
        server.apply(json!({"op": op, "id": id, "account": NAME, "asset": "USD", "amount": amount,
            "at": format!("2026-0{id}-01T09:00:00Z"), "memo": memo, "metadata": {"a b": id}}));
    }
    server
}

#[test]
fn entries_come_as_a_table_or_as_pages_of_json() {
    let server = with_rows();
    assert_eq!(
        server.cli(&["history", NAME, "-q", "RENT+", "--meta", "a b=2"]).success(),
        "at (UTC)             account   amount  asset  balance  op        id  counterparty  kind  memo\n\
         2026-02-01 09:00:00  客户/a&b  -30.00  USD      70.00  withdraw  2   world               =rent+1\n\n\
         asset    in    out  rows\n\
         USD    0.00  30.00     1\n"
    );
    let first = server.cli(&["history", NAME, "--limit", "1"]);
    let cursor = first.success().split_whitespace().last().unwrap();
    assert!(server.cli(&["history", NAME, "--cursor", cursor]).success().contains("deposit"));
    let pages =
        server.cli(&["history", "lee", "--customer", "--all", "--limit=1", "--json"]).json_lines();
    assert_eq!(Vec::from_iter(pages.iter().map(|page| &page["entries"][0]["id"])), ["2", "1"]);
    assert_eq!(server.cli(&["history", NAME, "--kind", "fee"]).success(), "No rows match.\n");
    server.cli(&["history", NAME, "--from", "1/2/26"]).failure("neither a date");
    server.cli(&["history", "nobody"]).failure("unknown_account");
}

#[test]
fn totals_past_balances_and_statements() {
    let server = with_rows();
    let months = server.cli(&["history", NAME, "--by", "month"]);
    assert!(months.success().contains("2026-02  USD      0.00  30.00     1"), "{}", months.stdout);
    let then = server.cli(&["history", NAME, "--balance-at", "2026-01-31", "--json"]).json_lines();
    assert_eq!(then[0]["balances"]["USD"]["total"], "100.00");

    let folder = tempfile::tempdir().unwrap();
    let save = |account, name: &str| {
        let file = folder.path().join(name);
        let args =
            ["history", account, "--from", "2026-02-01", "--statement", file.to_str().unwrap()];
        (server.cli(&args), std::fs::read(&file).unwrap_or_default())
    };
    let csv = String::from_utf8(save(NAME, "s.csv").1).unwrap();
    assert!(
        csv.contains("ledger,2026-02-01T00:00:00Z,,100.00") && csv.contains("ledger,,,70.00"),
        "{csv}"
    );
    assert_eq!(
        server.cli(&["history", NAME, "--from", "2026-02-01", "--statement", "-"]).success(),
        csv
    );
    assert!(save(NAME, "s.XLSX").1.starts_with(b"PK"));
    save(NAME, "s.pdf").0.failure("must end in .csv or .xlsx");
    let (failed, kept) = save("nobody", "s.csv");
    failed.failure("unknown_account");
    assert_eq!(kept, csv.as_bytes());
}
