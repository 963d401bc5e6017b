//! What an expression comes to.

use std::borrow::Cow;
use std::cmp::Ordering;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::Failure;
use super::number::Number;
use super::object::{quote, unquote};

#[derive(Clone, Debug)]
pub(crate) enum Value<'a> {
    /// The message lacks the field of this name, or has null there.
    Absent {
        name: &'a str,
        is_null: bool,
    },
    Flag(bool),
    Text(Cow<'a, str>),
    /// Text from a change event without a schema, which may be a decimal in base64.
    Doubtful(Cow<'a, str>),
    /// A number, an object or a list, as the message wrote it.
    Json(Cow<'a, str>),
    Number(Number),
    Instant(Timestamp),
    Date(Date),
    /// A time of day, and its offset if it has one.
    Clock(SignedDuration, Option<Offset>),
}

impl<'a> Value<'a> {
    pub fn of_json(name: &'a str, json: &'a str) -> Result<Self, Failure> {
        Ok(match json.as_bytes()[0] {
            b'"' => Self::Text(unquote(json)?),
            b'n' => Self::Absent { name, is_null: true },
            first @ (b't' | b'f') => Self::Flag(first == b't'),
            _ => Self::Json(json.into()),
        })
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent { .. })
    }

    /// Why this will not do where `wanted` is needed.
    pub fn is_not(&self, wanted: &str) -> Failure {
        let mut json = String::new();
        Failure(match self {
            Self::Absent { name, is_null: true } => format!("{name} is null"),
            Self::Absent { name, .. } => format!("the message has no {name}"),
            _ => match self.write_json(&mut json) {
                Ok(()) => format!("{} is not {wanted}", &json[..json.floor_char_boundary(80)]),
                Err(failure) => return failure,
            },
        })
    }

    pub fn number(&self) -> Result<Number, Failure> {
        let number = match self {
            Self::Number(number) => Some(*number),
            Self::Text(text) | Self::Json(text) => Number::parse(text),
            // `1234` is also base64, for -26588.24 at scale 2.
            Self::Doubtful(text) => {
                return Err(Failure(format!(
                    "{:?} may be a decimal in base64, and the message has no schema; give its \
                     column in the rule's types, as \"decimal(SCALE)\" or as \"number\"",
                    &text[..text.len().min(80)]
                )));
            }
            _ => None,
        };
        number.ok_or_else(|| self.is_not("a decimal"))
    }

    /// A date stands for its start in `zone`, and a time without an offset is in `zone`.
    pub fn instant(&self, zone: &TimeZone) -> Result<Timestamp, Failure> {
        let local = |time: DateTime| zone.to_timestamp(time).ok();
        let instant = match self {
            Self::Instant(instant) => Some(*instant),
            Self::Date(date) => local(date.to_datetime(Time::MIN)),
            Self::Text(text) | Self::Doubtful(text) => {
                text.parse().ok().or_else(|| local(text.parse().ok()?))
            }
            _ => None,
        };
        instant.ok_or_else(|| self.is_not("a time; the rule's types can say how it is encoded"))
    }

    /// What is absent is false, so that a flag may be left out.
    pub fn flag(&self) -> Result<bool, Failure> {
        match self {
            Self::Flag(flag) => Ok(*flag),
            Self::Absent { .. } => Ok(false),
            _ => Err(self.is_not("true or false")),
        }
    }

    pub fn text(&self) -> Result<Cow<'_, str>, Failure> {
        Ok(match self {
            Self::Text(text) | Self::Doubtful(text) => Cow::Borrowed(&**text),
            Self::Json(json) if !json.starts_with(['{', '[']) => Cow::Borrowed(&**json),
            Self::Absent { .. } | Self::Json(_) => return Err(self.is_not("text or a number")),
            Self::Flag(flag) => flag.to_string().into(),
            Self::Number(number) => {
                let mut text = String::with_capacity(24);
                number.write(&mut text)?;
                text.into()
            }
            Self::Instant(instant) => instant.to_string().into(),
            Self::Date(date) => date.to_string().into(),
            Self::Clock(since, offset) => match (Time::MIN.checked_add(*since), offset) {
                (Ok(time), None) => time.to_string().into(),
                (Ok(time), Some(offset)) => format!("{time}{offset}").into(),
                (Err(_), _) => since.to_string().into(),
            },
        })
    }

    /// As [`Value::text`], still borrowing from the message.
    #[inline]
    pub fn into_text(self) -> Result<Cow<'a, str>, Failure> {
        match self {
            Self::Text(text) | Self::Doubtful(text) => Ok(text),
            other => Ok(other.text()?.into_owned().into()),
        }
    }

    /// The digits of an amount. Plain ones are left as they are, for the operation to check.
    #[inline]
    pub fn into_digits(self) -> Result<Cow<'a, str>, Failure> {
        // Anything else must fail here, while none of the message's operations has been sent.
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
        let is_plain =
            |text: &str| text.strip_prefix('-').unwrap_or(text).splitn(2, '.').all(is_digits);
        match self {
            Self::Text(text) | Self::Json(text) if is_plain(&text) => Ok(text),
            other => Self::Number(other.number()?).into_text(),
        }
    }

    /// A decimal that was worked out or decoded is written as a string, as amounts are everywhere.
    pub fn write_json(&self, out: &mut String) -> Result<(), Failure> {
        match self {
            Self::Absent { .. } => out.push_str("null"),
            Self::Flag(_) => out.push_str(&self.text()?),
            Self::Json(json) => out.push_str(json),
            Self::Number(number) => {
                out.push('"');
                number.write(out)?;
                out.push('"');
            }
            _ => quote(&self.text()?, out),
        }
        Ok(())
    }

    /// Two strings are compared as text, so the account `007` is not the account `7`.
    pub fn equals(&self, other: &Self, zone: &TimeZone) -> Result<bool, Failure> {
        Ok(match (self, other) {
            (Self::Absent { .. }, _) | (_, Self::Absent { .. }) => {
                self.is_absent() == other.is_absent()
            }
            (Self::Instant(_), _) | (_, Self::Instant(_)) => self.compare(other, zone)?.is_eq(),
            (Self::Number(_) | Self::Json(_), _) | (_, Self::Number(_) | Self::Json(_)) => {
                match (self.number(), other.number()) {
                    (Ok(one), Ok(other)) => one.compare(other)?.is_eq(),
                    (Err(doubt), _) if matches!(self, Self::Doubtful(_)) => return Err(doubt),
                    (_, Err(doubt)) if matches!(other, Self::Doubtful(_)) => return Err(doubt),
                    _ => false,
                }
            }
            _ => self.text()? == other.text()?,
        })
    }

    pub fn compare(&self, other: &Self, zone: &TimeZone) -> Result<Ordering, Failure> {
        if [self, other].iter().any(|value| matches!(value, Self::Instant(_) | Self::Date(_))) {
            return Ok(self.instant(zone)?.cmp(&other.instant(zone)?));
        }
        Ok(self.number()?.compare(other.number()?)?)
    }
}
