//! Expressions, and working them out for one message.
//!
//! Arithmetic on what is absent is absent, so one `??` or `?` covers a whole expression.

use std::borrow::Cow;

use jiff::Timestamp;
use jiff::civil::Time;
use jiff::tz::TimeZone;

use super::Failure;
use super::encoding::{self, Encodings};
use super::number::{Number, Rounding};
use super::object::{Object, close, descend, quote};
use super::value::Value;
use crate::Message;

/// What Debezium sends for a large value that an update left as it was.
const UNAVAILABLE: &str = "__debezium_unavailable_value";

#[derive(Debug)]
pub(crate) enum Expression {
    Constant(Value<'static>),
    /// A field of the message: its path as written, and step by step.
    Field(String, Vec<String>),
    Envelope(Envelope),
    Unary(Unary, Box<Self>),
    Binary(Binary, Box<[Self; 2]>),
    If(Box<[Self; 3]>),
    Round(Box<[Self; 2]>, Rounding),
}

/// What a message has besides its fields.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Envelope {
    Topic,
    Partition,
    Offset,
    Key,
    Timestamp,
    /// Every field, decoded.
    All,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Unary {
    Negate,
    Abs,
    Not,
    Trim,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binary {
    Or,
    And,
    Equal,
    Unequal,
    Below,
    AtMost,
    Above,
    AtLeast,
    Otherwise,
    Plus,
    Minus,
    Times,
    Divide,
    Min,
    Max,
}

/// What is known of the fields' encodings besides the rule's own word.
#[derive(Clone, Copy)]
pub(crate) enum Schema<'a> {
    /// The user's own JSON, in which everything is what it seems.
    Plain,
    /// A change event that came without its schema.
    Missing,
    Known(&'a Encodings),
}

/// One message, or one row of a change event, as a rule sees it.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub message: &'a Message<'a>,
    pub fields: &'a Object<'a>,
    pub schema: Schema<'a>,
    pub types: &'a Encodings,
    pub zone: &'a TimeZone,
}

impl Expression {
    /// Its value, if it only names a string of the message that needs no decoding.
    #[inline]
    pub fn plain_text<'a>(&self, scope: &Scope<'a>) -> Option<&'a str> {
        let (Self::Field(name, steps), Schema::Plain) = (self, scope.schema) else { return None };
        if scope.types.contains_key(name) {
            return None;
        }
        let text = scope.json(steps).ok()??.strip_prefix('"')?.strip_suffix('"')?;
        text.bytes().all(|byte| byte != b'\\').then_some(text)
    }

    pub fn evaluate<'a>(&'a self, scope: &Scope<'a>) -> Result<Value<'a>, Failure> {
        Ok(match self {
            Self::Constant(Value::Text(text)) => Value::Text(Cow::Borrowed(text)),
            Self::Constant(value) => value.clone(),
            Self::Field(name, steps) => scope.field(name, steps)?,
            Self::Envelope(part) => scope.envelope(*part)?,
            Self::Unary(unary, operand) => match (unary, operand.evaluate(scope)?) {
                (Unary::Not, value) => Value::Flag(!value.flag()?),
                (_, absent @ Value::Absent { .. }) => absent,
                (Unary::Negate, value) => Value::Number(value.number()?.negated()),
                (Unary::Abs, value) => Value::Number(value.number()?.abs()),
                (Unary::Trim, value) => Value::Text(value.text()?.trim().to_owned().into()),
            },
            Self::Binary(binary, operands) => binary.apply(operands, scope)?,
            Self::If(parts) => {
                let [condition, then, otherwise] = &**parts;
                if condition.evaluate(scope)?.flag()? { then } else { otherwise }.evaluate(scope)?
            }
            Self::Round(operands, rounding) => {
                let (value, places) = (operands[0].evaluate(scope)?, operands[1].evaluate(scope)?);
                if value.is_absent() {
                    return Ok(value);
                }
                let count = places.number()?.whole::<u8>();
                let count = count.ok_or_else(|| places.is_not("a number of decimal places"))?;
                Value::Number(value.number()?.round(count.into(), *rounding)?)
            }
        })
    }
}

impl Binary {
    fn apply<'a>(
        self,
        [left, right]: &'a [Expression; 2],
        scope: &Scope<'a>,
    ) -> Result<Value<'a>, Failure> {
        let (left, right, zone) = (left.evaluate(scope)?, || right.evaluate(scope), scope.zone);
        let order = || left.compare(&right()?, zone);
        Ok(Value::Flag(match self {
            Self::Or => left.flag()? || right()?.flag()?,
            Self::And => left.flag()? && right()?.flag()?,
            Self::Equal => left.equals(&right()?, zone)?,
            Self::Unequal => !left.equals(&right()?, zone)?,
            Self::Below => order()?.is_lt(),
            Self::AtMost => order()?.is_le(),
            Self::Above => order()?.is_gt(),
            Self::AtLeast => order()?.is_ge(),
            Self::Otherwise => return if left.is_absent() { right() } else { Ok(left) },
            _ => return self.calculate(left, right()?, zone),
        }))
    }

    fn calculate<'a>(
        self,
        left: Value<'a>,
        right: Value<'a>,
        zone: &TimeZone,
    ) -> Result<Value<'a>, Failure> {
        let (one, other) = match (left, right) {
            (absent @ Value::Absent { .. }, _) | (_, absent @ Value::Absent { .. }) => {
                return Ok(absent);
            }
            (Value::Date(date), clock @ Value::Clock(since, offset)) if self == Self::Plus => {
                let time = date.to_datetime(Time::MIN).checked_add(since).ok();
                let zone = offset.map_or(zone.clone(), |offset| offset.to_time_zone());
                let instant = time.and_then(|time| encoding::local(time, &zone));
                return instant.ok_or_else(|| clock.is_not("a time of day"));
            }
            (left, right) => (left.number()?, right.number()?),
        };
        Ok(Value::Number(match self {
            Self::Plus => one.plus(other)?,
            Self::Minus => one.plus(other.negated())?,
            Self::Times => one.times(other)?,
            Self::Divide => one.divided_by(other)?,
            _ if one.compare(other)?.is_lt() == (self == Self::Min) => one,
            _ => other,
        }))
    }
}

impl<'a> Scope<'a> {
    #[inline]
    fn json(&self, steps: &[String]) -> Result<Option<&'a str>, Failure> {
        let mut json = self.fields.get(&steps[0])?;
        for step in &steps[1..] {
            json = json.map(|json| descend(json, step)).transpose()?.flatten();
        }
        Ok(json)
    }

    fn field(&self, name: &'a str, steps: &[String]) -> Result<Value<'a>, Failure> {
        let json = self.json(steps)?;
        json.map_or(Ok(Value::Absent { name, is_null: false }), |json| self.decode(name, json))
    }

    fn decode(&self, name: &'a str, json: &'a str) -> Result<Value<'a>, Failure> {
        let value = Value::of_json(name, json)?;
        let decoded = match (self.types.get(name), self.schema) {
            (None, Schema::Plain) => return Ok(value),
            _ if matches!(&value, Value::Text(text) if text == UNAVAILABLE) => {
                Err(Failure("the event leaves it out; give the table REPLICA IDENTITY FULL".into()))
            }
            (Some(encoding), _) => encoding.decode(value, self.zone),
            (None, Schema::Missing) => Ok(encoding::without_schema(value, self.zone)),
            (None, Schema::Known(schema)) => match schema.get(name) {
                Some(encoding) => encoding.decode(value, self.zone),
                None => Ok(value),
            },
        };
        decoded.map_err(|failure| failure.within(name))
    }

    fn envelope(&self, part: Envelope) -> Result<Value<'a>, Failure> {
        let Message { topic, partition, offset, timestamp_ms, key, .. } = *self.message;
        let absent = |name| Value::Absent { name, is_null: true };
        Ok(match part {
            Envelope::Topic => Value::Text(topic.into()),
            Envelope::Partition => Value::Number(Number::from(i64::from(partition))),
            Envelope::Offset => Value::Number(offset.into()),
            Envelope::Key => match key.map(std::str::from_utf8) {
                Some(Ok(text)) => Value::Text(text.into()),
                Some(Err(_)) => return Err(Failure("the key is not UTF-8 text".into())),
                None => absent("$key"),
            },
            Envelope::Timestamp => timestamp_ms
                .and_then(|milliseconds| Timestamp::from_millisecond(milliseconds).ok())
                .map_or(absent("$timestamp"), Value::Instant),
            Envelope::All => {
                let mut all = String::from("{");
                for (name, json) in self.fields.members() {
                    quote(name, &mut all);
                    all.push(':');
                    self.decode(name, json)?.write_json(&mut all)?;
                    all.push(',');
                }
                close(&mut all, '}');
                Value::Json(all.into())
            }
        })
    }
}
