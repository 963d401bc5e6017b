//! What a person does about a difference, and what later runs make of it.

use serde_json::{Value, json};

use super::{Bank, NOTHING, counts, payment, table};

#[test]
fn a_reversed_payment_on_a_later_file_is_a_case_and_booking_it_pays_once() {
    let bank = Bank::new();
    bank.notify(2, &["A ada 10"]);
    bank.run(2, NOTHING, "1 carried");
    bank.run(3, NOTHING, "1 reversed");
    bank.run(6, &["A ada 10"], "1 manual");
    bank.run(6, &["A ada 10"], "1 manual");
    let case = bank.case("reversed");
    let (theirs, ours) = (&case["detail"]["theirs"], &case["detail"]["ours"][0]);
    assert_eq!(
        [&theirs["amount"], &ours["id"], &ours["at"]],
        ["10.00", "bank:A", "2026-03-02T12:00:00Z"]
    );
    assert!(bank.act(&case, "book", Value::Null).starts_with("done"));
    bank.act(&case, "book", Value::Null);
    bank.run(5, NOTHING, "");
    bank.run(7, NOTHING, "");
    bank.run(6, &["A ada 10"], "1 matched");
    assert_eq!(bank.total("ada"), "10.00");
}

#[test]
fn a_refused_withdrawal_on_the_file_is_booked_once_there_are_funds() {
    let bank = Bank::new();
    assert_eq!(bank.post("/v1/operations", &payment("02T12:00:00Z", "W ada -10")).0, 409);
    bank.run(2, &["W ada -10"], "1 manual");
    let case = bank.case("refused");
    assert!(bank.act(&case, "book", Value::Null).starts_with("failed: ada has 0.00"));
    bank.notify(9, &["A ada 25"]);
    assert!(bank.act(&case, "book", Value::Null).starts_with("done"));
    bank.run(2, &["W ada -10"], "1 matched");
    assert_eq!(bank.total("ada"), "15.00");
}

#[test]
fn booking_a_line_that_differs_replaces_the_posting() {
    let bank = Bank::new();
    bank.notify(2, &["A ada 10"]);
    bank.run(2, &["A ada 12"], "1 manual");
    assert!(bank.act(&bank.case("differs"), "book", Value::Null).ends_with("bank:A is reversed"));
    bank.run(2, &["A ada 12"], "1 matched");
    bank.run(3, NOTHING, "");
    assert_eq!(bank.total("ada"), "12.00");
}

#[test]
fn a_line_for_no_known_account_is_booked_to_one_that_a_person_names() {
    let bank = Bank::new();
    bank.run(2, &["A adda 10"], "1 manual");
    let case = bank.case("unknown_account");
    assert!(bank.act(&case, "book", json!({"acount": "ada"})).starts_with("failed: input"));
    assert_eq!(bank.act(&case, "book", json!({"account": "ada"})), "done: bank:A is booked to ada");
    bank.run(2, &["A adda 10"], "1 matched");
    bank.run(3, NOTHING, "");
    assert_eq!(bank.total("ada"), "10.00");
}

#[test]
fn lines_that_fit_alike_are_matched_by_a_person_each_to_its_own_posting() {
    let bank = Bank::new();
    bank.notify(2, &["A ada 10", "B ada 10"]);
    let lines = ["- ada 10", "- ada 10"];
    bank.run(2, &lines, "2 carried, 2 manual");
    let [first, second] = &bank.open_cases()[..] else { panic!("two lines make two cases") };
    assert!(bank.act(first, "match", Value::Null).starts_with("failed: name the operations"));
    assert!(bank.act(first, "match", json!({"ids": ["bank:A"]})).starts_with("done"));
    assert!(bank.act(second, "match", json!({"ids": ["bank:A"]})).ends_with("another line"));
    assert!(bank.act(second, "match", json!({"ids": ["bank:B"]})).starts_with("done"));
    bank.run(3, NOTHING, "");
    bank.run(2, &lines, "2 matched");
    assert_eq!(bank.total("ada"), "20.00");
}

#[test]
fn money_already_spent_is_a_case_to_reverse_later_or_to_dismiss() {
    let bank = Bank::new();
    let pay = |id: &str, from: &str, to: &str| {
        bank.apply(json!({"op": "transfer", "id": id, "from": from, "to": to, "asset": "USD", "amount": 4}));
    };
    bank.notify(2, &["A ada 10", "B bo 10"]);
    pay("1", "ada", "world");
    pay("2", "bo", "world");
    bank.run(2, NOTHING, "2 carried");
    bank.run(3, NOTHING, "2 manual");
    let [of_ada, of_bo] = &bank.open_cases()[..] else { panic!("two postings make two cases") };
    assert!(bank.act(of_ada, "reverse", Value::Null).starts_with("failed"));
    pay("3", "world", "ada");
    assert_eq!(bank.act(of_ada, "reverse", Value::Null), "done: bank:A is reversed");
    assert!(bank.act(of_bo, "dismiss", Value::Null).starts_with("done"));
    bank.run(4, NOTHING, "");
    assert_eq!([bank.total("ada"), bank.total("bo")], ["0.00", "6.00"]);
}

#[test]
fn of_the_lines_that_share_a_reference_one_is_left_for_its_posting() {
    for (first, second) in [("book", "match"), ("match", "book"), ("dismiss", "book")] {
        let bank = Bank::new();
        bank.notify(2, &["A ada 10"]);
        bank.run(2, &["A ada 10", "A ada 10"], "2 manual");
        let [one, other] = &bank.open_cases()[..] else { panic!("two lines make two cases") };
        assert!(bank.act(one, first, Value::Null).starts_with("done"));
        if first == "book" {
            assert!(bank.act(other, "book", Value::Null).ends_with("has been paid; match it"));
        }
        assert!(bank.act(other, second, Value::Null).starts_with("done"));
        assert_eq!(bank.total("ada"), "20.00");
    }
}

#[test]
fn of_lines_that_fit_alike_only_those_beyond_the_postings_can_be_booked() {
    let bank = Bank::new();
    bank.notify(2, &["A ada 10", "B ada 10"]);
    let lines = ["- ada 10"; 3];
    bank.run(2, &lines, "2 carried, 3 manual");
    let [first, second, third] = &bank.open_cases()[..] else { panic!("three lines") };
    assert!(bank.act(first, "book", Value::Null).starts_with("done"));
    assert!(bank.act(second, "book", Value::Null).ends_with("has been paid; match it"));
    assert!(bank.act(second, "match", json!({"ids": ["bank:A"]})).starts_with("done"));
    assert!(bank.act(third, "book", Value::Null).contains("left for bank:B"));
    bank.apply(json!({"op": "reverse", "id": "undo", "of": "bank:B"}));
    assert!(bank.act(third, "book", Value::Null).starts_with("done"));
    bank.run(2, &lines, "3 matched");
    assert_eq!(bank.total("ada"), "30.00");
}

#[test]
fn a_line_can_be_booked_once_another_statement_has_the_postings_that_it_fits() {
    let bank = Bank::new();
    bank.notify(2, &["A ada 10", "B ada 10"]);
    bank.run(2, &["- ada 10"], "2 carried, 1 manual");
    let case = bank.case("ambiguous");
    assert!(bank.act(&case, "book", Value::Null).starts_with("failed"));
    bank.run(3, &["A ada 10", "B ada 10"], "2 matched");
    assert!(bank.act(&case, "book", Value::Null).starts_with("done"));
    assert_eq!(bank.total("ada"), "30.00");
}

#[test]
fn a_line_that_is_needed_for_another_posting_is_no_spare() {
    let bank = Bank::new();
    bank.notify(2, &["A ada 10", "B bo 10"]);
    bank.run(2, &["- ada 10", "- - 10"], "2 carried, 2 manual");
    for case in &bank.open_cases() {
        assert!(bank.act(case, "book", json!({"account": "ada"})).ends_with("match it"));
    }
}

#[test]
fn lines_that_fit_more_postings_than_a_case_shows_offer_no_booking() {
    let bank = Bank::new();
    bank.notify(2, &Vec::from_iter((0..21).map(|number| format!("R{number} ada 10"))));
    let ran = bank.reconcile(&table(2, &["- ada 10"; 21]), "--apply --approve --json");
    assert_eq!(counts(&serde_json::from_str(ran.success()).unwrap()), "21 carried, 21 manual");
    let path = format!("/v1/cases/{}", bank.open_cases()[0]["id"].as_str().unwrap());
    assert_eq!(bank.post(&path, &json!({"action": "book", "note": "asked the bank"})).0, 400);
    assert_eq!(bank.total("ada"), "210.00");
}

#[test]
fn lines_that_share_a_reference_are_not_booked_beside_a_posting_of_their_sum() {
    let bank = Bank::new();
    bank.notify(2, &["A ada 25"]);
    bank.run(2, &["A ada 10", "A ada 15"], "2 manual");
    let cases = bank.open_cases();
    assert!(cases.iter().all(|case| bank.act(case, "book", Value::Null).starts_with("failed")));
    bank.apply(json!({"op": "reverse", "id": "undo", "of": "bank:A"}));
    assert!(cases.iter().all(|case| bank.act(case, "book", Value::Null).starts_with("done")));
    assert_eq!(bank.total("ada"), "25.00");
}

#[test]
fn a_line_whose_text_is_ambiguous_is_booked_under_its_own_reference() {
    let bank = Bank::new();
    bank.notify(2, &["INV1 ada 10", "INV2 ada 10"]);
    let file = "reference,account,amount,date,text\nC,ada,10,2026-03-02,INV1 INV2\n";
    bank.reconcile(file, "--apply").success();
    let case = bank.case("ambiguous");
    bank.run(3, &["INV1 ada 10", "INV2 ada 10"], "2 matched");
    assert_eq!(bank.act(&case, "book", Value::Null), "done: bank:C is booked to ada");
    bank.notify(2, &["C ada 10"]);
    assert_eq!(bank.total("ada"), "30.00");
}
