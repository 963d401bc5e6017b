//! A query that cannot be answered says why.

use serde_json::json;
use tallyhold_history::{ACCOUNTS_MAX, Report};

use crate::books::{Books, record};

#[track_caller]
fn check(books: &Books, report: Report, call: &str, expected: &str) {
    let message = books.ask(report, call).err().expect(call).to_string();
    assert!(message.contains(expected), "{call}: {message}");
}

#[test]
fn bad_parameters_are_named() {
    let books = Books::new(16);
    for (call, expected) in [
        ("nobody", "no account nobody"),
        ("@nobody", "no customer nobody"),
        ("ada?form=2026-01-01", "unknown parameter \"form\""),
        ("ada?meta.=1", "unknown parameter \"meta.\""),
        ("ada?kind=a&kind=b", "kind is given twice"),
        ("ada?kind=a\n", "control character"),
        ("ada?limit=0", "from 1 to 1000"),
        ("ada?limit=1001", "from 1 to 1000"),
        ("ada?as_of=-1", "as_of must be a whole number"),
        ("ada?as_of=5", "past the last sequence, 4"),
        ("ada?direction=up", "direction must be in or out"),
        ("ada?min=1,5", "min \"1,5\" is not a decimal"),
        ("ada?max=-5", "direction=out"),
        ("ada?min=2&max=1.5", "min 2 is above max 1.5"),
        ("ada?from=2026-02-30", "neither a date"),
        ("ada?from=2026-01-01T10:00", "time with an offset"),
        ("ada?from=2026-01-01 10:00", "time with an offset"),
        ("ada?from=2026-01-02&to=2026-01-01", "from is later than to"),
        ("ada?tz=Mars/Olympus", "not a time zone"),
    ] {
        check(&books, Report::Entries, call, expected);
    }
    check(&books, Report::Totals, "ada?by=week", "by must be day or month");
    check(&books, Report::Statement, "ada?kind=fee", "unknown parameter \"kind\"");
    let many: Vec<_> = (0..33).map(|n| format!("meta.{n}=1")).collect();
    check(&books, Report::Entries, &format!("ada?{}", many.join("&")), "at most 32");
}

#[test]
fn a_cursor_serves_only_its_own_query() {
    let mut books = Books::new(16);
    books.apply((0..3).map(|n| record(n, "2026-01-01T00:00:00Z", "1", json!({}))));
    let page = books.page("ada?limit=1&min=1");
    let cursor = page["next"].as_str().unwrap();
    assert_eq!(
        books.page(&format!("ada?min=1.0&limit=2&cursor={cursor}"))["entries"][1]["id"],
        "0"
    );
    for other in ["ada?min=0", "bo?min=1", "@ada?min=1", "ada?min=1&order=asc"] {
        check(&books, Report::Entries, &format!("{other}&cursor={cursor}"), "another query");
    }
    for broken in [&cursor[..cursor.len() - 4], "null", "é"] {
        check(&books, Report::Entries, &format!("ada?min=1&cursor={broken}"), "not the `next`");
    }
    check(&Books::new(16), Report::Entries, &format!("ada?min=1&cursor={cursor}"), "past the last");
}

#[test]
fn a_customer_with_too_many_accounts_is_refused() {
    let mut books = Books::new(16);
    let open = |n| json!({"op": "open_account", "account": format!("a{n}"), "customer": "lee"});
    books.apply((2..ACCOUNTS_MAX).map(open));
    assert_eq!(books.page("@lee")["entries"], json!([]));
    books.apply([open(0)]);
    check(&books, Report::Entries, "@lee", "more than 10000 accounts");
}
