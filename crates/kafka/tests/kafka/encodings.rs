//! Every way in which Debezium writes a decimal or a time, with a schema and without.

use model::wire::Field;
use serde_json::{Value, json};

use crate::{fails, field, reader};

/// What the field `wanted` of a record comes to when it is `{expression}` and the column `x` is
/// `value`. `kind` is the column's part of the schema, or else the type that the rule gives it.
fn read(wanted: Field, expression: &str, value: &Value, kind: &Value) -> Result<String, String> {
    let expression = format!("{{{expression}}}");
    let (amount, at) = if wanted == Field::At {
        ("1", &*expression)
    } else {
        (&*expression, "2026-01-01T00:00:00Z")
    };
    let types = kind.as_str().map(|name| format!("x = '{name}',")).unwrap_or_default();
    let mut reader = reader(&format!(
        "format = 'debezium'\n[[rules]]\ntypes = {{ {types} day = 'Date' }}\noperation = {{ op = 'record', \
         id = '1', account = 'a', asset = 'USD', amount = '{amount}', at = '{at}' }}"
    ));
    let mut event = json!({"op": "r", "source": {}, "after": {"x": value, "day": 17702}});
    if kind.is_object() {
        let mut column = kind.clone();
        column["field"] = json!("x");
        let schema = json!({"type": "struct", "fields": [{"field": "after", "fields": [column]}]});
        event = json!({"schema": schema, "payload": event});
    }
    field(&mut reader, &event.to_string(), wanted)
}

fn decimal(scale: i32) -> Value {
    let parameters = json!({"scale": scale.to_string(), "connect.decimal.precision": "38"});
    json!({"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": parameters})
}

#[test]
fn decimals() {
    let variable = json!({"type": "struct", "name": "io.debezium.data.VariableScaleDecimal"});
    for (value, kind, expected) in [
        (json!("/4U="), decimal(2), "-1.23"),
        (json!("/4U="), json!("decimal(2)"), "-1.23"),
        (json!("AIU="), decimal(2), "1.33"),
        (json!("AA=="), decimal(2), "0"),
        (json!("ew=="), decimal(-2), "12300"),
        (json!("MU3GRI2TOMFbCgAAAAc="), decimal(18), "1000000000000000.000000000000000007"),
        (json!("1234"), decimal(2), "-26588.24"),
        (json!(-1.23), decimal(2), "-1.23"),
        (json!({"scale": 2, "value": "/4U="}), variable, "-1.23"),
        (json!({"scale": 3, "value": "/4U="}), Value::Null, "-0.123"),
        (json!("1234"), json!({"type": "string"}), "1234"),
        (json!("1234"), json!("number"), "1234"),
        (json!("-12.50"), Value::Null, "-12.5"),
        (json!(1.5e21), json!({"type": "double"}), "1500000000000000000000"),
        (json!(1234), Value::Null, "1234"),
    ] {
        assert_eq!(
            read(Field::Amount, "x", &value, &kind).as_deref(),
            Ok(expected),
            "{value} {kind}"
        );
    }
}

#[test]
fn a_decimal_with_no_schema_and_no_scale_is_never_guessed() {
    for value in ["/4U=", "1234", "12E3"] {
        fails(read(Field::Amount, "x", &json!(value), &Value::Null), "may be a decimal in base64");
        fails(read(Field::Amount, "x * 1", &json!(value), &Value::Null), "\"decimal(SCALE)\"");
    }
    for value in ["", "1.23", &"A".repeat(48)] {
        fails(read(Field::Amount, "x", &json!(value), &decimal(2)), "is not a decimal in base64");
    }
    fails(read(Field::Amount, "x", &json!("NAN"), &json!({"type": "string"})), "is not a decimal");
}

/// Each is 15:13:16.945104 on 20 June 2018, or as much of that as it holds, and the zone is +08:00.
#[test]
fn times() {
    let (day, millis, micros) =
        ("2018-06-19T16:00:00Z", "2018-06-20T07:13:16.945Z", "2018-06-20T07:13:16.945104Z");
    let parts = json!({"year": 2018, "month": 6, "day": 20, "hour": 15, "minute": 13, "second": 16, "nanos": 945_104_000});
    let mut zoned = parts.clone();
    zoned["offsetSeconds"] = json!(7200);
    for (name, expression, value, expected) in [
        ("io.debezium.time.Date", "x", json!(17702), day),
        ("io.debezium.time.Date", "x", json!(-1), "1969-12-30T16:00:00Z"),
        ("org.apache.kafka.connect.data.Date", "x", json!(17702), day),
        ("io.debezium.time.Timestamp", "x", json!(1_529_507_596_945_u64), millis),
        ("org.apache.kafka.connect.data.Timestamp", "x", json!(1_529_507_596_945_u64), millis),
        ("io.debezium.time.MicroTimestamp", "x", json!(1_529_507_596_945_104_u64), micros),
        ("io.debezium.time.NanoTimestamp", "x", json!(1_529_507_596_945_104_999_u64), micros),
        ("io.debezium.time.ZonedTimestamp", "x", json!("2018-06-20T07:13:16.945104Z"), micros),
        ("io.debezium.time.IsoTimestamp", "x", json!("2018-06-20T15:13:16.945104Z"), micros),
        ("io.debezium.time.IsoDate", "x", json!("2018-06-20Z"), day),
        ("io.debezium.time.Time", "day + x", json!(54_796_945), millis),
        ("org.apache.kafka.connect.data.Time", "day + x", json!(54_796_945), millis),
        ("io.debezium.time.MicroTime", "day + x", json!(54_796_945_104_u64), micros),
        ("io.debezium.time.NanoTime", "day + x", json!(54_796_945_104_000_u64), micros),
        ("io.debezium.time.IsoTime", "day + x", json!("15:13:16.945104Z"), micros),
        ("io.debezium.time.ZonedTime", "day + x", json!("07:13:16.945104Z"), micros),
        ("io.debezium.time.StructuredDate", "x", json!({"year": 2018, "month": 6, "day": 20}), day),
        (
            "io.debezium.time.StructuredTime",
            "day + x",
            json!({"hour": 15, "minute": 13, "second": 16, "nanos": 945_000_000}),
            millis,
        ),
        ("io.debezium.time.StructuredTimestamp", "x", parts, micros),
        ("io.debezium.time.StructuredZonedTimestamp", "x", zoned, "2018-06-20T13:13:16.945104Z"),
    ] {
        for kind in [json!({"name": name}), json!(name.rsplit('.').next())] {
            assert_eq!(
                read(Field::At, expression, &value, &kind).as_deref(),
                Ok(expected),
                "{kind}"
            );
        }
    }
    for (kind, expression, value, expected) in [
        (json!("epoch_seconds"), "x", json!("1529478796.945"), millis),
        (json!("epoch_millis"), "x", json!(1_529_478_796_945_u64), millis),
        (json!("epoch_micros"), "x", json!(1_529_478_796_945_104_u64), micros),
        (json!("time(%Y%m%d)"), "x", json!(20180620), day),
        (json!("time(%d/%m/%Y %H:%M:%S%.f)"), "x", json!("20/06/2018 15:13:16.945"), millis),
        (json!("time(%H%M%S)"), "day + x", json!("151316"), "2018-06-20T07:13:16Z"),
        (Value::Null, "x", json!("2018-06-20 15:13:16.945"), millis),
        (Value::Null, "x", json!("2018-06-20T09:13:16.945+02:00"), millis),
    ] {
        assert_eq!(read(Field::At, expression, &value, &kind).as_deref(), Ok(expected), "{kind}");
    }
}

#[test]
fn a_time_in_an_unknown_unit_is_never_guessed() {
    for value in [json!(1_529_507_596_945_u64), json!("1529507596945")] {
        fails(read(Field::At, "x", &value, &Value::Null), "the rule's types can say");
    }
    // PostgreSQL's `infinity`.
    let infinity = json!(9_223_372_036_825_200_000_u64);
    fails(read(Field::At, "x", &infinity, &json!("MicroTimestamp")), "within the years");
}
