//! Kept runs, their reports, and profiles.

use std::fs;

use serde_json::json;

use super::{Bank, counts, payment, table};

#[test]
fn a_run_is_kept_with_its_file_and_its_report_in_every_form() {
    let mut bank = Bank::new();
    bank.notify(2, &["A ada 10", "GHOST bo 5"]);
    let lines = ["A ada 10", "=B bo 2.5"];
    bank.reconcile(&table(2, &lines), "--report plan.csv").success();
    let report = bank.run(2, &lines, "1 matched, 1 backfilled, 1 carried");
    assert_eq!([&report["totals"][0]["bank"], &report["totals"][0]["ledger"]], ["12.50", "15.00"]);
    bank.run(2, &lines, "2 matched, 1 carried");
    bank.0.restart();

    assert_eq!(bank.cli(&["runs", "1", "--json"]).json_lines(), [report]);
    let text = bank.cli(&["runs", "1", "--report", "run.csv", "--statement", "file.csv"]);
    assert!(text.success().starts_with("bank, 2026-03-02: 1 matched, 1 backfilled, 1 carried"));
    let saved = |name| fs::read_to_string(bank.folder.path().join(name)).unwrap();
    assert_eq!(saved("file.csv"), table(2, &lines));
    assert!(saved("run.csv").contains("bank,backfilled,'=B,bo,USD,2.50,"), "{}", saved("run.csv"));
    assert_eq!(saved("run.csv"), saved("plan.csv"));
    bank.cli(&["runs", "1", "--report", "run.xlsx"]).success();
    let book = bank.cli(&["statement", "run.xlsx", "--column", "date=at", "--json"]);
    assert_eq!(book.json_lines()[0]["totals"]["USD"]["in"], "27.50");

    let (_, page) = bank.get("/v1/reconciliations?channel=bank&limit=1");
    assert_eq!([&page["runs"][0]["run"], &page["next"]], [2, 2]);
    let (_, page) = bank.get("/v1/reconciliations?cursor=2");
    assert_eq!((&page["runs"][0]["backfilled"], &page["next"]), (&json!(1), &json!(null)));
    assert_eq!(bank.get("/v1/reconciliations?channel=world").1["runs"], json!([]));
    bank.cli(&["runs", "3"]).failure("there is no run 3");
}

#[test]
fn keeping_a_stopped_run_books_nothing_even_if_the_stop_has_gone() {
    let bank = Bank::new();
    bank.notify(2, &["A ada 1", "B ada 1", "C ada 1"]);
    let send = |options: &str| {
        let path = format!("/v1/reconciliations?channel=bank&{options}");
        bank.http("POST", &path, &table(2, &["X bo 7"]))
    };
    let (_, kept) = send("keep=true");
    assert_eq!((&kept["state"], &kept["run"]), (&json!("stopped"), &json!(1)));
    bank.case("stopped");
    assert_eq!(send("keep=true&approve=true").1["state"], "planned");

    for reference in ["A", "B", "C"] {
        bank.apply(json!({"op": "reverse", "id": reference, "of": format!("bank:{reference}")}));
    }
    let (_, plan) = send("keep=true");
    assert_eq!((&plan["state"], &plan["run"]), (&json!("planned"), &json!(null)));
    assert_eq!((counts(&plan), &plan["stops"]), ("1 backfilled".into(), &json!([])));
    assert_eq!(send("keep=true&apply=true").0, 400);
    assert_eq!(bank.get("/v1/accounts/bo/history").1["entries"], json!([]));
    assert_eq!(bank.get("/v1/reconciliations").1["runs"].as_array().unwrap().len(), 1);
}

#[test]
fn a_report_has_just_the_fields_that_the_api_describes() {
    let bank = Bank::new();
    let (_, report) =
        bank.http("POST", "/v1/reconciliations?channel=bank", &table(2, &["A ada 1"]));
    let (_, description) = bank.get("/openapi.json");
    let names = |object: &serde_json::Value| {
        object.as_object().unwrap().keys().cloned().collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(names(&report), names(&description["components"]["schemas"]["Run"]["properties"]));
}

#[test]
fn options_come_from_the_command_then_saved_profiles_then_the_configuration() {
    let bank = Bank::with_config("[channels.bank.profile]\ncutoff = '17:00'\nfee_account = 'bo'");
    bank.apply(
        json!({"op": "set_overdraft", "id": "o", "account": "bo", "asset": "USD", "limit": 9}),
    );
    bank.apply(payment("01T18:00:00Z", "A ada 1"));
    let file = "Beleg;Kunde;Betrag;Kosten;Tag\nB;ada;1.200,50;0,30;02.03.2026\n";
    bank.reconcile(file, "").failure("--column");
    bank.reconcile(file, "--profile german").failure("no saved profile");
    let save =
        |options: &str| bank.cli(&format!("profile save {options}").split(' ').collect::<Vec<_>>());
    save("bank --column reference=Beleg --column account=Kunde --column fee=Kosten").success();
    save("german --column amount=Betrag --column date=Tag --date-format mdy").success();
    save("wrong --timezone Atlantis").failure("--timezone");
    let ran = bank.reconcile(file, "--profile german --date-format dmy --apply --json");
    assert_eq!(counts(&ran.json_lines()[0]), "1 backfilled, 1 carried, 1 fees", "{ran:?}");
    assert_eq!([bank.total("ada"), bank.total("bo")], ["1201.50", "-0.30"]);

    bank.cli(&["profile", "remove", "bank"]).success();
    let german = json!({"columns": ["amount=Betrag", "date=Tag"], "date_format": "mdy"});
    assert_eq!(
        bank.cli(&["profile", "list", "--json"]).json_lines(),
        [json!({"profiles": {"german": german}})]
    );
    assert_eq!(bank.http("PUT", "/v1/profiles/typo", r#"{"cut_off": "17:00"}"#).0, 400);
}

#[test]
fn what_cannot_be_run_is_an_error_that_names_the_cause() {
    let bank = Bank::new();
    bank.reconcile(&table(2, &["A ada 1,5"]), "--apply").failure("line 2");
    bank.cli(&["reconcile", "none.csv", "--channel", "bank"]).failure("cannot read none.csv");
    bank.cli(&["reconcile", "-", "--channel", "ada"]).failure("is not a channel");
    bank.apply(json!({"op": "define_asset", "asset": "EUR", "scale": 2}));
    bank.reconcile(&table(2, &["A ada 1"]), "--apply").failure("give --asset");
    assert_eq!(bank.get("/v1/reconciliations").1["runs"], json!([]));
}
