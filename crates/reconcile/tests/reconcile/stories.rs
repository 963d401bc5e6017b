//! The rules of matching, as stories. Days are those of March 2026; the 2nd is a Monday.

use serde_json::json;
use tallyhold_reconcile::plan::{Name, Posting, Report, Theirs, write_saved_table};
use tallyhold_reconcile::{OutputFormat, Source};

use crate::bank_formats::{camt, camt_balance, camt_batch, camt_entry};
use crate::books::{Books, decimal, table};
use crate::profile;

#[test]
fn a_payment_at_the_last_second_is_on_the_next_days_file() {
    let mut books = Books::with("2 23:59:59", &["A ada 10"]);
    books.run(2, &[], "1 carried");
    books.run(3, &["A ada 10"], "1 matched");
    books.run(4, &[], "");
    books.run(2, &[], "");
    assert_eq!(books.balance("ada"), decimal("10"));
}

#[test]
fn days_may_come_in_any_order() {
    let mut books = Books::with("2 23:59:59", &["A ada 10", "GHOST bo 5"]);
    books.run(3, &["A ada 10"], "1 matched");
    books.run(2, &[], "1 reversed");
    assert_eq!([books.balance("ada"), books.balance("bo")], [decimal("10"), decimal("0")]);
}

#[test]
fn nothing_is_reversed_beside_a_missing_day() {
    let mut books = Books::with("4 00:00:01", &["A ada 10"]);
    books.run(2, &[], "");
    books.run(4, &[], "1 carried");
    books.run(5, &[], "1 carried");
    books.run(3, &["A ada 10"], "1 matched");
}

#[test]
fn mondays_statement_covers_the_weekend() {
    let mut books =
        Books { profile: profile("--closed-on sat,sun"), ..Books::with("6", &["GHOST bo 5"]) };
    books.notify("7", "A ada 10");
    books.run(6, &[], "1 carried");
    books.run(9, &["A ada 10"], "1 matched, 1 reversed");
}

#[test]
fn the_day_follows_the_banks_zone_and_cut_off() {
    let mut books = Books {
        profile: profile("--timezone +08:00 --cutoff 23:00"),
        ..Books::with("2 14:59:59", &["A ada 1"])
    };
    books.notify("2 15:00:00", "B ada 2");
    let report = books.run(2, &["A ada 1"], "1 matched");
    assert_eq!(report.totals[0].ledger.to_string(), "1.00");
}

#[test]
fn a_backfilled_payments_late_notification_is_a_duplicate() {
    let mut books = Books::default();
    let plan = books.plan(2, &table(2, &["A ada 10 rent"]));
    let operation = json!({"op": "deposit", "channel": "bank", "reference": "A", "account": "ada", "asset": "EUR",
        "amount": "10.00", "at": "2026-03-02T00:00:00Z", "kind": "backfill", "memo": "rent"});
    assert_eq!(json!(plan.work().unwrap().actions().collect::<Vec<_>>()), json!([operation]));
    books.run(2, &["A ada 10"], "1 backfilled");
    assert!(!books.notify("3", "A ada 10"));
    books.run(2, &["A ada 10"], "1 matched");
}

#[test]
fn a_payment_in_a_loaded_balance_or_booked_long_ago_is_not_booked_again() {
    let mut books = Books::with("19", &["A ada 10", "C ada 1"]);
    books.postings.iter_mut().for_each(|posting| posting.loaded = true);
    books.notify("1", "B bo 5");
    books.run(19, &[], "2 loaded");
    books.run(20, &["A ada 10", "B bo 5"], "2 matched");
    assert_eq!(books.balance("ada"), decimal("11"));
}

#[test]
fn a_payment_dated_back_to_a_day_already_run_is_still_checked() {
    let mut books = Books::with("2", &["A ada 10"]);
    books.run(2, &["A ada 10"], "1 matched");
    (3..=5).for_each(|day| _ = books.run(day, &[], ""));
    books.notify("2", "GHOST bo 5");
    books.run(6, &[], "1 reversed");
    books.run(7, &[], "");
}

#[test]
fn a_file_that_lacks_half_of_a_small_day_stops() {
    let payments: Vec<_> = (1..=12).map(|number| format!("P{number} ada 1")).collect();
    let payments: Vec<_> = payments.iter().map(String::as_str).collect();
    let mut books = Books::with("2", &payments);
    books.run(2, &payments[..6], "stopped lacks_too_much");
    books.run(2, &payments[..8], "8 matched, 4 carried");
}

#[test]
fn a_files_day_is_the_business_day_of_its_times() {
    let file = "reference,amount,date\nA,1,2026-03-02 18:00\nB,1,2026-03-02 19:00\n";
    for (options, expected) in [("", "2026-03-02"), ("--cutoff 17:00", "2026-03-03")] {
        let theirs = Theirs::read(&Source::bytes(file), &profile(options)).unwrap();
        assert_eq!(theirs.day(&profile(options)).unwrap().unwrap().to_string(), expected);
    }
}

#[test]
fn a_reversed_payment_on_a_later_file_is_a_case_and_booking_it_pays_once() {
    let mut books = Books::with("2", &["A ada 10"]);
    books.run(2, &[], "1 carried");
    books.run(3, &[], "1 reversed");
    books.run(6, &["A ada 10"], "Reversed");
    let case = books.cases[0].clone();
    assert!(books.book_case(&case, "ada"));
    assert!(!books.book_case(&case, "ada"));
    books.run(5, &[], "");
    books.run(7, &[], "");
    books.run(6, &["A ada 10"], "1 matched");
    assert_eq!(books.balance("ada"), decimal("10"));
}

#[test]
fn a_refused_withdrawal_on_the_file_is_a_case_and_booking_it_pays_once() {
    let mut books = Books::default();
    books.run(2, &["W ada -10"], "Refused");
    let case = books.cases[0].clone();
    books.run(2, &["W ada -10"], "Refused");
    assert_eq!(books.cases, std::slice::from_ref(&case));
    books.notify("1", "A ada 25");
    assert!(books.book_case(&case, "ada"));
    books.run(2, &["W ada -10"], "1 matched");
    assert_eq!(books.balance("ada"), decimal("15"));
}

#[test]
fn money_already_spent_is_a_case_until_a_person_lets_it_stand() {
    let mut books = Books::with("2", &["A ada 10"]);
    books.spent.insert("ada".into(), decimal("4"));
    books.run(2, &[], "1 carried");
    books.run(3, &[], "Spent");
    let case = books.cases[0].clone();
    books.run(9, &[], "Spent");
    assert_eq!(books.cases[0].key, case.key);
    books.memory.keep_posting(case.ours[0].sequence);
    books.run(10, &[], "");
}

#[test]
fn an_empty_or_cut_off_file_for_a_busy_day_reverses_nothing_without_approval() {
    let payments: Vec<_> = (1..=40).map(|number| format!("P{number} ada 1")).collect();
    let payments: Vec<_> = payments.iter().map(String::as_str).collect();
    let mut books = Books::with("2", &payments);
    books.run(2, &[], "stopped lacks_too_much");
    books.run(2, &payments[..20], "stopped lacks_too_much");
    books.run(3, &[], "");
    books.run(2, &payments[..20], "stopped lacks_too_much, stopped reverses_too_much");
    assert_eq!(books.balance("ada"), decimal("40"));
    books.approved = true;
    books.run(2, &payments[..20], "20 matched, 20 reversed");
}

#[test]
fn an_unbalanced_file_or_another_accounts_or_days_is_not_applied() {
    let mut books = Books::default();
    books.run_file(9, &table(2, &["A ada 10"]), "stopped other_day");
    books.approved = true;
    books.run_file(2, &(table(2, &["A ada 10"]) + "Total,,,11,\n"), "stopped unbalanced");
    books.run_file(2, &camt(""), "");
    books.run_file(3, &camt("").replace("BANK1", "BANK2"), "stopped other_bank_account");
    assert!(books.postings.is_empty());
}

#[test]
fn of_several_bank_accounts_only_the_channels_is_matched() {
    let file = "date,reference,account,amount,bank_account\n2026-03-02,A,ada,1,DE 11\n2026-03-02,B,ada,2,DE 22\n";
    let mut books = Books::default();
    books.run_file(2, file, "stopped several_bank_accounts");
    books.profile = profile("--bank-account de22");
    assert_eq!(books.run_file(2, file, "1 backfilled").counts.passed_over, 1);
    assert_eq!(books.balance("ada"), decimal("2"));
}

#[test]
fn a_difference_shows_both_sides_and_is_never_reversed() {
    let mut books = Books::with("2", &["A ada 10", "B ada 10", "C ada 10"]);
    let lines = ["A ada 11", "B ada -10", "C bo 10"];
    books.run(2, &lines, "Differs, Differs, Differs");
    let messages: Vec<_> = books.cases.iter().map(|case| case.message.as_str()).collect();
    assert_eq!(messages, ["the amount differs", "the direction differs", "the account differs"]);
    let (line, posting) = (books.cases[0].theirs.clone().unwrap(), books.cases[0].ours[0].clone());
    assert_eq!([line.amount, posting.amount].map(|it| it.to_string()), ["11.00", "10.00"]);
    books.memory.match_line(&line.key, vec![posting.sequence]);
    books.memory.dismiss_line(&books.cases[1].theirs.as_ref().unwrap().key);
    books.run(3, &[], "");
    books.run(2, &lines, "1 matched, Differs");
}

#[test]
fn lines_that_share_a_reference_are_neither_dropped_nor_merged() {
    let mut books = Books::with("2", &["A ada 10"]);
    let lines = ["A ada 10", "A ada 10", "A bo 3"];
    books.run(2, &lines, "SharedReference, SharedReference, SharedReference");
    let cases = books.cases.clone();
    books.memory.match_line(&cases[0].theirs.as_ref().unwrap().key, vec![1]);
    assert!(books.book_case(&cases[1], "ada") && books.book_case(&cases[2], "bo"));
    books.run(3, &[], "");
    books.run(2, &[lines[2], lines[0], lines[1]], "3 matched");
    assert_eq!(books.balance("ada"), decimal("20"));
}

#[test]
fn a_reference_on_two_days_statements_is_a_case() {
    let mut books = Books::with("2", &["A ada 10"]);
    books.run(2, &["A ada 10"], "1 matched");
    books.run(3, &["A ada 10"], "Repeated");
    books.run(2, &["A ada 10"], "1 matched");
}

#[test]
fn a_line_matches_by_its_other_reference_or_by_one_in_its_text() {
    let mut books = Books::with("2", &["INV-2026/07 ada 10", "ORDER1 bo 10", "E2E bo 7"]);
    books.run(
        2,
        &["- - 10 paid:INV-2026/07.", "BANK9 bo 10 订单ORDER1", "BANK8 bo -4 refund of ORDER1"],
        "2 matched, 1 backfilled, 1 carried",
    );
    books.run_file(3, "date,reference,other_reference,amount\n2026-03-03,77,E2E,7\n", "1 matched");
}

#[test]
fn amount_day_and_account_match_only_when_one_candidate_fits() {
    let mut books = Books::with("2", &["A ada 10", "B bo 10", "C bo 10", "D bo 7"]);
    books.run(
        2,
        &["- ada 10", "- bo 10", "- - 7", "- ada 99"],
        "2 matched, 2 carried, Ambiguous, NoReference",
    );
    assert_eq!(books.cases[0].ours.len(), 2);
    books.run(3, &[], "Lookalike, Lookalike");
}

#[test]
fn a_line_that_cannot_be_booked_is_a_case_and_its_late_notification_stands() {
    let mut books = Books::default();
    books.run(
        2,
        &["A nobody 10", "B - 5", "C ada 0.0001", "D ada 0"],
        "UnknownAccount, UnknownAccount, Unbookable",
    );
    books.notify("3", "B bo 5");
    books.run(3, &[], "");
    books.run(4, &[], "");
}

#[test]
fn a_batch_matches_by_its_parts_or_whole() {
    let file = camt(&camt_batch("BATCH", "429.56", &[("P1", "329.56"), ("P2", "100")]));
    Books::with("2", &["P1 ada 329.56", "P2 bo 100"]).run_file(2, &file, "2 matched");
    Books::with("2", &["P1 ada 329.56"]).run_file(2, &file, "1 matched, UnknownAccount");
    Books::with("2", &["BATCH ada 429.56"]).run_file(2, &file, "2 matched");
}

#[test]
fn fees_are_booked_once_to_the_profiles_account() {
    let file = "date,reference,account,amount,fee\n2026-03-02,A,ada,100,0.60\n";
    let mut books =
        Books { profile: profile("--column fee=fee"), ..Books::with("2", &["A ada 100"]) };
    assert_eq!(books.run_file(2, file, "1 matched").totals[0].fees_unbooked.to_string(), "-0.60");
    books.profile.rules.fee_account = Some("fees".into());
    books.run_file(2, file, "1 matched, 1 fees");
    books.run_file(2, file, "1 matched");
    let charge = ":20:S\n:25:1\n:60F:C260302EUR5,\n:61:260303D2,NCHGNONREF\n:62F:C260303EUR3,\n";
    books.run_file(3, charge, "1 fees");
    books.run_file(3, charge, "");
    assert_eq!(books.balance("fees"), decimal("-2.6"));
}

#[test]
fn a_corrected_file_books_nothing_twice_and_reverses_nothing_that_the_first_had() {
    let mut books = Books::with("2", &["A ada 10"]);
    books.run(2, &["A ada 10", "TYPO bo 5"], "1 matched, 1 backfilled");
    books.run(2, &["MENDED bo 5", "C ada 1"], "1 backfilled, 2 carried, Renamed");
    books.run(2, &["MENDED bo 5", "C ada 1"], "1 matched, 2 carried, Renamed");
    books.run(3, &[], "Dropped, Dropped");
    assert_eq!([books.balance("ada"), books.balance("bo")], [decimal("11"), decimal("5")]);
}

#[test]
fn a_notification_is_no_statement_of_the_whole_day() {
    let mut books = Books::with("2", &["A ada 10", "B bo 5"]);
    let statement = camt(&(camt_balance("CLBD", "10") + &camt_entry("A", "10", "")));
    let notification =
        statement.replace("BkToCstmrStmt", "BkToCstmrDbtCdtNtfctn").replace("Stmt>", "Ntfctn>");
    books.run_file(2, &notification, "1 matched");
    books.run(3, &[], "");
    books.run_file(2, &statement, "1 matched, 1 reversed");
}

#[test]
fn an_operation_with_a_matched_posting_is_not_reversed_for_its_other_one() {
    let mut books = Books::with("2", &["X ada 10"]);
    books.postings[0].name = Name::Id("payout-1".into());
    books.postings.push(Posting { amount: decimal("3"), ..books.postings[0].clone() });
    books.run(2, &["payout-1 ada 10"], "1 matched, 1 carried");
    books.run(3, &[], "Compound, Compound");
}

#[test]
fn amounts_of_any_size_are_matched_exactly() {
    let mut books =
        Books::with("2", &["A ada 12345678901234567890123.45", "B bo 12345678901234567890123.45"]);
    books.run(
        2,
        &["A ada 12345678901234567890123.45", "B bo 12345678901234567890123.46"],
        "1 matched, Differs",
    );
}

#[test]
fn the_report_is_text_json_and_a_table_of_every_row() {
    let books = Books::with("2", &["A ada 10", "GHOST bo 5"]);
    let plan = books.plan(2, &table(2, &["A ada 10", "B bo 2.5 =1+1"]));
    let report = plan.report().unwrap();
    let printed = json!(report);
    assert_eq!(
        ["matched", "backfilled", "carried", "reversed", "manual"]
            .map(|count| printed[count].clone()),
        [1, 1, 1, 0, 0]
    );
    let text = report.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        text.ends_with("ledger carried 1 5.00 ledger total 2 15.00 bank less ledger -2.50"),
        "{text}"
    );
    let rows = String::from_utf8(plan.write_table(Vec::new(), OutputFormat::Csv).unwrap()).unwrap();
    let outcomes: Vec<_> = rows
        .lines()
        .skip(1)
        .map(|row| row.split(',').take(3).collect::<Vec<_>>().join(" "))
        .collect();
    assert_eq!(
        outcomes,
        [
            "bank matched by reference A",
            "bank backfilled B",
            "ledger matched by reference A",
            "ledger carried GHOST"
        ]
    );
    assert!(rows.contains(",'=1+1"));
    let (mut saved, zone) = (Vec::new(), jiff::tz::TimeZone::UTC);
    plan.save_rows(&mut saved).unwrap();
    let again = write_saved_table(&saved[..], Vec::new(), OutputFormat::Csv, zone).unwrap();
    assert_eq!(again, rows.as_bytes());
    assert_eq!(serde_json::from_value::<Report>(printed).unwrap().to_string(), report.to_string());
    let book = plan.write_table(Vec::new(), OutputFormat::Xlsx).unwrap();
    assert_eq!(crate::try_read(book, "--column date=at").unwrap().0.len(), 4);
}
