//! Values as MySQL takes and gives them.

use jiff::tz::TimeZone;
use mysql_async::Value as Wire;

use crate::{Kind, Value};

/// Names are binary, since even `utf8mb4_bin` ignores trailing spaces. JSON is text, since the type
/// `json` reorders keys and rounds numbers. A `datetime` is in UTC; `timestamp` ends in 2038.
pub(super) fn type_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Name => "varbinary(300)",
        Kind::Text | Kind::Json => "longtext",
        Kind::Integer => "bigint",
        Kind::Amount => "decimal(52, 18)",
        Kind::Time => "datetime(6)",
        Kind::Flag => "boolean",
    }
}

/// What stands for a value in a user's statement.
///
/// The driver sends an amount as text, and MySQL does arithmetic on text in floating point. A time
/// moves to the session's zone, where it means what `now()` does.
pub(super) fn placeholder(value: &Value) -> String {
    match value {
        Value::Amount(money) => format!("cast(? as decimal(65, {}))", money.scale),
        Value::Time(_) => "convert_tz(?, '+00:00', @@session.time_zone)".into(),
        _ => "?".into(),
    }
}

pub(super) fn write(value: &Value) -> Wire {
    match value {
        Value::Null => Wire::NULL,
        Value::Text(text) => Wire::Bytes(text.as_bytes().into()),
        Value::Integer(integer) => Wire::Int(*integer),
        Value::Amount(money) => Wire::Bytes(money.to_string().into()),
        Value::Flag(flag) => Wire::Int((*flag).into()),
        Value::Time(time) => {
            let at = TimeZone::UTC.to_datetime(time.to_timestamp());
            let [month, day, hour, minute, second] =
                [at.month(), at.day(), at.hour(), at.minute(), at.second()].map(i8::unsigned_abs);
            let microsecond = at.subsec_nanosecond().unsigned_abs() / 1_000;
            Wire::Date(at.year().unsigned_abs(), month, day, hour, minute, second, microsecond)
        }
    }
}

/// At least what the value adds to a packet.
pub(super) fn packet_bytes(value: &Value) -> usize {
    // Its type, its length, and the longest amount.
    64 + value.as_text().map_or(0, str::len)
}

pub(super) fn read(kind: Kind, value: &Wire) -> Value {
    let text = match value {
        Wire::NULL => return Value::Null,
        Wire::Bytes(bytes) => return Value::parse(kind, &String::from_utf8_lossy(bytes)),
        Wire::Date(year, month, day, hour, minute, second, microsecond) => {
            let zone = if kind == Kind::Time { "Z" } else { "" };
            let date = format!("{year:04}-{month:02}-{day:02}");
            format!("{date}T{hour:02}:{minute:02}:{second:02}.{microsecond:06}{zone}")
        }
        other => other.as_sql(true),
    };
    Value::parse(kind, &text)
}
