//! Values as PostgreSQL takes them.

use std::error::Error;
use std::fmt::Write;

use bytes::{BufMut, BytesMut};
use model::Money;
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};

use crate::{Kind, Value};

/// PostgreSQL counts time from the year 2000.
const EPOCH_MICROSECONDS: i64 = 946_684_800_000_000;

type Written = Result<IsNull, Box<dyn Error + Sync + Send>>;

/// `numeric` has no scale, since one would round in silence, and JSON is not `jsonb`, which
/// cannot hold `\u0000`.
pub(super) fn type_of(kind: Kind) -> Type {
    match kind {
        Kind::Name | Kind::Text => Type::TEXT,
        Kind::Json => Type::JSON,
        Kind::Integer => Type::INT8,
        Kind::Amount => Type::NUMERIC,
        Kind::Time => Type::TIMESTAMPTZ,
        Kind::Flag => Type::BOOL,
    }
}

pub(super) fn type_name(kind: Kind) -> String {
    let collation = if kind == Kind::Name { r#" collate "C""# } else { "" };
    format!("{}{collation}", type_of(kind))
}

/// The binary form, for a column of the sink's own tables.
impl ToSql for Value {
    fn to_sql(&self, column: &Type, out: &mut BytesMut) -> Written {
        match (self, column) {
            (Self::Null, _) => return Ok(IsNull::Yes),
            (Self::Text(text), &Type::TEXT | &Type::JSON) => out.put_slice(text.as_bytes()),
            (Self::Integer(integer), &Type::INT8) => out.put_i64(*integer),
            (Self::Amount(money), &Type::NUMERIC) => numeric(*money, out),
            (Self::Time(time), &Type::TIMESTAMPTZ) => out.put_i64(time.0 - EPOCH_MICROSECONDS),
            (Self::Flag(flag), &Type::BOOL) => out.put_u8((*flag).into()),
            _ => return Err(format!("{self} cannot go into a column of type {column}").into()),
        }
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

/// The count of digits in base 10,000, the power of the first, the sign, the scale, and the digits.
fn numeric(Money { amount, scale }: Money, out: &mut BytesMut) {
    let fraction_digits = scale.div_ceil(4);
    // Below 10^37, so it fits.
    let mut size = amount.0.unsigned_abs() * 10_u128.pow((4 * fraction_digits - scale).into());
    let (mut digits, mut count) = ([0; 10], 0);
    while size > 0 {
        digits[count] = (size % 10_000) as u16;
        size /= 10_000;
        count += 1;
    }
    out.put_u16(count as u16);
    out.put_i16(count as i16 - 1 - i16::from(fraction_digits));
    out.put_u16(if amount.0 < 0 { 0x4000 } else { 0 });
    out.put_u16(scale.into());
    digits[..count].iter().rev().for_each(|digit| out.put_u16(*digit));
}

/// A value bound as text, which the server reads as whatever type the user's statement needs.
#[derive(Debug)]
pub(super) struct Literal<'a>(pub &'a Value);

impl ToSql for Literal<'_> {
    fn to_sql(&self, parameter: &Type, out: &mut BytesMut) -> Written {
        let whole = matches!(*parameter, Type::INT2 | Type::INT4 | Type::INT8);
        match (self.0, self.0.as_decimal()) {
            (Value::Null, _) => return Ok(IsNull::Yes),
            // An integer takes 25, and not 25.00.
            (_, Some(decimal)) if whole => write!(out, "{decimal}")?,
            (value, _) => write!(out, "{value}")?,
        }
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}
