//! What is matched, backfilled, carried and reversed, from day to day.

use serde_json::json;

use super::{Bank, NOTHING, counts, payment, table};

#[test]
fn a_payment_at_the_last_second_is_matched_on_the_next_days_file() {
    let bank = Bank::with_config("timezone = 'Asia/Shanghai'");
    bank.apply(payment("02T23:59:59+08:00", "LATE ada 10"));
    bank.apply(payment("03T00:00:00+08:00", "NEXT ada 1"));
    bank.apply(payment("02T09:00:00+08:00", "GHOST bo 5"));
    bank.run(2, NOTHING, "2 carried");
    assert_eq!(bank.total("bo"), "5.00");
    bank.run(3, &["LATE ada 10", "NEXT ada 1"], "2 matched, 1 reversed");
    bank.run(4, NOTHING, "");
    assert_eq!([bank.total("ada"), bank.total("bo")], ["11.00", "0.00"]);
}

#[test]
fn a_plan_writes_nothing_and_a_file_run_twice_books_once() {
    let bank = Bank::new();
    bank.notify(2, &["A ada 10"]);
    let (lines, before) = (["A ada 10", "B bo 7.5", "W ada -2"], bank.get("/v1/balances").1);
    let plan = bank.reconcile(&table(2, &lines), "--json").json_lines().remove(0);
    assert_eq!((&*counts(&plan), &plan["state"]), ("1 matched, 2 backfilled", &json!("planned")));
    assert_eq!(bank.get("/v1/balances").1, before);

    bank.run(2, &lines, "1 matched, 2 backfilled");
    bank.run(2, &lines, "3 matched");
    let (_, late) = bank.post("/v1/operations", &payment("03T08:00:00Z", "B bo 7.50"));
    assert_eq!(late["duplicate"], true);
    bank.run(3, NOTHING, "");
    assert_eq!([bank.total("ada"), bank.total("bo")], ["8.00", "7.50"]);
}

#[test]
fn days_out_of_order_and_a_corrected_file_book_nothing_twice() {
    let bank = Bank::new();
    bank.notify(2, &["A ada 10", "B ada 20", "GHOST bo 5"]);
    bank.run(3, &["B ada 20", "C bo 1"], "1 matched, 1 backfilled");
    bank.run(2, &["A ada 11", "D ada 3"], "1 backfilled, 1 reversed, 1 manual");
    bank.case("differs");
    bank.run(2, &["A ada 10", "D ada 3", "E ada 4"], "2 matched, 1 backfilled");
    assert!(bank.open_cases().is_empty());
    assert_eq!([bank.total("ada"), bank.total("bo")], ["37.00", "1.00"]);
    // The cause is back, and so is a case.
    bank.run(2, &["A ada 11", "D ada 3", "E ada 4"], "2 matched, 1 manual");
    bank.case("differs");
}

#[test]
fn an_empty_or_cut_off_file_for_a_busy_day_reverses_nothing() {
    let bank = Bank::new();
    let payments: Vec<_> = (1..=40).map(|number| format!("P{number} ada 1")).collect();
    bank.notify(2, &payments);
    bank.reconcile(&table(2, NOTHING), "--apply").failure("give --date");
    for lines in [&payments[..0], &payments[..20]] {
        let ran = bank.reconcile(&table(2, lines), "--apply --date 2026-03-02");
        assert!(ran.code == Some(1) && ran.stdout.contains("may be cut off"), "{ran:?}");
        bank.case("stopped");
    }
    bank.run(3, NOTHING, "");
    assert_eq!(bank.total("ada"), "40.00");
    bank.run(2, &payments, "40 matched");
    assert!(bank.open_cases().is_empty());
    bank.cli(&["runs", "2", "--approve"]).failure("a later file");
}

#[test]
fn an_approval_lifts_only_the_stops_that_were_shown() {
    let bank = Bank::new();
    bank.notify(2, &["A ada 1", "B ada 1", "C ada 1"]);
    assert_eq!(bank.reconcile(&table(2, NOTHING), "--apply --date 2026-03-02").code, Some(1));
    bank.run(3, NOTHING, "");
    let case = bank.case("stopped");
    assert!(bank.act(&case, "approve", json!(null)).contains("would reverse 3 of the 3"));
    assert_eq!(bank.total("ada"), "3.00");
    let report = bank.cli(&["runs", "1", "--approve", "--json"]).json_lines().remove(0);
    assert_eq!((&*counts(&report), &report["approved_by"]), ("3 reversed", &json!("admin")));
    assert_eq!(bank.total("ada"), "0.00");
    assert!(bank.open_cases().is_empty());
}

#[test]
fn a_file_that_fails_its_totals_cannot_be_approved() {
    let bank = Bank::new();
    let ran = bank.reconcile(&(table(2, &["A ada 10"]) + "Total,,11,\n"), "--apply --approve");
    assert!(ran.code == Some(1) && ran.stdout.contains("fails its own totals"), "{ran:?}");
    bank.cli(&["runs", "1", "--approve"]).failure("cannot be approved");
    assert_eq!(bank.total("ada"), "0.00");
}

#[test]
fn every_posting_on_the_channel_counts_whatever_booked_or_undid_it() {
    let bank = Bank::new();
    bank.notify(2, &["A ada 100", "UNDONE bo 5"]);
    let at = "2026-03-02T13:00:00Z";
    let mut loaded = payment("02T01:00:00Z", "OLD bo 7");
    loaded["kind"] = json!(model::LOAD_KIND);
    for operation in [
        loaded,
        json!({"op": "freeze", "id": "h", "account": "ada", "asset": "USD", "amount": 30}),
        json!({"op": "settle", "reference": "S", "hold": "h", "to": "bank", "amount": 30, "at": at}),
        json!({"op": "transfer", "id": "payout-1", "from": "ada", "to": "bank", "asset": "USD", "amount": 4, "at": at}),
        json!({"op": "reverse", "id": "by-hand", "of": "bank:UNDONE", "at": "2025-01-01T00:00:00Z"}),
    ] {
        bank.apply(operation);
    }
    bank.run(2, &["A ada 100", "S ada -30", "payout-1 ada -4"], "3 matched, 1 loaded");
    bank.run(3, NOTHING, "");
    bank.run(9, &["OLD bo 7"], "1 matched");
    assert_eq!([bank.total("ada"), bank.total("bo")], ["66.00", "7.00"]);
}

#[test]
fn a_run_that_is_killed_half_way_is_finished_after_the_restart() {
    const LINES: usize = 20_000;
    let mut bank = Bank::new();
    let file = table(2, &(0..LINES).map(|number| format!("P{number} ada 1")).collect::<Vec<_>>());
    std::fs::write(bank.folder.path().join("day.csv"), &file).unwrap();
    let mut command = bank.command();
    command.args(["reconcile", "day.csv", "--channel", "bank", "--apply"]);
    let mut resp = bank.resp();
    let ran = std::thread::scope(|scope| {
        let client = scope.spawn(|| crate::harness::run(&mut command, ""));
        while resp.call("BALANCE ada USD").starts_with("[0.00") && !client.is_finished() {}
        bank.0.kill();
        client.join().unwrap()
    });
    ran.failure("may or may not have taken effect");

    bank.0.restart();
    let finished =
        || Some(bank.get("/v1/reconciliations/1").1).filter(|it| it["state"] == "applied");
    let report = crate::harness::eventually("the run to be finished", finished);
    assert!(report["resumed"] == true && report["matched"] != 0, "{report}");
    assert_eq!(bank.total("ada"), format!("{LINES}.00"));
    assert_eq!(
        counts(&bank.reconcile(&file, "--apply --json").json_lines()[0]),
        format!("{LINES} matched")
    );
    bank.run(3, NOTHING, "");
    assert_eq!(bank.total("ada"), format!("{LINES}.00"));
}

#[test]
fn runs_of_one_channel_at_one_time_take_turns() {
    let bank = Bank::new();
    let file = table(2, &["A ada 10", "B nobody 1"]);
    let mut reports: Vec<_> = std::thread::scope(|scope| {
        let runs = [(); 6].map(|()| scope.spawn(|| bank.reconcile(&file, "--apply --json")));
        runs.map(|run| counts(&run.join().unwrap().json_lines()[0])).into()
    });
    reports.sort();
    assert_eq!(reports[..2], ["1 backfilled, 1 manual", "1 matched, 1 manual"]);
    assert_eq!(bank.total("ada"), "10.00");
    bank.case("unknown_account");
}

#[test]
fn from_makes_one_statement_stand_for_several_days() {
    let bank = Bank::new();
    bank.notify(2, &["A ada 10", "GHOST bo 5"]);
    bank.notify(4, &["B ada 20"]);
    let file = table(2, &["A ada 10"]) + "C,bo,7,2026-03-03\nB,ada,20,2026-03-04\n";
    let plan = |options: &str| {
        let ran = bank.reconcile(&file, &format!("--json --date 2026-03-04 {options}"));
        counts(&ran.json_lines()[0])
    };
    // As a statement of the 4th alone, it says nothing of what is missing on the 2nd.
    assert_eq!(plan(""), "2 matched, 1 backfilled");
    assert_eq!(plan("--from 2026-03-02 --apply"), "2 matched, 1 backfilled, 1 carried");
    bank.run(5, NOTHING, "1 reversed");
    assert_eq!([bank.total("ada"), bank.total("bo")], ["30.00", "7.00"]);
    bank.reconcile(&file, "--date 2026-03-04 --from 2026-03-05").failure("2026-03-05");
}
