//! The watched folder.

use std::fs;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Bank, table};
use crate::harness::eventually;

#[test]
fn files_are_run_once_as_they_come_and_a_bad_one_is_a_case() {
    let mut bank = Bank::with_config("[channels.bank]\nfolder = 'inbox'");
    let inbox = bank.folder.path().join("inbox");
    fs::create_dir(&inbox).unwrap();
    fs::write(inbox.join("a.csv.part"), table(2, &["X ada 100"])).unwrap();
    fs::write(inbox.join("a.csv"), table(2, &["A ada 10"])).unwrap();
    fs::write(inbox.join("b.csv"), "no statement").unwrap();
    eventually("the case", || bank.open_cases().pop());
    assert_eq!(bank.case("unreadable")["detail"]["file_name"], "b.csv");

    bank.0.restart();
    fs::write(inbox.join("a.csv"), table(2, &["A ada 10"])).unwrap();
    fs::write(inbox.join("quiet_20260303.csv"), table(3, super::NOTHING)).unwrap();
    let second = || Some(bank.get("/v1/reconciliations/2").1).filter(|it| it["state"] == "applied");
    assert_eq!(eventually("the second run", second)["days"]["last"], "2026-03-03");
    assert_eq!(bank.total("ada"), "10.00");
}

#[test]
fn a_statement_that_has_not_come_is_a_case_until_it_does() {
    // In this zone it is now about noon, so the day cannot change during the test.
    let now = TimeZone::UTC.to_datetime(Timestamp::now());
    let zone = format!("{:+03}:00", 12 - now.hour());
    let bank = Bank::with_config(&format!(
        "[channels.bank]\nfolder = 'inbox'\nrun_at = '07:30'\nprofile.timezone = '{zone}'"
    ));
    let (inbox, yesterday) = (bank.folder.path().join("inbox"), now.date().yesterday().unwrap());
    fs::create_dir(&inbox).unwrap();
    eventually("the case", || bank.open_cases().pop());
    assert_eq!(bank.case("missing")["detail"]["day"], yesterday.to_string());
    fs::write(
        inbox.join("late.csv"),
        format!("reference,account,amount,date\nA,ada,10,{yesterday}\n"),
    )
    .unwrap();
    eventually("the case to be withdrawn", || bank.open_cases().is_empty().then_some(()));
    assert_eq!(bank.total("ada"), "10.00");
}
