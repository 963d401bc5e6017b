//! Values as Oracle's driver takes and gives them.

use jiff::tz::TimeZone;
use oracledb::{Error, OracleNumber, OracleTimestamp, ToDbValue};

use crate::{Kind, Row, Value};

pub(super) type Bind = Box<dyn ToDbValue>;

/// Numbers and times are never bound as text, which the session's language settings would read.
/// A null takes its type from `kind`, since all rows of an array must agree.
pub(super) fn bind(kind: Kind, value: &Value) -> Bind {
    let number = |text: String| -> Bind {
        Box::new(text.parse::<OracleNumber>().expect("a number holds every amount"))
    };
    match (value, kind) {
        (Value::Null, Kind::Name | Kind::Text | Kind::Json) => Box::new(None::<String>),
        (Value::Null, Kind::Time) => Box::new(None::<OracleTimestamp>),
        (Value::Null, Kind::Integer | Kind::Amount | Kind::Flag) => Box::new(None::<OracleNumber>),
        (Value::Text(text), _) => Box::new(text.to_string()),
        (Value::Integer(_) | Value::Amount(_), _) => number(value.to_string()),
        (Value::Flag(flag), _) => number(u8::from(*flag).to_string()),
        (Value::Time(time), _) => {
            let at = TimeZone::UTC.to_datetime(time.to_timestamp());
            let [month, day, hour, minute, second] =
                [at.month(), at.day(), at.hour(), at.minute(), at.second()].map(i8::unsigned_abs);
            let (year, nanos) = (at.year(), at.subsec_nanosecond().unsigned_abs());
            Box::new(OracleTimestamp::new_timestamp(year, month, day, hour, minute, second, nanos))
        }
    }
}

pub(super) fn borrow(binds: &[Bind]) -> Vec<&dyn ToDbValue> {
    binds.iter().map(Box::as_ref).collect()
}

pub(super) fn read(row: &oracledb::Row, kind: impl Fn(usize) -> Kind) -> Result<Row, Error> {
    let value = |index| {
        let text = match kind(index) {
            Kind::Time => row
                .get::<Option<OracleTimestamp>>(index)?
                .map(|at| format!("{}Z", at.to_string().trim_end_matches('Z'))),
            // The driver gives a number's exact digits, and the whole of a `clob`.
            _ => row.get::<Option<String>>(index)?,
        };
        Ok(text.map_or(Value::Null, |text| Value::parse(kind(index), &text)))
    };
    (0..row.columns().len()).map(value).collect()
}
