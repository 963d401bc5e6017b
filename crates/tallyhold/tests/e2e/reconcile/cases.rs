//! What a person does about a difference, and what later runs make of it.

use serde_json::{Value, json};

use super::{Bank, NOTHING, payment};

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
