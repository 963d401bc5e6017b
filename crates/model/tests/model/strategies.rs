//! Random valid operations, as JSON.

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

/// Each operation's fields. A `?` marks an optional one; `at` stands for all four details.
const STEPS: &[&str] = &[
    "deposit account asset amount at?",
    "withdraw account asset amount if_version? at?",
    "transfer from to asset amount if_version? at?",
    "freeze id account asset amount expires_at? if_version? at?",
    "freeze id account asset amount ttl_seconds",
    "extend hold amount expires_at? at?",
    "settle hold to amount final? spent? at?",
    "unfreeze hold amount? at?",
    "unfreeze hold spent",
];
const OTHERS: &[&str] = &[
    "define_asset asset scale",
    "open_account account customer? metadata?",
    "update_account id account status? customer? metadata?",
    "update_customer id customer metadata",
    "set_overdraft id account asset limit",
    "deposit channel reference account asset amount at?",
    "withdraw channel reference account asset amount",
    "settle reference hold to amount",
    "atomic id steps at?",
    "reverse id of at?",
    "record id account asset amount at counterparty? balance? revision?",
    "record id account revision deleted",
];

/// Names with everything that JSON must escape. A colon would be wrong in a channel's name.
fn name() -> impl Strategy<Value = Value> {
    let letters = select(&['a', 'B', '7', ' ', '"', '\\', '/', 'é', '钱', '💰'][..]);
    prop::collection::vec(letters, 1..8).prop_map(|letters| String::from_iter(letters).into())
}

fn value(field: &str) -> BoxedStrategy<Value> {
    match field {
        "amount" | "spent" | "limit" | "balance" => (1..u64::MAX, 0..1000)
            .prop_map(|(whole, part)| format!("{whole}.{part}").into())
            .boxed(),
        "if_version" | "ttl_seconds" | "revision" => any::<u64>().prop_map(Value::from).boxed(),
        "scale" => (0..=18).prop_map(Value::from).boxed(),
        "final" | "deleted" => Just(json!(true)).boxed(),
        "status" => select(&["open", "blocked", "closed"][..]).prop_map(Value::from).boxed(),
        "at" | "expires_at" => (1900..2100, 0..1_000_000)
            .prop_map(|(year, micros)| format!("{year}-03-01T07:00:00.{micros:06}+08:00").into())
            .boxed(),
        "metadata" => name().prop_map(|name| json!({"a": [1, name], "b": {"c": null}})).boxed(),
        "steps" => prop::collection::vec(select(STEPS).prop_flat_map(shaped), 1..4)
            .prop_map(Value::from)
            .boxed(),
        _ => name().boxed(),
    }
}

fn shaped(shape: impl AsRef<str>) -> BoxedStrategy<Value> {
    let shape = shape.as_ref().replace(" at", " kind? memo? metadata? at");
    let (op, fields) = shape.split_once(' ').unwrap();
    let field = |field: &str| {
        let (name, required) = (field.trim_end_matches('?').to_owned(), !field.ends_with('?'));
        (value(&name), any::<bool>())
            .prop_map(move |(value, given)| (required || given).then(|| (name.clone(), value)))
    };
    let op = ("op".to_owned(), json!(op));
    Vec::from_iter(fields.split(' ').map(field))
        .prop_map(move |fields| fields.into_iter().flatten().chain([op.clone()]).collect())
        .boxed()
}

pub fn operation() -> impl Strategy<Value = Value> {
    let alone = STEPS.iter().map(|step| format!("{} id", step.replace(" id", "")));
    select(Vec::from_iter(alone.chain(OTHERS.iter().map(ToString::to_string))))
        .prop_flat_map(shaped)
}
