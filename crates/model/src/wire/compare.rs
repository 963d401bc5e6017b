//! Whether an operation is the same as the one that first used its id.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;

use super::{Field, Value, visit_fields};
use crate::{Decimal, Operation};

/// The first field in which two operations differ by value, such as `steps[2].amount`.
///
/// A money operation's times, kind, memo and metadata do not count: a retry often makes them anew.
pub fn difference(first: &Operation<'_>, again: &Operation<'_>) -> Option<String> {
    if first == again {
        return None;
    }
    let (ours, theirs) = (compared_fields(first), compared_fields(again));
    let mut pairs = Field::ALL.iter().zip(ours.into_iter().zip(theirs));
    pairs.find_map(|(field, pair)| {
        let same = match pair {
            (Some(Value::Steps(ours)), Some(Value::Steps(theirs)))
                if ours.len() == theirs.len() =>
            {
                return ours.iter().zip(theirs).enumerate().find_map(|(index, (ours, theirs))| {
                    Some(format!("steps[{index}].{}", difference(ours, theirs)?))
                });
            }
            (Some(Value::Names(ours)), Some(Value::Names(theirs))) => {
                BTreeSet::from_iter(ours) == BTreeSet::from_iter(theirs)
            }
            (Some(Value::Json(ours)), Some(Value::Json(theirs))) => same_json(ours, theirs),
            (ours, theirs) => ours == theirs,
        };
        (!same).then(|| field.name().to_owned())
    })
}

fn compared_fields<'a>(operation: &'a Operation<'a>) -> [Option<Value<'a>>; Field::ALL.len()] {
    use Field::{At, ExpiresAt, Id, Kind, Memo, Metadata, TtlSeconds};
    let moves_money = operation.action.moves_money();
    let mut values = [None; Field::ALL.len()];
    visit_fields(operation, |field, value| {
        let ignored = match field {
            At | ExpiresAt | TtlSeconds | Kind | Memo | Metadata => moves_money,
            // An asset or account is known by its name, whichever id it was sent with.
            Id => !moves_money,
            _ => false,
        };
        if !ignored {
            values[field as usize] = Some(value);
        }
    });
    values
}

/// Compares valid JSON whatever its spacing, escapes and order of keys. Numbers never pass through
/// a float, which would make different long numbers equal.
fn same_json(ours: &str, theirs: &str) -> bool {
    fn both<'a, T: serde::Deserialize<'a>>(ours: &'a str, theirs: &'a str) -> Option<(T, T)> {
        Some((serde_json::from_str(ours).ok()?, serde_json::from_str(theirs).ok()?))
    }
    let same = |ours: &&RawValue, theirs: &&RawValue| same_json(ours.get(), theirs.get());
    if ours == theirs {
        true
    } else if let Some((ours, theirs)) = both::<BTreeMap<String, &RawValue>>(ours, theirs) {
        ours.keys().eq(theirs.keys()) && ours.values().zip(theirs.values()).all(|(a, b)| same(a, b))
    } else if let Some((ours, theirs)) = both::<Vec<&RawValue>>(ours, theirs) {
        ours.len() == theirs.len() && ours.iter().zip(&theirs).all(|(a, b)| same(a, b))
    } else if let Some((ours, theirs)) = both::<String>(ours, theirs) {
        ours == theirs
    } else {
        ours.parse::<Decimal>().is_ok_and(|ours| theirs.parse() == Ok(ours))
    }
}
