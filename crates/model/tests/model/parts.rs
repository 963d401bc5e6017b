//! What a source that is not the JSON of an operation uses.

use tallyhold_model::wire::{Arena, Field, Fields, read_object};

fn fields(json: &str) -> Fields<'_> {
    let mut fields = Fields::new();
    fields.read_json(json).unwrap();
    fields
}

#[test]
fn steps_that_are_given_apart_read_as_their_json_does() {
    let (arena, settle) = (Arena::new(), r#"{"op":"settle","hold":"h","to":"a","amount":1}"#);
    for (op, steps, is_valid) in [
        ("atomic", vec![settle, settle], true),
        ("atomic", vec![settle, r#"{"op":"settle"}"#], false),
        ("atomic", vec![r#"{"op":"atomic"}"#], false),
        ("atomic", vec![], false),
        (r#"reverse","of":"x"#, vec![settle], false),
    ] {
        let head = format!(r#"{{"op":"{op}","id":"i""#);
        let whole = format!(r#"{head},"steps":[{}]}}"#, steps.join(","));
        let (head, steps) = (head + "}", Vec::from_iter(steps.into_iter().map(fields)));
        let (mut apart, whole) = (fields(&head), fields(&whole));
        apart.set_steps(&steps);
        assert_eq!(apart.operation(&arena), whole.operation(&arena));
        assert_eq!(apart.operation(&arena).is_ok(), is_valid);
    }
}

#[test]
fn an_id_is_lacking_only_where_nothing_stands_in_for_it() {
    for (op, given, lacks) in [
        ("deposit", Field::Account, true),
        ("deposit", Field::Id, false),
        ("deposit", Field::Reference, false),
        ("open_account", Field::Account, false),
        ("define_asset", Field::Asset, false),
    ] {
        let mut fields = Fields::new();
        fields.set(Field::Op, op);
        fields.set(given, "x");
        assert_eq!(fields.lacks_id(&Arena::new()), lacks, "{op} {given:?}");
    }
}

#[test]
fn any_object_gives_the_json_of_its_members() {
    let mut members = Vec::new();
    let json = r#" { "a" : "é", "\u0062":"\n","c": [1, {"d": 2}] ,"":"", "e":1.50 } "#;
    read_object(json, |name, value| members.push(format!("{name}={value}"))).unwrap();
    assert_eq!(members, [r#"a="é""#, r#"b="\n""#, r#"c=[1, {"d": 2}]"#, r#"="""#, "e=1.50"]);
    for (json, cause) in [
        ("[]", "no JSON object"),
        ("", "not JSON"),
        ("{}x", "not JSON"),
        (r#"{"a":1,}"#, "not JSON"),
    ] {
        assert!(read_object(json, |_, _| {}).unwrap_err().message.contains(cause), "{json}");
    }
}
