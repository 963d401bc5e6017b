//! Bad input gets a code and a message that names the field, and spoils nothing beside it.

use serde_json::{Value, json};
use tallyhold_model::Code::{self, *};
use tallyhold_model::{MEMO_BYTES_MAX, METADATA_BYTES_MAX, METADATA_DEPTH_MAX, STEPS_MAX};

use crate::{read, read_each};

#[track_caller]
fn check(json: &str, code: Code, words: &str) {
    let problem = read(json, |_| ()).expect_err(json);
    assert_eq!(problem.code, code, "{json}: {problem}");
    assert!(problem.message.contains(words), "{json}: {problem:?} lacks {words:?}");
    assert!(problem.message.len() < 300, "{problem}");
}

/// Spoils a valid operation with each set of fields in turn. `null` takes a field away.
#[track_caller]
fn check_each(valid: Value, cases: &[(Value, Code, &str)]) {
    read(&valid.to_string(), |_| ()).unwrap();
    for (fields, code, words) in cases {
        let mut json = valid.clone();
        json.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        check(&json.to_string(), *code, words);
    }
}

fn nested(depth: usize) -> Value {
    (0..depth).fold(json!("[{"), |inner, _| json!({"a": inner}))
}

fn deposit() -> Value {
    json!({"op": "deposit", "id": "d", "account": "ada", "asset": "USD", "amount": "1"})
}

#[test]
#[rustfmt::skip]
fn common_fields() {
    check_each(deposit(), &[
        (json!({"op": null}), MissingField, "op is missing"),
        (json!({"op": "Deposit"}), UnknownOp, r#"op "Deposit""#),
        (json!({"amuont": "1"}), UnknownField, "amuont"),
        (json!({"ttl_seconds": 5}), UnknownField, "ttl_seconds"),
        (json!({"id": null}), MissingField, "id is missing"),
        (json!({"id": ""}), InvalidField, "id must be 1 to 128 bytes"),
        (json!({"id": 17}), InvalidField, "id must be a string"),
        (json!({"id": "钱".repeat(43)}), InvalidField, "id must be 1 to 128 bytes long, not 129"),
        (json!({"account": "a\nb"}), InvalidField, r#"account "a\nb" has a control"#),
        (json!({"asset": "a\u{85}"}), InvalidField, "asset"),
        (json!({"amount": null}), MissingField, "amount is missing"),
        (json!({"amount": "1e"}), InvalidAmount, r#"amount "1e" is not a decimal"#),
        (json!({"amount": [1]}), InvalidAmount, "amount"),
        (json!({"amount": "x".repeat(100_000)}), InvalidAmount, "amount"),
        (json!({"amount": 0}), InvalidAmount, "amount must be above zero"),
        (json!({"amount": -1}), InvalidAmount, "amount must be above zero"),
        (json!({"amount": "0.0000000000000000001"}), TooPrecise, "amount"),
        (json!({"amount": "1".repeat(35)}), Overflow, "amount"),
        (json!({"at": "2026-01-01"}), InvalidTime, "at \"2026-01-01\""),
        (json!({"at": "2026-01-01T09:00:00"}), InvalidTime, "with an offset"),
        (json!({"at": "9999-12-31T23:59:59Z"}), InvalidTime, "to 9999-12-30"),
        (json!({"kind": ""}), InvalidField, "kind"),
        (json!({"memo": "m".repeat(MEMO_BYTES_MAX + 1)}), InvalidField, "memo"),
        (json!({"metadata": [1]}), InvalidField, "metadata must be a JSON object"),
        (json!({"metadata": {"a": "m".repeat(METADATA_BYTES_MAX)}}), InvalidField, "metadata"),
        (json!({"metadata": nested(METADATA_DEPTH_MAX + 1)}), InvalidField, "metadata is nested"),
    ]);
}

#[test]
#[rustfmt::skip]
fn payments() {
    check_each(deposit(), &[
        (json!({"channel": "bank"}), MissingField, "reference is missing"),
        (json!({"id": null, "reference": "7"}), MissingField, "channel is missing"),
        (json!({"channel": "bank", "reference": "7"}), InvalidField, "id cannot be given"),
        (json!({"id": null, "channel": "bank", "reference": ""}), InvalidField, "reference"),
        // Its refusal would be kept under `bank:a:b`, which is the id of one of `bank`'s payments.
        (json!({"op": "withdraw", "id": null, "channel": "bank:a", "reference": "b"}), InvalidField, "channel \"bank:a\""),
    ]);
    check_each(json!({"op": "settle", "reference": "b", "hold": "h", "to": "bank", "amount": 1}), &[
        (json!({"to": "bank:a"}), InvalidField, "to \"bank:a\""),
        (json!({"final": "yes"}), InvalidField, "final must be true or false"),
        (json!({"spent": -1}), InvalidAmount, "spent"),
    ]);
}

#[test]
#[rustfmt::skip]
fn holds_and_atomics() {
    check_each(deposit(), &[
        (json!({"op": "freeze", "ttl_seconds": -1}), InvalidField, "ttl_seconds"),
        (json!({"op": "freeze", "if_version": 1.5}), InvalidField, "if_version"),
        (json!({"op": "freeze", "ttl_seconds": 1, "expires_at": "2026-01-01T00:00:00Z"}), InvalidField, "expires_at or ttl_seconds"),
    ]);
    let cancel = json!({"op": "unfreeze", "hold": "h"});
    check_each(json!({"op": "unfreeze", "id": "u", "hold": "h"}), &[
        (json!({"amount": 1, "spent": 1}), InvalidField, "amount or spent"),
        (json!({"amount": 0}), InvalidAmount, "amount"),
        (json!({"op": "extend"}), MissingField, "amount or expires_at"),
    ]);
    check_each(json!({"op": "atomic", "id": "a", "steps": vec![&cancel; STEPS_MAX]}), &[
        (json!({"steps": []}), InvalidField, "steps must list 1 to 1000"),
        (json!({"steps": vec![&cancel; STEPS_MAX + 1]}), InvalidField, "not 1001"),
        (json!({"steps": {}}), InvalidField, "steps must be a list"),
        (json!({"steps": [cancel, 5]}), InvalidJson, "steps[1]"),
        (json!({"steps": [cancel, deposit()]}), InvalidField, "steps[1]: only a freeze step"),
        (json!({"steps": [{"op": "atomic", "steps": []}]}), InvalidField, "steps[0]: op atomic"),
        (json!({"steps": [{"op": "reverse", "of": "d"}]}), InvalidField, "steps[0]: op reverse"),
        (json!({"steps": [{"op": "freeze", "account": "a", "asset": "X", "amount": 1}]}), InvalidField, "steps[0]: id"),
        (json!({"steps": [{"op": "extend", "hold": "h", "amount": -1}]}), InvalidAmount, "steps[0]: amount"),
    ]);
}

#[test]
#[rustfmt::skip]
fn setting_up_and_records() {
    check(r#"{"op":"define_asset","asset":"X","scale":19}"#, InvalidField, "scale must be 0 to 18");
    check(r#"{"op":"update_customer","id":"u","customer":"c"}"#, MissingField, "metadata");
    check(r#"{"op":"set_overdraft","id":"o","account":"a","asset":"X","limit":-1}"#, InvalidAmount, "limit");
    check_each(json!({"op": "open_account", "account": "a:b"}), &[
        (json!({"channel": true}), InvalidField, "account \"a:b\" is a channel"),
        (json!({"open_on_deposit": true}), InvalidField, "open_on_deposit"),
        (json!({"customer": ["c", 5]}), InvalidField, "customer"),
        (json!({"op": "update_account", "id": "u", "status": "frozen"}), InvalidField, "status"),
    ]);
    check_each(deposit(), &[(json!({"op": "record"}), MissingField, "at is missing")]);
}

#[test]
fn text_that_is_not_an_operation() {
    check("", InvalidJson, "not JSON");
    check(r#"{"op":"deposit""#, InvalidJson, "not JSON");
    check(&format!("{0} {0}", deposit()), InvalidJson, "trailing");
    check("17", InvalidJson, "must be a JSON object");
    check(r#"{"op":"reverse","id":"r","of":"a","of":"b"}"#, InvalidField, "of is given twice");
    check(r#"{"op":"reverse","id":"\ud800","of":"a"}"#, InvalidField, "id must be a string");
    check(&json!(vec![deposit(); 5]).to_string(), TooLarge, "has 5 operations; the limit is 4");
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    check(&format!(r#"{{"op":"atomic","id":"a","steps":{deep}}}"#), InvalidJson, "steps[0]");
}

#[test]
fn values_at_their_limits_are_taken() {
    let mut json = deposit();
    json["id"] = "i".repeat(128).into();
    json["memo"] = "m".repeat(MEMO_BYTES_MAX).into();
    json["metadata"] = nested(METADATA_DEPTH_MAX);
    assert_eq!(read(&format!("\u{feff} {json:#}\r\n"), |_| ()), Ok(()));
}

#[test]
fn a_bad_operation_leaves_its_neighbours_alone() {
    for bad in [json!(null), json!([[]]), json!({"op": "deposit", "amount": {}}), json!({"x": 1})] {
        let results = read_each(&json!([deposit(), bad, deposit()]).to_string(), |_| ()).unwrap();
        assert_eq!(Vec::from_iter(results.iter().map(Result::is_ok)), [true, false, true], "{bad}");
    }
}
