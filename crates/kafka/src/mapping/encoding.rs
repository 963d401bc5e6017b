//! How decimals and times are written in a message: Debezium's ways, and a few of programs' own.

use std::collections::BTreeMap;
use std::str::FromStr;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use jiff::civil::{Date, DateTime, Time, date};
use jiff::fmt::strtime;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::Failure;
use super::number::Number;
use super::value::Value;

const NANOSECOND: i64 = 1;
const MICROSECOND: i64 = 1_000;
const MILLISECOND: i64 = 1_000_000;
const SECOND: i64 = 1_000_000_000;
const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

/// Encodings by the paths of their fields.
pub(crate) type Encodings = BTreeMap<String, Encoding>;

/// Where one counts, it holds the nanoseconds in its unit.
#[derive(Clone, Debug)]
pub(crate) enum Encoding {
    /// Base64 of the unscaled value, with this scale.
    Decimal(i32),
    /// `{scale, value}`.
    VariableScaleDecimal,
    /// Digits, in a string or not.
    Number,
    /// A count since 1970 began in UTC.
    Epoch(i64),
    /// A count since 1970 began on the wall clock: how Debezium writes a column with no zone.
    Local(i64),
    /// A count since midnight.
    Clock(i64),
    Days,
    Zoned,
    /// A time of day with an offset.
    ZonedTime,
    /// These three end in a `Z` that means nothing, as their columns have no zone.
    IsoTimestamp,
    IsoDate,
    IsoTime,
    /// `{year, month, day, hour, ...}`.
    Structured,
    /// In the notation of `strptime`.
    Pattern(String),
}

impl Encoding {
    /// The encoding that has this name in a schema, without the package.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "VariableScaleDecimal" => Self::VariableScaleDecimal,
            "Date" => Self::Days,
            "Time" => Self::Clock(MILLISECOND),
            "MicroTime" => Self::Clock(MICROSECOND),
            "NanoTime" => Self::Clock(NANOSECOND),
            "Timestamp" => Self::Local(MILLISECOND),
            "MicroTimestamp" => Self::Local(MICROSECOND),
            "NanoTimestamp" => Self::Local(NANOSECOND),
            "ZonedTimestamp" => Self::Zoned,
            "ZonedTime" => Self::ZonedTime,
            "IsoTimestamp" => Self::IsoTimestamp,
            "IsoDate" => Self::IsoDate,
            "IsoTime" => Self::IsoTime,
            "StructuredDate" | "StructuredTime" | "StructuredZonedTime" => Self::Structured,
            "StructuredTimestamp" | "StructuredZonedTimestamp" => Self::Structured,
            _ => return None,
        })
    }

    pub fn decode<'a>(&self, value: Value<'a>, zone: &TimeZone) -> Result<Value<'a>, Failure> {
        if value.is_absent() {
            return Ok(value);
        }
        self.try_decode(&value, zone).ok_or_else(|| value.is_not(self.description()))
    }

    fn try_decode(&self, value: &Value<'_>, zone: &TimeZone) -> Option<Value<'static>> {
        let count = |unit: i64| {
            let nanoseconds = value.number().ok()?.times(unit.into()).ok()?.whole::<i128>()?;
            let (seconds, rest) = (nanoseconds / 1_000_000_000, nanoseconds % 1_000_000_000);
            Some(SignedDuration::new(seconds.try_into().ok()?, rest as i32))
        };
        let unzoned = || Some(value.text().ok()?.trim_end_matches('Z').to_owned());
        Some(match (self, value) {
            (Self::Decimal(scale), Value::Text(text)) => Value::Number(unscaled(text, *scale)?),
            // The converter's `decimal.format=NUMERIC` writes the digits themselves.
            (Self::Decimal(_) | Self::Number, _) => Value::Number(value.number().ok()?),
            (Self::VariableScaleDecimal, Value::Json(json)) => Value::Number(variable_scale(json)?),
            (Self::Structured, Value::Json(json)) => structured(json, zone)?,
            (Self::VariableScaleDecimal | Self::Structured, _) => return None,
            (Self::Epoch(unit), _) => {
                Value::Instant(Timestamp::UNIX_EPOCH.checked_add(count(*unit)?).ok()?)
            }
            (Self::Local(unit), _) => local(EPOCH.checked_add(count(*unit)?).ok()?, zone)?,
            (Self::Clock(unit), _) => Value::Clock(count(*unit)?, None),
            (Self::Days, _) => Value::Date(EPOCH.checked_add(count(86_400 * SECOND)?).ok()?.date()),
            (Self::Zoned, _) => Value::Instant(value.text().ok()?.parse().ok()?),
            (Self::ZonedTime, _) => {
                let parts = strtime::parse("%T%.f%:z", value.text().ok()?.replace('Z', "+00:00"));
                let parts = parts.ok()?;
                Value::Clock(parts.to_time().ok()?.duration_since(Time::MIN), parts.offset())
            }
            (Self::IsoTimestamp, _) => local(unzoned()?.parse().ok()?, zone)?,
            (Self::IsoDate, _) => Value::Date(unzoned()?.parse().ok()?),
            (Self::IsoTime, _) => clock(unzoned()?.parse().ok()?),
            (Self::Pattern(pattern), _) => {
                let parts = strtime::parse(pattern, &*value.text().ok()?).ok()?;
                match (parts.to_timestamp(), parts.to_date(), parts.hour()) {
                    (Ok(instant), ..) => Value::Instant(instant),
                    (_, Ok(date), None) => Value::Date(date),
                    (_, Ok(_), Some(_)) => local(parts.to_datetime().ok()?, zone)?,
                    (_, Err(_), _) if parts.year().is_some() => return None,
                    (_, Err(_), _) => clock(parts.to_time().ok()?),
                }
            }
        })
    }

    fn description(&self) -> &'static str {
        match self {
            Self::Decimal(_) | Self::VariableScaleDecimal => "a decimal in base64",
            Self::Number => "a decimal",
            Self::Pattern(_) => "a date or time in the given pattern",
            _ => "a date or time of the given type, within the years -9999 to 9999",
        }
    }
}

impl FromStr for Encoding {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let call = text.strip_suffix(')').and_then(|call| call.split_once('('));
        let encoding = match (text, call) {
            ("number", _) => Some(Self::Number),
            ("epoch_seconds", _) => Some(Self::Epoch(SECOND)),
            ("epoch_millis", _) => Some(Self::Epoch(MILLISECOND)),
            ("epoch_micros", _) => Some(Self::Epoch(MICROSECOND)),
            ("epoch_nanos", _) => Some(Self::Epoch(NANOSECOND)),
            (_, Some(("decimal", scale))) => scale.trim().parse().ok().map(Self::Decimal),
            (_, Some(("time", pattern))) => Some(Self::Pattern(pattern.into())),
            _ => text.rsplit('.').next().and_then(Self::named),
        };
        encoding.ok_or_else(|| {
            format!(
                "{text:?} is not a type; use number, decimal(SCALE), epoch_seconds, epoch_millis, \
                 epoch_micros, epoch_nanos, time(PATTERN), or one of Debezium's, such as \
                 MicroTimestamp"
            )
        })
    }
}

/// What a change event with no schema says of a value by its form alone.
pub(super) fn without_schema<'a>(value: Value<'a>, zone: &TimeZone) -> Value<'a> {
    match value {
        Value::Text(text) if !text.is_empty() && BASE64_STANDARD.decode(&*text).is_ok() => {
            Value::Doubtful(text)
        }
        Value::Json(json) if json.starts_with('{') => {
            let decoded = variable_scale(&json).map(Value::Number);
            decoded.or_else(|| structured(&json, zone)).unwrap_or(Value::Json(json))
        }
        other => other,
    }
}

fn unscaled(base64: &str, scale: i32) -> Option<Number> {
    Number::from_bytes(&BASE64_STANDARD.decode(base64).ok()?, scale)
}

fn variable_scale(json: &str) -> Option<Number> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Parts {
        scale: i32,
        value: String,
    }
    let Parts { scale, value } = serde_json::from_str(json).ok()?;
    unscaled(&value, scale)
}

fn structured(json: &str, zone: &TimeZone) -> Option<Value<'static>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Parts {
        year: Option<i16>,
        month: Option<i8>,
        day: Option<i8>,
        hour: Option<i8>,
        minute: Option<i8>,
        second: Option<i8>,
        nanos: Option<i32>,
        offset_seconds: Option<i32>,
    }
    let it: Parts = serde_json::from_str(json).ok()?;
    let date = || Date::new(it.year?, it.month?, it.day?).ok();
    let time = || Time::new(it.hour?, it.minute?, it.second?, it.nanos.unwrap_or(0)).ok();
    let offset = it.offset_seconds.map(Offset::from_seconds).transpose().ok()?;
    match (it.year, it.hour, offset) {
        (_, None, _) => date().map(Value::Date),
        (None, ..) => Some(Value::Clock(time()?.duration_since(Time::MIN), offset)),
        (.., None) => local(date()?.to_datetime(time()?), zone),
        (.., Some(offset)) => local(date()?.to_datetime(time()?), &offset.to_time_zone()),
    }
}

pub(super) fn local(time: DateTime, zone: &TimeZone) -> Option<Value<'static>> {
    zone.to_timestamp(time).ok().map(Value::Instant)
}

fn clock(time: Time) -> Value<'static> {
    Value::Clock(time.duration_since(Time::MIN), None)
}
