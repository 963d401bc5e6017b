//! Operations keep their meaning through JSON and the stored form, and compare by value.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};
use tallyhold_model::wire::{OperationJson, difference};
use tallyhold_model::{Command, Commands, Operation, decode_commands};

use crate::strategies::operation;
use crate::{read, read_each, seeded};

fn show(operation: &Operation<'_>) -> String {
    serde_json::to_string(&OperationJson::new(operation)).unwrap()
}

fn differs(first: impl ToString, again: impl ToString) -> Option<String> {
    let again = again.to_string();
    read(&first.to_string(), |first| read(&again, |again| difference(first, again)).unwrap())
        .unwrap()
}

#[test]
fn repeats_are_compared_by_value() {
    let open = |rest: &str| format!(r#"{{"op":"open_account","account":"a",{rest}}}"#);
    for (first, again, field) in [
        (r#""customer":"x""#, r#""customer":["x"]"#, None),
        (r#""customer":["x","y"]"#, r#""customer":["y","x"]"#, None),
        (r#""customer":"x""#, r#""customer":"X""#, Some("customer")),
        (r#""channel":false"#, r#""channel":null"#, None),
        (r#""channel":false"#, r#""channel":true"#, Some("channel")),
        (r#""metadata":{"a":1.0,"b":"é"}"#, r#""metadata":{ "b":"\u00e9", "a":1 }"#, None),
        (r#""metadata":{"a":[1,2]}"#, r#""metadata":{"a":[2,1]}"#, Some("metadata")),
        (r#""metadata":{"a":1}"#, r#""metadata":{"a":"1"}"#, Some("metadata")),
        (
            r#""metadata":{"a":9007199254740993}"#,
            r#""metadata":{"a":9007199254740992}"#,
            Some("metadata"),
        ),
    ] {
        assert_eq!(differs(open(first), open(again)).as_deref(), field, "{first} and {again}");
    }
}

#[test]
fn a_difference_in_a_step_names_the_step() {
    let atomic = |amounts: &[&str]| {
        let step = |amount| json!({"op": "unfreeze", "hold": "h", "amount": amount});
        json!({"op": "atomic", "id": "a", "steps": Vec::from_iter(amounts.iter().map(step))})
    };
    assert_eq!(differs(atomic(&["1", "2"]), atomic(&["1.0", "2.00"])), None);
    assert_eq!(differs(atomic(&["1", "2"]), atomic(&["1", "3"])).unwrap(), "steps[1].amount");
    assert_eq!(differs(atomic(&["1", "2"]), atomic(&["1"])).unwrap(), "steps");
}

/// Pieces that break JSON, or that are valid JSON in the wrong place.
const SPLINTERS: &[&str] = &[
    "",
    "\"",
    "\\",
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    "null",
    "-",
    "1e999",
    "\\ud800",
    "\\u0000",
    "\0",
    "é",
    "\u{feff}",
    "[[[[[[[[",
    "\"op\":\"atomic\",",
    "\"steps\":[{}],",
    "99999999999999999999999",
];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_operation_is_shown_as_it_was_sent(json in operation()) {
        let shown = read(&json.to_string(), show).unwrap();
        let debug = |json: &str| read(json, |operation| format!("{operation:?}")).unwrap();
        prop_assert_eq!(debug(&shown), debug(&json.to_string()));
    }

    #[test]
    fn the_stored_form_reads_back(json in operation()) {
        read(&json.to_string(), |operation| {
            let mut commands = Commands::new();
            commands.push(operation).unwrap();
            commands.push_retry(operation).unwrap();
            let decoded = Result::<Vec<_>, _>::from_iter(decode_commands(commands.as_bytes()));
            let sent = [Command::Operation(operation.clone()), Command::Retry(operation.clone())];
            assert_eq!(decoded.unwrap(), sent);
            assert_eq!(commands.id(1), operation.id);
        })
        .unwrap();
    }

    #[test]
    fn a_changed_field_is_named_unless_it_only_describes_money(first in operation(), pick: Index) {
        let fields = first.as_object().unwrap();
        let (field, value) = fields.iter().nth(pick.index(fields.len())).unwrap();
        let mut again = first.clone();
        again[field] = match (field.as_str(), value) {
            ("op" | "id" | "reference" | "channel" | "to" | "steps" | "deleted", _) => return Ok(()),
            ("at" | "expires_at", _) => json!("2222-02-02T00:00:00Z"),
            ("status", _) => json!(if value == "open" { "closed" } else { "open" }),
            ("metadata", _) => json!({}),
            (_, Value::String(text)) => json!(format!("1{text}")),
            (_, Value::Number(count)) => json!(u8::from(count.as_u64() == Some(0))),
            _ => json!(false),
        };
        let describes = ["at", "expires_at", "ttl_seconds", "kind", "memo", "metadata"];
        let moves_money = read(&first.to_string(), |first| first.action.moves_money()).unwrap();
        let expected = (!(moves_money && describes.contains(&field.as_str()))).then_some(field);
        prop_assert_eq!(differs(&first, &again), expected.cloned());
        prop_assert_eq!(differs(&again, &first), expected.cloned());
        prop_assert_eq!(differs(&first, format!("{first:#}")), None);
    }

    #[test]
    fn damaged_json_is_refused_briefly_or_is_a_sound_operation(
        json in operation(),
        cuts in prop::collection::vec((any::<Index>(), 0..12_usize, select(SPLINTERS)), 16),
    ) {
        for whole in [json.to_string(), format!("[{json},{json}]")] {
            for (at, length, splinter) in &cuts {
                let mut text = whole.clone();
                let start = text.floor_char_boundary(at.index(text.len()));
                text.replace_range(start..text.floor_char_boundary(start + length), splinter);
                for result in read_each(&text, show).unwrap_or_else(|problem| vec![Err(problem)]) {
                    match result {
                        Ok(shown) => prop_assert_eq!(read(&shown, show), Ok(shown)),
                        Err(problem) => prop_assert!((1..1000).contains(&problem.message.len())),
                    }
                }
            }
        }
    }
}
