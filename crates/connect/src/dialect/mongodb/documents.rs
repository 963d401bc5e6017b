//! Rows as documents, and back.
//!
//! A document has a field for each column, and its key again as `_id`. Every field's name is the
//! sink's own. Metadata stays JSON text, with its entries beside it as `attributes: [{k, v}]`, so a
//! user's key such as `$set` or `a.b` is only ever a value, and one index covers them all.

use std::collections::BTreeMap;

use model::{Amount, Decimal, SCALE_MAX, Time, metadata};
use mongodb::bson::{Bson, DateTime, Decimal128, Document, doc};
use serde_json::value::RawValue;

use crate::{Column, Kind, Row, Table, Value};

/// A date has only milliseconds, so the microseconds that are left go in a field of their own.
fn remainder_field(column: &str) -> String {
    format!("{column}_micros")
}

/// The fields of a row's columns at these positions.
pub(super) fn fields(table: &Table, row: &Row, at: impl Iterator<Item = usize>) -> Document {
    at.map(|index| (table.columns[index].name.to_owned(), write(&row[index]))).collect()
}

pub(super) fn id(table: &Table, row: &Row) -> Bson {
    match table.key_length {
        1 => write(&row[0]),
        length => fields(table, row, 0..length).into(),
    }
}

pub(super) fn document(table: &Table, row: &Row) -> Document {
    let mut document = doc! { "_id": id(table, row) };
    for (Column { name, kind }, value) in table.columns.iter().zip(row) {
        document.insert(*name, write(value));
        match (*name, value) {
            (_, Value::Time(time)) => {
                document.insert(remainder_field(name), time.0.rem_euclid(1_000) as i32)
            }
            ("customers", _) if *kind == Kind::Json => document.insert(*name, names(value)),
            ("metadata", _) => document.insert("attributes", attributes(value)),
            _ => None,
        };
    }
    document
}

/// The strings of a JSON array.
pub(super) fn names(json: &Value) -> Vec<String> {
    json.as_text().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

fn write(value: &Value) -> Bson {
    match value {
        Value::Null => Bson::Null,
        Value::Text(text) => text.as_str().into(),
        Value::Integer(integer) => Bson::Int64(*integer),
        Value::Amount(money) => number(&money.to_string()),
        Value::Time(time) => DateTime::from_millis(time.0.div_euclid(1_000)).into(),
        Value::Flag(flag) => Bson::Boolean(*flag),
    }
}

/// A decimal if that holds the text exactly, as it does every amount. Otherwise the text.
fn number(text: &str) -> Bson {
    text.parse::<Decimal128>().map_or_else(|_| text.into(), Bson::Decimal128)
}

/// Objects and arrays within the metadata stay JSON text.
fn attributes(json: &Value) -> Vec<Document> {
    let written = json.as_text().map(metadata::entries).unwrap_or_default().into_iter();
    let entries: BTreeMap<_, _> =
        written.map(|(key, it)| (metadata::text(key).into_owned(), it)).collect();
    let attribute = |(key, json): (String, &RawValue)| {
        let value = match json.get() {
            "null" => Bson::Null,
            flag @ ("true" | "false") => Bson::Boolean(flag == "true"),
            json if json.starts_with(['{', '[']) => json.into(),
            json => serde_json::from_str(json).map_or_else(|_| number(json), Bson::String),
        };
        doc! { "k": key, "v": value }
    };
    entries.into_iter().map(attribute).collect()
}

pub(super) fn row(table: &Table, document: &Document) -> Row {
    let read = |Column { name, kind }: &Column| match document.get(name) {
        None | Some(Bson::Null) => Value::Null,
        Some(Bson::String(text)) => text.as_str().into(),
        Some(Bson::Decimal128(decimal)) => Value::parse(*kind, &without_exponent(*decimal)),
        Some(Bson::DateTime(date)) => {
            let remainder = document.get_i32(remainder_field(name)).unwrap_or(0);
            let micros = date.timestamp_millis().saturating_mul(1_000);
            Value::Time(Time(micros.saturating_add(remainder.into())).clamp(Time::MIN, Time::MAX))
        }
        Some(Bson::Array(items)) => {
            let names: Vec<_> = items.iter().map(Bson::as_str).collect();
            serde_json::to_string(&names).expect("strings print").into()
        }
        Some(other) => Value::parse(*kind, &other.to_string()),
    };
    table.columns.iter().map(read).collect()
}

/// `None` if it has more digits than an amount.
pub fn exact_decimal(decimal: Decimal128) -> Option<Decimal> {
    without_exponent(decimal).parse().ok()
}

/// The driver prints small decimals as `1.5E-7`.
fn without_exponent(decimal: Decimal128) -> String {
    let text = decimal.to_string();
    let plain = || {
        let (mantissa, exponent) = text.split_once("E-")?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let scale = u8::try_from(exponent.parse::<usize>().ok()? + fraction.len()).ok()?;
        let digits = Amount(format!("{whole}{fraction}").parse().ok()?);
        (scale <= SCALE_MAX).then(|| digits.at_scale(scale).to_string())
    };
    plain().unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::{columns, row};

    #[test]
    fn every_amount_and_time_comes_back_as_it_went() {
        let columns = columns![amount: Amount, at: Time];
        let table = Table { name: "t", columns, key_length: 1, indexes: &[], changes: false };
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..5_000 {
            let bound = 10_i128.pow(random.u32(..=34));
            let money = Amount(random.i128(1 - bound..bound)).at_scale(random.u8(..=SCALE_MAX));
            let sent = row![money, Time(random.i64(Time::MIN.0..=Time::MAX.0))];
            let stored = document(&table, &sent);
            assert!(stored.get_decimal128("amount").is_ok(), "{stored}");
            let read = row(&table, &stored);
            assert_eq!((read[0].as_decimal(), &read[1]), (sent[0].as_decimal(), &sent[1]));
        }
    }
}
