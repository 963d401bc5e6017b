//! The API description against the parser that it describes.

use model::Code;
use model::wire::Field;
use serde_json::{Map, Value, json};

use crate::harness::{funded, with};

fn sample(is_payment: bool, field: &str, schema: &Value) -> Value {
    match field {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        _ if schema["type"] == "boolean" => json!(true),
        "id" if is_payment => json!("x:x"),
        "at" | "expires_at" => json!("2030-01-01T00:00:00Z"),
        "metadata" => json!({}),
        "steps" => json!([{"op": "unfreeze", "hold": "x"}]),
        "amount" | "balance" | "limit" | "spent" | "scale" => json!(1),
        "ttl_seconds" | "if_version" | "revision" => json!(1),
        _ => json!("x"),
    }
}

/// Each form is sent with its required fields, then with each of them left out, then with each
/// other field of any operation added.
#[test]
fn every_form_of_operation_has_exactly_the_fields_described() {
    let server = funded();
    let mut client = server.admin();
    let description = server.client("").get("/openapi.json").ok();
    let schemas = description["components"]["schemas"].as_object().unwrap();
    let forms: Vec<_> =
        schemas.iter().filter(|(_, it)| it["properties"]["op"]["enum"].is_array()).collect();
    assert_eq!(forms.len(), 26);

    for &(name, form) in &forms {
        let is_step = name.ends_with("Step");
        let mut fault = |operation: &Value| {
            let atomic = json!({"op": "atomic", "id": "a", "steps": [operation]});
            let reply = client.submit(if is_step { atomic } else { operation.clone() });
            (reply.status == 400).then(|| reply.json(400)["code"].as_str().unwrap().to_owned())
        };
        let properties = &form["properties"];
        let is_payment = properties["reference"].is_object();
        let value = |field: &str| sample(is_payment, field, &properties[field]);
        let required = form["required"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
        let least: Map<_, _> = required.map(|field| (field.to_owned(), value(field))).collect();
        // These need one more field than the description can say.
        let base = |added: &str| match (&**name, added) {
            ("Extend" | "ExtendStep", _) => with(least.clone().into(), "amount", 1),
            (_, "open_on_deposit") => with(least.clone().into(), "channel", true),
            _ => least.clone().into(),
        };
        assert_eq!(fault(&base("")), None, "{name}");

        for field in Field::ALL.iter().map(|field| field.name()) {
            if least.contains_key(field) {
                let mut without = base("");
                without.as_object_mut().unwrap().remove(field);
                assert!(fault(&without).is_some(), "{name} does not need {field}");
            } else if properties[field].is_null() {
                let fault = fault(&with(base(""), field, value(field)));
                assert!(fault.is_some(), "{name} also takes {field}");
            } else {
                assert_eq!(fault(&with(base(field), field, value(field))), None, "{name}: {field}");
            }
        }
    }
}

#[test]
fn every_schema_that_is_referred_to_is_described() {
    let server = funded();
    let reply = server.client("").get("/openapi.json");
    let schemas = &reply.ok()["components"]["schemas"];
    let names = reply.text.split("\"#/components/schemas/").skip(1);
    for name in names.map(|rest| rest.split('"').next().unwrap()) {
        assert!(schemas[name].is_object(), "{name}");
    }
    assert!(Code::ALL.iter().all(|code| reply.text.contains(code.name())));
}
