//! Exact amounts: a [`Decimal`] as written, an [`Amount`] in minor units, [`Money`] to print.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, AddAssign, Neg, Sub, SubAssign};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The most digits that an asset may have after the decimal point.
pub const SCALE_MAX: u8 = 18;

/// Decimal128 holds 34 digits, so every amount fits the databases that the ledger writes to.
const DIGITS_MAX: usize = 34;

const POWERS_OF_TEN: [i128; DIGITS_MAX + 1] = {
    let mut powers = [1; DIGITS_MAX + 1];
    let mut exponent = 1;
    while exponent <= DIGITS_MAX {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// Why text or a decimal is not an amount.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecimalError {
    #[error("is not a decimal")]
    Malformed,
    #[error("has too many digits after the decimal point")]
    TooPrecise,
    #[error("is too large: amounts stay below 10^34 minor units")]
    Overflow,
}

/// A signed count of an asset's minor units.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Amount(pub i128);

impl Amount {
    pub const ZERO: Self = Self(0);

    /// Whether the size is below 10^34, as that of every stored amount and balance is.
    #[inline]
    pub fn fits(self) -> bool {
        self.0.unsigned_abs() < POWERS_OF_TEN[DIGITS_MAX].unsigned_abs()
    }

    pub fn is_zero(self) -> bool {
        self.0 == 0
    }

    pub fn abs(self) -> Self {
        Self(self.0.abs())
    }

    pub fn at_scale(self, scale: u8) -> Money {
        Money { amount: self, scale }
    }
}

impl Add for Amount {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Amount {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl Neg for Amount {
    type Output = Self;
    #[inline]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl AddAssign for Amount {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Amount {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

/// An amount with its asset's scale. It prints, and serialises, as text with every digit: `20.00`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Money {
    pub amount: Amount,
    pub scale: u8,
}

impl fmt::Display for Money {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(self.amount.0.unsigned_abs());
        let scale = usize::from(self.scale);
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
        out.write_str(if self.amount.0 < 0 { "-" } else { "" })?;
        out.write_str(if whole.is_empty() { "0" } else { whole })?;
        if scale > 0 {
            write!(out, ".{fraction:0>scale$}")?;
        }
        Ok(())
    }
}

impl Serialize for Money {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A signed decimal whose asset, and so whose scale, is not yet known.
///
/// It keeps no trailing zeros, so `1.50` and `1.5` are one value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Decimal {
    digits: i128,
    scale: u8,
}

impl Decimal {
    pub const ZERO: Self = Self { digits: 0, scale: 0 };

    /// The value `digits` × 10^-`scale`.
    pub fn new(mut digits: i128, mut scale: u8) -> Result<Self, DecimalError> {
        while scale > 0 && digits % 10 == 0 {
            digits /= 10;
            scale -= 1;
        }
        if scale > SCALE_MAX {
            Err(DecimalError::TooPrecise)
        } else if Amount(digits).fits() {
            Ok(Self { digits, scale })
        } else {
            Err(DecimalError::Overflow)
        }
    }

    /// The fewest digits after the point that hold this value.
    pub fn scale(self) -> u8 {
        self.scale
    }

    pub fn is_zero(self) -> bool {
        self.digits == 0
    }

    pub fn is_negative(self) -> bool {
        self.digits < 0
    }

    pub fn abs(self) -> Self {
        Self { digits: self.digits.abs(), ..self }
    }

    /// The same value in minor units. It is never rounded.
    #[inline]
    pub fn to_amount(self, scale: u8) -> Result<Amount, DecimalError> {
        let shift = usize::from(scale.checked_sub(self.scale).ok_or(DecimalError::TooPrecise)?);
        if self.digits.abs() >= POWERS_OF_TEN[DIGITS_MAX - shift] {
            return Err(DecimalError::Overflow);
        }
        Ok(Amount(self.digits.wrapping_mul(POWERS_OF_TEN[shift])))
    }

    pub fn checked_add(self, other: Self) -> Result<Self, DecimalError> {
        let scale = self.scale.max(other.scale);
        Self::new((self.to_amount(scale)? + other.to_amount(scale)?).0, scale)
    }

    fn whole_and_fraction(self) -> (i128, i128) {
        let unit = POWERS_OF_TEN[usize::from(self.scale)];
        let widen = POWERS_OF_TEN[usize::from(SCALE_MAX - self.scale)];
        (self.digits / unit, self.digits % unit * widen)
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        self.whole_and_fraction().cmp(&other.whole_and_fraction())
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Neg for Decimal {
    type Output = Self;
    #[inline]
    fn neg(self) -> Self {
        Self { digits: -self.digits, ..self }
    }
}

impl From<i64> for Decimal {
    fn from(whole: i64) -> Self {
        Self { digits: whole.into(), scale: 0 }
    }
}

impl FromStr for Decimal {
    type Err = DecimalError;

    /// Reads digits with an optional leading `-` and an optional fraction. No exponent, no spaces.
    fn from_str(text: &str) -> Result<Self, DecimalError> {
        let unsigned = text.strip_prefix('-').unwrap_or(text).as_bytes();
        let point = unsigned.iter().position(|byte| !byte.is_ascii_digit());
        let (mut whole, mut fraction) = match unsigned.split_at(point.unwrap_or(unsigned.len())) {
            (whole @ [_, ..], []) => (whole, &[][..]),
            (whole @ [_, ..], [b'.', rest @ ..]) if !rest.is_empty() => (whole, rest),
            _ => return Err(DecimalError::Malformed),
        };
        if !fraction.iter().all(u8::is_ascii_digit) {
            return Err(DecimalError::Malformed);
        }
        while let [b'0', rest @ ..] = whole {
            whole = rest;
        }
        while let [rest @ .., b'0'] = fraction {
            fraction = rest;
        }
        if fraction.len() > usize::from(SCALE_MAX) {
            return Err(DecimalError::TooPrecise);
        }
        if whole.len() + fraction.len() > DIGITS_MAX {
            return Err(DecimalError::Overflow);
        }
        let push = |sum: i128, digit: &u8| sum.wrapping_mul(10) + i128::from(digit - b'0');
        let size = fraction.iter().fold(whole.iter().fold(0, push), push);
        let digits = if text.starts_with('-') { -size } else { size };
        Ok(Self { digits, scale: fraction.len() as u8 })
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Amount(self.digits).at_scale(self.scale).fmt(out)
    }
}
