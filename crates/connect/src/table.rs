//! Tables and rows, described once for every database. In a document store they are collections
//! and documents.

use std::fmt;

use compact_str::CompactString;
use model::{Decimal, Money, Sequence, Time};

/// One of the tables that a sink keeps. Each has a column `sequence`.
#[derive(Debug)]
pub struct Table {
    pub name: &'static str,
    pub columns: &'static [Column],
    /// How many of the first columns make up the primary key.
    pub key_length: usize,
    /// The columns of each further index.
    pub indexes: &'static [&'static [&'static str]],
    /// Whether later events replace its rows, as opposed to only adding more.
    pub changes: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub name: &'static str,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Up to 300 bytes, never empty, compared byte for byte: `a`, `A` and `a ` all differ.
    Name,
    /// Text of any length, never empty, without NUL.
    Text,
    /// JSON of any length, given as [`Value::Text`].
    Json,
    /// 64 bits, signed.
    Integer,
    /// An exact decimal of up to 34 digits, of which up to 18 follow the point.
    Amount,
    Time,
    Flag,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Null,
    Text(CompactString),
    Integer(i64),
    Amount(Money),
    Time(Time),
    Flag(bool),
}

/// One value for each column of a table. Those of the key and `sequence` are never null.
pub type Row = Vec<Value>;

impl Table {
    pub fn key(&self) -> &'static [Column] {
        &self.columns[..self.key_length]
    }

    pub fn position(&self, column: &str) -> usize {
        let found = self.columns.iter().position(|candidate| candidate.name == column);
        found.unwrap_or_else(|| panic!("{} has no column {column}", self.name))
    }

    /// The positions of the key's columns and of `sequence`, which together name one state of a row.
    pub fn identity(&self) -> impl Iterator<Item = usize> + use<> {
        let sequence = self.position("sequence");
        (0..self.key_length).chain((sequence >= self.key_length).then_some(sequence))
    }
}

/// The columns of a [`Table`], as `name: Kind` pairs.
macro_rules! columns {
    ($($name:ident: $kind:ident),* $(,)?) => {
        &[$($crate::Column { name: stringify!($name), kind: $crate::Kind::$kind }),*]
    };
}
pub(crate) use columns;

/// A [`Row`] of anything that converts to values.
macro_rules! row {
    ($($value:expr),* $(,)?) => { vec![$($crate::Value::from($value)),*] };
}
pub(crate) use row;

impl Value {
    /// Reads what [`Value`]'s `Display` writes, or a database's own text for it. Text that is not of
    /// the kind stays text, so that an audit shows it as a difference.
    pub fn parse(kind: Kind, text: &str) -> Self {
        let amount = |decimal: Decimal| {
            Some(decimal.to_amount(decimal.scale()).ok()?.at_scale(decimal.scale()))
        };
        let parsed = match kind {
            Kind::Name | Kind::Text | Kind::Json => None,
            Kind::Integer => text.parse().ok().map(Self::Integer),
            Kind::Amount => text.parse().ok().and_then(amount).map(Self::Amount),
            Kind::Time => text.parse().ok().map(Self::Time),
            Kind::Flag => match text {
                "true" | "1" => Some(Self::Flag(true)),
                "false" | "0" => Some(Self::Flag(false)),
                _ => None,
            },
        };
        parsed.unwrap_or_else(|| text.into())
    }

    /// Free text, as every database can hold it: PostgreSQL has no NUL, and Oracle no empty string.
    pub(crate) fn prose(text: Option<&str>) -> Self {
        match text {
            None | Some("") => Self::Null,
            Some(text) if text.contains('\0') => text.replace('\0', "\u{fffd}").as_str().into(),
            Some(text) => text.into(),
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_integer(&self) -> Option<i64> {
        if let Self::Integer(integer) = self { Some(*integer) } else { None }
    }

    /// An amount without its trailing zeros, which not every database keeps.
    pub fn as_decimal(&self) -> Option<Decimal> {
        let Self::Amount(money) = self else { return None };
        Decimal::new(money.amount.0, money.scale).ok()
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => out.write_str("null"),
            Self::Text(text) => text.fmt(out),
            Self::Integer(integer) => integer.fmt(out),
            Self::Amount(money) => money.fmt(out),
            // Always six digits, so that times kept as text sort in order.
            Self::Time(time) => write!(out, "{:.6}", time.to_timestamp()),
            Self::Flag(flag) => flag.fmt(out),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<u64> for Value {
    /// A count too large for 64 signed bits goes as text, for the database to take or reject.
    fn from(count: u64) -> Self {
        i64::try_from(count).map_or_else(|_| count.to_string().into(), Self::Integer)
    }
}

impl From<Sequence> for Value {
    fn from(sequence: Sequence) -> Self {
        sequence.0.into()
    }
}

impl From<Money> for Value {
    fn from(money: Money) -> Self {
        Self::Amount(money)
    }
}

impl From<Time> for Value {
    fn from(time: Time) -> Self {
        Self::Time(time)
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Flag(flag)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
